// What stands beside the item: when to stop, the forecast as answers accrue, and the class shares.

import { $, at, band, count, dot, fill, h, percent } from "./dom.js";

const MOST_SHARES = 12;
const STARTING = {
  tone: "plain",
  headline: "Name the classes",
  detail: "The first items each stand for a cluster of the field. Press + to name a class when you first see it.",
};
const WAITING = { tone: "plain", headline: "Learning…", detail: "The forecast will follow in a moment." };

export function showProgress({ progress, history, target, answers, skipped, classes, trouble }) {
  const failed = trouble && { tone: "bad", headline: "No forecast", detail: trouble };
  const { tone, headline, detail } = failed || progress?.verdict || (classes.length < 2 ? STARTING : WAITING);
  if ($("verdict").textContent !== headline + detail) fill($("verdict"), h("strong", headline), h("p", detail));
  $("verdict").className = tone;
  $("finish").classList.toggle("due", Boolean(progress?.may_stop));
  const so_far = count(answers, "answer") + (skipped ? `, ${skipped.toLocaleString("en")} skipped` : "");
  fill($("forecast"), h("h2", `Forecast accuracy after ${so_far}`), progress ? forecast(progress, history, target) : h("span.best", "–"));
  $("shares").hidden = !progress;
  if (progress) fill($("shares"), h("h2", "Class shares in the field"), shares(progress.shares));
}

function forecast({ accuracy, interval: [low, high], basis, notes }, history, target) {
  return [
    h("p", h("span.best", percent(accuracy, 1)), `${percent(low)} to ${percent(high)}`),
    h("p.basis", `90% interval, ${basis}`),
    history.length > 1 && chart(history, target),
    notes.map((note) => h("p.note", note)),
  ];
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
