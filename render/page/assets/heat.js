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
import { TimePicture } from "./picture.js";
import { columnAt, columnHeading, hostRows, meanOverTime, outliers, unpack } from "./timeline.js";

const TALLEST_HEAT_MAP = 420;
const PINNED_ROW = 18; // pixels
const PINNED_GAP = 8;

class HeatMap extends TimePicture {
  constructor(job, label) {
    super(job, label, 100);
    this.key = el("p.legend");
    this.ramp = "ramp";
  }

  /**
   * Rows have a name, a host, cells and gaps. Where they are too thin for all to be named, those
   * in `worst` and the selected host's are repeated above the rest.
   */
  show(rows, edges, unit, worst = []) {
    Object.assign(this, { edges, unit, worst });
    this.axis = valueAxis(
      rows.map((row) => row.cells),
      unit,
      10,
    );
    this.margin = Math.max(72, 12 + 7 * extent([rows.map((row) => row.name.length)])[1]);
    const height = Math.min(TALLEST_HEAT_MAP, 20 * rows.length, Math.max(256, rows.length / 2));
    const names = height / rows.length < 15 ? [...new Set([...worst, this.view.host])] : [];
    const pinned = names.flatMap((name) => rows.filter((row) => row.name === name));
    const above = pinned.length && pinned.length * PINNED_ROW + PINNED_GAP;
    this.element.style.height = `${above + height + 36}px`;

    // A row that is thinner than a pixel would vanish, so neighbours share a stripe.
    const size = Math.ceil(rows.length / height);
    const pitch = height / Math.ceil(rows.length / size);
    const stripe = (members, y, tall, isNamed) => ({
      members,
      y,
      tall,
      isNamed,
      cells: meanOfRows(members),
    });
    this.stripes = pinned.map((row, i) => stripe([row], i * PINNED_ROW, PINNED_ROW, true));
    for (let i = 0; i * size < rows.length; i++) {
      const members = rows.slice(i * size, (i + 1) * size);
      this.stripes.push(stripe(members, above + i * pitch, pitch, i % Math.ceil(15 / pitch) === 0));
    }
    fill(
      this.key,
      el(
        "span",
        tickLabel(this.axis.ticks[0], unit),
        el(`i.ramp.${this.ramp}`),
        quantity(this.axis.ticks.at(-1), unit),
      ),
      el("span", el("i.swatch.hatched"), "no data"),
      worst.length > 0 &&
        el(
          "span.outlying",
          pinned.length
            ? "Those that stand out are repeated on top."
            : "Red names stand out from the rest.",
        ),
      size > 1 &&
        el("span.hint", `Each stripe is the mean of ${size} rows. Point at one to see them.`),
    );
    this.draw();
  }

  paint(context) {
    const { left, top, height } = this.box;
    const snap = (pixels) => Math.round(pixels * devicePixelRatio) / devicePixelRatio;
    const xs = this.edges.map((edge) => snap(this.x(edge)));
    const [palette, unknown, card] = [heatPalette(this.ramp), hatching(context), colour("card")];
    clipped(context, this.box, () => {
      for (const { members, cells, y, tall } of this.stripes) {
        const box = (style, from, to) => {
          context.fillStyle = style;
          context.fillRect(
            from,
            snap(top + y),
            to - from,
            snap(top + y + tall) - snap(top + y) - (tall >= 8),
          );
        };
        cells.forEach((value, i) =>
          box(Number.isNaN(value) ? unknown : palette(this.axis.share(value)), xs[i], xs[i + 1]),
        );
        // A short gap may lie inside a wide column.
        for (const [from, to] of members.length === 1 ? members[0].gaps : [])
          for (const style of [card, unknown]) box(style, this.x(from), this.x(to));
      }
    });
    clipped(context, { left: 0, top: 0, width: left, height: height + 20 }, () => {
      const { font } = context;
      for (const { members, y, tall } of this.stripes.filter(({ isNamed }) => isNamed)) {
        const { name } = members[0];
        const isSelected = tall >= 15 && name === this.view.host;
        const ink = tall >= 15 && this.worst.includes(name) ? "bad" : isSelected ? "text" : "faint";
        context.font = ink === "faint" ? font : `bold ${font}`;
        drawText(
          context,
          isSelected ? `▸ ${name}` : name,
          left - 8,
          top + y + tall / 2,
          "right",
          ink,
        );
      }
    });
  }

  rowMiddles() {
    return this.stripes.map(({ y, tall }) => this.box.top + y + tall / 2);
  }

  describe(time, y) {
    const { members } =
      this.stripes.findLast((one) => this.box.top + one.y <= y) ?? this.stripes[0];
    const column = columnAt(this.edges, time);
    const line = ({ name, cells, gaps }) => {
      const inGap = gaps.some(([from, to]) => from < time && time < to);
      return [
        name,
        inGap || Number.isNaN(cells[column]) ? "no data" : quantity(cells[column], this.unit),
      ];
    };
    const { host } = members.find(({ name }) => this.worst.includes(name)) ?? members[0];
    return {
      ...columnHeading(this.job, this.edges, column),
      lines: members.slice(0, 12).map(line),
      host,
    };
  }
}

/** What a job should keep busy is calm when it is, and loud when it is idle. */
function rampFor({ data }, metric) {
  const shouldBeBusy = [data.words.cpu_metric, "gpu_usage"].includes(metric);
  return shouldBeBusy && data.subject !== "host" ? "usage-ramp" : "ramp";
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
  const leads = (chart) => chart.metric === data.words.cpu_metric;
  const choices = [...charts]
    .sort((a, b) => leads(b) - leads(a))
    .flatMap((chart) => (chart.mean ? [[chart.metric, data.definitions[chart.metric].label]] : []));
  if (data.hosts.length < 2 || !choices.length) return null;
  const map = new HeatMap(job, "Nodes over time");
  const badges = el("span");
  const update = () => {
    const [name, edges] = [metric.value, view.timeline.host_edges];
    const rows = hostRows(job, name);
    for (const row of rows) row.rank = order.value * meanOverTime(row.cells, edges);
    if (order.value !== "0")
      rows.sort((a, b) => Number.isNaN(a.rank) - Number.isNaN(b.rank) || a.rank - b.rank);
    map.ramp = rampFor(job, name);
    fill(badges, reservationBadges(job, data.metrics[name]));
    map.show(rows, edges, data.definitions[name].unit, outliers(job, name));
  };
  const metric = chooser(job, "heat-metric", "Metric", choices, update);
  const orders = [
    [0, "by name"],
    [1, "lowest first"],
    [-1, "highest first"],
  ];
  const order = chooser(job, "heat-order", "Order", orders, update);
  view.onHost.push(update);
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

/** The hosts whose cores a timeline has. If it has only some, the worst come first. */
function hostsWithCores({ data }, timeline) {
  const all = timeline.chosen_hosts ?? timeline.hosts.map(({ cores }, index) => ({ cores, index }));
  return all
    .filter(({ cores }) => cores?.some(([, packed]) => packed))
    .map(({ cores, index }) => ({
      cores,
      name: data.hosts[index],
      gaps: timeline.hosts[index].gaps,
    }));
}

function coreRows(host, prefix, timeline) {
  return host.cores.map(([core, packed]) => ({
    name: `${prefix}cpu ${core}`,
    host: host.name,
    gaps: host.gaps,
    cells: unpack(packed, timeline.core_edges),
  }));
}

export function coreHeatMap(job) {
  const { data, view } = job;
  const hosts = hostsWithCores(job, data.timeline);
  if (!hosts.length) return null;
  const worst = outliers(job, "cpu_usage");
  const rank = ({ name }) => (worst.includes(name) ? worst.indexOf(name) : worst.length);
  for (const host of hosts)
    host.usage = meanOverTime(
      meanOfRows(coreRows(host, "", data.timeline)),
      data.timeline.core_edges,
    );
  const ranked = [...hosts].sort((a, b) => rank(a) - rank(b));
  const nCores = hosts.reduce((sum, host) => sum + host.cores.length, 0);
  const showsAll = hosts.length > 1 && nCores <= TALLEST_HEAT_MAP && !data.timeline.chosen_hosts;

  const busy = hosts.reduce((sum, host) => sum + host.usage * host.cores.length, 0) / nCores;
  const own = data.metrics.cpu_usage;
  const crowded = hosts.length === own.hosts && !data.quality.gaps && busy > own.value + 0.2;

  const map = new HeatMap(job, "Cores over time");
  map.ramp = rampFor(job, "cpu_usage");
  const choice = el(
    "select",
    { id: job.id("core-host"), ariaLabel: "Node", onchange: () => view.select(choice.value) },
    showsAll && el("option", { value: "" }, "all nodes"),
    ranked.map(({ name, usage }) =>
      el("option", { value: name }, `${name} (${quantity(usage, "ratio")})`),
    ),
  );
  const leftOut = el("p.hint");
  const update = () => {
    const isKept = hosts.some(({ name }) => name === view.host);
    choice.value = isKept ? view.host : showsAll ? "" : ranked[0].name;
    const chosenOf = (all) => all.filter(({ name }) => !choice.value || name === choice.value);
    const isInDetail = chosenOf(hostsWithCores(job, view.timeline)).length > 0;
    const timeline = isInDetail ? view.timeline : data.timeline;
    const rows = chosenOf(hostsWithCores(job, timeline)).flatMap((host) =>
      coreRows(host, choice.value ? "" : `${host.name} `, timeline),
    );
    map.show(rows, timeline.core_edges, "ratio");
    const other = view.host && !isKept ? view.host : null;
    fill(
      leftOut,
      data.timeline.chosen_hosts && [
        `This page holds the cores of ${hosts.length} of the ${data.hosts.length} nodes: any that `,
        `stand out, and some usual ones. For ${other ?? "any other"}: `,
        el(
          "code",
          `jobstats plot ${data.job} cpu_usage --by core --heat --host ${other ?? "HOST"}`,
        ),
      ],
    );
  };
  view.onTimeline.push(update);
  view.onHost.push(update);
  update();
  return el(
    "figure.card",
    { id: job.id("core-map") },
    el(
      "figcaption",
      el("h3", "CPU usage of each core"),
      data.subject !== "host" && el("span.hint", "with anything else that ran on it"),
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
    leftOut,
  );
}
