"""Reads product docs into sections that can be searched and cited."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase


@dataclass(frozen=True, slots=True)
class PathFilter:
    """Which of a folder's files, or of a site's pages, the operator wants.

    A pattern matches whole names anywhere in a path, and all that is under them.
    """

    include: Sequence[str] = ()
    exclude: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.include or self.exclude)

    def allows(self, path: str) -> bool:
        def matches(pattern: str) -> bool:
            return fnmatchcase(f"/{path}/", f"*/{pattern.removeprefix('./').strip('/')}/*")

        return any(map(matches, self.include or ["*"])) and not any(map(matches, self.exclude))


ALL_PATHS = PathFilter()
