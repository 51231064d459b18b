import signal

from support.command import held, shell


def test_one_attempts_log_is_undecorated_and_bad_bytes_are_replaced(swale):
    swale("run", swale.define(shell("a", r"printf 'caf\303\251 \377 \033[2J end\303' >&2"), shell("b")))
    done = swale("logs", "g", "none", "a")
    assert (done.out, done.err) == ("café \ufffd \x1b[2J end\ufffd", "")
    assert swale.json("logs", "g", "latest", "a")["attempts"][0]["text"] == done.out
    quiet = swale("logs", "g", "none", "b")
    assert (quiet.out, quiet.err) == ("", "note: nothing was logged\n")


def test_a_character_that_straddles_two_reads_stays_whole(swale):
    swale.write("text", "x" + "é" * 600_000)
    swale("run", swale.define(shell("a", "cat text >&2")))
    assert swale("logs", "g").out == "x" + "é" * 600_000


def test_several_attempts_get_headings_and_each_can_be_asked_for(swale):
    flaky = "printf try$SWALE_ATTEMPT >&2; [ $SWALE_ATTEMPT = 2 ] || exit 75"
    mapped = shell("m", "echo {{ item }}", each='["x", "y"]', consumes=["a"])
    swale("run", swale.define(shell("a", flaky, retries=1, backoff="1ms"), mapped))
    assert swale("logs", "g", "none", "a").lines == [
        "==> a, attempt 1: failed (g-none-a-r0) <==",
        "try1",
        "==> a, attempt 2: succeeded (g-none-a-r0) <==",
        "try2",
    ]
    assert swale("logs", "g", "none", "a", "--attempt", 1).out == "try1"
    assert "attempt 3" in swale("logs", "g", "none", "a", "--attempt", 3, code=1).err
    assert swale("logs", "g", "none", "m", "--member", 1).out == "y\n"
    assert swale("output", "g", "none", "m").out == '["x","y"]\n'
    assert swale("output", "g", "none", "m", "--member", 0).json == "x"
    assert "need a NODE" in swale("logs", "g", "--member", 0, code=2).err


def test_following_prints_as_it_comes_and_ends_with_the_node(swale):
    swale.start("run", swale.define(shell("a", f"echo before; {held()}; echo after")))
    swale.appears("gate.reached")
    following, impatient = (swale.start("logs", "g", "none", "a", "-f") for _ in range(2))
    following.says("before\n")
    impatient.says("before\n").stop(signal.SIGINT, code=130)
    swale.touch("gate")
    assert following.finish().out == "before\nafter\n"


def test_an_output_is_masked_unless_asked_for_raw(swale):
    swale("run", swale.define(shell("a", 'echo "key $API_TOKEN"')), env={"API_TOKEN": "hunter2hunter2"})
    assert "hunter2" not in swale("output", "g", "none", "a").out
    assert swale("output", "g", "none", "a", "--raw").json == "key hunter2hunter2"


def test_a_member_that_cannot_exist_is_refused(swale):
    swale("run", swale.define(shell("a"), shell("m", "exit {{ item }}", each="[0, 3]")), code=1)
    for command in "logs", "output":
        assert "`a` has no `each`" in swale(command, "g", "none", "a", "--member", 0, code=1).err
        assert "a member 2: it has 2" in swale(command, "g", "none", "m", "--member", 2, code=1).err
    assert "`m[1]` has no output" in swale("output", "g", "none", "m", "--member", 1, code=1).err
