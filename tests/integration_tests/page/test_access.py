"""A server with keys, under a prefix, that goes down."""

import pytest
from playwright.sync_api import expect

from tests import services
from tests.integration_tests.conftest import echoed
from tests.integration_tests.page.tab import holding
from tests.integration_tests.test_auth import ANN, BOB


@pytest.fixture(scope="module")
def server(tmp_path_factory, model_env):
    env = {**model_env, "LONGTHREAD_API_KEYS": f"ann:{ANN},bob:{BOB}", "MOUNT_PREFIX": "/desk"}
    server = services.Server(tmp_path_factory.mktemp("access"), env)
    server.url += "/desk"
    with server:
        yield server


def sign_in(tab, key):
    tab.page.get_by_label("API key or JWT").fill(key)
    tab.page.keyboard.press("Enter")


def test_a_wrong_key_a_revoked_one_and_signing_out(tab):
    tab.page.goto("chat")
    sign_in(tab, "a-wrong-key")
    expect(tab.page.get_by_role("alert")).to_contain_text("did not accept that key")
    sign_in(tab, ANN)
    expect(tab("#user")).to_contain_text("Signed in as ann")
    tab.say("Ann's words.")
    tab.click("Add")
    tab.page.keyboard.type("Be brief.\n")
    expect(tab("#audit")).to_contain_text("Edited by ann, at t1")

    tab.draft.fill("Half typed")
    revoked = {"authorization": "Bearer revoked"}
    tab.page.route("**/view?*", lambda route: route.continue_(headers=revoked), times=1)
    tab.look()
    expect(tab.page.get_by_role("alert")).to_contain_text("no longer accepted")
    sign_in(tab, ANN)
    expect(tab.draft).to_have_value("Half typed")

    tab.click("Sign out")
    sign_in(tab, BOB)
    expect(tab("#user")).to_contain_text("Signed in as bob")
    expect(tab("body")).not_to_contain_text("Ann's")
    assert "Half typed" not in tab.page.evaluate("JSON.stringify(sessionStorage)")


def test_after_a_crash_a_message_goes_to_the_thread_on_screen(tab, server):
    tab.page.goto("chat")
    sign_in(tab, ANN)
    tab.say("The first.")
    first = tab.thread
    tab("#new").click()
    tab.say("The second.")
    second = tab.thread
    tab.page.reload()
    with holding("reply"):
        tab.type("Cut short.")
        expect(tab("[aria-busy]")).to_contain_text("You said")
        tab.type("Queued.")
        expect(tab(".outgoing")).to_contain_text("Waiting its turn")
        server.kill()
    expect(tab(".outgoing")).to_contain_text("Not confirmed")
    tab.link(first).click()
    expect(tab.page.get_by_role("alert")).to_contain_text("Could not reach the server")
    tab.shows()
    server.restart(forgetting=True)
    tab.type("For the first.")
    tab.shows(*echoed("The first.", "For the first."))
    assert server.transcript(first, ANN) == echoed("The first.", "For the first.")

    tab.link(second).click()
    expect(tab(".outgoing")).to_contain_text("Not sent")
    tab(".outgoing").get_by_text("Retry").click()
    tab.shows(*echoed("The second."), "Cut short.", *echoed("Queued."))
    assert server.transcript(second, ANN) == [
        *echoed("The second."),
        "Cut short.",
        *echoed("Queued."),
    ]
