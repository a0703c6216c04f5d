// The message box, and the line that says what the thread is doing.

import { isFolding } from "../state/edits.js";
import { Button, bound, focused, html, sendsOnEnter, submits } from "./parts.js";

function status(thread) {
  const { view, runs, outbox, saving } = thread;
  if (thread.trouble) return "";
  if (saving.size)
    return thread.isBusy
      ? `Your change is waiting for the ${outbox.canStop ? "reply" : "summary"} to finish.`
      : "Saving…";
  if (outbox.canStop) return isFolding(thread) ? "Replying. The summary comes next." : "Replying…";
  if (isFolding(thread) || (runs.length && view.summarizing)) return "Summarizing. You can keep writing.";
  if (view?.paused) return "The graph is waiting for an answer. Give it in Studio or through the SDK.";
  return view?.review ? "A summary is waiting for review. A new message drops it." : "";
}

export function Composer({ thread }) {
  const { typed, outbox } = thread;
  const send = submits(() => {
    const text = typed.draft;
    if (!text.trim()) return;
    typed.draft = "";
    outbox.send(text);
    document.querySelector("#draft").focus();
  });
  const onKeyDown = (event) =>
    event.key === "Escape" && outbox.canStop ? outbox.stop() : sendsOnEnter(event);
  // Stop has a place of its own: in that of Send, it would take the second click of a double click.
  return html`
    <form id="composer" onSubmit=${send}>
      <textarea id="draft" rows="1" aria-label="Message" placeholder="Write a message" ref=${focused}
        onKeyDown=${onKeyDown} ...${bound(typed, "draft")} />
      <${Button} id="send" type="submit" class="primary"
        why=${thread.missing && "This thread is gone. Start a new one."}>Send<//>
    </form>
    <div id="under" class="row">
      ${outbox.canStop && html`<button id="stop" onClick=${() => outbox.stop()}>Stop</button>`}
      <p id="status" class="quiet" role="status">${status(thread)}</p>
      ${
        thread.messages.length > 4 &&
        html`
        <button class="link" aria-label="Jump to the start" onClick=${() => thread.showStart()}>↑ Start</button>
        <button class="link" aria-label="Jump to the end" onClick=${() => thread.showEnd()}>↓ End</button>`
      }
    </div>`;
}
