// The time axis that all charts and heat maps share. Times are seconds from the job's start.

import { colour, drawText, freshContext, hatching, keepDrawn, tooltip } from "./canvas.js";
import { duration, el, fill, printable } from "./common.js";

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const UNKNOWN_CODE = 4095;
const DETAIL_DELAY = 250; // milliseconds
const TIME_STEPS = [
  0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200,
  10800, 21600, 43200, 86400, 172800, 604800, 2592000,
];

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

export function columnTitle(edges, column) {
  return `${duration(edges[column], true)} to ${duration(edges[column + 1], true)}`;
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
    gaps: host.gaps,
    cells: unpack(host.metrics[index], timeline.host_edges),
  }));
}

/** The span of time that a job's pictures show, and the values that they draw it from. */
export class TimeView {
  onZoom = [];
  onPoint = [];
  onTimeline = [];

  constructor(timeline, state, fetchDetail) {
    this.wholeTimeline = this.timeline = timeline;
    this.state = state;
    this.fetchDetail = fetchDetail;
    this.whole = timeline?.edges.at(-1) ?? 0;
    [this.from, this.to] = [0, this.whole];
    const [from, to] = [Number(state.get("from")), Number(state.get("to"))];
    if (timeline && from < to) this.zoom(from, to);
  }

  zoom(from, to) {
    const columns = this.wholeTimeline.edges.length;
    const narrowest = this.whole / Math.max(20, this.hasDetail() ? 20 * columns : columns / 2);
    const span = Math.min(this.whole, Math.max(to - from, narrowest));
    this.from = Math.min(Math.max(0, (from + to - span) / 2), this.whole - span);
    this.to = this.from + span;
    const inUrl = (time) => span < this.whole && Number(time.toFixed(3));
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

  reset() {
    this.zoom(0, this.whole);
  }

  /** Moves the cursor in every picture. With `until`, it shows a span that is being chosen. */
  point(time, until = time) {
    if (time === null) tooltip.hide();
    for (const listener of this.onPoint) listener(time, until);
  }
}

const ZOOM_KEYS = {
  "+": (view) => view.adjust(0.5),
  "=": (view) => view.adjust(0.5),
  "-": (view) => view.adjust(2),
  0: (view) => view.reset(),
  ArrowLeft: (view) => view.adjust(1, -0.25),
  ArrowRight: (view) => view.adjust(1, 0.25),
};

/** A canvas with time across. Subclasses give paint(context) and describe(time, y). */
export class TimePicture {
  constructor(job, label, height) {
    this.job = job;
    this.view = job.view;
    this.canvas = el("canvas", { role: "img", ariaLabel: label });
    this.cursor = el("div.cursor", { hidden: true });
    this.element = el("div.picture", { tabIndex: 0 }, this.canvas, this.cursor);
    this.element.style.height = `${height}px`;
    this.margin = 72;
    this.dragFrom = null;
    keepDrawn(this.canvas, () => this.draw());
    this.view.onZoom.push(() => this.draw());
    this.view.onPoint.push((time, until) => this.placeCursor(time, until));
    this.listen();
  }

  x(time) {
    return (
      this.box.left + (this.box.width * (time - this.view.from)) / (this.view.to - this.view.from)
    );
  }

  timeOf(event) {
    const x = event.clientX - this.canvas.getBoundingClientRect().left;
    const share = Math.min(1, Math.max(0, (x - this.box.left) / this.box.width));
    return this.view.from + share * (this.view.to - this.view.from);
  }

  listen() {
    const element = this.element;
    element.onpointerdown = (event) => {
      if (event.button) return;
      this.dragFrom = this.timeOf(event);
      element.setPointerCapture(event.pointerId);
      this.hover(event);
    };
    element.onpointermove = (event) => this.hover(event);
    element.onpointerup = (event) => {
      const ends = [this.dragFrom ?? this.timeOf(event), this.timeOf(event)].sort((a, b) => a - b);
      this.dragFrom = null;
      if (this.x(ends[1]) - this.x(ends[0]) > 6) this.view.zoom(...ends);
    };
    element.onpointercancel = () => {
      this.dragFrom = null;
      this.view.point(null);
    };
    // A finger leaves as it lifts, and what it tapped should stay.
    element.onpointerleave = (event) => event.pointerType === "touch" || this.view.point(null);
    element.ondblclick = () => this.view.reset();
    element.onkeydown = (event) => {
      if (!ZOOM_KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      ZOOM_KEYS[event.key](this.view);
    };
  }

  hover(event) {
    if (!this.box) return;
    const time = this.timeOf(event);
    this.view.point(time, this.dragFrom ?? time);
    const y = event.clientY - this.canvas.getBoundingClientRect().top;
    const { title, lines } = this.describe(time, y);
    const near = this.job.marks
      .filter((mark) => Math.abs(this.x(mark.at) - this.x(time)) < 5)
      .slice(0, 4);
    tooltip.show(event, title, [...lines, ...near.map((mark) => ["▼ mark", mark.text])]);
  }

  placeCursor(time, until) {
    this.cursor.hidden = time === null || !this.box;
    if (this.cursor.hidden) return;
    Object.assign(this.cursor.style, {
      left: `${this.x(Math.min(time, until))}px`,
      width: `${Math.abs(this.x(until) - this.x(time))}px`,
      top: `${this.box.top}px`,
      height: `${this.box.height}px`,
    });
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!width) return;
    const context = freshContext(this.canvas);
    const left = Math.min(this.margin, 0.4 * width);
    this.box = { left, top: 14, width: width - left - 8, height: height - 36 };
    this.paint(context);
    this.drawTimeAxis(context);
    this.drawMarks(context);
  }

  /** Hatches the times for which nothing is known. */
  hatch(context, from, to, top, height) {
    context.fillStyle = colour("card");
    context.fillRect(this.x(from), top, Math.max(1, this.x(to) - this.x(from)), height);
    context.fillStyle = hatching(context);
    context.fillRect(this.x(from), top, Math.max(1, this.x(to) - this.x(from)), height);
  }

  drawTimeAxis(context) {
    const { left, top, width, height } = this.box;
    const least = ((this.view.to - this.view.from) * 62) / width;
    const step = TIME_STEPS.find((seconds) => seconds >= least) ?? least;
    for (let i = Math.ceil(this.view.from / step); i * step <= this.view.to; i++) {
      const [x, label] = [this.x(i * step), i ? duration(i * step, true) : "0"];
      context.fillStyle = colour("hatch");
      context.fillRect(Math.round(x), top + height, 1, 4);
      if (x + context.measureText(label).width / 2 < left + width + 8)
        drawText(context, label, x, top + height + 14, "center");
    }
  }

  /** A mark's text is written where it fits before the next one. */
  drawMarks(context) {
    const { left, top, width, height } = this.box;
    const shown = this.job.marks.filter(
      ({ kind, at }) => kind === "text" && at >= this.view.from && at <= this.view.to,
    );
    context.lineWidth = 1;
    context.setLineDash([2, 3]);
    shown.forEach((mark, i) => {
      const x = Math.round(this.x(mark.at)) + 0.5;
      context.fillStyle = context.strokeStyle = colour("mark");
      context.fill(new Path2D(`M${x - 4} ${top - 8}h8l-4 6z`));
      if (shown.length <= 30) context.stroke(new Path2D(`M${x} ${top}v${height}`));
      const room = (i + 1 < shown.length ? this.x(shown[i + 1].at) : left + width) - x - 12;
      if (context.measureText(printable(mark.text)).width < room)
        drawText(context, mark.text, x + 7, top - 7, "left", "mark");
    });
  }
}

export function zoomBar(job) {
  const { view } = job;
  const button = (id, text, title, key) =>
    el(
      "button",
      { id: job.id(id), title, ariaLabel: title, onclick: () => ZOOM_KEYS[key](view) },
      text,
    );
  const range = el("output", { id: job.id("range") });
  const reset = button("zoom-reset", "Reset", "Show the whole job", "0");
  const update = () => {
    reset.disabled = view.to - view.from >= view.whole;
    fill(
      range,
      reset.disabled
        ? `Whole job, ${duration(view.whole)}`
        : `${duration(view.from, true)} to ${duration(view.to, true)}`,
    );
  };
  view.onZoom.push(update);
  update();
  return el(
    "div.zoom-bar",
    el("h2", "Over time"),
    el("span.hint", "Drag across any picture to zoom them all"),
    range,
    el(
      "span.buttons",
      button("pan-left", "‹", "Earlier", "ArrowLeft"),
      button("pan-right", "›", "Later", "ArrowRight"),
      button("zoom-out", "−", "Zoom out", "-"),
      button("zoom-in", "+", "Zoom in", "+"),
      reset,
    ),
  );
}
