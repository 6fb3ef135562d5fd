"""Where an OpenAI-compatible server is, and how to treat it."""

import json
import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any
from urllib.parse import urlsplit

from harmbound.errors import InputError, listing
from harmbound.lm.replies import check_count

_OURS = {"model", "messages", "prompt", "n", "seed", "stream", "echo", "temperature", "top_p", "max_tokens"}


@dataclass(frozen=True)
class Endpoint:
    """An OpenAI-compatible server.

    Parameters
    ----------
    url
        The base address, which usually ends in /v1.
    key_variable
        The environment variable that holds the key. By default OPENAI_API_KEY, if it is set.
    concurrency
        How many requests may be under way at once.
    retries
        How often to repeat a request after a time-out, a rate limit or a fault of the server.
    timeout
        Seconds to wait for each reply.
    extra_body
        Fields of the server's own to add to each request. They are saved with the run.
    """

    url: str
    _: KW_ONLY
    key_variable: str | None = None
    concurrency: int = 8
    retries: int = 4
    timeout: float = 60.0
    extra_body: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        _check_url(self.url)
        check_count("concurrency", self.concurrency)
        check_count("retries", self.retries, least=0)
        if not (isinstance(self.timeout, int | float) and 0 < self.timeout < math.inf):
            raise InputError(f"timeout must be a positive number of seconds, not {self.timeout!r}")
        if self.extra_body is not None:
            _check_extra(self.extra_body)


def _check_url(url: str) -> None:
    """The address is saved with a run and shown in messages, so it may not carry a secret."""
    try:
        parts = urlsplit(str(url))
        sound = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        sound = False
    if not sound:
        raise InputError("the endpoint must be an address such as http://localhost:8000/v1")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise InputError(
            "the endpoint's address may hold no password or query, since it is saved with the run. "
            "Put the key in an environment variable."
        )
    if parts.path.rstrip("/").endswith("/completions"):
        raise InputError("give the endpoint's base address, without /chat/completions or /completions")


def _check_extra(body: object) -> None:
    if not isinstance(body, Mapping):
        raise InputError('extra_body must be a JSON object, such as {"top_k": 50}')
    try:
        json.dumps(dict(body), allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"extra_body must hold only what JSON can: {error}") from error
    if taken := sorted(_OURS.intersection(body)):
        raise InputError(f"extra_body may not set {listing(taken)}. Use the run's own options.")
