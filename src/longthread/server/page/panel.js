// The memory panel.

import { $, differences, el, number, quiet, svg } from "./dom.js";

const PARTS = ["instructions", "summary", "recent", "recalled", "question"];

const citations = (turns, jump) =>
  turns.map((turn) => el("button", { className: "cite", title: `Go to turn ${turn}`, onclick: () => jump(turn) }, `t${turn}`));

export function drawSummary({ items = [], summary_error: error }, { jump, pin }) {
  const sections = [...new Set(items.map((item) => item.section))].flatMap((section) => {
    const rows = items
      .filter((item) => item.section === section)
      .map(({ text, turns, closed }) =>
        el(
          "li",
          { className: closed ? "closed" : "" },
          el("span", {}, closed && "Closed: ", text, " ", citations(turns, jump)),
          section !== "Pinned" && el("button", { className: "link pin", ariaLabel: `Pin: ${text}`, onclick: () => pin(text) }, "Pin"),
        ),
      );
    return [el("h3", {}, section || "Notes"), el("ul", { className: "items" }, rows)];
  });
  if (!items.length) sections.push(quiet("Nothing is summarized yet."));
  if (error) sections.push(el("p", { className: "warning" }, `The last summary failed, and will be tried again. ${error}`));
  $("summary").replaceChildren(...sections);
}

export function drawRecalled(lines, jump) {
  const rows = (lines ?? []).map(({ speaker, text, turn, role }) =>
    el("li", {}, el("span", {}, el("b", {}, speaker), ` ${text}${text.length >= 80 ? "…" : ""} `, role !== "summary" && citations([turn], jump))),
  );
  $("recalled").replaceChildren(rows.length ? el("ul", { className: "items", tabIndex: 0 }, rows) : quiet("Nothing was needed."));
}

export function drawMeter(sizes) {
  if (!sizes) return $("meter").replaceChildren(quiet("No prompt yet."));
  const total = PARTS.reduce((sum, part) => sum + sizes[part], 0);
  const bar = PARTS.map((part) => {
    const segment = el("span", { className: part });
    segment.style.width = `${(100 * sizes[part]) / sizes.budget}%`;
    return segment;
  });
  const legend = PARTS.map((part) => el("li", {}, el("i", { className: part }), `${part} ${number(sizes[part])}`));
  $("meter").replaceChildren(
    el("p", {}, el("b", {}, number(total)), ` of ${number(sizes.budget)} tokens`),
    el("div", { className: "bar" }, bar),
    el("ul", { className: "legend" }, legend),
  );
}

export function drawUsage(usage) {
  if (!usage?.replies.calls && !usage?.summaries.calls) return $("usage").replaceChildren(quiet("No calls yet."));
  const both = (key) => number(usage.replies[key] + usage.summaries[key]);
  $("usage").replaceChildren(
    el("p", {}, el("b", {}, both("input")), ` in (${both("cached")} cached) and ${both("output")} out, summaries included`),
    quiet(`Sending the whole history each time would have taken ${number(usage.whole_history)} in.`),
  );
}

export function drawPlot(messages) {
  const points = messages.filter((message) => message.prompt_tokens);
  if (points.length < 2) return $("plot").replaceChildren(quiet("Appears after two replies."));
  const [first, last] = [points[0], points.at(-1)];
  const top = Math.max(...points.flatMap((point) => [point.prompt_tokens, point.history_tokens]));
  const x = (turn) => 44 + (270 * (turn - first.turn)) / (last.turn - first.turn || 1);
  const line = (field, name) =>
    svg("polyline", { class: name, points: points.map((p) => `${x(p.turn)},${96 - (88 * p[field]) / top}`).join(" ") });
  const label = (text, x, y, anchor) => svg("text", { x, y, "text-anchor": anchor }, text);
  const [sent, history] = [number(last.prompt_tokens), number(last.history_tokens)];
  $("plot").replaceChildren(
    svg(
      "svg",
      { viewBox: "0 0 320 114", role: "img", "aria-label": `The last prompt had ${sent} tokens. The full history has ${history}.` },
      svg("path", { class: "axis", d: "M44 6V96H316" }),
      line("history_tokens", "history"),
      line("prompt_tokens", "sent"),
      label(number(top), 40, 12, "end"),
      label("0", 40, 98, "end"),
      label(`t${first.turn}`, 44, 111, "start"),
      label(`t${last.turn}`, 316, 111, "end"),
    ),
    el("ul", { className: "legend" }, el("li", {}, el("i", { className: "summary" }), `sent ${sent}`), el("li", {}, el("i", { className: "instructions" }), `full history ${history}`)),
  );
}

export function drawAudit(entries) {
  const rows = entries.map((entry) => {
    const byModel = entry.by === "model";
    const title = byModel ? `Summary ${entry.number}, to t${entry.through_turn} · ${entry.trigger.replace("_", " ")}` : "Edited by a person";
    const review = entry.review?.decision ? ` · review: ${entry.review.decision}` : "";
    return el(
      "details",
      {},
      el("summary", {}, title),
      byModel && quiet(`${entry.model} · ${number(entry.input_tokens)} in, ${number(entry.output_tokens)} out${review}`),
      el("ul", { className: "difference" }, differences(entry.difference)),
      (entry.repairs ?? []).map(quiet),
    );
  });
  $("audit").replaceChildren(...(rows.length ? rows.reverse() : [quiet("No summaries yet.")]));
  $("more-audit").hidden = (entries.find((entry) => entry.number)?.number ?? 1) === 1;
}
