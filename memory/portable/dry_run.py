"""Says what an import would do, by running the import's own code without writing."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from memory.core.records import Customer, Ticket
from memory.core.results import Stored
from memory.portable import lines
from memory.portable.restorer import Restorer
from memory.scope import directory
from memory.scope.scope import CustomerWrite, Scope
from memory.scope.tombstones import Tombstones
from memory.store.types import new_key
from memory.tiers import history, sanitizer


async def forecast(scope: Scope, given: Sequence[Ticket | Mapping[str, Any]]) -> list[Stored]:
    tickets = await sanitizer.clean_tickets(each for each in given if isinstance(each, Ticket))
    records = await asyncio.to_thread(
        lambda: [lines.parse(each) for each in given if not isinstance(each, Ticket)]
    )
    services, id = scope.services, scope.customer_id
    known = await directory.find(services, id=id)
    async with services.database.read() as connection:
        change = CustomerWrite(
            services.database,
            connection,
            known or Customer(id, new_key(), id, False, 0),
            version=0,
            now=services.now(),
            tombstones=await Tombstones.load(connection, services.salts, id),
            exists=known is not None,
        )
        of_tickets = iter(await history.store(change, tickets, dry_run=True))
        of_records = iter(await Restorer(change, dry_run=True).run(records))
    return [next(of_tickets if isinstance(each, Ticket) else of_records) for each in given]
