import aiohttp
import pytest
from yarl import URL

from bot.sandbox.company import Company
from bot.sandbox.harness import Harness
from bot.sandbox.web import serve_page
from memory import InvalidInputError


@pytest.fixture
async def company(tmp_path):
    async with Harness.open(tmp_path, {}) as harness:
        company = Company(harness, "Test")
        company.add_account("acme", "Dana")
        await company.start()
        yield company


async def test_only_its_own_page_may_call_it_and_bad_requests_are_explained(company):
    [account] = company.accounts.values()
    say = {"do": "say", "channel": account.channel.id, "part": "customer", "text": "Hello"}
    async with serve_page(company) as address, aiohttp.ClientSession() as session:
        url = URL(address)
        ours = {"Origin": str(url.origin())}

        async def post(headers=ours, **changes):
            async with session.post(url / "act", json=say | changes, headers=headers) as response:
                return response.status, await response.text()

        async def get(where, **headers):
            async with session.get(where, headers=headers) as response:
                assert "default-src 'none'" in response.headers["Content-Security-Policy"]
                return response.status

        assert url.host == "127.0.0.1"
        assert await get(url) == await get(url / "view") == 200
        assert await get(url.with_path("/view")) == 404
        assert await get(url / "view", Host=f"other.test:{url.port}") == 403
        assert await get(url / "view", Origin="http://other.test") == 403
        for headers in ({}, {"Origin": "null"}, {"Origin": "http://other.test"}):
            assert (await post(headers))[0] == 403

        for changes, advice in [
            ({"text": " "}, "text is wrong"),
            ({"text": "a" * 40_001}, "40000"),
            ({"do": "dance"}, "request is wrong"),
            ({"channel": "C0"}, "no such channel"),
            ({"thread": "1.0"}, "message is gone"),
            ({"text": "/recall"}, "@casekeep recall"),
            ({"text": "/recal", "part": "engineer"}, "Try /recall"),
            ({"do": "close", "modal": "V0"}, "already closed"),
            ({"do": "try", "title": "Fly"}, "no such thing"),
        ]:
            status, text = await post(**changes)
            assert status == 400 and advice in text
        assert not account.channel.timeline

        assert (await post(text="@Casekeep hello"))[0] == 200
        assert account.channel.timeline[0].text == f"{company.harness.slack.bot.mention} hello"

        theirs = {"do": "delete", "part": "engineer", "message": account.channel.timeline[0].ts}
        assert "Only Dana" in (await post(**theirs))[1]

        with pytest.raises(InvalidInputError, match="Choose another"):
            async with serve_page(company, url.port):
                pass
