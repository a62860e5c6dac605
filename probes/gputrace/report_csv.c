/* The dispatch table and the statistics, quoted as rocprof quotes them. */
#include <stdlib.h>

#include "base/text.h"
#include "probes/gputrace/report.h"
#include "render/format/spell.h"
#include "render/format/table.h"

static bool is_decimal(const char *text)
{
    text += *text == '-';
    return text_is_digit(*text) && !text[strspn(text, "0123456789.eE+-")];
}

static void write_value(FILE *out, const struct gpu_value *value, bool with_database)
{
    if (value->kind == VALUE_ABSENT)
        fputs(with_database ? "" : "None", out);
    else if (value->kind == VALUE_NUMBER)
        print_integer(out, value->number);
    else if (value->kind == VALUE_WRITTEN && is_decimal(value->text))
        fputs(value->text, out);
    else if (value->kind == VALUE_TEXT || with_database)
        csv_write_quoted(out, value->text);
    else
        csv_write_text(out, value->text);
}

int gputrace_write_dispatches(struct gputrace *job, const struct output *file, enum gpu_kind kind,
                              struct js_error *error)
{
    struct gpu_table table;
    if (!gpu_table_open(&table, &job->trace, kind)) {
        gpu_table_close(&table);
        return error_no_memory(error);
    }
    size_t width = table.fields.count;
    width -= !job->with_database && text_equal(table.fields.items[width - 1].name, "DurationNs");
    for (size_t i = 0; i < width; i++) {
        (job->with_database ? csv_write_quoted : csv_write_text)(file->stream,
                                                                 table.fields.items[i].name);
        putc(i + 1 < width ? ',' : '\n', file->stream);
    }
    for (size_t row = 0; row < table.n_rows && !ferror(file->stream); row++) {
        const struct gpu_value *values = gpu_table_row(&table, row);
        for (size_t i = 0; i < width; i++) {
            write_value(file->stream, &values[i], job->with_database);
            putc(i + 1 < width ? ',' : '\n', file->stream);
        }
        gputrace_show_row(job, file, &table, row);
    }
    gpu_table_close(&table);
    return 0;
}

/* The fewest digits that give the same double back, as Python prints it. */
static void write_shortest(FILE *out, double number)
{
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    fprintf(out, "%s%s", text, strpbrk(text, ".e") ? "" : ".0");
}

int gputrace_write_totals(struct gputrace *job, const struct output *file, enum gpu_kind kind,
                          struct js_error *error)
{
    const struct gpu_totals *totals = &job->trace.totals[kind];
    FILE *out = file->stream;
    (void)error;
    fputs("\"Name\",\"Calls\",\"TotalDurationNs\",\"AverageNs\",\"Percentage\"\n", out);
    for (size_t i = 0; i < totals->rows.count; i++) {
        const struct gpu_total *row = &totals->rows.items[i];
        csv_write_quoted(out, gpu_text(&job->trace, row->name));
        fprintf(out, ",%ju,", (uintmax_t)row->calls);
        if (row->timed_calls)
            fprintf(out, "%ju,%ju,", (uintmax_t)row->total,
                    (uintmax_t)(row->total / row->timed_calls));
        else
            fputs(",,", out);
        if (row->timed_calls && totals->total)
            write_shortest(out, (double)row->total * 100 / (double)totals->total);
        putc('\n', out);
    }
    return 0;
}
