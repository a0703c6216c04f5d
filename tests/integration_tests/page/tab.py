"""A browser tab on the page, with a network that a test can slow down or cut."""

import re
from contextlib import contextmanager, suppress

from playwright.sync_api import Error, expect

from tests import endpoint

expect.set_options(timeout=30_000)
DESKTOP, PHONE = {"width": 1300, "height": 800}, {"width": 390, "height": 800}
# Each message on screen: its text, after any word on what has become of it.
_SCREEN = """() => [...document.querySelectorAll(".message")].map((row) =>
    (row.matches(".outgoing, [aria-busy]") ? "(not stored) " : "")
    + row.querySelector(".body").textContent)"""


@contextmanager
def holding(kind):
    """The model does not finish any "reply", or any "summary"."""
    endpoint.held.add(kind)
    try:
        yield
    finally:
        endpoint.held.discard(kind)


def squeezed(texts):
    """Markdown changes spacing and signs, and the scripted model repeats recalled lines."""
    return [re.sub(r"\W", "", text)[-40:] for text in texts]


class Tab:
    def __init__(self, browser, url, **options):
        self.page = browser.new_page(base_url=f"{url}/", **{"viewport": DESKTOP, **options})
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.on("dialog", lambda dialog: dialog.accept())
        self.draft = self.page.get_by_label("Message", exact=True)

    def __call__(self, selector, text=None):
        return self.page.locator(selector, has_text=text)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.page.unroute_all(behavior="ignoreErrors")
        self.page.context.close()
        assert self.errors == []

    def open(self, thread=None):
        self.page.goto(f"chat?thread={thread}" if thread else "chat")
        expect(self("#model")).not_to_be_empty()
        expect(self("#welcome", "Loading")).to_have_count(0)
        return self

    @property
    def thread(self):
        return self.page.evaluate("new URLSearchParams(location.search).get('thread')")

    def link(self, thread):
        return self(f"#threads a[href$='{thread}']")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def click(self, name):
        self.button(name).click()

    def type(self, text):
        self.draft.fill(text)
        self.draft.press("Enter")

    def say(self, *texts):
        for text in texts:
            self.type(text)
            expect(self(".assistant .markdown").last).to_contain_text(text[-6:])

    def look(self):
        """As when the user comes back to the tab."""
        self.page.evaluate("dispatchEvent(new Event('focus'))")

    @property
    def screen(self):
        return self.page.evaluate(_SCREEN)

    def until(self, condition):
        for _ in range(600):
            if found := condition():
                return found
            self.page.wait_for_timeout(50)
        raise AssertionError(f"Never so. On screen: {self.screen}")

    def shows(self, *texts):
        with suppress(AssertionError):
            self.until(lambda: squeezed(self.screen) == squeezed(texts))
        assert squeezed(self.screen) == squeezed(texts)

    def edit_and_pin(self):
        self.click("Edit")
        expect(self("#summary-text")).to_be_focused()
        self("#summary-text").fill("## Facts\n- The order is late. [t1]")
        self.click("Save")
        self.click("Pin: The order is late.")
        expect(self("#summary h3")).to_have_text(["Pinned"])

    @contextmanager
    def failing(self, pattern, status=None, *, arrives=False):
        """Requests get `status`, or no answer. One that `arrives` is carried out all the same."""

        def fail(route):
            if arrives:
                route.fetch()
            route.fulfill(status=status, body="") if status else route.abort()

        self.page.route(matching := re.compile(pattern), fail)
        yield
        self.page.unroute(matching, fail)

    @contextmanager
    def delaying(self, pattern):
        """The server answers at once, and the tab hears it at the end, newest first."""
        answers, over = [], []

        def keep(route):
            if over:
                return route.fallback()
            answer = route.fetch()
            route.fulfill(response=answer) if over else answers.append((route, answer))

        self.page.route(re.compile(pattern), keep)
        yield answers
        over.append(True)
        for route, answer in reversed(answers):
            with suppress(Error):  # the tab may have been reloaded
                route.fulfill(response=answer)
