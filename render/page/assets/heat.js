// Heat maps with time across: a row a host, or a row a core.

import {
  clipped,
  colour,
  drawText,
  extent,
  hatching,
  heatPalette,
  tickLabel,
  valueAxis,
} from "./canvas.js";
import { reservationBadges } from "./charts.js";
import { el, fill, quantity } from "./common.js";
import { columnAt, columnTitle, hostRows, meanOverTime, TimePicture, unpack } from "./timeline.js";

const TALLEST_HEAT_MAP = 420;

class HeatMap extends TimePicture {
  constructor(job, label) {
    super(job, label, 100);
    this.key = el("p.legend");
  }

  /** Rows have a name, cells and gaps. */
  show(rows, edges, unit) {
    this.edges = edges;
    this.rows = rows;
    this.unit = unit;
    this.axis = valueAxis(
      rows.map((row) => row.cells),
      unit,
      10,
    );
    this.margin = Math.max(72, 12 + 7 * extent([rows.map((row) => row.name.length)])[1]);
    const height = Math.min(TALLEST_HEAT_MAP, 20 * rows.length, Math.max(256, rows.length));
    this.element.style.height = `${height + 36}px`;

    // A row that is thinner than a pixel would vanish, so neighbours share a stripe.
    const size = Math.ceil(rows.length / TALLEST_HEAT_MAP);
    this.stripes = [];
    for (let i = 0; i < rows.length; i += size) this.stripes.push(rows.slice(i, i + size));
    this.means = this.stripes.map((stripe) => meanOfRows(stripe));
    fill(
      this.key,
      el(
        "span",
        tickLabel(this.axis.ticks[0], unit),
        el("i.ramp"),
        quantity(this.axis.ticks.at(-1), unit),
      ),
      el("span", el("i.swatch.hatched"), "no data"),
      size > 1 &&
        el("span.hint", `Each stripe is the mean of ${size} rows. Point at one to see them.`),
    );
    this.draw();
  }

  paint(context) {
    const { left, top, height } = this.box;
    const snap = (pixels) => Math.round(pixels * devicePixelRatio) / devicePixelRatio;
    const pitch = height / this.stripes.length;
    const xs = this.edges.map((edge) => snap(this.x(edge)));
    const [palette, unknown, card] = [heatPalette(), hatching(context), colour("card")];
    clipped(context, this.box, () =>
      this.stripes.forEach((stripe, row) => {
        const y = snap(top + row * pitch);
        const tall = snap(top + (row + 1) * pitch) - y - (pitch >= 8 ? 1 : 0);
        const box = (style, from, to) => {
          context.fillStyle = style;
          context.fillRect(from, y, to - from, tall);
        };
        this.means[row].forEach((value, i) =>
          box(Number.isNaN(value) ? unknown : palette(this.axis.share(value)), xs[i], xs[i + 1]),
        );
        // A short gap may lie inside a wide column.
        for (const [from, to] of stripe.length === 1 ? stripe[0].gaps : [])
          for (const style of [card, unknown]) box(style, this.x(from), this.x(to));
      }),
    );
    clipped(context, { left: 0, top: 0, width: left, height: height + 20 }, () => {
      for (let row = 0; row < this.stripes.length; row += Math.ceil(15 / pitch))
        drawText(context, this.stripes[row][0].name, left - 8, top + (row + 0.5) * pitch, "right");
    });
  }

  describe(time, y) {
    const count = this.stripes.length;
    const row = Math.floor((count * (y - this.box.top)) / this.box.height);
    const column = columnAt(this.edges, time);
    const line = ({ name, cells, gaps }) => {
      const inGap = gaps.some(([from, to]) => from < time && time < to);
      return [
        name,
        inGap || Number.isNaN(cells[column]) ? "no data" : quantity(cells[column], this.unit),
      ];
    };
    const stripe = this.stripes[Math.min(count - 1, Math.max(0, row))];
    return { title: columnTitle(this.edges, column), lines: stripe.slice(0, 12).map(line) };
  }
}

function meanOfRows(rows) {
  return rows[0].cells.map((_, i) => {
    const known = rows.map((row) => row.cells[i]).filter((value) => !Number.isNaN(value));
    return known.reduce((sum, value) => sum + value, 0) / known.length;
  });
}

/** Choices are pairs of a value and its label. The one that is made is kept in the URL. */
function chooser(job, name, label, choices, update) {
  const chosen = job.state.get(name);
  const options = choices.map(([value, text]) =>
    el("option", { value, selected: String(value) === chosen }, text),
  );
  const onchange = ({ target }) => {
    job.state.set({ [name]: target.selectedIndex > 0 && target.value });
    update();
  };
  return el("select", { id: job.id(name), ariaLabel: label, onchange }, options);
}

export function hostHeatMap(job) {
  const { data, view } = job;
  const { charts } = data.timeline;
  const choices = charts.flatMap((chart) =>
    chart.mean ? [[chart.metric, data.definitions[chart.metric].label]] : [],
  );
  if (data.hosts.length < 2 || !choices.length) return null;
  const map = new HeatMap(job, "Nodes over time");
  const badges = el("span");
  const update = () => {
    const [name, edges] = [metric.value, view.timeline.host_edges];
    const rows = hostRows(job, name);
    for (const row of rows) row.rank = order.value * meanOverTime(row.cells, edges);
    if (order.value !== "0")
      rows.sort((a, b) => Number.isNaN(a.rank) - Number.isNaN(b.rank) || a.rank - b.rank);
    fill(badges, reservationBadges(job, data.metrics[name]));
    map.show(rows, edges, data.definitions[name].unit);
  };
  const metric = chooser(job, "heat-metric", "Metric", choices, update);
  const orders = [
    [0, "by name"],
    [1, "lowest first"],
    [-1, "highest first"],
  ];
  const order = chooser(job, "heat-order", "Order", orders, update);
  view.onTimeline.push(update);
  update();
  return el(
    "figure.card",
    { id: job.id("host-map") },
    el("figcaption", el("h3", "Each node"), badges, el("span.buttons", metric, order)),
    map.element,
    map.key,
  );
}

export function coreHeatMap(job) {
  const { data, view } = job;
  const hosts = data.timeline.hosts
    .map((host, index) => ({ ...host, index, name: data.hosts[index] }))
    .filter((host) => host.cores?.some(([, packed]) => packed));
  if (!hosts.length) return null;
  const rowsOf = (host, prefix, timeline) =>
    timeline.hosts[host.index].cores.map(([core, packed]) => ({
      name: `${prefix}cpu ${core}`,
      gaps: host.gaps,
      cells: unpack(packed, timeline.core_edges),
    }));
  const usage = (host) =>
    meanOverTime(meanOfRows(rowsOf(host, "", data.timeline)), data.timeline.core_edges);
  const choices = hosts.map((host) => [
    host.name,
    `${host.name} (${quantity(usage(host), "ratio")})`,
  ]);
  const nCores = hosts.reduce((sum, host) => sum + host.cores.length, 0);
  if (hosts.length > 1 && nCores <= TALLEST_HEAT_MAP) choices.unshift(["all", "all nodes"]);

  const busy = hosts.reduce((sum, host) => sum + usage(host) * host.cores.length, 0) / nCores;
  const own = data.metrics.cpu_usage;
  const crowded = hosts.length === own.hosts && !data.quality.gaps && busy > own.value + 0.2;

  const map = new HeatMap(job, "Cores over time");
  const update = () => {
    const chosen = hosts.filter((host) => ["all", host.name].includes(choice.value));
    const isInDetail = chosen.every((host) => view.timeline.hosts[host.index]?.cores?.length);
    const timeline = isInDetail ? view.timeline : data.timeline;
    const prefix = (host) => (chosen.length > 1 ? `${host.name} ` : "");
    const rows = chosen.flatMap((host) => rowsOf(host, prefix(host), timeline));
    map.show(rows, timeline.core_edges, "ratio");
  };
  const choice = chooser(job, "core-host", "Node", choices, update);
  view.onTimeline.push(update);
  update();
  return el(
    "figure.card",
    { id: job.id("core-map") },
    el(
      "figcaption",
      el("h3", "CPU usage of each core"),
      el("span.hint", "with anything else that ran on it"),
      data.hosts.length > 1 && el("span.buttons", choice),
    ),
    map.element,
    map.key,
    crowded &&
      el(
        "p.caution",
        `These cores were ${quantity(busy, "ratio")} busy, and the job's own share was ` +
          `${quantity(own.value, "ratio")}: other processes ran on them too.`,
      ),
    hosts.length < own.hosts &&
      el(
        "p.hint",
        `This page holds the cores of ${hosts.length} of the ${data.hosts.length} nodes, from the ` +
          "idlest to the busiest. For any other: ",
        el("code", "jobstats plot JOB cpu_usage --by core --heat --host HOST"),
      ),
  );
}
