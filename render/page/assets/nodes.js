// The machine's nodes, as `jobstats nodes` gives them.

import {
  dateTime,
  duration,
  el,
  link,
  meter,
  percentText,
  plural,
  printable,
  refill,
  tile,
} from "./common.js";
import { asSentence, portalLinks } from "./service.js";
import { roving } from "./usage.js";

const MOST_NODES_LISTED = 6;
const COMPARING_PAUSE = 900; // seconds

function slowSince(node) {
  return node.slow_since ? `since ${dateTime(node.slow_since).slice(0, 10)}` : "";
}

export function nodeText(node) {
  if (node.silent)
    return node.last_sample
      ? `No sample for ${duration(node.as_of - node.last_sample)}`
      : "No sample is left";
  const parts = [
    node.slow && `Slow ${slowSince(node)}`,
    node.jobs.length ? plural(node.jobs.length, "job") : "No jobs",
    node.jobs.length > 0 && node.cpus && `${node.allocated_cpus ?? "?"} of ${node.cpus} CPUs held`,
    node.jobs.length > 0 &&
      Number.isFinite(node.cpu_usage) &&
      `usage ${percentText(node.cpu_usage)}`,
    Number.isFinite(node.gpu_usage) && `GPU usage ${percentText(node.gpu_usage)}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

/** `doubt` says why the slow ones are not known, if they are not. */
export function nodeTiles(nodes, doubt) {
  const count = (state) => nodes.filter((node) => node.state === state).length;
  const heard = nodes.filter((node) => !node.silent);
  const sum = (key) => heard.reduce((total, node) => total + (node[key] ?? 0), 0);
  const share = (label, key) =>
    sum("cpus") > 0 &&
    tile(label, Math.round((100 * sum(key)) / sum("cpus")), "%", meter(sum(key) / sum("cpus")));
  const trouble = (label, state, tone, hint) => {
    const element = tile(label, count(state), "", el("p.hint", hint));
    if (count(state) && tone) element.classList.add("alarm", tone);
    return element;
  };
  const jobs = new Set(heard.flatMap((node) => node.jobs)).size;
  return el(
    "div.tiles",
    tile(
      "Nodes",
      nodes.length.toLocaleString("en"),
      "",
      el("p.hint", `${plural(jobs, "job")} running`),
    ),
    share("CPUs held", "allocated_cpus"),
    share("CPUs working", "load"),
    trouble("Idle", "idle", null, "with no job"),
    doubt
      ? tile("Slow", "?", "", el("p.hint", doubt))
      : trouble("Slow", "slow", "warn", "behind their peers"),
    trouble("Silent", "silent", "bad", "sending no samples"),
  );
}

/** A square for each node, in groups by the letters that their names start with. */
export function nodeMap(nodes) {
  // A node may name its cluster only through its jobs, so idle ones must not be set apart by that.
  const hasClusters = new Set(nodes.map((node) => node.cluster).filter(Boolean)).size > 1;
  const groups = new Map();
  for (const node of nodes) {
    const name = [hasClusters && node.cluster, /^\D*/.exec(node.host)[0]].join(" ");
    if (!groups.has(name)) groups.set(name, []);
    groups.get(name).push(node);
  }
  const square = (node) => {
    const ariaLabel = printable(`${node.host}: ${nodeText(node)}`);
    const element = el(`a.node.${node.state}`, {
      href: portalLinks.to("node", node.host),
      ariaLabel,
    });
    // A job that keeps its GPUs busy may well leave its CPUs alone.
    const orGpus = (share) => Math.min(1, Math.max(share, node.gpu_usage ?? 0));
    const usage = orGpus(node.cpu_usage ?? (node.load / node.allocated_cpus || 0));
    element.style.setProperty("--share", `${100 * usage}%`);
    const unused =
      1 - orGpus(node.allocated_cpus ? (node.load ?? Infinity) / node.allocated_cpus : 1);
    element.style.setProperty("--unused", `${100 * unused ** 3}%`);
    return element;
  };
  const group = (members) =>
    el(
      "div.group",
      el("small", [...new Set([members[0].host, members.at(-1).host])].join(" – ")),
      el("div.squares", members.map(square)),
    );
  const readout = el(
    "p.hint.readout",
    "Point at a node for its state, and open it for its history.",
  );
  const map = roving(
    el("div.node-map", (groups.size > 24 ? [nodes] : [...groups.values()]).map(group)),
    readout,
  );
  map.style.setProperty(
    "--side",
    `${Math.round(Math.min(30, Math.max(13, 480 / Math.sqrt(nodes.length))))}px`,
  );
  const key = (state, text) => el("span", el(`i.node.${state}`), text);
  return el(
    "figure.card",
    { id: "node-map" },
    el(
      "figcaption",
      el("h3", "Every node"),
      el(
        "p.legend",
        key("busy", "working"),
        key("busy.unused", "held, but hardly working"),
        key("idle", "idle"),
        key("slow", "slow"),
        key("silent", "silent"),
      ),
    ),
    map,
    readout,
  );
}

export function nodeEvidence(node) {
  const job = (id, i) => [i ? ", " : " See ", link(portalLinks.to("job", id), id)];
  return node.evidence.map(({ message, jobs }) => el("p.hint", asSentence(message), jobs.map(job)));
}

export function troubledNodes(nodes, doubt) {
  const name = (node) => link(portalLinks.to("node", node.host), el("bdi", node.host));
  const having = (state) => nodes.filter((node) => node.state === state);
  const names = (some) => some.map((node, i) => [i > 0 && ", ", name(node)]);
  const list = (state, tone) => {
    const rest = having(state).slice(MOST_NODES_LISTED);
    const item = (node) =>
      el(
        "li",
        el(`span.badge.${tone}`, state),
        name(node),
        " ",
        el("span.hint", node.silent ? nodeText(node) : slowSince(node)),
        nodeEvidence(node),
      );
    return [
      having(state).slice(0, MOST_NODES_LISTED).map(item),
      rest.length > 0 && el("li", el("details", el("summary", `More ${state} nodes`), names(rest))),
    ];
  };
  const idle = having("idle");
  return el(
    "div.card",
    { id: "troubled" },
    el("h3", "Nodes to look at"),
    !nodes.some((node) => node.silent || node.slow) &&
      el("p.hint", doubt ? "None is silent." : "None is silent or slow."),
    el("ul.plain", list("silent", "bad"), list("slow", "warn")),
    idle.length > 0 && el("details", el("summary", "Idle nodes"), names(idle)),
  );
}

/** Finding the slow nodes costs far more than the nodes' state, so it comes later and more seldom. */
export function nodesPart(page, filter, draw) {
  const element = el("div");
  let [nodes, slowOnes, doubt] = [null, new Map(), "Comparing…"];
  const merged = (node) => {
    const { slow, slow_since, evidence } = slowOnes.get(node.host) ?? node;
    return {
      ...node,
      slow,
      slow_since,
      evidence,
      state: slow && !node.silent ? "slow" : node.state,
    };
  };
  const redraw = () => nodes && refill(element, draw(nodes.map(merged), doubt));
  const part = page.part(null, async () => {
    nodes = await page.ask("v1/nodes", { ...filter, compare: "no" });
    redraw();
    return element.isConnected ? null : element;
  });
  page.keepFresh(async () => {
    try {
      const compared = (await page.ask("v1/nodes", filter)).filter((node) => node.slow);
      [slowOnes, doubt] = [new Map(compared.map((node) => [node.host, node])), null];
    } catch (error) {
      [slowOnes, doubt] = [new Map(), error.message];
    }
    redraw();
  }, COMPARING_PAUSE);
  return part;
}
