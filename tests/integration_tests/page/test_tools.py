"""The page's controls for search, forgetting and import."""

from uuid import uuid4

from playwright.sync_api import expect


def test_forgetting_is_previewed_and_then_reaches_every_tab(tab, other, server, start):
    thread = start("My code word is Zanzibar.", "Bye.", fold=True)
    other.open(thread)
    tab.open(thread).click("More: Said: My code word is Zanzibar.")
    tab.click("Forget: Said: My code word is Zanzibar.")
    tab("#forget-text").fill("Zanzibar")
    expect(tab.button("Erase for good")).to_be_disabled()
    tab.click("Preview")
    expect(tab("#forgetting .items")).to_contain_text("My code word is Zanzibar.")
    assert "Zanzibar" in server.transcript(thread)[0]
    tab("#forget-text").fill("code word is Zanzibar")
    expect(tab.button("Erase for good")).to_be_disabled()
    tab.click("Preview")
    tab.click("Erase for good")
    expect(tab("#forgetting")).to_contain_text("Erased from")
    tab.click("Close")
    other.look()
    for each in (tab, other):
        expect(each("#audit")).to_contain_text("Erased from")
        expect(each("body")).not_to_contain_text("Zanzibar")
        assert "Zanzibar" not in each.page.title() + each.page.evaluate(
            "JSON.stringify(sessionStorage)"
        )


def test_an_import_is_previewed_and_asks_what_it_cannot_tell(tab, server):
    order = uuid4().hex
    lines = f"[01/02/2026 09:00] Sam: Hello.\n[01/02/2026 09:01] Lee: Where is {order}?\n"
    tab.open().click("Import")
    file = {"name": "chat.txt", "mimeType": "text/plain", "buffer": lines.encode()}
    tab.page.get_by_label("File", exact=True).set_input_files(file)
    expect(tab("#importing .warning")).to_contain_text("choose under “Speakers and dates”")
    tab("#importing summary").click()
    tab.page.get_by_label("A date such as").select_option("true")
    tab.page.get_by_label("Customers' names").fill("Lee")
    tab.click("Preview")
    expect(tab("#import-preview")).to_contain_text("2026-02-01")
    expect(tab("#import-preview")).to_contain_text("Lee: user")
    assert order not in server.get("").text
    tab("#importing").get_by_role("button", name="Import").click()
    tab.shows("Hello.", f"Where is {order}?")
    expect(tab(".user .who").first).to_contain_text("Lee")
    expect(tab("#threads [aria-current]")).to_be_visible()


def test_search_leads_to_the_line_and_shows_only_the_last_answer(tab, start):
    lines = [f"Line {n}" for n in range(70)]
    start(*lines[:3], "The quokka enclosure leaks.", *lines[3:], fold=True)
    start("The wombat has escaped.")
    search = tab.open().page.get_by_label("Search threads")
    with tab.delaying("q=wombat") as late:
        search.fill("wombat")
        tab.until(lambda: late)
        search.fill("quokka")
        expect(tab("#results a").first).to_contain_text("quokka enclosure")
    tab("#results a").first.click()
    expect(tab(".cited .body").first).to_have_text("The quokka enclosure leaks.")
    expect(tab(".cited").first).to_be_in_viewport()
    expect(tab("#results a").first).to_contain_text("quokka enclosure")


def test_what_is_hidden_on_request_can_be_brought_back(tab, start):
    tab.open(start("My divorce is final.", "Bye.", fold=True)).say("Please forget my divorce.")
    expect(tab("#hidden")).to_contain_text("My divorce is final.")
    expect(tab("#summary")).not_to_contain_text("divorce")
    tab("#hidden button", "Undo").first.click()
    expect(tab("#summary")).to_contain_text("Said: My divorce is final.")
    expect(tab("#hidden")).to_have_count(0)


def test_recalled_lines_are_whole_and_stay_through_a_fold(tab, start):
    long = (
        "The order AB-1234 was left with the neighbour at number nine, who has since gone abroad."
    )
    tab.open(start("It rains.", long, "Bye.", fold=True)).say("Who has the order AB-1234?")
    expect(tab("#recalled .said").first).to_have_text(long)
    tab.click("Fold now")
    expect(tab("#fold")).to_contain_text("6 messages")
    expect(tab("#recalled .said").first).to_have_text(long)
