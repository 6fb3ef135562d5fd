"""The package as a user gets it."""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT, eighty_percent, missing

import harmbound as hb


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_every_public_name_loads():
    assert all(getattr(hb, name) is not None for name in hb.__all__)
    assert callable(hb.honest.load)
    assert not hasattr(hb, "no_such_name")


def test_import_and_help_load_no_numerical_library():
    script = (
        "import sys; from harmbound.cli.main import main; main(['--help']); main(['fit', '--help']);"
        "print({'numpy', 'pandas', 'scipy', 'sklearn', 'torch', 'pyarrow'} & set(sys.modules))"
    )
    assert run(sys.executable, "-c", script).splitlines()[-1] == "set()"


def test_a_terminal_that_lacks_a_letter_still_gets_its_result(tmp_path):
    (tmp_path / "rows.csv").write_text("name,p\n" + "Zoë,0\n" * 50, encoding="utf-8")
    options = ["--prediction", "p", "--sensitive", "name", "--constraint", "PR | [Zoë] <= 0.5"]
    narrow = {**os.environ, "PYTHONIOENCODING": "ascii"}
    assert "Zo\\xeb" in run(
        sys.executable, "-m", "harmbound", "certify", tmp_path / "rows.csv", *options, env=narrow
    )


def wheel(folder):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ROOT)
    return next(folder.glob("*.whl"))


def git_url(_):
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        missing("this is not a git clone")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_the_main_job_runs_once_installed_outside_the_checkout(source, real_data, tmp_path):
    real_data("liar")
    site = tmp_path / "site"
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    run(sys.executable, "-m", "pip", "install", *offline, "--target", site, source(tmp_path))
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(site)}}
    assert str(site) in run(sys.executable, "-c", "import harmbound; print(harmbound.__file__)", **options)

    def harmbound(words, *more):
        return run(sys.executable, "-m", "harmbound", *words.split(), *more, **options)

    harmbound("data liar --out liar.csv")
    fit = "fit liar.csv --label truthful --text statement --sensitive democrat --sensitive republican --out model"
    assert harmbound(fit, "--constraint", eighty_percent("democrat", "republican")).startswith("PASS")
    assert len(harmbound("predict model liar.csv").split("\n")) == 10_200
