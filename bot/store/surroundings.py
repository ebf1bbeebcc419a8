"""All that intake needs to know about the place of a new post, in one read."""

from dataclasses import dataclass

from sqlalchemy import bindparam, func, select, union_all
from sqlalchemy.ext.asyncio import AsyncConnection

from bot.conversation.thread import Thread
from bot.slack.events import Post
from bot.store.cases import CUSTOMER_COLUMNS, customer_of
from bot.store.channels import CHANNEL_COLUMNS, Channel, channel_of, named
from bot.store.tables import channels, posts, threads
from bot.store.threads import Located, located_of, thread_of
from memory import Customer
from memory.sql import customers

_POST_OR_PARENT = (posts.c.channel_key == channels.c.key) & posts.c.ts.in_(
    [bindparam("posted"), bindparam("parent")]
)
_theirs = threads.alias("theirs")
_LATEST = (
    select(_theirs.c.ticket_key)
    .where(_theirs.c.channel_key == channels.c.key, _theirs.c.asker == bindparam("top_author"))
    .order_by(_theirs.c.top_ts.desc())
    .limit(1)
    .correlate(channels)
    .scalar_subquery()
)
_CANDIDATES = union_all(
    select(posts.c.ticket_key).where(_POST_OR_PARENT).correlate(channels), select(_LATEST)
)
_READ = (
    select(threads, *posts.c["ts", "kind", "message_id"], *CHANNEL_COLUMNS, *CUSTOMER_COLUMNS)
    .select_from(channels)
    .outerjoin(customers, customers.c.id == func.coalesce(channels.c.account, bindparam("author")))
    .outerjoin(threads, threads.c.ticket_key.in_(_CANDIDATES))
    .outerjoin(posts, (posts.c.ticket_key == threads.c.ticket_key) & _POST_OR_PARENT)
    .where(named(bindparam("channel")))
)


@dataclass(frozen=True, slots=True)
class Surroundings:
    channel: Channel | None = None  # None until we have stored it
    customer: Customer | None = None  # the channel's account or, without one, the post's author
    is_known: bool = False  # the post itself already belongs to a ticket
    parent: Located | None = None
    latest: Thread | None = None  # for a top-level post, its author's newest thread


async def read(conn: AsyncConnection, slack_id: str, post: Post) -> Surroundings:
    where = {"channel": slack_id, "posted": post.ts, "parent": post.parent, "author": post.user}
    found = await conn.execute(_READ, where | {"top_author": None if post.parent else post.user})
    rows = {row.ts: row for row in found}
    if not rows:
        return Surroundings()
    row = next(iter(rows.values()))
    return Surroundings(
        channel=channel_of(row),
        customer=customer_of(row) if row._mapping[customers.c.key] else None,
        is_known=post.ts in rows,
        parent=located_of(rows[post.parent]) if post.parent and post.parent in rows else None,
        latest=thread_of(row) if row.ticket_key and not post.parent else None,
    )
