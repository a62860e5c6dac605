#include "render/tables/schema.h"

#include "base/error.h"
#include "base/names.h"
#include "base/text.h"
#include "render/format/screen.h"

static const char *const key_columns[] = {"type", "key", "kind", "unit", "bits", "meaning", NULL};

struct listing {
    struct table table;
    const char *only_type;
    struct names seen; /* hosts may differ, and each key is listed once */
    struct suggestions types;
};

static int add_key(struct listing *listing, const char *type, const struct js_key *key,
                   struct js_error *error)
{
    char name[1024];
    size_t n_seen = listing->seen.list.count;
    snprintf(name, sizeof name, "%s %s", type, key->name);
    if (names_add(&listing->seen, name) < 0)
        return error_no_memory(error);
    if (listing->seen.list.count > n_seen)
        table_add(&listing->table,
                  (struct cell[]){cell_text(type), cell_text(key->name),
                                  cell_text(key->kind == JS_COUNTER ? "counter" : "gauge"),
                                  cell_text(key->unit), cell_count(key->width),
                                  cell_text(key->about)});
    return 0;
}

static bool is_wanted(struct listing *listing, const char *type)
{
    if (listing->only_type)
        suggestions_offer(&listing->types, type);
    return !listing->only_type || text_equal(listing->only_type, type);
}

static int add_host(void *context, struct js_host *host, struct js_error *error)
{
    struct listing *listing = context;
    const char *type;
    int result = 0;
    for (size_t i = 0; !result && (type = js_host_type(host, i)); i++) {
        const struct js_table *table = NULL;
        if (!is_wanted(listing, type) || (result = js_host_table(host, type, &table, error)) < 0)
            continue;
        for (size_t key = 0; !result && js_table_key(table, key); key++)
            result = add_key(listing, type, js_table_key(table, key), error);
    }
    return result;
}

static int add_catalog(struct listing *listing, const struct js_archive *archive,
                       struct js_error *error)
{
    const struct js_type *type;
    int result = 0;
    for (size_t i = 0; (type = js_archive_type(archive, i)); i++)
        for (size_t key = 0; !result && key < type->n_keys && is_wanted(listing, type->name); key++)
            result = add_key(listing, type->name, js_archive_key(archive, i, key), error);
    return result;
}

int schema_write_keys(FILE *out, enum format format, const struct js_archive *archive,
                      struct js_run *run, const char *type, struct js_error *error)
{
    struct listing listing = {table_start(out, format, key_columns), type,
                              .types = {.wanted = type}};
    char nearest[700];
    int result =
        run ? js_run_each_host_paged(run, JS_ALIGN_NONE, NULL, NULL, add_host, &listing, error)
            : add_catalog(&listing, archive, error);
    if (!result && type && !listing.seen.list.count)
        result = error_set(error, ENOENT, "%s type '%s'%s", run ? "the job has no" : "there is no",
                           type, suggestions_format(&listing.types, nearest, sizeof nearest));
    names_free(&listing.seen);
    (result < 0 ? table_abandon : table_finish)(&listing.table);
    return result;
}

static void start_entry(struct screen *screen, const char *name, const char *unit,
                        const char *about)
{
    screen_heading(screen, name);
    screen_print(screen, *unit ? " (%s)" : "%s", unit);
    screen_line(screen, 2, 2, SIZE_MAX);
    screen_print(screen, "%s", about);
}

static void print_detail(struct screen *screen, const char *label, const char *text)
{
    if (!*text)
        return;
    screen_line(screen, 2, 4, SIZE_MAX);
    screen_print(screen, "%s%s", label, text);
}

void schema_write_metrics(FILE *out, enum format format, const struct js_archive *archive,
                          const char *only)
{
    static const char *const columns[] = {"metric", "unit", "meaning", "formula", "caveat", NULL};
    const struct js_metric_definition *metric;
    struct table table = table_start(out, format, columns);
    struct screen screen = screen_start(out);
    for (size_t i = 0; (metric = js_archive_metric(archive, i)); i++) {
        if (only && !text_equal(only, metric->name))
            continue;
        if (format != FORMAT_TEXT) {
            table_add(&table, (struct cell[]){cell_text(metric->name), cell_text(metric->unit),
                                              cell_text(metric->about), cell_text(metric->formula),
                                              cell_text(metric->caveat)});
            continue;
        }
        start_entry(&screen, metric->name, metric->unit, metric->about);
        print_detail(&screen, "= ", metric->formula);
        print_detail(&screen, "", metric->caveat);
    }
    screen_end_line(&screen);
    if (format != FORMAT_TEXT)
        table_finish(&table);
}

void schema_write_rules(FILE *out, enum format format, const struct js_archive *archive)
{
    /* Scripts read the CSV by position, so it gains no column. */
    const char *const columns[] = {"rule",
                                   "meaning",
                                   "when",
                                   "core_hours",
                                   "message",
                                   "advice",
                                   format == FORMAT_CSV ? NULL : "gpu_hours",
                                   NULL};
    const struct js_rule *rule;
    struct table table = table_start(out, format, columns);
    struct screen screen = screen_start(out);
    for (size_t i = 0; (rule = js_archive_rule(archive, i)); i++) {
        if (format != FORMAT_TEXT) {
            table_add(&table, (struct cell[]){cell_text(rule->name), cell_text(rule->about),
                                              cell_text(rule->when), cell_text(rule->core_hours),
                                              cell_text(rule->message), cell_text(rule->advice),
                                              cell_text(rule->gpu_hours)});
            continue;
        }
        start_entry(&screen, rule->name, "", rule->about);
        print_detail(&screen, "when: ", rule->when);
        print_detail(&screen, "core-hours: ", rule->core_hours);
        print_detail(&screen, "GPU-hours: ", rule->gpu_hours);
        print_detail(&screen, "advice: ", rule->advice);
    }
    const struct js_metric_definition *figure;
    if (format == FORMAT_TEXT)
        screen_heading(&screen, "Figures that the rules use");
    for (size_t i = 0; format == FORMAT_TEXT && (figure = js_archive_rule_figure(archive, i));
         i++) {
        print_detail(&screen, "", figure->name);
        screen_print(&screen, " = %s", figure->formula);
    }
    screen_end_line(&screen);
    if (format != FORMAT_TEXT)
        table_finish(&table);
}
