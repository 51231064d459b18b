import doctest
from pathlib import Path


def test_the_examples_of_the_manual_give_what_it_shows():
    text = (Path(__file__).parents[2] / "docs" / "flow.md").read_text().replace("```", "")
    result = doctest.DocTestRunner().run(doctest.DocTestParser().get_doctest(text, {}, "flow.md", None, 0))
    assert result.attempted and not result.failed
