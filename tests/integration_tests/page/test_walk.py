"""Two tabs click at random on a bad network, and must end up showing what is stored."""

import random
import re
from collections import Counter
from contextlib import suppress

from playwright.sync_api import Error, expect

from tests import endpoint
from tests.integration_tests.page.tab import squeezed

MOVES = 60  # for each of --rounds
CONTROLS = [
    "Stop",
    "Retry",
    "Withdraw",
    "Fold now",
    "Jump to the start",
    "Jump to the end",
    "Pin: ",
]


class Walk:
    def __init__(self, tabs, threads, seed):
        self.tabs, self.threads = tabs, threads
        self.dice, self.weather = random.Random(seed), random.Random(seed)
        self.meant = {}  # the thread that was on screen for each text
        self.taken_back, self.late, self.is_stormy = set(), [], True
        for tab in tabs:
            tab.page.route(re.compile(r"/threads(?!\.js)"), self.carry)

    def carry(self, route):
        luck = self.weather.random() if self.is_stormy else 1
        if luck < 0.08:
            route.abort()
        elif luck < 0.12:
            route.fulfill(status=self.weather.choice([429, 500, 503]), body="")
        elif luck < 0.2:
            self.late.append(route.continue_)
        elif luck < 0.3 and "/view?" in route.request.url:
            answer = route.fetch()
            self.late.append(lambda: route.fulfill(response=answer))
        else:
            route.continue_()

    def deliver(self):
        late, self.late = self.late, []
        self.weather.shuffle(late)
        for each in late:
            with suppress(Error):  # its tab may have been reloaded
                each()

    def text(self, tab):
        text = f"Message {len(self.meant)} of the walk."
        self.meant[text] = tab.thread
        return text

    def press(self, tab, label):
        """Clicks a control if it is there. Gives the text of the message that it belongs to."""
        script = """(label) => {
            const buttons = [...document.querySelectorAll("button")];
            const found = buttons.findLast((b) => (b.ariaLabel ?? b.textContent).startsWith(label));
            const text = found?.closest(".message")?.querySelector(".body").textContent;
            found?.click();
            return text;
        }"""
        return tab.page.evaluate(script, label)

    def move(self):
        tab, luck = self.dice.choice(self.tabs), self.dice.random()
        label, thread = self.dice.choice(CONTROLS), self.dice.choice(self.threads)
        if luck < 0.25:
            tab.type(self.text(tab))
        elif luck < 0.35:
            tab.page.evaluate("id => document.querySelector(`[href$='${id}']`)?.click()", thread)
        elif luck < 0.41:
            tab.page.reload()
        elif luck < 0.53:
            endpoint.held ^= {"reply" if luck < 0.5 else "summary"}
        elif luck < 0.6:
            self.press(tab, "Stop")
        elif luck < 0.7:
            if old := self.press(tab, "Edit message"):
                self.taken_back.add(old)
                tab.page.get_by_label("Corrected message").fill(self.text(tab))
                tab.page.keyboard.press("Enter")
        elif (text := self.press(tab, label)) and label == "Withdraw":
            self.taken_back.add(text)
        tab.page.wait_for_timeout(self.dice.choice([0, 50, 250]))
        if self.dice.random() < 0.5:
            self.deliver()


def test_a_random_walk_ends_with_the_stored_transcript(tab, other, server, client, start, request):
    threads = [start("The first."), start("The second.")]
    walk = Walk([tab.open(threads[0]), other.open(threads[0])], threads, request.config.option.seed)
    try:
        for _ in range(MOVES * request.config.option.rounds):
            walk.move()
    finally:
        endpoint.held.clear()
        walk.is_stormy = False
        walk.deliver()

    def is_idle():
        runs = (run for thread in threads for run in client.runs.list(thread, limit=1000))
        return all(run["status"] not in ("pending", "running") for run in runs)

    def visit(each, thread):
        each.look()
        each.link(thread).click()
        expect(each(".outgoing", re.compile("Sending|Waiting|confirmed"))).to_have_count(0)
        expect(each("#status")).to_be_empty()

    visits = [(each, thread) for thread in threads for each in walk.tabs]
    for each, thread in visits:  # a tab's own requests may still be on their way
        visit(each, thread)
    tab.until(is_idle)
    stored, unsent = {thread: server.transcript(thread) for thread in threads}, set()
    for each, thread in visits:
        visit(each, thread)
        expected = squeezed(stored[thread])[-100:]

        def is_true(each=each, expected=expected):
            shown = [text for text in each.screen if not text.startswith("(not stored) Message")]
            return squeezed(shown) == expected

        each.until(is_true)
        unsent |= set(each(".outgoing .body").all_text_contents())

    places = Counter((t, thread) for thread in threads for t in stored[thread] if t in walk.meant)
    assert set(places.values()) == {1} and set(places) <= walk.meant.items()
    heard = {text for text, _ in places}
    assert not heard & unsent
    assert walk.meant.keys() - walk.taken_back <= heard | unsent
