// The messages: a window on the thread that grows as it is paged.

import { report } from "./api.js";
import { $, el, number } from "./dom.js";

const PAGE = 100;
const EMPTY = { start: 0, total: 0, folded: 0, messages: [] };
let thread = null;
let page = EMPTY;

export const loaded = () => page.messages;

export function bubble({ role, name, text, html, turn }) {
  const body = el("div", { className: "body" });
  // The server renders this from Markdown with raw HTML and images off.
  if (html) Object.assign(body, { innerHTML: html, className: "body markdown" });
  else body.textContent = text;
  for (const link of body.querySelectorAll("a")) Object.assign(link, { target: "_blank", rel: "noreferrer" });
  const speaker = name || { user: "You", assistant: "Assistant", tool: "Tool", system: "System" }[role];
  const label = el("div", { className: "who" }, speaker, turn && role === "user" && ` · t${turn}`);
  const item = el("li", { className: `message ${role}`, tabIndex: -1 });
  item.append(...(role === "tool" ? [el("details", {}, el("summary", {}, `${speaker} result`), body)] : [label, body]));
  item.dataset.turn = turn;
  return item;
}

function draw() {
  const items = page.messages.flatMap((message, n) => {
    const marker = `${number(page.folded)} messages above are folded into the summary`;
    const isLastFolded = page.start + n + 1 === page.folded;
    return [bubble(message), ...(isLastFolded ? [el("li", { id: "fold" }, marker)] : [])];
  });
  $("messages").replaceChildren(...items);
  $("welcome").hidden = page.total > 0;
  $("earlier").hidden = page.start === 0;
  $("later").hidden = page.start + page.messages.length >= page.total;
}

export const scrollToEnd = () => $("scroller").scrollTo(0, $("scroller").scrollHeight);

const read = (options) => report(thread, "transcript", { html: true, limit: PAGE, ...options });

export async function showLatest(id, isCurrent) {
  thread = id;
  const latest = id ? await read({}) : EMPTY;
  if (!isCurrent()) return;
  page = latest;
  draw();
  scrollToEnd();
}

export async function showEarlier() {
  const start = Math.max(page.start - PAGE, 0);
  const earlier = await read({ start, limit: page.start - start });
  const fromEnd = $("scroller").scrollHeight - $("scroller").scrollTop;
  page = { ...earlier, messages: [...earlier.messages, ...page.messages] };
  draw();
  $("scroller").scrollTop = $("scroller").scrollHeight - fromEnd;
}

export async function showLater() {
  const later = await read({ start: page.start + page.messages.length });
  page = { ...later, start: page.start, messages: [...page.messages, ...later.messages] };
  draw();
}

export async function jumpTo(turn) {
  const find = () => [...$("messages").querySelectorAll(`[data-turn="${turn}"]`)];
  if (!find().length) {
    page = await read({ turn });
    draw();
  }
  for (const item of $("messages").children) item.classList.toggle("cited", item.dataset.turn === String(turn));
  find()[0].scrollIntoView({ block: "center" });
  find()[0].focus({ preventScroll: true });
}
