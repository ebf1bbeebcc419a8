import pytest

from memory.search import Search
from memory.search.documents import Kind
from memory.search.embedding import Embedder
from memory.search.lance import LanceIndex
from memory.search.ranking import rank_tickets
from tests.support.shelves import NOW, whole_shelf


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "index"


@pytest.fixture
def search(folder):
    return Search(LanceIndex(folder), Embedder())


@pytest.fixture
def keyword_search(folder, tmp_path):
    return Search(LanceIndex(folder), Embedder(str(tmp_path / "no-model-here")))


@pytest.fixture(params=["search", "keyword_search"])
def either_search(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def ask():
    async def ask(search, source, text, *, among=None, private=False, limit=3):
        shelf, query = await whole_shelf(search, source), await search.query(text, NOW)
        among = source.held if among is None else among
        return rank_tickets(shelf.corpora[Kind.TICKET], query, among, private, limit)

    return ask
