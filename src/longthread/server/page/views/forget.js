// Erasing for good: first a preview, and then exactly the text that was previewed.

import * as api from "../state/api.js";
import { app } from "../state/app.js";
import { Latest } from "../state/latest.js";
import {
  Button,
  Dialog,
  closeButton,
  count,
  focused,
  html,
  openDialog,
  quiet,
  sendsOnEnter,
  submits,
  warning,
} from "./parts.js";

const ask = ({ thread, text }, dryRun) => api.post(thread.path("forget"), { text, dry_run: dryRun });

async function erase(dialog) {
  const { thread, erased } = dialog;
  await erased.ask(() => ask(dialog, false));
  if (erased.error && app.dialog !== dialog) thread.error = `The erasure failed. ${erased.error}`;
  await Promise.all([thread.sync(), app.list.renew()]);
}

const match = ({ where, turn, text }) => html`
  <li>
    <span class="text">
      <span class="source quiet">${where}${turn ? ` · t${turn}` : ""}</span>
      <span class="said" dir="auto">${text}</span>
    </span>
  </li>`;

function Forget({ dialog }) {
  const { thread, preview, erased } = dialog;
  const found = preview.value;
  const title = html`Forget something in “<bdi>${thread.title}</bdi>”`;
  if (erased.value) {
    return html`
      <${Dialog} id="forgetting" title=${title}>
        <p role="status" tabindex="-1" ref=${focused}>Erased from ${count(erased.value.count, "place")}.</p>
        ${erased.value.unreached.map(quiet)}
        <div class="row buttons">${closeButton()}</div>
      <//>`;
  }
  const onInput = (event) => {
    dialog.text = event.target.value;
    preview.clear();
  };
  const busy = (preview.isLoading && "Looking…") || (erased.isLoading && "Erasing…");
  const noErase =
    busy || (!found && "Preview it first.") || (!found.count && "Nothing in this thread has that text.");
  return html`
    <${Dialog} id="forgetting" title=${title}>
      <form onSubmit=${submits(() => preview.ask(() => ask(dialog, true)))}>
        <label for="forget-text" class="quiet">The words to erase from the messages, the summary and the audit trail. This cannot be undone.</label>
        <textarea id="forget-text" dir="auto" autofocus readonly=${erased.isLoading} value=${dialog.text}
          onInput=${onInput} onKeyDown=${sendsOnEnter} />
        ${dialog.isNote &&
        quiet("A note is seldom in the user's own words. To reach their messages too, cut it down to the name, number or phrase.")}
        ${warning(erased.error || preview.error)}
        ${found?.count > 0 &&
        html`<p>Found in ${count(found.count, "place")}:</p><ul class="items">${found.matches.map(match)}</ul>${found.unreached.map(quiet)}`}
        <div class="row buttons">
          <${Button} type="submit" why=${busy || (!dialog.text.trim() && "Type the words first.")}>Preview<//>
          <${Button} class="danger" why=${noErase} onClick=${() => erase(dialog)}>Erase for good<//>
          ${closeButton()}
          <span class="quiet" role="status">${noErase}</span>
        </div>
      </form>
    <//>`;
}

export const startForgetting = (thread, text) =>
  openDialog(Forget, { thread, text, isNote: Boolean(text), preview: new Latest(), erased: new Latest() });
