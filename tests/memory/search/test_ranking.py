import pytest

from memory.search.documents import Kind, Passage
from memory.text.words import terms
from tests.support.shelves import NOW, Documents, keys, support_history, whole_shelf

RECURRING = [
    "The CSV export timed out",
    "Export to CSV is timing out",
    "CSV export of the report times out again",
    "Timeout when we export a CSV",
]


@pytest.mark.parametrize("count", [1, 2, 5])
async def test_a_paraphrased_repeat_is_strong_however_short_the_history(search, ask, count):
    first, *rest = await ask(search, support_history(count), "Exports hang again, same timeout")
    assert (first.key, first.strong) == ("export", True)
    assert not any(match.strong for match in rest)


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("text", ["How do I import contacts from a CSV?", "I forgot my password"])
async def test_another_question_is_never_strong(either_search, ask, count, text):
    assert not any(m.strong for m in await ask(either_search, support_history(count), text))


async def test_meaning_finds_what_shares_no_word(search, ask):
    assert keys(await ask(search, support_history(), "you billed us double"))[0] == "billing"


@pytest.mark.parametrize("count", [1, 5])
async def test_keywords_alone_can_be_strong(keyword_search, ask, count):
    first, *_ = await ask(keyword_search, support_history(count), "our CSV export is timing out")
    assert (first.key, first.strong) == ("export", True)


@pytest.mark.parametrize("text", ["Do you have a mobile app?", "", "?!", '"', "\0", "\ud800"])
async def test_nothing_relevant_gives_nothing(either_search, ask, text):
    assert await ask(either_search, support_history(), text) == []


async def test_a_problem_that_keeps_coming_back_is_still_strong(either_search, ask):
    source = support_history(2)
    for number, title in enumerate(RECURRING * 4):
        source.put(f"export-{number}", title, f"{title}, for team {number}.")
    first, *_ = await ask(either_search, source, "the CSV export times out for us")
    assert first.key.startswith("export")
    assert first.strong
    assert not any(m.strong for m in await ask(either_search, source, "can I rename a dashboard?"))


async def test_copies_do_not_fill_the_top_three(either_search, ask):
    source = Documents().put("other", "PDF export has the wrong font", "Exported PDFs use Times.")
    for number in range(5):
        source.put(f"copy-{number}", RECURRING[0], "It stops at 30 seconds.", days_ago=number)
    found = await ask(either_search, source, "CSV export timed out")
    assert keys(found) == ["copy-0", "other", "copy-1"]
    assert len(await ask(either_search, source, "CSV export timed out", limit=20)) == 6


async def test_error_codes_match_exactly(either_search, ask):
    source = Documents()
    source.put("42", "Agent cannot connect", "It prints ERR_CONN-42.", days_ago=400)
    source.put("43", "Sync fails with ERR_CONN-43", "Sync fails with ERR_CONN-43.", days_ago=1)
    found = await ask(either_search, source, "sync fails with ERR_CONN-42")
    assert keys(found) == ["42", "43"]
    assert not found[1].strong


async def test_another_order_number_is_still_the_same_problem(search, ask):
    source = Documents().put("late", "Order ORD-1001 has not shipped", "It is a week late.")
    assert (await ask(search, source, "Order ORD-2002 has not shipped"))[0].strong


async def test_chinese_and_japanese_are_searchable(either_search, ask):
    source = support_history(1)
    source.put("zh-export", "导出报表超时", "每次导出月度报表都会超时失败。")
    source.put("zh-login", "无法登录系统", "输入密码之后页面一直跳转。")
    source.put("ja", "請求書がダウンロードできません", "ボタンを押してもエラーになります。")
    (match,) = await ask(either_search, source, "导出报表又超时了")
    assert (match.key, match.strong) == ("zh-export", True)
    assert keys(await ask(either_search, source, "請求書のダウンロード")) == ["ja"]
    assert await ask(either_search, source, "请问怎么添加新用户") == []


@pytest.mark.parametrize(
    ("word", "said", "other"),
    [
        ("ส่งออก", "ระบบส่งออกไฟล์ไม่ได้ครับ", "ลืมรหัสผ่านเข้าใช้"),
        ("ສົ່ງອອກ", "ລະບົບສົ່ງອອກບໍ່ໄດ້", "ລືມລະຫັດຜ່ານ"),
        ("របាយការណ៍", "ទាញយករបាយការណ៍មិនបាន", "ភ្លេចលេខកូដ"),
        ("ဖိုင်", "ဒီဖိုင်မရဘူး", "စကားဝှက်မေ့သွားတယ်"),
    ],
    ids=["Thai", "Lao", "Khmer", "Burmese"],
)
async def test_a_word_is_found_in_a_script_without_spaces(either_search, ask, word, said, other):
    source = support_history(2).put("wanted", "", said).put("other", "", other)
    assert set(terms(word)) <= set(terms(said))
    assert keys(await ask(either_search, source, word))[0] == "wanted"


async def test_an_old_match_beats_a_recent_near_miss(search, ask):
    source = Documents().put("old", *RECURRING[:2], days_ago=2000)
    source.put("new", "PDF export has the wrong font", days_ago=0)
    assert keys(await ask(search, source, "CSV export times out"))[0] == "old"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("what did we talk about last Tuesday?", "tuesday"),
        ("what did we do on 2025-03-04?", "march"),
        ("the export timeout from March", "march"),
        ("export timeout im März", "march"),
        ("qu'avons-nous fait mardi dernier ?", "tuesday"),
        ("it is the same as last time", "newest"),
        ("the export timed out like last time", "may"),
    ],
)
async def test_a_time_in_the_question_chooses_the_ticket(either_search, ask, text, expected):
    source = Documents()
    source.put("march", RECURRING[0], "It broke last Tuesday, for the last time.", days_ago=100)
    source.put("may", RECURRING[0], "It broke on the weekend.", days_ago=30)
    source.put("tuesday", "Invoice address is wrong", days_ago=2)
    source.put("newest", "Dashboard is blank", days_ago=0.5)
    assert keys(await ask(either_search, source, text))[0] == expected


async def test_the_excerpt_is_the_part_that_matches(either_search, ask):
    filler = [f"We checked the dashboard settings, round {n}, and saw nothing." for n in range(30)]
    source = Documents().put("t", "Help", *filler, "The proxy certificate had expired.", *filler)
    (match,) = await ask(either_search, source, "expired proxy certificate")
    assert "The proxy certificate had expired." in match.excerpt
    assert len(match.excerpt) < 500


async def test_what_a_reader_may_not_see_changes_nothing(either_search, ask):
    note = Passage("Sam", "Their export timeout hides ERR_DISK-77, keep it quiet.", private=True)
    plain, secret = support_history(), support_history(shelf="twin")
    export = secret.held["export"]
    secret.put("export", export.title, *export.passages, note)
    secret.put("hidden", *RECURRING)

    for text in ("export timeout", "ERR_DISK-77 keep it quiet", "export ERR_DISK-78 last time"):
        expected = await ask(either_search, plain, text)
        found = await ask(either_search, secret, text, among=set(plain.held))
        assert [(m.key, m.strong, m.excerpt) for m in found] == [
            (m.key, m.strong, m.excerpt) for m in expected
        ]
        assert [m.score for m in found] == pytest.approx([m.score for m in expected], abs=1e-5)
    first, *_ = await ask(either_search, secret, "ERR_DISK-77", private=True)
    assert "keep it quiet" in first.excerpt


async def test_each_kind_is_ranked_by_itself(either_search):
    source = support_history()
    source.put("database", "database", "Postgres 16", kind=Kind.FACT)
    source.put("admin", "admin", "Dana", kind=Kind.FACT)
    source.put("guide", "Upgrading", "Back up your Postgres database first.", kind=Kind.SECTION)
    shelf = await whole_shelf(either_search, source)
    query = await either_search.query("which Postgres database?", NOW)
    assert keys(shelf.ranked(Kind.FACT, query, source.held, 5)) == ["database"]
    assert keys(shelf.ranked(Kind.SECTION, query, source.held, 5)) == ["guide"]


async def test_tickets_about_one_problem_are_grouped(either_search):
    source = support_history()
    source.remove("export")
    for number, title in enumerate(RECURRING):
        source.put(f"export-{number}", title, title, days_ago=number)
    source.put("42", "Agent fails with ERR_CONN-42").put("43", "Agent fails with ERR_CONN-43")
    shelf = await whole_shelf(either_search, source)
    assert shelf.groups(source.held) == [["export-0", "export-1", "export-2", "export-3"]]
    assert shelf.groups({"export-0", "login"}) == []
