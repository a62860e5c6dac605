#include "render/export/tacc_text.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/text.h"
#include "render/format/spell.h"

enum {
    BILLION = 1000000000,
    MOST_CELLS_COPIED = 4 << 20,
    SERIES_BETWEEN_RELEASES = 8
};

/* A copy of some rows of all series. Reading across the series themselves would bring all of a
 * large host into memory. */
struct rows {
    size_t count;
    uint64_t *values; /* [series][row] */
    uint8_t *states;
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
static void copy_rows(const struct rows *rows, const struct export_host *host, size_t first)
{
    size_t count = host->n_times - first < rows->count ? host->n_times - first : rows->count;
    uint64_t *values = rows->values;
    uint8_t *states = rows->states;
    for (size_t i = 0; i < host->n_tables; i++) {
        const struct js_table_info *info = js_table_get_info(host->tables[i]);
        for (size_t n = 0; n < info->n_devices * info->n_keys; n++) {
            const struct js_series *series =
                js_table_series(host->tables[i], n / info->n_keys, n % info->n_keys);
            uint64_t latest = first ? values[rows->count - 1] : series->values[0];
            memcpy(states, series->states + first, count);
            for (size_t row = 0; row < count; row++)
                values[row] = latest =
                    states[row] == JS_ABSENT ? latest : series->values[first + row];
            values += rows->count;
            states += rows->count;
            if (n % SERIES_BETWEEN_RELEASES == 0)
                js_table_release_pages(host->tables[i]);
        }
    }
}

/* `cell` is that of the device's first key in the copy. */
static void write_row(FILE *out, const struct js_table *table, size_t device, size_t row,
                      const struct rows *rows, size_t cell)
{
    const struct js_table_info *info = js_table_get_info(table);
    const uint8_t *states = rows->states + cell;
    bool any_present = false, ever_present = false, all_plain = true;
    for (size_t key = 0; key < info->n_keys; key++) {
        any_present |= states[key * rows->count] != JS_ABSENT;
        ever_present |= js_table_series(table, device, key)->has_values;
        all_plain &= states[key * rows->count] == JS_PRESENT;
    }
    if (!any_present && (ever_present || row))
        return;
    write_word(out, info->type, " ");
    putc_unlocked(' ', out);
    write_device(out, js_table_device(table, device));
    for (size_t key = 0; key < info->n_keys; key++) {
        /* A counter that starts with 0 and then an impossible rate would be read as a dropout. */
        bool is_too_fast = js_table_series(table, device, key)->corrections >> JS_TOO_FAST & 1;
        putc_unlocked(' ', out);
        print_integer(out, rows->values[cell + key * rows->count] + is_too_fast);
    }
    if (!all_plain)
        fputs("\n#states ", out);
    for (size_t key = 0; !all_plain && key < info->n_keys; key++)
        putc('0' + states[key * rows->count], out);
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

static void write_values(FILE *out, const struct export_host *host, size_t row,
                         const struct rows *rows)
{
    size_t cell = row % rows->count;
    if (!cell)
        copy_rows(rows, host, row);
    for (size_t i = 0; i < host->n_tables; i++) {
        const struct js_table_info *info = js_table_get_info(host->tables[i]);
        for (size_t device = 0; device < info->n_devices;
             device++, cell += info->n_keys * rows->count)
            write_row(out, host->tables[i], device, row, rows, cell);
    }
}

static void write_text(FILE *out, const struct js_run_info *run, const struct export_host *host,
                       const struct rows *rows)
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
        write_values(out, host, row, rows);
    }
}

bool tacc_text_write(FILE *out, const struct js_run_info *run, const struct export_host *host)
{
    size_t n_series = 1;
    for (size_t i = 0; i < host->n_tables; i++) {
        const struct js_table_info *info = js_table_get_info(host->tables[i]);
        n_series += info->n_devices * info->n_keys;
    }
    size_t count = MOST_CELLS_COPIED / n_series + 1;
    count = count < host->n_times ? count : host->n_times;
    struct rows rows = {count, calloc(n_series * count, sizeof *rows.values),
                        malloc(n_series * count)};
    bool good = rows.values && rows.states;
    if (good)
        write_text(out, run, host, &rows);
    free(rows.values);
    free(rows.states);
    return good;
}

/* A host's name comes from a file, and must not lead out of the folder. */
void tacc_file_name(const struct export_host *host, char *out, size_t size)
{
    int length = snprintf(out, size, "%.255s", host->info->full_name);
    for (char *at = out; *at; at++)
        if (*at == '/' || (*at == '.' && at == out))
            *at = '_';
    snprintf(out + length, size - (size_t)length, "/%" PRId64, host->times[0] / 1000000000);
}
