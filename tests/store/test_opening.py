import pytest

from swale.errors import MissingExtra, NotFound, UserError
from swale.store import opening
from swale.store.opening import check_location, open_store


def test_the_default_is_the_variable_and_then_the_home_directory(tmp_path, monkeypatch, opened):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SWALE_STORE", "")
    assert opened(None).url == str(tmp_path / ".swale/store")
    monkeypatch.setenv("SWALE_STORE", "~/other")
    assert opened(None).url == str(tmp_path / "other")


def test_the_default_needs_a_home(monkeypatch):
    monkeypatch.setenv("HOME", "")
    monkeypatch.delenv("SWALE_STORE", raising=False)
    with pytest.raises(UserError, match="the default store needs a home directory"):
        open_store(None)


def test_a_file_url_a_path_and_a_relative_name_are_one_store(tmp_path, monkeypatch, opened):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "a store?#é"
    assert opened(path.as_uri()).url == opened(path, False).url == opened(path.name, False).url == str(path)


def test_a_missing_directory_is_not_created(tmp_path):
    with pytest.raises(NotFound):
        open_store(tmp_path / "a/b")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "cannot name a store"),
        ("a\0b", "cannot name a store"),
        (
            "ftp://user:hunter2@host/x",
            "scheme `ftp` is not one of s3, gs, az, abfs, abfss, postgresql or file",
        ),
        ("://x", "is not a URL"),
        ("file://relative/path", "file:///absolute/path"),
        ("s3://", "not a URL of a bucket"),
        ("s3://bucket/a/../b", "the parts of a prefix"),
        ("s3://bucket/a//b", "the parts of a prefix"),
        ("s3://bucket/~me", "the parts of a prefix"),
        ("s3://key:hunter2@bucket/a", "environment variables"),
        ("az://container/a?sig=hunter2", "environment variables"),
        ("postgresql://me:x@hunter2@host/db", "percent-encode"),
        ("postgresql://me:hunter2/x@host/db", "percent-encode"),
        ("postgresql://me:hunter2%zz@host/db", "percent-encode"),
        ("postgresql://me:hunter2/db", "percent-encode"),
        ("postgresql://host/db?password=a&hunter2", "percent-encode"),
    ],
)
def test_what_cannot_name_a_store_is_refused_without_showing_a_password(text, message):
    with pytest.raises(UserError, match=message) as refusal:
        check_location(text)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("dir:with:colons", "directory"),
        ("S3://bucket", "bucket"),
        ("gs://bucket/a/b/", "bucket"),
        ("abfss://container@account.dfs.core.windows.net/team=data", "bucket"),
        ("postgres://", "postgres"),
        ("postgresql://me:p%40ss@one:5432,[::1]:5433/db?sslmode=require", "postgres"),
    ],
)
def test_the_kind_of_a_store_follows_from_its_scheme(text, kind):
    assert opening.locate(text).kind == kind


@pytest.mark.parametrize(("text", "extra"), [("s3://bucket/a", "cloud"), ("postgresql:///db", "postgres")])
def test_a_missing_extra_is_named(text, extra, monkeypatch):
    monkeypatch.setattr(opening, "find_spec", lambda module: None)
    with pytest.raises(MissingExtra, match=f"`{extra}` extra"):
        check_location(text)
