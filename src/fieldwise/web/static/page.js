// The page's state, its keys and what each action does.

import { $, confirmed, count, fill, h, picture } from "./dom.js";
import { classButtons, itemView, recentView } from "./item.js";
import { listView } from "./lists.js";
import { classesView, teamView } from "./manage.js";
import { showProgress, showResults } from "./progress.js";
import { isSame, matching, mayStartSearch } from "./search.js";
import { Refusal, fetchItem, request, whyUnreachable } from "./server.js";

const POLL_MS = 500;
const RETRY_MS = 2000;
const PATIENCE_MS = 4000;
const DOUBLE_TAP = { ms: 350, pixels: 30 };
const FEW_CLASSES = 10;
const LABEL = { view: "label" };
const MOVED = "This item has changed, as the last one was answered or undone in another tab.";

let state = null; // as the server last gave it
let open = null; // the item that waits for an answer
let reviewed = null; // one that is shown in its place, from a list
let route = LABEL; // the view, with the `start` of a list or the `row` of a reviewed item
let isTyping = false; // whether letters search, even those that are a class's key
let isNaming = false; // whether Enter makes a new class
let picked = 0; // the position of the choice that Enter gives
let hasMoved = false; // whether the open item changed while it was being looked at
let isAnswering = false;
let isFinishing = false;
let isOver = false;
let pending = 0;
let changes = 0; // a poll that was sent before a change is out of date
let queue = Promise.resolve();
let lastClick = { timeStamp: -Infinity };
const seen = new Map(); // the items of the last few answers

const shown = () => reviewed ?? open;
const typed = () => $("search").value.trim();

function warn(text) {
  $("alert").hidden = !text;
  if ($("alert").textContent !== text) $("alert").textContent = text;
}

function setUnreachable(why) {
  if (why || $("desk").inert) warn(why);
  $("desk").inert = $("finish").disabled = Boolean(why);
}

function complain(error) {
  if (error instanceof Refusal) warn(error.message);
  else if (!isOver) setUnreachable(whyUnreachable(error, state));
}

// Changes go to the server one after the other, and none is dropped.
function act(work) {
  pending += 1;
  changes += 1;
  queue = queue.then(work).catch(complain).finally(() => {
    pending -= 1;
    changes += 1;
  });
  return queue;
}

// But what is pressed before the next item is on the screen was not meant for it.
function actOnItem(work) {
  if (isAnswering || isFinishing || $("desk").inert) return;
  isAnswering = true;
  warn("");
  act(work).then(() => (isAnswering = false));
}

async function poll() {
  const before = changes;
  try {
    const latest = await request("state", undefined, isFinishing ? undefined : AbortSignal.timeout(PATIENCE_MS));
    if (latest.finished && !isFinishing) return end();
    if (!isFinishing) setUnreachable("");
    const isCurrent = () => before === changes && !pending;
    const item = isCurrent() && latest.row !== null && latest.row !== open?.row ? await fetchItem(latest.row) : open;
    if (isCurrent()) show(latest, latest.row === null ? null : item);
  } catch (error) {
    if (!(error instanceof Refusal || isFinishing)) complain(error);
  }
  if (!isOver) setTimeout(poll, $("desk").inert ? RETRY_MS : POLL_MS);
}

// Only what has changed is drawn again, so that no button goes away under a click.
function show(latest, item, isExpected = false) {
  const earlier = state;
  const differs = (key) => JSON.stringify(latest[key]) !== JSON.stringify(earlier?.[key]);
  const isOther = item?.row !== open?.row || !earlier;
  if (isOther && open && !isExpected && route === LABEL) warn(MOVED);
  if (isOther) [hasMoved, open] = [Boolean(open) && !isExpected && route === LABEL, item];
  state = latest;
  if (["title", "has_team", "answers", "skipped", "disputes"].some(differs)) showBar();
  $("undo").disabled = !state.last;
  if (differs("target")) $("target").value = state.target ? Number((100 * state.target).toFixed(4)) : "";
  if (["progress", "behind", "target", "trouble", "learned", "classes"].some(differs)) showProgress(state);
  if (differs("recent")) showRecent().catch(complain);
  if (isSearchFirst(state) !== isSearchFirst(earlier)) setTyping(isSearchFirst(state));
  if (differs("classes") || (isOther && !reviewed)) showItem();
  if (differs("classes") && route.view === "classes") render(route);
}

function isSearchFirst(of) {
  return of?.classes.length > FEW_CLASSES && of.classes.some(({ name, key }) => name.toLowerCase() !== key);
}

function showBar() {
  const { title, person, is_owner, has_team, answers, skipped, disputes } = state;
  const tab = (view) => document.querySelector(`[data-view=${view}]`);
  document.title = `${title} · fieldwise`;
  $("title").textContent = has_team ? `${person} · ${title}` : title;
  $("count").textContent = count(answers, "answer") + (skipped ? `, ${skipped.toLocaleString("en")} skipped` : "");
  $("finish").hidden = $("new").hidden = tab("suspects").hidden = $("target").disabled = !is_owner;
  tab("disputes").hidden = !(is_owner && has_team);
  tab("disputes").dataset.count = disputes || "";
}

async function showRecent() {
  const { recent } = state;
  for (const { row } of recent) if (!seen.has(row)) seen.set(row, await fetchItem(row));
  if (JSON.stringify(recent) !== JSON.stringify(state.recent)) return;
  fill($("recent"), recentView(recent, seen, review)).hidden = !recent.length;
  for (const row of seen.keys()) if (!recent.some((each) => each.row === row)) seen.delete(row);
}

// A new class is offered last, and is picked only by the arrow keys or after New class.
function choices() {
  const found = matching(state.classes, typed());
  const isNew = state.is_owner && typed() && !found.some(({ name }) => isSame(name, typed()));
  const created = isNew ? [{ name: typed(), isNew: true }] : [];
  return isNaming ? [...created, ...found] : [...found, ...created];
}

function showItem() {
  const item = shown();
  const known = choices().filter(({ isNew }) => !isNew);
  const wasOpen = $("item").querySelector("details")?.open;
  fill($("item"), itemView(item, known.length ? known : state.classes, enlarge, state.is_owner));
  if (wasOpen) $("item").querySelector("details")?.setAttribute("open", "");
  if ($("item").dataset.row !== String(item?.row)) $("item").scrollTop = 0;
  $("item").dataset.row = item?.row ?? "";
  $("skip").hidden = $("undo").hidden = Boolean(reviewed);
  $("back").hidden = !reviewed;
  $("skip").disabled = $("new").disabled = $("search").disabled = !item;
  showChoices();
}

function showChoices() {
  const list = shown() ? choices() : [];
  const isLive = (key) => !isTyping || !mayStartSearch(state.classes, key);
  const hint = ({ key }, position) => (typed() ? position === picked && "Enter" : key && isLive(key) && key);
  $("label").classList.toggle("many", state.classes.length > FEW_CLASSES + 2);
  const drawn = JSON.stringify([list, list.map(hint), shown()?.label]);
  if ($("classes").drawn !== drawn) fill($("classes"), classButtons(list, shown()?.label, hint, answer)).drawn = drawn;
  if (typed()) {
    $("classes").querySelector(".picked")?.scrollIntoView({ block: "nearest" });
    $("said").textContent = picked < 0 || !list.length ? "No class fits that." : (list[picked]?.description ?? "");
  }
  requestAnimationFrame(showMore);
}

function showMore() {
  const { bottom } = $("classes").getBoundingClientRect();
  const below = [...$("classes").children].filter((button) => button.getBoundingClientRect().bottom > bottom + 2).length;
  $("more").textContent = below ? `↓ ${below} more` : "";
}

function setTyping(typing, naming = false) {
  [isTyping, isNaming] = [typing, naming];
  $("search").placeholder = naming ? "Name the new class" : "Find a class";
  picked = !naming && choices()[0]?.isNew ? -1 : 0;
}

function search(naming) {
  if (naming && !state.is_owner) return;
  setTyping(true, naming);
  $("search").focus();
  showChoices();
}

async function change(path, body, isExpected = false) {
  const { item, is_news, ...latest } = await request(path, body);
  show(latest, item, isExpected);
  return is_news;
}

function answer({ name: label, isNew = false }) {
  const item = shown();
  if (!item || isAnswering) return;
  if (hasMoved && !reviewed) {
    hasMoved = false;
    return warn(`${MOVED} So that answer was not saved. Look at this item, and answer again.`);
  }
  actOnItem(async () => {
    const { row, name, label: was, votes } = item;
    $("search").value = "";
    setTyping(isTyping);
    if (document.activeElement !== $("search")) $("label").focus({ preventScroll: true }); // or Space would press the button again
    seen.set(row, item);
    const sent = change("answer", { row, label, was, new: isNew, settles: Boolean(votes) }, item === open);
    const isNews = await sent.finally(showChoices);
    if (!isNews && item !== reviewed) warn("That item had been answered in another tab. This is the next one.");
    else if (isNews) $("said").textContent = label === null ? `${name} was skipped.` : `Saved: ${name} is “${label}”.`;
    if (item === reviewed) await goBack();
    else scrollTo(0, 0);
  });
}

const skip = () => reviewed || answer({ name: null });

function undo() {
  if (!state.last || reviewed) return;
  const { row, label } = state.last;
  actOnItem(async () => {
    await change("undo", { row }, true);
    $("said").textContent = `Undone: ${label === null ? "the skip" : `“${label}”`}.`;
  });
}

// Each view is an entry in the browser's history, so that Back stays within the page.
function go(to, focused = null) {
  history.replaceState({ ...route, focused, isLeft: false }, "");
  history[route.view === "item" && to.view === "item" ? "replaceState" : "pushState"](to, "");
  render(to);
}

const review = (row) => go({ view: "item", row, from: route.from ?? route.view }, row);

async function render(to) {
  const own = (route = to.view === "label" ? LABEL : to);
  const { view, start = 0, row, from, focused } = own;
  const isItem = view === "label" || view === "item";
  try {
    [reviewed, hasMoved] = [null, false];
    if (view === "item") {
      $("label").hidden = true; // or a key would answer the item that is still there
      const item = await fetchItem(row);
      if (route !== own) return;
      reviewed = item;
    }
    for (const tab of document.querySelectorAll("nav button")) tab.ariaCurrent = tab.dataset.view === (from ?? view) ? "page" : null;
    [$("label").hidden, $("list").hidden] = [!isItem, isItem];
    $(isItem ? "label" : "list").focus({ preventScroll: true });
    if (isItem) {
      $("search").value = "";
      setTyping(isTyping);
      scrollTo(0, 0);
      return showItem();
    }
    if (view === "classes") return void fill($("list"), classesView(state, saveClass));
    const actions = { open: review, turnTo: (first) => go({ view, start: first }) };
    fill($("list"), listView(view, null, actions));
    const page = await request(`list/${view}/${start}`);
    if (route !== own) return;
    fill($("list"), page.team && teamView(page, revoke), listView(view, page, actions));
    $("list").querySelector(`[data-row="${focused}"]`)?.focus();
  } catch (error) {
    complain(error);
    if (view === "item") render(LABEL);
  }
}

// Once only, or it could leave the page.
function goBack() {
  if (route.isLeft) return;
  route.isLeft = true;
  history.back();
  return new Promise((resolve) => addEventListener("popstate", resolve, { once: true }));
}

function leave() {
  if (route.view === "item") goBack();
  else if (route !== LABEL) go(LABEL);
}

async function enlarge(position) {
  const { row, pictures } = shown();
  const draw = (each) => fill($("enlarged"), picture(each), h("button", "Close"));
  draw(pictures[position]).showModal();
  if (pictures[position].coarse) return;
  const larger = await fetchItem(row, "enlarged").catch(complain);
  if (larger && shown()?.row === row) $("enlarged").querySelector("img").src = larger.pictures[position].source;
}

async function saveClass(old, name, description) {
  const other = old !== null && old !== name && state.classes.find((each) => each.name !== old && isSame(each.name, name));
  const warning = `All its answers and labelled rows become “${other?.name}”. That cannot be undone.`;
  if (other && !(await confirmed(`Merge “${old}” into “${other.name}”?`, warning, "Merge"))) return;
  warn("");
  act(() => change("class", { old, name: other ? other.name : name, description, merges: Boolean(other) }));
}

async function revoke(name) {
  if (!(await confirmed(`Revoke the link of ${name}?`, "It stops working at once. Their answers stay.", "Revoke"))) return;
  act(() => change("revoke", { name }).then(() => render(route)));
}

function setTarget() {
  const text = $("target").value.replace("%", "").replace(",", ".").trim();
  const number = Number(text);
  if (text && !(number > 0 && number < 100)) return warn("Give the target as a percentage under 100, such as 95.");
  act(() => change("target", { target: text ? (number < 1 ? number : number / 100) : null }));
}

async function finish() {
  const detail = [
    `This writes the results from ${count(state.answers, "answer")}, and closes the page${state.has_team ? " for everyone" : ""}.`,
    state.disputes ? `In ${count(state.disputes, "dispute")} that you have not settled, the likelier answer stands.` : "",
    "You can open the job again later.",
  ];
  if (!(await confirmed("Finish?", detail.join(" "), "Write the results"))) return;
  isFinishing = true;
  setUnreachable("Writing the results. This takes as long as the run did.");
  act(async () => {
    const results = await request("finish", {}).finally(() => {
      isFinishing = false;
      setUnreachable("");
    });
    end(results);
  });
}

function end(results) {
  if (isOver && !results) return;
  isOver = true;
  warn("");
  for (const part of [$("desk"), $("finish"), $("count"), document.querySelector("nav")]) part.hidden = true;
  showResults(results, state);
}

function onKey(event) {
  const { key, target } = event;
  if (!state || isOver || event.isComposing || document.querySelector("dialog[open]")) return;
  if (event.altKey && !event.getModifierState("AltGraph")) return;
  if (target === $("target") && key === "Enter") return $(route === LABEL ? "label" : "list").focus();
  if (target.tagName === "INPUT" && target !== $("search")) return;
  if (key === "Escape") return onEscape();
  if ($("label").hidden) return;
  const command = commandFor(event);
  if (!command) return;
  event.preventDefault();
  if (!event.repeat || key === "ArrowDown" || key === "ArrowUp") command();
}

function commandFor({ key, target, ctrlKey, metaKey, altKey }) {
  if ((ctrlKey && !altKey) || metaKey) return key === "z" && !typed() && undo;
  const inSearch = target === $("search");
  if (typed()) {
    if (key.length === 1 && key !== " ") $("search").focus();
    const isForChoice = target.tagName !== "BUTTON" && picked >= 0 && choices()[picked];
    return { Enter: isForChoice && (() => answer(choices()[picked])), ArrowDown: () => pick(1), ArrowUp: () => pick(-1) }[key];
  }
  // Backspace may be one too many in clearing a search.
  const commands = { ArrowRight: skip, ArrowLeft: undo, Backspace: !inSearch && undo, "+": () => search(true), "/": () => search(false) };
  if (key in commands) return commands[key];
  const named = state.classes.find((each) => each.key === key.toLowerCase());
  if (named && !isNaming && !(isTyping && mayStartSearch(state.classes, key))) return () => answer(named);
  if (key.length === 1 && key !== " ") search(isNaming); // and the key goes into the box
}

function pick(step) {
  picked = Math.max(Math.min(picked + step, choices().length - 1), 0);
  showChoices();
}

function onEscape() {
  if ($("label").hidden || (reviewed && !typed())) return leave();
  setTyping(Boolean(typed()) && isSearchFirst(state));
  $("search").value = $("said").textContent = "";
  $("label").focus();
  showItem();
}

// The second half of a double click or tap would land on the next item, or on whatever has taken the button's place.
function dropSecondClick(event) {
  if (!event.detail || !event.target.closest("button, dialog")) return;
  const isNear = Math.hypot(event.clientX - lastClick.clientX, event.clientY - lastClick.clientY) < DOUBLE_TAP.pixels;
  if (event.detail > 1 || (isNear && event.timeStamp - lastClick.timeStamp < DOUBLE_TAP.ms)) {
    event.stopPropagation();
    event.preventDefault();
  }
  lastClick = event;
}

for (const tab of document.querySelectorAll("nav button")) tab.addEventListener("click", () => state && go({ view: tab.dataset.view }));
for (const [id, action] of Object.entries({ skip, undo, back: leave, new: () => search(true), finish })) {
  $(id).addEventListener("click", () => state && action());
}
$("search").addEventListener("focus", () => state && !isTyping && search(false));
$("search").addEventListener("input", () => {
  setTyping(true, isNaming);
  $("said").textContent = "";
  shown()?.compared.length ? showItem() : showChoices();
});
$("classes").addEventListener("scroll", showMore);
$("target").addEventListener("change", setTarget);
$("enlarged").addEventListener("click", () => $("enlarged").close());
$("alert").addEventListener("click", () => {
  hasMoved = false;
  if (!$("desk").inert) warn("");
});
addEventListener("click", dropSecondClick, true);
addEventListener("keydown", onKey);
addEventListener("resize", showMore);
addEventListener("popstate", (event) => state && !isOver && render(event.state ?? LABEL));
history.replaceState(LABEL, "");
$("label").focus();
poll();
