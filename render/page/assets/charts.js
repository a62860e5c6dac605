// A chart for each metric: a line a host, or for many hosts their mean and their range.

import {
  clipped,
  colour,
  drawText,
  extent,
  fitsTicks,
  swatch,
  tickLabel,
  valueAxis,
} from "./canvas.js";
import { BOUNDS, el, fill, plural, quantity } from "./common.js";
import { TimePicture } from "./picture.js";
import { columnAt, columnHeading, hostRows, outliers, unpack } from "./timeline.js";

export const MOST_HOST_LINES = 8;
// These mostly repeat another chart, or are for experts.
const MINOR_CHARTS =
  /^((cpu|core|memory)_usage|cores_used|vector_share|clock_rate|cache_fills|arithmetic_intensity)$|imbalance/;

const MOST_OUTLIER_LINES = 3;

export function showsEachHost({ data }) {
  return data.hosts.length > 1 && data.hosts.length <= MOST_HOST_LINES;
}

class MetricChart extends TimePicture {
  constructor(job, metric) {
    const { label, unit } = job.data.definitions[metric];
    super(job, `${label} over time`, job.data.subject === "host" ? 124 : 168);
    this.metric = metric;
    this.unit = unit;
    this.readout = el("output");
    this.view.onPoint.push((time) => this.readOut(time));
    this.view.onTimeline.push(() => this.load());
    this.view.onHost.push(() => this.load());
    this.load();
  }

  load() {
    const { edges, charts } = this.view.timeline;
    const chart = charts.find((one) => one.metric === this.metric);
    this.edges = edges;
    for (const row of ["low", "mean", "high"]) this[row] = unpack(chart?.[row], edges);
    this.count = unpack(chart?.count, edges).map(Math.round);
    this.mostHosts = extent([this.count])[1];
    [this.lowest, this.highest] = [chart?.lowest, chart?.highest];
    this.hosts = this.linesOfHosts();
    this.draw();
  }

  /** Of many hosts, only the selected one and those that stand out have lines. */
  linesOfHosts() {
    const { job, view } = this;
    if (showsEachHost(job))
      return hostRows(job, this.metric).map((row, i) => ({ ...row, ink: `series-${i}` }));
    const worst = outliers(job, this.metric).slice(0, MOST_OUTLIER_LINES);
    const names = new Set([...worst, view.host].filter(Boolean));
    const rows = names.size ? hostRows(job, this.metric).filter((row) => names.has(row.name)) : [];
    return rows.map((row) => ({ ...row, ink: worst.includes(row.name) ? "bad" : "text" }));
  }

  readOut(time) {
    if (time === null) return fill(this.readout);
    const column = columnAt(this.edges, time);
    const prefix = this.count[column] > 1 && el("span.hint", "mean ");
    return fill(this.readout, prefix, this.spell(this.mean[column]));
  }

  spell(value) {
    return Number.isNaN(value) ? "no data" : quantity(value, this.unit);
  }

  y(value) {
    return this.box.top + this.box.height * (1 - this.axis.share(value));
  }

  paint(context) {
    const [first, last] = [this.view.from, this.view.to].map((time) => columnAt(this.edges, time));
    const visible = [this.low, this.high].map((cells) => cells.subarray(first, last + 1));
    this.axis = valueAxis(visible, this.unit, 4);
    for (const tick of this.axis.ticks) {
      context.fillStyle = colour("line");
      context.fillRect(this.box.left, Math.round(this.y(tick)), this.box.width, 1);
      drawText(context, tickLabel(tick, this.unit), this.box.left - 8, this.y(tick), "right");
    }
    clipped(context, this.box, () => {
      if (!showsEachHost(this.job)) {
        this.fillBand(context, this.job.data.hosts.length > 1 ? this.low : this.low.map(() => 0));
        this.strokeSteps(context, this.mean, this.edges, "series-0");
      }
      const isSelected = (host) => host.name === this.view.host;
      for (const host of [...this.hosts].sort((a, b) => isSelected(a) - isSelected(b))) {
        context.globalAlpha = !this.view.host || isSelected(host) ? 1 : 0.3;
        const thickness = isSelected(host) ? 2.5 : 1.5;
        this.strokeSteps(context, host.cells, this.view.timeline.host_edges, host.ink, thickness);
      }
      context.globalAlpha = 1;
      this.drawMissing(context);
    });
  }

  fillBand(context, low) {
    context.beginPath();
    this.high.forEach((high, i) => {
      if (Number.isNaN(high)) return;
      const [left, right] = [this.x(this.edges[i]), this.x(this.edges[i + 1])];
      context.rect(left, this.y(high), right - left, this.y(low[i]) - this.y(high));
    });
    context.fillStyle = colour("band");
    context.fill();
  }

  /** Steps, since a value is a mean over its interval. The pen lifts where nothing is known. */
  strokeSteps(context, cells, edges, ink, lineWidth = 1.5) {
    context.beginPath();
    cells.forEach((value, i) => {
      if (Number.isNaN(value)) return;
      context[i && !Number.isNaN(cells[i - 1]) ? "lineTo" : "moveTo"](
        this.x(edges[i]),
        this.y(value),
      );
      context.lineTo(this.x(edges[i + 1]), this.y(value));
    });
    Object.assign(context, { strokeStyle: colour(ink), lineWidth, lineJoin: "round" });
    context.stroke();
  }

  /** Hatching where no host has data, and a tint where some have none. */
  drawMissing(context) {
    const { top, height } = this.box;
    const kind = (i) => (!this.count[i] ? "all" : this.count[i] < this.mostHosts ? "some" : "");
    for (let from = 0, to = 0; from < this.count.length; from = to) {
      while (to < this.count.length && kind(to) === kind(from)) to++;
      const [start, end] = [this.edges[from], this.edges[to]];
      if (kind(from) === "all") this.hatch(context, start, end, top, height);
      context.fillStyle = colour("partial");
      if (kind(from) === "some")
        context.fillRect(this.x(start), top, Math.max(1, this.x(end) - this.x(start)), height);
    }
    if (this.job.data.hosts.length === 1)
      for (const [from, to] of this.view.timeline.hosts[0].gaps)
        this.hatch(context, from, to, top, height);
  }

  /** The hosts that can be told apart at a time, each with its value. */
  hostsAt(time) {
    const own = columnAt(this.view.timeline.host_edges, time);
    const column = columnAt(this.edges, time);
    const drawn = this.hosts.map(({ name, ink, cells }) => ({
      name,
      label: [swatch(ink), name],
      value: cells[own],
    }));
    if (showsEachHost(this.job) || !this.highest || !this.count[column]) return drawn;
    const extreme = (word, indexes, cells) => {
      const name = this.job.data.hosts[indexes[column]];
      return { name, label: `${word}: ${name}`, value: cells[column] };
    };
    const extremes = [
      extreme("highest", this.highest, this.high),
      extreme("lowest", this.lowest, this.low),
    ];
    return [...extremes, ...drawn.filter(({ name }) => extremes.every((one) => one.name !== name))];
  }

  rowMiddles(time) {
    const known = this.hostsAt(time).filter(({ value }) => !Number.isNaN(value));
    const middles = known.map(({ value }) => this.y(value)).sort((a, b) => a - b);
    return middles.length ? middles : [this.box.top];
  }

  describe(time, y) {
    const { hosts } = this.job.data;
    const column = columnAt(this.edges, time);
    const heading = columnHeading(this.job, this.edges, column);
    const mean = this.spell(this.mean[column]);
    if (hosts.length === 1)
      return { ...heading, lines: [[hosts[0], mean], ...jobsAt(this.job, time)] };
    const named = this.hostsAt(time);
    const distance = ({ value }) => (Number.isNaN(value) ? Infinity : Math.abs(this.y(value) - y));
    const [nearest] = [...named].sort((a, b) => distance(a) - distance(b));
    const lines = named.map((one) => [
      el(one === nearest ? "span.nearest" : "span", one.label),
      this.spell(one.value),
    ]);
    if (!showsEachHost(this.job))
      lines.push(
        ["mean", mean],
        ["nodes with data", `${this.count[column] || 0} of ${hosts.length}`],
      );
    return { ...heading, lines, host: nearest?.name };
  }
}

/** Lines for a tooltip, on the jobs that a node had. */
export function jobsAt({ hostJobs }, time) {
  const names = hostJobs.filter(({ from, to }) => from <= time && time < to).map(({ job }) => job);
  const rest = names.length > 4 ? ` and ${names.length - 4} more` : "";
  return hostJobs.length ? [["jobs", names.slice(0, 4).join(", ") + rest || "none"]] : [];
}

/** What a reader must know before trusting a metric. */
export function reservations(job, figure) {
  const { data } = job;
  return [
    figure.bound && `${BOUNDS[figure.bound].name}${figure.note ? `: ${figure.note}` : ""}`,
    figure.shared &&
      (data.subject === "step"
        ? "includes more than this step"
        : "includes other jobs on the same nodes"),
    figure.hosts < data.hosts.length && `from ${figure.hosts} of ${data.hosts.length} nodes`,
    figure.coverage < 0.99 * (data.quality.coverage ?? 1) &&
      `recorded for ${Math.round(100 * figure.coverage)}% of the time`,
  ].filter(Boolean);
}

export function reservationBadges(job, figure) {
  return reservations(job, figure).map((text) =>
    el(
      "span.badge.warn",
      { title: text },
      text.startsWith("includes") ? "shared" : text.split(":")[0],
    ),
  );
}

/** Each is a button that selects its host. */
function outlierBadges(job, chart) {
  const names = outliers(job, chart.metric).slice(0, MOST_OUTLIER_LINES);
  const title = "This node differs from the others. Click to pick it out.";
  const badge = (name) =>
    el("button.badge.bad", { title, onclick: () => job.view.select(name) }, name);
  const rest = chart.n_outliers - names.length;
  return [names.map(badge), rest > 0 && el("span.hint", `and ${rest} more`)];
}

function chartCard(job, chart) {
  const { data } = job;
  const { label, unit, about } = data.definitions[chart.metric];
  const picture = new MetricChart(job, chart.metric);
  const needsUnit = !fitsTicks(unit) && !label.toLowerCase().includes(unit);
  return el(
    "figure.card",
    { id: job.id(`chart-${chart.metric}`) },
    el(
      "figcaption",
      el("h3", { title: about }, label),
      needsUnit && el("span.hint", unit),
      outlierBadges(job, chart),
      reservationBadges(job, data.metrics[chart.metric]),
      picture.readout,
    ),
    picture.element,
  );
}

export function chartLegend(job) {
  const { data } = job;
  const key = (mark, text) => el("span", mark, text);
  const hasHole = (chart) =>
    chart.mean && (gaps || unpack(chart.mean, data.timeline.edges).includes(NaN));
  const { gaps, late_hosts: late, early_hosts: early } = data.quality;
  return el(
    "p.legend",
    showsEachHost(job) && data.hosts.map((host, i) => key(swatch(`series-${i}`), host)),
    data.hosts.length > MOST_HOST_LINES && [
      key(swatch("series-0"), `mean of ${plural(data.hosts.length, "node")}`),
      key(swatch("band"), "lowest to highest node"),
      data.timeline.charts.some((chart) => chart.n_outliers) &&
        key(swatch("bad"), "a node that stands out"),
    ],
    data.timeline.charts.some(hasHole) && key(el("i.swatch.hatched"), "no data"),
    gaps + late + early > 0 &&
      data.hosts.length > 1 &&
      key(swatch("partial"), "some nodes have no data"),
    data.hosts.length > 1 && el("span.hint", "Values are for one node, not the whole job."),
    data.timeline.edges.length === 2 &&
      el("span.hint", "It was too short to show changes: each line is its mean."),
    el("span.hint.help", "Drag to zoom. The arrow keys read values."),
  );
}

/** The first few charts are shown, and the rest wait behind a button. */
export function chartGrid(job, most) {
  const { data } = job;
  const leads = (chart) => chart.metric === data.words.cpu_metric;
  const isMinor = (chart) => MINOR_CHARTS.test(chart.metric) && !leads(chart);
  const weight = (chart) => 2 * leads(chart) + ["gpu_usage", "memory_peak"].includes(chart.metric);
  const charts = [...data.timeline.charts].sort((a, b) => weight(b) - weight(a));
  const cardsOf = (minor) =>
    charts.flatMap((chart) =>
      chart.mean && isMinor(chart) === minor ? [chartCard(job, chart)] : [],
    );
  const major = cardsOf(false);
  const cards = [...major, ...cardsOf(true)];
  const first = Math.min(most, major.length + (major.length % 2));
  const rest = job.state.get("charts") === "all" ? [] : cards.slice(first);
  const more = el(
    "button.more",
    { id: job.id("more-charts") },
    `Show ${plural(rest.length, "more chart")}`,
  );
  for (const card of rest) card.hidden = true;
  more.onclick = () => {
    for (const card of rest) card.hidden = false;
    job.state.set({ charts: "all" });
    more.remove();
  };
  return [el("div.charts", cards), rest.length > 0 && more];
}
