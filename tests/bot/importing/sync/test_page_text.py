from bot.importing.sync.syncer import Syncer
from bot.settings import Settings


async def test_an_old_page_keeps_its_words_its_corrected_sentence_and_its_table(site, memory):
    steps = "Open the settings, choose Security and upload the file from your provider. " * 4
    site.pages["/old"] = (
        '<html><meta http-equiv="Content-Type" content="text/html; charset=windows-1250">'
        f"<body><article><h1>Změna hesla</h1><p>{steps}</p>"
        "<p>Logs stay for <s>90</s>30 days, and for longer on request.</p>"
        "<p>Call <span style='text-decoration: line-through'>555</span>777 at any time.</p>"
        "<table><tr><th>Feature<th>Free<th>Pro<tr><td>SSO<td><img alt=No><td><img alt=Yes></table>"
    ).encode("cp1250")
    await Syncer(Settings(), memory).add_site(f"{site.url}/old", None)
    [[found]] = (await memory.docs.sections(f"{site.url}/old")).values()
    assert found.heading == "Změna hesla"
    assert all(each in found.text for each in ("for 30 days", "Call 777", "SSO | No | Yes"))


async def test_a_class_that_only_styles_struck_out_text_strikes_nothing_out(site, memory):
    steps = [f"Step {n}: open the settings, choose Security and upload file {n}." for n in range(6)]
    site.pages["/a"] = (
        f"<body><article><h1>SSO</h1><p>{'This page is about signing in. ' * 12}</p>"
        f"<div class='prose [&_del]:line-through'><p>{'<p>'.join(steps)}</div></article>"
    )
    await Syncer(Settings(), memory).add_site(f"{site.url}/a", None)
    [found] = (await memory.docs.sections(f"{site.url}/a")).values()
    assert all(step in " ".join(each.text for each in found) for step in steps)
