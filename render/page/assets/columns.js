// The job table's columns: what each shows, and what its filter understands. A run is as
// render/page/site.c writes it, and a column's key is its name in `jobstats list --where`.

import {
  boundSign,
  el,
  hoursText,
  link,
  meter,
  percentText,
  printable,
  quantity,
  ruleTitle,
  shortDateTime,
  stateText,
  stateTone,
} from "./common.js";

const NUMBER_UNITS = {
  "": { "": 1, k: 1e3, m: 1e6, g: 1e9, t: 1e12 },
  ratio: { "": 0.01, "%": 0.01 },
  s: { "": 3600, s: 1, m: 60, h: 3600, d: 86400 },
  B: { "": 2 ** 30, k: 2 ** 10, m: 2 ** 20, g: 2 ** 30, t: 2 ** 40 },
};

/** The id as one would type it. */
export function runId(run) {
  return run.run ? `${run.job}@${run.run}` : run.job;
}

export function runState(run) {
  return run.state ?? (run.running ? "RUNNING" : null);
}

/** A date or a minute, as its first second and the one after its last. */
function readDate(text) {
  const [, day, time] = /^(\d{4}-\d\d-\d\d)(?: (\d\d:\d\d))?$/.exec(text) ?? [];
  const date = new Date(`${day}T${time ?? "00:00"}`);
  const first = date / 1000;
  return [first, time ? first + 60 : date.setDate(date.getDate() + 1) / 1000];
}

/** `slack` is added, in units of the last digit. */
function readNumber(text, unit, slack) {
  const [, digits, suffix] = /^(\d*\.?\d+) ?([a-z%]?)(?:i?b)?$/.exec(text.toLowerCase()) ?? [];
  const number = Number(digits) + slack / 10 ** (digits?.split(".")[1]?.length ?? 0);
  return number * (NUMBER_UNITS[unit] ?? NUMBER_UNITS[""])[suffix];
}

/** "<20", "4" or "2..8", as pairs of a comparison and a number. Null if it is none of those. */
function readRange(text, unit) {
  const [, sign, rest] = /^(<=|>=|<|>|)=?\s*(.*)$/.exec(text);
  const ends = rest.split("..").map((end) => end.trim());
  if (ends.length > (sign ? 1 : 2)) return null;
  const [first, last] = [ends[0], ends.at(-1)];
  // The table rounds its figures, so a number alone finds all that round to it.
  const slack = !sign && ends.length === 1 ? 0.5 : 0;
  const [from, to] =
    unit === "date"
      ? [readDate(first)[0], readDate(last)[1]]
      : [readNumber(first, unit, -slack), readNumber(last, unit, slack)];
  if (Number.isNaN(from + to)) return null;
  const [upTo, beyond] = unit === "date" ? ["<", ">="] : ["<=", ">"];
  const ranges = { "<": ["<", from], ">=": [">=", from], "<=": [upTo, to], ">": [beyond, to] };
  return sign ? [ranges[sign]] : [ranges[">="], ranges["<="]];
}

const COMPARISONS = {
  "<": (a, b) => a < b,
  "<=": (a, b) => a <= b,
  ">": (a, b) => a > b,
  ">=": (a, b) => a >= b,
};

// A filter reads what was typed, and gives null if it cannot. Otherwise it gives `passes(run)`, for
// a table that has all its runs, and `ask`, the same as parameters for the service.

function rangeFilter(text, { key, unit, value }) {
  const range = readRange(text, unit);
  return (
    range && {
      passes: (run) =>
        value(run) != null && range.every(([sign, end]) => COMPARISONS[sign](value(run), end)),
      ask: { where: range.map(([sign, end]) => `${key} ${sign} ${end}`).join(" and ") },
    }
  );
}

function namesFilter(text, { key, value }) {
  const spell = (name) => (key === "state" ? name.toUpperCase().replaceAll(" ", "_") : name);
  const names = text.split(",").map((one) => spell(one.trim()));
  const isRunning = key === "state" && names.join() === "RUNNING";
  const ask = isRunning ? { running: "yes" } : { [key]: names.join() };
  return { passes: (run) => names.includes(value(run)), ask };
}

function nameFilter(text) {
  return {
    passes: (run) => run.name?.toLowerCase().includes(text.toLowerCase()),
    ask: { name: `(?i)${text.replace(/[^\w\u0080-\uffff]/g, "\\$&")}` },
  };
}

/** An id, which takes in all its runs, and an array's tasks. */
function jobFilter(typed) {
  const text = typed.replace(/@\d+$/, "");
  if (text.includes('"')) return null;
  const tasks = /^\d+$/.test(text) && ` or (job >= "${text}_0" and job <= "${text}_4294967295")`;
  return {
    passes: (run) => run.job === text || (tasks && run.job.startsWith(`${text}_`)),
    ask: { where: `job == "${text}"${tasks || ""}` },
  };
}

function findingFilter(rule) {
  if (rule === "none")
    return {
      passes: (run) => run.nodes_with_data && !run.findings.length,
      ask: { where: "findings == 0" },
    };
  return {
    passes: (run) => run.findings?.some((finding) => ["any", finding.rule].includes(rule)),
    ask: { where: "findings > 0", ...(rule !== "any" && { rule }) },
  };
}

/** From amber to red, as the share of what the job held that is at stake goes from 0 to 1. */
export function tinted(element, share) {
  element.classList.add("tinted");
  element.style.setProperty("--share", `${Math.round(100 * Math.min(1, share ?? 0))}%`);
  return element;
}

export function findingText({ rule, message, advice }) {
  return [message ?? ruleTitle(rule), advice].filter(Boolean).join(" ");
}

/** Opens a job at the moment and the host of one of its findings, as far as those are known. */
export function findingPlace(run, { time, host }) {
  const [at, margin] = [time - run.start, (run.end - run.start) / 8];
  return {
    host,
    ...(time && { from: Math.max(0, Math.round(at - margin)), to: Math.round(at + margin) }),
  };
}

/** Usage from start to end, in percent. Null is unknown. */
export function sparkline(values) {
  const make = (tag, attributes) => {
    const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  };
  const bar = (value, i) => (value === null ? "" : `M${i} 108h1V${100 - Math.min(100, value)}h-1z`);
  const svg = make("svg", {
    viewBox: `0 0 ${values.length} 108`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": `From ${values[0] ?? "unknown "}% to ${values.at(-1) ?? "unknown "}%`,
  });
  svg.append(make("path", { d: values.map(bar).join("") }));
  return svg;
}

function textColumn(key, title, width) {
  const cell = (run, links) => link(links.to(key, run[key]), el("bdi", run[key]));
  return { key, title, width, value: (run) => run[key], cell, filter: namesFilter, optional: true };
}

function numberColumn(key, title, width, unit, value = (run) => run[key]) {
  const cell = (run) => quantity(value(run), unit);
  return { key, title, width, unit, value, cell, filter: rangeFilter, numeric: true };
}

function metricColumn(key, title, width, unit, resource) {
  const spell = (value) => (unit === "ratio" ? percentText(value) : quantity(value, unit));
  const cell = (run) => [
    boundSign(run[key]).trim() + spell(run[key].value),
    unit === "ratio" && meter(run[key].value),
  ];
  const column = numberColumn(key, title, width, unit, (run) => run[key]?.value);
  return { ...column, cell, resource, optional: key !== "cpu_usage" };
}

function wasteCell(run) {
  const gpus = run.gpus_at_stake > 0 && el("small", `${hoursText(run.gpus_at_stake)} GPU`);
  return [run.at_stake > 0 && hoursText(run.at_stake), gpus];
}

function nodesCell(run) {
  const mark =
    run.notice &&
    el(
      "b.caution",
      { title: printable(run.notice), ariaLabel: printable(run.notice), role: "img" },
      "! ",
    );
  return [mark, run.nodes];
}

function findingsCell(run, links) {
  const badge = (finding) => {
    const href = links.toRun(run, findingPlace(run, finding));
    const about = { title: printable(findingText(finding)), ...(href && { href }) };
    return tinted(el("a.badge", about, ruleTitle(finding.rule)), finding.share);
  };
  if (!run.nodes_with_data) return el("span.hint", "no samples");
  return run.findings.filter((finding) => !finding.follows).map(badge);
}

/** Widths are in em. A column with none shares what is left. Optional ones need a value to show. */
export const JOB_COLUMNS = [
  {
    key: "job",
    title: "Job",
    value: runId,
    cell: (run, links) => link(links.toRun(run), el("bdi", runId(run))),
    filter: jobFilter,
  },
  { ...textColumn("name", "Name"), cell: (run) => el("bdi", run.name), filter: nameFilter },
  textColumn("user", "User", 5.6),
  textColumn("account", "Account", 6.2),
  textColumn("partition", "Partition", 5.2),
  {
    ...textColumn("state", "State", 6.4),
    value: runState,
    cell: (run) => el(`span.${stateTone(runState(run))}`, stateText(runState(run))),
  },
  {
    ...numberColumn("start", "Started", 7.2, "date", (run) => run.start || null),
    cell: (run) => shortDateTime(run.start),
  },
  { ...numberColumn("elapsed", "Ran for", 5.6, "s"), resource: "time" },
  { ...numberColumn("nodes", "Nodes", 4, ""), cell: nodesCell },
  numberColumn("cores", "CPUs", 3.8, ""),
  metricColumn("cpu_usage", "CPU usage", 4.6, "ratio", "cpu"),
  metricColumn("core_usage", "Core usage", 4.6, "ratio", "cpu"),
  {
    key: "plot",
    title: "CPU over time",
    width: 5.4,
    value: (run) => run.plot,
    cell: (run) => sparkline(run.plot),
  },
  metricColumn("gpu_usage", "GPU usage", 4.6, "ratio", "gpu"),
  metricColumn("memory_usage", "Memory usage", 5.1, "ratio", "memory"),
  { ...metricColumn("memory_peak", "Memory peak", 5.4, "B"), unless: "memory_usage" },
  metricColumn("flops", "FLOP/s", 5.3, ""),
  {
    key: "findings",
    title: "Findings",
    value: (run) => run.findings?.length,
    cell: findingsCell,
    filter: findingFilter,
    blank: "could not be read",
    largestFirst: true,
  },
  { ...numberColumn("waste", "Wasted core‑h", 5.2, "", (run) => run.at_stake), cell: wasteCell },
];
