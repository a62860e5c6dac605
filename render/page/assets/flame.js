// A flame graph, with callers above what they call. Frames are numbered so that each comes
// before its descendants, which follow it without a gap.

import { colour, freshContext, hasModifier, swatch, tooltip } from "./canvas.js";
import {
  el,
  fill,
  pageData,
  plural,
  printable,
  quantity,
  showPage,
  threeDigits,
  urlState,
} from "./common.js";

const data = pageData;
const ROW = 19;
const MOST_ROWS = 300; // a canvas cannot be much taller
const MOST_ANCESTORS = 40;
const NARROWEST = 0.4; // pixels

const nFrames = data.depth.length;
const parentOf = new Int32Array(nFrames);
const endOf = new Int32Array(nFrames); // the frame after its last descendant
for (let frame = 0, path = []; frame < nFrames; frame++) {
  parentOf[frame] = path[data.depth[frame] - 1] ?? 0;
  path[data.depth[frame]] = frame;
}
for (let frame = nFrames - 1; frame >= 0; frame--) {
  endOf[frame] ||= frame + 1;
  endOf[parentOf[frame]] ||= endOf[frame];
}

const flameState = urlState();
const view = { side: data.after, zoom: 0, chosen: null, matches: null, boxes: [] };
const canvas = el("canvas", { tabIndex: 0, ariaLabel: "Flame graph", role: "application" });
const picture = el("div.picture.flame", { id: "flame" }, canvas);
const detail = el("p.detail", { id: "detail", ariaLive: "polite" });
const matched = el("output", { id: "matched" });
const search = el("input", { type: "search", id: "search", placeholder: "Search (a pattern)" });
const reset = el("button", { id: "reset", onclick: resetView }, "Reset");

const nameOf = (frame) => data.names[data.name[frame]];
const labelOf = (frame) => data.labels[data.name[frame]] ?? nameOf(frame);
const percent = (share) => `${threeDigits(100 * share || 0)}%`;
const shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const signed = (value, spell) => (value < 0 ? "−" : "+") + spell(Math.abs(value));

function amount(value) {
  if (!data.unit) return plural(Math.round(10 * value) / 10, "sample");
  return value && value < 1 ? `${threeDigits(1000 * value)} ms` : quantity(value, data.unit);
}

function change(frame, column = "total") {
  const of = (side) => side[column][frame] * side.weight;
  return of(data.after) - of(data.before);
}

const largestChange =
  data.before && data.depth.reduce((most, _, frame) => Math.max(most, Math.abs(change(frame))), 0);

function figures(frame) {
  const part = (side, column) =>
    `${amount(side[column][frame] * side.weight)} (${percent(side[column][frame] / side.total[0])})`;
  if (!data.before)
    return [
      ["Total", part(data.after, "total")],
      ["Self", part(data.after, "self")],
    ];
  const before = data.before.total[frame] * data.before.weight;
  const relative = before ? signed(change(frame) / before, percent) : "new";
  return [
    ["Before", part(data.before, "total")],
    ["After", part(data.after, "total")],
    ["Change", `${signed(change(frame), amount)} (${relative})`],
    ["Self change", signed(change(frame, "self"), amount)],
  ];
}

function childrenOf(frame) {
  const children = [];
  for (let child = frame + 1; child < endOf[frame]; child = endOf[child])
    if (view.side.total[child]) children.push(child);
  return children;
}

/** The frames that are wide enough to see. */
function layOut(width) {
  const boxes = [];
  const top = Math.max(0, data.depth[view.zoom] - MOST_ANCESTORS);
  for (let frame = view.zoom; frame && data.depth[frame] > top; ) {
    frame = parentOf[frame];
    boxes.push({ frame, x: 0, width, row: data.depth[frame] - top, above: true });
  }
  const scale = width / view.side.total[view.zoom];
  const nextX = [];
  for (let frame = view.zoom; frame < endOf[view.zoom]; ) {
    const row = data.depth[frame] - top;
    const box = { frame, x: nextX[row] ?? 0, width: view.side.total[frame] * scale, row };
    nextX[row] = box.x + box.width;
    nextX[row + 1] = box.x;
    const shown = box.width >= NARROWEST;
    if (shown) boxes.push(box);
    frame = shown && row + 1 < MOST_ROWS ? frame + 1 : endOf[frame];
  }
  return boxes;
}

function fillOf(frame, dark) {
  if (view.matches?.[data.name[frame]]) return dark ? "#9a5fe0" : "#d3a6ff";
  if (data.before) {
    // Strong colour takes a change that is large both among all changes and for this frame.
    const size = Math.abs(change(frame));
    const relative = size / (data.before.total[frame] * data.before.weight);
    const strength = (size / largestChange) * Math.min(1, relative / 0.2) || 0;
    const hue = change(frame) > 0 ? 4 : 214;
    const lightness = dark ? 24 + 18 * strength : 90 - 22 * strength;
    return `hsl(${hue} ${(dark ? 70 : 92) * Math.sqrt(strength)}% ${lightness}%)`;
  }
  let hash = 0;
  for (const letter of nameOf(frame).slice(0, 64)) hash = (hash * 31 + letter.charCodeAt(0)) % 9973;
  const hue = nameOf(frame).endsWith("_[k]") ? 150 + (hash % 40) : 8 + (hash % 40);
  return dark ? `hsl(${hue} 58% ${29 + (hash % 7)}%)` : `hsl(${hue} 88% ${68 + (hash % 11)}%)`;
}

function label(context, box) {
  const room = box.width - 8;
  let text = shorten(printable(labelOf(box.frame).slice(0, 500)), Math.floor(room / 4));
  const width = () => context.measureText(text).width;
  while (text.length > 1 && width() > room)
    text = shorten(text, Math.max(1, Math.floor((text.length * room) / width())));
  return text;
}

function draw() {
  view.boxes = layOut(picture.clientWidth);
  const rows = view.boxes.reduce((most, box) => Math.max(most, box.row + 1), 8);
  picture.style.height = `${rows * ROW}px`;
  const context = freshContext(canvas);
  const dark = getComputedStyle(document.documentElement).colorScheme === "dark";
  const ink = colour("text");
  context.strokeStyle = ink;
  context.lineWidth = 2;
  for (const box of view.boxes) {
    const y = box.row * ROW;
    context.globalAlpha = box.above ? 0.55 : 1;
    context.fillStyle = fillOf(box.frame, dark);
    context.fillRect(box.x, y, box.width - (box.width > 3), ROW - 1);
    context.fillStyle = ink;
    if (box.width > 28) context.fillText(label(context, box), box.x + 4, y + ROW / 2);
    if (box.frame === view.chosen)
      context.strokeRect(box.x + 1, y + 1, Math.max(1, box.width - 3), ROW - 3);
  }
  reset.disabled = !view.zoom && !search.value;
}

function choose(frame) {
  view.chosen = frame;
  const lines = figures(frame).map((line) => line.join(" "));
  fill(detail, el("b", el("bdi", shorten(nameOf(frame), 2000))), " · ", lines.join(" · "));
  draw();
}

function zoomTo(frame) {
  view.zoom = frame;
  flameState.set({ frame: frame || null });
  tooltip.hide();
  choose(frame);
}

function resetView() {
  search.value = "";
  findMatches();
  zoomTo(0);
}

/** Text that is no pattern, or that a name holds as it is (operator[]), is looked for plainly. */
function matcher(text) {
  const plain = (name) => name.toLowerCase().includes(text.toLowerCase());
  try {
    const pattern = new RegExp(text, "i");
    return data.names.some(plain) ? plain : (name) => pattern.test(name);
  } catch {
    return plain;
  }
}

function findMatches() {
  view.matches = search.value ? data.names.map(matcher(search.value)) : null;
  flameState.set({ search: search.value });
  let total = 0;
  for (let frame = 1; view.matches && frame < nFrames; ) {
    const matches = view.matches[data.name[frame]];
    if (matches) total += view.side.total[frame];
    frame = matches ? endOf[frame] : frame + 1;
  }
  fill(matched, view.matches && `${percent(total / view.side.total[0])} matched`);
  draw();
}

function frameAt(event) {
  const row = Math.floor(event.offsetY / ROW);
  const holds = (box) =>
    box.row === row && event.offsetX >= box.x && event.offsetX < box.x + box.width;
  return view.boxes.find(holds)?.frame;
}

function neighbour(frame, key) {
  const { total } = view.side;
  if (key === "ArrowUp") return parentOf[frame];
  if (key === "ArrowDown")
    return childrenOf(frame).reduce((a, b) => (a === frame || total[b] > total[a] ? b : a), frame);
  const siblings = childrenOf(parentOf[frame]);
  return frame && (siblings[siblings.indexOf(frame) + (key === "ArrowLeft" ? -1 : 1)] ?? frame);
}

function moveTo(frame) {
  const boxOf = () => view.boxes.find((box) => box.frame === frame);
  if (boxOf() && !boxOf().above) choose(frame);
  else zoomTo(frame);
  const y = canvas.getBoundingClientRect().top + boxOf().row * ROW;
  if (y < 120 || y > innerHeight - 2 * ROW) scrollBy(0, y - innerHeight / 2);
}

function showWidths(side) {
  view.side = side;
  flameState.set({ widths: side === data.before && "before" });
  while (view.zoom && !side.total[view.zoom]) view.zoom = parentOf[view.zoom];
  findMatches();
  choose(view.zoom);
}

function controls() {
  const sides = ["after", "before"].filter((side) => data[side]?.total[0]);
  const widths = el(
    "select",
    { id: "widths", ariaLabel: "Widths", onchange: () => showWidths(data[widths.value]) },
    sides.map((value) => el("option", { value }, `Widths: ${value}`)),
  );
  widths.value = sides.includes(flameState.get("widths")) ? flameState.get("widths") : sides[0];
  view.side = data[widths.value];
  const legend = el(
    "span.legend",
    el("span", swatch("bad"), "more than before"),
    el("span", swatch("series-0"), "less"),
  );
  return el("div.zoom-bar", search, reset, data.before && [widths, legend], matched, detail);
}

function listen() {
  search.oninput = findMatches;
  canvas.onpointerleave = () => tooltip.hide();
  canvas.onpointermove = (event) => {
    const frame = frameAt(event);
    if (frame === undefined || event.pointerType === "touch") tooltip.hide();
    else tooltip.show(event, { title: shorten(labelOf(frame), 400), lines: figures(frame) });
  };
  canvas.onclick = (event) => zoomTo(frameAt(event) ?? view.zoom);
  addEventListener("keydown", (event) => {
    if (hasModifier(event)) return;
    if (event.key === "Escape") resetView();
    else if (event.target === search) return event.key === "Enter" && canvas.focus();
    else if (event.key === "/") search.focus();
    else if (event.target !== canvas && event.target !== document.body) return;
    else if (event.key.startsWith("Arrow")) moveTo(neighbour(view.chosen, event.key));
    else if (event.key === "Enter") zoomTo(view.chosen);
    else return;
    event.preventDefault();
  });
  addEventListener("resize", draw);
  canvas.addEventListener("themechange", draw);
}

function flameHeading() {
  const facts = data.facts.flatMap((text, i) =>
    i % 2 ? el("div", el("dt", data.facts[i - 1]), el("dd", el("bdi", text))) : [],
  );
  const leftOut = data.left_out && `The ${plural(data.left_out, "narrowest frame")} are left out.`;
  const notices = [...data.warnings, leftOut].filter(Boolean).map((text) => el("p.notice", text));
  return el("header", el("h1", data.title), el("dl.facts", facts), notices);
}

document.body.className = "wide";
if (data.after.total[0] || data.before?.total[0]) {
  const help =
    "Callers lie above what they call, in the order of their names. " +
    "Click or Enter zooms, the arrow keys move, / searches, and Escape resets.";
  const graph = el("section", controls(), el("div.card", picture), el("p.hint", help));
  showPage(null, flameHeading(), graph);
  listen();
  const wanted = Number(flameState.get("frame"));
  search.value = flameState.get("search") ?? "";
  findMatches();
  zoomTo(view.side.total[wanted] ? wanted : 0);
  draw(); // a scroll bar may have taken some of the width
} else {
  showPage(null, flameHeading(), el("p.notice", "There are no samples."));
}
