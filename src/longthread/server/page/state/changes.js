// The order of events, and the one way in which a change reaches the screen.

let clock = 0;
let listener = () => {};
let scheduled = false;

/** A number that is higher than any before it: an answer to an older question never wins. */
export const tick = () => ++clock;

export const onChange = (handler) => (listener = handler);

export function changed() {
  if (scheduled) return;
  scheduled = true;
  queueMicrotask(() => {
    scheduled = false;
    listener();
  });
}

export function set(target, values) {
  Object.assign(target, values);
  changed();
}

/** `crypto.randomUUID` exists only under HTTPS. */
export function uuid() {
  const digits = [...crypto.getRandomValues(new Uint8Array(32))].map((byte) => (byte % 16).toString(16));
  return "xxxxxxxx-xxxx-4xxx-8xxx-xxxxxxxxxxxx".replace(/x/g, () => digits.pop());
}
