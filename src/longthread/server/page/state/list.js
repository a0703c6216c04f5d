// The user's threads, and a search of them.

import * as api from "./api.js";
import { set } from "./changes.js";
import { Latest } from "./latest.js";

const PAGE = 100;
const PAUSE = 250; // in typing, before a search
const PATIENCE = 30_000;

export class List {
  listing = new Latest();
  results = new Latest();
  query = "";
  isStale = true;
  #pages = 1;
  #timer;

  get threads() {
    return this.listing.value?.threads ?? [];
  }

  get hasMore() {
    return Boolean(this.listing.value?.hasMore);
  }

  titleOf(id) {
    return this.threads.find((thread) => thread.thread_id === id)?.title;
  }

  refresh(morePages = 0) {
    this.isStale = false;
    this.#pages += morePages;
    return this.listing.ask(async () => {
      const read = (_, n) =>
        api.get("longthread/threads", { limit: PAGE, offset: n * PAGE }, AbortSignal.timeout(PATIENCE));
      const pages = await Promise.all(Array.from({ length: this.#pages }, read));
      const threads = new Map(
        pages.flatMap((page) => page.threads).map((thread) => [thread.thread_id, thread]),
      );
      return { ...pages[0], threads: [...threads.values()], hasMore: pages.at(-1).threads.length === PAGE };
    });
  }

  search(query) {
    clearTimeout(this.#timer);
    this.results.clear();
    set(this, { query });
    if (query.trim())
      this.#timer = setTimeout(
        () => this.results.ask(() => api.get("longthread/search", { q: query, limit: 30 })),
        PAUSE,
      );
  }

  /** After something was deleted or erased, which search results may quote. */
  renew() {
    this.search(this.query);
    return this.refresh();
  }
}
