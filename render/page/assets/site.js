// A site's front page: a table of jobs to sort and search.

import {
  boundSign,
  dateTime,
  duration,
  el,
  fill,
  meter,
  pageData,
  plural,
  printable,
  quantity,
  ruleTitle,
  showPage,
  stateBadge,
  zoneName,
} from "./common.js";

const data = pageData;
const ROWS_AT_A_TIME = 200;

function textColumn(key, title) {
  return { key, title, value: (run) => run[key], cell: (run) => el("bdi", run[key]) };
}

function metricColumn(key, title, unit) {
  const cell = (run) => [
    boundSign(run[key]) + quantity(run[key].value, unit),
    unit === "ratio" && meter(run[key].value),
  ];
  return { key, title, numeric: true, value: (run) => run[key]?.value, cell, blank: "unknown" };
}

function jobLink(run) {
  const name = run.run ? `${run.job}@${run.run}` : run.job;
  return run.page
    ? el("a", { href: run.page }, el("bdi", name))
    : [name, el("span.badge.bad", "no page")];
}

function nodesCell(run) {
  const lacking = !run.nodes_with_data
    ? "no samples"
    : run.nodes_with_data < run.nodes
      ? `${run.nodes_with_data} with data`
      : "partly recorded";
  return [run.notice && el("span.badge", { title: printable(run.notice) }, lacking), run.nodes];
}

const columns = [
  { key: "job", title: "Job", value: (run) => run.job, cell: jobLink },
  textColumn("name", "Name"),
  textColumn("user", "User"),
  textColumn("account", "Account"),
  textColumn("partition", "Partition"),
  {
    key: "state",
    title: "State",
    value: (run) => (run.running ? "running" : run.state),
    cell: stateBadge,
  },
  {
    key: "start",
    title: "Started",
    numeric: true,
    value: (run) => run.start || null,
    cell: (run) => dateTime(run.start),
  },
  {
    key: "elapsed",
    title: "Ran for",
    numeric: true,
    value: (run) => run.end - run.start,
    cell: (run) => duration(run.end - run.start),
  },
  { key: "nodes", title: "Nodes", numeric: true, value: (run) => run.nodes, cell: nodesCell },
  metricColumn("cpu_usage", "CPU usage", "ratio"),
  { ...metricColumn("core_usage", "Core usage", "ratio"), blank: "" },
  metricColumn("gpu_usage", "GPU usage", "ratio"),
  metricColumn("memory_peak", "Memory peak", "B"),
  metricColumn("flops", "FLOP/s", "FLOP/s"),
  {
    key: "findings",
    title: "Findings",
    value: (run) => run.findings?.join() || null,
    cell: (run) =>
      run.findings.slice(0, run.causes).map((rule) => el("span.badge.warn", ruleTitle(rule))),
  },
  {
    key: "at_stake",
    title: "Core-hours at stake",
    numeric: true,
    value: (run) => run.at_stake,
    cell: (run) => quantity(run.at_stake, ""),
  },
  {
    key: "gpus_at_stake",
    title: "GPU-hours at stake",
    numeric: true,
    value: (run) => run.gpus_at_stake || null,
    cell: (run) => quantity(run.gpus_at_stake, ""),
  },
].filter((column) => data.runs.some((run) => column.value(run) != null));

for (const run of data.runs) {
  const { job, name, user, account, partition, state, hosts, findings = [] } = run;
  const words = [job, name, user, account, partition, state, run.running && "running", hosts];
  run.words = [...words, dateTime(run.start), ...findings, ...findings.map(ruleTitle)]
    .filter(Boolean)
    .join(" ")
    .toLowerCase();
}

const search = el("input", {
  id: "search",
  type: "search",
  placeholder: "Search jobs, users, nodes, findings…",
  ariaLabel: "Search",
});
const onlyFindings = el("input", { id: "only-findings", type: "checkbox" });
const count = el("output", { id: "count" });
const body = el("tbody");
const more = el("button.more", { id: "more" });
const headings = columns.map((column) =>
  el(
    `th.${column.key}${column.numeric ? ".numeric" : ""}`,
    el("button", { id: `sort-${column.key}`, onclick: () => sortBy(column) }, column.title),
  ),
);
let sorting = {};

function tableRow(run) {
  const cell = (column) =>
    el(
      `td.${column.key}${column.numeric ? ".numeric" : ""}`,
      column.value(run) != null ? column.cell(run) : column.blank && el("span.hint", column.blank),
    );
  return el("tr", columns.map(cell));
}

function showRows(most = ROWS_AT_A_TIME) {
  const words = search.value.toLowerCase().split(/\s+/);
  const found = data.runs.filter(
    (run) =>
      words.every((word) => run.words.includes(word)) &&
      (!onlyFindings.checked || run.findings?.length),
  );
  fill(body, found.slice(0, most).map(tableRow));
  fill(
    count,
    (found.length < data.runs.length ? `${found.length.toLocaleString("en")} of ` : "") +
      plural(data.runs.length, "job"),
  );
  fill(more, `Show more (${(found.length - most).toLocaleString("en")} left)`);
  more.hidden = found.length <= most;
  more.onclick = () => showRows(2 * most);
}

/** Numbers start with the largest. What is unknown comes last either way. */
function sortBy(column) {
  const direction = sorting.column === column ? -sorting.direction : column.numeric ? -1 : 1;
  const compare = column.numeric
    ? (a, b) => a - b
    : new Intl.Collator("en", { numeric: true }).compare;
  sorting = { column, direction };
  data.runs.sort((left, right) => {
    const [a, b] = [column.value(left), column.value(right)];
    return a == null || b == null ? (a == null) - (b == null) : direction * compare(a, b);
  });
  headings.forEach((heading, i) =>
    heading.setAttribute(
      "aria-sort",
      columns[i] !== column ? "none" : direction > 0 ? "ascending" : "descending",
    ),
  );
  showRows();
}

function siteHeading() {
  const started = data.runs.filter((run) => run.start > 0);
  const first = started.reduce((time, run) => Math.min(time, run.start), Infinity);
  const last = started.reduce((time, run) => Math.max(time, run.end), 0);
  const chosen = Object.entries(data.filters).map(([name, value]) => `--${name} ${value}`.trim());
  const facts = [
    ["From", started.length && dateTime(first)],
    ["To", started.length && `${dateTime(last)} ${zoneName(last)}`],
    ["With findings", String(data.runs.filter((run) => run.findings?.length).length)],
    ["Chosen by", chosen.join(" ")],
  ].filter(([, value]) => value);
  return el(
    "header",
    el("h1", "Jobs"),
    el(
      "dl.facts",
      facts.map(([label, value]) => el("div", el("dt", label), el("dd", value))),
    ),
  );
}

search.oninput = onlyFindings.onchange = () => showRows();
document.body.className = "wide";
showPage(
  null,
  siteHeading(),
  el("p.search", search, el("label", onlyFindings, " With findings"), count),
  el("div.card.scroll", el("table.jobs", el("thead", el("tr", headings)), body)),
  more,
);
showRows();
// On coming back from a job, the browser refills the search box after this script has run.
addEventListener("pageshow", () => setTimeout(showRows));
