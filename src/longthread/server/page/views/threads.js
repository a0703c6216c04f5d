// The left column: search, the threads, and who is signed in.

import { access } from "../state/api.js";
import { app } from "../state/app.js";
import { startImport } from "./importing.js";
import { Button, Time, html, quiet, warning } from "./parts.js";

/** A plain click stays in the page. Any other opens a tab, as with any link. */
const opens = (id, turn) => (event) => {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  app.open(id, turn);
  if (!turn) queueMicrotask(() => document.querySelector("#draft").focus());
};

/** The list is one stop for Tab, and the arrow keys move within it. */
function moveFocus(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  const stops = [...event.currentTarget.querySelectorAll("#search, li a")];
  const at = stops.indexOf(event.target.closest("li")?.querySelector("a") ?? event.target);
  if (at < 0) return;
  event.preventDefault();
  stops[at + step]?.focus();
}

function noteOn(thread) {
  if (thread?.outbox.canStop) return "Replying…";
  if (thread?.reachesEnd && thread.outbox.entries.some((entry) => thread.outbox.statusOf(entry) === "unsent"))
    return "Not sent";
  if (thread?.error) return "Failed";
  return thread?.typed.draft.trim() && thread !== app.thread ? "Draft" : "";
}

function Row({ id, title, at, isStop }) {
  const erase = () => confirm(`Delete "${title}" for good?`) && app.delete(id);
  const [tabindex, note] = [isStop ? 0 : -1, noteOn(app.threads.get(id))];
  return html`
    <li>
      <a href=${app.addressOf(id)} dir="auto" title=${title} tabindex=${tabindex}
        aria-current=${id === app.thread.id ? "page" : undefined} onClick=${opens(id)}>${title}</a>
      <span class="quiet">${note || html`<${Time} at=${at} short />`}</span>
      <button class="link" tabindex=${tabindex} aria-label="Delete: ${title}" onClick=${erase}>×</button>
    </li>`;
}

function Listed() {
  const { list, thread } = app;
  const rows = list.threads.map(({ thread_id: id, title, updated_at: at }) => ({
    id,
    title: title || "Untitled",
    at,
  }));
  // The open thread may be older than those that are listed, and an unsent one is on no server.
  const unlisted = [...app.threads.values()].filter(
    (each) =>
      (each === thread || each.typed.outbox.length) &&
      each.typed.stage !== "blank" &&
      !rows.some(({ id }) => id === each.id),
  );
  rows.unshift(...unlisted.filter((each) => !each.missing).map(({ id, title }) => ({ id, title })));
  const stop = rows.find(({ id }) => id === thread.id) ?? rows[0];
  return html`
    <ul id="threads">${rows.map((row) => html`<${Row} key=${row.id} ...${row} isStop=${row === stop} />`)}</ul>
    ${list.hasMore &&
    html`<${Button} class="link" why=${list.listing.isLoading && "The list is loading."} onClick=${() => list.refresh(1)}>More threads<//>`}`;
}

function Found({ value, error }) {
  if (!value) return html`<div id="results" role="status">${warning(error) ?? quiet("Searching…")}</div>`;
  const row = ({ thread_id: id, title, turn, day, speaker, text }, n) => html`
    <li>
      <a href=${app.addressOf(id)} tabindex=${n ? -1 : 0} onClick=${opens(id, turn)}>
        <b dir="auto">${title || "Untitled"}</b>
        <span dir="auto">${text}</span>
        <span class="quiet"><bdi>${speaker}</bdi>${[turn && ` · t${turn}`, day && ` · ${day}`].filter(Boolean)}</span>
      </a>
    </li>`;
  return value.lines.length
    ? html`<ul id="results">${value.lines.map(row)}</ul>`
    : html`<div id="results" role="status">${quiet("Nothing was found.")}</div>`;
}

export function Threads() {
  const { list, user } = app;
  return html`
    <nav aria-label="Threads" data-focus="#new" onKeyDown=${moveFocus}>
      <div class="row">
        <a id="new" class="button" href=${app.addressOf("")} onClick=${opens("")}>New thread</a>
        <button onClick=${startImport}>Import</button>
      </div>
      <input id="search" type="search" dir="auto" maxlength="1000" aria-label="Search threads"
        placeholder="Search" value=${list.query} onInput=${(event) => list.search(event.target.value)} />
      ${list.query.trim() ? html`<${Found} ...${list.results} />` : html`<${Listed} />`}
      <footer>
        ${
          user &&
          user !== "anonymous" &&
          html`
          <p id="user" class="row quiet">
            <span>Signed in as <bdi>${user}</bdi></span>
            ${access.token && html`<button class="link" onClick=${() => app.signOut()}>Sign out</button>`}
          </p>`
        }
        <p id="model" class="quiet">${list.listing.value?.model}</p>
      </footer>
    </nav>`;
}
