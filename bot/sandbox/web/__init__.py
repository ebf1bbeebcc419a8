"""Serves the page of `casekeep sandbox`, to this computer's own browser alone."""

import json
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import asdict
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from bot.http_server import serving
from bot.sandbox.company import Company
from bot.sandbox.web import actions, page
from memory import CasekeepError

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
    return web.json_response(await actions.perform(request.app[_COMPANY], await request.read()))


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
