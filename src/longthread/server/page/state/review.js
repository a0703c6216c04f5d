// The proposal that this tab has put before its user. Only that one can be approved here.

import { FAILED, Refusal } from "./api.js";
import { set } from "./changes.js";
import { Stream } from "./stream.js";

const CHANGED = "This has changed. Nothing was committed.";

export class Review {
  constructor(thread) {
    this.thread = thread;
  }

  /** The server's `id`, `name`, `description` and `args`, with the `text` in the form. */
  get seen() {
    return this.thread.typed.review;
  }

  get waiting() {
    return this.thread.view?.review;
  }

  get isEdited() {
    return this.seen.text !== this.seen.args.summary;
  }

  get hasChanged() {
    return this.seen.id !== this.waiting?.id;
  }

  get isDeciding() {
    return this.thread.streams.some(({ kind }) => kind === "decision");
  }

  /** Called after each look at the thread. A proposal is never swapped under the user's hand. */
  settle() {
    const { thread, seen, waiting } = this;
    if (thread.streams.some(({ own }) => own) || thread.saving.size) return;
    if (!seen) this.showWaiting();
    else if (seen.args.summary === waiting?.args.summary) Object.assign(seen, waiting);
    else if (!waiting && !thread.runs.length) this.release();
  }

  /** Takes the form away, unless the user has typed in it. */
  release() {
    if (this.seen && !this.isEdited && !this.seen.earlier) set(this.thread.typed, { review: undefined });
  }

  showWaiting() {
    const { seen, waiting } = this;
    const earlier = seen && (this.isEdited ? seen.text : seen.earlier);
    set(this.thread.typed, {
      review: waiting ? { ...waiting, text: waiting.args.summary, earlier } : undefined,
    });
  }

  approve() {
    const edit = { type: "edit", edited_action: { name: this.seen.name, args: { summary: this.seen.text } } };
    return this.decide(this.isEdited ? edit : { type: "approve" });
  }

  async decide(decision) {
    const [{ thread }, { id }] = [this, this.seen];
    const stream = new Stream(thread, { kind: "decision" });
    set(thread, { error: "", notice: "" });
    await stream.start(async () => {
      await thread.load(); // an agent would ignore an old id without a word
      if (this.waiting?.id !== id) throw new Refusal(CHANGED, 409);
      return { command: { resume: { [id]: { decisions: [decision] } } } };
    });
    if (!stream.error && !this.waiting) set(thread.typed, { review: undefined });
    // Aegra hides why a run was refused, and then takes no answer until the review is asked again.
    if (thread.error === FAILED && this.waiting && this.waiting.id !== id) {
      set(thread, { error: CHANGED });
      await new Stream(thread, { kind: "asking" }).start(() => !thread.runs.length && { checkpoint: {} });
    }
  }
}
