"""The page's summary, review, audit and handoff."""

import pytest
from playwright.sync_api import expect

from tests.integration_tests.page.tab import Tab, holding


@pytest.fixture
def summary(server):
    return lambda thread: server.get(f"/{thread}/memory").json()["summary"]


def correct(tab, old, new):
    tab.click(f"More: {old}")
    tab.click(f"Correct: {old}")
    tab.page.get_by_label("Item", exact=True).fill(new)
    tab.page.keyboard.press("Enter")
    expect(tab("#summary .text", new)).to_be_visible()


def test_each_item_can_be_changed_without_markdown(tab, start, summary):
    tab.open(thread := start("Ship to Leeds.", "It is blue.", "Bye.", fold=True))
    tab.click("Add")
    tab.page.keyboard.type("Call first.")
    tab.page.get_by_label("Section").select_option("Action items")
    tab.click("Save")
    expect(tab("#summary h3")).to_have_text(["Facts", "Action items"])
    correct(tab, "Said: Ship to Leeds.", "Ship to York.")
    tab.button("Pin: Said: It is blue.").dblclick()
    tab.click("Unpin: Said: It is blue.")
    expect(tab("#summary h3")).to_have_text(["Facts", "Action items"])
    tab.click("More: Call first.")
    tab.click("Delete: Call first.")
    expect(tab("#summary h3")).to_have_text(["Facts"])
    expect(tab("aside :focus")).to_be_visible()
    assert summary(thread) == "## Facts\n- Ship to York. [t1] (edited)\n- Said: It is blue. [t2]"
    expect(tab("#audit summary", "Edited by a person, at t3")).to_have_count(5)


def test_an_edit_outlives_a_cut_and_a_reload_and_is_merged(tab, other, start, summary):
    tab.open(thread := start("One.", "Two.", fold=True)).click("Edit")
    typed = "## Facts\n- The first, corrected. [t1]"
    tab("#summary-text").fill(typed)
    with tab.failing("/summary$"):
        tab.click("Save")
        expect(tab.page.get_by_role("alert")).to_contain_text("Could not reach the server")
    tab.draft.fill("Half a message")
    other.open(thread).say("Line three.")
    other.click("Fold now")
    expect(other("#summary")).to_contain_text("Said: Two.")
    tab.page.reload()
    expect(tab("#summary-text")).to_have_value(typed)
    expect(tab.draft).to_have_value("Half a message")
    tab.click("Save")
    expect(tab("#summary-text")).to_have_count(0)
    assert summary(thread) == f"{typed}\n- Said: Two. [t2]"


def test_a_stale_tab_cannot_pin_a_corrected_mistake(tab, other, start, summary):
    tab.open(thread := start("Ship to Leeds.", "Bye.", fold=True))
    with tab.delaying(r"/view\?"):
        correct(other.open(thread), "Said: Ship to Leeds.", "Ship to York.")
        with tab.page.expect_response("**/items"):
            tab.click("Pin: Said: Ship to Leeds.")
    expect(tab.page.get_by_role("alert")).to_contain_text("This has changed")
    expect(tab("#summary")).to_contain_text("Ship to York.")
    assert "Leeds" not in summary(thread)


def test_pin_edit_and_fold_wait_for_a_reply_and_a_summary(tab, server, start, summary):
    tab.open(thread := start("One.", "Two.", fold=True))
    with holding("summary"):
        with holding("reply"):
            tab.type("Line three.")
            expect(tab("[aria-busy]")).to_contain_text("You said")
            tab.click("Pin: Said: One.")
            expect(tab("#status")).to_contain_text("waiting for the reply")
            tab.click("Fold now")
            expect(tab("#summarize")).to_have_attribute("title", "A summary is under way.")
        expect(tab(".assistant .markdown").last).to_contain_text("Line three.")
        tab.click("Edit")
        tab("#summary-text").fill(f"Typed.\n{tab('#summary-text').input_value()}")
        tab.click("Save")
        expect(tab("#status")).to_contain_text("waiting for the summary")
    expect(tab("#summary h3")).to_have_text(["Notes", "Pinned", "Facts"])
    assert summary(thread) == "Typed.\n## Pinned\n- Said: One. [t1]\n## Facts\n- Said: Two. [t2]"
    expect(tab.page.get_by_role("alert")).to_have_count(0)


def test_a_review_outlives_a_reload_and_a_pin(tab, other, thread, reviewed, summary):
    tab.open(thread).page.reload()
    expect(tab("#review-changes")).to_have_text("+ Said: One. [t1]")
    other.open(thread).click("Add")
    other.page.keyboard.type("Be brief.\n")
    expect(other("#review-text")).to_have_value(
        "## Pinned\n- Be brief.\n## Facts\n- Said: One. [t1]"
    )
    tab.look()
    tab.click("Show the new proposal")
    tab("#review-text").fill("Reviewed.")
    tab.page.reload()
    tab.click("Save my version")
    other.look()
    for each in (tab, other):
        expect(each("#summary")).to_contain_text("Reviewed.")
        expect(each("#review")).to_have_count(0)


def test_the_server_refuses_the_approval_of_a_changed_proposal(tab, thread, reviewed, summary):
    tab.open(thread)
    approvals = []
    tab.page.route("**/runs/stream", lambda route: approvals.append(route), times=1)
    tab.click("Approve")
    tab.until(lambda: approvals)
    reviewed("Three.")
    approvals[0].continue_()
    expect(tab("#alerts")).to_contain_text("This has changed")
    expect(tab.button("Approve")).to_be_disabled()
    assert summary(thread) == ""
    tab.click("Show the new proposal")
    proposed = tab("#review-text").input_value()
    tab.click("Approve")
    expect(tab("#audit")).to_contain_text("approved by a person")
    assert summary(thread) == proposed


def test_a_rejection_is_plain_in_the_audit_and_the_ticket(tab, thread, reviewed):
    reviewed("Three.")
    tab.open(thread).click("Reject")
    expect(tab("#audit summary")).to_contain_text("rejected by a person")
    expect(tab("#audit summary time")).to_be_visible()
    tab("#audit summary").click()
    expect(tab("#audit")).to_contain_text("None of this was committed.")
    tab.click("Handoff")
    expect(tab("#ticket")).to_contain_text("was rejected")
    expect(tab("#ticket")).not_to_contain_text("Said: One.")


def test_a_ticket_is_only_ever_that_of_its_thread(browser, server, start):
    ann, bob = start("Ann wants a refund."), start("Bob wants a repair.")
    with Tab(browser, server.url, permissions=["clipboard-read", "clipboard-write"]) as tab:
        # As without HTTPS. The test keeps the clipboard for itself.
        hide = "window.board = navigator.clipboard; delete Navigator.prototype.clipboard"
        tab.page.add_init_script(hide)
        tab.open(ann).click("Handoff")
        expect(tab("#ticket-text")).to_contain_text("Ann wants")
        tab.click("Close")
        expect(tab.button("Handoff")).to_be_focused()
        with tab.delaying(f"{ann}/ticket") as late:
            tab.click("Handoff")
            tab.until(lambda: late)
            tab.page.keyboard.press("Escape")
            tab.link(bob).click()
            with holding("summary"):
                tab.click("Handoff")
                expect(tab("#dialog-title")).to_have_text("Handoff: Bob wants a repair.")
                expect(tab.button("Copy as Markdown")).to_be_disabled()
            expect(tab("#ticket-text")).to_contain_text("Bob wants")
        tab.click("Copy as Markdown")
        expect(tab("#ticket [role=status]")).to_have_text("Copied.")
        copied = tab.page.evaluate("board.readText()")
        with tab.page.expect_download() as download:
            tab.click("Save as a file")
        assert download.value.path().read_text() == copied
        assert bob in copied and "Ann" not in copied
