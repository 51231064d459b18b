from support.command import Swale, shell
from swale.client.stores import shown_location


def test_every_command_works_on_every_kind_of_store(tmp_path, store_url):
    def together(*commands):
        return [each.finish() for each in [swale.start(*command.split()) for command in commands]]

    with Swale(tmp_path, store_url) as swale:
        file = swale.define(shell("a", "echo hi"), shell("b", consumes=["a"]), partition="daily")
        assert swale("run", file, "--partition", "20240101").lines[-1] == "g/20240101: complete"
        backfill = swale("backfill", file, "--start-date", "20240101", "--end-date", "20240102").lines[0]
        swale("publish", file)
        schedule = swale.json("schedule", "create", "g", "@yearly")["id"]
        swale("start", "g", "20240103")
        swale("cancel", "g", "20240103")

        daemon = swale.start("daemon").says("g/20240103: cancelled")
        assert swale("rerun", "g", "20240101", "b", "--follow").lines[-2].endswith("(g-20240101-b-r1)")
        expected = {
            "status": f"daemon: alive, process {daemon.process.pid}",
            "queues": "swale-pool-default",
            "logs g 20240102 a": "hi\n",
            "output g 20240102 a": '"hi"',
            "why g 20240103": "was cancelled",
            "graph g": "n_a --> n_b",
            "assets g": "missing 20240103",
            f"backfills {backfill}": "2 succeeded",
            f"schedule show {schedule}": "@yearly",
        }
        for done, text in zip(together(*expected), expected.values(), strict=True):
            assert text in done.out
        daemon.stop()

        swale("unpublish", "g")
        assert swale("store", "copy", store_url, "backup").out.startswith("copied ")
        assert swale("logs", "g", "20240102", "a", "--store", "backup").out == "hi\n"


def test_a_command_to_type_next_holds_no_password():
    assert shown_location("postgresql://ann:hunter2@127.0.0.1/db") == "postgresql://ann@127.0.0.1/db"
