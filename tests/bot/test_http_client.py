from aiohttp import web

from bot.http_client import web_session
from tests.support.helpdesks import Loopback


class Echo(Loopback):
    async def answer(self, request):
        return web.json_response(dict(request.headers))


async def test_the_proxy_variables_are_obeyed(monkeypatch):
    async with Echo.start() as proxy, Echo.start() as site:
        monkeypatch.setenv("http_proxy", proxy.url.replace("//", "//dana:open@"))
        for exempt in ("127.0.0.1", "localhost"):
            monkeypatch.setenv("no_proxy", exempt)
            async with web_session() as session, session.get(f"{site.url}/{exempt}") as response:
                assert ("Proxy-Authorization" in await response.json()) == (exempt == "localhost")
        assert (site.requests, proxy.requests) == (["/127.0.0.1"], ["/localhost"])


async def test_a_netrc_file_is_not_sent_and_long_headers_are_read(monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login dana password open")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    async with Echo.start() as site, web_session() as session, session.get(site.url) as response:
        assert "Authorization" not in await response.json()
        assert len(response.headers["Content-Security-Policy"]) > 8190
