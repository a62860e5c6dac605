// A job's view, from the top down. Its parts are given `job`, which jobView makes.

import { tooltip } from "./canvas.js";
import { chartGrid, chartLegend, reservationBadges, reservations } from "./charts.js";
import {
  boundSign,
  dateTime,
  duration,
  el,
  factList,
  link,
  meter,
  plural,
  quantity,
  quantityParts,
  refill,
  ruleTitle,
  stateBadge,
  table,
  tile,
  urlState,
  zoneName,
} from "./common.js";
import { findingList } from "./findings.js";
import { coreHeatMap, hostHeatMap } from "./heat.js";
import { hostJobTable, jobLanes, placeHostJobs } from "./lanes.js";
import { rooflineCard } from "./roofline.js";
import { stepsAndPrograms } from "./steps.js";
import { arrayTasks } from "./tasks.js";
import { clockSpan, clockTime, hasCharts, TimeView, zoomBar } from "./timeline.js";

const HEADLINE_METRICS = ["gpu_usage", "memory_peak", "flops", "memory_bandwidth"];
// These fill the row where there are no hardware counters.
const SPARE_METRICS = [
  "fabric_traffic",
  "lustre_traffic",
  "gpfs_traffic",
  "nfs_traffic",
  "disk_traffic",
  "ethernet_traffic",
];
const GOOD_SHARE = 0.65; // as in the text
const FEWEST_TILES = 4;
const FIRST_CHARTS = 8;
const MOST_ROWS = 200;

function elapsed({ data }) {
  return data.scheduler.elapsed ?? data.end - data.start;
}

function nodeFacts({ data }) {
  return [
    ["Cluster", data.cluster],
    ["From", `${dateTime(data.start)} ${zoneName(data.start)}`],
    ["To", `${dateTime(data.end)} ${zoneName(data.end)}`],
    ["CPUs", data.quality.cores],
    ["Jobs", data.jobs.length.toLocaleString("en")],
  ];
}

function ownerFacts(job) {
  const { data } = job;
  return [
    ["User", job.link("user", data.user)],
    ["Account", job.link("account", data.account)],
    ["Partition", data.partition],
    ["Program", data.application ?? data.program],
    ["Started", data.start > 0 && `${dateTime(data.start)} ${zoneName(data.start)}`],
  ];
}

function arrayFacts(job) {
  const { data } = job;
  const least = data.task_counts.may_have_more ? "at least " : "";
  return [
    ...ownerFacts(job),
    ["Tasks", least + data.tasks.toLocaleString("en")],
    ["CPUs a task", data.scheduler.cores],
    ["GPUs a task", data.scheduler.gpu_count],
  ];
}

function runFacts(job) {
  const { data } = job;
  const nNodes = Math.max(data.scheduler.nodes ?? 0, data.quality.nodes ?? 0, data.hosts.length);
  const cores =
    data.scheduler.cores ?? (nNodes === data.quality.hosts_with_data && data.quality.cores);
  return [
    ["Job", data.subject === "step" && job.link("job", data.job.replace(/\.[^.]*$/, ""))],
    ...ownerFacts(job),
    [data.running ? "So far" : "Ran for", duration(elapsed(job))],
    data.hosts.length === 1 && nNodes === 1
      ? ["Node", job.link("node", data.hosts[0])]
      : ["Nodes", nNodes],
    [data.words.cpu_metric === "cpu_usage" ? "Cores" : "Hardware threads", cores],
    ["GPUs", data.scheduler.gpu_count],
    ["Array", job.link("array", /^(\d+)_\d+$/.exec(data.job)?.[1])],
    ["Exit code", data.exit_code],
    ["Run", data.runs > 1 && `${data.run} of ${data.runs}`],
  ];
}

function heading(job) {
  const { data } = job;
  const facts = { host: nodeFacts, array: arrayFacts }[data.subject] ?? runFacts;
  return el(
    "header",
    el("h1", el("bdi", data.words.title), data.name && el("bdi.name", data.name), stateBadge(data)),
    factList(facts(job)),
  );
}

function coverageNotice(job) {
  const { data } = job;
  const { notices } = data.words;
  return notices.length > 0 && el("p.notice", { id: job.id("coverage") }, notices.join(" "));
}

/** What goes under a headline figure: how it stands to the request, where that is known. */
function tileContext(job, name, figure) {
  const { data } = job;
  const { CPU: cpu, Memory: memory } = data.words;
  if (name === data.words.cpu_metric)
    return [meter(cpu.share), el("p.hint", `of ${cpu.held}`, cpu.aside && ` (${cpu.aside})`)];
  if (name === "gpu_usage") return meter(figure.value);
  if (name === "memory_peak" && memory) return [meter(memory.share), el("p.hint", memory.text)];
  if (name === "memory_peak")
    return el("p.hint", figure.hosts > 1 ? "on its fullest node" : "without cached files");
  const each = boundSign(figure) + quantity(figure.value / figure.hosts, figure.unit);
  return el("p.hint", figure.hosts > 1 ? `${each} a node` : "on average");
}

/** A low share of a request is coloured only if something is wrong. */
function toned(job, use, element) {
  if (use?.ran_out) element.classList.add("spent");
  else if (use?.share < GOOD_SHARE && job.data.findings.length) element.classList.add("low");
  return element;
}

function tiles(job) {
  const { data } = job;
  if (data.subject === "array") return null;
  const { CPU, GPU, Memory } = data.words;
  const uses = { [data.words.cpu_metric]: CPU, gpu_usage: GPU, memory_peak: Memory };
  const known = [data.words.cpu_metric, ...HEADLINE_METRICS].filter((name) =>
    Number.isFinite(data.metrics[name]?.value),
  );
  const spare = SPARE_METRICS.filter((name) => data.metrics[name]?.value > 0);
  known.push(...spare.slice(0, Math.max(0, FEWEST_TILES - known.length)));
  const time = data.words.Time;
  const metricTile = (name) => {
    const figure = data.metrics[name];
    const [number, unit] = quantityParts(figure.value, figure.unit);
    const { label } = data.definitions[name];
    const rest = [tileContext(job, name, figure), reservationBadges(job, figure)];
    return toned(job, uses[name], tile(label, boundSign(figure) + number, unit, rest));
  };
  return el(
    "section.tiles",
    known.map(metricTile),
    time &&
      toned(
        job,
        time,
        tile("Time", duration(elapsed(job)), "", meter(time.share), el("p.hint", time.text)),
      ),
  );
}

function overTime(job) {
  if (!hasCharts(job)) return null;
  const isNode = job.data.subject === "host";
  return el(
    isNode ? "section.over-time.of-node" : "section.over-time",
    { id: job.id("over-time") },
    zoomBar(job),
    chartLegend(job),
    jobLanes(job),
    chartGrid(job, isNode ? FIRST_CHARTS - 2 : FIRST_CHARTS),
    hostHeatMap(job),
    coreHeatMap(job),
    !isNode && rooflineCard(job),
  );
}

function markList(job) {
  const { data, marks } = job;
  const shown = marks.filter((mark) => mark.kind === "text");
  if (!shown.length) return null;
  const where = (mark) => (mark.hosts > 1 ? plural(mark.hosts, "node") : mark.host);
  return el(
    "section.marks",
    { id: job.id("marks") },
    el("h2", "Marks"),
    el(
      "div.card",
      table(
        ["After", "Mark", "On", "At"],
        shown.map((mark) => [
          duration(mark.at, true),
          mark.text,
          where(mark),
          clockTime(job, mark.at),
        ]),
      ),
    ),
    data.marks_left_out > 0 &&
      el("p.hint", `${data.marks_left_out} more are left out; jobstats show --verbose has all.`),
  );
}

function metricList(job) {
  const { data } = job;
  const names = Object.keys(data.metrics);
  const row = (name) => {
    const [figure, { label, about, caveat }] = [data.metrics[name], data.definitions[name]];
    if (figure.reason) return [label, "unknown", el("span.hint", figure.reason)];
    return [
      el("span", { title: name }, label),
      el("b", boundSign(figure) + quantity(figure.value, figure.unit)),
      [
        el("span.hint", about, " ", caveat),
        reservations(job, figure).map((text) => el("div.caution", text)),
      ],
    ];
  };
  const [known, unknown] = [false, true].map((lacks) =>
    names.filter((name) => !!data.metrics[name].reason === lacks),
  );
  return el(
    "section.metrics",
    { id: job.id("metrics") },
    el("h2", "All metrics"),
    el(
      "div.card",
      known.length > 0 && table(["Metric", "Value", "Meaning"], known.map(row)),
      folded(
        `${plural(unknown.length, "metric")} unknown`,
        ["Metric", "Value", "Why"],
        unknown.map(row),
      ),
    ),
  );
}

function folded(summary, headings, rows, count = rows.length) {
  const shown = rows.slice(0, MOST_ROWS);
  const rest = count > shown.length && el("p.hint", `and ${count - shown.length} more`);
  return rows.length > 0 && el("details", el("summary", summary), table(headings, shown), rest);
}

function dataQuality(job) {
  const { data, marks } = job;
  const gaps = (data.timeline?.hosts ?? []).flatMap((host, i) =>
    host.gaps.map(([from, to]) => [
      data.hosts[i],
      duration(from, true),
      duration(to - from),
      clockSpan(job, from, to),
    ]),
  );
  const problems = data.quality.problems.map(({ file, place, cause }) => [file, place, cause]);
  const notes = marks
    .filter((mark) => !["text", "finding"].includes(mark.kind))
    .map((mark) => [
      mark.hosts > 1 ? plural(mark.hosts, "node") : mark.host,
      duration(mark.at, true),
      mark.text,
      clockTime(job, mark.at),
    ]);
  return el(
    "section",
    { id: job.id("quality") },
    el("h2", "Data quality"),
    el(
      "div.card",
      el(
        "ul",
        data.words.data.map((remark) => el("li", remark)),
      ),
      data.words.counters.length > 0 &&
        el(
          "details",
          el("summary", "Corrections of counters"),
          data.words.counters.map((remark) => el("p.hint", `${remark}.`)),
        ),
      folded("Gaps", ["Node", "After", "Length", "At"], gaps, data.quality.gaps),
      folded(
        `${plural(data.problems, "problem")} in files`,
        ["File", "Place", "Cause"],
        problems,
        data.problems,
      ),
      folded("Notes from the monitor", ["Node", "After", "Note", "At"], notes),
      data.hosts.length > 1 &&
        el(
          "details",
          el("summary", "Nodes"),
          el(
            "p.hint",
            data.hosts.map((host, i) => [i > 0 && ", ", job.link("node", host)]),
          ),
        ),
    ),
  );
}

function findingMarks({ findings }) {
  const timed = findings.filter(({ time, follows }) => time && !follows);
  return timed.map(({ time, rule }) => ({ time, kind: "finding", text: ruleTitle(rule) }));
}

/**
 * Gives {element, update(data), close()}. Any number of views can be in a page. The options:
 *
 *   prefix                         of its ids and its parameters in the URL, if there are several
 *   linkTo(kind, name)             the address of a "user", "account", "node", "array" or "job"
 *   fetchDetail(from, to, signal)  promises a timeline that covers those seconds of the job
 */
export function jobView(firstData, { prefix = "", linkTo, fetchDetail } = {}) {
  const element = el("div.job-view");
  const state = urlState(prefix);
  let view;
  const close = () => {
    view?.cancelDetail();
    tooltip.hide();
  };
  const update = (data) => {
    close();
    view = new TimeView(data, state, fetchDetail);
    const job = {
      data,
      view,
      state,
      hostJobs: placeHostJobs(data),
      marks: [...data.marks, ...findingMarks(data)]
        .map((mark) => ({ ...mark, at: Math.max(0, mark.time - data.start) }))
        .sort((a, b) => a.at - b.at),
      id: (name) => prefix + name,
      href: (kind, name) => linkTo?.(kind, name),
      link: (kind, name) => name && link(linkTo?.(kind, name), el("bdi", name)),
    };
    const parts = [
      heading,
      coverageNotice,
      findingList,
      tiles,
      arrayTasks,
      stepsAndPrograms,
      overTime,
      hostJobTable,
      markList,
      metricList,
      dataQuality,
    ];
    refill(
      element,
      parts.map((part) => part(job)),
    );
  };
  update(firstData);
  return { element, update, close };
}
