/* Works out the summaries that a period lacks, and stores them day by day. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/index/shelf.h"
#include "reader/index/store.h"
#include "reader/input/pool.h"
#include "reader/runs/files.h"
#include "reader/summaries/days.h"
#include "reader/summaries/inputs.h"
#include "reader/summaries/order.h"

struct js_summarizing {
    struct js_summarizing_info info;
    size_t *missing; /* for each shard, if merging */
    struct problems problems;
};

struct task {
    const struct outline *outline;
    bool is_large; /* it keeps all threads busy by itself */
};

struct work {
    struct js_archive *archive;
    struct summary_order order;
    struct js_summarizing *outcome;
    struct inventory *inventory;
    struct outlines outlines;
    ARRAY(struct task) tasks; /* by day, the small ones first */
    struct exposure exposure;

    const struct task *batch;
    struct entries made; /* of the day at hand */
    struct arena memory;
};

struct product {
    struct map_writer frame;
    struct js_error failure;
};

static void leave_out(struct work *work, const struct js_run_info *run, size_t *count)
{
    struct js_summarizing_info *info = &work->outcome->info;
    ++*count;
    if (run->start < info->complete_before)
        info->complete_before = run->start;
}

static size_t shard_of(const struct outline *outline, size_t n_shards)
{
    return hash_mix(1, names_hash(outline->info.job)) % n_shards + 1;
}

static void count_missing(struct work *work, const struct js_run *run,
                          const struct outline *outline)
{
    /* After damage, the older summary is the better one, and was kept on purpose. */
    if (run->stored && run->stored->n_losses < run_count_losses(run)) {
        work->outcome->info.n_pruned++;
        return;
    }
    leave_out(work, &run->info, &work->outcome->info.n_missing);
    work->outcome->missing[shard_of(outline, work->order.n_shards) - 1]++;
}

static int consider(struct work *work, const struct outline *outline, struct js_error *error)
{
    struct js_summarizing_info *info = &work->outcome->info;
    const struct summary_order *order = &work->order;
    if (outline->info.pruned) {
        info->n_pruned++;
        return 0;
    }
    if (outline->info.running || outline->info.end >= order->ended_before) {
        leave_out(work, &outline->info, &info->n_running);
        return 0;
    }
    struct js_run *run;
    int result = run_new(work->archive, work->inventory, outline, &run, error);
    if (result < 0)
        return result;
    if (!order->force && run_has_current_summary(run) && summary_names_all_files(run))
        info->n_current++;
    else if (order->merges)
        count_missing(work, run, outline);
    else if (order->dry_run)
        info->n_made++;
    else if (!ARRAY_PUSH(work->tasks, (struct task){outline, run_threads(run) > 1}))
        result = error_no_memory(error);
    js_run_unref(run);
    return result;
}

static int64_t day_of_task(const struct task *task)
{
    return day_of(task->outline->info.end);
}

static int by_day_and_size(const void *left, const void *right)
{
    const struct task *a = left, *b = right;
    int order = ORDER(day_of_task(a), day_of_task(b));
    order = order ? order : ORDER(a->is_large, b->is_large);
    return order ? order : ORDER(a->outline, b->outline);
}

/* What cannot be read now may be later, so nothing that it bears on must be pruned meanwhile. */
static bool is_unreadable(const struct js_problem *problem)
{
    return problem->kind == JS_PROBLEM_UNREADABLE && !text_ends(problem->file, "/lost+found");
}

/* It may hold runs that are not known of at all. */
static void heed_unreadable(struct work *work, const struct problems *problems, int64_t since)
{
    for (size_t i = 0; i < problems->list.count; i++) {
        const struct js_problem *problem = &problems->list.items[i];
        if (!is_unreadable(problem))
            continue;
        leave_out(work, &(struct js_run_info){.start = since}, &work->outcome->info.n_failed);
        if (problems != &work->inventory->ledger.problems)
            problems_add(&work->outcome->problems, problem->kind, problem->file, problem->place,
                         "%s", problem->cause);
    }
}

static int plan(struct work *work, struct js_error *error)
{
    const struct summary_order *order = &work->order;
    int result = outlines_select(work->archive, &(struct selection){.period = order->period},
                                 &work->inventory, &work->outlines, error);
    if (result < 0)
        return result;
    const struct problems *problems = &work->inventory->ledger.problems;
    if (work->inventory->lacks_summaries) {
        const struct js_problem *last = problems_get(problems, problems->list.count - 1);
        return error_set(error, EIO,
                         "not all stored summaries can be read, so none is made: %s: %s",
                         last->file, last->cause);
    }
    problems_append(&work->outcome->problems, problems);
    heed_unreadable(work, problems, 0);
    for (size_t i = 0; i < work->inventory->troubled.count; i++) {
        const struct source *source = work->inventory->troubled.items[i];
        if (periods_touch(source_period(source), order->period))
            heed_unreadable(work, &source->problems, source_period(source).since);
    }
    for (size_t i = 0; !result && i < work->outlines.list.count; i++) {
        const struct outline *outline = &work->outlines.list.items[i];
        const struct js_run_info *run = &outline->info;
        struct period period = {run->start, run->running ? INT64_MAX : run->end};
        if (run->n_hosts && periods_touch(period, order->period) &&
            (!order->shard || shard_of(outline, order->n_shards) == order->shard)) {
            work->outcome->info.n_runs++;
            result = consider(work, outline, error);
        }
    }
    ARRAY_SORT(work->tasks, by_day_and_size);
    return result;
}

static int check_readable(const struct js_summary *summary, struct js_error *error)
{
    const struct js_problem *problem;
    for (size_t i = 0; (problem = js_summary_problem(summary, i)); i++)
        if (is_unreadable(problem))
            return error_set(error, EIO, "%s: %s", problem->file, problem->cause);
    return 0;
}

static int summarize_one(void *context, size_t index, struct loader *loader, void **made,
                         struct js_error *error)
{
    (void)loader;
    const struct work *work = context;
    struct product *product = *made = calloc(1, sizeof *product);
    if (!product)
        return error_no_memory(error);
    struct js_run *run = NULL;
    struct js_summary *summary = NULL;
    struct js_error *failure = &product->failure;
    int result = run_new(work->archive, work->inventory, work->batch[index].outline, &run, failure);
    if (!result)
        result = js_run_summarize(run, &summary, failure);
    if (!result)
        result = check_readable(summary, failure);
    if (!result)
        entry_write(&product->frame, run, summary);
    if (product->frame.failure == -E2BIG)
        error_format(failure, E2BIG, "its summary would be past a limit of the format");
    js_summary_free(summary);
    js_run_unref(run);
    return result == -ENOMEM || product->frame.failure == -ENOMEM ? error_no_memory(error) : 0;
}

static void discard_product(void *made)
{
    struct product *product = made;
    free(product->frame.bytes.data);
    free(product);
}

/* Only what reads back is stored. */
static int take_product(void *context, size_t index, void *made, struct js_error *error)
{
    struct work *work = context;
    struct product *product = made;
    const struct outline *outline = work->batch[index].outline;
    struct summary_entry *entry = arena_alloc(&work->memory, 1, sizeof *entry);
    if (!product->failure.code) {
        struct bytes bytes = product->frame.bytes;
        const uint8_t *frame = entry ? arena_copy(&work->memory, bytes.data, bytes.size, 1) : NULL;
        int result = frame ? entry_read(frame, bytes.size, &work->memory, entry) : -ENOMEM;
        if (result == -ENOMEM)
            return error_no_memory(error);
        if (result < 0)
            error_format(&product->failure, EBADMSG, "its summary cannot be put in the format");
    }
    if (product->failure.code) {
        problems_add(&work->outcome->problems, JS_PROBLEM_UNREADABLE, work->archive->path, "",
                     "job %s was not summarized: %s", outline->info.job, product->failure.message);
        leave_out(work, &outline->info, &work->outcome->info.n_failed);
    } else if (outline->stored && entry->n_samples < outline->stored->n_samples) {
        work->outcome->info.n_pruned++;
    } else if (ARRAY_PUSH(work->made.list, entry)) {
        exposure_limit(&work->exposure, work->archive, entry->files);
    } else {
        return error_no_memory(error);
    }
    return 0;
}

static int summarize_day(struct work *work, const struct task *tasks, size_t count,
                         struct js_error *error)
{
    size_t n_small = 0;
    while (n_small < count && !tasks[n_small].is_large)
        n_small++;
    struct pool_job job = {n_small, work, summarize_one, take_product, discard_product, false};
    work->batch = tasks;
    int result = pool_run(&job, archive_threads(work->archive, n_small / 4), error);
    work->batch = tasks + n_small;
    job.n_tasks = count - n_small;
    if (!result)
        result = pool_run(&job, 1, error);

    char day[32];
    struct tm date;
    strftime(day, sizeof day, "%F", gmtime_r(&(time_t){day_of_task(tasks) * 86400}, &date));
    if (!result && work->made.list.count)
        result = day_keep(work->archive, day, &work->made, work->exposure.mode, !work->order.shard,
                          error);
    work->outcome->info.n_made += work->made.list.count;
    work->made.list.count = 0;
    arena_reset(&work->memory);
    return result;
}

static int carry_out(struct work *work, struct js_error *error)
{
    const struct summary_order *order = &work->order;
    const struct js_summarizing_info *info = &work->outcome->info;
    const struct task *tasks = work->tasks.items;
    struct exposure of_accounting;
    int result = exposure_start(&of_accounting, work->archive, error);
    for (size_t first = 0, end = 0; !result && first < work->tasks.count; first = end) {
        while (end < work->tasks.count && day_of_task(&tasks[end]) == day_of_task(&tasks[first]))
            end++;
        work->exposure = of_accounting;
        result = summarize_day(work, tasks + first, end - first, error);
    }
    if (result < 0 || order->shard || order->dry_run)
        return result;
    struct completion completion = {
        order->period, order->ended_before < order->now ? order->ended_before : order->now};
    return days_tidy(work->archive, info->n_failed || info->n_missing ? NULL : &completion, error);
}

static int summarize(struct work *work, const char *const *options, struct js_error *error)
{
    const struct summary_order *order = &work->order;
    struct js_summarizing *outcome = work->outcome;
    int result = summary_order_parse(work->archive, options, &work->order, error);
    if (result < 0)
        return result;
    if (!work->archive->store)
        return error_set(error, ENOTDIR, "summaries can be stored only in a folder or on a server");
    if (!shelf_rules(work->archive->shelf))
        return error_set(error, EIO, "%s/schemas: not all of it can be read",
                         work->archive->config_dir);
    if (order->merges && !(outcome->missing = calloc(order->n_shards, sizeof *outcome->missing)))
        return error_no_memory(error);
    outcome->info.since = order->period.since;
    outcome->info.until = order->period.until + 1;
    outcome->info.complete_before = outcome->info.until;
    outcome->info.n_shards = order->n_shards;
    result = plan(work, error);
    if (!result)
        result = carry_out(work, error);
    return !result && outcome->problems.out_of_memory ? error_no_memory(error) : result;
}

int js_archive_summarize(struct js_archive *archive, const char *const *options,
                         struct js_summarizing **summarizing, struct js_error *error)
{
    struct work work = {.archive = archive, .outcome = calloc(1, sizeof *work.outcome)};
    int result = work.outcome ? summarize(&work, options, error) : error_no_memory(error);
    if (result < 0)
        js_summarizing_free(work.outcome);
    else
        *summarizing = work.outcome;
    free(work.tasks.items);
    free(work.made.list.items);
    arena_free(&work.memory);
    outlines_free(&work.outlines);
    inventory_unref(work.inventory);
    return result;
}

const struct js_summarizing_info *js_summarizing_get_info(const struct js_summarizing *summarizing)
{
    return &summarizing->info;
}

size_t js_summarizing_missing(const struct js_summarizing *summarizing, size_t shard)
{
    return summarizing->missing && shard && shard <= summarizing->info.n_shards
               ? summarizing->missing[shard - 1]
               : 0;
}

const struct js_problem *js_summarizing_problem(const struct js_summarizing *summarizing,
                                                size_t index)
{
    return problems_get(&summarizing->problems, index);
}

void js_summarizing_free(struct js_summarizing *summarizing)
{
    if (!summarizing)
        return;
    problems_free(&summarizing->problems);
    free(summarizing->missing);
    free(summarizing);
}
