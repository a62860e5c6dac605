// Pictures of rows of `jobstats usage`: what was held, and the part of it that was wasted.

import { swatch, tickLabel, valueAxis } from "./canvas.js";
import {
  el,
  fill,
  hoursText,
  link,
  meter,
  percentText,
  plural,
  ruleTitle,
  table,
  tile,
  urlOf,
} from "./common.js";
import { portalLinks } from "./service.js";

const MOST_MATRIX_ROWS = 40;

function wastedShare(row) {
  return row.measured_core_hours > 0 ? row.wasted_core_hours / row.core_hours : NaN;
}

function usageText(row) {
  return [
    `${hoursText(row.core_hours)} core-hours`,
    Number.isFinite(wastedShare(row)) && `${percentText(wastedShare(row))} wasted`,
    row.gpu_hours > 0 && `${hoursText(row.gpu_hours)} GPU-hours`,
    row.machine_allocated > 0 && `${percentText(row.machine_allocated)} of the machine`,
    plural(row.jobs, "job"),
  ]
    .filter(Boolean)
    .join(" · ");
}

export function usageTiles(total) {
  const share = (part, whole) => [
    meter(part / whole),
    el("p.hint", `${percentText(part / whole)} of what was held`),
  ];
  const wasted = (label, part, whole) => {
    const element = tile(label, hoursText(part), "", whole > 0 && share(part, whole));
    element.classList.add("wasted");
    return element;
  };
  const isMeasured = total.measured_core_hours > 0;
  const measured = total.measured_core_hours / total.core_hours;
  return el(
    "div.tiles",
    tile(
      "Jobs",
      total.jobs.toLocaleString("en"),
      "",
      el("p.hint", `${total.flagged_jobs.toLocaleString("en")} with findings`),
    ),
    tile(
      "Core-hours",
      hoursText(total.core_hours),
      "",
      measured < 0.99 && el("p.hint", `${percentText(measured)} of them have samples`),
    ),
    isMeasured && tile("CPU usage", Math.round(100 * total.cpu_usage), "%", meter(total.cpu_usage)),
    isMeasured && wasted("Wasted core-hours", total.wasted_core_hours, total.core_hours),
    total.gpu_hours > 0 && tile("GPU-hours", hoursText(total.gpu_hours), ""),
    total.gpu_hours > 0 &&
      isMeasured &&
      wasted("Wasted GPU-hours", total.wasted_gpu_hours, total.gpu_hours),
  );
}

/** `side` is "width" or "height", and `most` fills it. */
function heldBar(held, wasted, most, side) {
  const [bar, part] = [el("span.held"), el("span")];
  bar.style[side] = `${(100 * held) / most || 0}%`;
  part.style[side] = `${Math.min(100, (100 * wasted) / held) || 0}%`;
  return fill(bar, part);
}

function usageLegend() {
  return el(
    "p.legend",
    el("span", swatch("held"), "held"),
    el("span", swatch("waste"), "of that, wasted"),
  );
}

/** Many links as one stop for the Tab key. The arrow keys move, and `readout` describes. */
export function roving(element, readout) {
  const links = [...element.querySelectorAll("a")];
  links.forEach((one, i) => {
    one.tabIndex = i ? -1 : 0;
  });
  const describe = ({ target }) =>
    target.closest("a") && fill(readout, target.closest("a").ariaLabel);
  element.addEventListener("pointerover", describe);
  element.addEventListener("focusin", describe);
  element.onkeydown = (event) => {
    const [from, at] = [event.target, links.indexOf(event.target)];
    const isInLine = (one) => one.offsetLeft === from.offsetLeft;
    const to = {
      ArrowLeft: () => links[at - 1],
      ArrowRight: () => links[at + 1],
      ArrowUp: () => links.slice(0, at).findLast(isInLine),
      ArrowDown: () => links.slice(at + 1).find(isInLine),
      Home: () => links[0],
      End: () => links.at(-1),
    }[event.key]?.();
    if (!to || event.altKey) return;
    event.preventDefault();
    [from.tabIndex, to.tabIndex] = [-1, 0];
    to.focus();
  };
  return element;
}

/** Every day or month from one to another, as "2024-03-01" or "2024-03". */
function calendarSteps(key, first, last) {
  const steps = [];
  const name = (date) => date.toISOString().slice(0, key === "day" ? 10 : 7);
  for (const date = new Date(first); name(date) <= last; ) {
    steps.push(name(date));
    if (key === "day") date.setUTCDate(date.getUTCDate() + 1);
    else date.setUTCMonth(date.getUTCMonth() + 1, 1);
  }
  return steps;
}

function stepLabel(step) {
  const parts = step.length > 7 ? { day: "numeric" } : { year: "numeric" };
  return new Date(step).toLocaleDateString("en", { month: "short", timeZone: "UTC", ...parts });
}

/** The filter for the jobs of one day or month. */
function stepPeriod(step) {
  if (step.length > 7) return { since: step, until: step };
  const next = new Date(step);
  next.setUTCMonth(next.getUTCMonth() + 1);
  return { since: `${step}-01`, until: next.toISOString().slice(0, 10) };
}

/** A bar for each day or month, which opens its jobs. `hours` is "core_hours" or "gpu_hours". */
export function usageChart(rows, key, hours, filter) {
  const byStep = new Map(rows.filter((row) => row[key]).map((row) => [row[key], row]));
  const known = [...byStep.keys()].sort();
  const steps = calendarSteps(key, known[0], known.at(-1));
  const { ticks } = valueAxis([rows.map((row) => row[hours])], "", 4);
  const labelEvery = Math.ceil(steps.length / 5);
  const bar = (step, i) => {
    const row = byStep.get(step);
    const href = urlOf({ view: "jobs", ...filter, ...stepPeriod(step), sort: "-waste" });
    return el(
      "a",
      { href, ariaLabel: `${stepLabel(step)}: ${row ? usageText(row) : "no jobs"}` },
      row && heldBar(row[hours], row[`wasted_${hours}`], ticks.at(-1), "height"),
      i % labelEvery === 0 && el("small", stepLabel(step)),
    );
  };
  const readout = el("p.hint.readout", "Point at a bar for its figures, and open it for its jobs.");
  return el(
    "figure.card",
    el(
      "figcaption",
      el("h3", `${hours === "gpu_hours" ? "GPU" : "Core"}-hours by ${key}`),
      usageLegend(),
    ),
    el(
      "div.columns",
      el(
        "div.ticks",
        ticks.map((tick) => el("span", el("small", tickLabel(tick, "")))),
      ),
      roving(el("div.bars", steps.map(bar)), readout),
    ),
    readout,
  );
}

/** A row for each user or account. */
export function usageRanking(rows, key) {
  const most = Math.max(...rows.map((row) => row.core_hours));
  const hasGpus = rows.some((row) => row.wasted_gpu_hours > 0);
  const cells = (row) => [
    row[key] ? link(portalLinks.to(key, row[key]), el("bdi", row[key])) : "(unknown)",
    heldBar(row.core_hours, row.wasted_core_hours, most, "width"),
    hoursText(row.core_hours),
    Number.isFinite(wastedShare(row))
      ? [hoursText(row.wasted_core_hours), el("span.hint.share", percentText(wastedShare(row)))]
      : "unknown",
    ...(hasGpus ? [row.wasted_gpu_hours > 0 && hoursText(row.wasted_gpu_hours)] : []),
  ];
  const headings = [
    ruleTitle(key),
    "",
    "Core-hours",
    "Wasted",
    ...(hasGpus ? ["Wasted GPU-hours"] : []),
  ];
  return el("div.card.ranking", table(headings, rows.map(cells)));
}

/** Users down and months across. The more of a cell was wasted, the stronger its colour. */
export function usageMatrix(rows, filter) {
  const months = [...new Set(rows.map((row) => row.month))].filter(Boolean).sort();
  const users = new Map();
  for (const row of rows)
    users.set(row.user, (users.get(row.user) ?? new Map()).set(row.month, row));
  const size = (byMonth) => [...byMonth.values()].reduce((sum, row) => sum + row.core_hours, 0);
  const cell = (row) => {
    if (!row) return "";
    const href = urlOf({
      view: "jobs",
      ...filter,
      user: row.user,
      ...stepPeriod(row.month),
      sort: "-waste",
    });
    const element = el(
      "a.amount",
      { href, title: usageText(row) },
      hoursText(row.core_hours),
      el("span.share", percentText(wastedShare(row))),
    );
    element.style.setProperty("--share", `${100 * wastedShare(row) || 0}%`);
    return element;
  };
  const line = ([user, byMonth]) => [
    user ? link(portalLinks.to("user", user), el("bdi", user)) : "(unknown)",
    ...months.map((month) => cell(byMonth.get(month))),
  ];
  const largest = [...users].sort(([, a], [, b]) => size(b) - size(a)).slice(0, MOST_MATRIX_ROWS);
  return el(
    "div.card.matrix",
    table(["User", ...months.map(stepLabel)], largest.map(line)),
    el(
      "p.hint",
      "Core-hours, and the share of them that was wasted.",
      users.size > largest.length &&
        ` These are the largest ${largest.length} of ${users.size} users.`,
    ),
  );
}
