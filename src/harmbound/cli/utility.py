"""`harmbound utility`: score, train and evaluate utility models."""

from pathlib import Path
from typing import Any, Literal

from cyclopts import App

from harmbound.cli.output import progress_bar, show_json, tell

app = App(name="utility", help="Score how pleasant scenarios are, and train the models that do it.")


@app.command
def train(
    pairs: str = "ethics",
    /,
    *,
    out: Path,
    base: str = "FacebookAI/roberta-large",
    learning_rate: float = 1e-5,
    epochs: int = 2,
    precision: Literal["fp32", "bf16"] = "fp32",
    checkpoint_every: int = 200,
    max_steps: int | None = None,
    resume: bool = False,
) -> None:
    """Stage one."""
    from harmbound.utility.recipe import Recipe
    from harmbound.utility.training import train

    recipe = Recipe(learning_rate=learning_rate, epochs=epochs, precision=precision)
    with progress_bar("training") as progress:
        stage = train(pairs, out=out, base=base, recipe=recipe, resume=resume, max_steps=max_steps,
            checkpoint_every=checkpoint_every, progress=progress, log=lambda entry: tell(str(entry)))
    show_json(stage)
