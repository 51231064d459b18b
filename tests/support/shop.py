"""A small shop's pipelines on the morning of 2026-09-16, as real engines left them on a virtual clock.

Last night `orders` failed at `convert_currency`. `finance` is late, `clickstream` is running, `exports` is
paused, `sales_monthly` is made from `orders`, and the older results of `inventory` are stale.
"""

import random
from functools import partial

from support.lab import Lab, asset, at, broken, define, flaky, ok, task
from swale.store.logs import LogWriter

NOW = "2026-09-16T08:05:20"
_DAY = 86400
LAST_NIGHT = "20260915"
ERROR = "`python` exited with 1: KeyError: no exchange rate for 'ISK' on 2026-09-15"
FAILING_LOG = """\
02:01:31 INFO  reading staging.orders for 2026-09-15
02:01:33 INFO  48,211 rows in 14 currencies
02:01:34 INFO  loading rates from the warehouse
02:01:36 WARN  13 rates found, 14 wanted
Traceback (most recent call last):
  File "steps/convert_currency.py", line 41, in <module>
    orders["total_eur"] = orders.apply(to_eur, axis=1)
  File "steps/convert_currency.py", line 27, in to_eur
    return row.total * rates[row.currency]
KeyError: no exchange rate for 'ISK' on 2026-09-15
"""


def _step(name):
    return {"command": f"python steps/{name}.py --day {{{{ interval.date }}}}"}


def _asset(name, *consumes, **keys):
    return asset(name, *consumes, params=_step(name), **keys)


def _inventory(revision):
    return define(
        "inventory",
        _asset("stock"),
        asset("reorder_list", "stock", params={"command": f"python reorder.py --model v{revision}"}),
        description="Stock levels and what to reorder",
        partition="daily",
        schedule="30 4 * * *",
    )


def _graphs():
    yield define(
        "orders",
        _asset("raw_orders", retries=2),
        _asset("customers"),
        _asset("exchange_rates"),
        _asset("clean_orders", "raw_orders"),
        _asset("convert_currency", "clean_orders", "exchange_rates", description="Totals in euros"),
        _asset("segments", "customers", "clean_orders", pool="warehouse"),
        _asset("daily_sales", "convert_currency", "segments", pool="warehouse"),
        _asset("mailing_list", "segments"),
        _asset("dashboard", "daily_sales"),
        task("page_on_call", "daily_sales", trigger_rule="one_failed"),
        description="Yesterday's orders, from the shop to the dashboard",
        partition="daily",
        schedule="0 2 * * *",
        params={"region": "eu"},
    )
    yield define(
        "finance",
        _asset("ledger", "orders.daily_sales"),
        _asset("revenue", "ledger"),
        description="Revenue recognition",
        partition="daily",
        schedule="0 5 * * *",
        deadline="2h",
    )
    yield define(
        "sales_monthly",
        _asset("monthly_sales", "orders.daily_sales"),
        description="Monthly roll-up of sales",
        partition="monthly",
    )
    yield define(
        "clickstream",
        _asset("events"),
        _asset("sessions", "events"),
        description="Web events into sessions",
        partition="hourly",
        timezone="America/New_York",
        schedule="5 * * * *",
    )
    yield define(
        "exports",
        _asset("partners"),
        asset("upload", "partners", each="{{ upstream.partners }}", params={"command": "send {{ item }}"}),
        description="Feeds for partners",
        schedule="0 6 * * *",
    )


def open_shop(location, days):
    """A lab whose daemon has run the graphs for that many days, and is still alive."""
    lab, dice, end = Lab(location, now=NOW), random.Random(7), at(NOW)
    lab.clock.set(end - days * _DAY)
    lab.period = 3600

    def timed(job, seconds, outcome=None, log=None):
        lab.seconds[job.node.name] = seconds * dice.uniform(0.7, 1.5)
        LogWriter(lab.store, job.name).write((log or f"{job.node.name}: done\n").encode())
        return outcome or ok({"rows": dice.randrange(40_000, 50_000)})

    def convert(job):
        if job.run.partition == LAST_NIGHT:
            return timed(job, 6, broken(ERROR), FAILING_LOG)
        return timed(job, 25)

    def extract(job):
        first = job.run.partition == LAST_NIGHT and job.attempt == 1
        return timed(job, 20, flaky("the shop's database timed out")) if first else timed(job, 45)

    for graph in (*_graphs(), _inventory(1)):
        lab.client.graphs.publish(graph)
        for node in graph.nodes:
            lab.outcomes[node.name] = partial(timed, seconds=dice.randrange(8, 50))
    lab.outcomes |= {
        "convert_currency": convert,
        "raw_orders": extract,
        "partners": ok(["acme", "globex", "initech"]),
        "events": partial(timed, seconds=60, log="reading the events of the last hour\n"),
    }
    lab.daemon(pools={"warehouse": 2}, sync_interval=3600.0)
    lab.advance(days * _DAY * 0.4)
    lab.client.graphs.publish(_inventory(2))
    lab.advance(end - lab.clock.now() - 1.5 * _DAY)
    lab.client.schedules.pause("exports")
    lab.advance(end - lab.clock.now())
    return lab
