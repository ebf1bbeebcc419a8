import asyncio
import gc
import os
from pathlib import Path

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

# A test that starts the bot or a process takes seconds, so most of those are left to
# `make test-slow`. The stories of what users would least forgive stay in `make test`.
SLOW_PATHS = (
    "benchmarks/test_judgment.py",
    "bot/agent/mcp/test_servers.py",
    "bot/agent/test_providers.py",
    "bot/cli/trials/",
    "bot/operations/test_backup.py",
    "bot/operations/test_run.py",
    "journeys/",
    "release/",
)
QUICK_STORIES = (
    "journeys/test_delivery.py",
    "journeys/test_erasure.py",
    "journeys/test_leaks.py",
    "journeys/test_main_story.py",
    "journeys/test_when_to_speak.py",
)


@pytest.hookimpl(tryfirst=True)  # before `-m` chooses among them
def pytest_collection_modifyitems(items):
    for item in items:
        path = item.path.relative_to(Path(__file__).parent).as_posix()
        if path.startswith(SLOW_PATHS) and path not in QUICK_STORIES:
            item.add_marker(pytest.mark.slow)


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
