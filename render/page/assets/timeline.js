// The time axis that all charts and heat maps share. Times are seconds from the job's start.

import { tooltip } from "./canvas.js";
import { dateTime, duration, el, fill, link, zoneName } from "./common.js";

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const UNKNOWN_CODE = 4095;
const DETAIL_DELAY = 250; // milliseconds

/** Reads a row as render/page/timeline.c packs it. NaN is unknown. */
export function unpack(packed, edges) {
  const cells = new Float64Array(edges.length - 1).fill(NaN);
  if (!packed) return cells;
  const [low, high, codes] = packed.split(" ");
  const [base, step] = [Number(low), (high - low) / (UNKNOWN_CODE - 1)];
  for (let i = 0; i < cells.length; i++) {
    const code = 64 * DIGITS.indexOf(codes[2 * i]) + DIGITS.indexOf(codes[2 * i + 1]);
    if (code !== UNKNOWN_CODE) cells[i] = base + code * step;
  }
  return cells;
}

export function columnAt(edges, time) {
  const after = edges.findIndex((edge) => edge > time);
  return after < 0 ? edges.length - 2 : Math.max(0, after - 1);
}

/** 2024-03-01 14:00:30, in the reader's time zone, for a time in the job. */
export function clockTime({ data }, time) {
  const seconds = Math.floor(data.start + time);
  return `${dateTime(seconds)}:${String(seconds % 60).padStart(2, "0")}`;
}

/** The two ends on the clock, with the second one's date only if it differs. */
export function clockSpan(job, from, to) {
  const [first, last] = [from, to].map((time) => clockTime(job, time));
  return `${first} to ${first.slice(0, 10) === last.slice(0, 10) ? last.slice(11) : last}`;
}

/** The title and the footer of a tooltip. A node has no start that times could count from. */
export function columnHeading(job, edges, column) {
  const [from, to] = [edges[column], edges[column + 1]];
  const clock = `${clockSpan(job, from, to)} ${zoneName(job.data.start + from)}`;
  if (job.data.subject === "host") return { title: clock };
  return { title: `${duration(from, true)} to ${duration(to, true)}`, footer: clock };
}

export function meanOverTime(cells, edges) {
  let [sum, known] = [0, 0];
  cells.forEach((value, i) => {
    if (Number.isNaN(value)) return;
    sum += value * (edges[i + 1] - edges[i]);
    known += edges[i + 1] - edges[i];
  });
  return sum / known;
}

/** Every host's row of one metric. */
export function hostRows(job, metric, timeline = job.view.timeline) {
  const index = timeline.charts.findIndex((chart) => chart.metric === metric);
  return timeline.hosts.map((host, i) => ({
    name: job.data.hosts[i],
    host: job.data.hosts[i],
    gaps: host.gaps,
    cells: unpack(host.metrics[index], timeline.host_edges),
  }));
}

/** The names of the hosts that stand out in a metric over the whole job, the worst first. */
export function outliers({ data }, metric) {
  const chart = data.timeline.charts.find((one) => one.metric === metric);
  return (chart?.outliers ?? []).map((index) => data.hosts[index]);
}

export function hasCharts({ data }) {
  return Boolean(data.timeline?.charts.some((chart) => chart.mean));
}

/** Zooms the charts, and takes the reader to them. */
export function showSpan(job, from, to) {
  const section = document.getElementById(job.id("over-time"));
  job.view.zoom(from, to);
  section.querySelector(".picture").focus({ preventScroll: true });
  section.scrollIntoView();
}

/** The span of time and the host that a job's pictures show, and the values that they draw it from. */
export class TimeView {
  onZoom = [];
  onPoint = [];
  onTimeline = [];
  onHost = [];

  constructor({ timeline, hosts, subject, start }, state, fetchDetail) {
    this.hosts = hosts;
    this.host = hosts.length > 1 && hosts.includes(state.get("host")) ? state.get("host") : null;
    this.showsClock = subject === "host" || state.get("axis") === "clock";
    this.wholeTimeline = this.timeline = timeline;
    // A node's period moves on with the clock, so its zoom is in the URL as epoch seconds.
    this.origin = subject === "host" ? start : 0;
    this.state = state;
    this.fetchDetail = fetchDetail;
    this.whole = timeline?.edges.at(-1) ?? 0;
    [this.from, this.to] = [0, this.whole];
    const [from, to] = ["from", "to"].map((name) => state.get(name) - this.origin);
    if (timeline && from < to) this.zoom(from, to);
  }

  zoom(from, to) {
    const columns = this.wholeTimeline.edges.length;
    const narrowest = this.whole / Math.max(20, this.hasDetail() ? 20 * columns : columns / 2);
    const span = Math.min(this.whole, Math.max(to - from, narrowest));
    this.from = Math.min(Math.max(0, (from + to - span) / 2), this.whole - span);
    this.to = this.from + span;
    const inUrl = (time) => span < this.whole && Number((this.origin + time).toFixed(3));
    this.state.set({ from: inUrl(this.from), to: inUrl(this.to) });
    const { edges } = this.timeline;
    if (this.from < edges[0] || this.to > edges.at(-1)) this.use(this.wholeTimeline);
    for (const listener of this.onZoom) listener();
    this.point(null);
    this.cancelDetail();
    if (span < this.whole && this.hasDetail())
      this.timer = setTimeout(() => this.loadDetail(), DETAIL_DELAY);
  }

  /** Whether the samples are finer than some of the whole job's columns. */
  hasDetail() {
    return Boolean(this.fetchDetail && this.wholeTimeline.thinned);
  }

  /** If the detail cannot be had, the coarser values stay. Whoever fetches it says why. */
  async loadDetail() {
    this.request = new AbortController();
    const { signal } = this.request;
    const detail = await this.fetchDetail(this.from, this.to, signal).catch(() => null);
    if (detail && !signal.aborted) this.use(detail);
  }

  cancelDetail() {
    clearTimeout(this.timer);
    this.request?.abort();
  }

  use(timeline) {
    this.timeline = timeline;
    for (const listener of this.onTimeline) listener();
  }

  /** Scales the span around its middle, and moves it by a share of itself. */
  adjust(factor, shift = 0) {
    const span = this.to - this.from;
    const middle = this.from + span * (0.5 + shift);
    this.zoom(middle - (span * factor) / 2, middle + (span * factor) / 2);
  }

  spanAround(time) {
    return [Math.max(0, time - this.whole / 10), Math.min(this.whole, time + this.whole / 10)];
  }

  /** Makes one host stand out in every picture, or none for null. */
  select(host) {
    this.host = this.hosts.length > 1 && this.hosts.includes(host) ? host : null;
    this.state.set({ host: this.host });
    for (const listener of this.onHost) listener();
  }

  showClock(shows) {
    this.showsClock = shows;
    this.state.set({ axis: shows && "clock" });
    for (const listener of this.onZoom) listener();
  }

  reset() {
    this.zoom(0, this.whole);
  }

  /** Moves the cursor in every picture. With `until`, it shows a span that is being chosen. */
  point(time, until = time) {
    if (time === null) tooltip.hide();
    for (const listener of this.onPoint) listener(time, until);
  }
}

export const ZOOM_KEYS = {
  "+": (view) => view.adjust(0.5),
  "=": (view) => view.adjust(0.5),
  "-": (view) => view.adjust(2),
  0: (view) => view.reset(),
  PageUp: (view) => view.adjust(1, -0.25),
  PageDown: (view) => view.adjust(1, 0.25),
};

function hostChooser(job) {
  const { data, view } = job;
  if (data.hosts.length < 2) return null;
  const onchange = () => view.select(chooser.value);
  const chooser = el(
    "select",
    { id: job.id("host"), ariaLabel: "Node to pick out", onchange },
    el("option", { value: "" }, "All nodes"),
    data.hosts.map((host) => el("option", { value: host }, host)),
  );
  const page = el("span");
  const update = () => {
    chooser.value = view.host ?? "";
    chooser.classList.toggle("chosen", view.host !== null);
    const href = view.host && job.href("node", view.host);
    fill(page, href && link(href, "Its page"));
  };
  view.onHost.push(update);
  update();
  return [page, chooser];
}

export function zoomBar(job) {
  const { data, view } = job;
  const isNode = data.subject === "host";
  const whole = isNode ? "period" : data.subject;
  const button = (id, text, title, onclick) =>
    el("button", { id: job.id(id), title, ariaLabel: title, onclick: () => onclick(view) }, text);
  const range = el("output", { id: job.id("range") });
  const reset = button("zoom-reset", "Reset", `Show the whole ${whole}`, ZOOM_KEYS[0]);
  const clock = button("clock", "Clock", "Clock times on the axes", () =>
    view.showClock(!view.showsClock),
  );
  const update = () => {
    reset.disabled = view.to - view.from >= view.whole;
    clock.ariaPressed = view.showsClock;
    const offsets = reset.disabled
      ? `Whole ${whole}, ${duration(view.whole)}`
      : `${duration(view.from, true)} to ${duration(view.to, true)}`;
    fill(range, view.showsClock ? clockSpan(job, view.from, view.to) : offsets);
  };
  view.onZoom.push(update);
  update();
  return el(
    "div.zoom-bar",
    el("h2", "Over time"),
    range,
    el("span.buttons", hostChooser(job), !isNode && clock),
    el(
      "span.buttons",
      button("pan-left", "‹", "Earlier", ZOOM_KEYS.PageUp),
      button("pan-right", "›", "Later", ZOOM_KEYS.PageDown),
      button("zoom-out", "−", "Zoom out", ZOOM_KEYS["-"]),
      button("zoom-in", "+", "Zoom in", ZOOM_KEYS["+"]),
      reset,
    ),
  );
}
