from pathlib import Path

import pytest

from tests.live.lab import PREFIXES


@pytest.fixture(scope="module", params=PREFIXES or [None], ids=lambda prefix: Path(prefix or "none").name)
def prefix(request: pytest.FixtureRequest) -> str | None:
    return request.param
