"""The sizes that memory accepts, and the means by which large work stays within bounds.

Each limit is far above real use.
"""

import asyncio
import re
import unicodedata
from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import TypeVar

from cachetools import LRUCache

from memory.errors import InvalidInputError

ID_LENGTH = 200
MESSAGE_LENGTH = 5_000_000
TOOL_RESULT_LENGTH = 64_000_000
FACT_KEY_LENGTH = 100
FACT_VALUE_LENGTH = 1_000
PROMISE_LENGTH = 1_000
FIX_LENGTH = 20_000
PAGE_LENGTH = 20_000
PAGES = 200

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")
_SHORT = 2000  # characters that are quicker to process than to hand to a thread

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


def is_id(value: str) -> bool:
    return bool(value.strip()) and len(value) <= ID_LENGTH and not _UNPRINTABLE.search(value)


def check_id(value: str, what: str) -> str:
    if not is_id(value):
        raise InvalidInputError(
            f"{what} must be 1 to {ID_LENGTH} printable characters, and {value[:40]!r} is not."
        )
    return value


def folded(id: str) -> str:
    """A customer's id without its case and its Unicode form, which never make another customer."""
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", id).casefold())


def check_length(text: str, limit: int, what: str) -> str:
    if len(text) > limit:
        raise InvalidInputError(
            f"{what} has {len(text):,} characters and the limit is {limit:,}. Shorten or split it."
        )
    return text


def batches(items: Iterable[T], size: int = 500) -> Iterator[list[T]]:
    ordered = list(items)
    return (ordered[start : start + size] for start in range(0, len(ordered), size))


async def offload(work: Callable[[], T], characters: int) -> T:
    """Runs `work`, in a thread if the text that it reads is long."""
    return work() if characters <= _SHORT else await asyncio.to_thread(work)


class Cache(LRUCache[K, V]):
    """Keeps the most recently used values, up to a total size.

    A value counts for at most a third of the capacity. So none is too large to keep, and one large
    customer cannot evict everything else. It is not safe to share between threads.
    """

    def __init__(self, capacity: int, size_of: Callable[[V], int] = lambda _: 1) -> None:
        super().__init__(capacity, lambda value: min(size_of(value), capacity // 3))
