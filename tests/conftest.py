import asyncio
import gc
import os

import pytest
import structlog
from hypothesis import HealthCheck, settings

from bot.cli.runner import tune_process
from memory.search.classifier import Classifier
from memory.search.embedding import Embedder

tune_process()  # as the command does, and before anything imports LanceDB

pytest_plugins = ["tests.support.stores", "tests.support.postgres"]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_sessionstart(session):
    """Fetches the model and fits the classifier once, or each worker would do so at its start."""
    if session.config.pluginmanager.has_plugin("dsession"):
        asyncio.run(Classifier(Embedder()).chances(""))


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all the libraries that the tests import


@pytest.fixture(autouse=True)
def own_logging():
    """A command sets the log level for its whole process."""
    structlog.reset_defaults()


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    """No test sees the developer's keys, `.env` or data, or sends loopback calls to a proxy."""
    for name in os.environ:
        if name.startswith(("SLACK_", "ANTHROPIC_", "CASEKEEP_", "AWS_", "GOOGLE_", "CLOUD_ML_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("CASEKEEP_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1,localhost")
    monkeypatch.chdir(tmp_path)
