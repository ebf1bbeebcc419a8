"""Failures that a caller can act on. Each message names the cause and the fix."""


class CasekeepError(Exception):
    """The base of every error that Casekeep raises on purpose."""


class InvalidInputError(CasekeepError):
    """An argument, a setting or a file cannot be used as it is."""


class NotFoundError(CasekeepError):
    """There is no such customer or item, or the view does not show it."""


class ErasedError(CasekeepError):
    """A write was refused because of an erasure. Nothing was stored."""


class StaleError(ErasedError):
    """Something was erased after this handle was made. Make a new one and start again."""


class StoreError(CasekeepError):
    """The store cannot be opened or written."""
