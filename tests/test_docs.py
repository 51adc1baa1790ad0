"""The code in the manual and in examples/ runs, and the manual's links lead somewhere."""

import re
import runpy
import shutil
import sys

import pytest
from support import ROOT, reference_file

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))


@pytest.mark.parametrize(
    "page", [page for page in PAGES if code_of(page)], ids=lambda page: page.name
)
@pytest.mark.filterwarnings("ignore:.*Gr Liv Area:plumbfit.RankWarning")
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch, capsys):
    for name in re.findall(r'read_csv\("(.*?)"', code_of(page)):
        shutil.copy(reference_file(f"tables/{name}"), tmp_path)
    monkeypatch.chdir(tmp_path)
    exec(compile(code_of(page), page.name, "exec"), {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize(
    ("example", "page", "output"),
    [
        ("line_to_overfitting.py", "curves.md", "best: 3 basis functions"),
        ("wage_analysis.py", "analysis.md", "female:married"),
    ],
)
def test_an_example_draws_the_pictures_of_its_page(
    example, page, output, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path)])
    runpy.run_path(str(ROOT / "examples" / example))
    shown = re.findall(r"images/(.*\.png)", (ROOT / "docs" / page).read_text("utf-8"))
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(shown)
    assert output in capsys.readouterr().out
