// One item in its natural form, and the classes to answer it with.

import { at, band, dot, h, picture } from "./dom.js";

const MOST_COMPARED = 12;
const LONG_TEXT = 400;

export function itemView(item, classes, enlarge, isOwner) {
  if (!item) return h("p.lead", `Nothing is left to label.${isOwner ? " Press Finish to write the results." : ""}`);
  const compared = classes.length ? item.compared : [];
  const others = item.cells.filter(([name]) => !compared.some((row) => row.column === name));
  const captioned = item.pictures.length > 1;
  const figures = item.pictures.map((each, position) => {
    const button = h("button", { onclick: () => enlarge(position), title: "Enlarge", "aria-label": "Enlarge the picture" }, picture(each));
    return h("figure", button, captioned && h("figcaption", each.caption));
  });
  const cells = h("dl.cells", others.map(([name, cell]) => h("div", h("dt", name), h("dd", cell ?? "–"))));
  const isAside = others.length > MOST_COMPARED && compared.length + figures.length + item.texts.length > 0;
  return [
    h("h2", item.name),
    item.votes && h("p.votes", item.votes.map(([name, label]) => h("span", `${name}: `, h("b", label))), h("small", "Your answer settles it.")),
    item.row < 0 && h("p.votes", h("small", "A labelled row. Your answer counts in place of its label, and its file stays as it is.")),
    figures.length > 0 && h("div.pictures", figures),
    item.texts.map(([name, text]) =>
      h("div", item.texts.length > 1 && h("h3", name), textView(text)),
    ),
    compared.length > 0 && comparison(compared, new Map(item.cells), classes),
    others.length > 0 && (isAside ? h("details", h("summary", `${others.length} more cells`), cells) : cells),
  ];
}

function textView(text) {
  if (!text) return h("p.text.empty", "This is empty.");
  return h(text.length > LONG_TEXT ? "p.text.long" : "p.text", { dir: "auto" }, text);
}

function comparison(rows, cells, classes) {
  const shown = classes.slice(0, MOST_COMPARED);
  const heads = shown.map(({ name }) => h("th", { scope: "col", title: name }, name));
  const head = h("tr", h("td", { style: { width: "8.5em" } }), h("th", { scope: "col", style: { width: "6em" } }, "This row"), heads);
  const lines = rows.map((row) =>
    h(
      "tr",
      h("th", { scope: "row", title: row.column }, row.column),
      h("td", { title: cells.get(row.column) ?? "" }, h("b", cells.get(row.column) ?? "–")),
      shown.map(({ name }) => usual(row, Object.hasOwn(row.classes, name) && row.classes[name])),
    ),
  );
  const table = h("table.compared", { style: { minWidth: `${14.5 + 3.4 * shown.length}em` } }, h("thead", head), h("tbody", lines));
  const more = classes.length > shown.length ? " Search to see other classes." : "";
  const note = `A band is a class's usual range, and the dot is this row. A bar is the share of the class with this value.${more}`;
  return h("div", h("div.scroll", table), h("p.note", note));
}

function usual(row, range) {
  if (!range) return h("td");
  const isWithin = range.from <= row.at && row.at <= range.to;
  const marks =
    "share" in range
      ? h("span.fill", { style: { width: at(range.share) } })
      : [band(range.from, range.to), row.at !== null && dot(row.at, isWithin ? ".within" : "")];
  return h("td", { title: range.says }, h("span.track", { role: "img", "aria-label": range.says }, marks));
}

// `hint` gives the key that answers with a choice, if one does now.
export function classButtons(choices, given, hint, answer) {
  return choices.map((choice, position) => {
    const { name, description, isNew } = choice;
    const key = hint(choice, position);
    const kinds = `${key === "Enter" ? ".picked" : ""}${name === given ? ".given" : ""}${isNew ? ".new" : ""}`;
    const text = h("span", isNew ? `New class “${name}”` : name.split(/(?<=_)/).map((part) => [part, h("wbr")]));
    return h(`button${kinds}`, { onclick: () => answer(choice), title: description || false }, key && h("kbd", key), text);
  });
}

export function recentView(recent, items, open) {
  const lines = recent.map(({ row, label }) => {
    const { name, texts, pictures } = items.get(row);
    const about = h("span", { dir: "auto" }, texts[0]?.[1].slice(0, 100) || name);
    return h("button", { onclick: () => open(row), title: `Change the answer for ${name}` }, pictures[0] && picture(pictures[0]), about, h("b", label ?? "skipped"));
  });
  return [h("h2", "Your last answers"), lines];
}
