"""A PyTorch module as the model to train. This file does not import torch."""

from typing import Any

from sklearn.base import BaseEstimator


class TorchModel(BaseEstimator):  # type: ignore[misc]
    """How to train a PyTorch module, for an estimator's `estimator=`. The module itself is copied, not changed.

    It is trained with AdamW for `epochs` without the constraints, and as long again with them.

    Parameters
    ----------
    module
        Takes a batch of rows, of any shape. Gives one output a row for a regression or two classes (the
        log-odds of the second), or a logit for each class.
    device
        The default is the best accelerator present.
    """

    def __init__(
        self,
        module: Any,
        *,
        epochs: int = 10,
        batch_size: int = 128,
        learning_rate: float = 1e-3,
        weight_decay: float = 0.01,
        device: str | None = None,
    ) -> None:
        self.module = module
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.device = device


def as_torch_model(estimator: object) -> TorchModel | None:
    """A bare module is trained with the default settings."""
    if isinstance(estimator, TorchModel):
        return estimator
    is_module = any(kind.__module__ == "torch.nn.modules.module" for kind in type(estimator).__mro__)
    return TorchModel(estimator) if is_module else None
