import pytest


@pytest.fixture
def saved(tmp_path):
    """`saved(content, name)` writes text or bytes, exactly, and gives the path."""

    def save(content, name="t.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def bare_machine(monkeypatch, tmp_path):
    """No HARMBOUND_DATA and an empty cache, whose path this gives."""
    monkeypatch.delenv("HARMBOUND_DATA", raising=False)
    monkeypatch.setattr("harmbound.data.sources.cache_folder", lambda: tmp_path / "cache")
    return tmp_path / "cache"
