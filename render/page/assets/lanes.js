// The jobs that a node had: as bars over time, and as a table.

import { clipped, colour, drawText } from "./canvas.js";
import { jobsAt } from "./charts.js";
import { dateTime, duration, el, plural, printable, stateBadge } from "./common.js";
import { TimePicture } from "./picture.js";
import { spanBar, troubleBadge, workTable } from "./steps.js";
import { clockSpan, clockTime } from "./timeline.js";

const MOST_LANES = 64;
const TALLEST_LANES = 240; // pixels
const MOST_HOST_JOBS = 1000; // in the table

/** Each job with its `from` and `to`, and a `lane` in which no other overlaps it. */
export function placeHostJobs(data) {
  const freeFrom = [];
  return (data.jobs ?? []).map((one) => {
    const from = one.start - data.start;
    const to = (one.running ? Math.max(one.end, data.end) : one.end) - data.start;
    const free = freeFrom.findIndex((time) => time <= from);
    const lane = free < 0 ? Math.min(freeFrom.length, MOST_LANES - 1) : free;
    freeFrom[lane] = Math.max(to, freeFrom[lane] ?? to);
    return { ...one, from, to, lane };
  });
}

class JobLanes extends TimePicture {
  constructor(job) {
    const nLanes = job.hostJobs.reduce((most, { lane }) => Math.max(most, lane + 1), 1);
    const pitch = Math.min(22, TALLEST_LANES / nLanes);
    super(job, "Jobs over time", nLanes * pitch + 36);
    Object.assign(this, { nLanes, pitch });
    const ends = job.hostJobs.flatMap(({ from, to }) => [from, to]);
    const inside = ends.filter((time) => time > 0 && time < this.view.whole);
    this.edges = [...new Set([0, ...inside, this.view.whole])].sort((a, b) => a - b);
  }

  paint(context) {
    const { left, top, width } = this.box;
    clipped(context, this.box, () => {
      for (const one of this.job.hostJobs) {
        const from = Math.max(left, this.x(one.from));
        const room = Math.min(left + width, this.x(one.to)) - from;
        if (room < 0) continue;
        const y = top + one.lane * this.pitch;
        const hasFailed = stateBadge(one)?.matches?.(".bad");
        context.globalAlpha = room > 3 ? 0.3 : 0.8;
        context.fillStyle = colour(hasFailed ? "bad" : "series-0");
        context.fillRect(from, y, Math.max(1, room - 1), this.pitch - (this.pitch > 6 ? 2 : 0.5));
        context.globalAlpha = 1;
        const fits = (text) =>
          this.pitch > 14 && context.measureText(printable(text)).width < room - 8;
        const text = [`${one.job} ${one.user ?? ""}`, one.job].find(fits);
        if (text) drawText(context, text, from + 4, y + this.pitch / 2 - 1, "left", "text");
      }
    });
  }

  rowMiddles() {
    return Array.from(
      { length: this.nLanes },
      (_, lane) => this.box.top + (lane + 0.5) * this.pitch,
    );
  }

  /** A job may be narrower than a pixel, so the nearest one in the lane counts. */
  describe(time, y) {
    const lane = Math.min(
      this.nLanes - 1,
      Math.max(0, Math.floor((y - this.box.top) / this.pitch)),
    );
    const away = ({ from, to }) =>
      Math.max(0, this.x(from) - this.x(time), this.x(time) - this.x(to));
    const [one] = this.job.hostJobs
      .filter((other) => other.lane === lane && away(other) < 3)
      .sort((a, b) => away(a) - away(b));
    if (!one) return { title: clockTime(this.job, time), lines: jobsAt(this.job, time) };
    const lines = [
      ["user", one.user],
      ["name", one.name],
      ["state", stateBadge(one)?.textContent],
      ["time", duration(one.to - one.from)],
    ];
    const footer = clockSpan(this.job, one.from, one.to);
    return { title: `Job ${one.job}`, lines: lines.filter(([, value]) => value), footer };
  }
}

export function jobLanes(job) {
  if (!job.hostJobs.length) return null;
  const caption = el("figcaption", el("h3", "Jobs"));
  return el("figure.card.lanes", { id: job.id("lanes") }, caption, new JobLanes(job).element);
}

export function hostJobTable(job) {
  if (job.data.subject !== "host") return null;
  const columns = [
    ["Job", (one) => job.link("job", one.job)],
    ["User", ({ user }) => job.link("user", user)],
    ["Name", ({ name }) => name && el("bdi", name), "minor"],
    ["When", (one) => spanBar(job, `job ${one.job}`, one.start, job.data.start + one.to), "when"],
    ["Started", ({ start }) => dateTime(start), "numeric"],
    ["Time", ({ from, to }) => duration(Math.max(0, to - from)), "numeric"],
    ["", (one) => troubleBadge(one) ?? ""],
  ];
  const latest = job.hostJobs.slice(-MOST_HOST_JOBS).reverse();
  const rest = job.hostJobs.length - latest.length;
  return el(
    "section",
    { id: job.id("host-jobs") },
    el("h2", "Jobs"),
    el(
      "div.card",
      latest.length ? workTable(columns, latest) : el("p.hint", "It had none in this period."),
    ),
    rest > 0 &&
      el("p.hint", `${plural(rest, "earlier job")} left out; jobstats show --verbose has all.`),
  );
}
