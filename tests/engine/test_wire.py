"""The streams between an engine and a Dask worker."""

import asyncio
import random

import pytest

from swale.engine.remote import wire


@pytest.mark.parametrize("seed", range(10))
def test_messages_and_files_arrive_once_and_in_order_over_calls_that_fail_repeat_and_overtake(
    seed, tmp_path, monkeypatch
):
    monkeypatch.setattr(wire, "_PER_CALL", 64)
    pick = random.Random(seed)
    sent = [wire.Logged(f"a{number}", pick.randbytes(pick.randrange(200))) for number in range(30)]
    (tmp_path / "table").write_bytes(table := pick.randbytes(2000))

    async def main():
        near, far = wire.Wire(tmp_path / "near"), wire.Wire(tmp_path / "far")
        sending = asyncio.create_task(near.send_file(7, tmp_path / "table"))
        waiting, under_way, answers, heard = list(sent), [], [0], []
        while waiting or near.backlog or not sending.done():
            if waiting and pick.random() < 0.2:
                near.send(waiting.pop(0))
            under_way = [*under_way[-3:], await near.take(pick.choice(answers[-3:]), 0)]
            if pick.random() < 0.7:
                heard += far.feed(*pick.choice(under_way))
                answers.append(far.received)
            await asyncio.sleep(0)
        return heard, far.whole_file(7).read_bytes()

    assert asyncio.run(main()) == (sent, table)
