// Importing a file: first a preview, and then exactly what was previewed.

import * as api from "../state/api.js";
import { app } from "../state/app.js";
import { set } from "../state/changes.js";
import { Latest } from "../state/latest.js";
import {
  Button,
  Dialog,
  closeButton,
  count,
  html,
  number,
  openDialog,
  quiet,
  submits,
  warning,
} from "./parts.js";

const SHOWN = 10; // threads and speakers

function send({ file, options: { user, agent, day_first: dayFirst, conversation } }, dryRun) {
  const names = (text) =>
    text
      .split("\n")
      .map((name) => name.trim())
      .filter(Boolean);
  const query = {
    user: names(user),
    agent: names(agent),
    day_first: dayFirst || undefined,
    conversation: conversation || undefined,
  };
  return api.post("longthread/import", file, { name: file.name, dry_run: dryRun, ...query });
}

async function look(dialog) {
  await dialog.preview.ask(() => send(dialog, true));
  if (!dialog.options.conversation) set(dialog, { conversations: dialog.preview.value?.threads });
}

async function run(dialog) {
  const { imported } = dialog;
  await imported.ask(() => send(dialog, false));
  if (app.dialog !== dialog)
    Object.assign(
      app.thread,
      imported.error
        ? { error: `The import failed. ${imported.error}` }
        : { notice: `${dialog.file.name} is imported.` },
    );
  else if (imported.value?.threads.length) app.open(imported.value.threads[0].thread_id);
  await app.list.refresh();
}

function some(rows, draw) {
  return html`
    <ul>
      ${rows.slice(0, SHOWN).map((row) => html`<li>${draw(row)}</li>`)}
      ${rows.length > SHOWN && html`<li>and ${number(rows.length - SHOWN)} more</li>`}
    </ul>`;
}

function Preview({ format, threads, messages, speakers, first, last, skipped, summary_calls: calls }) {
  const thread = ({ title, messages: all, new: fresh }) =>
    html`<bdi>${title || "Untitled"}</bdi>: ${count(all, "message")}${fresh !== all && `, ${number(fresh)} new`}`;
  return html`
    <div id="import-preview">
      <p>${count(messages, "message")} in ${count(threads.length, "thread")}, read as ${format}${first && `, from ${first.slice(0, 10)} to ${last.slice(0, 10)}`}.</p>
      ${some(threads, thread)}
      ${speakers.length > 0 &&
      html`<h3>Speakers</h3>${some(speakers, ({ name, role }) => html`<bdi>${name || "No name"}</bdi>: ${role}`)}`}
      ${Object.keys(skipped).length > 0 &&
      html`<h3>Skipped</h3>${some(Object.entries(skipped), ([reason, n]) => `${reason}: ${number(n)}`)}`}
      ${calls > 0 && quiet(`Summarizing takes about ${count(calls, "call")} to the model.`)}
    </div>`;
}

/** The server names the command line's options, which are fields here. */
const inOurWords = (error) =>
  error
    .replace(/with --user (or|and) --agent/, "under “Speakers and dates”")
    .replace("pass --day-first or --month-first", "choose under “Speakers and dates”");

function Import({ dialog }) {
  const { preview, imported, options } = dialog;
  const option = (name) => ({
    value: options[name],
    disabled: imported.isLoading,
    onInput(event) {
      options[name] = event.target.value;
      preview.clear();
    },
  });
  const choose = (event) => {
    Object.assign(dialog, { file: event.target.files[0], conversations: undefined });
    options.conversation = "";
    preview.clear();
    imported.clear();
    if (dialog.file) look(dialog);
  };
  const busy =
    (!dialog.file && "Choose a file.") ||
    (preview.isLoading && "Reading the file…") ||
    (imported.isLoading && "Importing. You can close this dialog, but not the tab.");
  const noImport = busy || (!preview.value && "Preview it first.");
  return html`
    <${Dialog} id="importing" title="Import conversations">
      <form onSubmit=${submits(() => look(dialog))}>
        <input type="file" accept=".zip,.json,.jsonl,.ndjson,.csv,.tsv,.txt" aria-label="File"
          disabled=${imported.isLoading} onChange=${choose} />
        <details>
          <summary>Speakers and dates</summary>
          <label>Customers' names, one to a line<textarea dir="auto" ...${option("user")} /></label>
          <label>Agents' names, one to a line<textarea dir="auto" ...${option("agent")} /></label>
          <label>
            A date such as 01/02/2026
            <select ...${option("day_first")}>
              <option value="">Is settled by the file</option>
              <option value="true">Has the day first</option>
              <option value="false">Has the month first</option>
            </select>
          </label>
        </details>
        ${
          dialog.conversations?.length > 1 &&
          html`
          <select aria-label="Conversation" ...${option("conversation")} onChange=${() => look(dialog)}>
            <option value="">All conversations</option>
            ${dialog.conversations.map(({ conversation, title }) => html`<option value=${conversation}>${title || conversation}</option>`)}
          </select>`
        }
        ${warning(inOurWords(imported.error || preview.error))}
        ${preview.value && html`<${Preview} ...${preview.value} />`}
        <div class="row buttons">
          <${Button} type="submit" why=${busy}>Preview<//>
          <${Button} class="primary" why=${noImport} onClick=${() => run(dialog)}>Import<//>
          ${closeButton()}
          <span class="quiet" role="status">${noImport}</span>
        </div>
      </form>
    <//>`;
}

export function startImport() {
  const options = { user: "", agent: "", day_first: "", conversation: "" };
  openDialog(Import, { options, preview: new Latest(), imported: new Latest() });
}
