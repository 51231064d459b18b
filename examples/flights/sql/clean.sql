select
    make_timestamp(year, month, day, hour, minute, 0) as scheduled,
    carrier,
    airlines.name as airline,
    flight,
    origin,
    dest as destination,
    distance as miles,
    dep_time is null as cancelled,
    dep_delay as departure_delay,
    arr_delay as arrival_delay
from read_parquet($raw)
left join read_csv($airlines, header = true) as airlines using (carrier)
order by scheduled, carrier, flight
