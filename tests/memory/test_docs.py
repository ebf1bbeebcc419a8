from memory import CUSTOMER_VIEW, STAFF_VIEW, DocChanges, Section
from tests.support.tickets import EXPORT, EXPORT_FIX, SSO, SSO_FIX


def page(name, heading, text):
    return {name: [Section(name, heading, text, f"https://docs.example/{name}")]}


async def test_adding_again_updates_what_changed_and_drops_what_is_gone(manager):
    sso, export = page("sso", "SAML errors", SSO_FIX), page("csv", "Export timeouts", EXPORT_FIX)
    assert await manager.docs.replace(
        "docs", sso | export | page("old", "Fax", "Dial 9.")
    ) == DocChanges(3, 0, 0, 0)
    changed = sso | page("csv", "Export timeouts", "Exports time out unless streamed.")
    assert await manager.docs.replace("docs", changed) == DocChanges(0, 1, 1, 1)

    recall = await manager.for_customer("anyone").recall(EXPORT)
    assert "unless streamed" in recall.text and "https://docs.example/csv" in recall.text
    await manager.docs.remove("csv")
    assert [each.name for each in await manager.docs.list()] == ["sso"]


async def test_staff_only_docs_stay_with_staff(manager):
    await manager.docs.replace(
        "internal", page("sso", "SAML signature error", SSO_FIX), staff_only=True
    )
    (hit,) = await manager.docs.search(SSO, STAFF_VIEW, 3)
    customer = manager.for_customer("acme", CUSTOMER_VIEW)

    assert await manager.docs.search(SSO, CUSTOMER_VIEW, 3) == []
    assert (await customer.recall(SSO)).docs == ()
    assert await customer.describe([hit.section.key]) == []
