"""The manual's pages, read as blocks and commands.

Every page of docs/, and the README, runs from top to bottom in an empty folder.

- A `python` block runs in a namespace that the page's blocks share.
- An `sh` block is a command a line; a backslash continues one. A command must exit with 0, unless its comment
  starts with another status: `# exits 1`, or `# exits 1: why`. One that ends in `&` runs until the page ends.
- In a `yaml` block, each one-line `run:` step is such a command.
- A block is written to a file if its first line is a comment with the name, as in `# harmbound.toml`. For a
  format without comments, end the paragraph before it with "as `pairs.csv`:".
- Any other block is `text` or `json`, and holds no command.

`tables.py` lists the commands that are not run as typed, and `test_examples.py` the figures that are checked.
"""

import re
from dataclasses import dataclass

from markdown_it import MarkdownIt
from support import ROOT

PAGES = ["README.md", *sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/*.md"))]
QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*\""""
STEP = re.compile(r"^[ \t]*(?:- )?run: (?![|>])(.+)$", re.MULTILINE)

_FILE = r"([\w./-]+\.[a-z]\w*)"


@dataclass(frozen=True)
class Command:
    line: str
    status: int = 0


@dataclass(frozen=True)
class Block:
    where: str
    language: str
    text: str
    file: str | None = None

    @property
    def commands(self):
        joined = re.sub(r"\s*\\\n\s*", " ", self.text)
        lines = {"sh": joined.splitlines(), "yaml": STEP.findall(joined)}.get(self.language, [])
        return [command for command in map(_command, lines) if command.line]


def _command(text):
    line = re.match(rf"(?:{QUOTED}|(?<=\S)#|[^#])*", text).group()
    stated = re.match(r"# exits (\d+)\b", text[len(line) :])
    return Command(line.strip(), int(stated[1]) if stated else 0)


def blocks_in(markdown, page="page"):
    """Every code block, fenced or indented, wherever it is nested."""
    blocks, paragraph = [], ""
    for token in MarkdownIt().parse(markdown):
        if token.type == "inline":
            paragraph = token.content
        elif token.type in ("fence", "code_block"):
            where, language, text = f"{page}:{token.map[0] + 1}", token.info.strip(), token.content
            if named := re.match(rf"# {_FILE}\n", text):
                text = text[named.end() :]
            named = named or re.search(rf"\bas\s`{_FILE}`:$", paragraph)
            blocks.append(Block(where, language, text, named and named[1]))
            paragraph = ""
    return blocks


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks_of(page):
    return blocks_in(text_of(page), page)
