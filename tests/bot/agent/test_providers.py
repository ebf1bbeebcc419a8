"""Each cloud's real client, against a server on loopback that speaks its wire format."""

import asyncio
import json
import os
import socket
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from bot.agent.claude import Claude, ModelError
from bot.agent.providers import connect
from bot.operations.doctor import examine
from bot.sandbox.harness import model_settings
from bot.settings import Settings
from bot.store.database import temporary_store
from memory import InvalidInputError
from memory.tickets.proposals import RollingSummary
from tests.support.claude_clouds import FakeBedrock, FakeFoundry, FakeVertex
from tests.support.claude_replies import call, citing, http_error, say, stream_error
from tests.support.memory_commands import casekeep
from tests.support.world import SSO, SSO_AGAIN, World

pytest.importorskip("boto3")
google_auth = pytest.importorskip("google.auth")

pytestmark = pytest.mark.filterwarnings("ignore:The load_credentials_from_file method")
every_cloud = pytest.mark.parametrize(
    "cloud", [FakeBedrock, FakeVertex, FakeFoundry], indirect=True
)


def only(kind):
    return pytest.mark.parametrize("cloud", [kind], indirect=True)


@pytest.fixture(autouse=True)
def no_real_cloud(monkeypatch, tmp_path):
    """No library finds this machine's credentials, or reaches anything but loopback."""
    for name in list(os.environ):
        if name.startswith(("AWS_", "GOOGLE_", "CLOUD_ML_")) or name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    look_up = socket.getaddrinfo

    def no_default(*_):
        raise google_auth.exceptions.DefaultCredentialsError

    def only_loopback(host, *rest, **options):
        assert host in ("127.0.0.1", b"127.0.0.1")
        return look_up(host, *rest, **options)

    monkeypatch.setattr(google_auth, "default", no_default)
    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)


@pytest.fixture
async def cloud(request, tmp_path):
    async with request.param.start() as cloud:
        write_env(**cloud.variables(tmp_path))
        yield cloud


@pytest.fixture
async def world(sqlite_folder):
    async with World.open(sqlite_folder) as world:
        yield world


def write_env(**variables):
    """Later lines win, and an empty value unsets."""
    with Path(".env").open("a") as lines:
        lines.writelines(f"{name}={value}\n" for name, value in variables.items())


@asynccontextmanager
async def opened():
    settings = Settings.load()
    async with temporary_store(settings) as memory, Claude.open(settings, memory) as claude:
        yield claude


def summarize(claude):
    return claude.structured(None, "Summarize.", "It broke.", RollingSummary)


async def findings(**options):
    return [each async for check, each in examine(**options) if check == "claude"]


@every_cloud
async def test_the_bot_answers_with_citations_and_its_spend_is_capped(cloud, world):
    changes = model_settings(Settings.load(), claude=True)
    await world.start(**changes)
    world.claude = cloud
    await world.solve(world.dana, world.acme)
    cloud.answers.add(call("search_memory", query=SSO), citing("As before.", "metadata cache"))
    [answer] = world.replies(await world.say(world.dana, world.acme, SSO_AGAIN))
    assert "As before." in answer and "From:" in answer
    assert not cloud.rejected

    calls = len(cloud.requests)
    await world.start(casekeep_daily_spend=0.001)
    await world.say(world.gus, world.globex, SSO)
    assert len(cloud.requests) == calls and "globex" in world.cards[-1].visible_text


@every_cloud
async def test_the_round_trip_passes_and_names_the_server(cloud):
    cloud.answers.add("", "", call("read_ticket", ticket_id="T-100"), citing("So.", "one month"))
    found = await findings(round_trip=True)
    assert [each.status for each in found if "listed price" not in each.detail] == ["ok"] * 5
    assert cloud.url.removeprefix("http://") in found[0].detail
    assert "ANTHROPIC_API_KEY" not in str([each async for each in examine()])


@every_cloud
async def test_a_refused_schema_goes_in_the_prompt_from_then_on(cloud):
    cloud.extractions.default = http_error(400, message="Disallowed feature structured_outputs")
    cloud.answers.default = 'Here it is:\n```json\n{"summary": "It broke."}\n```'
    async with opened() as claude:
        assert [(await summarize(claude)).summary for _ in range(2)] == ["It broke."] * 2
    refused, *asked = cloud.requests
    assert [json.dumps(refused.schema) in each.system for each in asked] == [True, True]


@only(FakeFoundry)
async def test_nothing_is_given_up_unless_that_helped(cloud):
    refusal = http_error(400, message="The output limit is too high")
    cloud.extractions.add(refusal, http_error(400, message="Spend limit reached"))
    cloud.answers.add(refusal)
    async with opened() as claude:
        for _ in range(2):
            with pytest.raises(ModelError, match="http_400"):
                await summarize(claude)
        await summarize(claude)
    assert [each.is_structured for each in cloud.requests] == [True, False, True, True]


@only(FakeFoundry)
async def test_a_deployment_of_a_model_without_effort_is_called_without(cloud):
    cloud.extractions.add(http_error(400, message="output_config.effort: not supported"))
    async with opened() as claude:
        for _ in range(2):
            await summarize(claude)
    sent = [{*each.body["output_config"]} for each in cloud.requests]
    assert sent == [{"effort", "format"}, {"format"}, {"format"}]


@only(FakeFoundry)
async def test_a_server_that_ignores_the_schema_gets_it_in_the_next_prompt(cloud):
    cloud.extractions.add(say("It broke."))
    async with opened() as claude:
        with pytest.raises(ModelError, match="invalid_output"):
            await summarize(claude)
        await summarize(claude)
    assert [json.dumps(each.schema) in each.system for each in cloud.requests] == [False, True]


@every_cloud
async def test_an_error_keeps_the_clouds_reason_and_a_broken_stream_is_tried_again(cloud):
    cloud.extractions.add(http_error(403, message="No access to this model"), stream_error())
    async with opened() as claude:
        for words, is_permanent in (("No access to this model", True), ("Overloaded", False)):
            with pytest.raises(ModelError, match=words) as raised:
                await summarize(claude)
            assert raised.value.permanent == is_permanent


@pytest.mark.parametrize(
    ("cloud", "changes", "named"),
    [
        (FakeBedrock, {"AWS_REGION": ""}, "AWS_REGION is not set"),
        (FakeBedrock, {"AWS_REGION": "EU (Ireland)"}, "AWS_REGION is not a bare name"),
        (FakeBedrock, {"AWS_SECRET_ACCESS_KEY": ""}, "AWS_SECRET_ACCESS_KEY is not set"),
        (FakeBedrock, {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}, "No AWS cred"),
        (FakeBedrock, {"AWS_PROFILE": "absent"}, "AWS_PROFILE"),
        (FakeBedrock, {"CASEKEEP_SUMMARY_MODEL": ""}, "CASEKEEP_SUMMARY_MODEL is claude-"),
        (FakeVertex, {"CLOUD_ML_REGION": ""}, "CLOUD_ML_REGION is not set"),
        (FakeVertex, {"GOOGLE_APPLICATION_CREDENTIALS": ""}, "No Google credentials"),
        (FakeVertex, {"GOOGLE_APPLICATION_CREDENTIALS": ".env"}, ".env holds no Google"),
        (FakeFoundry, {"ANTHROPIC_FOUNDRY_API_KEY": ""}, "ANTHROPIC_FOUNDRY_API_KEY is not set"),
        (FakeFoundry, {"ANTHROPIC_FOUNDRY_BASE_URL": ""}, "ANTHROPIC_FOUNDRY_RESOURCE is not set"),
        (FakeFoundry, {"CASEKEEP_PROVIDER": "azure"}, "CASEKEEP_PROVIDER is wrong"),
    ],
    indirect=["cloud"],
)
async def test_what_is_missing_is_named_in_one_line(cloud, changes, named):
    write_env(**changes)
    with pytest.raises(InvalidInputError, match=named) as raised:
        connect(Settings.load())
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("cloud", "module", "extra"),
    [(FakeBedrock, "boto3", "[bedrock]"), (FakeVertex, "google.auth", "[vertex]")],
    indirect=["cloud"],
)
async def test_a_missing_extra_is_named_in_one_line(cloud, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    result = await asyncio.to_thread(casekeep, "demo", "--claude", code=1)
    [line] = result.stderr.splitlines()
    assert extra in line


@only(FakeBedrock)
async def test_bedrock_takes_a_token_or_a_profile_and_an_empty_token_is_none(cloud, monkeypatch):
    monkeypatch.setenv("AWS_BEARER_TOKEN_BEDROCK", "")
    profile = f"region=eu-west-1\naws_access_key_id={cloud.key_id}\naws_secret_access_key=made-up"
    Path(os.environ["AWS_CONFIG_FILE"]).write_text(f"[profile support]\n{profile}")
    for changes in (
        {"AWS_PROFILE": "support", "AWS_REGION": ""},
        {"AWS_PROFILE": "", "AWS_DEFAULT_REGION": "eu", "AWS_BEARER_TOKEN_BEDROCK": cloud.api_key},
    ):
        write_env(AWS_ACCESS_KEY_ID="", AWS_SECRET_ACCESS_KEY="", **changes)
        async with opened() as claude:
            assert await claude.check() == []


@only(FakeVertex)
async def test_a_key_that_google_no_longer_takes_is_named(cloud):
    cloud.grants_tokens = False
    [result] = await findings()
    assert result.status == "failure" and "the Google credentials failed" in result.detail


@only(FakeFoundry)
async def test_with_a_mistyped_provider_doctor_calls_no_other(cloud):
    write_env(CASEKEEP_PROVIDER="azure", ANTHROPIC_API_KEY="made-up", ANTHROPIC_BASE_URL=cloud.url)
    assert [each.status for each in await findings()] == ["skipped"]
