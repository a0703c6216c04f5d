// Changes to a thread's memory. The server makes each wait for the runs before it, and merges it.

import * as api from "./api.js";
import { changed } from "./changes.js";
import { Stream } from "./stream.js";

const queues = new WeakMap();

/** Edits leave in the order of the clicks. The editor of that `name` closes once its text is stored. */
function save(thread, name, route, body) {
  if (thread.saving.has(name)) return;
  const editor = thread.typed.editors[name];
  const ahead = [queues.get(thread), ...thread.streams.filter(({ own }) => own).map(({ begun }) => begun)];
  thread.saving.add(name);
  thread.review.release();
  const done = thread.attempt(async () => {
    let saved = false;
    try {
      await Promise.all(ahead);
      await api.post(thread.path(route), body);
      saved = true;
    } finally {
      await thread.sync();
      if (saved && thread.typed.editors[name] === editor) delete thread.typed.editors[name];
      thread.saving.delete(name);
      thread.review.settle();
    }
  });
  queues.set(thread, done);
  return done;
}

export const nameOf = ({ section, text }) => JSON.stringify([section, text]);

export function saveSummary(thread) {
  const { base, text } = thread.typed.editors.summary;
  return save(thread, "summary", "summary", { summary: text, replaces: base });
}

/** Adds an item, or corrects the one that the editor was opened on. */
export function saveItem(thread) {
  const { section, item, text } = thread.typed.editors.item;
  return save(thread, "item", "items", { action: item ? "correct" : "add", section, item, text });
}

export const changeItem = (thread, action, item) =>
  save(thread, nameOf(item), "items", { action, section: item.section, item: item.text });

export const withdraw = (thread, id) => save(thread, id, "withdraw", { id });

export const isFolding = (thread) =>
  thread.streams.some(({ kind }) => kind === "fold") || thread.runs.some(({ folds }) => folds);

export async function foldNow(thread) {
  const stream = new Stream(thread, { kind: "fold" });
  const before = thread.view.transcript.folded;
  Object.assign(thread, { error: "", notice: "" });
  await stream.start(() => ({ input: { summarize_now: true } }));
  const { view } = thread;
  if (
    !stream.error &&
    !thread.isBusy &&
    view?.transcript.folded === before &&
    !view.review &&
    !view.memory.summary_error
  ) {
    thread.notice = "Nothing was folded: the latest messages stay as they are.";
    changed();
  }
}
