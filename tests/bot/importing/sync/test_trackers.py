import asyncio
from pathlib import Path

import pytest
from pydantic import SecretStr

from bot.importing.sync.syncer import Syncer
from bot.settings import Settings
from memory import IssueKind, IssueState, TrackerState
from tests.support.memory_commands import casekeep
from tests.support.trackers import TITLE
from tests.support.world import World

OPEN, FIXED, WONT_FIX = TrackerState.OPEN, TrackerState.FIXED, TrackerState.WONT_FIX
DUPLICATE, NOT_VISIBLE = TrackerState.DUPLICATE, TrackerState.NOT_VISIBLE


async def follow(memory, *urls):
    return [await memory.issues.add(IssueKind.BUG, "Exports time out", url=url) for url in urls]


async def poll(memory):
    reports = await Syncer(Settings(), memory).sync_all()
    return [report for report in reports if " issues " in report.source]


async def states(memory, issues):
    assert [report.error for report in await poll(memory) if report.error] == []
    return [(await memory.issues.get(issue.key)).tracker_state for issue in issues]


def in_jira(jira, id):
    jira.add(id, TITLE, project="software", organization=None)
    jira.change(id, status={"statusCategory": {"key": "new"}})
    return jira.link(f"HELP-{id}")


async def test_githubs_endings_are_kept_apart(github, memory):
    issues = await follow(memory, *(github.add("acme/app", n) for n in range(1, 7)))
    assert await states(memory, issues) == [OPEN] * 6
    for number, reason in enumerate(("completed", "not_planned", "duplicate", None), 1):
        github.change("acme/app", number, state="closed", state_reason=reason)
    del github.issues["acme/app", 5]
    github.deleted.add(("acme/app", 5))
    ended = [FIXED, WONT_FIX, DUPLICATE, TrackerState.CLOSED, NOT_VISIBLE, OPEN]
    assert await states(memory, issues) == ended

    github.hidden.add("acme/app")
    assert await states(memory, issues) == [NOT_VISIBLE] * 6
    github.hidden.clear()
    github.change("acme/app", 1, state="open", state_reason="reopened")
    assert await states(memory, issues) == [OPEN, *ended[1:]]


async def test_linears_endings_are_kept_apart(linear, memory):
    linear.page_size = 2
    issues = await follow(memory, *(linear.add(f"ENG-{n}") for n in range(1, 8)))
    issues += await follow(
        memory, "https://linear.app/acme/issue/ENG-99", "https://linear.app/globex/issue/ENG-1"
    )
    assert await states(memory, issues) == [OPEN] * 7 + [NOT_VISIBLE] * 2
    linear.issues["ENG-1"] |= {"state": {"type": "completed"}, "archivedAt": "2026-02-01"}
    linear.issues["ENG-2"] |= {"state": {"type": "canceled"}}
    linear.issues["ENG-3"] |= {"state": {"type": "duplicate"}}
    linear.issues["ENG-4"] |= {"state": {"type": "canceled", "name": "Duplicate"}}
    linear.issues["ENG-5"] |= {"state": {"type": "canceled"}, "autoClosedAt": "2026-02-01"}
    linear.issues["ENG-6"] |= {"trashed": True}
    del linear.issues["ENG-7"]
    ended = [FIXED, WONT_FIX, DUPLICATE, DUPLICATE, TrackerState.CLOSED, *[NOT_VISIBLE] * 4]
    assert await states(memory, issues) == ended


async def test_jiras_endings_are_kept_apart_and_an_unknown_one_is_no_fix(jira, memory):
    issues = await follow(memory, *(in_jira(jira, id) for id in range(1, 9)))
    assert await states(memory, issues) == [OPEN] * 8
    done = {"statusCategory": {"key": "done"}}
    for id, name in enumerate(("Fixed", "Won't Do", "Duplicate", "Parked", None), 1):
        jira.change(id, status=done, resolution=name and {"name": name})
    jira.change(6, status={**done, "name": "Won't Do"}, resolution={"name": "Done"})
    del jira.issues[7]
    jira.unreadable.add("8")
    unknown = [TrackerState.CLOSED] * 2
    ended = [FIXED, WONT_FIX, DUPLICATE, *unknown, WONT_FIX, NOT_VISIBLE, OPEN]
    assert await states(memory, issues) == ended


async def test_moves_are_followed_and_no_text_is_stored(github, linear, jira, memory):
    urls = [github.add("acme/app", 1), linear.add("ENG-1"), in_jira(jira, 1)]
    issues = await follow(memory, *urls)
    await poll(memory)
    issues += await follow(memory, github.add("acme/app", 2), linear.add("ENG-2"), in_jira(jira, 2))
    moved = []
    for n in (1, 2):  # the second of each moves before it is first seen
        jira.keys[n] = f"CORE-{n + 10}"
        moved += [
            github.transfer(("acme/app", n), ("acme/core", n + 10)),
            linear.add(f"OPS-{n + 10}", moved_from=f"ENG-{n}"),
            jira.link(f"CORE-{n + 10}"),
        ]
    assert await states(memory, issues) == [OPEN] * 6
    assert [(await memory.issues.get(issue.key)).url for issue in issues] == moved
    for path in Path("data").rglob("*"):
        data = path.read_bytes() if path.is_file() else b""
        assert not any(each.encode() in data for each in (TITLE, github.TOKEN, linear.KEY))


async def test_a_token_goes_only_to_its_own_address(github, linear, jira, site, memory):
    paths = ("acme/app/issues/1", "acme/issue/ENG-1", "browse/HELP-1")
    strangers = await follow(memory, *(f"{site.url}/{path}" for path in paths))
    assert await poll(memory) == []
    issues = await follow(memory, github.add("acme/app", 1), linear.add("ENG-1"), in_jira(jira, 1))
    assert await states(memory, strangers + issues) == [None] * 3 + [OPEN] * 3

    del github.issues["acme/app", 1]
    github.moved["acme/app", 1] = f"{site.url}/api/v3/repos/acme/app/issues/1"
    assert any(report.error for report in await poll(memory))
    assert site.requests == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("CASEKEEP_GITHUB_TOKEN", "mistyped"),
        ("CASEKEEP_GITHUB_TOKEN", ""),
        ("CASEKEEP_GITHUB_URL", "{github}"),
        ("CASEKEEP_LINEAR_KEY", "mistyped"),
        ("CASEKEEP_LINEAR_KEY", ""),
        ("CASEKEEP_LINEAR_URL", "{github}"),
        ("CASEKEEP_JIRA_TOKEN", "mistyped"),
        ("CASEKEEP_JIRA_TOKEN", ""),
    ],
)
async def test_a_wrong_setting_is_named_in_one_line_and_marks_nothing(
    github, linear, jira, memory, monkeypatch, name, value
):
    await follow(memory, github.add("acme/app", 1), linear.add("ENG-1"), in_jira(jira, 1))
    monkeypatch.setenv(name, value.format(github=github.url))
    result = await asyncio.to_thread(casekeep, "sync", code=1)
    (line,) = (line for line in result.stderr.splitlines() if "no organization" not in line)
    assert name in line and "mistyped" not in result.output
    found = [issue.tracker_state for issue in await memory.issues.list()]
    assert (found.count(OPEN), found.count(None)) == (2, 1)


async def test_a_repository_that_is_refused_is_named_and_the_rest_are_followed(github, memory):
    await follow(memory, github.add("acme/app", 1), github.add("acme/vault", 1))
    github.refused.add("acme/vault")
    (report,) = await poll(memory)
    assert "acme/vault" in report.error and "CASEKEEP_GITHUB_TOKEN" in report.error
    assert {issue.tracker_state for issue in await memory.issues.list()} == {OPEN, None}


async def test_a_tracker_that_is_down_or_limited_changes_nothing(github, linear, jira, memory):
    issues = await follow(memory, github.add("acme/app", 1), linear.add("ENG-1"), in_jira(jira, 1))
    await poll(memory)
    github.change("acme/app", 1, state="closed", state_reason="completed")
    before = await memory.issues.list()
    for statuses in ([503] * 3, [429]):
        github.faults["/issues"], linear.faults["/graphql"] = [*statuses], [*statuses]
        jira.faults["/bulkfetch"] = [*statuses]
        assert all("busy or down" in report.error for report in await poll(memory))
    github.is_limited = linear.is_limited = True
    assert sum("busy or down" in str(report.error) for report in await poll(memory)) == 2
    assert await memory.issues.list() == before
    github.is_limited = linear.is_limited = False
    assert await states(memory, issues) == [FIXED, OPEN, OPEN]


@pytest.mark.slow
async def test_a_quiet_poll_of_200_issues_takes_ten_requests_at_most(github, linear, jira, memory):
    urls = [github.add(f"acme/app-{n % 4}", n) for n in range(1, 101)]
    urls += [linear.add(f"TEAM{n % 5}-{n}") for n in range(60)]
    issues = await follow(memory, *urls, *(in_jira(jira, id) for id in range(1, 41)))
    assert await states(memory, issues) == [OPEN] * 200
    for server in (github, linear, jira):
        server.requests.clear()
    assert [report.counts["changed"] for report in await poll(memory)] == [0, 0, 0]
    of_jira = [path for path in jira.requests if "/search/" not in path]  # the sync of tickets
    assert len(github.requests + linear.requests + of_jira) <= 10


async def test_a_change_is_found_behind_a_full_page_and_a_deletion_in_its_turn(github, memory):
    issues = await follow(memory, *(github.add("acme/app", n) for n in range(1, 13)))
    await poll(memory)
    github.change("acme/app", 1, state="closed", state_reason="completed")
    for number in range(100, 250):
        github.add("acme/app", number)
    assert await states(memory, issues) == [FIXED] + [OPEN] * 11
    github.issues = {which: issue for which, issue in github.issues.items() if which[1] >= 100}
    for _ in range(2):
        await poll(memory)
    assert await states(memory, issues) == [NOT_VISIBLE] * 12


async def test_the_bot_polls_while_an_issue_is_open_and_gives_staff_one_card(github, tmp_path):
    async with World.open(tmp_path) as world:
        await world.start(
            casekeep_github_url=f"{github.url}/api/v3",
            casekeep_github_token=SecretStr(github.TOKEN),
        )
        (issue,) = await follow(world.memory, github.add("acme/app", 1))
        await world.wait(minutes=2)
        before = len(world.cards)
        github.change("acme/app", 1, state="closed", state_reason="completed")
        for _ in range(3):
            await world.wait(minutes=16)
        assert ["*fixed*" in card.visible_text for card in world.cards[before:]] == [True]

        await world.memory.issues.change(issue, state=IssueState.CLOSED)
        github.requests.clear()
        await world.wait(minutes=16)
        assert github.requests == []


async def test_through_atlassians_gateway_only_its_own_site_is_followed(jira, memory, monkeypatch):
    monkeypatch.setenv("CASEKEEP_JIRA_URL", f"{jira.url}/ex/jira/cloud-id")
    jira.site = "https://acme.example"
    issues = await follow(memory, in_jira(jira, 1), "https://globex.example/browse/HELP-1")
    assert await states(memory, issues) == [OPEN, None]


async def test_a_jira_link_without_the_sites_address_names_the_setting_and_asks_nobody(
    jira, site, memory, monkeypatch
):
    monkeypatch.delenv("CASEKEEP_JIRA_URL")  # the token stays set
    monkeypatch.setenv("https_proxy", site.url)
    (issue,) = await follow(memory, "https://acme.atlassian.net/browse/HELP-1")
    (report,) = await poll(memory)
    assert report.error.startswith("CASEKEEP_JIRA_URL is not set") and "\n" not in report.error
    assert site.requests == jira.requests == [] and await memory.issues.list() == [issue]
