// The views that list items: the answers, the suspect labels, the rejected rows and the disputes.

import { h, picture } from "./dom.js";

const ABOUT = {
  answers: ["Answers", "The latest first, with the items that were skipped.", "There are no answers yet."],
  suspects: [
    "Suspect labels",
    "The other rows point to another class. Where classes overlap, many of these are just hard.",
    "No label is in doubt.",
  ],
  disputes: ["Disputes", "Until you settle one, the likelier answer stands. The most doubtful come first.", "No answer is disputed."],
  rejected: [
    "Rejected rows",
    "Rows of the field's sample that the model would hand to a person. Its guess is not shown.",
    "No row of the field's sample is rejected.",
  ],
};

export function listView(name, page, { open, turnTo }) {
  const [title, about, nothing] = ABOUT[name];
  if (!page) return [h("h2", title), h("p.note", name === "suspects" || name === "rejected" ? "Learning from your last answers…" : "…")];
  const { total, start, size, items } = page;
  const lines = items.map((item) =>
    h(
      "li",
      item.picture && picture(item.picture),
      h("div", h("small", item.name), h("p", { dir: "auto" }, item.text || (!item.picture && h("i", "Empty"))), item.note && h("small", item.note)),
      item.label !== null && h("b", item.label),
      h("button", { onclick: () => open(item.row), "data-row": item.row }, name === "disputes" ? "Settle" : item.label === null ? "Answer" : "Change"),
    ),
  );
  const pages = h(
    "div.pages",
    h("button", { onclick: () => turnTo(Math.max(start - size, 0)), disabled: start === 0 }, "Previous"),
    h("small", `${start + 1} to ${start + items.length} of ${total.toLocaleString("en")}`),
    h("button", { onclick: () => turnTo(start + size), disabled: start + size >= total }, "Next"),
  );
  return [h("h2", title), h("p.note", total ? about : nothing), h("ul", lines), total > size && pages];
}
