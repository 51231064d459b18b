select
    carrier,
    airline,
    count(*) as flights,
    count(*) filter (cancelled) as cancelled,
    count(*) filter (arrival_delay >= 15) as late,
    coalesce(sum(miles) filter (not cancelled), 0)::bigint as miles
from read_parquet($flights)
group by all
order by carrier
