"""The fair-model tab: from a table and a rule to a certified model, or to an audit of predictions."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gradio as gr

from harmbound.app.answers import HEAVY, Answer, answering, render, result_box
from harmbound.app.fair_form import READING, TEXT_FEATURES, Form
from harmbound.constraints.presets import PRESETS
from harmbound.reports.findings import Finding
from harmbound.reports.pages import fragment
from harmbound.training.storage import save

Fields = dict[str, Any]
Given = dict[Any, Any]
_MODEL, _REPORT = "model.zip", "report.html"
_NONE = ("(none)", "")
_ONE_COLUMN, _COLUMNS = ("label", "prediction", "cluster"), ("sensitive", "text", "drop", "categorical")
_EXAMPLE = Form(
    label="truthful",
    sensitive=["democrat", "republican"],
    text=["statement"],
    prediction="old_model",
    preset="disparate_impact",
    limit=0.8,
)
_PREVIEW_ROWS, _PREVIEW_COLUMNS = 3, 30


def _preview(form: Form, answer: Answer) -> list[str]:
    """Show the table's first rows, and return its columns."""
    table = form.table(answer)
    head = table.frame.iloc[:_PREVIEW_ROWS, :_PREVIEW_COLUMNS]
    answer.body = render("preview", name=form.path.name, example=not form.file, table=table, head=head)
    return table.columns


def _table_fields() -> tuple[Fields, gr.HTML, list[str]]:
    gr.Markdown("### 1. A table")
    fields: Fields = {
        "file": gr.File(label="CSV, TSV, xlsx, Parquet or JSON", height=130, elem_id="table-file")
    }
    names = _preview(_EXAMPLE, answer := Answer())
    preview = gr.HTML(answer.html(), elem_id="table-preview", apply_default_css=False)
    with gr.Accordion("If the table is misread", open=False), gr.Row():
        for name in ("encoding", "delimiter", "sheet"):
            fields[name] = gr.Textbox(label=f"--{name}", min_width=120)
        for name, choices in (("decimal", ["point", "comma"]), ("quotes", ["csv", "plain"])):
            fields[name] = gr.Dropdown(
                [("(guess)", ""), *choices], value="", label=f"--{name}", min_width=120
            )
        fields["skip_rows"] = gr.Dropdown(
            [("(guess)", ""), *range(21)], value="", label="--skip-rows", min_width=120
        )
    return fields, preview, names


def _column_fields(names: list[str]) -> Fields:
    def choose(name: str, label: str, info: str) -> tuple[str, gr.Dropdown]:
        several, value = name in _COLUMNS, getattr(_EXAMPLE, name)
        choices: Any = names if several else [_NONE, *names]
        value = list(value) if several else value or ""
        return name, gr.Dropdown(
            choices, value=value, multiselect=several, label=label, info=info, min_width=220
        )

    gr.Markdown("### 2. Its columns\nEvery column without a role is a feature for training.")
    with gr.Row():
        usual = [
            choose("label", "Label", "What is predicted (`--label`)"),
            choose("sensitive", "Sensitive", "They define the groups (`--sensitive`)"),
            choose("text", "Free text", "Features made of words (`--text`)"),
            choose("prediction", "Predictions", "Only for an audit (`--prediction`)"),
        ]
    with gr.Accordion("More roles", open=False), gr.Row():
        rarer = [
            choose("drop", "Left out", "Such as IDs (`--drop`)"),
            choose("categorical", "Codes", "Numbers that are no amounts (`--categorical`)"),
            choose("cluster", "Cluster", "Marks one person's rows (`--cluster`)"),
        ]
        positive = gr.Textbox(label="Positive label", info="Unless it is 1, true or yes (`--positive`)")
        features = gr.Dropdown(list(TEXT_FEATURES), label="Text features", info="Word categories, or TF-IDF")
    return {**dict(usual + rarer), "positive": positive, "text_features": features}


def _rule_fields() -> tuple[Fields, gr.HTML]:
    gr.Markdown("### 3. The rule")
    presets = [(f"{name.replace('_', ' ')} ({', '.join(rates)})", name) for name, rates in PRESETS.items()]
    forms = [("a ratio of at least", "ratio"), ("a gap of at most", "difference")]
    with gr.Row():
        fields: Fields = {
            "preset": gr.Dropdown([*presets, _NONE], label="Preset", min_width=220),
            "form": gr.Dropdown(forms, label="Between any two groups", min_width=240),
            "limit": gr.Number(_EXAMPLE.limit, label="Limit", step=0.05, min_width=100),
            "group": gr.Dropdown(
                _EXAMPLE.group_names(),
                value=[],
                allow_custom_value=True,
                multiselect=True,
                label="Groups (all, if empty)",
            ),
        }
    fields["rules"] = gr.Textbox(
        label="Your own constraints, one a line", placeholder="such as: ACC >= 0.55", lines=2, elem_id="rules"
    )
    verdict = gr.HTML(_checked(_EXAMPLE), elem_id="rule-check", apply_default_css=False)
    with gr.Accordion("The guarantee", open=False), gr.Row():
        fields["delta"] = gr.Number(0.05, label="Delta", info="The chance of a false certificate", step=0.01)
        fields["bound"] = gr.Radio(
            ["exact", "ttest"], value="exact", label="Bound", info="ttest is approximate"
        )
        fields["decisions"] = gr.Radio(
            ["hard", "random"],
            value="hard",
            label="Decisions",
            info="random ones are drawn with a probability",
        )
    return fields, verdict


def _checked(form: Form) -> str:
    with answering() as answer:
        answer.tell("ok", "\n  ".join(["this will be tested:", *form.constraints]))
    return answer.html()


def _train(form: Form, answer: Answer) -> Finding:
    model, finding = form.train(answer)
    if model.certificate_.passed:
        answer.offer(_MODEL, lambda path: save(model, path))
    return finding


def _count_try(finding: Finding, tries: dict[str, set[str]]) -> Finding:
    """A page makes it easy to try until something passes, so the report says when that happened."""
    facts = dict(finding.facts)
    own = tries.setdefault(facts["Input"].rpartition(" ")[2] + facts["Command"].split()[1], set())
    own.add(facts["Command"])
    if len(own) < 2:
        return finding
    caution = (
        f"{len(own)} different settings have been tried on this table. Picking one because it passed voids the "
        "guarantee. Use new rows, or fix the number of tries first and divide delta by it."
    )
    return finding.with_cautions([caution])


def build() -> None:
    gr.Markdown(
        "Train a model that is certified to meet a rule, or audit any model's predictions. The chance of "
        "certifying a rule that is false for the population is at most delta."
    )
    fields, preview, names = _table_fields()
    fields |= _column_fields(names)
    rule_fields, verdict = _rule_fields()
    fields |= rule_fields
    with gr.Row():
        train, audit = (
            gr.Button("Train a certified model", variant="primary"),
            gr.Button("Audit the predictions"),
        )
    with gr.Row():
        model = gr.DownloadButton("Download the model", visible=False)
        report = gr.DownloadButton("Download the report", visible=False)
    result, tries = result_box("fair-result"), gr.State({})

    def form_of(given: Given) -> Form:
        return Form(
            **{name: given[field] for name, field in fields.items() if given[field] not in ("", None)}
        )

    def read(given: Given) -> Given:
        """A role is kept if the table still has its column."""
        columns: list[str] = []
        with answering() as answer:
            columns = _preview(form_of(given), answer)
        changes: Given = {
            preview: answer.html(),
            result: "",
            model: answer.button(_MODEL),
            report: answer.button(_REPORT),
        }
        for field in map(fields.get, _ONE_COLUMN):
            changes[field] = gr.update(
                choices=[_NONE, *columns], value=given[field] if given[field] in columns else ""
            )
        for field in map(fields.get, _COLUMNS):
            changes[field] = gr.update(
                choices=columns, value=[name for name in given[field] or () if name in columns]
            )
        return changes

    def regroup(given: Given) -> Any:
        form, groups = form_of(given), []
        with answering():  # the rule's own check reports an error
            groups = form.group_names()
        return gr.update(choices=groups, value=[name for name in form.group if name in groups])

    def recheck(given: Given) -> str:
        return _checked(form_of(given))

    def job(work: Callable[[Form, Answer], Finding], label: str) -> Callable[..., Any]:
        def carry_out(given: Given, progress: gr.Progress = gr.Progress()) -> tuple[Any, ...]:  # noqa: B008
            with answering() as answer:
                progress(0.1, desc=label)
                finding = _count_try(work(form_of(given), answer), given[tries])
                progress(0.9, desc="Drawing the report")
                answer.offer_report(_REPORT, finding)
                answer.body = fragment(finding)
            return answer.html(), answer.button(_MODEL), answer.button(_REPORT)

        return carry_out

    inputs = set(fields.values())
    live: dict[str, Any] = {"trigger_mode": "always_last", "show_progress": "hidden"}
    reread = [
        fields[name].blur if isinstance(fields[name], gr.Textbox) else fields[name].change
        for name in ("file", *READING)
    ]
    roles = [fields[name] for name in (*_ONE_COLUMN, *_COLUMNS)]
    fresh = gr.on(reread, read, inputs, [preview, result, model, report, *roles], show_progress_on=preview)
    for trigger in (fresh.then, fields["sensitive"].change):
        trigger(regroup, inputs, fields["group"], **live)
    edits = [fields[name].change for name in ("sensitive", "preset", "form", "limit", "group", "rules")]
    for trigger in (fresh.then, partial(gr.on, edits)):
        trigger(recheck, inputs, verdict, **live)
    for button, work, label in ((train, _train, "Training and testing"), (audit, Form.audit, "Testing")):
        button.click(
            job(work, label), {*inputs, tries}, [result, model, report], show_progress_on=result, **HEAVY
        )
