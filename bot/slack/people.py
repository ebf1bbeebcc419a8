"""Looks up people with `users.info`, since no field of an event says reliably who they are."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import structlog
from cachetools import LRUCache

from bot.jobs.job import Later
from bot.slack.api import Slack, SlackError, pages, slack_errors
from memory import Clock

FRESH_FOR = timedelta(minutes=5)
MOST_CACHED = 10_000
MOST_NAMES = 20  # looked up for one message
MOST_ADMINS = 3  # called on when no support team is set

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Person:
    """A Slack user. The defaults, with no rights, fit someone we could not look up."""

    id: str
    name: str
    member: bool = False
    staff: bool = False
    bot: bool = False


class People:
    def __init__(self, slack: Slack, staff: tuple[str, ...], clock: Clock) -> None:
        self._slack = slack
        self._staff = staff
        self._clock = clock
        self._people: LRUCache[str, tuple[datetime, Person]] = LRUCache(MOST_CACHED)
        self._groups: dict[str, tuple[datetime, list[str]]] = {}
        self._admins: list[str] = []

    async def get(self, user_id: str) -> Person:
        """Look up a message's author. If Slack is down, what we last knew of them is used.

        For anyone else it raises. Waiting is better than taking an engineer for a customer.
        """
        known_at, known = self._people.get(user_id, (None, None))
        if known and known_at and self._clock() - known_at < FRESH_FOR:
            return known
        try:
            return await self._look_up(user_id)
        except (SlackError, Later) as error:
            log.warning("person_not_looked_up", user=user_id, error=error)
            if isinstance(error, SlackError) and error.permanent:
                return Person(user_id, user_id)
            if known is None:
                raise
            return known

    async def verify(self, user_id: str) -> Person:
        """Look up a caller afresh. If that fails, they get no rights."""
        try:
            return await self._look_up(user_id)
        except SlackError as error:
            log.warning("person_not_looked_up", user=user_id, cause=error.cause)
            return Person(user_id, user_id)

    async def names(self, user_ids: Iterable[str]) -> dict[str, str]:
        return {each: (await self.get(each)).name for each in list(user_ids)[:MOST_NAMES]}

    async def on_call(self) -> list[str]:
        """The ids of the users and groups to mention when a person is needed."""
        if self._staff:
            return list(self._staff)
        if not self._admins:
            try:
                users = pages(self._slack.client.users_list, "members")
                admins = [user["id"] async for user in users if self._is_admin(user)]
                self._admins = admins[:MOST_ADMINS]
            except SlackError as error:
                log.warning("admins_not_listed", cause=error.cause)
        return self._admins

    async def responsible(self, owner: str | None) -> list[str]:
        """Whom to remind: the owner if they are still staff, or else whoever is on call."""
        return [owner] if owner and (await self.get(owner)).staff else await self.on_call()

    async def expand(self, ids: Iterable[str]) -> list[str]:
        """The users that these user and group ids stand for."""
        users: list[str] = []
        for each in ids:
            users += await self._group(each) if each.startswith("S") else [each]
        return list(dict.fromkeys(users))

    async def _look_up(self, user_id: str) -> Person:
        with slack_errors():
            user = (await self._slack.client.users_info(user=user_id))["user"]
        profile = user.get("profile") or {}
        names = profile.get("display_name"), profile.get("real_name"), user.get("real_name")
        listed = not user.get("deleted") and user_id in await self.expand(self._staff)
        person = Person(
            id=user_id,
            name=next(filter(None, names), user.get("name") or user_id),
            member=self._is_member(user),
            staff=listed or self._is_admin(user),
            bot=bool(user.get("is_bot")) or user_id == "USLACKBOT",
        )
        self._people[user_id] = self._clock(), person
        return person

    async def _group(self, group_id: str) -> list[str]:
        known_at, users = self._groups.get(group_id, (None, []))
        if known_at is None or self._clock() - known_at >= FRESH_FOR:
            try:
                with slack_errors():
                    listed = await self._slack.client.usergroups_users_list(usergroup=group_id)
                users = listed["users"]
            except SlackError as error:
                if not error.permanent:
                    raise
                log.warning("staff_group_not_listed", group=group_id, cause=error.cause)
                users = []
            self._groups[group_id] = self._clock(), users
        return users

    def _is_member(self, user: dict[str, Any]) -> bool:
        enterprise = (user.get("enterprise_user") or {}).get("enterprise_id")
        ours = user.get("team_id") == self._slack.team_id or (
            enterprise is not None and enterprise == self._slack.enterprise_id
        )
        outsider = ("is_restricted", "is_ultra_restricted", "is_stranger", "is_bot", "deleted")
        return ours and not any(user.get(mark) for mark in outsider)

    def _is_admin(self, user: dict[str, Any]) -> bool:
        # The flags describe the user's own workspace, which may be a customer's.
        here = user.get("team_id") == self._slack.team_id and self._is_member(user)
        return here and bool(user.get("is_admin") or user.get("is_owner"))
