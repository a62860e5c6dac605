// A job's page, from the top down.
"use strict";

const HEADLINE_METRICS = [
  data.words.cpu_metric,
  "gpu_usage",
  "memory_peak",
  "flops",
  "memory_bandwidth",
];
// These fill the row where there are no hardware counters.
const SPARE_METRICS = [
  "fabric_traffic",
  "lustre_traffic",
  "gpfs_traffic",
  "nfs_traffic",
  "disk_traffic",
  "ethernet_traffic",
];
const FEWEST_TILES = 4;
const FIRST_CHARTS = 8;
const MOST_ROWS = 200;

const elapsed = data.scheduler.elapsed ?? data.end - data.start;
const nNodes = Math.max(data.scheduler.nodes ?? 0, data.quality.nodes ?? 0, data.hosts.length);

function table(headings, rows) {
  const head = el(
    "thead",
    el(
      "tr",
      headings.map((heading) => el("th", heading)),
    ),
  );
  const body = el(
    "tbody",
    rows.map((cells) =>
      el(
        "tr",
        cells.map((cell) => el("td", cell)),
      ),
    ),
  );
  return el("div.scroll", el("table", head, body));
}

function heading() {
  const cores =
    data.scheduler.cores ?? (nNodes === data.quality.hosts_with_data && data.quality.cores);
  const facts = [
    ["User", data.user],
    ["Account", data.account],
    ["Partition", data.partition],
    ["Started", data.start > 0 && `${dateTime(data.start)} ${zoneName(data.start)}`],
    [data.running ? "So far" : "Ran for", duration(elapsed)],
    data.hosts.length === 1 && nNodes === 1 ? ["Node", data.hosts[0]] : ["Nodes", nNodes],
    [data.words.cpu_metric === "cpu_usage" ? "Cores" : "Hardware threads", cores],
    ["GPUs", data.scheduler.gpu_count],
    ["Exit code", data.exit_code],
    ["Run", data.runs > 1 && `${data.run} of ${data.runs}`],
  ].filter(([, value]) => value);
  return el(
    "header",
    el(
      "h1",
      el("bdi", `Job ${data.job}`),
      data.name && el("bdi.name", data.name),
      stateBadge(data),
    ),
    el(
      "dl.facts",
      facts.map(([label, value]) => el("div", el("dt", label), el("dd", value))),
    ),
  );
}

function coverageNotice() {
  const { notices } = data.words;
  return notices.length > 0 && el("p.notice", { id: "coverage" }, notices.join(" "));
}

function tile(label, number, unit, ...rest) {
  return el("div.card.tile", el("h3", label), el("p.figure", number, el("small", unit)), rest);
}

/** What goes under a headline figure: how it stands to the request, where that is known. */
function tileContext(name, figure) {
  const { CPU: cpu, Memory: memory } = data.words;
  if (name === data.words.cpu_metric)
    return [meter(cpu.share), el("p.hint", `of ${cpu.held}`, cpu.aside && ` (${cpu.aside})`)];
  if (name === "gpu_usage") return meter(figure.value);
  if (name === "memory_peak" && memory) return [meter(memory.share), el("p.hint", memory.text)];
  if (name === "memory_peak")
    return el("p.hint", figure.hosts > 1 ? "on its fullest node" : "without cached files");
  const each = boundSign(figure) + quantity(figure.value / figure.hosts, figure.unit);
  return el("p.hint", figure.hosts > 1 ? `${each} a node` : "on average");
}

function tiles() {
  const known = HEADLINE_METRICS.filter((name) => Number.isFinite(data.metrics[name]?.value));
  const spare = SPARE_METRICS.filter((name) => data.metrics[name]?.value > 0);
  known.push(...spare.slice(0, Math.max(0, FEWEST_TILES - known.length)));
  const time = data.words.Time;
  const metricTile = (name) => {
    const figure = data.metrics[name];
    const [number, unit] = quantityParts(figure.value, figure.unit);
    const { label } = data.definitions[name];
    return tile(
      label,
      boundSign(figure) + number,
      unit,
      tileContext(name, figure),
      reservationBadges(figure),
    );
  };
  return el(
    "section.tiles",
    known.map(metricTile),
    time && tile("Time", duration(elapsed), "", meter(time.share), el("p.hint", time.text)),
  );
}

/** A cause has a card, and the findings that it explains are folded into it. */
function findingCard(finding, index) {
  if (finding.follows) return null;
  const stake = data.words.stakes[index];
  const followers = data.findings.filter((other) => other.follows === finding.rule);
  return el(
    "article.card.finding",
    el(
      "header",
      el("h3", ruleTitle(finding.rule)),
      stake && el("span.badge.warn", `${stake} at stake`),
    ),
    el("p", finding.message),
    finding.advice && el("p.advice", finding.advice),
    followers.length > 0 &&
      el(
        "details",
        el("summary", "This also explains: ", followers.map((f) => ruleTitle(f.rule)).join(", ")),
        followers.map((follower) => el("p.hint", follower.message)),
      ),
  );
}

function sbatchCard() {
  const { sbatch, sbatch_caution: caution } = data.words;
  if (!sbatch.length) return null;
  return el(
    "article.card.sbatch",
    el("h3", "Lines to change in the job script"),
    sbatch.map((option) => el("code", `#SBATCH ${option}`)),
    caution && el("p.hint", caution),
  );
}

function findings() {
  if (!data.quality.hosts_with_data && !data.findings.length) return null;
  return el(
    "section",
    { id: "findings" },
    data.findings.length
      ? [el("h2", "Findings"), data.findings.map(findingCard), sbatchCard()]
      : el(
          "p.card.clear",
          el("b", "No findings. "),
          "Most rules pass over short jobs, and none rests on a figure that is unknown.",
        ),
  );
}

function overTime() {
  if (!data.timeline?.charts.some((chart) => chart.mean)) return null;
  return el(
    "section",
    zoomBar(),
    chartLegend(),
    chartGrid(FIRST_CHARTS),
    hostHeatMap(),
    coreHeatMap(),
    rooflineCard(),
  );
}

function markList() {
  const shown = marks.filter((mark) => mark.kind === "text");
  if (!shown.length) return null;
  const where = (mark) => (mark.hosts > 1 ? plural(mark.hosts, "node") : mark.host);
  return el(
    "section",
    { id: "marks" },
    el("h2", "Marks"),
    el(
      "div.card",
      table(
        ["After", "Mark", "On"],
        shown.map((mark) => [duration(mark.at, true), mark.text, where(mark)]),
      ),
    ),
    data.marks_left_out > 0 &&
      el(
        "p.hint",
        `${data.marks_left_out} more are left out; jobstats show --verbose has all.`,
      ),
  );
}

function metricList() {
  const names = Object.keys(data.metrics);
  const row = (name) => {
    const [figure, { label, about, caveat }] = [data.metrics[name], data.definitions[name]];
    if (figure.reason) return [label, "unknown", el("span.hint", figure.reason)];
    return [
      el("span", { title: name }, label),
      el("b", boundSign(figure) + quantity(figure.value, figure.unit)),
      [
        el("span.hint", about, " ", caveat),
        reservations(figure).map((text) => el("div.caution", text)),
      ],
    ];
  };
  const [known, unknown] = [false, true].map((lacks) =>
    names.filter((name) => !!data.metrics[name].reason === lacks),
  );
  return el(
    "section",
    { id: "metrics" },
    el("h2", "All metrics"),
    el(
      "div.card",
      known.length > 0 && table(["Metric", "Value", "Meaning"], known.map(row)),
      folded(
        `${plural(unknown.length, "metric")} unknown`,
        ["Metric", "Value", "Why"],
        unknown.map(row),
      ),
    ),
  );
}

function folded(summary, headings, rows, count = rows.length) {
  const shown = rows.slice(0, MOST_ROWS);
  const rest = count > shown.length && el("p.hint", `and ${count - shown.length} more`);
  return rows.length > 0 && el("details", el("summary", summary), table(headings, shown), rest);
}

function dataQuality() {
  const gaps = (data.timeline?.hosts ?? []).flatMap((host, i) =>
    host.gaps.map(([from, to]) => [data.hosts[i], duration(from, true), duration(to - from)]),
  );
  const problems = data.quality.problems.map(({ file, place, cause }) => [file, place, cause]);
  const notes = marks
    .filter((mark) => mark.kind !== "text")
    .map((mark) => [
      mark.hosts > 1 ? plural(mark.hosts, "node") : mark.host,
      duration(mark.at, true),
      mark.text,
    ]);
  return el(
    "section",
    { id: "quality" },
    el("h2", "Data quality"),
    el(
      "div.card",
      el(
        "ul",
        data.words.data.map((remark) => el("li", remark)),
      ),
      data.words.counters.length > 0 &&
        el(
          "details",
          el("summary", "Corrections of counters"),
          data.words.counters.map((remark) => el("p.hint", `${remark}.`)),
        ),
      folded("Gaps", ["Node", "After", "Length"], gaps, data.quality.gaps),
      folded(
        `${plural(data.problems, "problem")} in files`,
        ["File", "Place", "Cause"],
        problems,
        data.problems,
      ),
      folded("Notes from the monitor", ["Node", "After", "Note"], notes),
      data.hosts.length > 1 &&
        el("details", el("summary", "Nodes"), el("p.hint", data.hosts.join(", "))),
    ),
  );
}

showPage(
  data.in_site && el("a", { href: "index.html" }, "All jobs"),
  heading(),
  coverageNotice(),
  tiles(),
  findings(),
  overTime(),
  markList(),
  metricList(),
  dataQuality(),
);
