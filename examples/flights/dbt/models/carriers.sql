{{ config(materialized="external", location=env_var("WORK") ~ "/carriers.parquet") }}

{% set days = fromjson(env_var("DAYS")) | map(attribute="path") | list %}

select
    carrier,
    airline,
    count(*) as days,
    sum(flights)::bigint as flights,
    sum(cancelled)::bigint as cancelled,
    sum(late)::bigint as late,
    sum(miles)::bigint as miles
from read_parquet({{ days }})
group by all
order by carrier
