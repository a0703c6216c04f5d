"""Messages on the page, in headless Chromium against a real server."""

from playwright.sync_api import expect

from tests import endpoint
from tests.integration_tests.conftest import echoed
from tests.integration_tests.page.tab import holding


def test_chat_through_a_summary_then_edit_pin_and_reload(tab):
    tab.open().say("My order is AB-1234.", "Line two.", "Line three.", "Line four.")
    expect(tab("#summary")).to_contain_text("My order is AB-1234.")
    expect(tab("#fold")).to_contain_text("6 messages")
    tab.edit_and_pin()
    tab.say("What is my order?")

    tab.page.reload()
    expect(tab(".message")).to_have_count(10)
    expect(tab("#summary")).to_contain_text("The order is late.")
    expect(tab("#recalled")).to_contain_text("AB-1234")
    expect(tab("#meter")).to_contain_text("of 4,000 tokens")
    expect(tab("#usage")).to_contain_text("the whole history")
    expect(tab("#plot polyline")).to_have_count(2)
    expect(tab("#audit summary")).to_contain_text(["Edited", "Edited", "Summary 1, t1–t3"])
    expect(tab("#threads [aria-current]")).to_have_text("My order is AB-1234.")
    expect(tab("#threads li:has([aria-current]) time")).to_be_visible()
    expect(tab.page).to_have_title("My order is AB-1234. · Longthread")


def test_a_stopped_message_stays_and_its_correction_replaces_it(tab, server):
    with holding("reply"):
        tab.open().type("refund 500")
        expect(tab("[aria-busy]")).to_contain_text("You said: refund 500")
        tab.click("Stop")
        expect(tab(".choices button")).to_have_text(["Retry", "Edit", "Withdraw"])
    tab.shows("refund 500")
    expect(tab.draft).to_have_value("")
    tab.click("Edit message")
    tab.page.get_by_label("Corrected message").fill("refund 50")
    tab.page.keyboard.press("Enter")
    tab.shows(*echoed("refund 50"))
    assert server.transcript(tab.thread) == echoed("refund 50")
    assert "refund 500" not in str(endpoint.requests[-1])
    expect(tab("#threads [aria-current]")).to_have_text("refund 50")
    expect(tab.draft).to_be_focused()


def test_correcting_a_message_that_only_looked_unsent_replaces_it_too(tab, server, start):
    tab.open(thread := start("One."))
    with holding("reply"):
        with tab.failing(r"/view\?"):
            tab.type("refund 500")
            tab.until(lambda: "refund 500" in server.transcript(thread))
            tab.page.reload()
            expect(tab(".outgoing")).to_contain_text("Not confirmed")
            tab.click("Edit message")
        tab.page.get_by_label("Corrected message").fill("refund 50")
        tab.page.keyboard.press("Enter")
        tab.until(lambda: server.transcript(thread)[-1] == "refund 50")
    tab.shows("One.", "Noted.", *echoed("refund 50"))


def test_a_failure_is_named_after_a_reload_and_the_message_can_be_withdrawn(tab, server, start):
    tab.open(thread := start("One.")).type("FAIL now")
    expect(tab(".failure")).to_contain_text("openai:echo failed")
    tab.page.reload()
    expect(tab(".failure")).to_contain_text("openai:echo failed")
    expect(tab(".failure")).not_to_contain_text("Error")
    tab.click("Withdraw")
    tab.shows("One.", "Noted.")
    assert server.transcript(thread) == ["One.", "Noted."]


def test_each_way_of_sending_twice_stores_the_message_once(tab, other, server):
    with tab.failing("runs/stream", 429):
        tab.open().type("Refused.")
        expect(tab(".outgoing")).to_contain_text("Too many requests")
    tab.page.reload()
    expect(tab(".outgoing")).to_contain_text("Not sent")
    tab.button("Retry").dblclick()
    tab.shows(*echoed("Refused."))

    with holding("reply"):
        tab.draft.fill("Twice.")
        tab.button("Send").dblclick()
        expect(tab("[aria-busy]")).to_contain_text("You said: Twice.")
        other.open(tab.thread).click("Stop")
        expect(other.button("Retry")).to_be_visible()
    with other.failing(r"/view\?"):  # it does not hear that the first tab has asked again
        tab.click("Retry")
        tab.shows(*echoed("Refused.", "Twice."))
        other.click("Retry")
    with tab.failing("runs/stream", arrives=True):
        tab.type("Unheard.")
        tab.shows(*echoed("Refused.", "Twice.", "Unheard."))
    expect(tab.page.get_by_role("alert")).to_have_count(0)
    assert server.transcript(tab.thread) == echoed("Refused.", "Twice.", "Unheard.")


def test_other_threads_are_usable_during_a_reply(tab, server, start):
    first, second, doomed = start("First."), start("Second."), start("Doomed.")
    with holding("reply"):
        tab.open(first).type("Slow one.")
        expect(tab("[aria-busy]")).to_contain_text("You said: Slow one.")
        tab.draft.fill("Draft one.")
        tab(f"#threads li:has([href$='{doomed}']) button").click()
        expect(tab.link(doomed)).to_have_count(0)
        tab.link(second).click()
        expect(tab.draft).to_have_value("")
        tab.type("Slow two.")
        expect(tab("[aria-busy]")).to_contain_text("You said: Slow two.")
        tab.draft.fill("Draft two.")
    tab.shows("Second.", "Noted.", *echoed("Slow two."))
    expect(tab.draft).to_have_value("Draft two.")
    tab.link(first).click()
    tab.shows("First.", "Noted.", *echoed("Slow one."))
    expect(tab.draft).to_have_value("Draft one.")
    assert server.get(f"/{doomed}/memory").status_code == 404


def test_a_late_answer_never_draws_over_another_thread(tab, start):
    first, second = start("First."), start("Second.")
    tab.open()
    with tab.delaying(f"{first}/view") as answers:
        tab.link(first).click()
        tab.until(lambda: answers)
        tab.link(second).click()
        tab.shows("Second.", "Noted.")
    tab.say("Here.")
    tab.shows("Second.", "Noted.", *echoed("Here."))


def test_a_reload_and_a_second_tab_follow_a_reply_and_a_summary(tab, other, server, start):
    thread = start("One.", "Two.")
    other.open(thread)
    with holding("reply"):
        tab.open(thread).type("A message that is long enough to be answered in two pieces.")
        expect(tab("[aria-busy]")).to_contain_text("You said: A message")
        tab.page.reload()
        for each in (tab, other):
            expect(each("[aria-busy]")).to_be_visible()
            expect(each("#status")).to_have_text("Replying…")
        other.type("Meanwhile.")
        expect(other(".outgoing")).to_contain_text("Waiting its turn")
        other.page.reload()
    for each in (tab, other):
        expect(each(".assistant .markdown").last).to_contain_text("Meanwhile.")
        each.shows(*server.transcript(thread))
    with holding("summary"):
        other.click("Fold now")
        expect(other("#status")).to_contain_text("Summarizing")
        other.page.reload()
        tab.look()
        for each in (tab, other):
            expect(each("#status")).to_contain_text("Summarizing")
    for each in (tab, other):
        expect(each("#summary")).to_contain_text("Said: One.")
        expect(each("#status")).to_be_empty()


def test_a_message_does_not_wait_for_the_summary_before_it(tab):
    with holding("summary"):
        tab.open().say("Line one.", "Line two.", "Line three.", "Line four.")
        expect(tab("#status")).to_contain_text("Summarizing")
        tab.say("Line five.")
    expect(tab("#summary")).to_contain_text("Said: Line one.")


def test_a_thread_that_another_tab_deletes_takes_no_message(tab, client, start):
    tab.open(thread := start("One.")).draft.fill("Still typed.")
    client.threads.delete(thread)
    tab.look()
    expect(tab.page.get_by_role("alert")).to_contain_text("no such thread")
    tab.draft.press("Enter")
    expect(tab(".notice")).to_contain_text("This thread is gone")
    expect(tab.draft).to_have_value("Still typed.")
    tab.shows()
