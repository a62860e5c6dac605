// Drawing on canvases: sizes, colours, axes and the tooltip.

import { el, fill, PREFIXED_UNITS, printable, quantity } from "./common.js";

export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** Clears a canvas, and gives its context in CSS pixels. */
export function freshContext(canvas) {
  const scale = devicePixelRatio;
  canvas.width = Math.round(canvas.clientWidth * scale);
  canvas.height = Math.round(canvas.clientHeight * scale);
  const context = canvas.getContext("2d");
  context.scale(scale, scale);
  context.font = `11px ${getComputedStyle(document.body).fontFamily}`;
  context.textBaseline = "middle";
  return context;
}

// Paper has its own width and colours, and observers of sizes are not told in time.
matchMedia("print").addEventListener("change", () => {
  for (const canvas of document.querySelectorAll("canvas"))
    canvas.dispatchEvent(new Event("themechange"));
});

/** Calls draw now, and whenever the canvas's size or the theme changes. */
export function keepDrawn(canvas, draw) {
  new ResizeObserver(draw).observe(canvas);
  canvas.addEventListener("themechange", draw);
}

export function drawText(context, text, x, y, align, ink = "faint") {
  context.fillStyle = colour(ink);
  context.textAlign = align;
  context.fillText(printable(text), x, y);
}

/** Runs draw with nothing painted outside the box. */
export function clipped(context, box, draw) {
  context.save();
  context.beginPath();
  context.rect(box.left, box.top - 2, box.width, box.height + 4);
  context.clip();
  draw();
  context.restore();
}

/** The fill that means "no data". */
export function hatching(context) {
  const tile = el("canvas", { width: 7, height: 7 });
  const pen = tile.getContext("2d");
  pen.strokeStyle = colour("hatch");
  pen.moveTo(0, 7);
  pen.lineTo(7, 0);
  pen.stroke();
  return context.createPattern(tile, "repeat");
}

/** The lowest and highest known values of any rows, stretched to include 0. */
export function extent(rows) {
  let [low, high] = [0, 0];
  for (const row of rows)
    for (const value of row) {
      if (value < low) low = value;
      if (value > high) high = value;
    }
  return [low, high];
}

/** Round ticks that cover the rows. */
export function valueAxis(rows, unit, mostSteps) {
  let [low, high] = extent(rows);
  if (high === low || (unit === "ratio" && high < 1.02)) high = 1;
  const least = (high - low) / mostSteps;
  const power = 10 ** Math.floor(Math.log10(least));
  const step =
    unit === "B"
      ? 2 ** Math.ceil(Math.log2(least))
      : power * [1, 2, 2.5, 5, 10].find((factor) => factor * power >= least * 0.9999);
  const [first, last] = [Math.floor(low / step), Math.ceil(high / step - 1e-3)];
  const ticks = Array.from({ length: last - first + 1 }, (_, i) => (first + i) * step);
  const share = (value) => Math.min(1, Math.max(0, (value / step - first) / (last - first)));
  return { ticks, share };
}

/** A long unit does not fit beside an axis, and is left to the title. */
export function fitsTicks(unit) {
  return unit === "ratio" || (PREFIXED_UNITS.includes(unit) && unit.length <= 3);
}

export function tickLabel(value, unit) {
  if (!value) return "0";
  return quantity(value, fitsTicks(unit) ? unit : "");
}

/** Maps 0 to 1 onto one of the theme's ramps. */
export function heatPalette(ramp) {
  const stops = colour(ramp).match(/#\w{6}/g);
  const channel = (stop, i) => parseInt(stops[stop].slice(1 + 2 * i, 3 + 2 * i), 16);
  const shades = Array.from({ length: 101 }, (_, percent) => {
    const place = (percent / 100) * (stops.length - 1);
    const stop = Math.min(Math.floor(place), stops.length - 2);
    const mix = (i) =>
      channel(stop, i) + (channel(stop + 1, i) - channel(stop, i)) * (place - stop);
    return `rgb(${[0, 1, 2].map((i) => Math.round(mix(i)))})`;
  });
  return (share) => shades[Math.round(100 * share)];
}

export function swatch(ink) {
  const element = el("i.swatch");
  element.style.background = `var(--${ink})`;
  return element;
}

export const tooltip = {
  element: el("div", { id: "tooltip", hidden: true, role: "status" }),

  /** `place` has clientX and clientY. Each line is a label and a value. */
  show(place, { title, lines, footer }, onDismiss) {
    const rows = lines.map(([label, value]) => el("div", el("span", label), el("b", value)));
    const { style } = fill(this.element, el("header", title), rows, footer && el("footer", footer));
    if (!this.element.isConnected) document.body.append(this.element);
    this.element.hidden = false;
    const { offsetWidth: width, offsetHeight: height } = this.element;
    const { clientX: x, clientY: y } = place;
    const isUnderFinger = place.pointerType === "touch";
    const top = isUnderFinger && y > height + 32 ? y - height - 28 : y + 14;
    style.left = `${Math.max(4, x + width + 24 < innerWidth ? x + 14 : x - width - 14)}px`;
    style.top = `${Math.max(4, Math.min(top, innerHeight - height - 4))}px`;
    this.dismissLater(onDismiss ?? (() => this.hide()));
  },

  /** A finger does not leave as a mouse does, so the next touch or scroll takes its place. */
  dismissLater(dismiss) {
    this.listening?.abort();
    this.listening = new AbortController();
    const options = { capture: true, passive: true, signal: this.listening.signal };
    const shownAt = scrollY;
    addEventListener("pointerdown", dismiss, options);
    addEventListener("scroll", () => Math.abs(scrollY - shownAt) > 2 && dismiss(), options);
    addEventListener("keydown", ({ key }) => key === "Escape" && dismiss(), options);
  },

  hide() {
    this.listening?.abort();
    this.element.hidden = true;
  },
};

export function hasModifier(event) {
  return event.ctrlKey || event.metaKey || event.altKey;
}
