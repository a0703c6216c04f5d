// Draws the page from its state, and keeps the reader's place and the keyboard's focus.

import { app } from "../state/app.js";
import { render } from "../vendor/preact.mjs";
import { Page } from "./page.js";
import { html } from "./parts.js";

const NEAR = 30; // pixels from the end, within which the transcript follows it
const $ = (selector) => document.querySelector(selector);
let wasAtEnd = true;

/** Returns what puts the transcript back where it is now. */
function place() {
  const scroller = $("#scroller");
  // On a narrow screen it may be hidden, and has no size.
  if (scroller?.clientHeight)
    wasAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < NEAR;
  const follows = wasAtEnd && !$("#later");
  const top = scroller?.getBoundingClientRect().top;
  const anchor = follows
    ? null
    : [...document.querySelectorAll(".message")].find((row) => row.getBoundingClientRect().bottom > top);
  const before = anchor?.getBoundingClientRect().top;
  return (now) => {
    if (anchor?.isConnected) now.scrollTop += anchor.getBoundingClientRect().top - before;
    else if (follows) now.scrollTop = now.scrollHeight;
  };
}

function go(thread, scroller) {
  const { goTo } = thread;
  if (goTo === "end") scroller.scrollTop = scroller.scrollHeight;
  if (!thread.isSettled) return;
  thread.goTo = undefined;
  if (goTo === "end") return;
  const row = $(goTo === "start" ? ".message" : `.message[data-turn="${goTo}"]`);
  row?.scrollIntoView({ block: "center" });
  // On a slow network the user may be typing by now.
  if (!document.activeElement.matches("textarea, input")) row?.focus({ preventScroll: true });
}

/** Returns what gives the focus a new home, if its element goes: the nearest `data-focus` names it. */
function focus() {
  const [element, homes] = [document.activeElement, []];
  for (let part = element; (part = part?.closest("[data-focus]")); part = part.parentElement)
    homes.push([part, part.dataset.focus]);
  return () => {
    if (document.activeElement !== document.body) return;
    const found = homes
      .filter(([part]) => part.isConnected)
      .map(([part, selector]) => part.querySelector(selector));
    [element, ...found]
      .find((each) => each?.isConnected && each !== document.body && each.checkVisibility())
      ?.focus({ preventScroll: true });
  };
}

export function draw() {
  const [putBack, refocus, { thread }] = [place(), focus(), app];
  render(html`<${Page} />`, document.body);
  document.title = app.signIn || !thread.view?.title ? "Longthread" : `${thread.title} · Longthread`;
  const scroller = $("#scroller");
  if (scroller?.clientHeight) {
    putBack(scroller);
    if (thread.goTo !== undefined) go(thread, scroller);
  }
  refocus();
}
