"""Takes in a new message: finds its ticket, stores it in memory, and applies it to the thread."""

from dataclasses import dataclass, replace
from datetime import datetime

import structlog
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation import policy, threads
from bot.conversation.cases import Case, Cases
from bot.conversation.commands import Reading, reading_of
from bot.conversation.events import EngineerFound, MessagePosted, Resolved, StaffNoted, ThreadEvent
from bot.conversation.parser import MessageParser, ParsedPost
from bot.conversation.policy import closure_by, may_decide
from bot.conversation.recovery import Recovery, Sequel
from bot.conversation.routing import Arrival, NewTicket, Router, TicketStarter
from bot.conversation.thread import Thread
from bot.jobs.queue import Lease, Queue
from bot.runtime import feature
from bot.runtime.staff import Notify, Staff, because
from bot.slack.events import Command, Edited, Posted
from bot.slack.ids import moment, permalink, ticket_id
from bot.slack.markup import link
from bot.slack.people import Person
from bot.slack.rooms import Rooms
from bot.store.channels import Channel, Channels
from bot.store.tables import PostKind
from memory import CustomerMemory, ErasedError, MemoryManager, Message, Role, StaleError, Ticket
from memory.sql import CustomerWrite, request_scrub

BURST_WAIT_SECONDS = 2

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class MessageIntake:
    memory: MemoryManager
    queue: Queue
    cases: Cases
    channels: Channels
    rooms: Rooms
    parser: MessageParser
    router: Router
    starter: TicketStarter
    staff: Staff
    recovery: Recovery

    @feature.job(Posted)
    async def take_post(self, job: Posted, lease: Lease) -> None:
        arrival = await self.router.arrival(job.channel, job.post)
        channel = await self.rooms.current(arrival.channel, shared=job.shared, private=job.private)
        arrival = replace(arrival, channel=channel)
        if arrival.is_known:
            return
        try:
            if await self._take_command(arrival, lease) or await self._take_search(arrival, lease):
                return
            if arrival.parent and arrival.parent.kind is PostKind.CARD:
                await self._take_note(arrival, arrival.parent.thread, lease)
            else:
                await self._take_message(arrival, lease)
        except StaleError:
            raise
        except ErasedError:
            log.info("silent", reason="erased")
            async with lease.finishing() as conn:
                await request_scrub(conn)

    @feature.failure(Posted, Edited)
    async def report_unread(self, conn: AsyncConnection, job: Posted | Edited, cause: str) -> None:
        url = permalink(self.cases.workspace_url, job.channel, job.post.ts)
        text = f"I could not read {link(url, 'this message')}, so it has had no answer"
        await self.queue.put(conn, Notify(text=f"{text} {because(cause)}"))

    async def _take_command(self, arrival: Arrival, lease: Lease) -> bool:
        """Queue the command that a post may be. True if it is nothing else."""
        if (typed := self.parser.command_in(arrival.post, arrival.channel)) is None:
            return False
        by = (await self.parser.parse(arrival.post)).message.by
        if typed.name == "resolve" and await self._resolve(arrival, by, lease):
            return True
        in_ticket = arrival.parent is not None
        reading = await reading_of(typed, by, arrival.channel, self.memory, in_ticket=in_ticket)
        is_only_command = reading is Reading.COMMAND
        if Reading.COMMAND in reading and not arrival.is_replayed:
            async with lease.finishing() if is_only_command else lease.holding() as conn:
                await self.queue.put(conn, _command(typed.name, typed.text, arrival))
        return is_only_command

    async def _resolve(self, arrival: Arrival, by: Person, lease: Lease) -> bool:
        """Done here, since a queued command could close a later request. False if it was not."""
        is_in_ticket = arrival.post.parent or arrival.channel.direct
        thread = await self.router.by_place(arrival) if is_in_ticket else None
        if thread is None or thread.resolved or not may_decide(by, thread, arrival.channel):
            return False
        event = Resolved(self.queue.clock(), closure_by(by, thread))
        await self.cases.finish(lease, await self.cases.get(thread.ticket_key), event)
        return True

    async def _take_search(self, arrival: Arrival, lease: Lease) -> bool:
        """In their own channel, a mention by staff is a `/recall`. True if the post was one."""
        channel = arrival.channel
        is_staff_channel = channel.slack_id == self.staff.channel_id and channel.account is None
        if arrival.parent or not (is_staff_channel and self.parser.mentions_bot(arrival.post)):
            return False
        parsed = await self.parser.parse(arrival.post)
        if parsed.message.by.staff and not arrival.is_replayed:
            async with lease.finishing() as conn:
                await self.queue.put(conn, _command("recall", parsed.text, arrival))
        return parsed.message.by.staff

    async def _take_note(self, arrival: Arrival, thread: Thread, lease: Lease) -> None:
        """A reply under a staff card is a private note, or a question for the bot."""
        parsed = await self.parser.parse(arrival.post)
        if not parsed.message.by.staff or (parsed.message.mentions_bot and arrival.is_replayed):
            return
        key, ts = thread.ticket_key, arrival.post.ts
        if parsed.message.mentions_bot:
            question = _command("ask", parsed.text, arrival, key)
            async with lease.finishing() as conn:
                await self.queue.put(conn, question, customer_key=thread.customer_key)
            return
        case = await self.cases.get(key)
        memory = case.unfiltered_memory
        note = await _masked(memory, parsed.to_memory(Role.AGENT, private=True))
        async with case.finishing(lease) as tx:
            await memory.tickets.add(thread.ticket_id, note, tx=tx)
            await threads.add_post(tx.connection, key, arrival.channel.key, ts, PostKind.NOTE, ts)
            noted = StaffNoted(self.queue.clock(), parsed.message.by.id, ts, case.is_personal)
            await self.cases.apply(tx.connection, key, noted)

    async def _take_message(self, arrival: Arrival, lease: Lease) -> None:
        post, channel = arrival.post, arrival.channel
        thread = await self.router.by_place(arrival)
        if not (thread or channel.linked or channel.direct or self.parser.mentions_bot(post)):
            return  # not ours to read, so not even the author is looked up
        parsed = await self.parser.parse(post)
        channel = await self.rooms.with_readers(channel, parsed.message.by)
        arrival = replace(arrival, channel=channel)
        if thread and not thread.belongs_in(channel):  # its author is new here
            thread = await self.router.by_place(arrival)
        if policy.is_engineers_post(parsed.message, channel):
            await self.channels.change(channel, engineer_posted_at=moment(post.ts))
        thread = thread or await self.router.by_addressee(channel, parsed.message)
        sequel = await self.recovery.after(post, channel, thread) if arrival.is_replayed else None
        if thread and not await self.router.starts_afresh(thread, parsed):
            await self._add_to_ticket(
                await self.cases.get(thread.ticket_key), parsed, sequel, lease
            )
        elif policy.starts_ticket(parsed.message, channel):
            new = await self.starter.prepare(arrival, parsed)
            if earlier := arrival.parent:  # a ticket from before the channel was shared or relinked
                await self._tell_earlier_ticket(earlier.thread, parsed, channel, lease)
                new = replace(new, had_engineer=new.had_engineer or earlier.thread.taken)
            await self._open_ticket(new, sequel, lease)
        else:
            log.info("silent", channel=channel.slack_id, reason="no_ticket")

    async def _tell_earlier_ticket(
        self, thread: Thread, parsed: ParsedPost, channel: Channel, lease: Lease
    ) -> None:
        """An engineer's reply ends its wait, though the words go to the new ticket."""
        if parsed.message.by.staff and policy.takes_over(thread, parsed.message, channel):
            async with lease.holding() as conn:
                await self.cases.apply(conn, thread.ticket_key, EngineerFound(self.queue.clock()))

    async def _add_to_ticket(
        self, case: Case, parsed: ParsedPost, sequel: Sequel | None, lease: Lease
    ) -> None:
        memory, thread = case.unfiltered_memory, case.thread
        role = policy.role_of(parsed.message, thread.asker, case.channel)
        message = await _masked(memory, parsed.to_memory(role))
        event = self._event_of(parsed, case.channel, sequel)
        if role is Role.AGENT and message.at < thread.active_at:  # it may have been overtaken
            event = replace(event, next_request_at=await _next_request_at(case, message))
        async with case.finishing(lease) as tx:
            await memory.tickets.add(thread.ticket_id, message, tx=tx)
            await _record_post(tx, memory, thread, parsed)
            await self.cases.apply(tx.connection, thread.ticket_key, event)
            if sequel:
                await self.recovery.record(tx, memory, thread, sequel)

    async def _open_ticket(self, new: NewTicket, sequel: Sequel | None, lease: Lease) -> None:
        memory, channel = self.memory.for_customer(new.customer), new.channel
        messages = []
        for each in new.posts:
            role = policy.role_of(each.message, new.asker.id, channel)
            messages.append(await _masked(memory, each.to_memory(role)))
        now, last = self.queue.clock(), new.posts[-1]
        root_ts = last.post.parent or last.post.ts
        url = permalink(self.cases.workspace_url, channel.slack_id, root_ts)
        async with memory.transaction() as tx:
            await lease.finish(tx.connection)
            ticket = await _open(tx, memory, new, url, messages)
            thread = Thread.begin(ticket, new.customer, channel, new.asker.id, root_ts, now)
            kept = {each.id for each in ticket.messages}
            events: list[ThreadEvent] = []
            for each in new.posts:
                if each.post.ts in kept:
                    await _record_post(tx, memory, thread, each)
                    is_old = each is not last and moment(each.post.ts) < channel.since
                    events.append(replace(self._event_of(each, channel, sequel), is_old=is_old))
            lost_roles = {each.role for each in messages if each.id not in kept}
            if new.had_engineer or Role.AGENT in lost_roles:
                events.insert(0, EngineerFound(now))
            await self.cases.begin(tx.connection, thread, *events)
            if sequel:
                await self.recovery.record(tx, memory, thread, sequel)

    def _event_of(
        self, parsed: ParsedPost, channel: Channel, sequel: Sequel | None
    ) -> MessagePosted:
        burst_wait = min(self.router.burst.total_seconds(), BURST_WAIT_SECONDS)
        return MessagePosted(
            self.queue.clock(),
            parsed.message,
            channel,
            delay=0 if parsed.post.parent else burst_wait,
            is_replayed=sequel is not None,
            was_handled=sequel is not None and sequel.was_handled,
        )


def _command(name: str, text: str, arrival: Arrival, ticket_key: str | None = None) -> Command:
    post = arrival.post
    where = {"channel": arrival.channel.slack_id, "user": post.user or "", "thread_ts": post.parent}
    return Command(name=name, text=text, ticket_key=ticket_key, **where)


async def _masked(memory: CustomerMemory, message: Message) -> Message:
    """Masking a long text takes a while, so it is done before the transaction."""
    return replace(message, text=await memory.mask(message.text))


async def _next_request_at(case: Case, reply: Message) -> datetime | None:
    """When the customer first wrote after this reply and every other engineer's."""
    messages = [*await case.public_messages(), reply]
    replied_at = max(each.at for each in messages if each.role is Role.AGENT)
    asked_at = (each.at for each in messages if each.role is Role.CUSTOMER)
    return next((at for at in asked_at if at > replied_at), None)


async def _open(
    tx: CustomerWrite, memory: CustomerMemory, new: NewTicket, url: str, messages: list[Message]
) -> Ticket:
    """If the thread's earlier ticket was erased, the new one starts with the last message."""

    async def open_with(first: list[Message]) -> Ticket:
        return await memory.tickets.open(
            ticket_id(new.channel.slack_id, first[0].id),
            subject="",
            created_at=first[0].at,
            audience=new.channel.audience,
            url=url,
            author=new.asker.id,
            messages=first,
            tx=tx,
        )

    try:
        return await open_with(messages)
    except ErasedError:
        return await open_with(messages[-1:])


async def _record_post(
    tx: CustomerWrite, memory: CustomerMemory, thread: Thread, parsed: ParsedPost
) -> None:
    """Note which ticket the post belongs to, and list its files."""
    ts, kind = parsed.post.ts, PostKind.REPLY if parsed.post.parent else PostKind.TOP
    await threads.add_post(tx.connection, thread.ticket_key, thread.channel_key, ts, kind, ts)
    for entry in parsed.file_entries():
        await memory.tool_log.add(thread.ticket_id, entry, tx=tx)
