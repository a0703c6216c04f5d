// One run that this tab listens to. It gives the words of a reply early, and says when to look at
// the thread again. It never decides what is stored.

import * as api from "./api.js";
import { changed, set, tick } from "./changes.js";

const REPLYING = ["respond", "model"]; // the graph's node, and an agent's
const OPTIONS = {
  durability: "sync",
  stream_mode: ["messages-tuple", "values"],
  multitask_strategy: "enqueue", // "interrupt" would also cancel another client's unstored message
  on_disconnect: "continue",
  if_not_exists: "reject",
};
// A browser opens six connections to a host, for all its tabs. Runs beyond these are polled.
const MOST_OPEN = 2;
const open = [];

export class Stream {
  text = "";
  error = null;
  stopped = false;
  ended = 0; // when, by `tick`
  #abort = new AbortController();
  #begin;
  /** Settles when the server has the run, or never will. */
  begun = new Promise((resolve) => (this.#begin = resolve));

  /** `message` is the id of the message that the run answers. */
  constructor(thread, { id, message, kind = "reply" }) {
    Object.assign(this, { thread, id, message, kind, own: !id });
    thread.streams.push(this);
    changed();
  }

  /** Runs start in the order of the clicks. `prepare` gives the run, or nothing to call it off. */
  start(prepare) {
    const ahead = this.thread.streams
      .filter((stream) => stream !== this && stream.own)
      .map((stream) => stream.begun);
    return this.#follow(async () => {
      await Promise.all(ahead);
      const run = await prepare();
      if (!run || this.stopped) return [];
      const body = {
        assistant_id: this.thread.view.graph ?? (await this.thread.app.graph()),
        ...OPTIONS,
        ...run,
      };
      return api.events("POST", `threads/${this.thread.id}/runs/stream`, {
        body,
        signal: this.#abort.signal,
      });
    });
  }

  /** Listens to a run that is under way. Its first words are not sent again. */
  join() {
    const path = `threads/${this.thread.id}/runs/${this.id}/stream`;
    this.#hold();
    return this.#follow(() => api.events("GET", path, { signal: this.#abort.signal }));
  }

  async cancel() {
    set(this, { stopped: true });
    await this.begun;
    if (this.id) await api.cancel(this.thread.id, this.id);
    this.leave();
  }

  /** The run carries on without this tab. */
  leave() {
    this.#abort.abort();
  }

  #hold() {
    open.push(this);
    if (open.length > MOST_OPEN) (open.find((stream) => stream.thread !== this.thread) ?? this).leave();
  }

  async #follow(connect) {
    try {
      for await (const [name, data] of await connect()) this.#hear(name, data);
    } catch (error) {
      if (this.own && !this.stopped && !this.#abort.signal.aborted)
        this.error = { text: api.explain(error), heard: error.status !== 0 };
    }
    if (open.includes(this)) open.splice(open.indexOf(this), 1);
    set(this, { ended: tick() });
    this.#begin();
    await this.thread.sync();
  }

  #hear(name, data) {
    if (name === "metadata" && !this.id) {
      this.id = data.run_id;
      this.#begin();
      this.#hold();
    }
    if (name === "messages" && REPLYING.includes(data[1].langgraph_node)) {
      const { content } = data[0];
      const words = typeof content === "string" ? content : content.map((block) => block.text ?? "").join("");
      set(this, { text: (this.text || (this.own || !words ? "" : "…")) + words });
    }
    const last = name === "values" && data.messages?.at(-1);
    if (last && last.id !== this.lastSeen) {
      this.lastSeen = last.id;
      if (last.tool_calls?.length) this.text = "";
      this.thread.sync();
    }
  }
}
