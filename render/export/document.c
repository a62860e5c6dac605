#include "render/export/document.h"

#include "render/format/spell.h"
#include "render/job/facts.h"

static void write_series(const struct encoder *to, const char *key, const struct js_series *series,
                         size_t n_times)
{
    size_t n_unknown = 0;
    for (size_t row = 0; row < n_times; row++)
        n_unknown += series->states[row] == JS_PRESENT_AFTER_UNKNOWN;
    bool scaled = series->coverage < 1;
    to->open(to->state, key, '{', 1 + !!series->bound + scaled + !!n_unknown);
    to->open(to->state, "values", '[', n_times);
    for (size_t row = 0; row < n_times; row++) {
        if (series->states[row] == JS_ABSENT)
            to->text(to->state, NULL, NULL);
        else
            to->count(to->state, NULL, series->values[row]);
    }
    to->close(to->state, ']');
    if (series->bound)
        to->text(to->state, "bound", spell_bound(series->bound));
    if (scaled)
        to->number(to->state, "coverage", series->coverage);
    if (n_unknown) {
        to->open(to->state, "after_unknown", '[', n_unknown);
        for (size_t row = 0; row < n_times; row++)
            if (series->states[row] == JS_PRESENT_AFTER_UNKNOWN)
                to->count(to->state, NULL, row);
        to->close(to->state, ']');
    }
    to->close(to->state, '}');
}

static void write_table(const struct encoder *to, const struct js_table *table)
{
    const struct js_table_info *info = js_table_get_info(table);
    to->open(to->state, info->type, '{', 3);
    to->flag(to->state, "shared", info->shared);
    to->open(to->state, "keys", '{', info->n_keys);
    for (size_t i = 0; i < info->n_keys; i++) {
        const struct js_key *key = js_table_key(table, i);
        to->open(to->state, key->name, '{', 2);
        to->text(to->state, "kind", export_kind(key));
        to->text(to->state, "unit", key->unit);
        to->close(to->state, '}');
    }
    to->close(to->state, '}');
    to->open(to->state, "devices", '{', info->n_devices);
    for (size_t device = 0; device < info->n_devices; device++) {
        to->open(to->state, js_table_device(table, device), '{', info->n_keys);
        for (size_t key = 0; key < info->n_keys; key++) {
            write_series(to, js_table_key(table, key)->name, js_table_series(table, device, key),
                         info->n_times);
            js_table_release_pages(table);
        }
        to->close(to->state, '}');
    }
    to->close(to->state, '}');
    to->close(to->state, '}');
}

static void write_marks(const struct encoder *to, const struct js_host *host)
{
    size_t n_marks = 0;
    while (js_host_mark(host, n_marks))
        n_marks++;
    to->open(to->state, "marks", '[', n_marks);
    for (size_t i = 0; i < n_marks; i++) {
        const struct js_mark *mark = js_host_mark(host, i);
        to->open(to->state, NULL, '{', 3);
        to->time(to->state, "time", mark->time);
        to->text(to->state, "kind", mark->kind);
        to->text(to->state, "text", mark->text);
        to->close(to->state, '}');
    }
    to->close(to->state, ']');
}

static int write_host(void *context, const struct export_host *host, struct js_error *error)
{
    const struct encoder *to = context;
    (void)error;
    to->open(to->state, host->info->name, '{', 4);
    to->text(to->state, "full_name", host->info->full_name);
    to->open(to->state, "times", '[', host->n_times);
    for (size_t row = 0; row < host->n_times; row++)
        to->time(to->state, NULL, host->times[row]);
    to->close(to->state, ']');
    write_marks(to, host->host);
    to->open(to->state, "types", '{', host->n_tables);
    for (size_t i = 0; i < host->n_tables; i++)
        write_table(to, host->tables[i]);
    to->close(to->state, '}');
    to->close(to->state, '}');
    return 0;
}

void export_identity(const struct export *export, const struct encoder *to)
{
    const struct js_run_info *run = js_run_get_info(export->run);
    const struct fact *fact;
    to->text(to->state, "job", run->job);
    to->count(to->state, "run", run->number);
    to->time(to->state, "start", run->start);
    to->time(to->state, "end", run->end);
    to->flag(to->state, "running", run->running);
    to->text(to->state, "align", export_alignments[export->align]);
    size_t n_facts = 0;
    for (size_t i = 0; (fact = fact_at(FACTS_ALL, i)); i++)
        n_facts += js_run_fact(export->run, fact->name) != NULL;
    to->open(to->state, "facts", '{', n_facts);
    for (size_t i = 0; (fact = fact_at(FACTS_ALL, i)); i++)
        if (js_run_fact(export->run, fact->name))
            to->text(to->state, fact->name, js_run_fact(export->run, fact->name));
    to->close(to->state, '}');
}

int export_document(struct export *export, struct encoder encoder, struct js_error *error)
{
    encoder.open(encoder.state, NULL, '{', N_IDENTITY_ITEMS + 1);
    export_identity(export, &encoder);
    encoder.open(encoder.state, "hosts", '{', js_run_get_info(export->run)->n_hosts);
    int result = export_each_host(export, write_host, &encoder, error);
    if (result < 0) /* a pipe's reader must not get what looks like the whole */
        return result;
    encoder.close(encoder.state, '}');
    encoder.close(encoder.state, '}');
    return 0;
}
