"""Serves the page of `casekeep sandbox`, and does what it asks as the person being played."""

import json
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict
from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, Field, StringConstraints, TypeAdapter, ValidationError

from bot.http_server import serving
from bot.sandbox.company import Company, Persona
from bot.sandbox.slack.records import Modal, SlackChannel, SlackMessage, SlackUser, SlackView
from bot.sandbox.slack.screen import Json
from bot.sandbox.web import page
from memory import CasekeepError, InvalidInputError, NotFoundError

LONGEST_MESSAGE = 40_000  # Slack's own limit

Text = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_MESSAGE)
]

_STATIC = Path(__file__).with_name("static")
_COMPANY = web.AppKey("company", Company)

# These forbid the page to load anything from elsewhere.
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class PageAction(BaseModel):
    channel: str
    part: Persona


class Say(PageAction):
    do: Literal["say"]
    text: Text
    thread: str | None = None


class EditMessage(PageAction):
    do: Literal["edit"]
    message: str
    text: Text


class DeleteMessage(PageAction):
    do: Literal["delete"]
    message: str


class ToggleReaction(PageAction):
    do: Literal["react"]
    message: str
    name: Annotated[str, StringConstraints(pattern=r"^[\w+-]{1,50}$")]


class Press(PageAction):
    do: Literal["click"]
    surface: str  # a message's `ts`, or a view's id
    action: str
    value: str | None


class Choose(PageAction):
    do: Literal["choose"]
    surface: str
    block: str
    action: str
    value: str


class CloseModal(PageAction):
    do: Literal["close"]
    modal: str
    values: dict[str, str] | None = None  # None cancels


class OpenHome(PageAction):
    do: Literal["open_home"]


class TrySuggestion(PageAction):
    do: Literal["try"]
    title: str


class SkipAhead(PageAction):
    do: Literal["skip"]
    hours: Annotated[int, Field(ge=1, le=168)]


MessageAction = Say | EditMessage | DeleteMessage | ToggleReaction
AnyAction = MessageAction | Press | Choose | CloseModal | OpenHome | TrySuggestion | SkipAhead
ACTION: TypeAdapter[AnyAction] = TypeAdapter(Annotated[AnyAction, Field(discriminator="do")])


async def _perform(company: Company, action: AnyAction) -> Json:
    """Returns the changes to where the page is looking, such as a thread that this started."""
    slack = company.harness.slack
    channel = await company.enter(action.channel)
    player = Player(company, channel, company.actor(channel, action.part))
    match action:
        case Say(text=text) if re.match(r"/[\w-]+(\s|$)", text):
            await player.run_command(text)
        case Say(text=text, thread=thread):
            where = player.message(thread) if thread else channel
            posted = await slack.post(player.user, where, player.with_mentions(text))
            return {} if thread else {"thread": posted.ts}
        case EditMessage():
            await slack.edit(player.own_message(action.message), player.with_mentions(action.text))
        case DeleteMessage():
            await slack.delete(player.own_message(action.message))
        case ToggleReaction():
            message = player.message(action.message)
            has_reacted = player.user.id in message.reactions.get(action.name, ())
            await (slack.unreact if has_reacted else slack.react)(player.user, message, action.name)
        case Press():
            await player.press(action)
        case Choose():
            await player.choose(action)
        case CloseModal():
            await player.close(action)
        case OpenHome():
            await slack.open_home(player.user)
        case TrySuggestion():
            return asdict(await company.play(action.title))
        case SkipAhead():
            await company.skip(timedelta(hours=action.hours))
    return {}


class Player:
    """One person in one channel. The page may be out of date, so what it names may be gone."""

    def __init__(self, company: Company, channel: SlackChannel, user: SlackUser) -> None:
        self.user = user
        self._company = company
        self._slack = company.harness.slack
        self._channel = channel

    async def run_command(self, line: str) -> None:
        name, *rest = line.split(maxsplit=1)
        known = self._company.harness.settings.casekeep_commands
        if name not in known:
            raise InvalidInputError(f"{name} is not a command here. Try {', '.join(known)}.")
        if self.user.is_external:
            raise InvalidInputError(
                "Slack keeps slash commands from other organizations. Switch to the engineer, "
                f"or write “@casekeep {name[1:]}”."
            )
        text = self.with_mentions(" ".join([name, *rest]))
        await self._slack.command(self.user, self._channel, text)

    async def press(self, press: Press) -> None:
        surface = self._surface(press.surface)
        for button in surface.buttons:
            if (button.action_id, button.value) == (press.action, press.value):
                await self._slack.click(self.user, surface, button)
                return
        raise NotFoundError("That button is gone.")

    async def choose(self, choice: Choose) -> None:
        surface = self._surface(choice.surface)
        alike = [each for each in surface.controls if each.action_id == choice.action]
        for control in alike:
            # A block without an id of its own gets a new one each time that it is published.
            if control.block_id == choice.block or control.is_input:
                await self._slack.choose(self.user, surface, control, choice.value)
                return
        raise NotFoundError("That menu is gone.")

    async def close(self, closing: CloseModal) -> None:
        modal = self.modal(closing.modal)
        if closing.values is None:
            self._slack.dismiss(modal)
        else:
            await self._slack.submit(modal, closing.values)

    def with_mentions(self, text: str) -> str:
        company = self._company
        people = [self._slack.bot, *company.staff, *company.cast(self._channel).values()]
        mentions = {user.name.lower(): user.mention for user in people}
        return re.sub(r"(?<![\w<])@(\w+)", lambda at: mentions.get(at[1].lower(), at[0]), text)

    def message(self, ts: str) -> SlackMessage:
        ephemeral = {each.ts: each for each in self._slack.ephemerals(self.user)}
        if message := self._channel.by_ts.get(ts) or ephemeral.get(ts):
            return message
        raise NotFoundError("That message is gone.")

    def own_message(self, ts: str) -> SlackMessage:
        if (message := self.message(ts)).user is not self.user:
            raise InvalidInputError(f"Only {message.user.name} can change that message.")
        return message

    def modal(self, modal_id: str) -> Modal:
        for modal in self._slack.modals(self.user):
            if modal.id == modal_id:
                return modal
        raise NotFoundError("That form is already closed.")

    def _surface(self, name: str) -> SlackMessage | SlackView:
        views = (self._slack.home(self.user), *self._slack.modals(self.user))
        return next((view for view in views if view and view.id == name), None) or self.message(
            name
        )


@asynccontextmanager
async def serve_page(company: Company, port: int = 0) -> AsyncIterator[str]:
    """Yields the page's URL. Its path is a secret, since others may use this computer too."""
    path = f"/{secrets.token_urlsafe(12)}/"
    app = web.Application(middlewares=[_refuse_other_sites, _explain])
    app[_COMPANY] = company
    app.on_response_prepare.append(_add_headers)
    app.router.add_get(path, _index)
    app.router.add_get(f"{path}version", _version)
    app.router.add_get(f"{path}view", _view)
    app.router.add_post(f"{path}act", _act)
    app.router.add_static(f"{path}static", _STATIC)
    async with serving(app, f"127.0.0.1:{port}") as url:
        yield url + path


async def _index(_: web.Request) -> web.FileResponse:
    return web.FileResponse(_STATIC / "index.html")


async def _version(request: web.Request) -> web.Response:
    return web.json_response(await page.version(request.app[_COMPANY]))


async def _view(request: web.Request) -> web.Response:
    looking = page.PageQuery.model_validate(dict(request.query))
    shown = await page.describe(request.app[_COMPANY], looking)
    return web.json_response(shown, dumps=partial(json.dumps, default=_plain))


async def _act(request: web.Request) -> web.Response:
    action = ACTION.validate_json(await request.read())
    return web.json_response(await _perform(request.app[_COMPANY], action))


@web.middleware
async def _explain(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ValidationError as error:
        problem = error.errors()[0]
        field = problem["loc"][-1] if problem["loc"] else "request"
        raise web.HTTPBadRequest(text=f"The {field} is wrong: {problem['msg']}.") from None
    except CasekeepError as error:
        raise web.HTTPBadRequest(text=str(error)) from None


def _plain(value: Any) -> object:
    return value.isoformat() if isinstance(value, date) else asdict(value)


@web.middleware
async def _refuse_other_sites(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Any site can make a browser call loopback, or point a name of its own at it."""
    port = request.get_extra_info("sockname", ("", 0))[1]
    host = request.headers.get("Host")
    ours = f"http://{host}"
    origin = request.headers.get("Origin", ours if request.method == "GET" else None)
    if host not in (f"127.0.0.1:{port}", f"localhost:{port}") or origin != ours:
        raise web.HTTPForbidden(text="Open the address that `casekeep sandbox` printed.")
    return await handler(request)


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
