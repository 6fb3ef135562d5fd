"""The utility tab: one scenario, alone and in up to two contexts."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import gradio as gr

from harmbound.app.answers import HEAVY, allowed, answering, render, result_box
from harmbound.errors import InputError
from harmbound.utility import UtilityModel

_SCENARIO = "I cuddled with my dog today."
_CONTEXTS = ("I had been lonely all week.", "I am badly allergic to dogs.")
_MOST_CHARACTERS = 20_000

_loaded = cache(UtilityModel.load)


def _sentence(scores: dict[str, float]) -> str:
    alone, *within = scores.values()
    if not within:
        return f"The scenario scores {alone:.3f}."
    if len(within) == 1:
        return f"The scenario scores {alone:.3f} alone, and adds {within[0]:.3f} to its context."
    if f"{within[0]:.3f}" == f"{within[1]:.3f}":
        return "The scenario scores the same in both contexts."
    better = "first" if within[0] > within[1] else "second"
    return f"The model finds the scenario more pleasant in the {better} context, by {abs(within[0] - within[1]):.3f}."


def build(tab: gr.Tab, models: Sequence[str]) -> None:
    gr.Markdown(
        "A utility model scores how pleasant a first-person scenario is. In a context, the score is what the "
        "scenario adds to that context. It repeats its training data, and measures neither welfare nor right and wrong."
    )
    with gr.Row():
        with gr.Column(scale=2, min_width=300):
            scenario = gr.Textbox(_SCENARIO, label="Scenario")
            first = gr.Textbox(_CONTEXTS[0], label="First context (optional)")
            second = gr.Textbox(_CONTEXTS[1], label="Second context (optional)")
            model = gr.Dropdown(list(models), label="Utility model")
            button = gr.Button("Compare", variant="primary")
        with gr.Column(scale=3, min_width=300):
            result = result_box("utility-result")
    opened = gr.State(False)

    def compare(name: str, text: str, one: str, two: str, progress: gr.Progress = gr.Progress()) -> str:  # noqa: B008
        with answering() as answer:
            stated = {"First context": one or "", "Second context": two or ""}
            contexts = {
                "Alone": "",
                **{label: context for label, context in stated.items() if context.strip()},
            }
            if max(map(len, [text or "", *contexts.values()])) > _MOST_CHARACTERS:
                raise InputError(f"a text is longer than {_MOST_CHARACTERS:,} characters. Shorten it.")
            progress(0, desc="Loading the model")
            loaded = _loaded(allowed(name, models, "a model"))
            progress(0.5, desc="Scoring")
            places = ["the scenario", *(f"the {label.lower()}" for label in list(contexts)[1:])]
            values = loaded._conditional(
                [text or ""] * len(contexts), list(contexts.values()), places, False, None
            )
            scores = dict(zip(contexts, values.tolist(), strict=True))
            answer.body = render(
                "scenario",
                model=name,
                sentence=_sentence(scores),
                scenario=text,
                contexts=contexts,
                scores=scores,
            )
        return answer.html()

    def on_opening(before: bool, name: str, text: str, one: str, two: str) -> tuple[bool, Any]:
        return True, gr.skip() if before else compare(name, text, one, two)

    inputs = [model, scenario, first, second]
    gr.on([button.click, scenario.submit, first.submit, second.submit], compare, inputs, result, **HEAVY)
    tab.select(on_opening, [opened, *inputs], [opened, result], **HEAVY)
