"""Texts to tokens."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from harmbound.lm.loading import quiet


class Tokens(NamedTuple):
    """One text as the model reads it. `types` is None for a model without token types."""

    ids: tuple[int, ...]
    types: tuple[int, ...] | None = None

    def features(self) -> dict[str, list[int]]:
        types = {} if self.types is None else {"token_type_ids": list(self.types)}
        return {"input_ids": list(self.ids), **types}


def tokenize(tokenizer: Any, texts: Sequence[str], cut_to: int | None = None) -> list[Tokens]:
    """Tokenize with special tokens, cutting nothing unless `cut_to` is given."""
    if not texts:
        return []
    with quiet():
        encoded = tokenizer(
            list(texts), truncation=cut_to is not None, max_length=cut_to, return_attention_mask=False
        )
    types = encoded.get("token_type_ids") or [None] * len(texts)
    return [
        Tokens(tuple(ids), None if kinds is None else tuple(kinds))
        for ids, kinds in zip(encoded["input_ids"], types, strict=True)
    ]
