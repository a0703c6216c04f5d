// Ties the page together: the open thread, runs, and what each control does.

import * as api from "./api.js";
import { $, differences, el, quiet } from "./dom.js";
import * as panel from "./panel.js";
import * as transcript from "./transcript.js";

let thread = null;
let graph = null; // for a new thread
let memory = {};
let audit = [];
let threads = [];
let active = null; // the run being followed
let unsent = null; // a message whose reply failed: sent again, it keeps its id
let opening = null;
let version = 0; // a slow answer must not draw over a newer one

function showView(view) {
  document.body.dataset.view = view;
  for (const button of $("views").children) button.ariaPressed = button.dataset.view === view;
}

/** Wraps a handler, so that any failure is shown. */
const guarded = (handler) => async (event) => {
  event?.preventDefault?.();
  $("error").hidden = true;
  try {
    await handler(event);
  } catch (error) {
    if (error.status === 401) return $("login").showModal();
    Object.assign($("error"), { textContent: error.message, hidden: false });
    showView("chat");
  }
};

const jump = guarded(async (turn) => {
  showView("chat");
  await transcript.jumpTo(turn);
});

const pin = guarded(async (text) => {
  await settle();
  await api.call(`/longthread/threads/${thread}/pin`, { text });
  await refresh();
});

async function listThreads(offset = 0) {
  const found = await api.call(`/longthread/threads?offset=${offset}`);
  threads = [...threads.slice(0, offset), ...found.threads];
  graph = found.graph;
  $("model").textContent = found.model;
  $("more-threads").hidden = found.threads.length < 100;
  const rows = threads.map(({ thread_id: id, title }) => {
    const link = el("a", { href: `/chat?thread=${encodeURIComponent(id)}`, onclick: navigate }, title || "Untitled");
    if (id === thread) link.ariaCurrent = "page";
    const erase = guarded(async () => {
      if (!confirm(`Delete "${title}" for good?`)) return;
      if (id === thread) await settle();
      await api.remove(id);
      if (id === thread) history.pushState(null, "", "/chat");
      await open();
    });
    return el("li", {}, link, el("button", { className: "link", ariaLabel: `Delete: ${title}`, onclick: erase }, "×"));
  });
  $("threads").replaceChildren(...rows);
}

function drawMemory() {
  const { review } = memory;
  panel.drawSummary(memory, { jump, pin });
  panel.drawRecalled(memory.recalled, jump);
  panel.drawMeter(memory.prompt_tokens);
  panel.drawUsage(memory.usage);
  panel.drawPlot(transcript.loaded());
  panel.drawAudit(audit);
  for (const button of document.querySelectorAll(".needs-thread, .pin")) button.disabled = !thread || !!review;
  $("review").hidden = !review;
  if (!review) return;
  $("review-changes").replaceChildren(...differences(review.description.split("\n")));
  $("review-text").value = review.args.summary;
  $("approve").textContent = "Approve";
  transcript.scrollToEnd();
}

async function refresh() {
  const mine = ++version;
  const reports = thread ? [api.report(thread, "memory"), api.report(thread, "audit", { limit: 20 })] : [{}, []];
  const found = await Promise.all([...reports, transcript.showLatest(thread, () => mine === version), listThreads()]);
  if (mine !== version) return;
  [memory, audit] = found;
  drawMemory();
}

function setReplying(replying) {
  $("send").hidden = replying;
  $("stop").hidden = !replying;
}

/** Ends the run under way. A summary that is cut short is tried again after the next reply. */
async function settle() {
  const run = active;
  if (!run) return;
  active = null;
  await run.started;
  run.abort.abort();
  // It may have ended by itself just now.
  if (run.id) await api.cancel(run.thread, run.id).catch(() => {});
  $("status").textContent = "";
}

/** Follows a run. Returns false if it was stopped or overtaken. */
async function follow(body, onEvent = () => {}) {
  let start;
  const run = { thread, abort: new AbortController(), started: new Promise((resolve) => (start = resolve)) };
  await settle();
  active = run;
  try {
    for await (const [name, data] of api.run(thread, { assistant_id: memory.graph ?? graph, ...body }, run.abort.signal)) {
      if (name === "metadata") start((run.id = data.run_id));
      if (active === run) await onEvent(name, data);
    }
  } catch (error) {
    if (active === run) throw error;
  } finally {
    start();
    if (active === run) {
      run.finished = true;
      active = null;
      $("status").textContent = "";
    }
  }
  return Boolean(run.finished);
}

async function send() {
  await opening; // which tells the thread's graph
  const text = $("draft").value;
  if (!text.trim() || $("send").hidden) return;
  const id = unsent?.text === text ? unsent.id : crypto.getRandomValues(new Uint32Array(4)).join("-");
  const reply = transcript.bubble({ role: "assistant", text: "" });
  const question = transcript.bubble({ role: "user", text });
  let replied = false;
  let answered = false;
  let stored = false;
  unsent = { text, id };
  version++;
  reply.ariaBusy = true;
  question.firstChild.textContent = "Sending…";
  $("messages").append(question, reply);
  $("welcome").hidden = $("review").hidden = true;
  $("draft").value = "";
  setReplying(true);
  transcript.scrollToEnd();
  try {
    if (!thread) {
      thread = (await api.call("/threads", {})).thread_id;
      history.replaceState(null, "", `/chat?thread=${thread}`);
    }
    const finished = await follow({ input: { messages: [{ role: "user", content: text, id }] } }, async (name, data) => {
      if (name === "messages" && ["respond", "model"].includes(data[1].langgraph_node)) {
        const { content } = data[0];
        reply.lastChild.append(typeof content === "string" ? content : content.map((block) => block.text ?? "").join(""));
        transcript.scrollToEnd();
      }
      if (name === "values" && data.messages?.some((message) => message.id === id)) question.firstChild.textContent = "You";
      if (name === "values") answered = data.messages?.at(-1)?.type === "ai";
      replied ||= name === "updates" && "respond" in data && !data.respond.messages?.at(-1)?.tool_calls?.length;
      if (name === "values" && replied && !stored) {
        stored = true;
        unsent = null;
        setReplying(false);
        if (data.trigger) $("status").textContent = "Summarizing. You can keep writing.";
        await refresh();
      }
    });
    const late = finished && answered && !stored; // any other graph is followed to its end
    if (late) {
      stored = true;
      unsent = null;
      setReplying(false);
    }
    if (late || (finished && memory.trigger)) await refresh();
    if (finished && !stored) throw new Error("The reply did not arrive. Send the message again.");
  } finally {
    if (!stored) {
      reply.remove();
      question.remove();
      $("draft").value = [text, $("draft").value].filter(Boolean).join("\n");
      setReplying(false);
    }
  }
}

async function fold(body) {
  $("review").hidden = true;
  const following = follow(body, () => ($("status").textContent = "Summarizing. You can keep writing."));
  if (await following) await refresh();
}

const decide = (decision) => fold({ command: { resume: { decisions: [decision] } } });

function setEditing(editing) {
  $("editor").hidden = !editing;
  $("summary").hidden = editing;
  (editing ? $("summary-text") : $("edit")).focus();
}

function open() {
  const loading = load();
  opening = loading.catch(() => {});
  return loading;
}

async function load() {
  active = null; // the run carries on without this page
  $("status").textContent = "";
  $("editor").hidden = !($("summary").hidden = false);
  const id = new URLSearchParams(location.search).get("thread");
  thread = id && encodeURIComponent(id);
  showView("chat");
  try {
    await refresh();
  } catch (error) {
    if (error.status !== 404 && error.status !== 422) throw error;
    thread = null;
    await refresh();
    throw new Error("There is no such thread. A message starts a new one.");
  }
}

const navigate = guarded(async (event) => {
  history.pushState(null, "", event.currentTarget.href);
  await open();
  $("draft").focus();
});

const handlers = {
  "composer.submit": send,
  "stop.click": settle,
  "earlier.click": () => transcript.showEarlier().then(() => panel.drawPlot(transcript.loaded())),
  "later.click": transcript.showLater,
  "more-threads.click": () => listThreads(threads.length),
  "summarize.click": () => fold({ input: { summarize_now: true } }),
  "reject.click": () => decide({ type: "reject" }),
  "cancel.click": () => setEditing(false),
  "review.submit"() {
    const summary = $("review-text").value;
    const { name, args } = memory.review;
    return decide(summary === args.summary ? { type: "approve" } : { type: "edit", edited_action: { name, args: { summary } } });
  },
  async "edit.click"() {
    await settle();
    await refresh();
    $("summary-text").value = $("summary-text").defaultValue = memory.summary;
    setEditing(true);
  },
  async "editor.submit"() {
    await settle();
    const now = await api.report(thread, "memory");
    const stale = now.summary !== $("summary-text").defaultValue;
    if (stale && !confirm("The summary changed while you were editing. Replace it with yours?")) return;
    await api.call(`/longthread/threads/${thread}/summary`, { summary: $("summary-text").value, replaces: now.summary });
    setEditing(false);
    await refresh();
  },
  async "more-audit.click"() {
    const before = audit.find((entry) => entry.number).number;
    audit = [...(await api.report(thread, "audit", { before })), ...audit];
    panel.drawAudit(audit);
  },
  async "handoff.click"() {
    $("ticket-text").replaceChildren(quiet("Reading the latest messages…"));
    $("ticket").showModal();
    const ticket = await api.report(thread, "ticket", { format: "html" }).catch((error) => {
      $("ticket").close();
      throw error;
    });
    $("ticket-text").innerHTML = ticket.html; // rendered by the server, with raw HTML off
    $("copy").onclick = guarded(() => navigator.clipboard.writeText(ticket.markdown));
  },
  "login-form.submit"() {
    sessionStorage.setItem("token", $("token").value.trim());
    $("login").close();
    return open();
  },
};

for (const [key, handler] of Object.entries(handlers)) {
  const [id, event] = key.split(".");
  $(id).addEventListener(event, guarded(handler));
}
for (const button of $("views").children) button.onclick = () => showView(button.dataset.view);
$("new").onclick = navigate;
$("review-text").oninput = () => ($("approve").textContent = "Save my version");
$("draft").onkeydown = (event) => {
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing) guarded(send)(event);
  if (event.key === "Escape" && $("send").hidden) guarded(settle)(event);
};
addEventListener("popstate", guarded(open));
guarded(open)();
