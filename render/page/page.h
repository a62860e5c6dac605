/* Self-contained HTML pages: a style sheet, scripts, and one JSON object that they draw. */
#ifndef RENDER_PAGE_PAGE_H
#define RENDER_PAGE_PAGE_H

#include "jobstats.h"
#include "render/format/json.h"

enum page_kind {
    PAGE_JOB,
    PAGE_SITE,
    PAGE_FLAME,
    PAGE_PORTAL
};

/* Between these two calls, the page's data is an open object. */
struct json page_begin(FILE *out, const char *title);
/* The portal's page has its script and its style sheet beside it, as portal.js and portal.css. */
struct json portal_begin(FILE *out);
void page_end(struct json *json, enum page_kind kind);
/* The modules that draw a page, joined into one. */
void page_write_script(FILE *out, enum page_kind kind);
void page_write_style(FILE *out, enum page_kind kind);

struct page_name {
    char text[200];
};

/* The name of a run's file. Whatever the job's id, it is one plain name, and is safe in a URL. */
struct page_name page_name(const struct js_run_info *run);

struct job_page_options {
    double peak_flops, peak_bandwidth; /* of one host, for the roofline; NaN if not given */
    bool in_site;
};

/* 0 or -errno. */
int job_page_write(FILE *out, struct js_run *run, const struct js_summary *summary,
                   const struct job_page_options *options, struct js_error *error);

/* The members that the job's view is drawn from. */
int job_page_write_data(struct json *json, struct js_run *run, const struct js_summary *summary,
                        const struct job_page_options *options, struct js_error *error);

/* Writes the member that the charts are drawn from, reading a few hosts at a time. It covers at
 * least the time between `from` and `to`, in seconds from the run's first sample. */
int page_write_timeline(struct json *json, struct js_run *run, const struct js_summary *summary,
                        double from, double to, struct js_error *error);

/* The members of a run's row in the job table. `summary` is NULL if the run could not be read. */
void table_write_row(struct json *json, const struct js_run *run, const struct js_summary *summary);
/* Its CPU usage from start to end, in percent. Null without a summary that has a history. */
void table_write_plot(struct json *json, const char *key, const struct js_summary *summary);
/* The member that says which cells each rule's findings colour. */
void table_write_rules(struct json *json, const struct js_archive *archive);

/* Writes the object that is a run's row in a site's table. With no summary, it has no page. */
void site_write_row(struct json *json, const struct js_run *run, const struct js_summary *summary);

/* `filters` are names and values in turn, ending with NULL. `rows` is what site_write_row wrote. */
void site_write_index(FILE *out, const struct js_archive *archive, const char *const *filters,
                      const char *rows);

#endif
