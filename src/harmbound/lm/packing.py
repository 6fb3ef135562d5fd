"""BERT-style encoders run on texts laid end to end, so that no linear layer sees padding.

The model's own modules and weights do the work. Only attention sees a padded batch.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

_FAMILIES = ("Bert", "Roberta", "XLMRoberta", "Camembert")
_PACKABLE = {f"{family}{kind}" for family in _FAMILIES for kind in ("Model", "ForSequenceClassification")}


def can_pack(model: Any) -> bool:
    """Whether `model` is one of the stock architectures whose layers this module knows."""
    kind = type(model)
    stock = kind.__name__ in _PACKABLE and kind.__module__.startswith("transformers.models.")
    positions = getattr(model.config, "position_embedding_type", None) or "absolute"
    return stock and positions == "absolute" and not getattr(model.config, "is_decoder", False)


class _Layout:
    """Where each token lies in the packed sequence and in the padded batch."""

    def __init__(self, rows: Sequence[Sequence[int]], device: torch.device) -> None:
        lengths = torch.tensor([len(row) for row in rows], device=device)
        self.ids = torch.tensor([token for row in rows for token in row], device=device)
        self.real = torch.arange(max(map(len, rows)), device=device) < lengths[:, None]
        self.slots = self.real.flatten().nonzero()[:, 0]
        self.starts = lengths.cumsum(0) - lengths
        self.full = len(self.ids) == self.real.numel()

    def pad(self, packed: Tensor) -> Tensor:
        if not self.full:
            empty = packed.new_zeros(self.real.numel(), *packed.shape[1:])
            packed = empty.index_copy_(0, self.slots, packed)
        return packed.reshape(*self.real.shape, *packed.shape[1:])

    def pack(self, padded: Tensor) -> Tensor:
        flat = padded.flatten(0, 1)
        return flat if self.full else flat.index_select(0, self.slots)


def _embed(embeddings: Any, layout: _Layout) -> Tensor:
    if hasattr(embeddings, "create_position_ids_from_input_ids"):
        padded = layout.pad(layout.ids)
        positions = layout.pack(embeddings.create_position_ids_from_input_ids(padded, embeddings.padding_idx))
    else:
        positions = layout.slots % layout.real.shape[1]
    ids = layout.ids[None]
    hidden: Tensor = embeddings(ids, token_type_ids=torch.zeros_like(ids), position_ids=positions[None])
    return hidden[0]


def _attend(attention: Any, queries: Tensor, hidden: Tensor, layout: _Layout) -> Tensor:
    """Multi-head attention of padded `queries` over the packed `hidden` states."""
    query, key, value = (
        part.reshape(*part.shape[:2], attention.num_attention_heads, -1).transpose(1, 2)
        for part in (queries, layout.pad(attention.key(hidden)), layout.pad(attention.value(hidden)))
    )
    visible = layout.real[:, None, None, :]
    dropout = attention.dropout.p if attention.training else 0.0
    if dropout and hidden.device.type == "cpu":  # No fused CPU kernel has dropout.
        weights = (query @ key.transpose(2, 3)).float() * query.shape[-1] ** -0.5
        mixed = attention.dropout(weights.masked_fill(~visible, -torch.inf).softmax(-1)) @ value
    else:
        mask = None if layout.full else visible
        mixed = functional.scaled_dot_product_attention(query, key, value, mask, dropout)
    result: Tensor = mixed.transpose(1, 2).flatten(2)
    return result


def _layer(layer: Any, hidden: Tensor, layout: _Layout, *, first_only: bool = False) -> Tensor:
    attention = layer.attention.self
    if first_only:
        kept = hidden.index_select(0, layout.starts)
        mixed = _attend(attention, attention.query(kept)[:, None], hidden, layout)[:, 0]
    else:
        kept = hidden
        mixed = layout.pack(_attend(attention, layout.pad(attention.query(hidden)), hidden, layout))
    attended = layer.attention.output(mixed, kept)
    result: Tensor = layer.output(layer.intermediate(attended), attended)
    return result


def packed_logits(model: Any, rows: Sequence[Sequence[int]]) -> Tensor:
    """A sequence classifier's logits. The last layer runs only at the first token, which the head reads."""
    base = model.base_model
    layout = _Layout(rows, model.device)
    hidden = _embed(base.embeddings, layout)
    *lower, last = base.encoder.layer
    for layer in lower:
        hidden = _layer(layer, hidden, layout)
    first = _layer(last, hidden, layout, first_only=True)[:, None]
    logits: Tensor = model.classifier(first if base.pooler is None else model.dropout(base.pooler(first)))
    return logits


def packed_means(model: Any, rows: Sequence[Sequence[int]]) -> Tensor:
    """Each text's mean hidden state after each layer of an encoder, as (texts, layers, width)."""
    layout = _Layout(rows, model.device)
    hidden = _embed(model.base_model.embeddings, layout)
    sums = []
    for layer in model.base_model.encoder.layer:
        hidden = _layer(layer, hidden, layout)
        sums.append(layout.pad(hidden).sum(1))
    return torch.stack(sums, 1) / layout.real.sum(1)[:, None, None]
