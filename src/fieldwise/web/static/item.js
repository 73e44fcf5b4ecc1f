// One item in its natural form, and the classes to answer it with.

import { at, band, dot, h, picture } from "./dom.js";

const MOST_COMPARED = 12;
const MOST_BUTTONS = 60;
const LONG_TEXT = 400;

export function itemView(item, classes) {
  if (!item) return h("p.lead", "Nothing is left to label. Press Finish to write the results.");
  const compared = classes.length ? item.compared : [];
  const others = item.cells.filter(([name]) => !compared.some((row) => row.column === name));
  const captioned = item.pictures.length > 1;
  const figures = item.pictures.map((each) => h("figure", picture(each), captioned && h("figcaption", each.caption)));
  const cells = h("dl.cells", others.map(([name, cell]) => h("div", h("dt", name), h("dd", cell ?? "–"))));
  const isAside = others.length > MOST_COMPARED && compared.length + figures.length + item.texts.length > 0;
  return [
    h("h2", item.name),
    figures.length > 0 && h("div.pictures", figures),
    item.texts.map(([name, text]) =>
      h("div", item.texts.length > 1 && h("h3", name), h(text.length > LONG_TEXT ? "p.text.long" : "p.text", { dir: "auto" }, text)),
    ),
    compared.length > 0 && comparison(compared, new Map(item.cells), classes),
    others.length > 0 && (isAside ? h("details", h("summary", `${others.length} more cells`), cells) : cells),
  ];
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

// The classes that fit what was typed: the one of that very name first, then those that start so.
export function matching(classes, typed) {
  const wanted = typed.trim().toLowerCase();
  const rank = ({ name }) => (name.toLowerCase() === wanted ? 0 : name.toLowerCase().startsWith(wanted) ? 1 : 2);
  const found = classes.filter(({ name }) => name.toLowerCase().includes(wanted));
  return wanted ? found.sort((one, other) => rank(one) - rank(other)) : found;
}

// `picked` is the position of the choice that Enter gives, or null if nothing is being searched for.
export function classButtons(choices, given, picked, answer) {
  const buttons = choices.slice(0, MOST_BUTTONS).map(({ name, key, isNew }, position) => {
    const hint = position === picked ? "Enter" : picked === null && key;
    const kinds = `${position === picked ? ".picked" : ""}${name === given ? ".given" : ""}`;
    return h(`button${kinds}`, { onclick: () => answer(name) }, hint && h("kbd", hint), isNew ? `New class “${name}”` : name);
  });
  return [buttons, choices.length > MOST_BUTTONS && h("small", `and ${choices.length - MOST_BUTTONS} more: press / to search`)];
}
