#include "reader/summaries/array_figures.h"

#include <errno.h>
#include <math.h>

#include "reader/core/archive.h"

#define COUNTS(X) \
    X(tasks)      \
    X(completed) X(failed) X(running) X(pending) X(cancelled) X(requeued) X(unsampled) X(pruned)
#define CENTILES(X) X(min) X(low) X(median) X(high) X(max)

void array_figures_write(struct map_writer *out, const struct array_figures *array)
{
    put_map(out, "array", 12);
#define PUT(name) put_count(out, #name, array->counts.n_##name);
    COUNTS(PUT)
#undef PUT
    put_flag(out, "may_have_more", array->counts.may_have_more);
    put_array(out, "spreads", array->spreads.count);
    for (size_t i = 0; i < array->spreads.count; i++) {
        const struct js_spread *spread = &array->spreads.items[i];
        put_map(out, NULL, 8);
        put_named_text(out, "measure", spread->measure);
        put_named_text(out, "unit", spread->unit);
        put_count(out, "tasks", spread->n_tasks);
#define PUT(name) put_number(out, #name, spread->name);
        CENTILES(PUT)
#undef PUT
    }
    put_array(out, "named_tasks", array->tasks.count);
    for (size_t i = 0; i < array->tasks.count; i++) {
        const struct js_task *task = &array->tasks.items[i];
        put_map(out, NULL, 4);
        put_named_text(out, "job", task->job);
        put_named_text(out, "state", task->state);
        put_named_text(out, "measure", task->measure);
        put_number(out, "value", task->value);
    }
}

static void read_spread(struct unpack *in, struct fields map, struct js_summary *summary)
{
    struct js_spread spread = {.measure = get_words(in, map, "measure"),
                               .unit = get_words(in, map, "unit"),
                               .n_tasks = get_count(in, map, "tasks")};
#define GET(name) spread.name = get_number(in, map, #name);
    CENTILES(GET)
#undef GET
    if (!ARRAY_PUSH(summary->array.spreads, spread))
        in->failure = -ENOMEM;
    int index = in->failure ? -1 : metric_index(summary->run->archive->definitions, spread.measure);
    if (index < 0)
        return;
    summary->metrics[index].min = spread.min;
    summary->metrics[index].median = spread.median;
    summary->metrics[index].max = spread.max;
}

void array_figures_read(struct unpack *in, struct fields map, struct js_summary *summary)
{
    struct array_figures *array = &summary->array;
    for (size_t i = 0; !in->failure && i < summary->run->archive->definitions->metrics.count; i++)
        summary->metrics[i].min = summary->metrics[i].median = summary->metrics[i].max = NAN;
#define GET(name) array->counts.n_##name = get_count(in, map, #name);
    COUNTS(GET)
#undef GET
    array->counts.may_have_more = get_flag(in, map, "may_have_more");
    for (struct fields spreads = get_array(in, map, "spreads"); spreads.left && !in->failure;)
        read_spread(in, unpack_map(in, &spreads), summary);
    for (struct fields tasks = get_array(in, map, "named_tasks"); tasks.left && !in->failure;) {
        struct fields one = unpack_map(in, &tasks);
        struct js_task task = {get_words(in, one, "job"), get_named_text(in, one, "state"),
                               get_named_text(in, one, "measure"), get_number(in, one, "value")};
        if (!ARRAY_PUSH(array->tasks, task))
            in->failure = -ENOMEM;
    }
}
