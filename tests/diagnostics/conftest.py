import pytest

import sotd


@pytest.fixture(autouse=True)
def clean_slate(monkeypatch):
    """Each test counts from zero, on the back end that is bit-equal to eager."""
    monkeypatch.setenv("SOTD_BACKEND", "replay")
    sotd.reset()
