-- Each column counts the rows that have one fault.
select
    count(*) filter (airline is null) as "of an unknown carrier",
    count(*) filter (origin not in ('EWR', 'JFK', 'LGA')) as "not from New York",
    count(*) filter (scheduled::date != $day) as "of another day",
    count(*) - count(distinct (scheduled, carrier, flight)) as "listed twice"
from read_parquet($flights)
