"""Each occurrence is one run or one miss, also when its schedule is set back or finds a run in its way."""

from support.lab import asset, at, define


def hourly(**keys):
    return define("g", asset("a"), partition="hourly", schedule="0 * * * *", **keys)


def missed(lab):
    return [(miss.reason, miss.count) for miss in lab.client.schedules.misses("g")]


def test_adding_catchup_during_downtime_accounts_for_the_occurrences_before_its_window(lab):
    lab.client.graphs.publish(hourly())
    lab.kill(lab.daemon())
    lab.clock.advance(5 * 3600)
    lab.client.graphs.publish(hourly(catchup="2h"))
    lab.daemon()
    assert (len(lab.runs("g")), missed(lab)) == (2, [("outside_window", 3)])


def test_what_fired_while_the_clock_was_ahead_is_not_also_missed_during_a_pause(lab):
    lab.client.graphs.publish(hourly())
    lab.daemon()
    for time in "01:00:30", "00:30:00":
        lab.clock.set(at(f"2026-09-16T{time}"))
        lab.advance(5)
    lab.client.schedules.pause("g")
    lab.clock.set(at("2026-09-16T03:30:00"))
    lab.client.schedules.resume("g")
    assert (len(lab.runs("g")), missed(lab)) == (1, [("paused", 2)])


def test_a_firing_that_waits_for_a_run_under_select_does_not_keep_a_user_from_cancelling_it(lab):
    graph = define("g", asset("a"), asset("b"), partition="hourly", schedule="0 * * * *")
    lab.seconds["a"] = 600
    lab.clock.set(at("2026-09-16T00:59:55"))
    lab.client.graphs.publish(graph)
    lab.daemon()
    lab.begin(graph, "20260916T00", select=("a",))
    lab.advance(10)
    assert lab.answer(lab.client.requests.cancel("g", "20260916T00")) == "cancelled"


def test_an_occurrence_from_before_the_schedule_was_made_counts_once_however_often_the_clock_goes_back(lab):
    lab.client.graphs.publish(hourly())
    lab.daemon()
    for time in "16T01:00:30", *["15T23:30:00", "16T00:00:30"] * 2:
        lab.clock.set(at(f"2026-09-{time}"))
        lab.advance(90)
    assert (len(lab.runs("g")), lab.client.schedules.misses("g", found=True)) == (2, [])


def test_an_occurrence_that_a_new_cron_expression_brought_while_the_clock_was_behind_counts_once(lab):
    lab.client.graphs.publish(define("g", asset("a"), partition="hourly", schedule="0 5 * * *"))
    lab.daemon()
    lab.clock.set(at("2026-09-15T23:30:00"))
    lab.client.graphs.publish(hourly())
    for time in ["15T23:30:00", "16T00:00:30"] * 2:
        lab.clock.set(at(f"2026-09-{time}"))
        lab.advance(90)
    assert (len(lab.runs("g")), lab.client.schedules.misses("g", found=True)) == (1, [])
