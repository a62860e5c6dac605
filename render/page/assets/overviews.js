// The portal's pages about many jobs: the machine, an account, a user, and the job table.

import { findingPlace, runId } from "./columns.js";
import { dateTime, el, hoursText, link, pageData, plural, ruleTitle, urlOf } from "./common.js";
import { nodeMap, nodesPart, nodeTiles, troubledNodes } from "./nodes.js";
import { addPlots, askTotal, portalLinks, serviceSource, SLOW_REFRESH } from "./service.js";
import { JobTable, shortJobTable } from "./table.js";
import { usageChart, usageMatrix, usageRanking, usageTiles } from "./usage.js";

const PERIODS = [
  ["1", "Today"],
  ["7", "7 days"],
  ["30", "30 days"],
  ["90", "90 days"],
  ["365", "A year"],
];
export const SHORT_TABLE_ROWS = 8;
const JOBS_FOR_ADVICE = 200;
const PIECES_OF_ADVICE = 3;

/** Whole days up to today, or whatever `since` and `until` in the URL say. */
function periodOf(page, usualDays) {
  const [since, until] = [page.get("since"), page.get("until")];
  const days = PERIODS.find(([count]) => count === page.get("days"))?.[0] ?? usualDays;
  const first = new Date();
  first.setDate(first.getDate() - days + 1);
  const isOwn = Boolean(since || until);
  const choice = ([count, label]) => {
    const href = page.urlWith({ days: count, since: null, until: null, page: null });
    return el("a", { href, ariaCurrent: String(!isOwn && count === days) }, label);
  };
  // The table's filters change the URL after these links are made.
  const onclick = ({ target }) => {
    const chosen = PERIODS.find(([, label]) => label === target.textContent);
    if (chosen) target.href = choice(chosen).href;
  };
  const own =
    since === until
      ? since
      : [since && `from ${since}`, until && `until ${until}`].filter(Boolean).join(" ");
  return {
    filter: isOwn ? { since, until } : { since: dateTime(first / 1000).slice(0, 10) },
    inUrl: isOwn ? { since, until } : { days },
    step: days > 90 ? "month" : "day",
    chooser: el(
      "div.choices",
      { role: "group", ariaLabel: "Period", onclick },
      isOwn && el("a", { ariaCurrent: "true" }, own),
      PERIODS.map(choice),
    ),
  };
}

export function pageHeading(title, aside, ...controls) {
  return el(
    "header.page-heading",
    el("h1", el("bdi", title), aside && el("span.name", aside)),
    controls,
  );
}

export function emptyCard(text) {
  return el("p.card.empty", text);
}

/** The first few jobs that pass a filter, and a link to the table with them all. */
function jobsPart(page, title, filter, { empty, inTable, without, shows = () => true }) {
  const all = el("a", { href: urlOf({ view: "jobs", ...inTable }) }, "Open in the job table ›");
  return page.part([el("h2", title), all], async () => {
    const answer = await page.askOne("portal/jobs", { ...filter, limit: SHORT_TABLE_ROWS });
    const runs = answer.runs.filter(shows);
    if (!runs.length) return emptyCard(empty);
    const element = shortJobTable(runs, portalLinks, ["flops", "partition", ...(without ?? [])]);
    addPlots(runs, element, page.signal);
    return element;
  });
}

function runningPart(page, title, filter, without, choice) {
  return jobsPart(
    page,
    title,
    { ...filter, running: "yes", sort: "-waste,-findings" },
    {
      empty: "No job is running.",
      inTable: { ...filter, state: "running", days: 1, sort: "-waste" },
      without: ["state", ...without],
      ...choice,
    },
  );
}

/** Causes that come back in jobs of one user and name, with the most at stake first. */
function adviceGroups(runs) {
  const groups = new Map();

  for (const run of runs) {
    for (const finding of run.findings.filter((one) => !one.follows)) {
      const key = JSON.stringify([finding.rule, run.user, run.name]);
      const group = groups.get(key) ?? { run, finding, jobs: 0, core: 0, gpu: 0, share: 0 };
      group.jobs++;
      group.core += finding.core_hours ?? 0;
      group.gpu += finding.gpu_hours ?? 0;
      group.share = Math.max(group.share, finding.share ?? 0);
      groups.set(key, group);
    }
  }
  const all = [...groups.values()].sort((a, b) => b.core - a.core || b.jobs - a.jobs);
  // GPUs have no price in cores, so their largest waste always has a place.
  const [ofGpus] = all.filter((group) => group.gpu > 0).sort((a, b) => b.gpu - a.gpu);
  const first = all.slice(0, PIECES_OF_ADVICE);
  return !ofGpus || first.includes(ofGpus) ? first : [...first.slice(0, -1), ofGpus];
}

function adviceCard({ run, finding, jobs, core, gpu, share }, isPartial, showsUser, inTable) {
  const stakes = [
    core > 0 && `${hoursText(core)} core-hours`,
    gpu > 0 && `${hoursText(gpu)} GPU-hours`,
  ].filter(Boolean);
  const alike = urlOf({
    view: "jobs",
    ...inTable,
    user: run.user,
    name: run.name,
    findings: finding.rule,
    sort: "-waste",
  });
  const card = el(
    "article.card.suggestion",
    el("h3", ruleTitle(finding.rule), run.name && [" in ", el("bdi", run.name)]),
    el(
      "p.hint",
      showsUser && run.user && [link(portalLinks.to("user", run.user), el("bdi", run.user)), " · "],
      isPartial && "at least ",
      link(alike, plural(jobs, "job")),
      stakes.length > 0 && [" · ", el("b", stakes.join(" and ")), " at stake"],
    ),
    el(
      "p",
      link(portalLinks.toRun(run, findingPlace(run, finding)), `Job ${runId(run)}`),
      ": ",
      finding.message,
    ),
    finding.advice && el("p.advice", finding.advice),
  );
  card.style.setProperty("--share", `${100 * share}%`);
  return card;
}

function advicePart(page, filter, period) {
  return page.part(
    el("h2", "What to change first"),
    async () => {
      const { runs, more } = await page.askOne("portal/jobs", {
        ...filter,
        ...period.filter,
        where: "findings > 0",
        running: "no",
        sort: "-waste",
        limit: JOBS_FOR_ADVICE,
      });
      const card = (group) => adviceCard(group, more, !filter.user, { ...filter, ...period.inUrl });
      const cards = adviceGroups(runs).map(card);
      return cards.length
        ? el("div.suggestions", cards)
        : emptyCard("Nothing: no job that ended in this period has a finding.");
    },
    SLOW_REFRESH,
  );
}

function totalsPart(page, filter, period) {
  return page.part(
    null,
    async () => {
      const total = await askTotal({ ...filter, ...period.filter, clip: "yes" }, page.signal);
      return total.jobs
        ? usageTiles(total)
        : emptyCard(
            "No job ran in this period. A new job shows here within a few minutes of its start.",
          );
    },
    SLOW_REFRESH,
  );
}

function usagePart(page, title, parameters, draw) {
  return page.part(
    title && el("h2", title),
    async () => {
      const rows = await page.ask("v1/usage", { ...parameters, clip: "yes" });
      return rows.some((row) => row.core_hours > 0)
        ? draw(rows)
        : emptyCard("Nothing was used in this period.");
    },
    SLOW_REFRESH,
  );
}

function trendPart(page, title, filter, period) {
  return usagePart(page, title, { ...filter, ...period.filter, by: period.step }, (rows) => {
    const kinds = ["core_hours", "gpu_hours"].filter((hours) => rows.some((row) => row[hours] > 0));
    return el(
      "div.charts",
      kinds.map((hours) => usageChart(rows, period.step, hours, filter)),
    );
  });
}

function rankingPart(page, title, by, filter) {
  const parameters = { ...filter, by, sort: "-wasted_core_hours", limit: SHORT_TABLE_ROWS };
  return usagePart(page, title, parameters, (rows) => usageRanking(rows, by));
}

export function userPage(page) {
  const { user: me, role } = pageData.viewer;
  const user = page.get("user") ?? me;
  const [filter, period] = [{ user }, periodOf(page, "30")];
  page.title = user === me ? "My jobs" : `User ${user}`;
  if (user !== me && role === "user")
    return [pageHeading(page.title), emptyCard("You may see only your own jobs.")];
  return [
    pageHeading(page.title, user === me && user, period.chooser),
    user !== me &&
      role !== "staff" &&
      el("p.hint", "These are only the jobs in the accounts that you coordinate."),
    totalsPart(page, filter, period),
    advicePart(page, filter, period),
    runningPart(page, "Running now", filter, ["user"]),
    jobsPart(
      page,
      "Recent jobs",
      { ...filter, ...period.filter, running: "no", sort: "-end" },
      {
        empty: "No job ended in this period.",
        inTable: { ...filter, ...period.inUrl },
        without: ["user"],
      },
    ),
    trendPart(page, "Trend", filter, period),
  ];
}

export function accountPage(page) {
  const { role, accounts } = pageData.viewer;
  const account = page.get("account") ?? accounts[0] ?? "";
  const [filter, period] = [{ account }, periodOf(page, "90")];
  page.title = `Account ${account}`;
  if (!account) return emptyCard("This address names no account.");
  const other = (name) =>
    el(
      "a",
      {
        href: page.urlWith({ view: "account", account: name }),
        ariaCurrent: String(name === account),
      },
      name,
    );
  const inPeriod = { ...filter, ...period.filter };
  return [
    pageHeading(
      page.title,
      null,
      accounts.length > 1 && el("div.choices", accounts.map(other)),
      period.chooser,
    ),
    role !== "staff" &&
      !accounts.includes(account) &&
      el("p.notice", "You do not coordinate this account, so these are only your own jobs in it."),
    totalsPart(page, filter, period),
    el(
      "div.halves",
      rankingPart(page, "Largest wasters", "user", inPeriod),
      usagePart(page, "By user and month", { ...inPeriod, by: "user,month" }, (rows) =>
        usageMatrix(rows, filter),
      ),
    ),
    advicePart(page, filter, period),
    runningPart(page, "Running now, worst first", filter, ["account"]),
    trendPart(page, "Use over time", filter, period),
  ];
}

export function machinePage(page) {
  const period = periodOf(page, "7");

  page.title = "The machine now";
  if (pageData.viewer.role !== "staff")
    return [pageHeading(page.title), emptyCard("The machine's nodes are for staff.")];
  return [
    pageHeading(page.title),
    nodesPart(page, {}, (nodes, doubt) => {
      if (!nodes.length) return emptyCard("No node has sent samples yet.");
      return [
        nodeTiles(nodes, doubt),
        el("div.machine", nodeMap(nodes), troubledNodes(nodes, doubt)),
      ];
    }),
    runningPart(page, "Worst running jobs", {}, [], {
      shows: (run) => run.findings?.length,
      empty: "No running job has a finding.",
    }),
    el("header.page-heading.later", el("h2", "Use and waste"), period.chooser),
    totalsPart(page, {}, period),
    el(
      "div.halves",
      rankingPart(page, "Largest wasters", "user", period.filter),
      rankingPart(page, "By account", "account", period.filter),
    ),
    trendPart(page, "Use over time", {}, period),
  ];
}

export function tablePage(page) {
  const period = periodOf(page, pageData.viewer.role === "staff" ? "7" : "30");
  const jobs = new JobTable(
    serviceSource(() => period.filter, page.signal),
    portalLinks,
  );
  page.title = "Jobs";
  page.keepFresh(() => jobs.load(), SLOW_REFRESH);
  return [pageHeading(page.title, null, period.chooser), jobs.element];
}
