"""Scrolling, layout and the keyboard."""

import pytest
from playwright.sync_api import expect

from tests.integration_tests.page.tab import PHONE, holding


@pytest.fixture
def long(start):
    return start(*(f"Line {n}" for n in range(1, 151)), fold=True)


def test_the_place_is_kept_and_each_message_is_there_once(tab, start, long):
    short = start("Short.")
    tab.open(long)
    with holding("reply"):
        tab.type("A message that is long enough to be answered in two pieces.")
        expect(tab("[aria-busy]")).to_be_in_viewport()
        tab("#earlier").scroll_into_view_if_needed()
        place = (mark := tab(".user", "Line 102")).bounding_box()
    expect(tab(".assistant .markdown").last).to_contain_text("two pieces.")
    tab.click("Fold now")
    expect(tab("#fold")).to_contain_text("300 messages")
    assert mark.bounding_box() == place

    with tab.delaying(r"/view\?"):
        tab("#earlier").dblclick()
    expect(tab(".message")).to_have_count(202)
    assert tab.screen[:-2:2] == [f"Line {n}" for n in range(51, 151)]
    assert abs(mark.bounding_box()["y"] - place["y"]) < 2
    with tab.delaying(f"{long}/view") as late:
        tab("#earlier").click()
        tab.until(lambda: late)
        tab.link(short).click()
    tab.say("Still here.")
    assert len(tab.screen) == 4


def test_citations_and_jumps_reach_messages_that_are_not_loaded(tab, long):
    tab.page.set_viewport_size(PHONE)
    tab.open(long).click("Memory")
    tab("#summary").get_by_role("button", name="t3", exact=True).click()
    expect(tab(".cited .body").first).to_have_text("Line 3")
    expect(tab(".cited").first).to_be_in_viewport()
    tab.click("Show earlier messages")
    expect(tab(".message")).to_have_count(104)
    tab.click("Show later messages")
    expect(tab(".message")).to_have_count(204)
    tab.click("Jump to the end")
    expect(tab(".user", "Line 150")).to_be_in_viewport()
    tab.click("Jump to the start")
    expect(tab(".message").first).to_be_focused()
    assert tab.screen[0] == "Line 1"
    with tab.delaying(r"/view\?"):
        tab.click("Jump to the start")
        tab.draft.fill("Typing")
    tab.page.keyboard.type(" on", delay=100)
    expect(tab.draft).to_have_value("Typing on")
    tab.say("Back at the end.")
    expect(tab(".message").last).to_be_in_viewport()


def test_tables_right_to_left_text_headings_and_quotes(tab, client, thread):
    cells = ["Confirmation"] * 9
    table = "\n".join("|".join(row) for row in (cells, ["-"] * 9, cells))
    reply = f"### Next steps\n\n> Quoted\n\n{table}\n\nשלום, ההזמנה AB-12 נשלחה.\n\n- אחת"
    said = [("user", "أين طلبي AB-12؟"), ("assistant", reply)]
    client.runs.wait(thread, "chatbot", input={"messages": said})
    tab.page.set_viewport_size(PHONE)
    tab.open(thread)
    assert tab("table").evaluate("table => table.scrollWidth > 2 * table.clientWidth")
    assert tab("td").first.bounding_box()["height"] < 40
    assert tab("#scroller").evaluate("all => all.scrollWidth === all.clientWidth")
    for selector in (".user .body", ".markdown > p", ".markdown ul"):
        expect(tab(selector)).to_have_css("direction", "rtl")
    expect(tab(".markdown h3")).to_have_css("text-transform", "none")
    expect(tab(".markdown h3")).to_have_css("font-size", "15px")
    expect(tab("blockquote")).to_have_css("border-left-width", "3px")


def test_markup_stays_text(tab):
    markup = "<img src=x onerror=alert(1)> ![a](/ok) [b](javascript:alert(1)) **bold** the end"
    assert "default-src 'none'" in tab.page.goto("chat").headers["content-security-policy"]
    tab.say(markup, "Line two.")
    tab.click("Fold now")
    expect(tab("#summary")).to_contain_text("<img src=x")
    expect(tab(".user .body").first).to_have_text(markup)
    expect(tab(".assistant strong")).to_have_text("bold")
    tab.click("Handoff")
    expect(tab("#ticket-text")).to_contain_text("<img src=x")
    expect(tab("img, a[href^=javascript]")).to_have_count(1)  # the logo


def test_the_keyboard_path_is_short_and_an_off_control_says_why(tab, start):
    older, newer = start("Older."), start("Newer.")
    keys = tab.open().page.keyboard
    expect(tab.draft).to_be_focused()
    tab("#handoff").press("Enter")
    expect(tab(".notice")).to_contain_text("Send a message first.")
    keys.press("Control+k")
    keys.press("ArrowDown")
    expect(tab.link(newer)).to_be_focused()
    keys.press("ArrowDown")
    keys.press("Enter")
    tab.shows("Older.", "Noted.")
    expect(tab.draft).to_be_focused()
    tab.link(older).focus()
    for _ in range(3):  # Delete, the transcript, the message box
        keys.press("Tab")
    expect(tab.draft).to_be_focused()


def test_the_open_thread_is_listed_however_old(tab, start):
    old, _ = start("An old one."), start("A new one.")

    def only_the_newest(route):
        route.continue_(url=route.request.url.replace("limit=100", "limit=1"))

    tab.page.route("**/longthread/threads?*", only_the_newest)
    expect(tab.open(old)("#threads a")).to_have_text(["An old one.", "A new one."])
