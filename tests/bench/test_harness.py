import json
from xml.etree import ElementTree

import pytest

from benchmarks import chart
from benchmarks.__main__ import main
from benchmarks.bench import Bench
from benchmarks.figures import Figure, Unverified, beyond, percentile, row
from benchmarks.graphs import TRUE, from_nodes, workload
from benchmarks.workflows import check_order


@pytest.mark.parametrize("kind", ["shell", "steps", "chain", "fan", "mapped"])
def test_each_workload_passes_its_check_which_notices_a_missing_task(tmp_path, kind):
    graph, store = workload(Bench(tmp_path), kind, 7), str(tmp_path / "store")
    graph.run(Bench(tmp_path), store=store)

    with pytest.raises(Unverified, match="tasks that swale recorded"):
        graph._replace(tasks=graph.tasks + 1).check(store)


@pytest.mark.parametrize(
    ("node", "complaint"),
    [({"params.command": "exit 3"}, "exited with 1"), ({"when": "false"}, "found 0, expected 1")],
)
def test_a_run_that_did_not_do_its_work_gives_no_time(tmp_path, node, complaint):
    bench = Bench(tmp_path)
    with pytest.raises(Unverified, match=complaint):
        from_nodes(bench, {"only": TRUE | node}).run(bench)


@pytest.mark.parametrize(
    ("marks", "complaint"),
    [("+a +b -a -b", "before a parent"), ("+a -a", "did not run"), ("+a -a +a -a +b -b", "starts and ends")],
)
def test_a_node_that_ran_early_never_or_twice_is_noticed(marks, complaint):
    with pytest.raises(Unverified, match=complaint):
        check_order({"a": [], "b": ["a"]}, marks.split())


def test_a_figure_is_judged_by_its_target():
    assert "MISSED" in row(Figure("ratio", 1.99, "x", at_least=2))
    assert "MISSED" in row(Figure("memory", 50.1, "MB", at_most=50))
    assert "met" in row(Figure("left", 0, "", at_most=0)).split()
    assert percentile(range(1, 201), 99) == 198
    with pytest.raises(Unverified):
        beyond(0.1, 0.2)


def test_the_command_saves_its_figures_and_says_what_it_could_not_measure(tmp_path, capsys):
    saved = tmp_path / "results.json"
    arguments = ["workflows", "--json", str(saved), "--scratch", str(tmp_path)]
    assert main(arguments) == 0
    assert "skipped: pass --workflows" in capsys.readouterr().out

    arguments += ["--workflows", str(tmp_path)]
    assert main(arguments) == 1
    assert json.loads(saved.read_text())["failed"] == ["workflows"]

    (tmp_path / "diamond.tsv").write_text("task\tseconds\tparents\na\t1\t\nb\t1\ta\nc\t1\ta\nd\t1\tb,c\n")
    assert main(arguments) == 0
    (figure,) = json.loads(saved.read_text())["groups"]["workflows"]
    assert figure["note"].startswith("4 nodes, 4 edges")


def test_the_chart_draws_shared_figures_to_scale_with_the_best_first():
    alone = Figure("Alone", 1, "s")
    shared = [Figure("A & B", 50, "tasks/s"), Figure("A & B", 200, "tasks/s", system="make")]
    assert chart.draw({"group": [alone]}) is None

    (panel,) = ElementTree.fromstring(chart.draw({"group": [alone, *shared]})).findall("{*}g")
    peer, ours = panel.findall("{*}rect")
    assert (peer.get("class"), ours.get("class")) == ("peer", "us")
    assert float(peer.get("width")) == 4 * float(ours.get("width"))
