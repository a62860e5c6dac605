// The page that `jobstats report` writes for one job.

import { el, pageData, showPage } from "./common.js";
import { jobView } from "./job.js";

const reportView = jobView(pageData);
showPage(pageData.in_site && el("a", { href: "index.html" }, "All jobs"), reportView.element);
addEventListener("hashchange", () => reportView.update(pageData));
