"""Decides which of the store's customers a file means."""

from bot.importers.read_results import Owner
from bot.store.channels import Channels
from memory.manager import MemoryManager
from memory.text import is_id


class CustomerMatcher:
    def __init__(self, memory: MemoryManager, *, dry_run: bool) -> None:
        self._memory = memory
        self._dry_run = dry_run
        self._ids: dict[Owner, str] = {}
        self.known: set[str] = set()  # the customers from before this import

    async def load(self) -> None:
        self.known = set(await self._memory.customer_ids())

    async def id_of(self, owner: Owner) -> str:
        if owner not in self._ids:
            find = self._of_channel if owner.channel else self._by_name
            self._ids[owner] = await find(owner)
        return self._ids[owner]

    async def _by_name(self, owner: Owner) -> str:
        """Tries the name as written, then as an id. A live customer wins over an erased one."""
        for id in (owner.name, owner.id):
            if id in self.known:
                return id
        if is_id(owner.name) and await self._memory.for_customer(owner.name).has_erasures():
            return owner.name
        return owner.id

    async def _of_channel(self, owner: Owner) -> str:
        """The account that the bot keeps for a shared channel that is not linked, or a new one."""
        channels = Channels(self._memory.database)
        channel = await channels.find(owner.channel)
        if channel and channel.account:
            return channel.account
        # A name is no proof that the channel's people may see a customer who happens to bear it.
        id = owner.channel if owner.id in self.known else owner.id
        is_no_longer_shared = channel and channel.checked_at
        if not self._dry_run and not is_no_longer_shared:
            channel = await channels.ensure(owner.channel, self._memory.clock())
            await channels.change(channel, account=id)
        return id
