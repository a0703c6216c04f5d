// The summary, item by item, and the ways to change it.

import { set } from "../state/changes.js";
import { changeItem, foldNow, isFolding, nameOf, saveItem, saveSummary } from "../state/edits.js";
import { startForgetting } from "./forget.js";
import { Button, Citations, bound, focused, html, quiet, sendsOnEnter, submits, warning } from "./parts.js";
import { startTicket } from "./ticket.js";

const SECTIONS = [
  "Pinned",
  "Standing",
  "Facts",
  "Decisions",
  "Action items",
  "Deadlines",
  "People and things",
];
const HIDDEN = "Forgotten";
const SAVING = "This is being saved.";

function Editor({ thread, name, save, why, children }) {
  const isSaving = thread.saving.has(name);
  const close = () => isSaving || thread.edit(name, undefined);
  return html`
    <form class="editor" onSubmit=${submits(() => save(thread))} onKeyDown=${(event) => event.key === "Escape" && close()}>
      ${children}
      <div class="row">
        <${Button} type="submit" class="primary" why=${isSaving ? SAVING : why}>Save<//>
        <${Button} why=${isSaving && SAVING} onClick=${close}>Cancel<//>
        ${isSaving && quiet(thread.isBusy ? "Waiting for the thread…" : "Saving…")}
      </div>
    </form>`;
}

function ItemEditor({ thread, sections }) {
  const editor = thread.typed.editors.item;
  return html`
    <${Editor} thread=${thread} name="item" save=${saveItem} why=${!editor.text.trim() && "An item needs some text."}>
      <textarea aria-label="Item" ref=${focused} readonly=${thread.saving.has("item")}
        onKeyDown=${sendsOnEnter} ...${bound(editor, "text")} />
      ${
        !editor.item &&
        html`
        <select aria-label="Section" ...${bound(editor, "section")}>
          ${[...new Set([...SECTIONS, ...sections])].filter(Boolean).map((section) => html`<option>${section}</option>`)}
        </select>`
      }
    <//>`;
}

const isEditing = ({ typed: { editors } }, { section, text }) =>
  editors.item?.section === section && editors.item.item === text;

/** Opening a second editor would lose what is typed in the first. */
const otherEditor = ({ typed: { editors } }) =>
  (editors.item || editors.summary) && "Save or cancel the open edit first.";

function Item({ thread, item }) {
  const { section, text, turns, closed } = item;
  const name = nameOf(item);
  const why = thread.saving.has(name) && SAVING;
  const isOpen = thread.openItem === name;
  const act = (label, onClick, reason = why) =>
    html`<${Button} class="link" aria-label="${label}: ${text}" why=${reason} onClick=${onClick}>${label}<//>`;
  const change = (label, action) => act(label, () => changeItem(thread, action, item));
  if (isEditing(thread, item)) return html`<li data-focus="button"><${ItemEditor} thread=${thread} /></li>`;
  return html`
    <li class=${closed ? "closed" : undefined} data-focus="button">
      <span class="text" dir="auto">${closed && "Closed: "}${text} <${Citations} thread=${thread} turns=${turns} /></span>
      ${section === HIDDEN ? change("Undo", "restore") : section === "Pinned" ? change("Unpin", "unpin") : change("Pin", "pin")}
      ${
        section !== HIDDEN &&
        html`
        <button class="link" aria-label="More: ${text}" aria-expanded=${String(isOpen)}
          onClick=${() => set(thread, { openItem: !isOpen && name })}>⋯</button>`
      }
      ${
        isOpen &&
        html`
        <div class="actions">
          ${act("Correct", () => thread.edit("item", { section, item: text, text }), why || otherEditor(thread))}
          ${change("Delete", "delete")}
          ${act("Forget", () => startForgetting(thread, text))}
        </div>`
      }
    </li>`;
}

function Items({ thread, items }) {
  const occurrences = new Map();
  const row = (item) => {
    const name = nameOf(item);
    occurrences.set(name, (occurrences.get(name) ?? 0) + 1);
    return html`<${Item} key="${name} ${occurrences.get(name)}" thread=${thread} item=${item} />`;
  };
  return html`<ul class="items">${items.map(row)}</ul>`;
}

export function Summary({ thread }) {
  const { view, typed } = thread;
  const { items = [], summary, summary_error: error } = view?.memory ?? {};
  const { summary: whole, item: editor } = typed.editors;
  const hidden = items.filter(({ section }) => section === HIDDEN);
  const sections = [...new Set(items.map(({ section }) => section))].filter((section) => section !== HIDDEN);
  const unready =
    !view?.graph && (view || typed.stage ? "Send a message first." : "The thread is not loaded.");
  const paused = view?.paused && "The graph is waiting for an answer, which this would cancel.";
  const noEdit = unready || paused || otherEditor(thread);
  const noFold =
    unready ||
    paused ||
    (view.review && "A summary is waiting for review.") ||
    (isFolding(thread) && "A summary is under way.");
  const listed = (section) => html`
    <div key=${section}>
      <h3 dir="auto">${section || "Notes"}</h3>
      <${Items} thread=${thread} items=${items.filter((item) => item.section === section)} />
    </div>`;
  return html`
    <section>
      <div class="row">
        <h2>Summary</h2>
        <${Button} id="add" why=${noEdit} onClick=${() => thread.edit("item", { section: "Pinned", text: "" })}>Add<//>
        <${Button} id="edit" why=${noEdit} onClick=${() => thread.edit("summary", { base: summary, text: summary })}>Edit<//>
        <${Button} id="summarize" why=${noFold} onClick=${() => foldNow(thread)}>Fold now<//>
        <${Button} id="handoff" why=${unready} onClick=${() => startTicket(thread)}>Handoff<//>
      </div>
      ${editor && !items.some((item) => isEditing(thread, item)) &&
      html`<${ItemEditor} thread=${thread} sections=${sections} />`}
      ${
        whole &&
        html`
        <${Editor} thread=${thread} name="summary" save=${saveSummary}>
          <textarea id="summary-text" rows="14" aria-label="Summary" ref=${focused}
            readonly=${thread.saving.has("summary")} ...${bound(whole, "text")} />
          ${view && whole.base !== summary &&
          quiet("The summary has changed since you began. Saving keeps those changes and yours.")}
        <//>`
      }
      <div id="summary" hidden=${Boolean(whole)}>
        ${sections.map(listed)}
        ${view || typed.stage ? !sections.length && quiet("Nothing is summarized yet.") : null}
        ${warning(error && `The last summary failed, and will be tried again. ${error}`)}
      </div>
      ${
        hidden.length > 0 &&
        !whole &&
        html`
        <div id="hidden">
          <h3>Hidden on request</h3>
          <${Items} thread=${thread} items=${hidden} />
          ${quiet("These reach no prompt or ticket. They are still in the transcript.")}
        </div>`
      }
      <${Button} id="forget" class="link" why=${unready}
        onClick=${() => startForgetting(thread, "")}>Forget something for good…<//>
    </section>`;
}
