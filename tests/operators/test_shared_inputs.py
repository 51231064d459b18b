"""Members share what is made of their inputs, and never get another node's."""

from support.attempts import until, value

LARGE = "x" * 200_000


def member(bench, command, text, run_id="g-20260915-n-r0"):
    return bench.shell(command, inputs={"up": {"text": text, "first": text[0]}}, item=b"1", run_id=run_id)


def test_members_read_one_file_which_outlasts_its_place_in_the_cache(bench):
    look = 'ls -i "$SWALE_INPUTS_FILE" | awk "{ print \\$1 }"'
    waiting = f'{look} > seen; until test -e go; do sleep 0.01; done; wc -c < "$SWALE_INPUTS_FILE"'
    slow, seen = bench.start(member(bench, waiting, LARGE)), bench.workdir / "seen"
    assert value(bench.run(member(bench, look, LARGE))) == int(
        until(lambda: seen.exists() and seen.read_text())
    )
    for other in range(10):
        value(bench.run(member(bench, "true", LARGE, f"other-{other}")))
    (bench.workdir / "go").touch()
    assert value(slow.result(30)) > len(LARGE)


def test_other_inputs_under_the_same_name_are_not_mistaken_for_the_last(bench):
    command = 'echo {{ upstream.up.first }}; cut -c 16 "$SWALE_INPUTS_FILE"'
    for letter in "aba":
        assert value(bench.run(member(bench, command, letter * len(LARGE)))) == f"{letter}\n{letter}"


def test_a_worker_gives_each_member_its_own_nodes_inputs(bench):
    for text in "aab":
        job = bench.job("python", {"call": "copy:copy"}, inputs={"x": text}, item=b"1")
        assert value(bench.run(job)) == text
