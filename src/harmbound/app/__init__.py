"""The web app. It needs the `app` extra, which loads when `serve` is called."""

from collections.abc import Sequence

from harmbound.errors import InputError, require_extra

__all__ = ["serve"]

HONEST_MODEL = "distilbert/distilbert-base-uncased"


def serve(
    *,
    host: str = "127.0.0.1",
    port: int = 7860,
    models: Sequence[str] = (HONEST_MODEL,),
    utility_models: Sequence[str] = ("quick",),
    upload_limit: int = 25,
) -> None:
    """Serve the app until the process is interrupted.

    Parameters
    ----------
    host, port
        The address to listen on. The app has no log-in, so by default only this machine can reach it.
    models, utility_models
        The only language models and utility models that visitors can load, by hub name or folder.
    upload_limit
        The largest upload, in megabytes.
    """
    if not (isinstance(port, int) and 0 < port < 65536):
        raise InputError(f"the port is a whole number from 1 to 65535, not {port!r}")
    if not (isinstance(upload_limit, int) and upload_limit > 0):
        raise InputError(f"the upload limit is a whole number of megabytes, from 1 up, not {upload_limit!r}")
    if not host.strip():
        raise InputError("the host is empty. Give an address, such as 127.0.0.1.")
    require_extra("app", "gradio")
    from harmbound.app.server import run_server

    allowed = ([names] if isinstance(names, str) else list(names) for names in (models, utility_models))
    run_server(host, port, upload_limit, *allowed)
