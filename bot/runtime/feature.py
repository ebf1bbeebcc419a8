"""How a feature says what it handles.

A feature is a dataclass. Its fields are the shared parts that it uses, and each method that the
bot should call has one of the decorators below:

    @feature.button("take", staff=True)
    async def take(self, caller: Caller, ticket_key: str) -> None: ...

The decorators only mark the method. `Registry.add` finds the marks.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, replace
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

from bot.jobs.job import Job

_ONE_EACH = ("job", "button", "command", "card")

Method = Callable[..., Awaitable[Any]]
M = TypeVar("M", bound=Method)
P = ParamSpec("P")
R = TypeVar("R")


class Hook(Generic[P, R]):
    """A question that is put to every feature. Each that has an answer decorates a method."""

    def __call__(
        self, method: Callable[Concatenate[Any, P], Awaitable[R]]
    ) -> Callable[Concatenate[Any, P], Awaitable[R]]:
        return _mark("hook", self)(method)


@dataclass(frozen=True, slots=True)
class Handler:
    name: Any  # what it handles: a job's class, a button's id, a hook and so on
    run: Method
    staff: bool = False  # only staff may use it
    usage: str = ""  # a command's line in the help
    bare: bool = False  # a subcommand of `memory` that a mention may give by its name alone


def job(kind: type[Job]) -> Callable[[M], M]:
    """The method takes the job and its lease. A `Routine` is also scheduled at start-up."""
    return _mark("job", kind)


def failure(*kinds: type[Job]) -> Callable[[M], M]:
    """Runs when such a job has failed for good. It takes the transaction, the job and the cause."""
    return _mark("failure", kinds)


def effect(kind: type) -> Callable[[M], M]:
    """Runs when `step` has this effect. It takes the transaction, the thread and the effect."""
    return _mark("effect", kind)


def button(action: str, *, staff: bool = False) -> Callable[[M], M]:
    """For a button, a menu or a modal. The method takes the caller and the button's value.

    Buttons stay in Slack for good, so an id that has been released is never changed.
    """
    return _mark("button", action, staff=staff)


def command(
    name: str, usage: str = "", *, staff: bool = False, bare: bool = False
) -> Callable[[M], M]:
    """`name` is such as "recall" or "memory link". The method takes the caller and the text."""
    return _mark("command", name, staff=staff, usage=usage, bare=bare)


def card(kind: str) -> Callable[[M], M]:
    """The method takes a card, and returns what it shows now, or None if its subject is gone."""
    return _mark("card", kind)


def _mark(role: str, name: Hashable, **options: Any) -> Callable[[M], M]:
    def decorate(method: M) -> M:
        vars(method).setdefault("marks", []).append((role, Handler(name, method, **options)))
        return method

    return decorate


class Registry:
    """Every marked method of the running bot, in the order in which they were added."""

    def __init__(self) -> None:
        self._handlers: defaultdict[str, list[Handler]] = defaultdict(list)

    def add(self, feature: object) -> None:
        for name, method in vars(type(feature)).items():
            for role, handler in getattr(method, "marks", ()):
                if role in _ONE_EACH and self.find(role, handler.name):
                    raise ValueError(f"Two features handle the {role} {handler.name}.")
                self._handlers[role].append(replace(handler, run=getattr(feature, name)))

    def all(self, role: str) -> list[Handler]:
        return self._handlers[role]

    def named(self, role: str, name: object) -> list[Handler]:
        return [each for each in self._handlers[role] if each.name == name]

    def find(self, role: str, name: object) -> Handler | None:
        return next(iter(self.named(role, name)), None)

    async def ask(self, hook: Hook[P, R], *args: P.args, **kwargs: P.kwargs) -> list[R]:
        return [await each.run(*args, **kwargs) for each in self.named("hook", hook)]
