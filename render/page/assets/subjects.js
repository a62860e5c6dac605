// The portal's pages about one job, array or node, and about two jobs side by side.

import {
  boundSign,
  dateTime,
  el,
  fill,
  link,
  pageData,
  quantity,
  refill,
  table,
  threeDigits,
  urlOf,
} from "./common.js";
import { jobView } from "./job.js";
import { nodeEvidence, nodesPart, nodeText } from "./nodes.js";
import { emptyCard, pageHeading, SHORT_TABLE_ROWS } from "./overviews.js";
import { askOne, portalLinks } from "./service.js";

const NODE_PERIODS = [
  ["3h", "3 hours"],
  ["24h", "24 hours"],
  ["7d", "7 days"],
];

/** Mounts the job's view, and refreshes it for as long as the job runs. `seen` is given its data. */
function subjectPart(page, subject, { prefix, seen, lasts } = {}) {
  const trouble = el("p.notice", { role: "status", hidden: true });
  let [view, latest] = [];
  const fetchDetail = async (from, to, signal) => {
    // A node's period moves on with the clock, but the detail must be of the one that is shown.
    const period = subject.since && { since: latest.since, until: latest.until };
    try {
      const { timeline } = await askOne(
        "v1/page",
        { ...subject, ...period, from: from.toFixed(3), to: to.toFixed(3) },
        signal,
      );
      trouble.hidden = true;
      return timeline;
    } catch (error) {
      trouble.hidden = signal.aborted;
      fill(trouble, `The zoom's detail is missing. ${error.message}`);
      return null;
    }
  };
  page.signal.addEventListener("abort", () => view?.close());
  return page.part(null, async () => {
    if (latest && !latest.running && !lasts) return null;
    const data = await page.askOne("v1/page", subject);
    const isSame = latest?.end === data.end && latest.running === data.running;
    latest = data;
    seen?.(data);
    if (!view) {
      view = jobView(data, { prefix, linkTo: portalLinks.to, fetchDetail });
      return [view.element, trouble];
    }
    if (!isSame) view.update(data);
    return null;
  });
}

/** Enter opens the address that `urlFor` gives for what was typed. */
export function jumpBox(id, label, urlFor) {
  const onkeydown = ({ key, target }) => {
    if (key !== "Enter" || !target.value.trim()) return;
    location.hash = urlFor(target.value.trim());
    target.value = "";
  };
  return el("input", { id, type: "search", placeholder: label, ariaLabel: label, onkeydown });
}

export function jobPage(page) {
  const id = page.get("job") ?? "";
  const array = /^array:(.*)/.exec(id)?.[1];
  const others = el("span.others");
  page.title = array ? `Array ${array}` : `Job ${id}`;
  const seen = ({ user, name, job, runs, run, running, start, end }) => {
    const tasks = urlOf({
      view: "jobs",
      job: array,
      since: start && dateTime(start - 86400).slice(0, 10),
    });
    const alike = urlOf({ view: "jobs", user, name, days: 90 });
    const sibling = (_, i) =>
      i + 1 !== run && link(portalLinks.to("job", `${job}@${i + 1}`), `Run ${i + 1}`);
    fill(
      others,
      running &&
        el(
          "span.hint",
          { id: "sampled" },
          `Sampled until ${dateTime(end).slice(11)}, and refreshed every minute`,
        ),
      array && link(tasks, "Its tasks"),
      user && name && link(alike, "Jobs of the same name"),
      runs > 1 && Array.from({ length: Math.min(runs, 12) }, sibling),
    );
  };
  const compare = jumpBox("beside", "Compare with job…", (other) =>
    urlOf({ view: "compare", a: id, b: other }),
  );
  return [el("p.job-bar", others, compare), subjectPart(page, { id }, { seen })];
}

export function nodePage(page) {
  const host = page.get("node") ?? "";
  const since = NODE_PERIODS.find(([span]) => span === page.get("since"))?.[0] ?? "24h";

  page.title = `Node ${host}`;
  if (pageData.viewer.role !== "staff")
    return [pageHeading(page.title), emptyCard("A node's page is for staff.")];
  const choice = ([span, label]) =>
    el(
      "a",
      {
        href: urlOf({ view: "node", node: host, since: span }),
        ariaCurrent: String(span === since),
      },
      label,
    );
  return [
    el(
      "p.job-bar",
      link(urlOf({ view: "jobs", node: host }), "Its jobs"),
      el("span.choices", NODE_PERIODS.map(choice)),
    ),
    nodesPart(page, { host }, ([node]) => {
      if (!node) return [];
      const tone = node.silent ? ".bad" : node.slow ? ".warn" : ".calm";
      return el(
        `div.notice${tone}`,
        { id: "node-state" },
        el("b", "Now: "),
        nodeText(node),
        nodeEvidence(node),
      );
    }),
    subjectPart(page, { id: `host:${host}`, since }, { lasts: true }),
  ];
}

/** The figures that both jobs have, with the largest differences first. */
function differences(a, b) {
  const time = (data) => ({ value: data.scheduler.elapsed ?? data.end - data.start, unit: "s" });
  const pairs = Object.keys(a.metrics).map((name) => [
    a.definitions[name].label,
    a.metrics[name],
    b.metrics[name],
  ]);
  const distance = ([, one, other]) =>
    Math.abs(other.value - one.value) / Math.max(one.value, other.value) || 0;
  const known = pairs.filter(([, ...figures]) =>
    figures.every((figure) => Number.isFinite(figure?.value)),
  );
  const spell = (figure) => boundSign(figure) + quantity(figure.value, figure.unit);
  const ratio = (one, other) =>
    one.value > 0 &&
    `${one.bound || other.bound ? "≈ " : ""}× ${threeDigits(other.value / one.value)}`;
  const row = ([label, one, other]) => [label, spell(one), spell(other), ratio(one, other)];
  const rows = [["Time", time(a), time(b)], ...known.sort((x, y) => distance(y) - distance(x))].map(
    row,
  );
  const headings = ["", a.job, b.job, "Ratio"];
  return el(
    "div.card.differences",
    table(headings, rows.slice(0, SHORT_TABLE_ROWS)),
    rows.length > SHORT_TABLE_ROWS &&
      el(
        "details",
        el("summary", "Smaller differences"),
        table(headings, rows.slice(SHORT_TABLE_ROWS)),
      ),
  );
}

export function comparePage(page) {
  const [both, top] = [{}, el("div", { id: "differences" })];
  page.title = `Jobs ${page.get("a")} and ${page.get("b")}`;
  const side = (name) => {
    const seen = (data) => {
      both[name] = data;
      if (both.a && both.b) refill(top, differences(both.a, both.b));
    };
    return subjectPart(page, { id: page.get(name) }, { prefix: `${name}-`, seen });
  };
  return [pageHeading(page.title), top, el("div.halves.apart", side("a"), side("b"))];
}
