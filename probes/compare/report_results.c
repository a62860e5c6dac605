#include <math.h>

#include "cli/results.h"

struct showing {
    enum format format;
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
            whole &=
                show_figure(showing, &result->measurements[i], &result->measurements[i].figures[j]);
    return whole;
}

static bool show_text(const struct result *result, bool first)
{
    static const char *const columns[] = {"workload", "metric", "median", "min", "max", NULL};
    struct table table = table_start(stdout, FORMAT_TEXT, columns);
    struct showing showing = {.format = FORMAT_TEXT, .table = &table};
    fputs(first ? "Result " : "\nResult ", stdout);
    print_safely(stdout, result->id);
    fputs(": ", stdout);
    print_safely(stdout, result->command);
    fputs("\n\n", stdout);
    bool whole = show_rows(&showing, result);
    table_finish(&table);
    for (size_t i = 0; i < showing.said.list.count; i++) {
        fputs(i ? "" : "\n", stdout);
        print_safely(stdout, showing.said.list.items[i]);
        putchar('\n');
    }
    names_free(&showing.said);
    return whole;
}

int results_show(enum format format, const struct result *results, size_t count)
{
    static const char *const columns[] = {"workload",  "metric",    "median",  "min",    "max",
                                          "unit",      "repeats",   "reason",  "model",  "exponent",
                                          "r_squared", "collector", "command", "result", NULL};
    struct table table = table_start(stdout, format, columns);
    struct showing showing = {.format = format, .table = &table};
    bool whole = true;
    for (size_t i = 0, shown = 0; i < count; i++)
        if (results[i].n_measurements)
            whole &= format == FORMAT_TEXT ? show_text(&results[i], !shown++)
                                           : show_rows(&showing, &results[i]);
    (format == FORMAT_TEXT ? table_abandon : table_finish)(&table);
    names_free(&showing.said);
    return whole ? 0 : cli_fail("out of memory");
}
