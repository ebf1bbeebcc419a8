import os

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.postgres"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    """No test sees the developer's keys, `.env` or data, or sends loopback calls to a proxy."""
    for name in os.environ:
        if name.startswith(("SLACK_", "ANTHROPIC_", "CASEKEEP_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("CASEKEEP_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1,localhost")
    monkeypatch.chdir(tmp_path)
