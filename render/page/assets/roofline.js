// FLOP/s against arithmetic intensity. A ceiling is drawn if it was given to `jobstats report`, or
// else if `jobstats calibrate` measured it.

import {
  clipped,
  colour,
  drawText,
  freshContext,
  hasModifier,
  keepDrawn,
  tooltip,
} from "./canvas.js";
import { MOST_HOST_LINES, reservations, showsEachHost } from "./charts.js";
import { el, quantity } from "./common.js";
import { columnHeading, hostRows } from "./timeline.js";

const MOST_ROOFLINE_POINTS = 4000;

/** A point for each host and interval, or an even selection of them. */
function rooflinePoints(job) {
  const { data } = job;
  const { charts, hosts, host_edges: edges } = data.timeline;
  const metrics = ["flops", "memory_bandwidth"];
  if (!metrics.every((name) => charts.some((chart) => chart.metric === name)))
    return { points: [] };
  const points = [];
  const stride = Math.max(1, (hosts.length * (edges.length - 1)) / MOST_ROOFLINE_POINTS);
  const [flopRows, byteRows] = metrics.map((name) => hostRows(job, name, data.timeline));
  for (let n = 0; n * stride < hosts.length * (edges.length - 1); n++) {
    // Stepping by the golden ratio keeps the selection from falling into a few columns.
    const cell = Math.floor((n + (stride > 1 ? (n * 0.618034) % 1 : 0)) * stride);
    const [host, column] = [Math.floor(cell / (edges.length - 1)), cell % (edges.length - 1)];
    const [speed, traffic] = [flopRows[host]?.cells[column], byteRows[host]?.cells[column]];
    if (speed > 0 && traffic > 0)
      points.push({ host, column, speed, traffic, intensity: speed / traffic });
  }
  return { points, thinned: stride > 1 };
}

function ceilings(job) {
  const { data } = job;
  return {
    flops: data.peak_flops ?? data.measured_flops,
    bandwidth: data.peak_bandwidth ?? data.measured_bandwidth,
  };
}

/** Whole powers of ten around the values. */
function logAxis(values) {
  const logs = values.filter((value) => value > 0).map(Math.log10);
  const last = Math.ceil(Math.max(...logs) + 0.2);
  const first = Math.min(last - 2, Math.floor(Math.min(...logs) - 0.2));
  const stride = Math.ceil((last - first) / 6);
  const ticks = [];
  for (let power = first; power <= last; power += stride) ticks.push(10 ** power);
  const share = (value) => (Math.log10(value) - first) / (last - first);
  return { low: 10 ** first, high: 10 ** last, ticks, share };
}

class Roofline {
  constructor(job, points) {
    this.job = job;
    const { flops, bandwidth } = ceilings(this.job);
    this.points = points;
    this.across = logAxis([
      ...points.map((point) => point.intensity),
      flops && bandwidth && flops / bandwidth,
    ]);
    this.up = logAxis([...points.map((point) => point.speed), flops]);
    this.canvas = el("canvas");
    const ariaLabel = "Roofline. The arrow keys read its points.";
    const properties = { tabIndex: 0, role: "application", ariaLabel };
    this.element = el("div.picture.roofline", properties, this.canvas);
    this.element.onkeydown = (event) => this.press(event);
    this.element.onblur = () => this.job.view.point(null);
    this.element.onpointermove = this.element.onpointerdown = (event) => this.hover(event);
    this.element.onpointerleave = (event) =>
      event.pointerType === "touch" || this.job.view.point(null);
    keepDrawn(this.canvas, () => this.draw());
    this.job.view.onZoom.push(() => this.draw());
  }

  x(intensity) {
    return this.box.left + this.box.width * this.across.share(intensity);
  }

  y(speed) {
    return this.box.top + this.box.height * (1 - this.up.share(speed));
  }

  /** Those of the time that is zoomed to. */
  visible() {
    const edges = this.job.data.timeline.host_edges;
    return this.points.filter(
      ({ column }) => edges[column + 1] > this.job.view.from && edges[column] < this.job.view.to,
    );
  }

  draw() {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!width) return;
    const context = freshContext(this.canvas);
    this.box = { left: 92, top: 10, width: width - 112, height: height - 50 };
    this.drawAxes(context);
    clipped(context, this.box, () => {
      this.drawCeilings(context);
      context.globalAlpha = this.points.length > 500 ? 0.25 : 0.6;
      const inks = this.job.data.hosts
        .slice(0, showsEachHost(this.job) ? MOST_HOST_LINES : 1)
        .map((_, i) => colour(`series-${i}`));
      for (const point of this.visible()) {
        context.fillStyle = inks[point.host % inks.length];
        context.beginPath();
        context.arc(this.x(point.intensity), this.y(point.speed), 3.5, 0, 2 * Math.PI);
        context.fill();
      }
    });
  }

  drawAxes(context) {
    const { left, top, width, height } = this.box;
    for (const tick of this.up.ticks) {
      context.fillStyle = colour("line");
      context.fillRect(left, Math.round(this.y(tick)), width, 1);
      drawText(context, quantity(tick, "FLOP/s"), left - 8, this.y(tick), "right");
    }
    for (const tick of this.across.ticks) {
      context.fillStyle = colour("line");
      context.fillRect(Math.round(this.x(tick)), top, 1, height);
      drawText(context, quantity(tick, ""), this.x(tick), top + height + 13, "center");
    }
    drawText(
      context,
      "FLOP per byte of memory traffic",
      left + width / 2,
      top + height + 31,
      "center",
    );
  }

  drawCeilings(context) {
    const { flops, bandwidth } = ceilings(this.job);
    const { low, high } = this.across;
    const ridge = flops && bandwidth && flops / bandwidth;
    const segment = (from, to, speedAt) =>
      context.stroke(
        new Path2D(
          `M${this.x(from)} ${this.y(speedAt(from))}L${this.x(to)} ${this.y(speedAt(to))}`,
        ),
      );
    Object.assign(context, { strokeStyle: colour("text"), lineWidth: 1.5 });
    if (bandwidth) segment(low, ridge || high, (intensity) => intensity * bandwidth);
    if (flops) segment(ridge || low, high, () => flops);
  }

  hover(event) {
    const corner = this.canvas.getBoundingClientRect();
    const distance = (point) =>
      Math.hypot(
        corner.left + this.x(point.intensity) - event.clientX,
        corner.top + this.y(point.speed) - event.clientY,
      );
    const [point] = this.visible()
      .filter((one) => distance(one) < 20)
      .sort((a, b) => distance(a) - distance(b));
    if (!point) return this.job.view.point(null);
    this.show(event, point);
  }

  press(event) {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const points = this.visible();
    if (!step || hasModifier(event) || !points.length) return;
    event.preventDefault();
    const place = points.indexOf(this.shown);
    const point = points.at(place < 0 ? 0 : (place + step) % points.length);
    const { left, top } = this.canvas.getBoundingClientRect();
    this.show(
      { clientX: left + this.x(point.intensity), clientY: top + this.y(point.speed) },
      point,
    );
  }

  show(place, point) {
    const { hosts, timeline } = this.job.data;
    const { title, footer } = columnHeading(this.job, timeline.host_edges, point.column);
    const lines = [
      ["speed", quantity(point.speed, "FLOP/s")],
      ["memory traffic", quantity(point.traffic, "B/s")],
      ["intensity", quantity(point.intensity, "FLOP/B")],
    ];
    this.shown = point;
    tooltip.show(place, { title: `${hosts[point.host]}, ${title}`, lines, footer });
  }
}

function ceilingsNote(job) {
  const { data } = job;
  const sentence = (flops, bandwidth, origin) => {
    const peaks = [flops && quantity(flops, "FLOP/s"), bandwidth && quantity(bandwidth, "B/s")];
    const text = peaks.filter(Boolean).join(" and ");
    return text && `The ceiling is ${text} a node, ${origin}. `;
  };
  const text =
    sentence(data.peak_flops, data.peak_bandwidth, "as given by whoever made this report") +
    sentence(
      !data.peak_flops && data.measured_flops,
      !data.peak_bandwidth && data.measured_bandwidth,
      "as jobstats calibrate measured it. Its FLOP/s are those of the job's cores, in double precision",
    );
  if (text) return text;
  return [
    "No ceiling is drawn, because these nodes had not been measured with ",
    el("code", "jobstats calibrate"),
    ". To add one, give ",
    el("code", "--peak-flops"),
    " and ",
    el("code", "--peak-bandwidth"),
    " to ",
    el("code", "jobstats report"),
    ".",
  ];
}

export function rooflineCard(job) {
  const { data } = job;
  const { points, thinned } = rooflinePoints(job);
  const figures = ["flops", "memory_bandwidth"].map((name) => [
    data.definitions[name].label,
    data.metrics[name],
  ]);
  if (!points.length) {
    const why =
      figures.find(([, figure]) => figure.reason)?.[1].reason ??
      "no FLOPs or no memory traffic were counted";
    return el("p.hint", { id: job.id("no-roofline") }, `There is no roofline: ${why}.`);
  }
  return el(
    "figure.card",
    { id: job.id("roofline") },
    el(
      "figcaption",
      el("h3", "Roofline"),
      el(
        "span.hint",
        `A point is one node in one interval${thinned ? "; a selection is shown" : ""}`,
      ),
    ),
    new Roofline(job, points).element,
    el("p.hint", ceilingsNote(job)),
    figures.map(([label, figure]) =>
      reservations(job, figure).map((text) => el("p.hint", `${label}: ${text}.`)),
    ),
  );
}
