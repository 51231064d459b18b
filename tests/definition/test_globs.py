import glob

import pytest

from swale.definition.globs import expand


@pytest.fixture
def root(tmp_path):
    for name in (
        "a.sql",
        "sql/b.sql",
        "sql/[x]/c.sql",
        "sql/deep/er/d.txt",
        "sql/.hid/e.sql",
        "shared/f.sql",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "sql/linked").symlink_to("../shared")
    return tmp_path


def files(paths, root):
    return {path for path in paths if (root / path).is_file()}


@pytest.mark.parametrize(
    "pattern",
    [
        "**",
        "**/*.sql",
        "sql/**",
        "*/**/er/*",
        "**/**/*.sql",
        "sql/.hid/**",
        "s**/*",
        "sql/../*.sql",
        "{}/sql/**",
    ],
)
def test_without_loops_it_matches_what_the_standard_library_does(root, pattern):
    pattern = pattern.format(glob.escape(str(root)))
    expected = files(glob.glob(pattern, root_dir=root, recursive=True), root)
    assert files(expand(pattern, str(root)), root) == expected != set()


def test_links_that_lead_back_up_add_nothing(root):
    before = files(expand("sql/**", str(root)), root)
    for name, target in ("here", "."), ("again", "."), ("up", ".."), ("self", "self"), ("gone", "nowhere"):
        (root / "sql" / name).symlink_to(target)
    assert files(expand("sql/**", str(root)), root) == before


def test_directories_that_all_link_to_each_other_are_walked_in_bounded_time(tmp_path):
    for one in range(12):
        (tmp_path / f"d{one}").mkdir()
        (tmp_path / f"d{one}/f{one}").touch()
        for other in range(12):
            (tmp_path / f"d{one}/to{other}").symlink_to(f"../d{other}")
    found = files(expand("d0/**", str(tmp_path)), tmp_path)
    assert {path.rpartition("/")[2] for path in found} == {f"f{one}" for one in range(12)}
    assert len(found) <= 12 * 12
