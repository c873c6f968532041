"""The examples in the README and the docs run, and their links lead somewhere."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import trailmix as tm

ROOT = Path(__file__).parents[1]
PAGES = {
    page.relative_to(ROOT).as_posix(): page.read_text(encoding="utf-8")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
}
EXAMPLES = {
    name: code
    for name, text in PAGES.items()
    if (code := "\n".join(re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)))
}


def anchors(text):
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.filterwarnings("ignore::UserWarning")  # real data earns some
@pytest.mark.parametrize("page", EXAMPLES)
def test_examples_run(page, tmp_path, monkeypatch, request):
    if '"data/' in EXAMPLES[page]:
        (tmp_path / "data").symlink_to(request.getfixturevalue("data_dir"))
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(compile(EXAMPLES[page], page, "exec"), names)
    plt.close("all")
    assert names["tm"] is tm


@pytest.mark.parametrize("page", PAGES)
def test_links(page):
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", PAGES[page]):
        file, _, anchor = link.partition("#")
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target.read_text(encoding="utf-8")), link


def test_the_api_page_names_everything_public():
    models = (tm.MarkovMixture, tm.DNTM)
    members = {name for model in models for name in dir(model) if not name.startswith("_")}
    named = set(re.findall(r"\w+", PAGES["docs/api.md"]))
    assert {*tm.__all__, *members} - named == set()
