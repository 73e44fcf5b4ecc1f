// When to stop, the forecast as answers accrue, the class shares, and in the end the results.

import { $, at, band, count, dot, fill, h, percent } from "./dom.js";

const MOST_SHARES = 12;
const STARTING = {
  tone: "plain",
  headline: "Name the classes",
  detail: "The first items each stand for a cluster of the field. Press + to name a class when you first see it.",
};
const WAITING = { tone: "plain", headline: "No forecast yet", detail: "It needs answers of two classes." };
const UNNAMED = { tone: "plain", headline: "No classes yet", detail: "The owner has to name them first." };

// The heading counts the answers that the figure rests on, which may be fewer or more than there are now.
export function showProgress({ progress, history, target, learned, behind, classes, trouble, is_owner }) {
  const failed = trouble && { tone: "bad", headline: "No forecast", detail: trouble };
  const { tone, headline, detail } = failed || progress?.verdict || (classes.length > 1 ? WAITING : is_owner ? STARTING : UNNAMED);
  if ($("verdict").textContent !== headline + detail) fill($("verdict"), h("strong", headline), h("p", detail));
  $("verdict").className = tone;
  $("finish").classList.toggle("due", Boolean(progress?.may_stop));
  $("forecast").classList.toggle("behind", behind);
  const heading = h("h2", progress ? `Forecast ${progress.figure.name} after ${count(learned, "answer")}` : "Forecast");
  fill($("forecast"), heading, progress ? forecast(progress, history, target, behind) : h("span.best", "–"));
  $("shares").hidden = !progress;
  if (progress) fill($("shares"), h("h2", "Class shares in the field"), shares(progress.shares));
}

function forecast({ figure: { value, interval: [low, high], is_share }, basis, notes, aim }, history, target, behind) {
  const shown = is_share ? percent : (cost) => cost.toLocaleString("en", { maximumSignificantDigits: 3 });
  [$("aim").textContent, $("aim").parentElement.hidden] = [`% ${aim}`, !aim];
  return [
    h("p", h("span.best", shown(value, 1)), `${shown(low)} to ${shown(high)}`),
    h("p.basis", behind ? "90% interval. Catching up…" : `90% interval, ${basis}`),
    is_share && history.length > 1 && chart(history, target),
    notes.map((note) => h("p.note", note)),
  ];
}

// The server ends, so the report is opened from the page's memory. Without `results`, another page has finished the job.
export function showResults(results, state) {
  const parts = [h("h1", "Finished"), h("p.lead", `The results are written, from ${count(state?.answers ?? 0, "answer")}. You can close this tab.`)];
  if (results) {
    const href = URL.createObjectURL(new Blob([results.report], { type: "text/html" }));
    const links = [h("a.main", { href, target: "_blank" }, "Open the report"), h("a", { href, download: "report.html" }, "Save a copy")];
    const where = h("p", "They are in ", h("code.command", results.folder), ". To label more, give that folder to ", h("code.command", "fieldwise label"), ".");
    parts.push(h("div.buttons", links), where, h("details", h("summary", "What the command printed"), h("pre", results.summary)));
  }
  $("summary").hidden = false;
  fill($("summary"), parts).focus();
}

function chart(history, target) {
  const [first, last] = [history[0][0], history.at(-1)[0]];
  const floor = Math.min(Math.floor(10 * Math.min(...history.map((point) => point[2]), target ?? 1)) / 10, 0.9);
  const down = (share) => (1 - share) / (1 - floor);
  const line = (column) => history.map((point) => `${(point[0] - first) / (last - first)},${down(point[column])}`);
  return h(
    "div.plot",
    { role: "img", "aria-label": "The forecast and its interval, by the number of answers" },
    [1, floor].map((level) => h("div.level", { style: { top: at(down(level)) } }, h("span", percent(level)))),
    h(
      "svg",
      { viewBox: "0 0 1 1", preserveAspectRatio: "none" },
      h("polygon", { points: [...line(2), ...line(3).reverse()].join(" ") }),
      h("polyline", { points: line(1).join(" ") }),
    ),
    target && h("div.level.goal", { style: { top: at(down(target)) } }),
    h("span.along", String(first)),
    h("span.along", count(last, "answer")),
  );
}

function shares(classes) {
  const largest = new Set(classes.toSorted((one, other) => other.share - one.share).slice(0, MOST_SHARES));
  const top = Math.max(...[...largest].map(({ interval }) => interval[1]));
  const rows = classes
    .filter((each) => largest.has(each))
    .map(({ name, share, interval: [low, high] }) =>
      h("tr", h("td", { title: name }, name), h("td", h("span.track", band(low / top, high / top), dot(share / top))), h("td.figure", percent(share))),
    );
  return [h("table", rows), classes.length > MOST_SHARES && h("p.note", `The largest ${MOST_SHARES} of ${classes.length}.`)];
}
