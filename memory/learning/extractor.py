"""The one thing that memory asks of a language model."""

from typing import Protocol, TypeVar

from pydantic import BaseModel

M = TypeVar("M", bound=BaseModel)


class Extractor(Protocol):
    async def extract(self, instructions: str, text: str, schema: type[M]) -> M:
        """Fill in `schema` from `text`, or raise."""
