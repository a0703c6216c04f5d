// The handoff. Each opening has an answer of its own, so none can show another thread's.

import * as api from "../state/api.js";
import { set } from "../state/changes.js";
import { Latest } from "../state/latest.js";
import { Button, Dialog, Markdown, closeButton, html, openDialog, quiet, warning } from "./parts.js";

/** `navigator.clipboard` exists only under HTTPS, and may be refused there. */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    const fill = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", fill);
    const done = document.execCommand("copy");
    document.removeEventListener("copy", fill);
    return done;
  }
}

function download({ markdown, thread_id: id, through_turn: turn }) {
  const href = URL.createObjectURL(new Blob([markdown], { type: "text/markdown" }));
  Object.assign(document.createElement("a"), { href, download: `ticket-${id}-t${turn}.md` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function Ticket({ dialog }) {
  const { thread, ticket, write } = dialog;
  const { value, error, isLoading } = ticket;
  const why = !value && (isLoading ? "The ticket is being written." : "There is no ticket.");
  const onCopy = async () =>
    set(dialog, {
      said: (await copy(value.markdown)) ? "Copied." : "The browser would not copy. Save it as a file.",
    });
  return html`
    <${Dialog} id="ticket" title=${html`Handoff: <bdi>${thread.title}</bdi>`}>
      <div id="ticket-text">
        ${value ? html`<${Markdown} class="markdown" markup=${value.html} />` : isLoading ? quiet("Reading the latest messages…") : warning(error)}
      </div>
      <div class="row buttons">
        <${Button} class="primary" why=${why} onClick=${onCopy}>Copy as Markdown<//>
        <${Button} why=${why} onClick=${() => download(value)}>Save as a file<//>
        ${error && !isLoading && html`<button onClick=${write}>Try again</button>`}
        ${closeButton()}
        <span class="quiet" role="status">${dialog.said}</span>
      </div>
    <//>`;
}

export function startTicket(thread) {
  const ticket = new Latest();
  const write = () => ticket.ask(() => api.get(thread.path("ticket"), { format: "html" }));
  openDialog(Ticket, { thread, ticket, write });
  write();
}
