// Calls to the server. Addresses are relative, so that the page works under any prefix.

const UNREACHABLE = "Could not reach the server.";
export const FAILED = "The server could not do this. Its log has the cause.";

export const access = { token: sessionStorage.getItem("token") ?? "", onRefused() {} };

/** An error whose message is written for people. With no status, nothing was heard back. */
export class Refusal extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }
}

export function explain(error) {
  if (error instanceof Refusal) return error.message;
  reportError(error);
  return "Something went wrong in this page. Reload it: what you have typed is kept.";
}

async function refusal(response) {
  const { status } = response;
  const { detail, message } = await response.json().catch(() => ({}));
  const cause = detail ?? message;
  if (status === 413 && !cause) return new Refusal("That is more than the server takes.", status);
  if (status === 429 && !cause) return new Refusal("Too many requests. Try again in a moment.", status);
  if (status >= 502 && status <= 504 && !cause) return new Refusal(UNREACHABLE);
  // Anything with brackets in front, or that fills a screen, is a dump of some object.
  const plain =
    status !== 500 && typeof cause === "string" && cause.length < 600 && !/^[[{]|\[\{/.test(cause);
  return new Refusal(plain ? cause : status < 500 ? "The server refused this request." : FAILED, status);
}

function unreachable() {
  throw new Refusal(UNREACHABLE);
}

async function request(method, path, { query = {}, body, signal } = {}) {
  const { token } = access;
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values ?? []].flat().map((value) => [name, value]),
  );
  const raw = body instanceof Blob;
  const response = await fetch(pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path, {
    method,
    signal,
    cache: "no-store",
    headers: {
      "Content-Type": raw ? "application/octet-stream" : "application/json",
      ...(token && { Authorization: `Bearer ${token}` }),
    },
    body: raw ? body : JSON.stringify(body),
  }).catch(unreachable);
  if (response.ok) return response;
  if (response.status !== 401) throw await refusal(response);
  if (token === access.token) access.onRefused();
  throw new Refusal("You were signed out before this was done.", 401);
}

const json = async (response) => (await response).json().catch(unreachable);

export const get = (path, query, signal) => json(request("GET", path, { query, signal }));

export const post = (path, body, query) => json(request("POST", path, { body, query }));

export const remove = (thread) => request("DELETE", `threads/${thread}`);

export const cancel = (thread, run) =>
  request("POST", `threads/${thread}/runs/${run}/cancel`, { body: {}, query: { wait: 1 } }).catch((error) => {
    if (![400, 404, 409].includes(error.status)) throw error; // or it has ended by itself
  });

/** Yields a run's events as [name, data]. */
export async function* events(method, path, options) {
  const reader = (await request(method, path, options)).body.pipeThrough(new TextDecoderStream()).getReader();
  let buffer = "";
  for (let part; !(part = await reader.read().catch(unreachable)).done;) {
    const whole = (buffer + part.value).split(/\r?\n\r?\n/);
    buffer = whole.pop();
    for (const event of whole) {
      const lines = event.split(/\r?\n/);
      const field = (name) =>
        lines
          .find((line) => line.startsWith(name))
          ?.slice(name.length)
          .trim();
      if (!field("data:")) continue;
      const data = JSON.parse(field("data:"));
      if (field("event:") !== "error") yield [field("event:"), data];
      // Only a whole sentence was written for people.
      else if (data.error !== "UserInterrupt")
        throw new Refusal(data.message?.endsWith(".") ? data.message : FAILED, 500);
    }
  }
}
