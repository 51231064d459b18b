import re

import pytest

import swale
from support.pages import DOCS, follow

PAGES = [*sorted(DOCS.glob("*.md")), *sorted(DOCS.parent.glob("*.md")), DOCS.parent / "examples/README.md"]


@pytest.mark.parametrize("page", ["quickstart.md", "python-tutorial.md", "library.md"])
def test_a_page_shows_what_its_commands_print(page, tmp_path):
    follow(page, tmp_path)


def test_the_library_page_names_every_public_name_and_call():
    words = set(re.findall(r"\w+", " ".join(re.findall("`([^`\n]+)`", (DOCS / "library.md").read_text()))))
    client = swale.Client()
    parts = [name for name in dir(client) if not name.startswith("_") and name != "connection"]
    holders = [getattr(client, name) for name in parts if not callable(getattr(client, name))]
    calls = [name for holder in holders for name in dir(holder) if not name.startswith("_")]
    assert {*swale.__all__, *parts, *calls} - words == set()


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?ms)^```.*?^```", "", page.read_text()))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_within_the_project_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (DOCS.parent / "README.md").read_text()
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme] == []
