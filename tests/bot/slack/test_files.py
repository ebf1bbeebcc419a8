from contextlib import suppress
from types import SimpleNamespace

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from yarl import URL

from bot.slack.api import Client
from bot.slack.files import MAX_BYTES, Files, SharedFile, UnreadableFileError, may_receive_token
from tests.support.pdfs import pdf
from tests.support.slack import FakeSlack

TOKEN = "xox" + "b-for-tests"
PAGE = b"<!DOCTYPE html><title>Sign in</title>"


async def stream(request):
    response = web.StreamResponse()
    if request.path == "/cut":
        response.content_length = 1_000_000
    await response.prepare(request)
    with suppress(ConnectionError):
        await response.write(b"a" * 500_000)
        while request.path == "/endless":
            await response.write(b"a" * 500_000)
        request.transport.close()
    return response


@pytest.fixture
async def slack():
    """A stand-in for Slack, and a second server that must never be called."""
    strays, paths = [], []

    async def record(request):
        strays.append(request.path)
        return web.Response(text="elsewhere")

    async def serve(request):
        paths.append(request.path)
        if request.path in ("/endless", "/cut"):
            return await stream(request)
        if request.path == "/api/files.info":
            file = {"id": "F1", "name": "app.log", "url_private": str(server.make_url("/log"))}
            if (asked := request.query["file"]) == "outage":
                return web.Response(status=503, text="<html>", content_type="text/html")
            found = {"ok": True, "file": file} if asked == "F1" else {"ok": False, "error": asked}
            return web.json_response(found)
        if request.path == "/log" and request.headers["Authorization"] == f"Bearer {TOKEN}":
            return web.Response(text="started")
        moves = {"/moved": "/log", "/loop": "/loop", "/away": str(other.make_url("/log"))}
        if request.path in moves:
            return web.Response(status=302, headers={"Location": moves[request.path]})
        status = {"/gone": 404, "/forbidden": 403}.get(request.path, 200)
        return web.Response(status=status, body=PAGE, content_type="text/html")

    async with (
        RawTestServer(serve) as server,
        RawTestServer(record) as other,
        aiohttp.ClientSession() as session,
    ):
        client = Client(token=TOKEN, base_url=str(server.make_url("/api/")), session=session)

        def file(path, at=server, **fields):
            return {"id": "F1", "name": "app.log", "url_private": str(at.make_url(path)), **fields}

        fetch = Files(client, session).fetch
        yield SimpleNamespace(fetch=fetch, file=file, other=other, strays=strays, paths=paths)


async def test_a_file_is_read_from_its_object_its_stub_or_a_redirect(slack):
    stub = {"id": "F1", "file_access": "check_file_info"}
    for file in (slack.file("/log", mimetype="image/png"), stub, slack.file("/moved")):
        assert await slack.fetch(file) == SharedFile("F1", "app.log", "text/plain", "started")


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("/sign-in", "sign-in page"),
        ("/forbidden", "files:read"),
        ("/gone", "404"),
        ("/endless", "larger than 20 MB"),
        ("/cut", "broke off"),
        ("/loop", "does not lead to a file"),
    ],
)
async def test_a_failed_download_says_why(slack, path, reason):
    with pytest.raises(UnreadableFileError, match=reason) as raised:
        await slack.fetch(slack.file(path, size=9, mimetype="text/html"))
    assert raised.value.name == "app.log"


@pytest.mark.parametrize(
    ("error", "reason"),
    [("file_deleted", "file_deleted"), ("missing_scope", "files:read"), ("outage", "http_503")],
)
async def test_a_failed_look_up_says_why(slack, error, reason):
    with pytest.raises(UnreadableFileError, match=reason):
        await slack.fetch({"id": error})


async def test_a_pdf_is_downloaded_although_its_private_url_leads_to_a_viewer():
    async with FakeSlack.start() as slack, aiohttp.ClientSession() as session:
        shared = slack.add_file("invoice.pdf", pdf(["Total: 40"]))
        files = Files(Client(token=slack.bot_token, base_url=slack.api_url), session)
        assert (await files.fetch({"id": shared.id})).data == shared.content
        with pytest.raises(UnreadableFileError, match="Slack's own host"):
            await files.fetch({"url_private": shared.url})


async def test_a_web_page_that_was_really_shared_is_read(slack):
    assert (await slack.fetch(slack.file("/page", size=len(PAGE)))).text == PAGE.decode()


@pytest.mark.parametrize(
    "fields", [{"size": MAX_BYTES + 1}, {"is_external": True}, {"url_private": "http://["}]
)
async def test_some_files_are_refused_without_a_request(slack, fields):
    with pytest.raises(UnreadableFileError):
        await slack.fetch(slack.file("/log", **fields))
    assert slack.paths == []


async def test_no_other_server_is_called(slack):
    for file in (slack.file("/log", at=slack.other), slack.file("/away")):
        with pytest.raises(UnreadableFileError, match="Slack's own host"):
            await slack.fetch(file)
    assert (slack.paths, slack.strays) == (["/away"], [])


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://files.slack.com/files-pri/T1-F1/a.log", True),
        ("http://files.slack.com/a", False),
        ("https://files.slack.com:8443/a", False),
        ("https://files.slack.com.other.example/a", False),
        ("https://files.slack.com@other.example/a", False),
        ("https://user@files.slack.com/a", False),
        ("https://slack.com/api/auth.revoke", False),
        ("/a", False),
    ],
)
def test_only_the_file_host_may_have_the_token(url, allowed):
    assert may_receive_token(URL(url), URL("https://slack.com/api/")) is allowed
