from support.lab import asset, broken, define, ok

HOUR = 3600


def troubles(lab):
    return [(each.graph, each.kind, each.partition, each.more) for each in lab.client.overview.troubles()]


def nightly(lab, **keys):
    lab.period = 600
    lab.client.graphs.publish(define("g", asset("a"), partition="daily", schedule="0 2 * * *", **keys))
    return lab.daemon()


def test_a_failed_partition_needs_attention_until_it_is_rerun(lab):
    graph = define("g", asset("a"), partition="daily")
    lab.outcomes["a"] = [broken("no rows"), broken("no table"), ok()]
    for day in "20260901", "20260902", "20260903":
        lab.run(graph, day)
    (trouble,) = lab.client.overview.troubles()
    assert (trouble.partition, trouble.node, trouble.more) == ("20260902", "a", 1)
    assert trouble.text.startswith("no table")
    lab.run(graph, "20260902")
    assert troubles(lab) == [("g", "failed", "20260901", 0)]


def test_without_partitions_a_later_success_mends_a_failure(lab):
    graph = define("g", asset("a"))
    lab.outcomes["a"] = [broken()]
    lab.run(graph, "monday")
    assert troubles(lab) == [("g", "failed", "monday", 0)]
    lab.run(graph, "tuesday")
    assert troubles(lab) == []


def test_a_run_whose_command_died_needs_attention(lab):
    engine = lab.begin(define("g", asset("a")))
    lab.advance(0.5)
    assert troubles(lab) == []
    lab.kill(engine)
    assert troubles(lab) == [("g", "interrupted", "none", 0)]


def test_a_run_is_late_from_its_deadline_until_it_is_complete(lab):
    lab.seconds["a"] = 3 * HOUR
    nightly(lab, deadline="1h")
    lab.advance(2.4 * HOUR)
    assert lab.client.overview.card("g").late is None
    lab.advance(0.6 * HOUR)
    late = lab.client.overview.card("g").late
    assert (late.kind, late.partition, round(late.seconds)) == ("deadline", "20260915", HOUR / 2)
    assert troubles(lab) == [("g", "late", "20260915", 0)]
    lab.advance(2 * HOUR)
    assert troubles(lab) == []


def test_a_run_that_failed_is_not_also_listed_as_late(lab):
    lab.outcomes["a"] = broken()
    nightly(lab, deadline="1h")
    lab.advance(4 * HOUR)
    assert lab.client.overview.card("g").late is not None
    assert troubles(lab) == [("g", "failed", "20260915", 0)]


def test_a_firing_that_no_daemon_makes_is_late_without_a_deadline(lab):
    lab.kill(nightly(lab))
    lab.advance(2 * HOUR)
    late = lab.client.overview.card("g").late
    assert (late.kind, late.partition, round(late.seconds)) == ("unfired", "20260915", HOUR / 2)


def test_what_a_pause_passed_over_is_not_late(lab):
    nightly(lab, deadline="1h")
    lab.client.schedules.pause("g")
    lab.advance(5 * HOUR)
    card = lab.client.overview.card("g")
    assert (card.paused, card.next_firing, card.late) == (True, None, None)
    lab.client.schedules.resume("g")
    assert troubles(lab) == []


def test_cards_are_searched_and_paged_by_name(lab):
    for name in "sales_eu", "stock", "sales_us", "sales_asia":
        lab.client.graphs.publish(define(name, asset("a")))
    found = lab.client.overview.cards(2, 2, search=" Sales")
    assert ([card.name for card in found.items], found.total) == (["sales_us"], 3)
