import pytest

from memory import Intent, MemoryManager
from memory.search import classifier
from memory.search.embedding import Embedder


async def test_it_tells_what_a_message_is_for(manager):
    expected = {
        "Thanks for the great call today!": Intent.THANKS,
        "Vielen Dank, schönes Wochenende!": Intent.THANKS,
        "No longer seeing the same error, thanks": Intent.WORKED,
        "I turned it off and they are still rejected": Intent.FAILED,
        "Dashboard is down again": Intent.RELAPSE,
        "Could I talk to one of your engineers?": Intent.PERSON,
        "Do we need an agent on this host?": Intent.OTHER,
        "Open Settings and renew the token.": Intent.ADVICE,
        "Please send a screenshot.": Intent.QUESTION_BACK,
        "This ticket was merged into #88.": Intent.BOILERPLATE,
    }
    assert dict(zip(expected, await manager.classify(list(expected)), strict=True)) == expected


async def test_thanks_never_hides_a_request(manager):
    requests = [
        "thanks, but it is back",
        "thanks! also, how do I export?",
        "Thank you so much, you are all wonderful! Login is broken for admins.",
        "spoke too soon, it just crashed",
        "Hi, prod is down",
        "Thanks a lot! " * 40 + "Now delete our account.",
    ]
    assert not any(intent.asks_nothing for intent in await manager.classify(requests))


async def test_it_is_unsure_with_no_embedding_model(tmp_path):
    async with MemoryManager.open(tmp_path, embedding_model=str(tmp_path / "absent")) as manager:
        assert await manager.for_customer("acme").classify(["thanks"]) == [Intent.UNSURE]


async def test_the_weights_are_fitted_once_and_again_if_their_file_is_damaged(
    tmp_path, monkeypatch
):
    model, few = await Embedder().load(), dict(list(classifier.examples().items())[::100])
    monkeypatch.setattr(classifier, "cache_folder", lambda: tmp_path / "models")
    monkeypatch.setattr(classifier, "examples", lambda: few)
    load = classifier.fitted.__wrapped__
    first = load(model)
    [file] = (tmp_path / "classifiers").iterdir()
    file.write_bytes(file.read_bytes()[:1000])
    assert (load(model).weights == first.weights).all()

    monkeypatch.setattr(classifier, "examples", lambda: pytest.fail("It was fitted again."))
    assert (load(model).weights == first.weights).all()
