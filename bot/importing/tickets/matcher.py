"""Decides which of the store's customers a file or a helpdesk means."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from bot.importing.read_results import ImportEntry, Owner
from bot.store.channels import Channels
from bot.store.sync_states import Organization, customers_by_organization, save_organization
from memory import MemoryManager, Ticket
from memory.text import folded, is_id


class CustomerMatcher:
    def __init__(self, memory: MemoryManager, *, dry_run: bool) -> None:
        self._memory = memory
        self._dry_run = dry_run
        self._ids: dict[Owner, str] = {}
        self._new: dict[str, str] = {}  # each new id as it was first spelt, by its folded form
        self._organizations: dict[Organization, str] = {}
        self._saved: set[Organization] = set()
        self.known: set[str] = set()  # the customers from before this import

    async def load(self) -> None:
        self.known = set(await self._memory.customer_ids())
        saved = await customers_by_organization(self._memory.database)
        self._organizations |= saved
        self._saved = set(saved)

    async def id_of(self, owner: Owner) -> str:
        if owner not in self._ids:
            if owner.channel:
                self._ids[owner] = await self._of_channel(owner)
            elif owner.organization:
                self._ids[owner] = await self._of_organization(owner, owner.organization)
            else:
                self._ids[owner] = await self._by_name(owner)
        return self._ids[owner]

    async def save(self, owner: Owner) -> None:
        """Remembers an organization's customer. Call it once their tickets are stored."""
        if (which := owner.organization) and which not in self._saved and not self._dry_run:
            await save_organization(self._memory.database, which, self._ids[owner])

    def unclaimed(self) -> set[str]:
        """The known customers that are no helpdesk's organization."""
        return self.known - set(self._organizations.values())

    async def recognize(self, entries: Sequence[ImportEntry]) -> None:
        """Gives an unknown organization the customer most of whose tickets are its own.

        Those came from an import that recorded no ids, perhaps under a name that has changed.
        """
        unknown: dict[Organization, list[Ticket]] = defaultdict(list)
        for entry in entries if self.known else ():
            which = entry.owner and entry.owner.organization
            if which and entry.ticket and which not in self._organizations:
                unknown[which].append(entry.ticket)
        sizes: dict[str, int] = {}
        for which, tickets in unknown.items():
            held = Counter(id for each in await self._memory.locate(tickets) for id in each.holders)
            for id, count in held.most_common(1):
                sizes = sizes or {e.customer.id: e.tickets for e in await self._memory.customers()}
                if 2 * count > sizes[id] and not self._is_anothers(id, which):
                    self._organizations[which] = id

    async def _of_organization(self, owner: Owner, which: Organization) -> str:
        if which not in self._organizations:
            id = await self._by_name(owner)
            while self._is_anothers(id, which):
                id = await self._by_name(Owner(f"{id}-{which.id}"))
            self._organizations[which] = id
        return self._organizations[which]

    def _is_anothers(self, id: str, which: Organization) -> bool:
        return any(
            customer == id and other.helpdesk == which.helpdesk and other.id != which.id
            for other, customer in self._organizations.items()
        )

    async def _by_name(self, owner: Owner) -> str:
        """Tries the name as written, then as an id. A live customer wins over an erased one."""
        for id in (owner.name, owner.id):
            if id in self.known:
                return id
        for id in (owner.id, owner.name):
            if customer := await self._memory.find_customer(id):
                return customer.id
        for id in filter(is_id, (owner.id, owner.name)):
            if await self._memory.for_customer(id).has_erasures():
                return id
        return self._new.setdefault(folded(owner.id), owner.id)

    async def _of_channel(self, owner: Owner) -> str:
        """The account that the bot keeps for a shared channel that is not linked, or a new one."""
        channels = Channels(self._memory.database)
        channel = await channels.find(owner.channel)
        if channel and channel.account:
            return channel.account
        # A name is no proof that the channel's people may see a customer who happens to bear it.
        id = owner.channel if await self._memory.find_customer(owner.id) else owner.id
        is_no_longer_shared = channel and channel.checked_at
        if not self._dry_run and not is_no_longer_shared:
            channel = await channels.ensure(owner.channel, self._memory.clock())
            await channels.change(channel, account=id)
        return id
