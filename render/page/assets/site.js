// A site's front page: the job table, with all its runs at hand.

import { dateTime, el, fill, pageData, showPage, urlOf, zoneName } from "./common.js";
import { JobTable, totalOfRuns } from "./table.js";

const naturalOrder = new Intl.Collator("en", { numeric: true }).compare;

function passingRuns({ filters }) {
  return pageData.runs.filter((run) => filters.every((filter) => filter.passes(run)));
}

/** What is unknown comes last either way. */
function inOrder(runs, { column, direction }) {
  if (!column) return runs;
  return runs.sort((left, right) => {
    const [a, b] = [column.value(left), column.value(right)];
    if (a == null || b == null) return (a == null) - (b == null);
    return direction * (typeof a === "number" ? a - b : naturalOrder(a, b));
  });
}

const siteSource = {
  all: pageData.runs,
  empty: "No job matched when this site was written.",
  total: async (query) => totalOfRuns(passingRuns(query)),
  async runs(query) {
    const [runs, end] = [inOrder(passingRuns(query), query), query.offset + query.limit];
    return { runs: runs.slice(query.offset, end), more: runs.length > end };
  },
};

const siteLinks = {
  to: () => null,
  toRun: (run, place) => run.page && run.page + urlOf(place ?? {}).replace(/#$/, ""),
};

function siteHeading() {
  const started = pageData.runs.filter((run) => run.start > 0);
  const first = started.reduce((time, run) => Math.min(time, run.start), Infinity);
  const last = started.reduce((time, run) => Math.max(time, run.end), 0);
  const chosen = Object.entries(pageData.filters).map(([name, value]) =>
    `--${name} ${value}`.trim(),
  );
  return el(
    "header",
    el("h1", "Jobs"),
    el(
      "p.hint",
      started.length > 0 && `From ${dateTime(first)} to ${dateTime(last)} ${zoneName(last)}. `,
      chosen.length > 0 && `Chosen by ${chosen.join(" ")}`,
    ),
  );
}

const tablePlace = el("div");

function showSiteTable() {
  const jobs = new JobTable(siteSource, siteLinks);
  fill(tablePlace, jobs.element);
  jobs.load();
}

document.body.className = "wide";
showPage(null, siteHeading(), tablePlace);
showSiteTable();
addEventListener("hashchange", showSiteTable);
