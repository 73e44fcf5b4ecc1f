// Builds elements. A string only ever becomes a text node, so users' text stays text.

export const $ = (id) => document.getElementById(id);

// h("p.note", {title: "..."}, "text", child): the attributes may be left out, and so may any child.
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const isDrawn = ["svg", "polygon", "polyline"].includes(tag);
  const element = isDrawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.classList.add(...classes);
  const { style, onclick, ...attributes } = children[0]?.constructor === Object ? children.shift() : {};
  Object.assign(element.style, style);
  if (onclick) element.addEventListener("click", onclick);
  for (const [key, value] of Object.entries(attributes)) if (value !== false) element.setAttribute(key, value);
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(3).filter(Boolean));
  return element;
}

export const at = (share) => `${(100 * share).toFixed(2)}%`;

export const count = (number, thing) => `${number.toLocaleString("en")} ${thing}${number === 1 ? "" : "s"}`;

// Never rounds to all or nothing.
export function percent(share, decimals = 0) {
  const edge = Math.min(share, 1 - share);
  if (edge > 1e-9 && edge < 0.0005) return share < 0.5 ? "<0.1%" : ">99.9%";
  return `${(100 * share).toFixed(edge > 1e-9 && edge < 0.0095 ? 1 : decimals)}%`;
}

export const band = (low, high) => h("span.band", { style: { left: at(low), width: at(high - low) } });

export const dot = (place, kind = "") => h(`span.dot${kind}`, { style: { left: at(place) } });

export function picture({ source, caption, coarse, mark }) {
  const image = h(coarse ? "img.coarse" : "img", { src: source, alt: caption || "The item" });
  return h("span.frame", image, mark > 0 && h("span.mark", { style: { width: `${100 * mark}cqmin` } }));
}

// Asks, and says whether the answer was yes.
export function confirmed(question, detail, yes) {
  const dialog = $("question");
  const button = (kind, text, value, more) => h(kind, { onclick: () => dialog.close(value), ...more }, text);
  const buttons = [button("button", "Cancel", "", { autofocus: "" }), button("button.main", yes, "yes")];
  fill(dialog, h("h2", question), h("p", detail), h("div.buttons", buttons)).returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}
