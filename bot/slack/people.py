"""Looks up people with `users.info`, since no field of an event says reliably who they are."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import structlog
from cachetools import LRUCache, TTLCache

from bot.jobs.job import Later
from bot.slack.api import Slack, SlackError, next_cursor, unless_refused
from bot.slack.ids import SLACK_USER, SLACKBOT
from memory import Clock

FRESH_FOR = timedelta(minutes=5)
ROSTER_FRESH_FOR = timedelta(hours=1)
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
    timezone: ZoneInfo | None = None
    organizations: frozenset[str] = frozenset()  # the ids of their workspace, and of its Grid

    @property
    def is_outsider(self) -> bool:
        """A guest, someone from another organization, or someone unknown."""
        return not (self.member or self.staff or self.bot)


@dataclass(slots=True)
class Roster:
    """Our workspace's accounts, as far as `users.list` has been read."""

    begun_at: datetime
    insiders: set[str] = field(default_factory=set)  # members, bots and deactivated accounts
    admins: list[str] = field(default_factory=list)
    cursor: str | None = None
    is_whole: bool = False


class People:
    def __init__(self, slack: Slack, staff: tuple[str, ...], clock: Clock) -> None:
        self._slack = slack
        self._staff = staff
        self._clock = clock
        self._people: LRUCache[str, tuple[datetime, Person]] = LRUCache(MOST_CACHED)
        self._groups = TTLCache[str, list[str], datetime](MOST_CACHED, FRESH_FOR, clock)
        self._roster = Roster(clock())
        self._listing = asyncio.Lock()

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
        """Look up a caller afresh. One whom Slack refuses to describe gets no rights.

        While Slack is down, a known outsider can still call for a person. For anyone else it
        raises, or an engineer would count as a guest in the staff channel.
        """
        try:
            return await self._look_up(user_id)
        except SlackError as error:
            log.warning("person_not_looked_up", user=user_id, cause=error.cause)
            _, known = self._people.get(user_id, (None, None))
            if error.permanent or (known and known.is_outsider):
                return Person(user_id, user_id)
            raise

    async def names(self, user_ids: Iterable[str]) -> dict[str, str]:
        return {each: (await self.get(each)).name for each in list(user_ids)[:MOST_NAMES]}

    async def outsiders(self, user_ids: Iterable[str]) -> AsyncIterator[str]:
        """Asks about each user only if the workspace's list does not vouch for them."""
        for user_id in sorted({*user_ids} - (await self._whole_roster()).insiders):
            if (await self.get(user_id)).is_outsider:
                yield user_id

    async def on_call(self) -> list[str]:
        """The ids of the users and groups to mention when a person is needed."""
        if self._staff:
            return list(self._staff)
        try:
            await self._whole_roster()
        except SlackError as error:
            log.warning("admins_not_listed", cause=error.cause)
        return self._roster.admins[:MOST_ADMINS]

    async def responsible(self, owner: str | None) -> list[str]:
        """Whom to remind: the owner if they are still staff, or else whoever is on call."""
        return [owner] if owner and (await self.get(owner)).staff else await self.on_call()

    async def zones_of_responsible(self, owner: str | None) -> set[ZoneInfo | None]:
        """Their time zones, with None for one that Slack does not give."""
        users = await self.expand(await self.responsible(owner))
        return {(await self.get(each)).timezone for each in users[:MOST_NAMES]} or {None}

    async def expand(self, ids: Iterable[str]) -> list[str]:
        """The users that these user and group ids stand for."""
        users: list[str] = []
        for each in ids:
            users += await self._group(each) if each.startswith("S") else [each]
        return list(dict.fromkeys(users))

    async def _whole_roster(self) -> Roster:
        """After a rate limit, the next call goes on from the same page."""
        async with self._listing:
            if self._roster.is_whole and self._clock() - self._roster.begun_at > ROSTER_FRESH_FOR:
                self._roster = Roster(self._clock())
            roster = self._roster
            while not roster.is_whole:
                page = await self._slack.client.users_list(cursor=roster.cursor, limit=200)
                for user in page["members"]:
                    if self._is_member(user) or user.get("is_bot") or user.get("deleted"):
                        roster.insiders.add(user["id"])
                    if self._is_admin(user):
                        roster.admins.append(user["id"])
                roster.cursor = next_cursor(page)
                roster.is_whole = not roster.cursor
            return roster

    async def _look_up(self, user_id: str) -> Person:
        user = (await self._slack.client.users_info(user=user_id))["user"]
        profile = user.get("profile") or {}
        names = profile.get("display_name"), profile.get("real_name"), user.get("real_name")
        listed = not user.get("deleted") and user_id in await self.expand(self._staff)
        person = Person(
            id=user_id,
            name=next(filter(None, names), user.get("name") or user_id),
            member=self._is_member(user),
            staff=listed if self._staff else self._is_admin(user),
            bot=bool(user.get("is_bot")) or user_id in (SLACKBOT, SLACK_USER),
            timezone=await asyncio.to_thread(_zone_of, user) if user.get("tz") else None,
            organizations=_organizations_of(user),
        )
        self._people[user_id] = self._clock(), person
        return person

    async def _group(self, group_id: str) -> list[str]:
        if (users := self._groups.get(group_id)) is None:
            users = []
            with unless_refused("staff_group_not_listed", group=group_id):
                listed = await self._slack.client.usergroups_users_list(usergroup=group_id)
                users = listed["users"]
            self._groups[group_id] = users
        return users

    def _is_member(self, user: dict[str, Any]) -> bool:
        ours = not _organizations_of(user).isdisjoint(self._slack.ids)
        outsider = ("is_restricted", "is_ultra_restricted", "is_stranger", "is_bot", "deleted")
        return ours and not any(user.get(mark) for mark in outsider)

    def _is_admin(self, user: dict[str, Any]) -> bool:
        # The flags describe the user's own workspace, which may be a customer's.
        here = self._slack.team_id in _organizations_of(user) and self._is_member(user)
        return here and bool(user.get("is_admin") or user.get("is_owner"))


def _organizations_of(user: dict[str, Any]) -> frozenset[str]:
    """On Enterprise Grid, `team_id` can be missing, or name just one of the user's workspaces."""
    grid = user.get("enterprise_user") or {}
    ids = user.get("team_id"), grid.get("enterprise_id"), *(grid.get("teams") or ())
    return frozenset(filter(None, ids))


def _zone_of(user: dict[str, Any]) -> ZoneInfo | None:
    try:
        return ZoneInfo(user["tz"])
    except (ZoneInfoNotFoundError, ValueError):
        return None
