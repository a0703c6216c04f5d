// What every view uses. Strings always become text, never markup, except in `Markdown`.

import { app } from "../state/app.js";
import { set } from "../state/changes.js";
import htm from "../vendor/htm.mjs";
import { Component, h } from "../vendor/preact.mjs";

export const html = htm.bind(h);

export const number = (value) => value.toLocaleString("en");

export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const quiet = (text) => html`<p class="quiet" dir="auto">${text}</p>`;

export const warning = (text) => (text ? html`<p class="warning" role="alert">${text}</p>` : null);

/** As a `ref`: takes the focus when it first appears. */
export function focused(element) {
  if (element) queueMicrotask(() => element.focus({ preventScroll: element.closest("#scroller") !== null }));
}

export const submits = (action) => (event) => {
  event.preventDefault();
  action(event);
};

export const sendsOnEnter = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  event.target.form.querySelector("[type=submit]").click();
};

/** Ties a field to `target[name]`. */
export const bound = (target, name) => ({
  value: target[name],
  dir: "auto",
  onInput: (event) => set(target, { [name]: event.target.value }),
});

/** With a reason `why` not, it is off. It keeps the focus, and gives that reason when pressed. */
export function Button({ why, onClick, type = "button", ...rest }) {
  const press = (event) => {
    if (!why) return onClick?.(event);
    event.preventDefault();
    if (event.detail < 2) set(app.thread, { notice: why });
  };
  return html`<button ...${rest} type=${type} aria-disabled=${why ? "true" : undefined} title=${why || rest.title} onClick=${press} />`;
}

const [FULL, YEAR, DAY, HOUR] = [
  { dateStyle: "medium", timeStyle: "short" },
  { dateStyle: "medium" },
  { month: "short", day: "numeric" },
  { timeStyle: "short" },
].map((style) => new Intl.DateTimeFormat(undefined, style));

export function Time({ at, short }) {
  const date = new Date(at);
  if (!at || isNaN(date)) return null;
  const now = new Date();
  const isThisYear = date.getFullYear() === now.getFullYear();
  const brief = (date.toDateString() === now.toDateString() ? HOUR : isThisYear ? DAY : YEAR).format(date);
  const full = FULL.format(date);
  return html`<time datetime=${at} title=${full}>${short ? brief : full}</time>`;
}

export function Citations({ thread, turns }) {
  const jump = (turn) => {
    app.pane = "chat";
    thread.showTurn(turn);
  };
  return turns.map(
    (turn) =>
      html`<button class="cite" title="Go to turn ${turn}" onClick=${() => jump(turn)}>t${turn}</button>`,
  );
}

export function Difference({ lines, ...rest }) {
  const row = (line) => {
    const kind = { "+": "added", "-": "removed" }[line[0]];
    return html`<li class=${kind}>${kind && line.slice(0, 2)}<bdi>${kind ? line.slice(2) : line}</bdi></li>`;
  };
  return html`<ul class="difference" ...${rest}>${lines.map(row)}</ul>`;
}

/** Only for what the server has rendered from Markdown, with raw HTML and images off. */
export class Markdown extends Component {
  shouldComponentUpdate({ markup }) {
    return markup !== this.props.markup;
  }

  render({ markup, ...rest }) {
    const fill = (element) => {
      if (!element) return;
      element.innerHTML = markup;
      for (const block of element.querySelectorAll(":scope > :not(pre)")) block.dir = "auto";
      for (const wide of element.querySelectorAll("table, pre")) wide.tabIndex = 0;
      for (const link of element.querySelectorAll("a"))
        Object.assign(link, { target: "_blank", rel: "noreferrer" });
    };
    return html`<div ...${rest} ref=${fill} />`;
  }
}

export const openDialog = (View, state = {}) => set(app, { dialog: { View, ...state } });

const showModal = (element) => {
  if (element) queueMicrotask(() => element.showModal());
};

export function Dialog({ id, title, children }) {
  const { dialog } = app;
  const close = () => app.dialog === dialog && set(app, { dialog: null });
  return html`
    <dialog id=${id} aria-labelledby="dialog-title" ref=${showModal} onClose=${close}>
      <h2 id="dialog-title">${title}</h2>
      ${children}
    </dialog>`;
}

export const closeButton = (label = "Close") =>
  html`<button type="button" onClick=${(event) => event.target.closest("dialog").close()}>${label}</button>`;
