// The frame: three columns, or one pane at a time on a narrow screen.

import { app } from "../state/app.js";
import { set } from "../state/changes.js";
import { Audit } from "./audit.js";
import { Composer } from "./composer.js";
import { Figures, Recalled } from "./figures.js";
import { Button, focused, html, quiet, submits, warning } from "./parts.js";
import { Summary } from "./summary.js";
import { Threads } from "./threads.js";
import { Transcript } from "./transcript.js";

const PANES = { threads: "Threads", chat: "Chat", memory: "Memory" };
const SKIPS = [
  ["chat", "#draft", "Skip to the message box"],
  ["memory", "#add", "Skip to the memory"],
];
const logo = () =>
  html`<h1><img src="chat/icon.svg" alt="" width="24" height="24" /><span>Longthread</span></h1>`;

function reach(pane, selector) {
  set(app, { pane });
  queueMicrotask(() => document.querySelector(selector)?.focus());
}

addEventListener("keydown", (event) => {
  if (event.key !== "k" || !(event.ctrlKey || event.metaKey) || app.dialog) return;
  event.preventDefault();
  reach("threads", "#search");
});

// A notice is about the last click, or double click.
addEventListener(
  "click",
  ({ detail }) => detail < 2 && app.thread.notice && set(app.thread, { notice: "" }),
  { capture: true },
);

function SignIn({ reason, isChecking }) {
  const submit = submits((event) => app.signInWith(event.target.elements.token.value.trim()));
  return html`
    <form id="login" onSubmit=${submit}>
      ${logo()}
      <h2>This server needs a key</h2>
      ${warning(reason)}
      <input id="token" type="password" aria-label="API key or JWT" placeholder="API key or JWT" required ref=${focused} />
      <${Button} type="submit" class="primary" why=${isChecking && "The key is being checked."}>Sign in<//>
      ${quiet("It is kept until you sign out or close this tab.")}
    </form>`;
}

function Alerts({ thread }) {
  const trouble = thread.trouble || app.list.listing.error;
  const lasting = thread.missing
    ? "There is no such thread. It may have been deleted."
    : trouble && `${trouble} What you see may be out of date. Trying again…`;
  const said = thread.error ? thread.error !== trouble && thread.error : thread.notice;
  return html`
    <div id="alerts">
      ${warning(lasting)}
      ${
        said &&
        html`
        <p class=${thread.error ? "warning" : "notice"} role=${thread.error ? "alert" : "status"}>
          <span dir="auto">${said}</span>
          <button class="link" aria-label="Dismiss" onClick=${() => set(thread, { error: "", notice: "" })}>×</button>
        </p>`
      }
    </div>`;
}

export function Page() {
  const { thread, dialog, pane } = app;
  if (app.signIn) return html`<${SignIn} ...${app.signIn} />`;
  const tab = ([name, label]) =>
    html`<button aria-pressed=${String(name === pane)} onClick=${() => set(app, { pane: name })}>${label}</button>`;
  // With a key, nothing that is drawn for one thread is reused for another.
  return html`
    <div id="page" data-pane=${pane} data-focus="#draft">
      <header>
        ${SKIPS.map(([to, selector, label]) => html`<button class="skip" onClick=${() => reach(to, selector)}>${label}</button>`)}
        ${logo()}
        <div id="panes" role="group" aria-label="View">${Object.entries(PANES).map(tab)}</div>
      </header>
      <${Threads} />
      <${Alerts} thread=${thread} />
      <main key="chat ${thread.id}">
        <${Transcript} thread=${thread} />
        <${Composer} thread=${thread} />
      </main>
      <aside key="memory ${thread.id}" aria-label="Memory" data-focus="#add">
        <${Summary} thread=${thread} />
        <${Recalled} thread=${thread} />
        <${Figures} thread=${thread} />
        <${Audit} thread=${thread} />
      </aside>
      ${dialog && html`<${dialog.View} dialog=${dialog} />`}
    </div>`;
}
