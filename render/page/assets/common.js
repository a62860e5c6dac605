// What all pages share: elements, words, the URL and the theme. Text from jobs only ever becomes
// text nodes, so it cannot be taken for markup.

/** What render/page/ put into the page. */
export const pageData = JSON.parse(document.getElementById("data").textContent);

/** The part of the URL after "#" holds the view, as names and values. */
export function urlParameters() {
  return new URLSearchParams(location.hash.slice(1));
}

/** The link to a view. What is null, false or "" is left out. */
export function urlOf(parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value || value === 0);
  return `#${new URLSearchParams(given)}`;
}

/** One view's own parameters. Setting some makes no new entry in the browser's history. */
export function urlState(prefix = "") {
  return {
    get: (name) => urlParameters().get(prefix + name),
    set(values) {
      const parameters = Object.fromEntries(urlParameters());
      for (const [name, value] of Object.entries(values)) parameters[prefix + name] = value;
      const hash = urlOf(parameters);
      if (hash !== (location.hash || "#")) history.replaceState(history.state, "", hash);
    },
  };
}

/** Shows control characters and direction overrides, which could hide or reorder other text. */
export function printable(text) {
  return String(text).replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (character) => {
    const code = character.charCodeAt(0);
    return (code < 256 ? "\\x" : "\\u") + code.toString(16).padStart(2, "0");
  });
}

/** Replaces an element's children. Arrays are flattened; null, false and "" are left out. */
export function fill(element, ...children) {
  const shown = children.flat(Infinity).filter((child) => child || child === 0);
  element.replaceChildren(...shown.map((one) => (one instanceof Node ? one : printable(one))));
  return element;
}

/** el("p.note", {title: "..."}, children...), where the properties may be left out. */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  return fill(element, children);
}

/** As fill, for new contents that are like the old: what was open or had the focus stays so. */
export function refill(element, ...children) {
  const label = (details) => details.firstChild.textContent;
  const open = new Set([...element.querySelectorAll("details[open]")].map(label));
  const focusable = () => [...element.querySelectorAll("a, button, input, select, [tabindex]")];
  const focused = focusable().indexOf(document.activeElement);
  const { scrollX, scrollY } = window;
  fill(element, ...children);
  for (const details of element.querySelectorAll("details"))
    details.open ||= open.has(label(details));
  focusable()[focused]?.focus({ preventScroll: true });
  if (element.isConnected) scrollTo(scrollX, scrollY);
}

/** Text as a link, or as it is if there is no address. */
export function link(href, ...children) {
  return href ? el("a", { href }, children) : children;
}

/** Pairs of a label and a value. Those with no value are left out. */
export function factList(facts) {
  const known = facts.filter(([, value]) => value);
  return el(
    "dl.facts",
    known.map(([label, value]) => el("div", el("dt", label), el("dd", value))),
  );
}

export function table(headings, rows) {
  const row = (tag, cells) =>
    el(
      "tr",
      cells.map((cell) => el(tag, cell)),
    );
  const body = el(
    "tbody",
    rows.map((cells) => row("td", cells)),
  );
  return el("div.scroll", el("table", el("thead", row("th", headings)), body));
}

export function tile(label, number, unit, ...rest) {
  return el("div.card.tile", el("h3", label), el("p.figure", number, el("small", unit)), rest);
}

export function plural(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function threeDigits(value) {
  return String(Number(value.toPrecision(3)));
}

export const PREFIXED_UNITS = ["", "B", "B/s", "FLOP/s", "Hz", "W", "J"];

/** The number and the unit: ["46.6", "GB/s"]. Memory is in powers of two, as it is asked for. */
export function quantityParts(value, unit) {
  if (unit === "ratio") return [String(Math.round(1000 * value) / 10), "%"];
  if (unit === "s") return [duration(value), ""];
  const prefixes = unit === "B" ? ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"] : ["", ..."kMGTPE"];
  let power = 0;
  const step = unit === "B" ? 1024 : 1000;
  for (; Math.abs(value) >= step - 0.5 && power + 1 < prefixes.length; power++) value /= step;
  const number = Math.abs(value) >= 999.5 ? value.toFixed(0) : threeDigits(value);
  return unit && PREFIXED_UNITS.includes(unit)
    ? [number, prefixes[power] + unit]
    : [number + prefixes[power], unit];
}

export function quantity(value, unit) {
  if (!Number.isFinite(value)) return "unknown";
  return quantityParts(value, unit)
    .join(unit === "ratio" ? "" : " ")
    .trim();
}

export function hoursText(hours) {
  if (!Number.isFinite(hours)) return "unknown";
  if (hours >= 99999.5) return quantity(hours, "");
  if (hours > 0 && hours < 0.05) return "<0.1";
  return hours.toLocaleString("en", { maximumFractionDigits: hours < 10 ? 1 : 0 });
}

export function percentText(share) {
  return Number.isFinite(share) ? `${Math.round(100 * share)}%` : "unknown";
}

export const BOUNDS = {
  lower: { sign: "≥ ", name: "lower bound" },
  upper: { sign: "≤ ", name: "upper bound" },
  estimate: { sign: "≈ ", name: "estimate" },
};

export function boundSign(figure) {
  return BOUNDS[figure.bound]?.sign ?? "";
}

/** To the minute if it is an hour or more, unless it is to be exact. */
export function duration(seconds, exact = false) {
  if (seconds < 59.95) return `${threeDigits(seconds)}s`;
  const whole = Math.round(seconds);
  const parts = [
    [Math.floor(whole / 86400), "d"],
    [Math.floor(whole / 3600) % 24, "h"],
    [Math.floor(whole / 60) % 60, "m"],
    [whole % 60, "s"],
  ];
  const first = parts.findIndex(([count]) => count);
  const shown = parts.slice(first, exact ? 4 : Math.max(3, first + 2)).filter(([count]) => count);
  return shown.map((part) => part.join("")).join(" ");
}

/** 2024-03-01 14:00, in the reader's time zone. */
export function dateTime(epochSeconds) {
  const date = new Date(epochSeconds * 1000);
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60000);
  return local.toISOString().slice(0, 16).replace("T", " ");
}

/** The same, without this year's number or another year's time. */
export function shortDateTime(epochSeconds) {
  const text = dateTime(epochSeconds);
  return text.startsWith(new Date().getFullYear()) ? text.slice(5) : text.slice(0, 10);
}

export function zoneName(epochSeconds) {
  const parts = new Intl.DateTimeFormat("en", { timeZoneName: "short" }).formatToParts(
    epochSeconds * 1000,
  );
  return parts.find((part) => part.type === "timeZoneName").value;
}

/** low_cpu becomes Low CPU. */
export function ruleTitle(rule) {
  const words = rule
    .replaceAll("_", " ")
    .replace(/\b(cpu|gpu|cpi|mpi|sm)\b/g, (w) => w.toUpperCase());
  return words.charAt(0).toUpperCase() + words.slice(1);
}

export function stateTone(state) {
  return /^comp/i.test(state) ? "good" : /^(run|pend)/i.test(state) ? "info" : "bad";
}

export function stateText(state) {
  return state.toLowerCase().replaceAll("_", " ");
}

export function stateBadge(run) {
  const state = run.running ? "running" : run.state;
  return state && el(`span.badge.${stateTone(state)}`, stateText(state));
}

export function meter(share) {
  const bar = el("span");
  bar.style.width = `${100 * Math.min(1, Math.max(0, share))}%`;
  return el("span.meter", bar);
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  for (const canvas of document.querySelectorAll("canvas"))
    canvas.dispatchEvent(new Event("themechange"));
}

/** Lays out the page around its sections. */
export function showPage(links, ...sections) {
  const flip = () => setTheme(document.documentElement.dataset.theme !== "dark");
  setTheme(prefersDark.matches);
  prefersDark.onchange = () => setTheme(prefersDark.matches);
  document.body.append(
    el(
      "main",
      el(
        "nav",
        el("b", "jobstats"),
        links,
        el("button", { id: "theme", onclick: flip }, "◐ Theme"),
      ),
      sections,
      el("footer", `Made by jobstats ${pageData.version}. This page makes no outside requests.`),
    ),
  );
}
