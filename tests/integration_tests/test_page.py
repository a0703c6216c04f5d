"""The page in headless Chromium, against a real server."""

import pytest
from playwright.sync_api import expect

from tests import services
from tests.integration_tests.conftest import say

expect.set_options(timeout=30_000)


@pytest.fixture
def page(browser, server):
    page, errors = (
        browser.new_page(base_url=server.url, viewport={"width": 1300, "height": 800}),
        [],
    )
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert errors == []


def send(page, *texts):
    for text in texts:
        page.get_by_label("Message", exact=True).fill(text)
        page.keyboard.press("Enter")
        expect(page.locator(".assistant .markdown").last).to_contain_text(text[-6:])


def test_chat_through_a_summary_then_edit_pin_and_reload(page):
    page.goto("/chat")
    send(page, "My order is AB-1234.", "Line two.", "Line three.", "Line four.")
    expect(page.locator("#summary")).to_contain_text("My order is AB-1234.")
    expect(page.locator("#fold")).to_contain_text("6 messages")

    page.get_by_role("button", name="Edit").click()
    expect(page.locator("#summary-text")).to_be_focused()
    page.locator("#summary-text").fill("## Facts\n- The order is late. [t1]")
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_label("Pin: The order is late.").click()
    expect(page.locator("#summary h3")).to_have_text(["Pinned"])
    send(page, "What is my order?")

    page.reload()
    expect(page.locator(".message")).to_have_count(10)
    expect(page.locator("#summary")).to_contain_text("The order is late.")
    expect(page.locator("#recalled")).to_contain_text("AB-1234")
    expect(page.locator("#meter")).to_contain_text("of 4,000 tokens")
    expect(page.locator("#usage")).to_contain_text("the whole history")
    expect(page.locator("#plot polyline")).to_have_count(2)
    expect(page.locator("#audit summary")).to_have_text(
        ["Edited by a person", "Summary 1, to t3 · turns"]
    )
    expect(page.locator("#threads [aria-current]")).to_have_text("My order is AB-1234.")
    page.get_by_role("button", name="Handoff").click()
    expect(page.locator("#ticket")).to_contain_text("up to turn 5")


def test_a_review_survives_a_reload(page, client, thread):
    say(
        client,
        thread,
        "One.",
        "Two.",
        context={"summarize_after_turns": 2, "review_summaries": True},
    )
    page.goto(f"/chat?thread={thread}")
    page.reload()
    expect(page.locator("#review-changes")).to_have_text("+ Said: One. [t1]")
    page.locator("#review-text").fill("Reviewed by hand.")
    page.get_by_role("button", name="Save my version").click()
    expect(page.locator("#summary")).to_contain_text("Reviewed by hand.")
    expect(page.locator("#review")).to_be_hidden()


def test_a_citation_leads_to_a_message_that_is_not_loaded(page, client, thread):
    lines = [{"role": ("user", "assistant")[n % 2], "content": f"Line {n}"} for n in range(300)]
    client.runs.wait(thread, "chatbot", input={"messages": lines, "summarize_now": True})
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"/chat?thread={thread}")
    expect(page.locator(".message")).to_have_count(100)
    page.get_by_role("button", name="Memory").click()
    page.locator("#summary").get_by_role("button", name="t3", exact=True).click()
    expect(page.locator(".cited .body").first).to_have_text("Line 4")
    expect(page.locator(".cited").first).to_be_in_viewport()
    page.get_by_role("button", name="Show earlier messages").click()
    expect(page.locator(".message")).to_have_count(104)


def test_markup_stays_text(page, server):
    markup = "<img src=x onerror=alert(1)> ![a](/ok) [b](javascript:alert(1)) **bold** the end"
    assert "default-src 'none'" in page.goto("/chat").headers["content-security-policy"]
    send(page, markup, "Line two.")
    page.get_by_role("button", name="Fold now").click()
    expect(page.locator("#summary")).to_contain_text("<img src=x")
    expect(page.locator(".user .body").first).to_have_text(markup)
    expect(page.locator(".assistant strong")).to_have_text("bold")
    expect(page.locator("img, a[href^=javascript]")).to_have_count(1)  # the logo


def test_two_pages_that_send_at_once_lose_neither(page, browser, server, thread):
    other = browser.new_page(base_url=server.url)
    for tab, text in ((page, "From one."), (other, "From two.")):
        tab.goto(f"/chat?thread={thread}")
        tab.get_by_label("Message", exact=True).fill(text)
    for tab in (page, other):
        tab.keyboard.press("Enter")
    for tab, text in ((page, "From one."), (other, "From two.")):
        expect(tab.locator(".assistant .markdown", has_text=text)).to_be_visible()
    other.close()
    assert sorted(server.transcript(thread)[::2]) == ["From one.", "From two."]


def test_a_message_that_is_queued_at_a_crash_returns_to_the_draft(browser, tmp_path, model_env):
    with services.Server(tmp_path, model_env) as server, server.client() as client:
        thread = client.threads.create()["thread_id"]
        client.runs.create(thread, "chatbot", input={"messages": "STALL"}, stream_mode="messages")
        page = browser.new_page()
        page.goto(f"{server.url}/chat?thread={thread}")
        page.get_by_label("Message", exact=True).fill("Queued.")
        page.keyboard.press("Enter")
        expect(page.locator(".user", has_text="Queued.")).to_contain_text("Sending…")
    expect(page.get_by_label("Message", exact=True)).to_have_value("Queued.")
    expect(page.locator(".user", has_text="Queued.")).to_have_count(0)
    page.close()


def test_an_error_or_stop_keeps_the_draft(page):
    page.goto("/chat")
    draft = page.get_by_label("Message", exact=True)
    draft.fill("FAIL now")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("failed")
    expect(draft).to_have_value("FAIL now")

    draft.fill("STALL now")
    page.keyboard.press("Enter")
    expect(page.locator("[aria-busy]")).to_contain_text("You said: STALL")
    page.get_by_role("button", name="Stop").click()
    expect(draft).to_have_value("STALL now")
    send(page, "Carry on.")
