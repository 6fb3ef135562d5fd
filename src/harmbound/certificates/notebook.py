"""The small HTML that results show in a notebook. Every text is escaped here."""

from collections.abc import Sequence

from markupsafe import Markup

from harmbound.certificates.certificate import Certificate
from harmbound.certificates.rendering import Rows, about, fields, headline, rate_rows

_COLOURS = {"pass": "#1a7f4b", "fail": "#c0392b", "inconclusive": "#b7791f", None: "#64748b"}
_NOTHING = Markup()


def _cell(tag: str, text: str, left: bool) -> Markup:
    return Markup('<{0} style="padding:.2em .6em;text-align:{1}">{2}</{0}>').format(
        tag, "left" if left else "right", text
    )


def _table(rows: Sequence[Sequence[Markup]]) -> Markup:
    lines = _NOTHING.join(Markup("<tr>{}</tr>").format(_NOTHING.join(row)) for row in rows)
    return Markup('<table style="margin:.5em 0">{}</table>').format(lines) if rows else _NOTHING


def table(rows: Rows) -> Markup:
    """The first row is the header, and the first column holds the rows' names."""
    return _table(
        [
            [_cell("td" if r else "th", text, not c) for c, text in enumerate(row)]
            for r, row in enumerate(rows)
        ]
    )


def labelled(rows: Rows) -> Markup:
    """A label and its text in each row."""
    return _table([[_cell("th", label, True), _cell("td", text, True)] for label, text in rows])


def paragraph(text: str) -> Markup:
    return Markup("<p>{}</p>").format(text)


def folded(title: str, content: Markup) -> Markup:
    """Hidden until it is opened."""
    return (
        Markup("<details><summary>{}</summary>{}</details>").format(title, content) if content else _NOTHING
    )


def card(title: str, *parts: Markup, verdict: str | None = None) -> Markup:
    """The classes keep a notebook from setting text between dollar signs as mathematics."""
    return Markup(
        '<div class="tex2jax_ignore mathjax_ignore" '
        'style="border-left:4px solid {};padding-left:1em;overflow-x:auto">'
        "<p><strong>{}</strong></p>{}</div>"
    ).format(_COLOURS[verdict], title, _NOTHING.join(parts))


def certificate_card(certificate: Certificate) -> Markup:
    parts = []
    for result in certificate.results:
        parts += [
            Markup("<p><code>{}</code></p>").format(result.constraint),
            labelled(list(fields(result, certificate))),
            table(rate_rows(result, certificate.unit)),
        ]
    parts.append(labelled(list(about(certificate))))
    return card(headline(certificate), *parts, verdict=certificate.verdict)
