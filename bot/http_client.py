"""The HTTP session for anything that reaches the web."""

from typing import Any
from urllib.request import getproxies, proxy_bypass

from aiohttp import ClientHandlerType, ClientRequest, ClientResponse, ClientSession
from yarl import URL

_LONGEST_HEADER = 128 * 1024  # a site's security policy often outgrows aiohttp's 8,190 bytes


def web_session(**options: Any) -> ClientSession:
    """Obeys HTTPS_PROXY, HTTP_PROXY and NO_PROXY.

    aiohttp's `trust_env` would too, but it also sends the passwords in ~/.netrc, and refuses a
    request with its own token for any host that is named there.
    """
    proxies = getproxies()

    async def through_proxy(request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
        proxy = proxies.get("https" if request.is_ssl() else "http")
        if proxy and not proxy_bypass(request.url.host_port_subcomponent or ""):
            request.update_proxy(URL(proxy if "://" in proxy else f"http://{proxy}"), None, None)
        else:  # Slack's client sets one whatever NO_PROXY says
            request.update_proxy(None, None, None)
        return await send(request)

    return ClientSession(
        middlewares=[through_proxy],
        max_line_size=_LONGEST_HEADER,
        max_field_size=_LONGEST_HEADER,
        **options,
    )
