/* JOB.STEP: a run that is one step of another. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/accounting/steps.h"
#include "reader/api/find.h"
#include "reader/core/archive.h"
#include "reader/input/pool.h"
#include "reader/metrics/summary.h"
#include "reader/series/host.h"
#include "reader/series/step_samples.h"

/* The job's other facts, such as its time limit and its exit code, are not true of a step. */
#define SHARED_FACTS "user uid account partition cluster cpus gpus gpus_in_part own_cpuset"

enum {
    MOST_STEPS_NAMED = 12
};

struct step_search {
    struct js_run *job;
    struct span *spans;          /* for each of the job's hosts; with a step if it ran there */
    struct span_step *steps;     /* likewise */
    struct accounting_step said; /* its id is NULL if accounting does not have it */
    struct arena memory;
};

static int search_host(void *context, size_t host, struct loader *loader, void **product,
                       struct js_error *error)
{
    (void)product;
    struct step_search *search = context;
    struct timeline *timeline = NULL;
    int result = host_read_timeline(&(struct host_request){search->job, .wanted = {"step", NULL}},
                                    host, loader, &timeline, error);
    if (!result)
        step_narrow_span(timeline, &search->steps[host], &search->spans[host]);
    timeline_free(timeline);
    return result;
}

static bool keep_shared_facts(struct span *span, struct arena *memory)
{
    struct rec_fact *kept = arena_alloc(memory, span->facts.count + 1, sizeof *kept);
    size_t count = 0;
    for (size_t i = 0; kept && i < span->facts.count; i++)
        if (catalog_matches(SHARED_FACTS, span->facts.items[i].name))
            kept[count++] = span->facts.items[i];
    span->facts = (struct rec_facts){kept, count};
    return kept;
}

/* Gives how many hosts have it, whose spans are then the first. */
static int search_samples(struct step_search *search, const char *id, struct js_error *error)
{
    struct js_run *job = search->job;
    size_t n_hosts = job->info.pruned || !work_is_real_step(id) ? 0 : job->info.n_hosts, count = 0;
    search->spans = arena_alloc(&search->memory, n_hosts + 1, sizeof *search->spans);
    search->steps = arena_alloc(&search->memory, n_hosts + 1, sizeof *search->steps);
    if (!search->spans || !search->steps)
        return error_no_memory(error);
    for (size_t i = 0; i < n_hosts; i++) {
        search->spans[i] = job->record.spans[i];
        search->steps[i].id = id;
    }
    int result = n_hosts ? pool_run(&(struct pool_job){n_hosts, search, .work = search_host},
                                    archive_threads(job->archive, n_hosts), error)
                         : 0;
    for (size_t i = 0; !result && i < n_hosts; i++) {
        if (!search->spans[i].step)
            continue;
        search->spans[count] = search->spans[i];
        if (!keep_shared_facts(&search->spans[count++], &search->memory))
            result = error_no_memory(error);
    }
    return result < 0 ? result : (int)count;
}

static bool search_accounting(struct step_search *search, const char *id)
{
    const char *fact = search->job->record.accounting.facts[ACCOUNTING_STEPS];
    char *rest = fact ? arena_strdup(&search->memory, fact) : NULL;
    if (fact && !rest)
        return false;
    for (struct accounting_step said; accounting_step_next(&rest, &said);)
        if (text_equal(said.id, id))
            search->said = said;
    return true;
}

static int say_no_step(const struct js_summary *summary, const char *id, struct js_error *error)
{
    const struct js_run *job = summary->run;
    size_t count = summary->work.n_real_steps;
    if (!count)
        return error_set(error, ENOENT, "job %s has no step '%.60s': none of its steps is recorded",
                         job->info.job, id);
    char list[(MOST_STEPS_NAMED + 1) * (WORK_NAME_SIZE + 2)], *end = list;
    for (size_t i = 0; i < count; i++) {
        if (i == MOST_STEPS_NAMED - 1 && count > MOST_STEPS_NAMED) {
            end = stpcpy(end, ", ...");
            i = count - 1;
        }
        end = stpcpy(stpcpy(end, i ? ", " : ""), js_summary_step(summary, i)->id);
    }
    return error_set(error, ENOENT, "job %s has no step '%.60s'%s; its steps are %s", job->info.job,
                     id, summary->quality.n_steps > count ? " on record" : "", list);
}

/* For a step that has no samples, the job's summary tells all that is known. */
static int search_summary(struct step_search *search, const char *id, struct js_error *error)
{
    struct js_summary *summary;
    int result = js_run_summarize_briefly(search->job, &summary, error);
    if (result < 0)
        return result;
    const struct js_step *step = summary->work.steps;
    while (step->id && !text_equal(step->id, id))
        step++;
    if (!step->id || !work_is_real_step(id)) {
        result = say_no_step(summary, id, error);
    } else {
        search->said.start = step->start;
        search->said.end = step->end;
        search->said.cpus = step->cpus;
        search->said.nodes = step->n_hosts ? (double)step->n_hosts : NAN;
    }
    js_summary_free(summary);
    return result;
}

static bool set_number(struct step_search *search, const char **fact, double number)
{
    return !(number > 0) || (*fact = arena_printf(&search->memory, "%.0f", number));
}

static bool describe(struct step_search *search, const char *id, size_t n_hosts,
                     struct run_record *step)
{
    const struct js_run *job = search->job;
    const struct accounting_step *said = &search->said;
    *step = (struct run_record){{arena_printf(&search->memory, "%s.%s", job->info.job, id),
                                 .start = n_hosts ? INT64_MAX : said->start,
                                 .end = n_hosts                   ? 0
                                        : said->end > said->start ? said->end
                                                                  : said->start,
                                 .interval = job->info.interval, .n_hosts = n_hosts,
                                 .pruned = job->info.pruned, .lost = job->info.lost,
                                 .subject = JS_SUBJECT_STEP},
                                search->spans,
                                .cluster = job->record.cluster,
                                .problems = job->record.problems,
                                .n_problems = job->record.n_problems};
    double cpus = 0;
    bool is_open = !n_hosts;
    for (const struct span *span = search->spans; span < search->spans + n_hosts; span++) {
        step->info.start =
            span->info.start < step->info.start ? span->info.start : step->info.start;
        step->info.end = span->info.end > step->info.end ? span->info.end : step->info.end;
        cpus += span->step->cpus;
        is_open |= !span->info.has_end;
    }
    step->running_until = is_open && !said->end ? job->record.running_until : 0;
    step->accounting = (struct accounting_record){
        step->info.job, .start = said->start, .end = said->end,
        .facts = {[ACCOUNTING_USER] = js_run_fact(job, "user"),
                  [ACCOUNTING_ACCOUNT] = js_run_fact(job, "account"),
                  [ACCOUNTING_PARTITION] = js_run_fact(job, "partition"),
                  [ACCOUNTING_NAME] = said->name,
                  [ACCOUNTING_STATE] = said->state,
                  [ACCOUNTING_EXIT_CODE] = said->exit_code,
                  [ACCOUNTING_STEPS] = job->record.accounting.facts[ACCOUNTING_STEPS]}};
    const char **facts = step->accounting.facts;
    return step->info.job &&
           set_number(search, &facts[ACCOUNTING_NODES], fmax(said->nodes, (double)n_hosts)) &&
           set_number(search, &facts[ACCOUNTING_CORES],
                      said->cpus > 0 || said->nodes > (double)n_hosts ? said->cpus : cpus) &&
           set_number(search, &facts[ACCOUNTING_ELAPSED], (double)(said->end - said->start) / 1e9);
}

int find_step(struct js_run *job, const char *name, struct js_run **run, struct js_error *error)
{
    struct step_search search = {job, .said = {.nodes = NAN, .cpus = NAN}};
    const char *id = arena_strdup(&search.memory, name);
    int n_hosts = id && search_accounting(&search, id) ? search_samples(&search, id, error)
                                                       : error_no_memory(error);
    int result = n_hosts || (search.said.id && !job->info.pruned)
                     ? n_hosts
                     : search_summary(&search, id, error);
    struct run_record step;
    if (result >= 0)
        result = describe(&search, id, (size_t)n_hosts, &step)
                     ? run_new(job->archive, &(struct run_records){{&step, 1, 1}}, 0,
                               &search.memory, run, error)
                     : error_no_memory(error);
    arena_free(&search.memory);
    if (result < 0)
        return result;
    struct js_run *made = *run;
    made->whole_job = run_ref(job);
    made->step = id;
    made->array = job->array;
    made->siblings = job->siblings;
    made->info.number = job->info.number;
    made->info.n_runs = job->info.n_runs;
    return 0;
}

static bool copy_own_work(struct js_summary *step, const struct js_summary *job)
{
    bool good = true;
    for (enum work_kind kind = WORK_STEP; kind <= WORK_RANK; kind++) {
        struct work_list *own = &step->work.totals.lists[kind];
        for (size_t i = 0; good && i < job->work.totals.lists[kind].all.count; i++) {
            struct work_item item = job->work.totals.lists[kind].all.items[i];
            if (!item.n_hosts || !text_equal(item.step, step->run->step))
                continue;
            item.name = item.state = item.exit_code = NULL; /* these are joined again */
            good =
                (item.host = arena_strdup(&step->memory, item.host)) && ARRAY_PUSH(own->all, item);
            if (kind == WORK_STEP)
                step->work.totals.lists[WORK_RANK].n_seen = item.n_ranks;
        }
    }
    return good;
}

int summarize_step(struct js_run *run, struct js_summary **summary, struct js_error *error)
{
    if (!run->info.pruned)
        return js_run_summarize(run, summary, error);
    const struct summary_plan plan = {run->archive->definitions, .most_intervals = 1};
    struct js_summary *job = NULL, *made = NULL;
    int result = js_run_summarize_briefly(run->whole_job, &job, error);
    if (!result)
        result = summary_new(run, &plan, &made, error);
    if (!result)
        result = copy_own_work(made, job) ? summary_conclude(made, &plan, error)
                                          : error_no_memory(error);
    if (result < 0)
        js_summary_free(job);
    else if (!summary_take_findings(made, job))
        result = error_no_memory(error);
    if (result < 0)
        js_summary_free(made);
    else
        *summary = made;
    return result;
}
