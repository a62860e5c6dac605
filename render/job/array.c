#include "render/job/array.h"

#include <math.h>

#include "base/text.h"
#include "render/format/spell.h"

enum {
    MOST_NAMED = 6
};

static const struct {
    const char *measure, *label, *outliers;
} main_measures[] = {{"elapsed", "Time", "longest"},
                     {"cpu_usage", "CPU usage", "least busy"},
                     {"memory_peak", "Memory", "largest"},
                     {"gpu_usage", "GPU usage", ""},
                     {"gpu_memory_peak", "GPU memory", ""}};

struct named_count {
    const char *name, *label;
    size_t count;
};

struct named_counts {
    struct named_count items[8];
};

enum {
    N_OUTCOMES = 5 /* the first of those, which add up to all tasks */
};

static struct named_counts name_counts(const struct js_task_counts *counts)
{
    return (struct named_counts){{{"completed", "completed", counts->n_completed},
                                  {"failed", "failed", counts->n_failed},
                                  {"running", "running", counts->n_running},
                                  {"pending", "pending", counts->n_pending},
                                  {"cancelled", "cancelled before starting", counts->n_cancelled},
                                  {"requeued", "requeued", counts->n_requeued},
                                  {"unsampled", "without samples", counts->n_unsampled},
                                  {"pruned", "pruned", counts->n_pruned}}};
}

static const struct js_spread *spread_named(const struct js_summary *summary, const char *measure)
{
    const struct js_spread *spread;
    for (size_t i = 0; (spread = js_summary_spread(summary, i)); i++)
        if (text_equal(spread->measure, measure))
            break;
    return spread;
}

static struct spelt spell_value(double value, const char *unit)
{
    return text_equal(unit, "s") && fabs(value) < 9e9 ? spell_duration(llround(value * 1e9))
                                                      : spell_quantity(value, unit);
}

/* ---- Text ---- */

static void print_counts(struct screen *screen, const struct js_summary *summary)
{
    const struct js_task_counts *counts = js_summary_task_counts(summary);
    struct named_counts named = name_counts(counts);
    const char *joint = ":";
    screen_line(screen, 2, 4, 3);
    screen_print(screen, "%s%zu task%s", counts->may_have_more ? "at least " : "", counts->n_tasks,
                 plural(counts->n_tasks));
    for (size_t i = 0; i < COUNT_OF(named.items); i++) {
        joint = i == N_OUTCOMES ? ";" : joint;
        if (!named.items[i].count)
            continue;
        screen_print(screen, "%s %zu %s", joint, named.items[i].count, named.items[i].label);
        joint = ",";
    }
}

void array_text_counts(struct screen *screen, const struct js_run *run,
                       const struct js_summary *summary)
{
    static const struct {
        const char *fact, *unit, *noun;
    } requests[] = {{"cores", "", " CPU"},
                    {"gpu_count", "", " GPU"},
                    {"memory_request", "B", ""},
                    {"time_limit", "s", ""}};
    print_counts(screen, summary);
    for (size_t i = 0, n_told = 0; i < COUNT_OF(requests); i++) {
        uint64_t amount;
        if (!fact_count(run, requests[i].fact, &amount))
            continue;
        if (!n_told)
            screen_line(screen, 2, 4, 2);
        screen_print(screen, "%s %s%s%s", n_told++ ? "," : "each asked for",
                     spell_value((double)amount, requests[i].unit).text, requests[i].noun,
                     *requests[i].noun ? plural(amount) : "");
    }
}

static void print_spread_row(struct screen *screen, const char *label, const char *const cells[5])
{
    screen_line(screen, 2, 2, 2);
    screen_print(screen, "%s", label);
    for (size_t i = 0; i < 5; i++) {
        size_t width = printed_width(cells[i]);
        screen_tab(screen, 30 + 12 * i - (width < 20 ? width : 20));
        screen_print(screen, "%s", cells[i]);
    }
}

static void print_spread(struct screen *screen, const char *label, const struct js_spread *spread)
{
    const double values[] = {spread->min, spread->low, spread->median, spread->high, spread->max};
    struct spelt spelt[5];
    const char *cells[5];
    for (size_t i = 0; i < 5; i++) {
        spelt[i] = spell_value(values[i], spread->unit);
        cells[i] = spelt[i].text;
    }
    print_spread_row(screen, label, cells);
}

static void print_spreads(struct screen *screen, const struct js_summary *summary, bool verbose)
{
    const struct js_spread *spread;
    if (!js_summary_spread(summary, 0))
        return;
    screen_heading(screen, "Over the tasks");
    print_spread_row(screen, "", (const char *[]){"least", "10%", "median", "90%", "most"});
    for (size_t i = 0; verbose && (spread = js_summary_spread(summary, i)); i++)
        print_spread(screen, spread->measure, spread);
    for (size_t i = 0; !verbose && i < COUNT_OF(main_measures); i++)
        if ((spread = spread_named(summary, main_measures[i].measure)))
            print_spread(screen, main_measures[i].label, spread);
}

/* Those that stand out in the measure, or for NULL those that failed. */
static void print_tasks(struct screen *screen, const struct js_summary *summary, const char *label,
                        const char *measure, size_t most)
{
    const struct js_spread *spread = measure ? spread_named(summary, measure) : NULL;
    const struct js_task *task;
    size_t count = 0;
    for (size_t i = 0; (task = js_summary_task(summary, i)); i++) {
        if (!text_equal(task->measure ? task->measure : "", measure ? measure : "") ||
            count++ >= most)
            continue;
        if (count == 1) {
            screen_line(screen, 2, 4, SIZE_MAX);
            screen_print(screen, "%s:", label);
        }
        screen_print(screen, "%s %s", count > 1 ? "," : "", task->job);
        if (spread)
            screen_print(screen, " (%s)", spell_value(task->value, spread->unit).text);
        else if (task->state) /* one that "completed" had a process killed */
            screen_print(screen, " (%s)",
                         text_equal(task->state, "COMPLETED") ? "out of memory" : task->state);
    }
    size_t n_told = count < most ? count : most,
           n_failed = js_summary_task_counts(summary)->n_failed;
    if (!measure && n_failed > n_told)
        screen_print(screen, " and %zu more", n_failed - n_told);
    else if (count > n_told)
        screen_print(screen, " and more");
}

void array_text_figures(struct screen *screen, const struct js_summary *summary, bool verbose)
{
    size_t most = verbose ? SIZE_MAX : MOST_NAMED;
    print_spreads(screen, summary, verbose);
    if (!js_summary_task(summary, 0))
        return;
    screen_heading(screen, "Tasks that stand out");
    print_tasks(screen, summary, "failed", NULL, most);
    for (size_t i = 0; i < COUNT_OF(main_measures); i++)
        print_tasks(screen, summary, main_measures[i].outliers, main_measures[i].measure, most);
}

void array_text_briefly(struct screen *screen, const struct js_summary *summary)
{
    print_counts(screen, summary);
    for (size_t i = 0; i < COUNT_OF(main_measures); i++) {
        const struct js_spread *spread = spread_named(summary, main_measures[i].measure);
        if (!spread)
            continue;
        screen_line(screen, 2, 4, 2);
        screen_print(screen, "%s from %s to %s, median %s", main_measures[i].label,
                     spell_value(spread->min, spread->unit).text,
                     spell_value(spread->max, spread->unit).text,
                     spell_value(spread->median, spread->unit).text);
    }
}

/* ---- JSON ---- */

void array_json_metric(struct json *json, const struct js_metric *metric)
{
    json_number(json, "min", metric->min);
    json_number(json, "median", metric->median);
    json_number(json, "max", metric->max);
}

static void write_tasks(struct json *json, const struct js_summary *summary, bool failed)
{
    const struct js_task *task;
    json_open(json, failed ? "failed_tasks" : "outlying_tasks", '[');
    for (size_t i = 0; (task = js_summary_task(summary, i)); i++) {
        if (!task->measure != failed)
            continue;
        json_open(json, NULL, '{');
        json_text(json, "job", task->job);
        json_text(json, "state", task->state);
        if (task->measure) {
            json_text(json, "measure", task->measure);
            json_number(json, "value", task->value);
        }
        json_close(json, '}');
    }
    json_close(json, ']');
}

void array_json(struct json *json, const struct js_summary *summary)
{
    const struct js_task_counts *counts = js_summary_task_counts(summary);
    struct named_counts named = name_counts(counts);
    const struct js_spread *spread;
    json_count(json, "tasks", counts->n_tasks);
    json_open(json, "task_counts", '{');
    for (size_t i = 0; i < COUNT_OF(named.items); i++)
        json_count(json, named.items[i].name, named.items[i].count);
    if (counts->may_have_more)
        json_bool(json, "may_have_more", true);
    json_close(json, '}');
    json_open(json, "spread", '{');
    for (size_t i = 0; (spread = js_summary_spread(summary, i)); i++) {
        json_open(json, spread->measure, '{');
        json_text(json, "unit", spread->unit);
        json_count(json, "tasks", spread->n_tasks);
        json_number(json, "min", spread->min);
        json_number(json, "low", spread->low);
        json_number(json, "median", spread->median);
        json_number(json, "high", spread->high);
        json_number(json, "max", spread->max);
        json_close(json, '}');
    }
    json_close(json, '}');
    write_tasks(json, summary, true);
    write_tasks(json, summary, false);
}

/* ---- CSV ---- */

static void add_row(struct table *table, const struct js_run_info *info, const char *name,
                    const char *ending, double value, const char *unit)
{
    char metric[300];
    snprintf(metric, sizeof metric, "%s%s", name, ending);
    table_add(table, (struct cell[]){cell_text(info->job), cell_count(info->number),
                                     cell_text(metric), cell_number(value), cell_text(unit),
                                     cell_text(NULL), cell_text(NULL), cell_text(NULL)});
}

void array_csv(struct table *table, const struct js_run *run, const struct js_summary *summary)
{
    const struct js_run_info *info = js_run_get_info(run);
    const struct js_spread *spread;
    add_row(table, info, "tasks", "", (double)info->n_tasks, "");
    for (size_t i = 0; (spread = js_summary_spread(summary, i)); i++) {
        add_row(table, info, spread->measure, ".min", spread->min, spread->unit);
        add_row(table, info, spread->measure, ".median", spread->median, spread->unit);
        add_row(table, info, spread->measure, ".max", spread->max, spread->unit);
    }
}

/* ---- An array and its tasks ---- */

int array_refuse_samples(struct js_run *run, struct js_error *error)
{
    const int64_t *times;
    size_t n_times;
    return js_run_get_info(run)->subject == JS_SUBJECT_ARRAY
               ? js_run_times(run, JS_ALIGN_LINEAR, &times, &n_times, error)
               : 0;
}

bool job_is_task(const struct js_run *run)
{
    return js_run_fact(run, "array") && js_run_get_info(run)->subject != JS_SUBJECT_ARRAY;
}

static bool may_hold(const struct js_run_info *array, const struct js_run_info *task)
{
    return (!array->cluster || !task->cluster || text_equal(array->cluster, task->cluster)) &&
           (!task->start || array->start <= task->start);
}

int task_find_array(struct js_archive *archive, const struct js_run *task, struct js_run **array,
                    struct js_summary **summary, struct js_error *error)
{
    char name[96];
    snprintf(name, sizeof name, "array:%s", js_run_fact(task, "array"));
    int result = js_archive_find(archive, name, array, error);
    if (result < 0)
        return result;
    size_t number = js_run_get_info(*array)->n_runs;
    while (number > 1 && !may_hold(js_run_sibling(*array, number - 1), js_run_get_info(task)))
        number--;
    if (number != js_run_get_info(*array)->number) {
        js_run_unref(*array);
        *array = NULL;
        snprintf(name, sizeof name, "array:%s@%zu", js_run_fact(task, "array"), number);
        result = js_archive_find(archive, name, array, error);
    }
    return result < 0 ? result : js_run_summarize_briefly(*array, summary, error);
}
