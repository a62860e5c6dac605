#include "cli/tacc_text.h"

#include <inttypes.h>

#include "base/text.h"
#include "cli/spell.h"

enum {
    BILLION = 1000000000
};

/* The format has no escapes, so what would end the word becomes an underscore. */
static void write_word(FILE *out, const char *word, const char *forbidden)
{
    for (; *word; word++)
        putc_unlocked((unsigned char)*word < ' ' || strchr(forbidden, *word) ? '_' : *word, out);
}

/* Readers allow spaces in a name such as that of a process, `my app/71/0-3/0`. */
static void write_device(FILE *out, const char *device)
{
    const char *space = strrchr(device, ' ');
    bool spaces_are_safe = space && *device != ' ' && strchr(space, '/') && space[1] != '@';
    write_word(out, *device ? device : "-", spaces_are_safe ? "" : " ");
}

static void write_schema(FILE *out, const struct js_table *table)
{
    const struct js_table_info *info = js_table_get_info(table);
    putc('!', out);
    write_word(out, info->type, " ");
    for (size_t i = 0; i < info->n_keys; i++) {
        const struct js_key *key = js_table_key(table, i);
        putc(' ', out);
        write_word(out, key->name, " ,");
        fprintf(out, "%s%s", key->kind == JS_COUNTER ? ",E" : "", *key->unit ? ",U=" : "");
        write_word(out, key->unit, " ,");
    }
    fputs("\n#bounds ", out);
    for (size_t key = 0; key < info->n_keys; key++) {
        unsigned bound = JS_EXACT;
        for (size_t device = 0; device < info->n_devices; device++)
            bound |= js_table_series(table, device, key)->bound;
        putc(bound ? *spell_bound(bound) : '.', out);
    }
    putc('\n', out);
}

/* Other readers know no absent value. The one before it at least makes no spike. */
static uint64_t latest_value(const struct js_series *series, size_t row)
{
    while (row && series->has_values && series->states[row] == JS_ABSENT)
        row--;
    /* A counter that starts with 0 and then an impossible rate would be read as a dropout. */
    return series->values[row] + (series->corrections >> JS_TOO_FAST & 1);
}

static void write_row(FILE *out, const struct js_table *table, size_t device, size_t row)
{
    const struct js_table_info *info = js_table_get_info(table);
    bool any_present = false, ever_present = false, all_plain = true;
    for (size_t key = 0; key < info->n_keys; key++) {
        const struct js_series *series = js_table_series(table, device, key);
        any_present |= series->states[row] != JS_ABSENT;
        ever_present |= series->has_values;
        all_plain &= series->states[row] == JS_PRESENT;
    }
    if (!any_present && (ever_present || row))
        return;
    write_word(out, info->type, " ");
    putc_unlocked(' ', out);
    write_device(out, js_table_device(table, device));
    for (size_t key = 0; key < info->n_keys; key++) {
        putc_unlocked(' ', out);
        print_integer(out, latest_value(js_table_series(table, device, key), row));
    }
    if (!all_plain)
        fputs("\n#states ", out);
    for (size_t key = 0; !all_plain && key < info->n_keys; key++)
        putc('0' + js_table_series(table, device, key)->states[row], out);
    putc_unlocked('\n', out);
}

static void write_time(FILE *out, int64_t time)
{
    fprintf(out, "\n%" PRId64, time / BILLION);
    if (time % BILLION)
        fprintf(out, ".%09" PRId64, time % BILLION);
}

static void write_mark(FILE *out, const struct js_mark *mark)
{
    const char *text = mark->text + strspn(mark->text, " ");
    bool is_reserved = text_starts(text, "begin ") || text_starts(text, "end ") ||
                       text_starts(text, "rotate") || text_starts(text, "procdump");
    putc('%', out);
    if (is_reserved || !text_equal(mark->kind, "text"))
        fprintf(out, "%s: ", mark->kind);
    write_word(out, text, "");
    putc('\n', out);
}

static void write_job(FILE *out, const char *before, const char *job)
{
    fputs(before, out);
    write_word(out, job, " ,");
    putc('\n', out);
}

void tacc_text_write(FILE *out, const struct js_run_info *run, const struct export_host *host)
{
    fprintf(out, "$tacc_stats 2.3.0\n$jobstats %s\n$hostname ", js_version());
    write_word(out, host->info->full_name, " ");
    fprintf(out, "\n$interval_ns %" PRId64 "\n", run->interval);
    for (size_t i = 0; i < host->n_tables; i++)
        write_schema(out, host->tables[i]);
    for (size_t row = 0, n_marks = 0; row < host->n_times; row++) {
        bool is_last = row + 1 == host->n_times;
        write_time(out, host->times[row]);
        write_job(out, " ", run->job);
        if (!row && host->info->has_begin)
            write_job(out, "%begin ", run->job);
        for (const struct js_mark *mark; (mark = js_host_mark(host->host, n_marks)) &&
                                         (is_last || mark->time < host->times[row + 1]);
             n_marks++)
            write_mark(out, mark);
        if (is_last && host->info->has_end)
            write_job(out, "%end ", run->job);
        for (size_t i = 0; i < host->n_tables; i++)
            for (size_t device = 0; js_table_device(host->tables[i], device); device++)
                write_row(out, host->tables[i], device, row);
    }
}
