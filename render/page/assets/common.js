// What both kinds of page share: elements, words and the theme. Text from jobs only ever becomes
// text nodes, so it cannot be taken for markup.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

/** Shows control characters and direction overrides, which could hide or reorder other text. */
function printable(text) {
  return String(text).replace(/[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, (character) => {
    const code = character.charCodeAt(0);
    return (code < 256 ? "\\x" : "\\u") + code.toString(16).padStart(2, "0");
  });
}

/** Replaces an element's children. Arrays are flattened; null, false and "" are left out. */
function fill(element, ...children) {
  const shown = children.flat(3).filter((child) => child || child === 0);
  element.replaceChildren(...shown.map((one) => (one instanceof Node ? one : printable(one))));
  return element;
}

/** el("p.note", {title: "..."}, children...), where the properties may be left out. */
function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  return fill(element, children);
}

function plural(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function threeDigits(value) {
  return String(Number(value.toPrecision(3)));
}

const PREFIXED_UNITS = ["", "B", "B/s", "FLOP/s", "Hz", "W", "J"];

/** The number and the unit: ["46.6", "GB/s"]. Memory is in powers of two, as it is asked for. */
function quantityParts(value, unit) {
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

function quantity(value, unit) {
  if (!Number.isFinite(value)) return "unknown";
  return quantityParts(value, unit)
    .join(unit === "ratio" ? "" : " ")
    .trim();
}

const BOUNDS = {
  lower: { sign: "≥ ", name: "lower bound" },
  upper: { sign: "≤ ", name: "upper bound" },
  estimate: { sign: "≈ ", name: "estimate" },
};

function boundSign(figure) {
  return BOUNDS[figure.bound]?.sign ?? "";
}

/** Its two largest parts, or all of them if it is to be exact. */
function duration(seconds, exact = false) {
  if (seconds < 59.95) return `${threeDigits(seconds)}s`;
  const whole = Math.round(seconds);
  const parts = [
    [Math.floor(whole / 86400), "d"],
    [Math.floor(whole / 3600) % 24, "h"],
    [Math.floor(whole / 60) % 60, "m"],
    [whole % 60, "s"],
  ];
  const first = parts.findIndex(([count]) => count);
  const shown = parts.slice(first, exact ? 4 : first + 2).filter(([count]) => count);
  return shown.map((part) => part.join("")).join(" ");
}

/** 2024-03-01 14:00, in the reader's time zone. */
function dateTime(epochSeconds) {
  const date = new Date(epochSeconds * 1000);
  const local = new Date(date.getTime() - date.getTimezoneOffset() * 60000);
  return local.toISOString().slice(0, 16).replace("T", " ");
}

function zoneName(epochSeconds) {
  const parts = new Intl.DateTimeFormat("en", { timeZoneName: "short" }).formatToParts(
    epochSeconds * 1000,
  );
  return parts.find((part) => part.type === "timeZoneName").value;
}

/** low_cpu becomes Low CPU. */
function ruleTitle(rule) {
  const words = rule.replaceAll("_", " ").replace(/\b(cpu|gpu|cpi|mpi|sm)\b/g, (w) => w.toUpperCase());
  return words.charAt(0).toUpperCase() + words.slice(1);
}

function stateBadge(run) {
  const state = run.running ? "running" : run.state;
  if (!state) return null;
  const tone = /^comp/i.test(state) ? "good" : /^(run|pend)/i.test(state) ? "info" : "bad";
  return el(`span.badge.${tone}`, state.toLowerCase().replaceAll("_", " "));
}

function meter(share) {
  const bar = el("span");
  bar.style.width = `${100 * Math.min(1, Math.max(0, share))}%`;
  return el("span.meter", bar);
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  dispatchEvent(new Event("themechange"));
}

/** Lays out the page around its sections. */
function showPage(link, ...sections) {
  const flip = () => setTheme(document.documentElement.dataset.theme !== "dark");
  setTheme(prefersDark.matches);
  prefersDark.onchange = () => setTheme(prefersDark.matches);
  document.body.append(
    el(
      "main",
      el("nav", el("b", "jobstats"), link, el("button", { id: "theme", onclick: flip }, "◐ Theme")),
      sections,
      el("footer", `Made by jobstats ${data.version}. This page makes no network requests.`),
    ),
  );
}
