import random

import pytest

from bot.importing.sync.sitemaps import other_versions


@pytest.mark.parametrize(
    ("kept", "copies"),
    [
        ("latest/a latest/", "1.0/a 2.0/a 1.0/"),
        ("en/stable/a de/1.0/a", "en/latest/a en/v3.1/a"),
        ("1.10/a 1.9/b", "1.9/a 2.0-rc1/a dev/a"),
        ("docs/a", "docs/2.x/a docs/next/a"),
        ("docs/current/a", "docs/16/a docs/9.6/a docs/devel/a"),
        ("v10/a", "v9/a"),
        ("2.0/notes/1.0 2.0/notes/2.0", "1.0/notes/1.0"),
        ("tls/ tls/1.2/ tls/1.3/", ""),
        ("releases/1.0/notes releases/2.0/notes api/v1/users api/v2/users", ""),
        ("setup dev/setup lesson/1/quiz lesson/2/quiz", ""),
    ],
)
def test_only_copies_for_other_versions_are_left_out_in_any_order(kept, copies):
    kept, copies = ([f"https://x.example/{p}" for p in paths.split()] for paths in (kept, copies))
    pages = kept + copies
    for seed in range(5):
        random.Random(seed).shuffle(pages)
        assert other_versions(pages) == set(copies)
