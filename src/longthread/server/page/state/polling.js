// Other tabs and clients write too, so the page looks again: often while something is happening,
// seldom when nobody is there, and never while it is hidden.

const BUSY = 700;
const SOONEST = 1500;
const LATEST = 15_000;
const LIST = 20_000;

export function keepCurrent(app) {
  let [activeAt, lookedAt, listedAt] = [Date.now(), Date.now(), 0];
  const looking = new Set(); // a thread that is slow to answer holds up no other

  function look() {
    if (document.hidden || app.signIn) return;
    const [now, { thread, list }] = [Date.now(), app];
    const rest = thread.isBusy ? BUSY : Math.min(Math.max((now - activeAt) / 5, SOONEST), LATEST);
    const listRest = list.isStale ? BUSY : list.listing.error ? rest : Math.max(LIST, 4 * rest);
    if (!list.listing.isLoading && now - listedAt >= listRest) {
      listedAt = now;
      app.refreshList();
    }
    if (now - lookedAt < rest) return;
    lookedAt = now;
    for (const each of app.threads.values()) {
      const isUnsure = each.isBusy || (!each.asOf && each.outbox.entries.length);
      if (looking.has(each) || (each !== thread && !isUnsure)) continue;
      const version = each.view?.version;
      looking.add(each);
      each.sync().then(() => {
        looking.delete(each);
        if (each.view?.version !== version) activeAt = Date.now();
      });
    }
  }

  for (const name of ["pointerdown", "pointermove", "keydown"])
    addEventListener(name, () => (activeAt = Date.now()));
  for (const name of ["focus", "online", "visibilitychange"]) {
    addEventListener(name, () => ([activeAt, lookedAt, listedAt] = [Date.now(), 0, 0]));
  }
  setInterval(look, 200);
  look();
}
