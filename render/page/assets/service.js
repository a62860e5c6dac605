// Asking jobstats-serve. Addresses are relative, so that the portal works under any path.

import { runId, sparkline } from "./columns.js";
import { fill, pageData, urlOf } from "./common.js";
import { totalOfRuns } from "./table.js";

export const SLOW_REFRESH = 300; // seconds, for what is dear and changes little
const PLOTS_AT_A_TIME = 10;
const MOST_PLOTS_KEPT = 5000;

/** Promises the objects of an answer, which has one a line. A refusal becomes a plain sentence. */
export async function ask(path, parameters = {}, signal = undefined) {
  const query = urlOf(parameters).slice(1);
  let response, text;
  try {
    response = await fetch(query ? `${path}?${query}` : path, { signal });
    text = await response.text();
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new Error("The service cannot be reached. If your login has run out, reload the page.");
  }
  if (!/json/.test(response.headers.get("Content-Type")))
    throw new Error(
      response.ok || response.status === 401
        ? "Your login seems to have run out. Reload the page."
        : `The web server could not get an answer from the service (HTTP status ${response.status}).`,
    );
  const objects = text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
  if (!response.ok)
    throw new Error(asSentence(objects[0]?.message ?? `HTTP status ${response.status}`));
  return objects;
}

export async function askOne(path, parameters, signal) {
  return (await ask(path, parameters, signal))[0];
}

export function asSentence(text) {
  // A first word that is not all letters is the name of a node or a file.
  const sentence = text.replace(/^[a-z](?=[a-z]*[ ,:])/, (letter) => letter.toUpperCase());
  return sentence + (/[.?]$/.test(text) ? "" : ".");
}

/** One row for all the runs that pass a filter. */
export async function askTotal(filter, signal) {
  const rows = await ask("v1/usage", { ...filter, by: "cluster" }, signal);
  const sum = (term) => rows.reduce((total, row) => total + (term(row) || 0), 0);
  const keys =
    "jobs flagged_jobs core_hours gpu_hours measured_core_hours wasted_core_hours wasted_gpu_hours";
  const total = Object.fromEntries(keys.split(" ").map((key) => [key, sum((row) => row[key])]));
  total.cpu_usage =
    sum((row) => row.cpu_usage * row.measured_core_hours) / total.measured_core_hours;
  return total;
}

export const portalLinks = {
  to(kind, name) {
    if (kind === "user" || kind === "account") return urlOf({ view: kind, [kind]: name });
    if (kind === "job" || kind === "array")
      return urlOf({ view: "job", job: kind === "array" ? `array:${name}` : name });
    if (kind !== "node") return null;
    // A node's own page is for staff. Others get their jobs on it.
    return urlOf({ view: pageData.viewer.role === "staff" ? "node" : "jobs", node: name });
  },
  toRun: (run, place) => urlOf({ view: "job", job: runId(run), ...place }),
};

const keptPlots = new Map();
let plotRequests = Promise.resolve();

/** Small plots need samples. So they come after the table, a few at a time, for the rows in sight. */
export function addPlots(runs, body, signal) {
  const waiting = new Map();
  const keyOf = (run) => `${runId(run)} ${run.end}`;
  const draw = (run, cell) =>
    keptPlots.get(keyOf(run)) && fill(cell, sparkline(keptPlots.get(keyOf(run))));
  const fetchSome = async () => {
    const some = [...waiting].slice(0, PLOTS_AT_A_TIME);
    for (const [cell] of some) waiting.delete(cell);
    if (!some.length || !some[0][0].isConnected) return;
    const plots = await askOne(
      "portal/plots",
      { id: some.map(([, run]) => runId(run)).join() },
      signal,
    );
    if (keptPlots.size > MOST_PLOTS_KEPT) keptPlots.clear();
    some.forEach(([cell, run], i) => {
      keptPlots.set(keyOf(run), plots[i]);
      draw(run, cell);
    });
  };
  const runOf = new Map([...body.querySelectorAll("td.plot")].map((cell, i) => [cell, runs[i]]));
  const observer = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      observer.unobserve(target);
      waiting.set(target, runOf.get(target));
      plotRequests = plotRequests.then(fetchSome).catch(() => {}); // the figures stand without them
    }
  });
  for (const [cell, run] of runOf)
    if (keptPlots.has(keyOf(run))) draw(run, cell);
    else observer.observe(cell);
}

/** The service as the source of a JobTable. `period()` gives since and until. */
export function serviceSource(period, signal) {
  const parameters = ({ filters }) => {
    const asked = filters.map((filter) => filter.ask);
    const where = asked.flatMap((one) => (one.where ? `(${one.where})` : [])).join(" and ");
    return Object.assign({}, period(), ...asked, { where });
  };
  const runs = (query) => {
    const { column, direction, offset, limit } = query;
    const sort = column && (direction < 0 ? "-" : "") + column.key;
    return askOne("portal/jobs", { ...parameters(query), sort, offset, limit }, signal);
  };
  return {
    firstSort: "-start",
    empty: "No job that you may see ran in this period.",
    shown: (shown, body) => addPlots(shown, body, signal),
    runs,
    /** The index cannot pick by rule, so those runs are added up here. */
    async total(query) {
      if (!parameters(query).rule) return askTotal(parameters(query), signal);
      const answer = await runs({ ...query, offset: 0, limit: 2000 });
      if (answer.more || answer.searched)
        throw new Error("there are too many jobs. Choose a shorter period.");
      return totalOfRuns(answer.runs);
    },
  };
}
