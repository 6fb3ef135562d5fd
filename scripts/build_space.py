"""Assemble a folder to upload as a Hugging Face Space: python scripts/build_space.py FOLDER

A Space installs its requirements before it has the repository's files, so the package goes beside app.py.
"""

import re
import shutil
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CARD = """---
title: harmbound
sdk: gradio
sdk_version: {gradio}.0
python_version: "3.11"
app_file: app.py
license: apache-2.0
---

{description}
"""


def build(folder: Path) -> None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    (gradio,) = re.findall(r"gradio>=(\d+\.\d+)", " ".join(extras["app"]))
    shutil.copytree(
        ROOT / "src/harmbound",
        folder / "harmbound",
        ignore=shutil.ignore_patterns("__pycache__"),
        dirs_exist_ok=True,
    )
    for name in ("app.py", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    (folder / "requirements.txt").write_text("\n".join([*project["dependencies"], *extras["lm"], ""]))
    (folder / "README.md").write_text(CARD.format(gradio=gradio, description=project["description"]))
    print(f"Upload the contents of {folder} to a Gradio Space.")


if __name__ == "__main__":
    build(Path(sys.argv[1]))
