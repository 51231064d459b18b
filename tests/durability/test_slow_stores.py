"""A store that keeps the engine waiting holds up neither timeouts nor the draining of output."""

import re

import apsw
import pytest

from support.command import held, shell

# More than a pipe holds, so it goes on only while the engine reads. Its timeout then ends it.
STUBBORN = (
    f"trap 'touch ended; exit' TERM; {held('print')}; head -c 300000 /dev/zero >&2; touch printed; "
    + (held("never"))
)


def gets_on_without_the_store(site):
    site.touch("print")
    site.appears("printed")
    site.appears("ended")


def states(site):
    return {node["name"]: node["state"] for node in site.json("status", "g", "none")["nodes"]}


def test_while_another_process_has_the_directorys_lock(site):
    file = site.define(shell("first", held()), shell("slow", STUBBORN, timeout="3s"))
    run = site.start("run", file)
    site.appears("gate.reached")
    site.appears("print.reached")
    other = apsw.Connection(f"{site.store}/swale.db")
    other.execute("BEGIN IMMEDIATE")
    site.touch("gate")
    gets_on_without_the_store(site)
    other.close()
    run.finish(1)
    assert states(site) == {"first": "succeeded", "slow": "failed"}


@pytest.mark.parametrize("stalled", [b'"succeeded"', b"output/g/none/large"], ids=["commit", "read"])
def test_while_postgresql_does_not_answer(site, proxy, new_location, stalled):
    file = site.define(
        shell("large", "head -c 5000 /dev/zero | tr '\\0' x"),
        shell("first", held()),
        shell("second", consumes=["first", "large"]),
        shell("slow", STUBBORN, timeout="3s"),
    )
    site.store = new_location("postgresql")
    run = site.start("run", file, "--store", proxy.rerouted(site.store))
    run.says("large: succeeded")
    site.appears("gate.reached")
    site.appears("print.reached")

    def forward(data):
        if stalled in data:
            proxy.forward = lambda data: data
            site.touch("stalled")
            site.appears("ended")
        return data

    proxy.forward = forward
    site.touch("gate")
    site.appears("stalled")
    gets_on_without_the_store(site)
    run.finish(1)
    assert states(site) == dict.fromkeys(["large", "first", "second"], "succeeded") | {"slow": "failed"}


CHAIN = """
    import swale

    dag = swale.Dag("g")

    def step(ctx):
        open(ctx.node, "w").close()

    for number in range(30):
        dag.add_node(f"n{number}", step, after=[f"n{number - 1}"] if number else [])
"""


def test_no_function_of_a_chain_is_called_before_postgresql_has_answered(site, postgres, proxy, new_location):
    answered, early = set(), []

    def answer(request, data):
        for name in re.findall(rb"node/g/none/(n\d+)", request):
            if name not in answered:
                answered.add(name)
                # A query of our own gives a worker that would not wait the time to show it.
                postgres.query("SELECT 1")
                early.extend(site.folder.glob(name.decode()))
        return data

    proxy.answer = answer
    site("run", site.write("g.py", CHAIN), "--store", proxy.rerouted(new_location("postgresql")))
    assert len(answered) == len(list(site.folder.glob("n*"))) == 30
    assert not early
