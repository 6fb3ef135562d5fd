"""The fields of the fair-model tab, filled in with its example."""

from typing import Any

import gradio as gr

from harmbound.app.answers import Answer, answering, render
from harmbound.app.fair_form import TEXT_FEATURES, Form
from harmbound.constraints.presets import PRESETS

Fields = dict[str, Any]
NONE = ("(none)", "")
ONE_COLUMN, COLUMNS = ("label", "prediction", "cluster"), ("sensitive", "text", "drop", "categorical")
EXAMPLE = Form(
    label="truthful",
    sensitive=["democrat", "republican"],
    text=["statement"],
    prediction="old_model",
    preset="disparate_impact",
    limit=0.8,
)
_PREVIEW_ROWS, _PREVIEW_COLUMNS = 3, 30


def show_table(form: Form, answer: Answer) -> list[str]:
    """Show the table's first rows, and return its columns."""
    table = form.table(answer)
    head = table.frame.iloc[:_PREVIEW_ROWS, :_PREVIEW_COLUMNS]
    answer.body = render("preview", name=form.path.name, example=not form.file, table=table, head=head)
    return table.columns


def table_fields() -> tuple[Fields, gr.HTML, list[str]]:
    gr.Markdown("### 1. A table")
    fields: Fields = {
        "file": gr.File(label="CSV, TSV, xlsx, Parquet or JSON", height=165, elem_id="table-file")
    }
    names = show_table(EXAMPLE, answer := Answer())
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


def column_fields(names: list[str]) -> Fields:
    def choose(name: str, label: str, info: str) -> tuple[str, gr.Dropdown]:
        several, value = name in COLUMNS, getattr(EXAMPLE, name)
        choices: Any = names if several else [NONE, *names]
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


def rule_fields() -> tuple[Fields, gr.HTML]:
    gr.Markdown("### 3. The rule\nFor a regression, choose no preset, and type a rule on its errors.")
    presets = [(f"{name.replace('_', ' ')} ({', '.join(rates)})", name) for name, rates in PRESETS.items()]
    forms = [("a ratio of at least", "ratio"), ("a gap of at most", "difference")]
    with gr.Row():
        fields: Fields = {
            "preset": gr.Dropdown([*presets, NONE], label="Preset", min_width=220),
            "form": gr.Dropdown(forms, label="Between any two groups", min_width=240),
            "limit": gr.Number(EXAMPLE.limit, label="Limit", step=0.05, min_width=100),
            "group": gr.Dropdown(
                EXAMPLE.group_names(),
                value=[],
                allow_custom_value=True,
                multiselect=True,
                label="Groups (all, if empty)",
            ),
        }
    fields["rules"] = gr.Textbox(
        label="Your own constraints, one a line", placeholder="such as: ACC >= 0.55", lines=2, elem_id="rules"
    )
    verdict = gr.HTML(checked(EXAMPLE), elem_id="rule-check", apply_default_css=False)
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
        fields["label_range"] = gr.Textbox(
            label="Range of a regression",
            info="Least and greatest possible label (`--label-range`)",
            placeholder="such as: 0 4",
        )
    return fields, verdict


def checked(form: Form) -> str:
    with answering() as answer:
        answer.tell("ok", "\n  ".join(["this will be tested:", *form.constraints]))
    return answer.html()
