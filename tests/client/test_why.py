from support.lab import asset, define


def test_a_node_of_a_queued_run_blames_the_queue_and_not_the_daemon(lab):
    lab.client.graphs.publish(define("g", asset("a"), max_active_runs=1))
    lab.daemon()
    lab.answer(lab.client.requests.start("g", ["first", "second"]))
    why = lab.client.why("g", "second")
    assert why.reasons == ["the run is queued behind the graph's others: `max_active_runs` is 1"]
    assert [node.reason.text for node in why.nodes] == ["its run is queued"]
