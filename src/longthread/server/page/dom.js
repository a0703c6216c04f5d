// Builds elements. Strings always become text nodes, never markup.

export const $ = (id) => document.getElementById(id);

export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat().filter(Boolean));
  return element;
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const quiet = (text) => el("p", { className: "quiet" }, text);

export const number = (value) => value.toLocaleString("en");

export const differences = (lines) =>
  lines.map((line) => el("li", { className: { "+": "added", "-": "removed" }[line[0]] ?? "" }, line));
