"""What every backend promises of its blobs."""

import random

import pytest

from swale.errors import NotFound
from swale.limits import MIB


@pytest.fixture
def blobs(any_store_url, opened):
    return opened(any_store_url).blobs


def test_appends_from_two_stores_in_turn_read_back_from_any_offset(blobs, any_store_url, opened):
    pick, writers, whole = random.Random(3), [blobs, opened(any_store_url).blobs], b""
    for size in (0, 5, 5, 1, 70_000, 3, 0, 40_000, 40_000, MIB + 1, 7, 7):
        data = b"same!" if size == 5 else pick.randbytes(size)
        writers.reverse()
        writers[0].append("logs/a", data)
        whole += data
        assert writers[1].sizes("logs") == {"logs/a": len(whole)}
    ranges = [(pick.randrange(200_000), pick.randrange(MIB)) for _ in range(8)]
    for offset, size in [(0, 2**40), (3, 0), (len(whole) - 1, 9), (len(whole), 1), (2**40, 1), *ranges]:
        assert blobs.read("logs/a", offset, size) == whole[offset : offset + size]
    assert blobs.read("logs/absent", 0, 10) == blobs.read("logs", 0, 10) == b""


def test_a_folder_is_not_any_name_that_begins_like_it(blobs):
    inside, outside = ["g/p/a", "g/p/n/b"], ["g/p-1/a", "g/p.1", "g/p0/a", "g/p_", "g/o/a"]
    for name in inside + outside:
        blobs.append(name, b"12")
    assert blobs.sizes("g/p") == dict.fromkeys(inside, 2)
    assert blobs.sizes("g/p.1") == {}
    blobs.delete("g/p")
    blobs.delete("g/p")
    blobs.delete("g/p_")
    assert sorted(blobs.names()) == sorted(set(outside) - {"g/p_"})
    blobs.append("g/p/a", b"3")
    assert blobs.read("g/p/a", 0, 9) == b"3"


@pytest.mark.parametrize("size", [0, 9 * MIB + 1])
def test_an_upload_moves_a_file_and_a_download_gives_its_latest_contents(blobs, tmp_path, size):
    path = tmp_path / "table"
    for contents in (random.Random(size).randbytes(size), b"shorter"):
        path.write_bytes(contents)
        blobs.upload("tables/t.parquet", path)
        assert not path.exists()
        assert blobs.sizes("tables") == {"tables/t.parquet": len(contents)}
        assert blobs.download("tables/t.parquet").read_bytes() == contents
    assert blobs.download("tables/t.parquet") == blobs.download("tables/t.parquet")
    blobs.delete("tables")
    with pytest.raises(NotFound, match=r"tables/t\.parquet"):
        blobs.download("tables/t.parquet")


def test_a_name_cannot_lead_out_of_the_store(blobs):
    for name in ("", "/a", "a/", "a//b", "../a", "a/..", "a/./b", "a b", "é", "a\n"):
        with pytest.raises(ValueError, match="not the name of a blob"):
            blobs.append(name, b"x")
        with pytest.raises(ValueError, match="not the name of a blob"):
            blobs.delete(name)
