// The time axis that all charts and heat maps share. Times are seconds from the job's start.
"use strict";

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
const UNKNOWN_CODE = 4095;
const TIME_STEPS = [
  0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200,
  10800, 21600, 43200, 86400, 172800, 604800, 2592000,
];

/** Reads a row as render/page/timeline.c packs it. NaN is unknown. */
function unpack(packed, edges) {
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

function columnAt(edges, time) {
  const after = edges.findIndex((edge) => edge > time);
  return after < 0 ? edges.length - 2 : Math.max(0, after - 1);
}

function columnTitle(edges, column) {
  return `${duration(edges[column], true)} to ${duration(edges[column + 1], true)}`;
}

function meanOverTime(cells, edges) {
  let [sum, known] = [0, 0];
  cells.forEach((value, i) => {
    if (Number.isNaN(value)) return;
    sum += value * (edges[i + 1] - edges[i]);
    known += edges[i + 1] - edges[i];
  });
  return sum / known;
}

/** Every host's row of one chart. */
function hostRows(chartIndex) {
  const { hosts, host_edges: edges } = data.timeline;
  return hosts.map((host, i) => ({
    name: data.hosts[i],
    gaps: host.gaps,
    cells: unpack(host.metrics[chartIndex], edges),
  }));
}

const view = {
  whole: data.timeline?.edges.at(-1) ?? 0,
  from: 0,
  to: data.timeline?.edges.at(-1) ?? 0,
  onZoom: [],
  onPoint: [],

  zoom(from, to) {
    const narrowest = this.whole / Math.max(20, data.timeline.edges.length / 2);
    const span = Math.min(this.whole, Math.max(to - from, narrowest));
    this.from = Math.min(Math.max(0, (from + to - span) / 2), this.whole - span);
    this.to = this.from + span;
    this.onZoom.forEach((listener) => listener());
    this.point(null);
  },

  /** Scales the span around its middle, and moves it by a share of itself. */
  adjust(factor, shift = 0) {
    const span = this.to - this.from;
    const middle = this.from + span * (0.5 + shift);
    this.zoom(middle - (span * factor) / 2, middle + (span * factor) / 2);
  },

  reset() {
    this.zoom(0, this.whole);
  },

  /** Moves the cursor in every picture. With `until`, it shows a span that is being chosen. */
  point(time, until = time) {
    if (time === null) tooltip.hide();
    this.onPoint.forEach((listener) => listener(time, until));
  },
};

const marks = data.marks
  .map((mark) => ({ ...mark, at: Math.max(0, mark.time - data.start) }))
  .sort((a, b) => a.at - b.at);

const ZOOM_KEYS = {
  "+": () => view.adjust(0.5),
  "=": () => view.adjust(0.5),
  "-": () => view.adjust(2),
  0: () => view.reset(),
  ArrowLeft: () => view.adjust(1, -0.25),
  ArrowRight: () => view.adjust(1, 0.25),
};

/** A canvas with time across. Subclasses give paint(context) and describe(time, y). */
class TimePicture {
  constructor(label, height) {
    this.canvas = el("canvas", { role: "img", ariaLabel: label });
    this.cursor = el("div.cursor", { hidden: true });
    this.element = el("div.picture", { tabIndex: 0 }, this.canvas, this.cursor);
    this.element.style.height = `${height}px`;
    this.margin = 72;
    this.dragFrom = null;
    keepDrawn(this.canvas, () => this.draw());
    view.onZoom.push(() => this.draw());
    view.onPoint.push((time, until) => this.placeCursor(time, until));
    this.listen();
  }

  x(time) {
    return this.box.left + (this.box.width * (time - view.from)) / (view.to - view.from);
  }

  timeOf(event) {
    const x = event.clientX - this.canvas.getBoundingClientRect().left;
    const share = Math.min(1, Math.max(0, (x - this.box.left) / this.box.width));
    return view.from + share * (view.to - view.from);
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
      if (this.x(ends[1]) - this.x(ends[0]) > 6) view.zoom(...ends);
    };
    element.onpointercancel = () => {
      this.dragFrom = null;
      view.point(null);
    };
    // A finger leaves as it lifts, and what it tapped should stay.
    element.onpointerleave = (event) => event.pointerType === "touch" || view.point(null);
    element.ondblclick = () => view.reset();
    element.onkeydown = (event) => {
      if (!ZOOM_KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      ZOOM_KEYS[event.key]();
    };
  }

  hover(event) {
    if (!this.box) return;
    const time = this.timeOf(event);
    view.point(time, this.dragFrom ?? time);
    const y = event.clientY - this.canvas.getBoundingClientRect().top;
    const { title, lines } = this.describe(time, y);
    const near = marks.filter((mark) => Math.abs(this.x(mark.at) - this.x(time)) < 5).slice(0, 4);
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
    const least = ((view.to - view.from) * 62) / width;
    const step = TIME_STEPS.find((seconds) => seconds >= least) ?? least;
    for (let i = Math.ceil(view.from / step); i * step <= view.to; i++) {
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
    const shown = marks.filter(
      ({ kind, at }) => kind === "text" && at >= view.from && at <= view.to,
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

function zoomBar() {
  const button = (id, text, title, onclick) =>
    el("button", { id, title, ariaLabel: title, onclick }, text);
  const range = el("output", { id: "range" });
  const reset = button("zoom-reset", "Reset", "Show the whole job", () => view.reset());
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
      button("pan-left", "‹", "Earlier", ZOOM_KEYS.ArrowLeft),
      button("pan-right", "›", "Later", ZOOM_KEYS.ArrowRight),
      button("zoom-out", "−", "Zoom out", ZOOM_KEYS["-"]),
      button("zoom-in", "+", "Zoom in", ZOOM_KEYS["+"]),
      reset,
    ),
  );
}
