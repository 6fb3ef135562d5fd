"""A gate as text for a terminal, as Markdown for a pull request, and as JUnit XML for a CI server."""

import re
import textwrap
from collections.abc import Iterator
from xml.etree import ElementTree

from harmbound.certificates.certificate import ConstraintResult
from harmbound.certificates.rendering import has_bound, headline, number, requirement
from harmbound.reports.findings import Check, Gate
from harmbound.reports.wording import all_cautions, gate_lead

_MARKS = {"pass": "✅", "fail": "❌", "inconclusive": "⚠️", "error": "🛑"}
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~#$!]")
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def _results(check: Check) -> tuple[ConstraintResult, ...]:
    return check.certificate.results if check.certificate else ()


def _verdict(check: Check, result: ConstraintResult) -> str:
    approximate = check.certificate and check.certificate.approximate
    return f"{result.verdict} (approximate)" if approximate else result.verdict


def _figures(check: Check, result: ConstraintResult) -> list[str]:
    """The estimate, the bound, the limit and delta. A census has no delta, and no bound unless calls failed."""
    bounded = check.certificate and has_bound(result, check.certificate)
    return [
        number(result.estimate, result.limit),
        number(result.bound, result.limit) if bounded else "not needed",
        requirement(result),
        f"{result.delta:g}" if result.delta else "none (census)",
    ]


def _remarks(check: Check) -> Iterator[str]:
    yield from [check.error] if check.error else []
    yield from (result.reason for result in _results(check) if result.reason)
    if check.certificate and check.certificate.sampling != "iid":
        yield f"This speaks only of {check.certificate.population}."
    yield from all_cautions(check.finding) if check.finding else []
    yield from (f"Warning: {text}" for text in check.warnings)


def as_text(gate: Gate) -> str:
    lines = []
    for check in gate.checks:
        details = []
        for result in _results(check):
            figures = "estimate {}, bound {}, must be {}, delta {}".format(*_figures(check, result))
            details += [result.constraint, f"  {_verdict(check, result)}: {figures}"]
        lines += [
            f"{check.verdict.upper():<14}{check.name}",
            *(textwrap.indent(text, " " * 14) for text in [*details, *_remarks(check)]),
            "",
        ]
    return "\n".join([*lines, gate_lead(gate).sentence])


def _plain(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(text.split()))


def as_markdown(gate: Gate) -> str:
    rows = [["Check", "Verdict", "Constraint", "Estimate", "Bound", "Must be", "Delta"], ["---"] * 7]
    for check in gate.checks:
        rows += [
            [
                _plain(check.name),
                f"{_MARKS[result.verdict]} {_verdict(check, result)}",
                _plain(result.constraint),
                *_figures(check, result),
            ]
            for result in _results(check)
        ] or [[_plain(check.name), f"{_MARKS['error']} could not run", *[""] * 5]]
    remarks = [f"- **{_plain(c.name)}:** {_plain(text)}" for c in gate.checks for text in _remarks(c)]
    title = f"## {_MARKS[gate.verdict]} harmbound: {gate_lead(gate).sentence}"
    parts = [title, "\n".join(f"| {' | '.join(row)} |" for row in rows), "\n".join(remarks)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _case(check: Check) -> ElementTree.Element:
    case = ElementTree.Element("testcase", classname="harmbound", name=check.name)
    if check.certificate is None:
        ElementTree.SubElement(case, "error", message=str(check.error).splitlines()[0]).text = check.error
    elif check.verdict == "pass":
        ElementTree.SubElement(case, "system-out").text = repr(check.certificate)
    else:
        failure = ElementTree.SubElement(
            case, "failure", type=check.verdict, message=headline(check.certificate)
        )
        failure.text = repr(check.certificate)
    if check.warnings:
        ElementTree.SubElement(case, "system-err").text = "\n".join(check.warnings)
    return case


def as_junit(gate: Gate) -> str:
    """A test for each check. One that is inconclusive is a failure, since servers let a skipped test through."""
    counts = {
        "tests": len(gate.checks),
        "failures": gate.count("fail", "inconclusive"),
        "errors": gate.count("error"),
    }
    attributes = {"name": "harmbound", **{key: str(count) for key, count in counts.items()}}
    root = ElementTree.Element("testsuites", attributes)
    ElementTree.SubElement(root, "testsuite", attributes).extend(map(_case, gate.checks))
    ElementTree.indent(root)
    text = _NOT_XML.sub("\ufffd", ElementTree.tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'
