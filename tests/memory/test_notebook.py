import pytest

from memory import CUSTOMER_VIEW, InvalidInputError, NotFoundError
from tests.support.tickets import DM, IN_DM, SSO

PATH = "/memories/index.md"


async def test_a_dm_writes_its_own_copy_of_a_page(manager, acme):
    await acme.open("public", ("dana", SSO))
    await acme.open("private", ("dana", SSO), audience=DM)
    channel = manager.for_customer("acme", CUSTOMER_VIEW).notebook
    dm = manager.for_customer("acme", IN_DM).notebook
    await channel.write(PATH, "shared", ticket_id="public")
    with pytest.raises(NotFoundError):
        await dm.delete(PATH, ticket_id="private")
    await dm.write(PATH, "secret", ticket_id="private")
    await channel.write(PATH, "shared, and newer", ticket_id="public")

    assert [page.text for page in await channel.pages()] == ["shared, and newer"]
    assert (await dm.read(PATH)).text == "secret"
    await dm.delete(PATH, ticket_id="private")
    assert (await dm.read(PATH)).tickets == ("public",)


async def test_paths_and_sizes_are_checked(acme):
    await acme.open("T1", ("dana", SSO))
    for path in ("", "/memories/../x", "a//b", "a\\b", "a\nb", "%2e%2e/x", "x" * 201):
        with pytest.raises(InvalidInputError, match="no page path"):
            await acme.memory.notebook.write(path, "text", ticket_id="T1")
    with pytest.raises(InvalidInputError, match="limit"):
        await acme.memory.notebook.write(PATH, "x" * 20_001, ticket_id="T1")
