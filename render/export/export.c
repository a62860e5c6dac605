#include "render/export/export.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/names.h"
#include "base/text.h"
#include "render/job/array.h"
#include "render/job/steps.h"

struct visit {
    struct export *export;
    export_host_fn *take;
    void *context;
    ARRAY(const struct js_table *) tables;
    struct names wanted, seen; /* types; if none is wanted, all are */
};

void export_write_paged(const struct js_table *table, const void *data, size_t size,
                        export_bytes_fn *write, void *to)
{
    enum {
        AT_ONCE = 4 << 20
    };
    for (size_t done = 0; done < size; done += AT_ONCE) {
        write(to, (const char *)data + done, size - done < AT_ONCE ? size - done : AT_ONCE);
        js_table_release_pages(table);
    }
}

static int list_wanted(struct visit *visit, struct js_error *error)
{
    const char *list;
    for (size_t n = 0; visit->export->types && (list = visit->export->types[n]); n++)
        for (size_t length; *(list += strspn(list, ", ")); list += length) {
            char type[256];
            length = strcspn(list, ", ");
            snprintf(type, sizeof type, "%.*s", (int)length, list);
            if (names_add(&visit->wanted, type) < 0)
                return error_no_memory(error);
        }
    return 0;
}

static int check_wanted(const struct visit *visit, struct js_error *error)
{
    for (size_t i = 0; i < visit->wanted.list.count; i++) {
        struct suggestions suggestions = {.wanted = visit->wanted.list.items[i]};
        char nearest[700];
        if (names_find(&visit->seen, suggestions.wanted) >= 0)
            continue;
        for (size_t j = 0; j < visit->seen.list.count; j++)
            suggestions_offer(&suggestions, visit->seen.list.items[j]);
        return error_set(error, ENOENT, "no host has the type '%s'%s", suggestions.wanted,
                         suggestions_format(&suggestions, nearest, sizeof nearest));
    }
    return 0;
}

static void count_series(struct export *export, const struct js_table *table)
{
    const struct js_table_info *info = js_table_get_info(table);
    export->n_series += info->n_devices * info->n_keys;
    for (size_t device = 0; device < info->n_devices; device++)
        for (size_t key = 0; key < info->n_keys; key++)
            export->n_inexact += js_table_series(table, device, key)->bound != JS_EXACT;
}

static int visit_host(void *context, struct js_host *host, struct js_error *error)
{
    struct visit *visit = context;
    const char *type;
    visit->tables.count = 0;
    for (size_t i = 0; (type = js_host_type(host, i)); i++) {
        const struct js_table *table;
        if (names_add(&visit->seen, type) < 0)
            return error_no_memory(error);
        if (visit->wanted.list.count && names_find(&visit->wanted, type) < 0)
            continue;
        int result = js_host_table(host, type, &table, error);
        if (result < 0)
            return result;
        if (!js_table_series(table, 0, 0))
            continue;
        if (!ARRAY_PUSH(visit->tables, table))
            return error_no_memory(error);
        count_series(visit->export, table);
    }
    for (size_t i = 0; js_host_problem(host, i); i++)
        messages_problem(visit->export->messages, js_host_problem(host, i));
    struct export_host whole = {.host = host,
                                .info = js_host_get_info(host),
                                .tables = visit->tables.items,
                                .n_tables = visit->tables.count};
    whole.times = js_host_times(host, &whole.n_times);
    int result = visit->take(visit->context, &whole, error);
    const struct output *output = &visit->export->output;
    if (!result && output->stream && ferror(output->stream))
        return error_set(error, EIO, "cannot write %s: %m", output->name);
    return result;
}

int export_each_host(struct export *export, export_host_fn *take, void *context,
                     struct js_error *error)
{
    struct visit visit = {.export = export, .take = take, .context = context};
    int result = list_wanted(&visit, error);
    if (!result)
        result = js_run_each_host_paged(export->run, export->align, NULL, NULL, visit_host, &visit,
                                        error);
    if (!result)
        result = check_wanted(&visit, error);
    free(visit.tables.items);
    names_free(&visit.wanted);
    names_free(&visit.seen);
    return result;
}

int export_check(const struct export *export, struct js_error *error)
{
    const struct js_run_info *run = js_run_get_info(export->run);
    for (size_t i = 0; js_run_problem(export->run, i); i++)
        messages_problem(export->messages, js_run_problem(export->run, i));
    if (array_refuse_samples(export->run, error) < 0 || step_refuse_samples(export->run, error) < 0)
        return -ENODATA;
    return run->n_hosts ? 0
                        : error_set(error, ENODATA, "job %s has no samples to export", run->job);
}
