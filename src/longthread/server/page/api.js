// Calls to the server.

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

async function request(path, body, options = {}) {
  const token = sessionStorage.getItem("token");
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) },
    body: body && JSON.stringify(body),
    ...options,
  }).catch((error) => {
    throw options.signal?.aborted ? error : new Refusal("Could not reach the server. Is it running?");
  });
  if (response.ok) return response;
  const { detail, message } = await response.json().catch(() => ({}));
  const cause = typeof detail === "string" ? detail : message;
  throw new Refusal(cause || `The server answered ${response.status}.`, response.status);
}

export const call = async (path, body) => (await request(path, body)).json();

export const report = (thread, kind, options = {}) =>
  call(`/longthread/threads/${thread}/${kind}?${new URLSearchParams(options)}`);

export const remove = (thread) => request(`/threads/${thread}`, undefined, { method: "DELETE" });

export const cancel = (thread, id) => request(`/threads/${thread}/runs/${id}/cancel?wait=true`, {});

/** Starts a run, and yields its events as [name, data]. */
export async function* run(thread, body, signal) {
  const options = {
    durability: "sync",
    stream_mode: ["messages-tuple", "updates", "values"],
    multitask_strategy: "enqueue", // "interrupt" would also cancel another client's unstored message
    on_disconnect: "continue",
  };
  const response = await request(`/threads/${thread}/runs/stream`, { ...options, ...body }, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let buffer = "";
  for (let part; !(part = await reader.read()).done; ) {
    const events = (buffer + part.value).split(/\r?\n\r?\n/);
    buffer = events.pop();
    for (const event of events) {
      const lines = event.split(/\r?\n/);
      const field = (name) => lines.find((line) => line.startsWith(name))?.slice(name.length).trim();
      if (!field("data:")) continue;
      const data = JSON.parse(field("data:"));
      if (field("event:") === "error") throw new Refusal(data.message || data.error);
      yield [field("event:"), data];
    }
  }
}
