// A question that may be asked again before it is answered. Only the last asking counts.

import { explain } from "./api.js";
import { set, tick } from "./changes.js";

export class Latest {
  value = null;
  error = "";
  isLoading = false;
  #asked = 0;

  clear() {
    this.#asked = tick();
    set(this, { value: null, error: "", isLoading: false });
  }

  /** The earlier value stays meanwhile, and after a failure. */
  async ask(question) {
    const asked = (this.#asked = tick());
    set(this, { isLoading: true });
    const outcome = await question().then(
      (value) => ({ value, error: "" }),
      (error) => ({ error: explain(error) }),
    );
    if (asked === this.#asked) set(this, { ...outcome, isLoading: false });
  }
}
