// One thread: what the server last said of it, apart from what this tab has typed and is doing.

import * as api from "./api.js";
import { changed, set, tick } from "./changes.js";
import { Outbox } from "./outbox.js";
import { Review } from "./review.js";
import { Stream } from "./stream.js";

const PAGE = 100;
const MOST = 1000; // messages on screen, and the most that the server gives at once
const PATIENCE = 30_000;

export class Thread {
  view = null; // one answer of the server, never patched
  runs = [];
  asOf = 0; // when `view` and `runs` were asked for, by `tick`
  streams = [];
  saving = new Set(); // names of the edits that are on their way
  missing = false;
  trouble = ""; // why the last look failed
  error = ""; // why the last action failed
  notice = "";
  goTo = "end"; // where to scroll: "start", "end" or a turn
  outbox = new Outbox(this);
  review = new Review(this);
  #wanted = { limit: PAGE }; // the part of the thread to show
  #shown = null;
  #joined = new Set();

  /** `typed` outlives a reload. Its `stage` is "blank" before a first message, then "new" until that is stored. */
  constructor(app, id, typed) {
    Object.assign(this, { app, id, typed: { draft: "", outbox: [], editors: {}, ...typed } });
  }

  path = (route) => `longthread/threads/${this.id}/${route}`;

  get messages() {
    return this.view?.transcript.messages ?? [];
  }

  get title() {
    return (
      this.view?.title || this.app.list.titleOf(this.id) || (this.typed.stage ? "New thread" : "Untitled")
    );
  }

  get isSettled() {
    return this.#shown === this.#wanted;
  }

  get reachesEnd() {
    const { start = 0, total = 0 } = this.view?.transcript ?? {};
    return start + this.messages.length >= total;
  }

  get isBusy() {
    return this.runs.length > 0 || this.streams.some((stream) => !stream.ended);
  }

  isAnswered(id) {
    const at = this.messages.findIndex((message) => message.id === id);
    return (
      at >= 0 && this.messages.slice(at).some(({ role, tool_calls: calls }) => role === "assistant" && !calls)
    );
  }

  /** Looks at the thread, and fails if that cannot be done. */
  async load() {
    const [asked, wanted] = [tick(), this.#wanted];
    const query = { ...wanted, known: this.isSettled ? this.view.version : undefined };
    const found = await api.get(this.path("view"), query, AbortSignal.timeout(PATIENCE));
    if (asked < this.asOf) return;
    if (wanted !== this.#wanted || (!found.transcript && found.version !== this.view.version))
      return this.load();
    if (found.transcript) this.#take(found);
    set(this, { runs: found.runs, asOf: asked, missing: false, trouble: "" });
    if (found.transcript?.total && !this.messages.length) return this.showLatest(); // a shorter branch
    const over = this.streams.filter((stream) => stream.ended && stream.ended < asked);
    this.streams = this.streams.filter((stream) => !over.includes(stream));
    this.outbox.settle(over);
    this.review.settle();
    this.#join();
  }

  #take(view) {
    if (this.view && view.erasures !== this.view.erasures) this.review.release(); // it may quote what is erased
    this.view = view;
    this.#shown = this.#wanted;
    // From now on the first message stays, and the window grows with the thread if it holds its end.
    Object.assign(
      this.#wanted,
      { turn: undefined, start: view.transcript.start },
      this.reachesEnd && { limit: MOST },
    );
    if (view.transcript.total) delete this.typed.stage;
    this.app.list.isStale = true;
  }

  async sync() {
    if (this.typed.stage === "blank") return;
    const [asked, { turn }] = [tick(), this.#wanted];
    try {
      await this.load();
    } catch (error) {
      if (asked < this.asOf) return;
      const gone = [404, 422].includes(error.status);
      if (gone && turn !== undefined) {
        this.error = error.message;
        return this.showLatest();
      }
      if (!gone) return set(this, { trouble: api.explain(error) });
      this.#shown = null;
      this.streams = this.streams.filter((stream) => !stream.ended);
      set(this, { view: null, runs: [], asOf: asked, trouble: "", missing: !this.typed.stage });
    }
  }

  /** Follows a reply that another tab asked for, or this one before a reload. */
  #join() {
    const run =
      this.view.owes_reply &&
      this === this.app.thread &&
      this.runs.find(({ started, folds }) => started && !folds);
    // A run of our own has no id until its first event.
    const heard =
      run && this.streams.some(({ id, message }) => id === run.id || (message && message === run.message));
    if (!run || heard || this.#joined.has(run.id)) return;
    this.#joined.add(run.id);
    new Stream(this, {
      id: run.id,
      message: this.messages.findLast(({ role }) => role === "user")?.id,
    }).join();
  }

  #show(wanted, goTo) {
    this.#wanted = { audit: this.#wanted.audit, ...wanted };
    set(this, { goTo });
    return this.sync();
  }

  showLatest() {
    return this.#show({ limit: PAGE }, "end");
  }

  showStart() {
    return this.#show({ start: 0, limit: PAGE }, "start");
  }

  showTurn(turn) {
    this.cited = turn;
    if (!this.messages.some((message) => message.turn === turn && message.role === "user"))
      return this.#show({ turn, limit: PAGE }, turn);
    set(this, { goTo: turn });
  }

  /** Like `showLater`, goes by what is on screen, so that a second click asks for the same. */
  showEarlier() {
    const limit = this.reachesEnd
      ? MOST
      : Math.min(this.messages.length + Math.min(PAGE, this.view.transcript.start), MOST);
    return this.#show({ start: Math.max(this.view.transcript.start - PAGE, 0), limit });
  }

  showLater() {
    const length = this.messages.length + PAGE;
    return this.#show({
      start: this.view.transcript.start + Math.max(length - MOST, 0),
      limit: Math.min(length, MOST),
    });
  }

  showEnd() {
    if (this.reachesEnd && this.messages.length <= 2 * PAGE) set(this, { goTo: "end" });
    else this.showLatest();
  }

  showOlderAudit() {
    return this.#show({ ...this.#wanted, audit: Math.min((this.#wanted.audit ?? 20) * 2 + 10, MOST) });
  }

  /** Does what a click asked for, and shows any failure on this thread, wherever the user is by then. */
  async attempt(work) {
    set(this, { error: "", notice: "" });
    try {
      await work();
    } catch (error) {
      this.error = api.explain(error);
    }
    changed();
  }

  edit(name, editor) {
    set(this.typed.editors, { [name]: editor });
  }
}
