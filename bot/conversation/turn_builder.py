"""Gathers all that a responder is given for one turn."""

from collections.abc import Callable
from dataclasses import dataclass

from bot.agent.turn import Turn, question_of
from bot.conversation.cases import Case
from bot.slack.nearby_posts import NearbyPosts
from bot.store import threads
from bot.store.threads import PostKind
from memory import Extractor, MemoryManager


@dataclass(frozen=True, slots=True)
class TurnBuilder:
    memory: MemoryManager
    nearby: NearbyPosts
    extractor_for: Callable[[str], Extractor | None]  # by the key of the ticket that pays
    bot_user: str

    async def build(self, case: Case, withheld: frozenset[str]) -> Turn:
        memory, thread, triage = case.for_thread, case.thread, case.thread.triage
        extractor = self.extractor_for(thread.ticket_key)
        context = await memory.tickets.context(thread.ticket_id, extractor)
        own = {message.id for message in context.ticket.messages}
        nearby = await self.nearby.around(thread, case.channel)
        turn = Turn(
            number=thread.turn,
            now=self.memory.clock(),
            customer_id=case.customer.id,
            bot_user=self.bot_user,
            personal=case.is_personal,
            memory=memory,
            context=context,
            recall=await memory.recall(
                question_of(context.messages), ticket=context.ticket, without=withheld
            ),
            withheld=withheld,
            since=triage.since if triage else thread.waiting_since,
            may_answer=triage is None or triage.may_answer,
            is_called=case.channel.direct or thread.history.invited,
            is_resolved=thread.resolved,
            is_with_staff=thread.is_with_staff,
            nearby=[post for post in nearby if post.id not in own],
        )
        turn.saw(key for post in turn.nearby for key in post.sources)
        if thread.top_ts != thread.root_ts:
            async with self.memory.database.read() as conn:
                later = (await threads.posted(conn, thread.ticket_key, PostKind.TOP))[1:]
            turn.movable = [
                e.id for e in turn.new_messages if e.id in later and e.author == thread.asker
            ]
        return turn
