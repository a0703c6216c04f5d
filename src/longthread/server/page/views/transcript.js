// The messages: those that are stored, then those on their way, each marked as what it is.

import {
  Button,
  Markdown,
  Time,
  bound,
  focused,
  html,
  number,
  quiet,
  sendsOnEnter,
  submits,
} from "./parts.js";
import { Review } from "./review.js";
import { Component } from "../vendor/preact.mjs";

const SPEAKERS = { user: "You", assistant: "Assistant", tool: "Tool", system: "System" };
const ON_ITS_WAY = {
  sending: "Sending…",
  queued: "Waiting its turn…",
  unknown: "Not confirmed",
  unsent: "Not sent",
};

const plain = (text) => html`<div class="body" dir="auto">${text}</div>`;

/** Is drawn again only when the server has sent it again. */
class Content extends Component {
  shouldComponentUpdate({ message }) {
    return message !== this.props.message;
  }

  render({ message: { role, name, text, html: markup, turn, created_at: at, tool_calls: calls } }) {
    const speaker = html`<bdi>${name || SPEAKERS[role]}</bdi>`;
    if (role === "tool") return html`<details><summary>${speaker} result</summary>${plain(text)}</details>`;
    const stamp = role === "user" && html` · t${turn}${at && html` · <${Time} at=${at} short />`}`;
    return html`
      <div class="who">${speaker}${stamp}${calls && ` · calls ${calls.map((call) => call.function.name).join(", ")}`}</div>
      ${markup ? html`<${Markdown} class="body markdown" markup=${markup} />` : plain(text)}`;
  }
}

function Choices({ thread, id, text, reason, retry }) {
  if (thread.typed.editors.message?.id === id) return null;
  const why = thread.saving.has(id) && "It is being withdrawn.";
  return html`
    <div class="choices">
      ${reason && html`<p class="failure" role="alert">${reason}</p>`}
      ${retry && html`<${Button} why=${why} onClick=${retry}>Retry<//>`}
      <${Button} why=${why || (thread.typed.editors.message && "Send or cancel the open edit first.")}
        aria-label="Edit message" onClick=${() => thread.edit("message", { id, text })}>Edit<//>
      <${Button} why=${why} onClick=${() => thread.outbox.withdraw(id)}>Withdraw<//>
    </div>`;
}

function Stored({ thread, message }) {
  const { id, role, turn, text } = message;
  const { view, outbox } = thread;
  const isLast = view.question?.id === id;
  const isOpen = !thread.isBusy && !view.paused && view.unanswered.includes(id);
  const failure = isLast && outbox.failureOfLast(id);
  return html`
    <li class="message ${role} ${turn === thread.cited ? "cited" : ""}" data-turn=${turn} tabindex="-1">
      <${Content} message=${message} />
      ${isOpen && !failure && html`<div class="who">Stored, with no reply</div>`}
      ${isOpen &&
      html`<${Choices} thread=${thread} id=${id} text=${text} reason=${failure} retry=${isLast && (() => outbox.retry(id))} />`}
    </li>`;
}

function Outgoing({ thread, entry }) {
  const { outbox } = thread;
  const status = outbox.statusOf(entry);
  return html`
    <li class="message user outgoing">
      <div class="who">${ON_ITS_WAY[status]}</div>
      ${plain(entry.text)}
      ${
        ["unsent", "unknown"].includes(status) &&
        html`<${Choices} thread=${thread} ...${entry} reason=${!thread.trouble && outbox.failureOf(entry.id)} retry=${() => outbox.deliver(entry)} />`
      }
    </li>`;
}

const arriving = (key, text) => html`
  <li key=${key} class="message assistant" aria-busy="true"><div class="who">Assistant</div>${plain(text)}</li>`;

/** What comes after the stored messages. Words that stream in stand only until the reply is stored. */
function ending(thread) {
  const { view, runs, streams, outbox } = thread;
  const wordsFor = (id) => streams.findLast(({ message }) => message === id)?.text;
  const asked = thread.messages.findLast(({ role }) => role === "user")?.id;
  const isAsked =
    streams.some(({ message }) => message === asked) ||
    (view?.owes_reply && runs.some((run) => run.started && !run.folds));
  const isLive = asked && isAsked && !thread.isAnswered(asked) && !thread.trouble;
  const isStuck =
    view?.owes_reply && !view.unanswered.length && !view.paused && !view.review && !thread.isBusy && !isLive;
  return [
    isLive && arriving("reply", wordsFor(asked)),
    isStuck &&
      html`
      <li key="stuck" class="choices">
        <p class="failure" role="alert">${outbox.failureOfLast(asked) || "The reply was not finished."}</p>
        <button onClick=${() => outbox.retry(asked)}>Retry</button>
      </li>`,
    ...outbox.entries.flatMap((entry) => [
      html`<${Outgoing} key=${entry.id} thread=${thread} entry=${entry} />`,
      wordsFor(entry.id) && !thread.trouble && arriving(`reply ${entry.id}`, wordsFor(entry.id)),
    ]),
  ].filter(Boolean);
}

function MessageEditor({ thread, editor }) {
  const close = () => thread.edit("message", undefined);
  const send = submits(() => {
    close();
    thread.outbox.send(editor.text, editor.id);
  });
  return html`
    <form class="editor" onSubmit=${send} onKeyDown=${(event) => event.key === "Escape" && close()}>
      <textarea aria-label="Corrected message" ref=${focused} onKeyDown=${sendsOnEnter} ...${bound(editor, "text")} />
      <div class="row">
        <${Button} type="submit" class="primary" why=${!editor.text.trim() && "The message is empty."}>Send instead<//>
        <button type="button" onClick=${close}>Cancel</button>
      </div>
    </form>`;
}

export function Transcript({ thread }) {
  const { view, typed, reachesEnd } = thread;
  const { start = 0, folded = 0, total = 0 } = view?.transcript ?? {};
  const rows = thread.messages.flatMap((message, n) => [
    html`<${Stored} key=${message.id} thread=${thread} message=${message} />`,
    ...(start + n + 1 === folded
      ? [html`<li key="fold" id="fold">${number(folded)} messages above are folded into the summary</li>`]
      : []),
  ]);
  const isEmpty = !total && !typed.outbox.length;
  return html`
    <div id="scroller" tabindex="0" role="region" aria-label="Transcript">
      ${
        isEmpty &&
        (view || typed.stage) &&
        html`
        <div id="welcome">
          <h2>Talk for as long as you like</h2>
          <p>Older turns fold into a summary that you can read and edit. Old lines come back when a question needs them.</p>
        </div>`
      }
      ${!view && !typed.stage && !thread.missing && html`<div id="welcome">${quiet("Loading this thread…")}</div>`}
      ${start > 0 &&
      html`<div class="paging"><button id="earlier" onClick=${() => thread.showEarlier()}>Show earlier messages</button></div>`}
      <ol id="messages">${[...rows, ...(reachesEnd ? ending(thread) : [])]}</ol>
      ${!reachesEnd &&
      html`<div class="paging"><button id="later" onClick=${() => thread.showLater()}>Show later messages</button></div>`}
      ${typed.editors.message &&
      html`<${MessageEditor} key=${typed.editors.message.id} thread=${thread} editor=${typed.editors.message} />`}
      ${view && typed.review && html`<${Review} thread=${thread} />`}
    </div>`;
}
