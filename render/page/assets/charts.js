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
import { columnAt, columnTitle, hostRows, TimePicture, unpack } from "./timeline.js";

export const MOST_HOST_LINES = 8;
// These mostly repeat another chart, or are for experts.
const MINOR_CHARTS =
  /^((cpu|core|memory)_usage|cores_used|vector_share|clock_rate|cache_fills|arithmetic_intensity)$|imbalance/;

export function showsEachHost({ data }) {
  return data.hosts.length > 1 && data.hosts.length <= MOST_HOST_LINES;
}

class MetricChart extends TimePicture {
  constructor(job, metric) {
    const { label, unit } = job.data.definitions[metric];
    super(job, `${label} over time`, 168);
    this.metric = metric;
    this.unit = unit;
    this.readout = el("output");
    this.view.onPoint.push((time) => this.readOut(time));
    this.view.onTimeline.push(() => this.load());
    this.load();
  }

  load() {
    const { edges, charts } = this.view.timeline;
    const chart = charts.find((one) => one.metric === this.metric);
    this.edges = edges;
    for (const row of ["low", "mean", "high"]) this[row] = unpack(chart?.[row], edges);
    this.count = unpack(chart?.count, edges).map(Math.round);
    this.mostHosts = extent([this.count])[1];
    this.hosts = showsEachHost(this.job) ? hostRows(this.job, this.metric) : [];
    this.draw();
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
      this.hosts.forEach((host, i) =>
        this.strokeSteps(context, host.cells, this.view.timeline.host_edges, `series-${i}`),
      );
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
  strokeSteps(context, cells, edges, ink) {
    context.beginPath();
    cells.forEach((value, i) => {
      if (Number.isNaN(value)) return;
      context[i && !Number.isNaN(cells[i - 1]) ? "lineTo" : "moveTo"](
        this.x(edges[i]),
        this.y(value),
      );
      context.lineTo(this.x(edges[i + 1]), this.y(value));
    });
    Object.assign(context, { strokeStyle: colour(ink), lineWidth: 1.5, lineJoin: "round" });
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

  describe(time) {
    const column = columnAt(this.edges, time);
    const title = columnTitle(this.edges, column);
    const at = (cells) => this.spell(cells[column]);
    if (this.job.data.hosts.length === 1)
      return { title, lines: [[this.job.data.hosts[0], at(this.mean)]] };
    if (showsEachHost(this.job)) {
      const own = columnAt(this.view.timeline.host_edges, time);
      const line = (host, i) => [[swatch(`series-${i}`), host.name], this.spell(host.cells[own])];
      return { title, lines: this.hosts.map(line) };
    }
    const lines = [
      ["highest", at(this.high)],
      ["mean", at(this.mean)],
      ["lowest", at(this.low)],
      ["nodes with data", `${this.count[column]} of ${this.job.data.hosts.length}`],
    ];
    return { title, lines };
  }
}

/** What a reader must know before trusting a metric. */
export function reservations(job, figure) {
  const { data } = job;
  return [
    figure.bound && `${BOUNDS[figure.bound].name}${figure.note ? `: ${figure.note}` : ""}`,
    figure.shared && "includes other jobs on the same nodes",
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
    ],
    data.timeline.charts.some(hasHole) && key(el("i.swatch.hatched"), "no data"),
    gaps + late + early > 0 &&
      data.hosts.length > 1 &&
      key(swatch("partial"), "some nodes have no data"),
    data.hosts.length > 1 && el("span.hint", "Values are for one node, not the whole job."),
    data.timeline.edges.length === 2 &&
      el("span.hint", "The job was too short to show changes: each line is its mean."),
  );
}

/** The first few charts are shown, and the rest wait behind a button. */
export function chartGrid(job, most) {
  const { data } = job;
  const leads = (chart) => chart.metric === data.words.cpu_metric;
  const isMinor = (chart) => MINOR_CHARTS.test(chart.metric) && !leads(chart);
  const charts = [...data.timeline.charts].sort((a, b) => leads(b) - leads(a));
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
