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
import { coreHeatMap, hostHeatMap } from "./heat.js";
import { rooflineCard } from "./roofline.js";
import { TimeView, zoomBar } from "./timeline.js";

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
const FEWEST_TILES = 4;
const FIRST_CHARTS = 8;
const MOST_ROWS = 200;

function elapsed({ data }) {
  return data.scheduler.elapsed ?? data.end - data.start;
}

function heading(job) {
  const { data } = job;
  const nNodes = Math.max(data.scheduler.nodes ?? 0, data.quality.nodes ?? 0, data.hosts.length);
  const cores =
    data.scheduler.cores ?? (nNodes === data.quality.hosts_with_data && data.quality.cores);
  const facts = [
    ["User", job.link("user", data.user)],
    ["Account", job.link("account", data.account)],
    ["Partition", data.partition],
    ["Started", data.start > 0 && `${dateTime(data.start)} ${zoneName(data.start)}`],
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
  return el(
    "header",
    el(
      "h1",
      el("bdi", `Job ${data.job}`),
      data.name && el("bdi.name", data.name),
      stateBadge(data),
    ),
    factList(facts),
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

function tiles(job) {
  const { data } = job;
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
    return tile(
      label,
      boundSign(figure) + number,
      unit,
      tileContext(job, name, figure),
      reservationBadges(job, figure),
    );
  };
  return el(
    "section.tiles",
    known.map(metricTile),
    time && tile("Time", duration(elapsed(job)), "", meter(time.share), el("p.hint", time.text)),
  );
}

/** A cause has a card, and the findings that it explains are folded into it. */
function findingCard(job, finding, index) {
  const { data } = job;
  if (finding.follows) return null;
  const stake = data.words.stakes[index];
  const followers = data.findings.filter((other) => other.follows === finding.rule);
  return el(
    "article.card.finding",
    el(
      "header",
      el("h3", ruleTitle(finding.rule)),
      stake && el("span.badge.warn", `${stake} at stake`),
    ),
    el("p", finding.message),
    finding.advice && el("p.advice", data.words.advice[index]),
    followers.length > 0 &&
      el(
        "details",
        el("summary", "This also explains: ", followers.map((f) => ruleTitle(f.rule)).join(", ")),
        followers.map((follower) => el("p.hint", follower.message)),
      ),
  );
}

function sbatchCard(job) {
  const { data } = job;
  const { sbatch, sbatch_caution: caution } = data.words;
  if (!sbatch.length) return null;
  return el(
    "article.card.sbatch",
    el("h3", "Lines to change in the job script"),
    sbatch.map((option) => el("code", `#SBATCH ${option}`)),
    caution && el("p.hint", caution),
  );
}

function findings(job) {
  const { data } = job;
  if (!data.quality.hosts_with_data && !data.findings.length) return null;
  return el(
    "section",
    { id: job.id("findings") },
    data.findings.length
      ? [
          el("h2", "Findings"),
          data.findings.map((one, i) => findingCard(job, one, i)),
          sbatchCard(job),
        ]
      : el(
          "p.card.clear",
          el("b", "No findings. "),
          "Most rules pass over short jobs, and none rests on a figure that is unknown.",
        ),
  );
}

function overTime(job) {
  const { data } = job;
  if (!data.timeline?.charts.some((chart) => chart.mean)) return null;
  return el(
    "section",
    zoomBar(job),
    chartLegend(job),
    chartGrid(job, FIRST_CHARTS),
    hostHeatMap(job),
    coreHeatMap(job),
    rooflineCard(job),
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
        ["After", "Mark", "On"],
        shown.map((mark) => [duration(mark.at, true), mark.text, where(mark)]),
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
    host.gaps.map(([from, to]) => [data.hosts[i], duration(from, true), duration(to - from)]),
  );
  const problems = data.quality.problems.map(({ file, place, cause }) => [file, place, cause]);
  const notes = marks
    .filter((mark) => mark.kind !== "text")
    .map((mark) => [
      mark.hosts > 1 ? plural(mark.hosts, "node") : mark.host,
      duration(mark.at, true),
      mark.text,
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
      folded("Gaps", ["Node", "After", "Length"], gaps, data.quality.gaps),
      folded(
        `${plural(data.problems, "problem")} in files`,
        ["File", "Place", "Cause"],
        problems,
        data.problems,
      ),
      folded("Notes from the monitor", ["Node", "After", "Note"], notes),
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
    view = new TimeView(data.timeline, state, fetchDetail);
    const job = {
      data,
      view,
      state,
      marks: data.marks
        .map((mark) => ({ ...mark, at: Math.max(0, mark.time - data.start) }))
        .sort((a, b) => a.at - b.at),
      id: (name) => prefix + name,
      link: (kind, name) => name && link(linkTo?.(kind, name), el("bdi", name)),
    };
    const parts = [
      heading,
      coverageNotice,
      tiles,
      findings,
      overTime,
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
