// The views of the classes and of the team.

import { band, count, dot, h, percent } from "./dom.js";

const MOST_CONFUSIONS = 3;

export function classesView({ classes, is_owner }, save) {
  const about = is_owner
    ? "A class keeps its key under any name. To merge two, give one the other's name. Your own files are not changed."
    : "Only the owner can change them.";
  const line = (each) => (is_owner ? classForm(each, save) : h("div", h("b", each.name), h("p", each.description)));
  const lines = classes.map((each) => h("li", h("kbd", each.key || "–"), line(each)));
  return [h("h2", "Classes"), h("p.note", about), h("ul", lines, is_owner && h("li", h("kbd", "+"), classForm({}, save)))];
}

function classForm({ name = null, description = "" }, save) {
  const of = name === null ? "a new class" : name;
  const fields = [
    h("input", { value: name ?? "", placeholder: "A new class", "aria-label": `Name of ${of}`, maxlength: 100, required: "", autocapitalize: "off" }),
    h("input", { value: description, placeholder: "Description", "aria-label": `Description of ${of}`, maxlength: 500 }),
  ];
  const button = h("button", { disabled: "" }, name === null ? "Add" : "Save");
  const form = h("form", fields, button);
  form.addEventListener("input", () => (button.disabled = fields.every((field) => field.value === field.defaultValue)));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    save(name, ...fields.map((field) => field.value.trim()));
  });
  return form;
}

export function teamView({ team: { agreement, kappa, people }, members }, revoke) {
  const idle = members.filter((name) => !people.some((person) => person.name === name));
  const everyone = [...people, ...idle.map((name) => ({ name, answers: 0, checked: 0, confusions: [] }))];
  const beyondChance = kappa === null ? "" : ` (Fleiss' kappa ${kappa.toFixed(2)})`;
  const lead = agreement === null
    ? "No item has been answered by two people yet."
    : `Two people who answered the same item agree ${percent(agreement)} of the time${beyondChance}. Doubtful answers are checked first, so these rates are lower than those of all the answers.`;
  const heads = ["Person", "Answers", "Right, of those checked", "Commonest confusions", ""].map((head) => h("th", head));
  const rows = everyone.map((person) => personRow(person, members.includes(person.name) && revoke));
  return [h("h2", "Team"), h("p.note", lead), h("table.people.stacked", h("thead", h("tr", heads)), h("tbody", rows))];
}

function personRow({ name, answers, checked, accuracy, interval, is_flagged, confusions }, revoke) {
  const rate = checked > 0 && h("div.rate", h("b", percent(accuracy)), h("span.track", band(...interval), dot(accuracy)), h("small", interval.map((end) => percent(end)).join(" to ")));
  const confused = confusions.slice(0, MOST_CONFUSIONS).map(([truth, said, times]) => h("div", `“${truth}” taken for “${said}” `, h("small", `(${times})`)));
  return h(
    is_flagged ? "tr.trouble" : "tr",
    h("td", h("b", name), is_flagged && [" ", h("span.tag", "often wrong")]),
    h("td", `${count(answers, "answer")}, ${checked} checked`),
    h("td.wide", { "data-head": "Right, of those checked" }, rate || h("small", "not known yet")),
    h("td.wide", confused),
    h("td", revoke && h("button", { onclick: () => revoke(name), "aria-label": `Revoke the link of ${name}` }, "Revoke link")),
  );
}
