"""A certificate holds for one set of weights, which it names by their hash."""

from typing import Any

import torch

from harmbound.certificates.certificate import Certificate
from harmbound.errors import InputError
from harmbound.training.neural import Network


def weights_fingerprint(module: torch.nn.Module) -> str:
    return Network(module, 1, classifies=False).fingerprint()


def stored_certificate(document: dict[str, Any], module: torch.nn.Module, name: str) -> Certificate:
    """The certificate in `document`, which must be that of `module`'s weights."""
    certificate = Certificate.from_dict(document)
    if not certificate.training or certificate.training.model_fingerprint != weights_fingerprint(module):
        raise InputError(
            f"the weights of {name} are not those that its certificate was issued for. "
            "Restore them from a copy, or audit them with: harmbound utility eval --constraint"
        )
    return certificate
