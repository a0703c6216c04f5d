// A thread's messages on their way. One leaves the outbox only when the transcript has it.

import * as api from "./api.js";
import { set, uuid } from "./changes.js";
import { withdraw } from "./edits.js";
import { Stream } from "./stream.js";

const CHANGED = "This has changed: that message has been answered or withdrawn.";

export class Outbox {
  #failures = new Map(); // why a message was not stored or not answered, by its id

  constructor(thread) {
    this.thread = thread;
  }

  get entries() {
    return this.thread.typed.outbox;
  }

  /** "sending", "queued", "unknown" while the server cannot be asked, or "unsent". */
  statusOf({ id }) {
    const { streams, runs, trouble, asOf } = this.thread;
    const stream = streams.findLast(({ message }) => message === id);
    if (trouble && (!stream || stream.ended)) return "unknown";
    if (runs.some(({ message, started }) => message === id && !started) && runs.length > 1) return "queued";
    return stream || !asOf || runs.some(({ message }) => message === id) ? "sending" : "unsent";
  }

  failureOf(id) {
    return (
      this.thread.streams.findLast(({ message }) => message === id)?.error?.text ??
      this.#failures.get(id) ??
      ""
    );
  }

  /** Why the thread's last message has no reply. A server may hide from a stream what it has stored. */
  failureOfLast(id) {
    const heard = this.failureOf(id);
    return (heard !== api.FAILED && heard) || this.thread.view.failure || heard;
  }

  /** The runs of this tab whose reply is not in the transcript yet. */
  get #awaited() {
    const { thread } = this;
    return thread.streams.filter(
      ({ own, ended, kind, message }) => own && !ended && kind === "reply" && !thread.isAnswered(message),
    );
  }

  /** The server's runs that Stop ends: the reply under way, and our own messages behind it. */
  get #stoppable() {
    const { runs, view } = this.thread;
    return runs.filter(
      (run) =>
        (run.started && !run.folds && view.owes_reply) || this.entries.some(({ id }) => id === run.message),
    );
  }

  get canStop() {
    return this.#awaited.length + this.#stoppable.length > 0;
  }

  /** Called after each look at the thread, with the streams that had ended before it. */
  settle(over) {
    const { thread } = this;
    const stored = new Set(thread.messages.map(({ id }) => id));
    for (const { error, message } of over.filter((stream) => stream.error)) {
      if (!error.heard && (stored.has(message) || thread.runs.length)) continue; // only the connection broke
      if (message && !thread.isAnswered(message)) this.#failures.set(message, error.text);
      else thread.error = error.text;
    }
    thread.typed.outbox = this.entries.filter(({ id }) => !stored.has(id));
    // A message does not wait for the summary after our own last one, which a later turn commits.
    const summarizing = thread.streams.find(
      (s) => s.own && !s.ended && !s.stopped && thread.isAnswered(s.message),
    );
    if (
      summarizing &&
      thread.view.summarizing &&
      this.entries.some((entry) => this.statusOf(entry) !== "unsent")
    ) {
      summarizing.cancel().catch(() => {}); // then the message waits
    }
  }

  /** `earlier` is the id of a version that this one replaces, which may itself replace others. */
  send(text, earlier) {
    const { thread } = this;
    const replaces = earlier
      ? [earlier, ...(this.entries.find(({ id }) => id === earlier)?.replaces ?? [])]
      : [];
    const entry = { id: uuid(), text, replaces };
    thread.typed.outbox = [...this.entries.filter(({ id }) => id !== earlier), entry];
    if (thread.typed.stage === "blank") thread.app.begin(thread);
    thread.review.release();
    thread.showEnd();
    return this.deliver(entry, { first: true });
  }

  deliver(entry, { first = false } = {}) {
    const { thread } = this;
    return this.#start(entry.id, async () => {
      if (thread.typed.stage) await api.post("threads", { thread_id: thread.id, if_exists: "do_nothing" });
      if (!first || entry.replaces.length || !thread.view) await thread.load();
      if (!this.entries.includes(entry) || thread.runs.some(({ message }) => message === entry.id))
        return null;
      await this.#clearTheWay(entry);
      thread.sync(); // to see whether a summary is in the way
      return { input: { messages: [{ role: "user", content: entry.text, id: entry.id }] } };
    });
  }

  /** An earlier version that looked unsent may be queued or stored after all. */
  async #clearTheWay(entry) {
    const { thread } = this;
    for (const id of entry.replaces) {
      const run = thread.runs.find(({ message }) => message === id);
      if (run) await api.cancel(thread.id, run.id).then(() => thread.load());
      if (!thread.messages.some((message) => message.id === id)) continue;
      await api.post(thread.path("withdraw"), { id }).catch((error) => {
        // It has been answered. Retry then sends this text as a message of its own.
        if (error.status === 422) entry.replaces = entry.replaces.filter((each) => each !== id);
        throw error;
      });
    }
  }

  /** Asks again for the reply to what is stored: the last message, or the step after a tool. */
  retry(id) {
    const { thread } = this;
    return this.#start(id, async () => {
      await thread.load();
      const last = thread.view.question;
      if (thread.runs.length || thread.isAnswered(id)) return null;
      if (last?.id === id) return { input: { messages: [{ role: "user", ...last }] } };
      if (last || !thread.view.owes_reply) throw new api.Refusal(CHANGED, 409);
      return { checkpoint: {} };
    });
  }

  #start(message, prepare) {
    this.#failures.delete(message);
    set(this.thread, { error: "", notice: "" });
    return new Stream(this.thread, { message }).start(prepare);
  }

  withdraw(id) {
    const { thread } = this;
    if (thread.messages.some((message) => message.id === id)) return withdraw(thread, id);
    set(thread.typed, { outbox: this.entries.filter((entry) => entry.id !== id) });
  }

  /** The newest first, or it would start as soon as the one before it stopped. */
  stop() {
    const { thread } = this;
    const streams = this.#awaited.reverse();
    const others = this.#stoppable.filter((run) => !streams.some(({ id }) => id === run.id)).reverse();
    for (const stream of streams) stream.stopped = true;
    return thread.attempt(async () => {
      for (const stream of streams) await stream.cancel();
      for (const { id } of others) await api.cancel(thread.id, id);
      await thread.sync();
    });
  }
}
