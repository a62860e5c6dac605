/* Tables of many jobs. Those that can fail give -errno, and still write the rows that they have. */
#ifndef RENDER_TABLES_OVERVIEWS_H
#define RENDER_TABLES_OVERVIEWS_H

#include "render/format/messages.h"
#include "render/format/table.h"

struct overview {
    FILE *out;
    enum format format;
    const struct messages *messages;
    size_t n_unread; /* runs that audit_write or top_write passed over, each with a warning */
};

enum {
    LIST_MOST_METRICS = 16
};

struct list_metrics {
    size_t count, indexes[LIST_MOST_METRICS];
    const char *names[LIST_MOST_METRICS];
    bool has_application; /* which also comes from the summary */
};

/* The metrics that a filter's conditions or sort keys name. Both lists end with NULL. */
struct list_metrics list_metrics_named(const struct js_archive *archive,
                                       const char *const *conditions, const char *const *sort_keys);
int list_write(const struct overview *overview, struct js_list *list,
               const struct list_metrics *metrics, struct js_error *error);

/* `rules` ends with NULL. If it is empty, any finding counts. -EINVAL if one is unknown. */
int audit_check_rules(const struct js_archive *archive, const char *const *rules,
                      struct js_error *error);
int audit_write(struct overview *overview, struct js_list *list, const char *const *rules,
                size_t most_rows, struct js_error *error);

struct top_options {
    int64_t now;
    size_t most_rows;
    bool redraws; /* it clears the terminal first */
};

int top_write(struct overview *overview, const struct js_archive *archive, struct js_list *list,
              const struct top_options *options, struct js_error *error);

void usage_write(const struct overview *overview, const struct js_usage *usage);

/* `summary` is NULL if the run could not be read. To keep either, set its pointer to NULL. False
 * if memory ran out. */
typedef bool overview_take_fn(void *context, struct js_run **run, struct js_summary **summary);

/* Gives each run of a list with its summary, and shows its progress. */
int overview_each_run(struct overview *overview, struct js_list *list,
                      __typeof__(js_run_summarize) *summarize, overview_take_fn *take,
                      void *context, struct js_error *error);

#endif
