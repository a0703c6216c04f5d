// The audit trail, newest first: who, when, and which turns.

import { Difference, Time, count, html, number, quiet } from "./parts.js";

const DECISIONS = { approve: "approved", edit: "approved with changes", reject: "rejected" };

const by = (who) => `by ${[null, undefined, "anonymous", "local"].includes(who) ? "a person" : who}`;

function title({
  kind,
  who,
  turn,
  count: places,
  number: ordinal,
  from_turn: first,
  through_turn: last,
  review,
}) {
  const at = turn ? `, at t${turn}` : "";
  if (kind === "edit") return `Edited ${by(who)}${at}`;
  if (kind === "erasure") return `Erased from ${count(places, "place")} ${by(who)}${at}`;
  const turns = first === last ? `t${last}` : `t${first}–t${last}`;
  return `Summary ${ordinal}, ${turns}${review.decision ? `, ${DECISIONS[review.decision]} ${by(review.by)}` : ""}`;
}

function Entry({ entry }) {
  const { kind, review, difference, repairs = [] } = entry;
  const made =
    entry.by === "model" &&
    `${entry.trigger.replace("_", " ")} · ${entry.model} · ${number(entry.input_tokens)} in, ${number(entry.output_tokens)} out`;
  return html`
    <details class=${kind === "rejection" ? "rejected" : undefined}>
      <summary>${title(entry)} <span class="quiet"><${Time} at=${review?.at ?? entry.created_at} /></span></summary>
      ${made && quiet(made)}
      ${kind === "rejection" && quiet(`None of this was committed. ${review.message ?? ""}`)}
      ${kind === "erasure" && quiet("What was erased is not recorded.")}
      <${Difference} lines=${difference} />
      ${repairs.map(quiet)}
    </details>`;
}

export function Audit({ thread }) {
  const entries = thread.view?.audit ?? [];
  const numbers = entries.map((entry) => entry.number).filter(Boolean);
  const rows = entries.map(
    (entry, n) =>
      html`<${Entry} key=${entry.id ?? `${entry.kind} ${entry.created_at ?? n}`} entry=${entry} />`,
  );
  const more =
    numbers.length < 1000
      ? html`<button class="link" onClick=${() => thread.showOlderAudit()}>Older summaries</button>`
      : quiet("The command “longthread audit” lists the older ones.");
  return html`
    <section>
      <h2>Audit trail</h2>
      <div id="audit">${rows.length ? rows.reverse() : quiet("No summaries yet.")}</div>
      ${numbers[0] > 1 && more}
    </section>`;
}
