from tests.support.memory_commands import casekeep, reported, store_history, with_memory


def test_an_empty_store_says_how_to_start():
    assert "casekeep import" in casekeep("customers").stdout
    assert reported("customers") == []


def test_each_customer_gets_one_whole_line():
    store_history()
    long_id = "z" * 150
    with_memory(
        lambda memory: memory.add_customer(long_id, name="[red]株式会社[/]", is_person=True)
    )

    _, acme, _, person = (line.split() for line in casekeep("customers").stdout.splitlines())

    assert acme[:5] == ["acme", "acme", "account", "2", "0"]
    assert person == [long_id, "[red]株式会社[/]", "person", "0", "0", "0", "0", "-"]
