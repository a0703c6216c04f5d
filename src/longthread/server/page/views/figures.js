// What went into the last prompt, and what the thread has cost.

import { Citations, html, number, quiet } from "./parts.js";

const PARTS = ["instructions", "summary", "recent", "recalled", "question"];

const section = (id, title, body) => html`<section><h2>${title}</h2><div id=${id}>${body}</div></section>`;

const legend = (rows) =>
  html`<ul class="legend">${rows.map(([kind, label]) => html`<li><i class=${kind} />${label}</li>`)}</ul>`;

export function Recalled({ thread }) {
  const lines = thread.view?.memory.recalled ?? [];
  const row = ({ speaker, text, turn, role, thread: from }) => html`
    <li>
      <span class="text">
        <span class="source">
          <b><bdi>${speaker}</bdi></b>${" "}
          ${from && html`<span class="quiet">in <bdi>${thread.app.list.titleOf(from) || "another thread"}</bdi></span>`}
          ${!from && role !== "summary" && html`<${Citations} thread=${thread} turns=${[turn]} />`}
        </span>
        <span class="said" dir="auto">${text}</span>
      </span>
    </li>`;
  const none = quiet(thread.view?.memory.prompt_tokens ? "Nothing was needed." : "No reply yet.");
  return section(
    "recalled",
    "Recalled for the last reply",
    lines.length ? html`<ul class="items" tabindex="0">${lines.map(row)}</ul>` : none,
  );
}

function meter(sizes) {
  if (!sizes) return quiet("No prompt yet.");
  const total = PARTS.reduce((sum, part) => sum + sizes[part], 0);
  return html`
    <p><b>${number(total)}</b> of ${number(sizes.budget)} tokens</p>
    <div class="bar">${PARTS.map((part) => html`<span class=${part} style=${{ width: `${(100 * sizes[part]) / sizes.budget}%` }} />`)}</div>
    ${legend(PARTS.map((part) => [part, `${part} ${number(sizes[part])}`]))}`;
}

function spent(usage) {
  if (!usage?.replies.calls && !usage?.summaries.calls) return quiet("No calls yet.");
  const both = (key) => number(usage.replies[key] + usage.summaries[key]);
  return html`
    <p><b>${both("input")}</b> in (${both("cached")} cached) and ${both("output")} out, summaries included</p>
    ${usage.whole_history > 0 &&
    quiet(`Sending the whole history each time would have taken ${number(usage.whole_history)} in.`)}`;
}

function plot(messages) {
  const points = messages.filter((message) => message.prompt_tokens);
  if (points.length < 2) return quiet("Appears after two replies.");
  const [first, last] = [points[0], points.at(-1)];
  const top = Math.max(...points.flatMap((point) => [point.prompt_tokens, point.history_tokens]));
  const x = (turn) => 44 + (270 * (turn - first.turn)) / (last.turn - first.turn || 1);
  const line = (field, name) =>
    html`<polyline class=${name} points=${points.map((p) => `${x(p.turn)},${96 - (88 * p[field]) / top}`).join(" ")} />`;
  const label = (text, x, y, anchor) => html`<text x=${x} y=${y} text-anchor=${anchor}>${text}</text>`;
  const [sent, history] = [number(last.prompt_tokens), number(last.history_tokens)];
  return html`
    <svg viewBox="0 0 320 114" role="img" aria-label="The last prompt had ${sent} tokens. The full history has ${history}.">
      <path class="axis" d="M44 6V96H316" />
      ${line("history_tokens", "history")} ${line("prompt_tokens", "sent")}
      ${label(number(top), 40, 12, "end")} ${label("0", 40, 98, "end")}
      ${label(`t${first.turn}`, 44, 111, "start")} ${label(`t${last.turn}`, 316, 111, "end")}
    </svg>
    ${legend([
      ["summary", `sent ${sent}`],
      ["instructions", `full history ${history}`],
    ])}`;
}

export function Figures({ thread }) {
  const memory = thread.view?.memory;
  return [
    section("meter", "Last prompt", meter(memory?.prompt_tokens)),
    section("usage", "Tokens in this thread", spent(memory?.usage)),
    section("plot", "Prompt tokens by turn", plot(thread.messages)),
  ];
}
