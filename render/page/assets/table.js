// The job table. Its filters, order and place are in the URL.

import { findingText, JOB_COLUMNS, runId, runState, tinted } from "./columns.js";
import {
  el,
  factList,
  fill,
  hoursText,
  pageData,
  percentText,
  plural,
  printable,
  refill,
  ruleTitle,
  urlState,
} from "./common.js";

const ROWS_A_PAGE = 100;
const MOST_CSV_ROWS = 10000;
const TYPING_PAUSE = 300; // milliseconds
const FILTER_HINTS = { ratio: "<20", s: ">2h", B: ">4G", date: "2024-03-01", "": ">4" };
const CSV_FACTS =
  "job run name user account partition state start end elapsed nodes cores hosts".split(" ");
const CSV_METRICS = "cpu_usage core_usage gpu_usage memory_usage memory_peak flops".split(" ");

/** Nodes are no column, but have a filter like one. */
const NODE_FIELD = {
  key: "node",
  title: "On node",
  filter: (host) => ({ passes: (run) => run.hosts?.split(",").includes(host), ask: { host } }),
};

/** The gravest finding about a column's resource, if there is one. */
function findingAbout(run, { key, resource }) {
  if (!resource || (key === "cpu_usage" && run.core_usage)) return null;
  const found = run.findings?.filter(({ rule }) => pageData.rules[rule]?.includes(resource));
  return found?.sort((a, b) => b.share - a.share)[0];
}

function jobRow(run, columns, links) {
  const cell = (column) => {
    const isKnown = column.value(run) != null;
    const element = el(
      `td.${column.key}`,
      isKnown ? column.cell(run, links) : el("span.hint", column.blank),
    );
    const finding = isKnown && findingAbout(run, column);
    element.classList.toggle("numeric", Boolean(column.numeric));
    if (finding) tinted(element, finding.share).title = printable(findingText(finding));
    else if (!column.numeric && column.key !== "findings") element.title = element.textContent;
    return element;
  };
  const row = el("tr", columns.map(cell));
  row.dataset.job = runId(run);
  return row;
}

/** In em. An id is never cut off, unless it is very long. */
function columnWidth({ key, width }, runs) {
  const longest = runs.reduce((most, run) => Math.max(most, runId(run).length), 6);
  return key === "job" ? 1 + 0.65 * Math.min(16, longest) : width;
}

function headingCell(column, width, ...children) {
  const element = el(`th.${column.key}${column.numeric ? ".numeric" : ""}`, children);
  element.style.width = width;
  return element;
}

function columnsFor(runs, isWanted = () => false) {
  const has = (key) =>
    runs.some((run) => JOB_COLUMNS.find((one) => one.key === key).value(run) != null);
  return JOB_COLUMNS.filter(
    (column) =>
      isWanted(column) ||
      !column.optional ||
      (has(column.key) && !(column.unless && has(column.unless))),
  );
}

/** A few jobs, with no filters. `without` names the columns that would say nothing. */
export function shortJobTable(runs, links, without = []) {
  const columns = columnsFor(runs).filter(({ key }) => !without.includes(key));
  // There is room to spare, and all columns share it.
  const weight = (column) => columnWidth(column, runs) ?? (column.key === "name" ? 9 : 12);
  const whole = columns.reduce((sum, column) => sum + weight(column), 0);
  const head = el(
    "tr",
    columns.map((column) =>
      headingCell(column, `${(100 * weight(column)) / whole}%`, column.title),
    ),
  );
  const body = el(
    "tbody",
    runs.map((run) => jobRow(run, columns, links)),
  );
  return el("div.card.scroll", el("table.jobs", el("thead", head), body));
}

/** In the shape of a row of `jobstats usage`. */
export function totalOfRuns(runs) {
  const sum = (term) => runs.reduce((total, run) => total + (term(run) || 0), 0);
  const measured = sum((run) => run.cpu_usage && run.measured_core_hours);
  return {
    jobs: runs.length,
    flagged_jobs: sum((run) => run.findings?.length && 1),
    core_hours: sum((run) => run.core_hours),
    gpu_hours: sum((run) => run.gpu_hours),
    measured_core_hours: measured,
    cpu_usage: sum((run) => run.cpu_usage?.value * run.measured_core_hours) / measured,
    wasted_core_hours: sum((run) => run.at_stake),
    wasted_gpu_hours: sum((run) => run.gpus_at_stake),
  };
}

function totalFacts(total) {
  const withShare = (part, whole) =>
    hoursText(part) + (whole > 0 ? ` (${percentText(part / whole)})` : "");
  const hasGpus = total.gpu_hours > 0 || total.wasted_gpu_hours > 0;
  return factList([
    ["Jobs", total.jobs.toLocaleString("en")],
    ["With findings", total.flagged_jobs.toLocaleString("en")],
    ["Core-hours", hoursText(total.core_hours)],
    ["CPU usage", Number.isFinite(total.cpu_usage) && percentText(total.cpu_usage)],
    [
      "Wasted core-hours",
      total.measured_core_hours > 0 && withShare(total.wasted_core_hours, total.core_hours),
    ],
    ["GPU-hours", hasGpus && hoursText(total.gpu_hours)],
    ["Wasted GPU-hours", hasGpus && withShare(total.wasted_gpu_hours, total.gpu_hours)],
  ]);
}

/** As render/format/table.c has it: a spreadsheet must not take a job's name for a formula. */
function csvField(value) {
  if (typeof value !== "string") return value ?? "";
  const text = printable(value);
  const guarded = /^\s*[=+\-@]./.test(text) ? `'${text}` : text;
  return guarded !== text || /[,;"]/.test(text) ? `"${guarded.replaceAll('"', '""')}"` : text;
}

function saveCsv(runs) {
  const fields = (run) => ({
    ...Object.fromEntries(CSV_FACTS.map((key) => [key, run[key]])),
    ...Object.fromEntries(CSV_METRICS.map((key) => [key, run[key]?.value])),
    state: runState(run),
    bounds: CSV_METRICS.flatMap((key) => (run[key]?.bound ? `${key}:${run[key].bound}` : [])).join(
      " ",
    ),
    findings: run.findings?.map((finding) => finding.rule).join(" "),
    core_hours: run.core_hours,
    gpu_hours: run.gpu_hours,
    wasted_core_hours: run.at_stake,
    wasted_gpu_hours: run.gpus_at_stake,
  });
  const rows = [Object.keys(fields({})), ...runs.map((run) => Object.values(fields(run)))];
  const text = rows.map((row) => `${row.map(csvField).join()}\n`);
  const href = URL.createObjectURL(new Blob(text, { type: "text/csv" }));
  el("a", { href, download: "jobs.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/**
 * `source.runs(query)` promises {runs, more}, and `source.total(query)` a total or null. A query has
 * filters, column, direction, offset and limit. `links.to(kind, name)` and `links.toRun(run, place)`
 * give addresses, or null.
 */
export class JobTable {
  state = urlState();
  inputs = new Map();
  headings = el("tr");
  filterRow = el("tr.filters");
  body = el("tbody");
  totals = el("div", { id: "totals" });
  message = el("p.empty", { id: "table-message", role: "status" });
  pager = el("p.pager");
  turn = 0;

  constructor(source, links, ...controls) {
    this.source = source;
    this.links = links;
    for (const field of [...JOB_COLUMNS, NODE_FIELD])
      if (field.filter) this.inputs.set(field, this.filterInput(field));
    this.clear = el("button", { id: "clear", onclick: () => this.clearFilters() }, "Clear filters");
    const csv = el("button", { id: "csv", onclick: () => this.save() }, "Save as CSV");
    const head = el("thead", this.headings, this.filterRow);
    this.element = el(
      "div",
      el(
        "div.table-bar",
        this.totals,
        el("div.buttons", controls, this.inputs.get(NODE_FIELD), this.clear, csv),
      ),
      el("div.card.scroll", el("table.jobs", head, this.body), this.message),
      this.pager,
    );
    this.body.onclick = ({ target }) =>
      this.state.set({ at: target.closest("a") && target.closest("tr").dataset.job });
  }

  filterInput(field) {
    const value = this.state.get(field.key) ?? "";
    const about = { id: `filter-${field.key}`, ariaLabel: `Filter by ${field.title}` };
    const apply = () => {
      clearTimeout(timer);
      const text = input.value.trim();
      if (input.isConnected && text !== (this.state.get(field.key) ?? ""))
        this.change({ [field.key]: text });
    };
    let timer;
    const oninput = () => {
      clearTimeout(timer);
      timer = setTimeout(apply, TYPING_PAUSE);
    };
    const rules = Object.keys(pageData.rules)
      .sort()
      .map((rule) => [rule, ruleTitle(rule)]);
    const option = ([name, text]) => el("option", { value: name, selected: name === value }, text);
    const title = field.numeric
      ? `Such as ${FILTER_HINTS[field.unit]}, or a range with .. in it`
      : "";
    const input =
      field.key === "findings"
        ? el(
            "select",
            about,
            [["", "all jobs"], ["any", "any finding"], ["none", "no finding"], ...rules].map(
              option,
            ),
          )
        : el("input", {
            ...about,
            value,
            title,
            oninput,
            autocomplete: "off",
            placeholder: field === NODE_FIELD ? field.title : "",
          });
    input.onchange = apply;
    return input;
  }

  change(values) {
    this.state.set({ page: null, at: null, ...values });
    return this.load();
  }

  clearFilters() {
    for (const input of this.inputs.values()) input.value = "";
    this.change(Object.fromEntries([...this.inputs.keys()].map(({ key }) => [key, null])));
  }

  /** Throws if a filter cannot be understood. */
  query() {
    const filters = [];
    let fault;
    for (const [field, input] of this.inputs) {
      const text = this.state.get(field.key);
      const filter = text && field.filter(text, field);
      input.ariaInvalid = String(Boolean(text && !filter));
      input.classList.toggle("set", Boolean(text));
      if (filter) filters.push(filter);
      else if (text) fault = `${field.title}: "${text}" is not understood. ${input.title}`;
    }
    this.clear.hidden = !filters.length && !fault;
    if (fault) throw new Error(fault);
    const page = Math.max(1, Number.parseInt(this.state.get("page"), 10) || 1);
    return { ...this.order(), filters, page, offset: (page - 1) * ROWS_A_PAGE, limit: ROWS_A_PAGE };
  }

  order() {
    const sort = this.state.get("sort") ?? this.source.firstSort ?? "";
    const column = JOB_COLUMNS.find(({ key, filter }) => filter && key === sort.replace(/^-/, ""));
    return { column, direction: sort.startsWith("-") ? -1 : 1 };
  }

  /** An answer that comes after a later question is dropped. */
  async load() {
    const turn = ++this.turn;
    this.element.ariaBusy = "true";
    try {
      const query = this.query();
      const answer = await this.source.runs(query);
      if (turn !== this.turn) return;
      this.show(answer, query);
      const total = await this.source.total(query).catch((error) => error);
      if (turn !== this.turn) return;
      fill(
        this.totals,
        total instanceof Error
          ? el("p.hint", `There are no totals: ${total.message}`)
          : totalFacts(total),
      );
    } catch (error) {
      if (turn !== this.turn) return;
      if (!this.columns) this.showHeadings(columnsFor([], ({ key }) => this.state.get(key)));
      for (const part of [this.body, this.totals, this.pager]) fill(part);
      fill(this.message, el("span.caution", error.message));
    }
    this.element.ariaBusy = "false";
  }

  /** Columns only come and never go, so that a filter stays where it is being typed. */
  showHeadings(columns, runs = []) {
    const sorted = this.order();
    const heading = (column) => {
      const isSorted = column === sorted.column;
      const descends = isSorted ? sorted.direction > 0 : column.numeric || column.largestFirst;
      const onclick = () => this.change({ sort: (descends ? "-" : "") + column.key });
      const width = columnWidth(column, runs);
      const element = headingCell(
        column,
        width ? `${width}em` : "",
        column.filter
          ? el("button", { id: `sort-${column.key}`, onclick }, column.title)
          : column.title,
      );
      element.ariaSort = !isSorted ? "none" : sorted.direction > 0 ? "ascending" : "descending";
      return element;
    };
    const focused = document.activeElement;
    fill(this.headings, columns.map(heading));
    if (columns.length !== this.columns?.length)
      fill(
        this.filterRow,
        columns.map((column) => el(`td.${column.key}`, this.inputs.get(column))),
      );
    this.columns = columns;
    if (focused.id) document.getElementById(focused.id)?.focus({ preventScroll: true });
  }

  show({ runs, more, searched }, { page, offset, filters }) {
    const isFirst = !this.columns;
    const isWanted = (column) => this.columns?.includes(column) || this.state.get(column.key);
    this.showHeadings(columnsFor(this.source.all ?? runs, isWanted), runs);
    refill(
      this.body,
      runs.map((run) => jobRow(run, this.columns, this.links)),
    );
    const none =
      page > 1
        ? "There are no more jobs."
        : filters.length
          ? "No job passes these filters."
          : this.source.empty;
    fill(
      this.message,
      !runs.length && none,
      searched &&
        ` Only the first ${plural(searched, "job")} with findings were searched. Choose a shorter period.`,
    );
    const turnTo = async (to) => {
      await this.change({ page: to > 1 && to });
      this.element.scrollIntoView();
    };
    const button = (id, text, to, disabled) =>
      el("button", { id, disabled, onclick: () => turnTo(to) }, text);
    refill(
      this.pager,
      (more || page > 1) && [
        button("previous", "‹ Previous", page - 1, page === 1),
        runs.length > 0 && el("span.hint", `${offset + 1} to ${offset + runs.length}`),
        button("next", "Next ›", page + 1, !more),
      ],
    );
    const opened = [...this.body.children].find((row) => row.dataset.job === this.state.get("at"));
    opened?.classList.add("opened");
    if (isFirst) opened?.scrollIntoView({ block: "center" });
    this.source.shown?.(runs, this.body);
  }

  async save() {
    try {
      const limit = this.source.all?.length ?? MOST_CSV_ROWS;
      const { runs, more } = await this.source.runs({ ...this.query(), offset: 0, limit });
      saveCsv(runs);
      if (more)
        throw new Error(
          `The file has only the first ${plural(runs.length, "job")}. For more, use jobstats list.`,
        );
    } catch (error) {
      fill(this.message, el("span.caution", error.message)).scrollIntoView({ block: "nearest" });
    }
  }
}
