"""The manual's examples run, and its links lead somewhere."""

import re
import shlex

import pytest
from support import ROOT

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
RUNNABLE = ["README.md", "docs/classifiers.md", "docs/constraints.md", "docs/guarantee.md"]


@pytest.mark.filterwarnings("ignore:a feature reproduces")
@pytest.mark.parametrize("page", RUNNABLE)
def test_examples_run(page, cli, real_data, tmp_path, monkeypatch):
    real_data("liar")
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"^```(python|sh)\n(.*?)^```", (ROOT / page).read_text(), re.MULTILINE | re.DOTALL)
    assert blocks
    for language, code in blocks:
        if language == "python":
            exec(code, {})
            continue
        for line in code.replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            if program == "harmbound":
                outcome = cli(*arguments)
                assert outcome.status == 0, outcome.err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
