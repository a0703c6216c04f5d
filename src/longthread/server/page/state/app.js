// What the whole tab shares: who is signed in, which thread is on screen, and the open dialog.

import * as api from "./api.js";
import { changed, set, uuid } from "./changes.js";
import { List } from "./list.js";
import { Thread } from "./thread.js";

// In sessionStorage, which is this tab's own and ends with it.
const KEY = `longthread:${location.pathname}`;
const addressOf = (id) => (id ? `chat?thread=${id}` : "chat");
const isEmpty = ({ draft, outbox, editors, review, stage }) =>
  !draft && !outbox.length && !review && stage !== "new" && !Object.values(editors).some(Boolean);

class App {
  list = new List();
  threads = new Map();
  thread = null; // the one on screen
  pane = "chat"; // on a narrow screen
  dialog = null;
  signIn = null; // { reason, isChecking }, while the server wants a token
  user = "";
  addressOf = addressOf;

  constructor() {
    const { user = "", typed = {} } = JSON.parse(sessionStorage.getItem(KEY) ?? "{}");
    this.user = user;
    for (const id in typed) this.threads.set(id, new Thread(this, id, typed[id]));
    api.access.onRefused = () => this.#refused();
  }

  save() {
    const typed = [...this.threads]
      .filter(([, thread]) => !isEmpty(thread.typed))
      .map(([id, thread]) => [id, thread.typed]);
    try {
      sessionStorage.setItem(KEY, JSON.stringify({ user: this.user, typed: Object.fromEntries(typed) }));
    } catch {
      this.thread.notice = "This text is too long to be kept through a reload.";
    }
  }

  /** The graph of a new thread. */
  async graph() {
    return (this.list.listing.value ?? (await api.get("longthread/threads", { limit: 1 }))).graph;
  }

  followAddress() {
    const named = new URLSearchParams(location.search).get("thread");
    const blank = () => [...this.threads.values()].find(({ typed }) => typed.stage === "blank")?.id ?? uuid();
    const id = named ? encodeURIComponent(named.toLowerCase()) : blank();
    if (!this.threads.has(id)) this.threads.set(id, new Thread(this, id, named ? {} : { stage: "blank" }));
    set(this, { thread: this.threads.get(id), pane: "chat", dialog: null });
    this.thread.showLatest();
  }

  open(id, turn) {
    if (id !== this.thread.id) history.pushState(null, "", addressOf(id));
    this.followAddress();
    if (turn) this.thread.showTurn(turn);
  }

  /** Gives a blank thread its address, as its first message leaves. */
  begin(thread) {
    thread.typed.stage = "new";
    history.replaceState(null, "", addressOf(thread.id));
  }

  delete(id) {
    return this.thread.attempt(async () => {
      await api.remove(id).catch((error) => error.status === 404 || Promise.reject(error));
      for (const stream of this.threads.get(id)?.streams ?? []) stream.leave();
      this.threads.delete(id);
      if (this.thread.id === id) this.open("");
      await this.list.renew();
    });
  }

  async refreshList() {
    await this.list.refresh();
    const { value, error } = this.list.listing;
    if (error || !value || (this.signIn && !this.signIn.isChecking)) return; // or it was asked with the old key
    // What one user typed is not left for the next.
    const isOther = this.user && value.user !== this.user;
    set(this, { user: value.user, signIn: null });
    if (isOther) this.#startOver();
  }

  #refused() {
    if (this.signIn && !this.signIn.isChecking) return;
    const reason = this.signIn
      ? "The server did not accept that key. Check it, or ask for a new one."
      : api.access.token &&
        "Your key is no longer accepted: it has expired or been revoked. What you typed is kept.";
    this.#setToken("");
    set(this, { signIn: { reason }, dialog: null });
  }

  #setToken(token) {
    api.access.token = token;
    sessionStorage.setItem("token", token);
  }

  async signInWith(token) {
    // Any other character cannot go in a header.
    if (!/^[ -~]+$/.test(token))
      return set(this.signIn, { reason: "That is not a key: it has characters that no key has." });
    this.#setToken(token);
    set(this.signIn, { isChecking: true, reason: "" });
    await this.refreshList();
    if (this.signIn?.isChecking) set(this.signIn, { isChecking: false, reason: this.list.listing.error });
    if (!this.signIn) this.thread.sync();
  }

  #startOver() {
    for (const thread of this.threads.values()) thread.streams.forEach((stream) => stream.leave());
    this.threads.clear();
    this.list.search("");
    this.followAddress();
  }

  signOut() {
    this.#setToken("");
    history.replaceState(null, "", addressOf(""));
    Object.assign(this, { user: "", list: new List(), signIn: { reason: "" } });
    this.#startOver();
    changed();
  }
}

export const app = new App();
