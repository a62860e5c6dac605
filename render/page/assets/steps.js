// A job's steps, their ranks, and the programs that ran.

import { duration, el, link, meter, plural, quantity, ruleTitle, stateBadge } from "./common.js";
import { clockSpan, hasCharts, showSpan } from "./timeline.js";

const MOST_WORK_ROWS = 12; // the rest are folded

export function stepLink(job, step) {
  const { data } = job;
  const id = `${data.job}${data.runs > 1 ? `@${data.run}` : ""}.${step}`;
  return link(data.subject === "job" && job.href("job", id), el("bdi", step));
}

/** Blank if it is unknown, since most such cells come in whole columns. */
export function workFigure(value, unit) {
  return Number.isFinite(value) ? quantity(value, unit) : null;
}

function shareCell(share, text) {
  return Number.isFinite(share) ? el("span.share-cell", meter(share), text) : null;
}

/** Columns are a heading, a function that gives a row's cell, and a class. Empty ones are dropped. */
export function workTable(columns, rows, isFlagged = () => false) {
  const cells = rows.map((row) => columns.map(([, cellOf]) => cellOf(row)));
  const kept = columns.flatMap((_, i) => (cells.some((row) => row[i] || row[i] === 0) ? [i] : []));
  const cell = (tag, i, content) => el([tag, columns[i][2]].filter(Boolean).join("."), content);
  const line = (row, r) =>
    el(
      isFlagged(row) ? "tr.flagged" : "tr",
      { hidden: r >= MOST_WORK_ROWS && !isFlagged(row) },
      kept.map((i) => cell("td", i, cells[r][i] ?? "–")),
    );
  const body = el("tbody", rows.map(line));
  const hidden = [...body.children].filter((row) => row.hidden);
  const more = el("button.more", `Show all ${rows.length.toLocaleString("en")}`);
  more.onclick = () => {
    for (const row of hidden) row.hidden = false;
    more.remove();
  };
  const head = el(
    "thead",
    el(
      "tr",
      kept.map((i) => cell("th", i, columns[i][0])),
    ),
  );
  return [el("div.scroll", el("table.work", head, body)), hidden.length > 0 && more];
}

/** When it ran, as a part of the job's time. A click zooms the charts to that. */
export function spanBar(job, name, start, end) {
  const { data } = job;
  const length = data.end - data.start;
  if (!start || !(length > 0)) return null;
  const [from, to] = [start, end ?? data.end].map((time) =>
    Math.min(length, Math.max(0, time - data.start)),
  );
  const bar = el("span");
  bar.style.marginLeft = `min(${(100 * from) / length}%, 100% - 3px)`;
  bar.style.width = `${(100 * (to - from)) / length}%`;
  const title = clockSpan(job, start - data.start, (end ?? data.end) - data.start);
  const properties = { title, ariaLabel: `Zoom to ${name}, ${title}`, disabled: !hasCharts(job) };
  return el("button.span-bar", { ...properties, onclick: () => showSpan(job, from, to) }, bar);
}

export function troubleBadge(run) {
  return /^comp/i.test(run.state ?? "") && !run.running ? null : stateBadge(run);
}

function programName({ program, application }) {
  const differs = application && application !== program;
  return program ? [el("bdi", program), differs && el("span.hint", ` ${application}`)] : null;
}

const WORK_COLUMNS = [
  ["CPU time", (row) => workFigure(row.cpu_seconds, "s"), "numeric"],
  ["Memory", (row) => workFigure(row.memory_peak, "B"), "numeric"],
  ["Read", (row) => workFigure(row.read_bytes, "B"), "numeric.minor"],
  ["Written", (row) => workFigure(row.write_bytes, "B"), "numeric.minor"],
];

function stepTable(job) {
  const { data } = job;
  const rulesOf = ({ step }) => data.findings.filter((one) => one.step === step && !one.follows);
  const remarks = (step) => {
    const badges = rulesOf(step).map(({ rule }) => el("span.badge.warn", ruleTitle(rule)));
    const wasKilled = step.oom_kills > 0 && step.state !== "OUT_OF_MEMORY";
    const all = [
      troubleBadge(step),
      wasKilled && el("span.badge.bad", "OOM kill"),
      ...badges,
    ].filter(Boolean);
    return all.length ? all : "";
  };
  const columns = [
    ["Step", ({ step }) => stepLink(job, step)],
    ["Program", (step) => programName({ ...step, program: step.program ?? step.name })],
    ["", remarks],
    ["When", ({ step, start, end }) => spanBar(job, `step ${step}`, start, end), "when"],
    ["Time", ({ start, end }) => (start && end ? duration(end - start) : null), "numeric"],
    ["Ranks", ({ ranks }) => ranks || null, "numeric.minor"],
    ["CPUs", ({ cpus }) => workFigure(cpus, ""), "numeric.minor"],
    ["CPU usage", ({ cpu_usage: usage }) => shareCell(usage, quantity(usage, "ratio")), "numeric"],
    ...WORK_COLUMNS,
  ];
  return workTable(columns, data.steps, (step) => !step.running && remarks(step) !== "");
}

function rankTable({ data, link: linkTo }) {
  const isNamed = (rank) =>
    data.findings.some((one) => one.step === rank.step && one.rank === rank.rank);
  const columns = [
    ["Step", ({ step }) => step],
    ["Rank", ({ rank }) => rank],
    ["Node", ({ host }) => linkTo("node", host)],
    ["Program", programName],
    ["Threads", ({ threads }) => workFigure(threads, ""), "numeric"],
    ["CPUs", (rank) => workFigure(rank.allowed_cpus, ""), "numeric"],
    ["Waited for a CPU", (rank) => workFigure(rank.cpu_wait_seconds, "s"), "numeric"],
    ["Waited for I/O", (rank) => workFigure(rank.io_wait_seconds, "s"), "numeric"],
    ...WORK_COLUMNS,
  ];
  const { ranks, quality } = data;
  const label =
    quality.ranks > ranks.length
      ? `${ranks.length} of its ${plural(quality.ranks, "rank")}`
      : plural(ranks.length, "rank");
  const open = data.subject === "step" || ranks.some(isNamed);
  return el("details", { open }, el("summary", label), workTable(columns, ranks, isNamed));
}

function programTable({ data }) {
  const total = data.programs.reduce((sum, { cpu_seconds: seconds }) => sum + (seconds ?? 0), 0);
  const share = ({ cpu_seconds: seconds }) => (seconds ?? NaN) / total;
  const columns = [
    ["Program", (one) => programName({ ...one, program: one.name })],
    ["Share of CPU time", (one) => shareCell(share(one), quantity(share(one), "ratio")), "when"],
    ["Processes", ({ processes }) => workFigure(processes, ""), "numeric.minor"],
    ["Threads", ({ threads }) => workFigure(threads, ""), "numeric.minor"],
    ...WORK_COLUMNS,
  ];
  return workTable(columns, data.programs);
}

export function stepsAndPrograms(job) {
  const { steps, ranks, programs, quality } = job.data;
  const hasOwnSteps = steps?.some(({ step }) => !["batch", "extern"].includes(step));
  const nLost = quality.steps - steps?.length;
  const section = (id, title, ...content) =>
    el("section", { id: job.id(id) }, el("h2", title), el("div.card", content));
  return [
    (hasOwnSteps || ranks?.length > 1) &&
      section(
        "steps",
        "Steps",
        stepTable(job),
        nLost > 0 && el("p.hint", `The figures of ${plural(nLost, "more step")} were not kept.`),
        ranks.length > 1 && rankTable(job),
      ),
    programs?.length > 0 && section("programs", "Programs", programTable(job)),
  ];
}
