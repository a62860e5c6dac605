// The portal: the URL's `view` chooses a page, whose parts each ask the service for themselves.

import {
  duration,
  el,
  fill,
  pageData,
  printable,
  refill,
  showPage,
  urlOf,
  urlParameters,
} from "./common.js";
import {
  accountPage,
  emptyCard,
  machinePage,
  pageHeading,
  tablePage,
  userPage,
} from "./overviews.js";
import { ask, askOne, portalLinks } from "./service.js";
import { comparePage, jobPage, jumpBox, nodePage } from "./subjects.js";

const PAGES = new Map([
  ["machine", machinePage],
  ["account", accountPage],
  ["user", userPage],
  ["jobs", tablePage],
  ["job", jobPage],
  ["node", nodePage],
  ["compare", comparePage],
]);
const FIRST_PAGES = { user: "user", coordinator: "account", staff: "machine" };
const STALE_DATA = 900; // seconds

/** What a page's function is given. Leaving the page ends its requests and its refreshing. */
class PortalPage {
  title = "";
  controller = new AbortController();
  signal = this.controller.signal;
  tasks = [];

  get(name) {
    return urlParameters().get(name);
  }

  urlWith(values) {
    return urlOf({ ...Object.fromEntries(urlParameters()), ...values });
  }

  ask(path, parameters) {
    return ask(path, parameters, this.signal);
  }

  askOne(path, parameters) {
    return askOne(path, parameters, this.signal);
  }

  /** Calls `work` when the page is shown, and again whenever so many seconds have passed. */
  keepFresh(work, seconds = 60) {
    this.tasks.push({ work, seconds, due: 0 });
  }

  refresh() {
    const start = async (task) => {
      task.due = Infinity;
      await task.work();
      task.due = Date.now() + 1000 * task.seconds;
    };
    return Promise.all(this.tasks.filter((task) => task.due <= Date.now()).map(start));
  }

  /** A section, with what `make` promises. Null keeps what it has, and so does a later failure. */
  part(heading, make, seconds) {
    const content = el("div", el("p.card.empty.loading", "Loading…"));
    const trouble = el("p.notice.bad", { role: "alert", hidden: true });
    const element = el(
      "section.part",
      { ariaBusy: "true" },
      heading && el("header", heading),
      trouble,
      content,
    );
    let isFilled = false;
    this.keepFresh(async () => {
      try {
        const made = await make();
        if (made) refill(content, made);
        isFilled = trouble.hidden = true;
      } catch (error) {
        fill(trouble, isFilled && "This could not be refreshed. ", error.message).hidden = false;
        if (!isFilled) fill(content);
      }
      element.ariaBusy = "false";
    }, seconds);
    return element;
  }
}

const { viewer } = pageData;
viewer.accounts = [...new Set(viewer.accounts)]; // one name may be on several clusters
const tabs = el("span.tabs");
const dataAge = el("span", { id: "age", role: "status" });
const pagePlace = el("div", { id: "page", tabIndex: -1 });
let shownPage;
let shownView;

function showTabs(view) {
  const isMine = view === "user" && (urlParameters().get("user") ?? viewer.user) === viewer.user;
  const tab = (name, label, isCurrent = name === view) =>
    el("a", { href: urlOf({ view: name }), ariaCurrent: isCurrent ? "page" : "false" }, label);
  refill(
    tabs,
    viewer.role === "staff" && tab("machine", "Machine"),
    viewer.accounts.length > 0 && tab("account", "Account"),
    tab("user", "My jobs", isMine),
    tab("jobs", "Job table"),
  );
}

async function showAge() {
  try {
    const { now, last_sample: last } = await askOne("v1/status");
    // Others than staff learn only of their own jobs' samples, which may well be old.
    const isStaff = viewer.role === "staff";
    const age = last && duration(Math.max(1, Math.round(now - last)));
    dataAge.className = isStaff && (!last || now - last > STALE_DATA) ? "badge warn" : "hint";
    dataAge.title = isStaff ? "Of any job" : "Of the jobs that you may see";
    fill(dataAge, last ? `Latest sample ${age} ago` : "No samples yet");
  } catch (error) {
    dataAge.className = "badge bad";
    fill(dataAge, "Data's age unknown").title = error.message;
  }
}

function unknownPage(page) {
  page.title = "No such page";
  return [pageHeading(page.title), emptyCard("The portal has no page at this address.")];
}

/** The browser cannot restore the place in a page whose parts come later, so its history holds it. */
async function showView() {
  const view = urlParameters().get("view") ?? FIRST_PAGES[viewer.role];
  const page = new PortalPage();
  shownPage?.controller.abort();
  shownPage = page;
  const parts = (PAGES.get(view) ?? unknownPage)(page);
  const subject = `${view} ${page.title}`;
  const place = history.state?.place ?? (subject === shownView ? scrollY : 0);
  pagePlace.style.minHeight = `${place + innerHeight}px`;
  fill(pagePlace, parts);
  scrollTo(0, place);
  if (shownView) pagePlace.focus({ preventScroll: true });
  shownView = subject;
  document.title = `${printable(page.title)} · jobstats`;
  showTabs(view);
  page.keepFresh(showAge);
  await page.refresh();
  if (page === shownPage) pagePlace.style.minHeight = "";
}

function searchUrl(text) {
  const [, kind, name] = /^(user|account|host|node):(.+)/.exec(text) ?? [null, "job", text];
  return portalLinks.to(kind === "host" ? "node" : kind, name);
}

document.body.className = "wide portal";
showPage(
  [
    tabs,
    el(
      "span.status",
      dataAge,
      jumpBox("go", "Go to job…", searchUrl),
      el("bdi.hint", { id: "viewer", title: viewer.role }, viewer.user),
    ),
  ],
  pageData.notice && el("p.notice.info", { id: "site-notice" }, pageData.notice),
  pagePlace,
);
history.scrollRestoration = "manual";
addEventListener("click", () => history.replaceState({ place: scrollY }, ""), true);
addEventListener("hashchange", showView);
document.addEventListener("visibilitychange", () => document.hidden || shownPage.refresh());
setInterval(() => document.hidden || shownPage.refresh(), 5000);
showView();
