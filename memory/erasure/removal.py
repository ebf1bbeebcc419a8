"""Removes records, and follows stored links to what was made from them.

A record that cites a removed one goes whole. An answer that had it in its prompt is blanked, and
there the cascade stops: every answer is given a few earlier tickets, so going on would reach them
all. Nothing is removed for sharing words with what went.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from sqlalchemy import ColumnElement, Table, delete, select

from memory.erasure.ledger import request_scrub
from memory.erasure.remake import remake
from memory.facts import add_claims, load_claims, undo_unfounded_tidying
from memory.notebook import load_pages
from memory.records import Message, Role, Scratchpad, Ticket, grounding, quoted_summary, ticket_text
from memory.scope import CustomerWrite
from memory.store.rows import (
    AnyRow,
    audience_of,
    delete_in,
    note_changes,
    select_in,
    values_in,
)
from memory.store.tables import (
    claims,
    messages,
    outcomes,
    pages,
    procedures,
    promises,
    tickets,
    tool_results,
)
from memory.store.tickets import IS_COMPANY_TOOL, load_tickets
from memory.store.tombstones import FOREVER, Cutoffs, Gone, just_after
from memory.text.masking import BLANK


@dataclass(slots=True)
class Targets:
    """The keys of the records to remove, by kind."""

    tickets: set[str] = field(default_factory=set)
    messages: set[str] = field(default_factory=set)
    redacted: set[str] = field(default_factory=set)  # tickets with passages that tombstones cover
    answers: set[str] = field(default_factory=set)  # to blank
    tool_results: set[str] = field(default_factory=set)
    claims: set[str] = field(default_factory=set)
    procedures: set[str] = field(default_factory=set)
    pages: set[str] = field(default_factory=set)
    notes: set[str] = field(default_factory=set)
    promises: set[str] = field(default_factory=set)

    def __bool__(self) -> bool:
        return self != Targets()


class Removal:
    """One removal. `cutoffs` collects the tombstones that keep an old export from undoing it."""

    def __init__(self, change: CustomerWrite, *, is_mirror: bool = False) -> None:
        """In a mirror of a helpdesk, a bot's messages are no answers of ours."""
        self._change = change
        self._connection = change.connection
        self._citations = change.citations
        self._is_mirror = is_mirror
        self.counts: Counter[str] = Counter()
        self.cutoffs: Cutoffs = {}

    async def erase(self, targets: Targets) -> None:
        """Removes the targets, and then whatever cites them."""
        gone = await self._tickets(targets.tickets)
        gone |= await self._messages(targets)
        gone |= await self._claims(targets.claims)
        gone |= await self._promises(targets.promises)
        gone |= await self._procedures(targets.procedures)
        gone |= await self._tool_results(targets.tool_results) | await self._pages(targets.pages)
        gone |= await self._notes(targets.notes)
        answers = set(targets.answers)
        while gone:
            await note_changes(self._connection, gone)
            citers = await self._citations.citers_of(gone)
            await self._citations.drop(gone)
            await self._scratchpads(citers)
            answers |= citers
            gone = await self._tool_results(citers) | await self._pages(citers)
            gone |= await self._notes(citers)
        await self._answers(answers)
        await self.finish()

    async def expire(self, targets: Targets) -> None:
        """Removes tickets with their own children, and promises. Answers that cite them stay."""
        written = {
            page.key
            for page in await load_pages(self._connection, self._change.customer.key)
            if any(self._change.key("ticket", id) in targets.tickets for id in page.tickets)
        }
        gone = await self._pages(written)
        gone |= await self._tickets(targets.tickets) | await self._promises(targets.promises)
        gone |= await self._notes(await self._citations.citers_of(gone))
        await self._citations.drop(gone)
        await note_changes(self._connection, gone)
        await self.finish()

    async def move_out(self, ticket: Ticket, moved: Sequence[Message]) -> None:
        """Removes messages that will be stored in another ticket, so nothing follows them."""
        targets = Targets()
        for message in moved:
            await self._delete_message(ticket, message, targets)
        await self._tool_results(targets.tool_results)
        await self._claims(targets.claims)
        await self._promises(targets.promises)
        left = tuple(each for each in ticket.messages if each not in moved)
        await self.remake(ticket, replace(ticket, messages=left))

    async def remake(self, before: Ticket, after: Ticket, erased: Collection[str] = ()) -> None:
        """Derives a changed ticket again, and deletes the lookups and notes that drew on it."""
        await remake(self._change, before, after, erased)
        await note_changes(self._connection, [after.key])
        self.cutoffs[Gone.VERSION, after.id] = just_after(self._change.now, after.created_at)
        citers = await self._citations.citers_of([after.key])
        copies = await self._tool_results(citers, ~IS_COMPANY_TOOL)
        if _what_people_said(before) != _what_people_said(after):
            copies |= await self._notes(citers)
        await self._citations.redirect(copies, [after.key])

    async def finish(self) -> None:
        self.counts = +self.counts
        if self.counts or self.cutoffs:
            await self._change.lessons_changed()
            await request_scrub(self._connection, self._change.customer.key)

    # Each of the methods below returns the keys of what it removed, which others may cite.

    async def _tickets(self, keys: set[str]) -> set[str]:
        children = {
            "message": (messages.c.key, messages.c.ticket_key),
            "tool result": (tool_results.c.key, tool_results.c.ticket_key),
            "fact": (claims.c.id, claims.c.ticket_key),
            "promise": (promises.c.id, promises.c.ticket_key),
        }
        self.counts["ticket"] += len(keys)
        gone = set(keys)
        for noun, (key, owner) in children.items():
            found = await values_in(self._connection, select(key), owner, keys)
            self.counts[noun] += len(found)
            gone |= found
        query = select(procedures.c.key)
        taught = await values_in(self._connection, query, procedures.c.ticket_key, keys)
        gone |= await self._procedures(taught | await self._copies_from(keys))
        await delete_in(self._connection, tickets.c.key, keys)
        await self._settle_claims()
        return gone

    async def _messages(self, targets: Targets) -> set[str]:
        """Deletes messages and blanks passages. What was made from them joins the targets."""
        query = select(messages.c.ticket_key)
        keys = await values_in(self._connection, query, messages.c.key, targets.messages)
        gone: set[str] = set()
        for before in (await load_tickets(self._connection, keys | targets.redacted)).values():
            subject, resolution = self._change.tombstones.heading_of(before)
            left = [await self._what_is_left(before, each, targets) for each in before.messages]
            after = replace(
                before, subject=subject, resolution=resolution, messages=tuple(filter(None, left))
            )
            changed = [old for old, new in zip(before.messages, left, strict=True) if old != new]
            gone.update(each.key for each in changed)
            if public := ticket_text.public(changed):
                await self._add_later_work(after, min(each.at for each in public), targets)
            if ticket_text.request(before) != ticket_text.request(after):
                targets.procedures |= await self._copies_from({before.key})
            # A recall shows only what people said in public.
            is_recalled = any(each.role is not Role.BOT for each in public)
            if is_recalled or (subject, resolution) != (before.subject, before.resolution):
                gone.add(before.key)
                gone |= await self._tool_results(await self._citations.citers_of([before.key]))
            await self.remake(before, after, [each.id for each in changed])
        return gone

    async def _what_is_left(
        self, ticket: Ticket, message: Message, targets: Targets
    ) -> Message | None:
        if message.key in targets.messages:
            await self._delete_message(ticket, message, targets)
            return None
        tombstones = self._change.tombstones
        left = tombstones.what_remains(ticket.id, message) or message
        if message.key in targets.answers or left.text == message.text:
            return message
        await self._change.update(messages, messages.c.key == message.key, text=left.text)
        for row in await self._made_from(ticket, message, claims):
            if not grounding.is_quote(row.quote, left.text):
                this = self._change.owns(claims) & (claims.c.id == row.id)
                await self._change.update(claims, this, quote=BLANK)
        for row in await self._made_from(ticket, message, promises):
            text = tombstones.without_erased(ticket.id, message.id, row.text, message.at)
            await self._change.update(promises, promises.c.id == row.id, text=text)
            await note_changes(self._connection, [row.id])
        return left

    async def _delete_message(self, ticket: Ticket, message: Message, targets: Targets) -> None:
        self.counts["draft" if message.draft else "message"] += 1
        self.cutoffs[Gone.MESSAGE, ticket.id, message.id] = FOREVER
        await delete_in(self._connection, messages.c.key, [message.key])
        files = select(tool_results.c.key).filter_by(ticket_key=ticket.key, message_id=message.id)
        targets.tool_results.update(await self._connection.scalars(files))
        targets.claims.update(row.id for row in await self._made_from(ticket, message, claims))
        targets.promises.update(row.id for row in await self._made_from(ticket, message, promises))

    async def _made_from(self, ticket: Ticket, message: Message, table: Table) -> Sequence[AnyRow]:
        query = select(table).filter_by(ticket_key=ticket.key, message_id=message.id)
        return (await self._connection.execute(query)).all()

    async def _add_later_work(self, ticket: Ticket, since: datetime, targets: Targets) -> None:
        """The thread is in the prompt of each answer and tool call that follows, uncited."""
        if not self._is_mirror:
            later = (each for each in ticket.messages if each.draft or each.at >= since)
            targets.answers.update(each.key for each in later if is_answer(each))
        calls = select(tool_results.c.key).filter_by(ticket_key=ticket.key, message_id=None)
        targets.tool_results.update(
            await self._connection.scalars(calls.where(tool_results.c.at >= since))
        )

    async def _answers(self, keys: set[str]) -> None:
        """Deletes drafts, and blanks what was sent. Its row stays so that it is not sent again."""
        query = select(messages.c.ticket_key).where(messages.c.text != BLANK)
        holders = await values_in(self._connection, query, messages.c.key, keys)
        for before in (await load_tickets(self._connection, holders)).values():
            left, copies = [], []
            for message in before.messages:
                if message.key not in keys or message.text == BLANK:
                    left.append(message)
                elif message.draft:
                    await self._delete_message(before, message, Targets())
                else:
                    self.counts["answer"] += 1
                    self.cutoffs[Gone.TEXT, before.id, message.id] = FOREVER
                    await self._change.update(messages, messages.c.key == message.key, text=BLANK)
                    left.append(replace(message, text=BLANK))
                    if quoted_summary.quotation_in(message.text):
                        copies.append(message.id)  # it is the erased words themselves
            after = replace(before, messages=tuple(left), scratchpad=Scratchpad())
            await self.remake(before, after, copies)

    async def _copies_from(self, ticket_keys: set[str]) -> set[str]:
        """The general copies that wait for staff, with these tickets' requests as triggers."""
        copies = select(procedures.c.key).where(procedures.c.copy_of.is_not(None))
        own = await values_in(self._connection, copies, procedures.c.ticket_key, ticket_keys)
        used = copies.join(outcomes)
        return own | await values_in(self._connection, used, outcomes.c.ticket_key, ticket_keys)

    async def _tool_results(self, keys: set[str], *where: ColumnElement[bool]) -> set[str]:
        columns = (*tool_results.c["key", "id", "ticket_key"], tickets.c.id.label("ticket_id"))
        query = select(*columns).join_from(tool_results, tickets).where(*where)
        rows = await select_in(self._connection, query, tool_results.c.key, keys)
        for row in rows:
            self.counts["tool result"] += 1
            self.cutoffs[Gone.TOOL_RESULT, row.ticket_id, row.id] = just_after(self._change.now)
        await delete_in(self._connection, tool_results.c.key, [row.key for row in rows])
        await self._scratchpads({row.ticket_key for row in rows})
        return {row.key for row in rows}

    async def _scratchpads(self, ticket_keys: set[str]) -> None:
        """Clears them whole, because nothing tells which part of a scratchpad drew on what."""
        query = select(*tickets.c["key", "id", "created_at"])
        query = query.where(tickets.c.scratchpad.is_not(None))
        for row in await select_in(self._connection, query, tickets.c.key, ticket_keys):
            self.cutoffs[Gone.VERSION, row.id] = just_after(self._change.now, row.created_at)
            await self._change.update_ticket(row.key, scratchpad=None)

    async def _claims(self, ids: set[str]) -> set[str]:
        """A forgotten value leaves a blank, so that the value before it does not come back."""
        if not ids:
            return set()
        customer_key, tombstones = self._change.customer.key, self._change.tombstones
        going = [c for c in await load_claims(self._connection, customer_key) if c.id in ids]
        self.counts["fact"] += len({c.statement for c in going if c.value != BLANK})
        self.cutoffs.update({(Gone.CLAIM, claim.id): FOREVER for claim in going})
        await delete_in(self._connection, claims.c.id, ids, self._change.owns(claims))
        blanks = [
            claim.blanked()
            for claim in going
            if claim.replaces
            and not (claim.ended or claim.value == BLANK)
            and tombstones.covers(Gone.STATEMENT, *claim.statement, at=claim.stated_at)
        ]
        await add_claims(self._change, blanks)
        await self._settle_claims()
        return set(ids)

    async def _settle_claims(self) -> None:
        await undo_unfounded_tidying(self._change)
        # A blank that ends no other value would only keep its key on the disk.
        ours = self._change.owns(claims)
        in_use = select(claims.c.key).where(ours, claims.c.value != BLANK)
        await self._connection.execute(delete(claims).where(ours, claims.c.key.not_in(in_use)))

    async def _procedures(self, keys: set[str]) -> set[str]:
        query = select(*procedures.c["key", "id", "created_at"])
        query = query.where(self._change.owns(procedures))
        rows = await select_in(self._connection, query, procedures.c.key, keys)
        rows += await select_in(self._connection, query, procedures.c.copy_of, keys)
        found = {row.key: row for row in rows}
        for row in found.values():
            self.cutoffs[Gone.PROCEDURE, row.id] = just_after(self._change.now, row.created_at)
        # The other tickets that it solved can teach it again, in their own words.
        used = await select_in(self._connection, select(outcomes), outcomes.c.procedure_key, found)
        await self._change.unlearn({row.ticket_key for row in used})
        await delete_in(self._connection, procedures.c.key, found)
        self.counts["procedure"] += len(found)
        return set(found)

    async def _pages(self, keys: set[str]) -> set[str]:
        rows = await select_in(self._connection, select(pages), pages.c.key, keys)
        for row in rows:
            self.counts["notebook page"] += 1
            cutoff = just_after(self._change.now, row.updated_at)
            self.cutoffs[Gone.PAGE, row.path, *audience_of(row).reach] = cutoff
        await delete_in(self._connection, pages.c.key, keys)
        return {row.key for row in rows}

    async def _notes(self, keys: set[str]) -> set[str]:
        found = await self._change.notes.withdraw(keys)
        self.counts["note"] += len(found)
        return found

    async def _promises(self, ids: set[str]) -> set[str]:
        found = await values_in(self._connection, select(promises.c.id), promises.c.id, ids)
        self.counts["promise"] += len(found)
        await delete_in(self._connection, promises.c.id, found)
        return set(ids)


def is_answer(message: Message) -> bool:
    """Whether a machine wrote it. A draft that an engineer sent still cites what it drew on."""
    return message.role is Role.BOT or message.draft or bool(message.sources)


def _what_people_said(ticket: Ticket) -> list[str | None]:
    said = (each.text for each in ticket_text.public(ticket.messages) if each.role is not Role.BOT)
    return [ticket.subject, ticket.resolution, *said]
