// A canvas with time across, and how the mouse, a finger and the keys read it.

import {
  colour,
  drawText,
  freshContext,
  hasModifier,
  hatching,
  keepDrawn,
  tooltip,
} from "./canvas.js";
import { duration, el, printable } from "./common.js";
import { clockTime, columnAt, ZOOM_KEYS } from "./timeline.js";

const TIME_STEPS = [
  0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200,
  10800, 21600, 43200, 86400, 172800, 604800, 2592000,
];
const SHORTEST_DRAG = 6; // pixels

/**
 * Subclasses give paint(context), `edges`, and describe(time, y), which is a tooltip and the host
 * that a click there would select. Those with rows also give rowMiddles().
 */
export class TimePicture {
  constructor(job, label, height) {
    this.job = job;
    this.view = job.view;
    this.canvas = el("canvas");
    this.cursor = el("div.cursor", { hidden: true });
    const ariaLabel = `${label}. The arrow keys read its values.`;
    const properties = { tabIndex: 0, role: "application", ariaLabel };
    this.element = el("div.picture", properties, this.canvas, this.cursor);
    this.element.style.height = `${height}px`;
    this.margin = 72;
    this.dragFrom = null;
    this.row = 0;
    this.time = null; // of the cursor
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
    const leave = () => {
      this.dragFrom = null;
      this.view.point(null);
    };
    element.onpointerdown = (event) => {
      if (event.button || !this.box) return;
      this.dragFrom = this.timeOf(event);
      element.setPointerCapture(event.pointerId);
      this.hover(event);
    };
    element.onpointermove = (event) => this.box && this.hover(event);
    element.onpointerup = (event) => {
      if (this.dragFrom === null) return;
      const ends = [this.dragFrom, this.timeOf(event)].sort((a, b) => a - b);
      this.dragFrom = null;
      if (this.x(ends[1]) - this.x(ends[0]) > SHORTEST_DRAG) this.view.zoom(...ends);
      else this.choose(this.hover(event));
    };
    element.onpointercancel = leave;
    // A finger leaves as it lifts, and what it tapped should stay.
    element.onpointerleave = (event) => event.pointerType === "touch" || leave();
    element.ondblclick = () => this.view.reset();
    element.onblur = () => this.isReadByKeys && leave();
    element.onkeydown = (event) => {
      if (this.box && !hasModifier(event) && this.press(event)) event.preventDefault();
    };
  }

  choose({ host }) {
    if (host) this.view.select(host);
  }

  /** Gives whether the key was for it. */
  press({ key, shiftKey }) {
    const across = { ArrowLeft: -1, ArrowRight: 1 }[key];
    const down = { ArrowUp: -1, ArrowDown: 1 }[key];
    if (ZOOM_KEYS[key]) ZOOM_KEYS[key](this.view);
    else if (across) this.readAt(this.step(across * (shiftKey ? 10 : 1)));
    else if (key === "Home") this.readAt(this.view.from);
    else if (key === "End") this.readAt(this.view.to - 1e-6);
    else if (down) this.readAt(this.step(0), this.time === null ? 0 : down);
    else if (key === "Enter") this.choose(this.readAt(this.step(0)));
    else return false;
    return true;
  }

  /** The middle of a column that is so many from the cursor's. The view follows it. */
  step(columns) {
    const { edges, view } = this;
    const from = columnAt(edges, this.time ?? view.from);
    const column = Math.min(
      edges.length - 2,
      Math.max(0, from + (this.time === null ? 0 : columns)),
    );
    const middle = (edges[column] + edges[column + 1]) / 2;
    if (edges[column + 1] <= view.from || edges[column] >= view.to)
      view.zoom(middle - (view.to - view.from) / 2, middle + (view.to - view.from) / 2);
    return Math.min(view.to, Math.max(view.from, middle));
  }

  readAt(time, rowsDown = 0) {
    const rows = this.rowMiddles(time);
    this.row = Math.min(rows.length - 1, Math.max(0, this.row + rowsDown));
    const { left, top } = this.canvas.getBoundingClientRect();
    const described = this.showTooltip(
      { clientX: left + this.x(time), clientY: top + rows[this.row] },
      time,
      rows[this.row],
    );
    this.isReadByKeys = true;
    return described;
  }

  hover(event) {
    this.isReadByKeys = false;
    const y = event.clientY - this.canvas.getBoundingClientRect().top;
    return this.showTooltip(event, this.timeOf(event), y);
  }

  showTooltip(place, time, y) {
    this.view.point(time, this.dragFrom ?? time);
    const described = this.describe(time, y);
    const column = columnAt(this.edges, time);
    const isNear = ({ at }) =>
      Math.abs(this.x(at) - this.x(time)) < 5 ||
      (!place.pointerType && at >= this.edges[column] && at < this.edges[column + 1]);
    const marks = this.job.marks.filter(isNear).slice(0, 4);
    const lines = marks.map((mark) => [
      mark.kind === "finding" ? "▼ finding" : "▼ mark",
      mark.text,
    ]);
    tooltip.show(place, { ...described, lines: [...described.lines, ...lines] }, () =>
      this.view.point(null),
    );
    return described;
  }

  placeCursor(time, until) {
    this.time = time;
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

  /** Pairs of a time and its label. On the clock they fall on round local times. */
  ticks() {
    const { from, to, showsClock } = this.view;
    const { start } = this.job.data;
    const least = ((to - from) * 62) / this.box.width;
    const step = TIME_STEPS.find((seconds) => seconds >= least) ?? least;
    const onClock = showsClock && step >= 1;
    const zone = (time) => -60 * new Date(1000 * (start + time)).getTimezoneOffset();
    const shift = onClock ? start + zone(from) : 0;
    const ticks = [];
    for (let i = Math.ceil((from + shift) / step); i * step - shift <= to; i++) {
      let time = i * step - shift;
      if (onClock && step > 3600) time -= zone(time) - zone(from); // summer time may start or end
      const [date, clock] = clockTime(this.job, time + 0.001).split(" ");
      const shown = clock === "00:00:00" ? date.slice(5) : clock.slice(0, step < 60 ? 8 : 5);
      ticks.push([time, onClock ? shown : i ? duration(time, true) : "0"]);
    }
    return ticks;
  }

  drawTimeAxis(context) {
    const { left, top, width, height } = this.box;
    for (const [time, label] of this.ticks()) {
      const x = this.x(time);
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
      ({ kind, at }) =>
        ["text", "finding"].includes(kind) && at >= this.view.from && at <= this.view.to,
    );
    context.lineWidth = 1;
    context.setLineDash([2, 3]);
    shown.forEach((mark, i) => {
      const x = Math.round(this.x(mark.at)) + 0.5;
      const ink = mark.kind === "finding" ? "bad" : "mark";
      context.fillStyle = context.strokeStyle = colour(ink);
      context.fill(new Path2D(`M${x - 4} ${top - 8}h8l-4 6z`));
      if (shown.length <= 30) context.stroke(new Path2D(`M${x} ${top}v${height}`));
      const needed = context.measureText(printable(mark.text)).width + 12;
      if (needed < (i + 1 < shown.length ? this.x(shown[i + 1].at) : left + width) - x)
        drawText(context, mark.text, x + 7, top - 7, "left", ink);
      else if (!i && needed < x - left) drawText(context, mark.text, x - 7, top - 7, "right", ink);
    });
  }
}
