// What is wrong with a job, where and when it happened, and what to change.

import { hasModifier } from "./canvas.js";
import { duration, el, ruleTitle, stateBadge } from "./common.js";
import { stepLink } from "./steps.js";
import { clockTime, hasCharts, outliers, showSpan } from "./timeline.js";

/** It sets the same parameters as its address has, but without leaving the page. */
function momentLink(job, { time, host }, id) {
  const { data, view } = job;
  const picksHost = data.hosts.length > 1 && data.hosts.includes(host);
  if (!hasCharts(job) || !(time || picksHost)) return null;
  const [from, to] = time ? view.spanAround(time - data.start) : [0, view.whole];
  const parameters = new URLSearchParams(location.hash.slice(1));
  const wanted = {
    from: time && from.toFixed(3),
    to: time && to.toFixed(3),
    host: picksHost && host,
  };
  for (const [name, value] of Object.entries(wanted))
    if (value) parameters.set(job.id(name), value);
    else parameters.delete(job.id(name));
  const onclick = (event) => {
    if (hasModifier(event) || event.shiftKey) return;
    event.preventDefault();
    view.select(host);
    showSpan(job, from, to);
  };
  return el("a.moment", { id, href: `#${parameters}`, onclick }, "Show in the charts ↓");
}

function whereAndWhen(job, finding, index) {
  const { data } = job;
  const { step, rank, host, time } = finding;
  const after = time && data.subject !== "array" && duration(Math.max(0, time - data.start), true);
  const parts = [
    step && ["Step ", stepLink(job, step)],
    rank && `Rank ${rank}`,
    host && ["Node ", job.link("node", host)],
    time && [after && `After ${after}, at `, clockTime(job, time - data.start)],
  ].filter(Boolean);
  const spans = parts.map((part) => el("span", part));
  return (
    parts.length > 0 && el("p.where", spans, momentLink(job, finding, job.id(`moment-${index}`)))
  );
}

/** A cause has a card, and the findings that it explains are folded into it. */
function findingCard(job, finding, index) {
  const { data } = job;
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
    whereAndWhen(job, finding, index),
    followers.length > 0 &&
      el(
        "details",
        el("summary", "This also explains: ", followers.map((f) => ruleTitle(f.rule)).join(", ")),
        followers.map((follower) => el("p.hint", follower.message)),
      ),
  );
}

function slowerCard(job) {
  const { comparison } = job.data;
  if (!comparison?.slower) return null;
  const items = comparison.differences.map(({ message }) => el("li", message));
  return el(
    "article.card.finding",
    { id: job.id("slower") },
    el("header", el("h3", "Slower than usual")),
    el("p", comparison.message),
    items.length > 0 && el("ul", items),
  );
}

/** Nodes that worked differently from the rest, unless a finding has named them. */
function outlierCard(job) {
  const { data } = job;
  const metrics = [data.words.cpu_metric, "gpu_usage", "clock_rate"];
  const isNamed = (host) => data.findings.some((finding) => finding.host === host);
  const chart = data.timeline?.charts.find(
    ({ metric }) => metrics.includes(metric) && !outliers(job, metric).every(isNamed),
  );
  if (!chart) return null;
  const names = outliers(job, chart.metric).slice(0, 3);
  const rest = chart.n_outliers - names.length;
  const who = [
    names.map((host, i) => [i > 0 && ", ", job.link("node", host)]),
    rest > 0 && ` and ${rest} more`,
  ];
  return el(
    "article.card.remark",
    { id: job.id("outliers") },
    el("h3", chart.n_outliers > 1 ? "Some nodes stand out" : "A node stands out"),
    el(
      "p",
      `${data.definitions[chart.metric].label} on `,
      who,
      " differed from the other nodes'. ",
      momentLink(job, { host: names[0] }, job.id("outlier-link")),
    ),
  );
}

function sbatchCard(job) {
  const { sbatch, sbatch_caution: caution } = job.data.words;
  if (!sbatch.length) return null;
  return el(
    "article.card.sbatch",
    el("h3", "Lines to change in the job script"),
    sbatch.map((option) => el("code", `#SBATCH ${option}`)),
    caution && el("p.hint", caution),
  );
}

/** A clean bill is given only as far as the data goes. */
function noFindings({ data }) {
  const { partial_hosts: partial, shared_hosts: shared } = data.quality;
  if (data.words.notices.length || partial)
    return el(
      "p.clear",
      el("b", "No findings that the data can support. "),
      "Part of it is missing.",
    );
  const hasFailed = (run) => run.oom_kills > 0 || stateBadge(run)?.matches?.(".bad");
  return el(
    [data, ...(data.steps ?? [])].some(hasFailed) ? "p.clear" : "p.clear.whole",
    el("b", "No findings. "),
    shared > 0 && "Figures that include other jobs are not judged. ",
    "Most rules pass over short jobs, and none rests on a figure that is unknown.",
  );
}

export function findingList(job) {
  const { data } = job;
  const cards = [
    ...data.findings.map((one, i) => findingCard(job, one, i)),
    slowerCard(job),
    outlierCard(job),
  ];
  const isJudged = data.subject !== "host" && (data.quality.hosts_with_data || data.tasks);
  if (!cards.some(Boolean) && !isJudged) return null;
  const list = cards.some(Boolean) && el("div.verdict", el("div", cards), sbatchCard(job));
  return el("section", { id: job.id("findings") }, list || noFindings(job));
}
