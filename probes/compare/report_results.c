#include <math.h>

#include "base/text.h"
#include "probes/compare/report.h"

struct cell results_cell(enum format format, double value, const char *unit)
{
    if (format != FORMAT_TEXT || !text_equal(unit, "s") || !(value > 0))
        return cell_quantity(value, unit);
    if (value >= 999.5)
        return cell_duration((int64_t)(fmin(value, 9e9) * 1e9));
    return value < 0.9995 ? cell_quantity(1000 * value, "ms") : cell_quantity(value, "s");
}

struct spelt results_spell_growth(const struct growth *growth)
{
    struct spelt spelt;
    if (growth->model == MODEL_POWER)
        return spell("power n^%.2f (R^2 %.3f)", growth->exponent, growth->r_squared);
    return spell("%s (R^2 %.3f)", growth_name(growth->model), growth->r_squared);
}

char *results_name(const struct measurement *measurement, char *out, size_t size)
{
    const char *workload = measurement->workload;
    snprintf(out, size, "%.300s%s%.200s, %s", measurement->result->command,
             workload ? ", workload " : "", workload ? workload : "", measurement->collector);
    return out;
}

void results_list(FILE *out, enum format format, const struct result_folder *stored)
{
    static const char *const columns[] = {"result",  "time",     "commit",    "tree",    "host",
                                          "command", "workload", "collector", "repeats", NULL};
    struct table table = table_start(out, format, columns);
    for (size_t i = stored->results.count; i-- > 0;) {
        const struct result *result = stored->results.items[i];
        char commit[72];
        snprintf(commit, format == FORMAT_TEXT ? 13 : sizeof commit, "%s",
                 result->commit ? result->commit : "");
        for (size_t j = 0; j < result->n_measurements; j++) {
            const struct measurement *one = &result->measurements[j];
            size_t repeats = 0;
            for (size_t k = 0; k < one->n_figures && !repeats; k++)
                repeats = one->figures[k].count;
            const char *tree = result->dirty ? "dirty" : "clean";
            table_add(&table, (struct cell[]){cell_text(result->id),
                                              cell_time((int64_t)(result->time * 1e9)),
                                              cell_text(*commit ? commit : NULL),
                                              cell_text(*commit ? tree : NULL),
                                              cell_text(result->machine[MACHINE_HOST]),
                                              cell_text(result->command), cell_text(one->workload),
                                              cell_text(one->collector), cell_count(repeats)});
        }
    }
    table_finish(&table);
}

bool results_is_main(const char *metric)
{
    static const char *const names[] = {"elapsed",      "cpu_time",    "cycles",
                                        "instructions", "memory_peak", "samples"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equal(metric, names[i]))
            return true;
    return false;
}

struct showing {
    enum format format;
    bool is_brief;
    struct table *table;
    struct names said; /* the lines below the table, each once */
};

static bool fit(const struct measurement *one, const struct figure *figure, struct growth *growth)
{
    const struct measurement *all[MOST_MEASUREMENTS];
    for (size_t i = 0; i < one->result->n_measurements; i++)
        all[i] = &one->result->measurements[i];
    return measurement_growth(all, one->result->n_measurements, one, figure->name, growth);
}

static bool show_figure(struct showing *showing, const struct measurement *one,
                        const struct figure *figure)
{
    struct repeats repeats = figure_repeats(figure);
    double least = NAN, most = NAN;
    for (size_t i = 0; i < repeats.count; i++) {
        least = fmin(least, repeats.values[i]);
        most = fmax(most, repeats.values[i]);
    }
    struct growth growth;
    bool fitted = fit(one, figure, &growth);
    enum format format = showing->format;
    if (format != FORMAT_TEXT || !figure->reason)
        table_add(showing->table,
                  (struct cell[]){cell_text(one->workload), cell_text(figure->name),
                                  results_cell(format, statistics_median(repeats), figure->unit),
                                  results_cell(format, least, figure->unit),
                                  results_cell(format, most, figure->unit), cell_text(figure->unit),
                                  cell_count(repeats.count), cell_text(figure->reason),
                                  cell_text(fitted ? growth_name(growth.model) : NULL),
                                  cell_number(fitted ? growth.exponent : NAN),
                                  cell_number(fitted ? growth.r_squared : NAN),
                                  cell_text(one->collector), cell_text(one->result->command),
                                  cell_text(one->result->id)});
    char line[512];
    if (figure->reason)
        snprintf(line, sizeof line, "%s is unknown: %s", figure->name, figure->reason);
    else if (fitted)
        snprintf(line, sizeof line, "%s grows as: %s", figure->name,
                 results_spell_growth(&growth).text);
    return !(figure->reason || fitted) || names_add(&showing->said, line) >= 0;
}

static bool show_rows(struct showing *showing, const struct result *result)
{
    bool whole = true;
    for (size_t i = 0; i < result->n_measurements; i++)
        for (size_t j = 0; j < result->measurements[i].n_figures; j++)
            if (!showing->is_brief || results_is_main(result->measurements[i].figures[j].name))
                whole &= show_figure(showing, &result->measurements[i],
                                     &result->measurements[i].figures[j]);
    return whole;
}

static bool show_text(FILE *out, const struct result *result, bool first, bool verbose)
{
    static const char *const columns[] = {"workload", "metric", "median", "min", "max", NULL};
    struct table table = table_start(out, FORMAT_TEXT, columns);
    struct showing showing = {.format = FORMAT_TEXT, .is_brief = !verbose, .table = &table};
    fputs(first ? "Result " : "\nResult ", out);
    print_safely(out, result->id);
    fputs(": ", out);
    print_safely(out, result->command);
    fputs("\n\n", out);
    bool whole = show_rows(&showing, result);
    table_finish(&table);
    for (size_t i = 0; i < showing.said.list.count; i++) {
        fputs(i ? "" : "\n", out);
        print_safely(out, showing.said.list.items[i]);
        putc('\n', out);
    }
    names_free(&showing.said);
    return whole;
}

int results_show(FILE *out, enum format format, bool verbose, const struct result *results,
                 size_t count, struct js_error *error)
{
    static const char *const columns[] = {"workload",  "metric",    "median",  "min",    "max",
                                          "unit",      "repeats",   "reason",  "model",  "exponent",
                                          "r_squared", "collector", "command", "result", NULL};
    struct table table = table_start(out, format, columns);
    struct showing showing = {.format = format, .table = &table};
    bool whole = true;
    for (size_t i = 0, shown = 0; i < count; i++)
        if (results[i].n_measurements)
            whole &= format == FORMAT_TEXT ? show_text(out, &results[i], !shown++, verbose)
                                           : show_rows(&showing, &results[i]);
    if (format == FORMAT_TEXT)
        whole &= compare_report_ratios(out, results, count);
    (format == FORMAT_TEXT ? table_abandon : table_finish)(&table);
    names_free(&showing.said);
    return whole ? 0 : error_no_memory(error);
}
