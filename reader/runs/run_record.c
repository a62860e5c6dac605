#include "reader/runs/run_record.h"

#include <stdlib.h>

#include "base/text.h"

const char *run_fact(const struct run_record *run, const char *name)
{
    const struct accounting_record *record = &run->accounting;
    const char *value = text_equal(name, "raw_id")      ? record->raw_id
                        : text_equal(name, "node_list") ? record->hosts
                        : text_equal(name, "cluster")   ? run->cluster
                                                        : NULL;
    for (size_t i = 0; record->id && i < ACCOUNTING_N_FACTS && !value; i++)
        if (text_equal(name, accounting_fact_names[i]))
            value = record->facts[i];
    for (size_t i = 0; i < run->info.n_hosts && !value; i++)
        value = rec_fact(run->spans[i].facts, name);
    return value;
}

struct run_owner run_owner(const struct run_record *run)
{
    const char *const *facts = run->accounting.facts;
    struct run_owner owner = {0};
    if (run->accounting.id && facts[ACCOUNTING_OWNER])
        owner = (struct run_owner){facts[ACCOUNTING_OWNER], facts[ACCOUNTING_OWNER_ACCOUNT]};
    for (size_t i = 0; i < run->info.n_hosts; i++) {
        const char *user = rec_fact(run->spans[i].facts, "user");
        if (!user || !*user)
            continue;
        if (owner.user && !text_equal(owner.user, user))
            return (struct run_owner){0};
        owner.user = user;
        owner.account = owner.account ? owner.account : rec_fact(run->spans[i].facts, "account");
    }
    return owner;
}

int64_t run_time(const struct run_record *run)
{
    int64_t submit =
        run->info.start ? run->info.start : record_time(&run->accounting, ACCOUNTING_SUBMIT);
    return submit ? submit : run->accounting.end;
}

static int by_host_and_start(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    int order = strverscmp(a->info.name, b->info.name);
    order = order ? order : ORDER(a->node, b->node);
    return order ? order : ORDER(a->info.start, b->info.start);
}

static int by_interval(const void *left, const void *right)
{
    return ORDER(((const struct span *)left)->interval, ((const struct span *)right)->interval);
}

static int64_t median_interval(struct span *spans, size_t count)
{
    size_t unknown = 0;
    array_sort(spans, count, sizeof *spans, by_interval);
    while (unknown < count && !spans[unknown].interval)
        unknown++;
    return unknown < count ? spans[unknown + (count - unknown - 1) / 2].interval : 0;
}

/* Two nodes of one name that both ran the job stay two hosts, the second as NAME#2. */
static bool name_namesakes(struct span *spans, size_t count, struct arena *memory)
{
    bool renamed = false;
    for (size_t first = 0, i = 1; i < count; i++) {
        if (!text_equal(spans[first].info.name, spans[i].info.name)) {
            first = i;
            continue;
        }
        renamed = true;
        if (!(spans[i].info.name =
                  arena_printf(memory, "%.240s#%zu", spans[i].info.name, i - first + 1)))
            return false;
    }
    if (renamed)
        array_sort(spans, count, sizeof *spans, by_host_and_start);
    return true;
}

bool run_settle(struct run_record *run, struct arena *memory)
{
    struct js_run_info *info = &run->info;
    struct span *spans = run->spans;
    size_t count = info->n_hosts;
    int64_t interval = median_interval(spans, count);
    *info = (struct js_run_info){
        .job = info->job, .start = spans->info.start, .end = spans->info.end, .interval = interval};
    array_sort(spans, count, sizeof *spans, by_host_and_start);
    for (size_t i = 0; i < count; i++) {
        struct span *last = &spans[info->n_hosts - (i > 0)];
        info->start = spans[i].info.start < info->start ? spans[i].info.start : info->start;
        info->end = spans[i].info.end > info->end ? spans[i].info.end : info->end;
        if (!i || !text_equal(last->info.name, spans[i].info.name) || last->node != spans[i].node)
            spans[info->n_hosts++] = spans[i];
        else if (!span_absorb(last, &spans[i], memory))
            return false;
    }

    run->running_until = 0;
    for (struct span *span = spans; span < spans + info->n_hosts; span++) {
        span->info.interval = span->interval = span->interval ? span->interval : interval;
        int64_t until = span->last.wall + GRACE +
                        2 * (span->interval < REC_MAX_TIME / 4 ? span->interval : REC_MAX_TIME / 4);
        if (span->open && until > run->running_until)
            run->running_until = until;
        run->cluster = run->cluster ? run->cluster : span->cluster;
        period_widen(&run->watch, span->watch);
    }
    return name_namesakes(spans, info->n_hosts, memory);
}

/* The list doubles whenever its length is a power of two. */
bool run_add_problem(struct run_record *run, struct js_problem problem, struct arena *memory)
{
    size_t count = run->n_problems;
    struct js_problem *all = (struct js_problem *)run->problems;
    if (!(count & (count - 1))) {
        if (!(all = arena_alloc(memory, 2 * count + 1, sizeof *all)))
            return false;
        if (count)
            memcpy(all, run->problems, count * sizeof *all);
    }
    all[run->n_problems++] = problem;
    run->problems = all;
    return true;
}

bool run_warn(struct run_record *run, const char *file, const char *cause, struct arena *memory)
{
    return cause && run_add_problem(
                        run, (struct js_problem){JS_PROBLEM_ODD, false, file, "", cause}, memory);
}

size_t run_count_losses(const struct run_record *run)
{
    size_t count = 0;
    for (size_t i = 0; i < run->n_problems; i++)
        count += run->problems[i].loses_data;
    return count;
}

static int by_name(const void *name, const void *span)
{
    return strverscmp(name, ((const struct span *)span)->info.name);
}

const struct span *run_span(const struct span *spans, size_t n_spans, const char *host)
{
    const struct span *span =
        n_spans ? bsearch(host, spans, n_spans, sizeof *spans, by_name) : NULL;
    return span || !n_spans
               ? span
               : bsearch(short_name(host).text, spans, n_spans, sizeof *spans, by_name);
}

static int by_job_and_time(const void *left, const void *right)
{
    const struct run_record *a = left, *b = right;
    int order = strcmp(a->info.job, b->info.job);
    order = order ? order : ORDER(run_time(a), run_time(b));
    order = order ? order : ORDER(a->info.n_hosts, b->info.n_hosts);
    order = order ? order : strcmp(a->cluster ? a->cluster : "", b->cluster ? b->cluster : "");
    return order || !a->info.n_hosts ? order : strcmp(a->spans->info.name, b->spans->info.name);
}

void run_records_order(struct run_records *runs)
{
    ARRAY_SORT(runs->list, by_job_and_time);
    struct run_record *list = runs->list.items;
    for (size_t i = 0; i < runs->list.count; i++)
        list[i].info.number = i && text_equal(list[i].info.job, list[i - 1].info.job)
                                  ? list[i - 1].info.number + 1
                                  : 1;
    for (size_t i = runs->list.count; i-- > 0;) {
        bool is_last = i + 1 == runs->list.count || list[i + 1].info.number == 1;
        list[i].info.n_runs = is_last ? list[i].info.number : list[i + 1].info.n_runs;
    }
}
