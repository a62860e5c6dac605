// An array: how its tasks ended, how they differ, and those that stand out.

import { swatch } from "./canvas.js";
import { el, plural, quantity, stateBadge } from "./common.js";
import { workFigure, workTable } from "./steps.js";

const TASK_OUTCOMES = [
  ["completed", "completed", "held"],
  ["failed", "failed", "bad"],
  ["running", "running", "series-0"],
  ["pending", "pending", "hatch"],
  ["cancelled", "cancelled before starting", "faint"],
];
const MAIN_MEASURES = ["elapsed", "cpu_usage", "memory_peak", "gpu_usage", "gpu_memory_peak"];

function measureLabel({ data }, measure) {
  return data.definitions[measure]?.label ?? "Time";
}

function taskOutcomes(job) {
  const counts = job.data.task_counts;
  const outcomes = TASK_OUTCOMES.filter(([name]) => counts[name]);
  const part = ([name, , ink]) => {
    const element = el("span");
    Object.assign(element.style, { flexGrow: counts[name], background: `var(--${ink})` });
    return element;
  };
  const aside = (count, words) =>
    count > 0 && el("span.hint", `${count.toLocaleString("en")} ${words}`);
  return el(
    "div",
    { id: job.id("outcomes") },
    el("div.outcomes", outcomes.map(part)),
    el(
      "p.legend",
      outcomes.map(([name, label, ink]) =>
        el("span", swatch(ink), `${counts[name].toLocaleString("en")} ${label}`),
      ),
      aside(counts.requeued, "requeued"),
      aside(counts.unsampled, "without samples"),
      aside(counts.pruned, "pruned"),
    ),
  );
}

/** A line from the least to the most, a box from 10% to 90% of the tasks, and the request. */
function spreadPicture(spread, request) {
  const top = Math.max(spread.max, request ?? 0, spread.unit === "ratio" ? 1 : 0) || 1;
  const part = (name, from, to) => {
    const element = el(`i.${name}`);
    Object.assign(element.style, {
      left: `${(100 * from) / top}%`,
      width: `${(100 * (to - from)) / top}%`,
    });
    return element;
  };
  return el(
    "div.spread",
    part("range", spread.min, spread.max),
    part("most", spread.low, spread.high),
    part("median", spread.median, spread.median),
    request > 0 && part("request", request, request),
  );
}

function spreadTable(job) {
  const { spread, scheduler } = job.data;
  const nodes = scheduler.nodes || 1;
  const requests = { elapsed: scheduler.time_limit, memory_peak: scheduler.memory_request / nodes };
  const figure = (name) => (measure) => quantity(spread[measure][name], spread[measure].unit);
  const columns = [
    ["", (measure) => measureLabel(job, measure)],
    [
      "From 0 to the request",
      (measure) => spreadPicture(spread[measure], requests[measure] || null),
      "when",
    ],
    ["Least", figure("min"), "numeric"],
    ["10%", figure("low"), "numeric.minor"],
    ["Median", figure("median"), "numeric"],
    ["90%", figure("high"), "numeric.minor"],
    ["Most", figure("max"), "numeric"],
    ["Asked for", (measure) => workFigure(requests[measure], spread[measure].unit), "numeric"],
  ];
  const measures = MAIN_MEASURES.filter((measure) => spread[measure]);
  return measures.length > 0 && workTable(columns, measures);
}

function taskTable(job) {
  const { failed_tasks: failed, outlying_tasks: outlying, spread, task_counts: counts } = job.data;
  const why = ({ measure, value, state }) => {
    // One that failed although it completed had a process killed.
    if (!measure)
      return stateBadge({ state: state === "COMPLETED" ? "OUT_OF_MEMORY" : (state ?? "FAILED") });
    const { unit, median } = spread[measure];
    return [
      `${measureLabel(job, measure)} `,
      el("b", quantity(value, unit)),
      el("span.hint", `, against a median of ${quantity(median, unit)}`),
    ];
  };
  const columns = [
    ["Task", (task) => job.link("job", task.job), "narrow"],
    ["Why", why],
  ];
  if (!failed.length && !outlying.length) return null;
  const rest = counts.failed - failed.length;
  return el(
    "section",
    { id: job.id("tasks") },
    el("h2", "Tasks that stand out"),
    el(
      "div.card",
      workTable(columns, [...failed, ...outlying]),
      rest > 0 && el("p.hint", `${plural(rest, "more task")} failed.`),
    ),
  );
}

export function arrayTasks(job) {
  if (job.data.subject !== "array") return null;
  return [
    el(
      "section",
      { id: job.id("spread") },
      el("h2", "Over the tasks"),
      el("div.card", taskOutcomes(job), spreadTable(job)),
    ),
    taskTable(job),
  ];
}
