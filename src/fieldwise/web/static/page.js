// Keys, views and requests. The server holds all that matters, so the page shows nothing that it has not confirmed.

import { $, fill, h } from "./dom.js";
import { classButtons, itemView, matching } from "./item.js";
import { listView } from "./lists.js";
import { showProgress } from "./progress.js";

const POLL_MS = 500;
const RETRY_MS = 5000;
const GONE =
  "The server has stopped, so this page takes no answers. All that it confirmed are kept. " +
  "To go on, run fieldwise label again, and open the address that it prints.";

let state = null; // as the server last gave it
let item = null; // the one that is shown
let view = "label";
let list = { name: "answers", start: 0 };
let isReviewing = false; // whether the item was opened from that list
let isNaming = false; // whether Enter makes a new class, even if others fit what was typed
let picked = 0; // the choice that Enter gives while searching
let isBusy = false;
let isOver = false;
let changes = 0; // a poll that was sent before a change is out of date

class Refusal extends Error {}

async function request(path, body) {
  const response = await fetch(path, body && { method: "POST", body: JSON.stringify(body) });
  if (response.status === 403) throw new Error("Another server has this port.");
  if (response.status === 409) throw new Refusal((await response.json()).error);
  if (!response.ok) throw new Refusal("The server could not do that. Its terminal says why.");
  return response.json();
}

function warn(text) {
  $("alert").hidden = !text;
  if ($("alert").textContent !== text) $("alert").textContent = text;
}

function setGone(isGone) {
  if (isGone || $("desk").inert) warn(isGone ? GONE : "");
  $("desk").inert = $("finish").disabled = isGone;
}

// One thing at a time: a key that comes before the next item is on the screen was not meant for it.
async function act(work) {
  if (isBusy || isOver || !state || $("desk").inert) return;
  isBusy = true;
  changes += 1;
  try {
    warn("");
    await work();
  } catch (error) {
    error instanceof Refusal ? warn(error.message) : setGone(true);
  } finally {
    changes += 1;
    isBusy = false;
  }
}

async function poll() {
  const before = changes;
  try {
    if (!isBusy) {
      const latest = await request("state");
      const hasMoved = !isReviewing && latest.row !== (item?.row ?? null);
      const shown = hasMoved ? latest.row !== null && (await request(`item/${latest.row}`)) : item;
      if (before === changes) show(latest, shown || null);
      if (!isOver) setGone(false);
    }
  } catch (error) {
    if (!isOver && !isBusy && !(error instanceof Refusal)) setGone(true);
  }
  if (!isOver) setTimeout(poll, $("desk").inert ? RETRY_MS : POLL_MS);
}

function show(latest, shown) {
  const differs = (key) => JSON.stringify(latest[key]) !== JSON.stringify(state?.[key]);
  const [isNew, hasNews, hasTarget] = [differs("classes") || shown !== item, Object.keys(latest).some(differs), differs("target")];
  [state, item] = [latest, shown];
  document.title = `${state.title} · fieldwise`;
  $("title").textContent = state.title;
  $("undo").disabled = !state.last;
  if (hasTarget) $("target").value = state.target ? Number((100 * state.target).toFixed(4)) : "";
  if (hasNews) showProgress(state);
  if (isNew) showItem();
}

function choices() {
  const typed = $("search").value.trim();
  const found = matching(state.classes, typed);
  const isKnown = found[0]?.name.toLowerCase() === typed.toLowerCase();
  const created = typed && !isKnown ? [{ name: typed, isNew: true }] : [];
  return isNaming ? [...created, ...found] : [...found, ...created];
}

function showItem() {
  const known = choices().filter(({ isNew }) => !isNew);
  const wasOpen = $("item").querySelector("details")?.open;
  fill($("item"), itemView(item, known.length ? known : state.classes));
  if (wasOpen) $("item").querySelector("details")?.setAttribute("open", "");
  fill($("classes"), item && classButtons(choices(), item.label, $("search").value.trim() ? picked : null, answer));
  $("classes").querySelector(".picked")?.scrollIntoView({ block: "nearest" });
  $("label").classList.toggle("many", state.classes.length > 12);
  $("item").dataset.row = item?.row ?? "";
  $("skip").hidden = $("undo").hidden = isReviewing;
  $("back").hidden = !isReviewing;
  $("skip").disabled = $("new").disabled = $("search").disabled = !item;
}

async function change(path, body) {
  const { item: next, ...latest } = await request(path, body);
  const wasReviewing = isReviewing;
  isReviewing = false;
  setNaming(false);
  $("search").value = "";
  show(latest, next);
  if (view === "label") $("label").focus({ preventScroll: true });
  if (wasReviewing) await openList(list.name, list.start, body.row);
}

function answer(label) {
  if (!item) return;
  const { row, name, label: was } = item;
  act(async () => {
    await change("answer", { row, label, was });
    $("said").textContent = label === null ? `${name} was skipped.` : `Saved: ${name} is “${state.last?.label ?? label}”.`;
    scrollTo(0, Math.min(scrollY, $("label").offsetTop));
  });
}

function undo() {
  if (!state?.last || isReviewing) return;
  const { row, label } = state.last;
  act(async () => {
    await change("undo", { row });
    $("said").textContent = `Undone: ${label === null ? "the skip" : `“${label}”`}.`;
  });
}

function setNaming(naming) {
  isNaming = naming;
  $("search").placeholder = naming ? "Name the new class" : "Find or name a class";
}

function search(naming) {
  setNaming(naming);
  $("search").focus();
}

function switchTo(name) {
  view = name;
  $("label").hidden = name !== "label";
  $("list").hidden = name === "label";
  const current = isReviewing ? list.name : name;
  for (const tab of document.querySelectorAll("nav button")) tab.ariaCurrent = tab.dataset.view === current ? "page" : null;
  $(name === "label" ? "label" : "list").focus({ preventScroll: true });
}

async function openList(name, start = 0, focused = null) {
  const opened = (list = { name, start });
  const actions = { open: (row) => act(() => openItem(row, true)), turnTo: (first) => act(() => openList(name, first)) };
  isReviewing = false;
  switchTo(name);
  fill($("list"), listView(name, null, actions));
  const page = await request(`list/${name}/${start}`);
  if (list !== opened) return;
  fill($("list"), listView(name, page, actions));
  $("list").querySelector(`[data-row="${focused}"]`)?.focus();
}

async function openItem(row, reviewing) {
  const shown = row === null ? null : await request(`item/${row}`);
  isReviewing = reviewing;
  show(state, shown);
  switchTo("label");
  scrollTo(0, 0);
}

function leave() {
  if (isReviewing) act(() => openList(list.name, list.start, item.row));
  else if (view !== "label") act(() => openItem(state.row, false));
}

function setTarget() {
  const typed = $("target").value.replace("%", "").replace(",", ".").trim();
  const number = Number(typed);
  if (typed && !(number > 0 && number < 100)) return warn("Give the target as a percentage under 100, such as 95.");
  act(() => change("target", { target: typed ? (number < 1 ? number : number / 100) : null }));
}

function finish() {
  act(async () => {
    warn("Writing the results. This takes as long as the run did.");
    const { summary } = await request("finish", {});
    isOver = true;
    warn("");
    for (const part of [$("desk"), $("finish"), document.querySelector("nav")]) part.hidden = true;
    $("summary").hidden = false;
    fill($("summary"), h("h2", "Finished"), h("p", "The results are written, and you can close this tab."), h("pre", summary)).focus();
  });
}

function onKey(event) {
  if (event.repeat && event.target.tagName !== "INPUT" && event.key !== "Tab") return;
  if (!state || event.isComposing) return;
  if (event.target === $("search")) return onSearchKey(event);
  if (event.target.tagName === "INPUT" || (event.altKey && !event.getModifierState("AltGraph"))) return;
  if (event.key === "Escape") return leave();
  const skip = () => isReviewing || answer(null);
  const commands = { ArrowRight: skip, ArrowLeft: undo, Backspace: undo, "+": () => search(true), "/": () => search(false) };
  const named = state.classes.find(({ key }) => key === event.key.toLowerCase());
  const isChord = event.ctrlKey || event.metaKey;
  const command = isChord ? event.key === "z" && undo : commands[event.key] || (named && (() => answer(named.name)));
  if (!command || view !== "label") return;
  event.preventDefault();
  command();
}

function onSearchKey(event) {
  if (event.key === "Enter" && !event.repeat && $("search").value.trim()) answer((choices()[picked] ?? choices()[0]).name);
  if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    event.preventDefault();
    picked = Math.max(Math.min(picked + (event.key === "ArrowDown" ? 1 : -1), $("classes").querySelectorAll("button").length - 1), 0);
    showItem();
  }
  if (event.key === "Escape") {
    setNaming(false);
    $("search").value = "";
    $("label").focus();
    showItem();
  }
}

for (const tab of document.querySelectorAll("nav button")) {
  const name = tab.dataset.view;
  tab.addEventListener("click", () => act(() => (name === "label" ? openItem(state.row, false) : openList(name))));
}
$("skip").addEventListener("click", () => answer(null));
$("undo").addEventListener("click", undo);
$("back").addEventListener("click", leave);
$("new").addEventListener("click", () => search(true));
$("search").addEventListener("input", () => {
  picked = 0;
  showItem();
});
$("target").addEventListener("change", setTarget);
$("finish").addEventListener("click", finish);
document.addEventListener("keydown", onKey);
switchTo("label");
poll();
