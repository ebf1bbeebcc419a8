"""Moves an unrelated request out of a burst or a DM, into a ticket of its own."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from bot.agent.turn import Turn
from bot.conversation.cases import Case
from bot.conversation.events import MessageDeleted, MessagePosted
from bot.conversation.policy import IncomingMessage
from bot.conversation.thread import Thread
from bot.conversation.transitions import Transitions
from bot.slack.api import Slack
from bot.slack.ids import ticket_id
from bot.slack.people import Person
from bot.store import threads
from bot.store.threads import PostKind
from memory import Role
from memory.sql import CustomerWrite


@dataclass(frozen=True, slots=True)
class TicketSplitter:
    transitions: Transitions
    slack: Slack

    async def split(self, tx: CustomerWrite, case: Case, turn: Turn, ids: Collection[str]) -> None:
        conn, channel, old = tx.connection, case.channel, turn.context.ticket
        moved = [each for each in old.messages if each.id in ids]
        staying = [e.at for e in old.messages if e.id not in ids and e.role is not Role.BOT]
        for message in moved:
            await threads.drop_post(conn, old.key, message.id)
        tops = tuple(await threads.posted(conn, old.key, PostKind.TOP))
        gone = (
            MessageDeleted(
                tx.now, each.id, next((at for at in staying if at > each.at), None), tops
            )
            for each in reversed(moved)
        )
        await self.transitions.apply(conn, old.key, *gone)

        root_ts = moved[0].id
        new = await case.unfiltered_memory.tickets.split(
            old.id,
            ids,
            ticket_id(channel.slack_id, root_ts),
            url=self.slack.link(channel.slack_id, root_ts),
            tx=tx,
        )
        for message in moved:
            await threads.add_post(conn, new.key, channel.key, message.id, PostKind.TOP, message.id)
        thread = Thread.begin(new, case.customer, channel, moved[0].author, root_ts, tx.now)
        asker, invited = Person(thread.asker, ""), turn.may_answer or case.thread.history.invited
        posted = MessagePosted(tx.now, IncomingMessage(root_ts, None, asker, invited), channel)
        await self.transitions.begin(conn, replace(thread, top_ts=moved[-1].id), posted)
