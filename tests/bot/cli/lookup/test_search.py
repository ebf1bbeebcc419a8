from tests.support.memory_commands import SSO, casekeep, reported, store_history


def test_a_search_names_the_customer_of_each_ticket():
    assert casekeep("search", "anything").stdout == "No ticket matches.\n"
    store_history()

    hit = reported("search", "--customer", "acme", *SSO.split())["tickets"][0]

    assert {"kind", "outcome", "subject", "score"} < set(hit)
    assert (hit["customer"], hit["id"], hit["created_at"]) == (
        "acme",
        "T-1",
        "2024-03-02T10:00:00Z",
    )
    assert "acme · T-1 · 2 Mar 2024" in casekeep("search", SSO).stdout
    assert "T-1" in [each["id"] for each in reported("search")["tickets"]]
