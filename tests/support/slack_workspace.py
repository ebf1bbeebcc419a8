"""What the tests' workspace has beyond the sandbox's: Enterprise Grid, rich text and waiting."""

import asyncio
import inspect
from contextlib import suppress
from dataclasses import dataclass

from bot.sandbox.slack import shapes
from bot.sandbox.slack.records import SlackUser
from bot.sandbox.slack.screen import TOKEN, Json, blocks_from, controls
from memory import NotFoundError

ENTERPRISE_ID = "E0HOME0001"
# A predicate may also look at things outside Slack, which cannot wake us.
_RECHECK_SECONDS = 0.1


@dataclass(frozen=True)
class FakeUser(SlackUser):
    """It has three more kinds.

    A "sibling" is from another workspace of our Grid organization, an "external_grid" user from
    another organization's Grid, and for an "invisible" external user `users.info` fails.
    """

    enterprise_id: str | None = None
    timezone: str | None = None

    @property
    def is_external(self):
        return self.kind in ("external", "external_grid", "invisible")

    @property
    def handle(self):
        return self.name.lower().replace(" ", ".")


def user_json(user: FakeUser) -> Json:
    shape = shapes.user_json(user) | {"name": user.handle}
    if user.timezone:
        shape["tz"] = user.timezone
    if user.enterprise_id:
        grid = {"id": user.id, "enterprise_id": user.enterprise_id, "teams": [user.team_id]}
        shape["enterprise_user"] = grid
    if user.is_external:  # Slack tells us less about them
        del shape["is_admin"], shape["is_restricted"]
        return shape | {"is_stranger": False}
    flags = dict.fromkeys(["deleted", "is_owner", "is_ultra_restricted"], False)
    return shape | flags | {"real_name": user.name}


class Waiters:
    def __init__(self):
        self._next = asyncio.Event()

    def wake(self):
        self._next.set()
        self._next = asyncio.Event()

    async def until(self, predicate, within):
        deadline = asyncio.get_running_loop().time() + within
        while True:
            changed = self._next
            outcome = predicate()
            if value := await outcome if inspect.isawaitable(outcome) else outcome:
                return value
            if asyncio.get_running_loop().time() >= deadline:
                raise TimeoutError(f"The condition was still {value!r} after {within:g} s.")
            with suppress(TimeoutError):
                async with asyncio.timeout(_RECHECK_SECONDS):
                    await changed.wait()


def control_in(surface, name, *, after=""):
    """The first menu or input with this label, block id or action id, from the text `after` on."""
    for control in controls(blocks_from(surface.blocks, after)):
        if name in control.names:
            return control
    known = [control.label or control.action_id for control in surface.controls]
    raise NotFoundError(f"There is no menu or input {name!r}. Choose from {known}.")


def rich_text(typed: str) -> list[Json]:
    """The block that accompanies every typed message."""
    leaves = [
        _leaf(part[1:-1]) if index % 2 else {"type": "text", "text": part}
        for index, part in enumerate(TOKEN.split(typed))
        if part
    ]
    section = {"type": "rich_text_section", "elements": leaves}
    return [{"type": "rich_text", "block_id": "typed", "elements": [section]}] if leaves else []


def _leaf(token: str) -> Json:
    target, _, label = token.partition("|")
    if target.startswith("@"):
        return {"type": "user", "user_id": target[1:]}
    if target.startswith("#"):
        return {"type": "channel", "channel_id": target[1:]}
    if target.startswith("!subteam^"):
        return {"type": "usergroup", "usergroup_id": target.partition("^")[2]}
    if target in ("!here", "!channel", "!everyone"):
        return {"type": "broadcast", "range": target[1:]}
    if target.startswith("!"):
        return {"type": "text", "text": label}
    return {"type": "link", "url": target} | ({"text": label} if label else {})
