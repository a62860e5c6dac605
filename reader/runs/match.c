#include "reader/runs/match.h"

#include <errno.h>
#include <stdlib.h>

#include "base/hostlist.h"
#include "base/text.h"

#define ZONE_STEP (900 * NS_PER_SECOND)
#define WIDEST_ZONE (14 * 3600 * NS_PER_SECOND)
#define NO_FIT INT64_MIN

/* A run of samples, while accounting is matched to it. */
struct candidate {
    struct run_record run;
    const struct accounting_run *owner; /* by whose node list it was set apart, or NULL */
    struct accounting_run *claimed;
};

struct candidates {
    ARRAY(struct candidate) list;
};

static bool goes_by(const struct accounting_record *record, const char *job)
{
    return text_equal(record->id, job) || (record->raw_id && text_equal(record->raw_id, job));
}

static int64_t overlap(struct period period, const struct accounting_record *record)
{
    int64_t start = record_start(record), end = record_end(record);
    return (period.until < end ? period.until : end) -
           (period.since > start ? period.since : start);
}

static struct period period_of(const struct candidate *one)
{
    return (struct period){one->run.info.start, one->run.info.end};
}

/* ---- Spans into runs ---- */

/* Where accounting has several runs of the id at that time, the one that lists the span's host. */
static const struct accounting_run *owner_of(const struct accounting_runs *all,
                                             const struct span *span)
{
    const struct accounting_run *owner = NULL;
    struct period period = {span->info.start, span->info.end};
    for (size_t i = 0; all->list.count > 1 && i < all->list.count; i++) {
        const struct accounting_record *record = &all->list.items[i].record;
        if (!goes_by(record, span->job) ||
            clusters_differ(span->cluster, record->facts[ACCOUNTING_CLUSTER]) ||
            !periods_touch(period,
                           (struct period){record_start(record), record_latest_end(record)}) ||
            host_is_listed(record->hosts, span->info.full_name) <= 0)
            continue;
        if (!owner || overlap(period, record) > overlap(period, &owner->record))
            owner = &all->list.items[i];
    }
    return owner;
}

/* Two that ran at once are of two clusters, whether or not they say so. */
static bool are_of_two_clusters(const struct accounting_run *a, const struct accounting_run *b)
{
    if (!a || !b || a == b)
        return false;
    return clusters_differ(a->record.facts[ACCOUNTING_CLUSTER],
                           b->record.facts[ACCOUNTING_CLUSTER]) ||
           overlap((struct period){record_start(&a->record), record_end(&a->record)}, &b->record) >
               0;
}

/* An outage may hide a node's samples until the others' have ended. */
static bool is_further_host(const struct accounting_runs *all, const struct span *span,
                            const struct run_record *run)
{
    for (size_t i = 0; i < run->info.n_hosts; i++)
        if (text_equal(run->spans[i].info.name, span->info.name))
            return false;
    for (size_t i = 0; i < all->list.count; i++) {
        const struct accounting_record *record = &all->list.items[i].record;
        if (goes_by(record, span->job) && record->start && record->start < run->info.end &&
            span->info.start < record->end &&
            host_is_listed(record->hosts, span->info.full_name) > 0 &&
            host_is_listed(record->hosts, run->spans->info.full_name) > 0 &&
            record->start - run->info.start < GRACE)
            return true;
    }
    return false;
}

/* A node on which no step ran gets an epilog but no prolog, perhaps after the others have ended. */
static bool belongs(const struct accounting_runs *all, const struct span *span,
                    const struct accounting_run *owner, const struct candidate *one)
{
    const struct js_run_info *run = &one->run.info;
    bool only_an_end = !span->info.has_begin && span->info.start == span->info.end;
    return text_equal(span->job, run->job) && !clusters_differ(span->cluster, one->run.cluster) &&
           !are_of_two_clusters(owner, one->owner) &&
           (span->info.start < run->end || span->info.start == run->start ||
            (only_an_end && span->info.start - run->end < GRACE) ||
            is_further_host(all, span, &one->run));
}

static bool add_span(struct candidate *one, const struct span *span, struct arena *memory)
{
    struct run_record *run = &one->run;
    size_t count = run->info.n_hosts;
    if (!(count & (count - 1))) {
        struct span *spans = arena_alloc(memory, count ? 2 * count : 1, sizeof *spans);
        if (!spans)
            return false;
        if (count)
            memcpy(spans, run->spans, count * sizeof *spans);
        run->spans = spans;
    }
    run->spans[run->info.n_hosts++] = *span;
    run->info.end = span->info.end > run->info.end ? span->info.end : run->info.end;
    run->cluster = run->cluster ? run->cluster : span->cluster;
    return true;
}

static bool group_spans(const struct matching *matching, const struct spans *spans,
                        struct candidates *all)
{
    for (size_t i = 0; i < spans->list.count; i++) {
        const struct span *span = &spans->list.items[i];
        const struct accounting_run *owner = owner_of(&matching->accounting, span);
        size_t after = all->list.count;
        while (after && !belongs(&matching->accounting, span, owner, &all->list.items[after - 1]))
            after--;
        if (!after && !ARRAY_PUSH(all->list,
                                  (struct candidate){
                                      .run = {.info = {.job = span->job, .start = span->info.start},
                                              .watch = NO_TIME}}))
            return false;
        struct candidate *one = &all->list.items[(after ? after : all->list.count) - 1];
        one->owner = one->owner ? one->owner : owner;
        if (!add_span(one, span, matching->memory))
            return false;
    }
    for (size_t i = 0; i < all->list.count; i++)
        if (!run_settle(&all->list.items[i].run, matching->memory))
            return false;
    return true;
}

/* ---- Accounting to runs ---- */

struct host_search {
    const struct hosts *hosts;
    const struct run_record *run;
    struct period period;
    struct sections found;
};

static int stop_if_sampled(void *context, const char *host, struct js_error *error)
{
    (void)error;
    struct host_search *search = context;
    search->hosts->find(search->hosts->context, short_name(host).text, search->period, false,
                        &search->found);
    for (size_t i = 0; i < search->found.list.count; i++)
        if (periods_touch(section_period(search->found.list.items[i]), search->period))
            return -EEXIST;
    return 0;
}

static int stop_if_own(void *context, const char *host, struct js_error *error)
{
    (void)error;
    const struct run_record *run = ((struct host_search *)context)->run;
    return run_span(run->spans, run->info.n_hosts, host) ? -EEXIST : 0;
}

/* Schedulers may know nodes by other names, so a list that lacks the run's hosts proves nothing by
 * itself. It does if the record is another user's, or names a cluster whose nodes are sampled. */
static bool ran_elsewhere(const struct matching *matching, const struct run_record *run,
                          const struct accounting_record *record)
{
    struct host_search search = {
        matching->hosts, run, {record_start(record), record_end(record)}, {{0}}};
    if (!record->hosts || (run->cluster && record->facts[ACCOUNTING_CLUSTER]) ||
        hostlist_expand(record->hosts, stop_if_own, &search, NULL) == -EEXIST)
        return false;
    const char *user = run_fact(run, "user"), *other = record->facts[ACCOUNTING_USER];
    bool elsewhere = (user && other && !text_is_digit(*other) && !text_equal(user, other)) ||
                     (record->facts[ACCOUNTING_CLUSTER] &&
                      hostlist_expand(record->hosts, stop_if_sampled, &search, NULL) == -EEXIST);
    free(search.found.list.items);
    return elsewhere;
}

static bool may_claim(const struct matching *matching, const struct candidate *one,
                      const struct accounting_run *run)
{
    return goes_by(&run->record, one->run.info.job) && !are_of_two_clusters(run, one->owner) &&
           !clusters_differ(one->run.cluster, run->record.facts[ACCOUNTING_CLUSTER]) &&
           !ran_elsewhere(matching, &one->run, &run->record);
}

/* A run that follows another at once touches its record, so touching is not enough. */
static void claim_overlapping(const struct matching *matching, const struct candidates *all,
                              struct accounting_run *run)
{
    const struct accounting_record *record = &run->record;
    for (size_t i = 0; record_start(record) && i < all->list.count; i++) {
        struct candidate *one = &all->list.items[i];
        int64_t recorded = record_end(record) - record_start(record),
                sampled = one->run.info.end - one->run.info.start,
                shared = overlap(period_of(one), record);
        if (shared >= (recorded < sampled ? recorded : sampled) / 2 &&
            (!one->claimed || shared >= overlap(period_of(one), &one->claimed->record)) &&
            may_claim(matching, one, run))
            one->claimed = run;
    }
}

int64_t zone_shift(struct period period, const struct accounting_record *record, int64_t slack)
{
    int64_t offset = record_start(record) - period.since;
    int64_t shift = (offset + (offset < 0 ? -ZONE_STEP : ZONE_STEP) / 2) / ZONE_STEP * ZONE_STEP;
    bool fits = record->end && llabs(shift) <= WIDEST_ZONE && llabs(offset - shift) <= slack &&
                llabs(record->end - period.until - shift) <= slack;
    return fits ? shift : 0;
}

/* Higher is better. */
static int64_t loose_fit(struct period run, const struct accounting_record *record)
{
    int64_t start = record_start(record), submit = record_time(record, ACCOUNTING_SUBMIT);
    if (!start && record->never_started && record->end)
        return NO_FIT;
    if (!start && submit)
        return run.until >= submit - WIDEST_ZONE && run.since - submit < LONGEST_JOB ? run.since
                                                                                     : NO_FIT;
    if (!start)
        return run.since;
    int64_t distance = llabs(run.since - start);
    bool still_running = !record->end && run.until >= start && distance < LONGEST_JOB;
    /* After these states, what follows is the job's next run. */
    bool sampled_late = run.since >= start && run.since - record->end <= SLACK &&
                        !record_is_in(record, "REQUEUED PREEMPTED NODE_FAIL");
    bool fits = distance <= SLACK || overlap(run, record) > SLACK || still_running ||
                sampled_late || zone_shift(run, record, SLACK);
    return fits ? -distance : NO_FIT;
}

/* Whether the record has a run in the end. */
static bool claim_leftover(const struct matching *matching, const struct candidates *all,
                           struct accounting_run *run)
{
    struct candidate *best = NULL;
    int64_t best_fit = NO_FIT;
    for (size_t i = 0; i < all->list.count; i++) {
        struct candidate *one = &all->list.items[i];
        if (one->claimed == run)
            return true;
        int64_t fit = one->claimed ? NO_FIT : loose_fit(period_of(one), &run->record);
        if (fit > best_fit && may_claim(matching, one, run)) {
            best = one;
            best_fit = fit;
        }
    }
    if (!best)
        return false;
    best->claimed = run;
    const char **facts = run->record.facts;
    if (run->record.never_started) /* it has since, so this was written before */
        facts[ACCOUNTING_STATE] = facts[ACCOUNTING_ELAPSED] = facts[ACCOUNTING_EXIT_CODE] = NULL;
    return true;
}

/* The prolog may know a job by one id and the cgroup by the other. The second is left empty. */
static bool merge_ids(const struct candidates *all, const struct accounting_run *run,
                      struct arena *memory)
{
    struct run_record *kept = NULL;
    for (size_t i = 0; i < all->list.count; i++)
        if (all->list.items[i].claimed == run &&
            text_equal(all->list.items[i].run.info.job, run->record.id))
            kept = &all->list.items[i].run;
    for (size_t i = 0; kept && i < all->list.count; i++) {
        struct run_record *other = &all->list.items[i].run;
        if (all->list.items[i].claimed != run || text_equal(other->info.job, kept->info.job))
            continue;
        size_t count = kept->info.n_hosts + other->info.n_hosts;
        struct span *spans = arena_alloc(memory, count, sizeof *spans);
        if (!spans)
            return false;
        memcpy(spans, kept->spans, kept->info.n_hosts * sizeof *spans);
        memcpy(spans + kept->info.n_hosts, other->spans, other->info.n_hosts * sizeof *spans);
        kept->spans = spans;
        kept->info.n_hosts = count;
        other->info.n_hosts = 0;
        if (!run_settle(kept, memory))
            return false;
    }
    return true;
}

/* Accounting that was saved long ago still says RUNNING, so that holds only for as long as the
 * job had left. */
static int64_t running_until(const struct accounting_run *run)
{
    const struct accounting_record *record = &run->record;
    if (record->end || !record_is_in(record, "RUNNING SUSPENDED") || !record_start(record))
        return 0;
    int64_t said = record_end(record), written = run->written < REC_MAX_TIME ? run->written : 0;
    bool knows_age = record->facts[ACCOUNTING_ELAPSED] && written > said;
    return record_latest_end(record) + GRACE + (knows_age ? written - said : 0);
}

/* A host that missed the job's end goes on giving its id to samples. A record that does not fit the
 * run's start may be in another time zone, and a requeued job may really have gone on. */
static bool end_with_record(struct run_record *run, struct arena *memory)
{
    const struct accounting_record *record = &run->accounting;
    if (!run->spans || !record->end ||
        record_is_in(record, "REQUEUED PREEMPTED NODE_FAIL RESIZING") ||
        (llabs(record_start(record) - run->info.start) > SLACK && !run_fact(run, "began_unseen")))
        return true;
    bool any = false;
    for (struct span *span = run->spans; span < run->spans + run->info.n_hosts; span++) {
        if (span->info.has_end || span->info.start >= record->end ||
            span->info.end <= record->end + SLACK)
            continue;
        span->info.end = record->end + NS_PER_SECOND - 1; /* it knows only whole seconds */
        span->last = (struct instant){.wall = span->info.end};
        span->open = false;
        any = true;
    }
    return !any || run_settle(run, memory);
}

static bool apply_accounting(const struct matching *matching, struct run_record *run,
                             const struct accounting_run *said)
{
    const struct accounting_record *record = &said->record;
    struct arena *memory = matching->memory;
    run->accounting = *record;
    run->info.job = record->id;
    run->cluster =
        record->facts[ACCOUNTING_CLUSTER] ? record->facts[ACCOUNTING_CLUSTER] : run->cluster;
    int64_t shift = run->info.n_hosts
                        ? zone_shift((struct period){run->info.start, run->info.end}, record, SLACK)
                        : 0;
    if (shift && !run_warn(run, "accounting",
                           arena_printf(memory,
                                        "its times for job %s are %+g hours from the samples'; set "
                                        "accounting_zone to the zone that it was written in",
                                        record->id, (double)shift / 3600e9),
                           memory))
        return false;
    if (!end_with_record(run, memory) || !run_add_unlabelled_hosts(matching->hosts, run, memory))
        return false;
    if (record->end || !run->info.n_hosts)
        run->running_until = running_until(said);
    /* It is older than the samples. */
    if (!record->end && run->info.n_hosts && record_is_in(record, "RUNNING SUSPENDED") &&
        !record->facts[ACCOUNTING_CPU_SECONDS])
        run->accounting.facts[ACCOUNTING_ELAPSED] = NULL;
    return true;
}

static bool add_run(struct matching *matching, struct run_record run,
                    const struct accounting_run *said)
{
    if (said && !apply_accounting(matching, &run, said))
        return false;
    for (size_t i = 0; i < run.info.n_hosts; i++)
        if (!span_find_files(&run.spans[i], matching->hosts, matching->memory))
            return false;
    return ARRAY_PUSH(matching->runs.list, run);
}

static bool join_accounting(struct matching *matching, const struct candidates *all)
{
    struct accounting_run *said = matching->accounting.list.items;
    size_t count = matching->accounting.list.count;
    for (size_t i = 0; i < count; i++)
        claim_overlapping(matching, all, &said[i]);
    bool good = true;
    for (size_t i = 0; i < count && good; i++) {
        struct js_run_info unsampled = {.start = record_start(&said[i].record),
                                        .end = record_end(&said[i].record)};
        good = claim_leftover(matching, all, &said[i])
                   ? merge_ids(all, &said[i], matching->memory)
                   : add_run(matching, (struct run_record){.info = unsampled, .watch = NO_TIME},
                             &said[i]);
    }
    for (size_t i = 0; i < all->list.count && good; i++)
        if (all->list.items[i].run.info.n_hosts)
            good = add_run(matching, all->list.items[i].run, all->list.items[i].claimed);
    return good;
}

bool runs_match(struct matching *matching)
{
    struct spans spans = {0};
    struct candidates all = {0};
    bool good = spans_find(matching->hosts, matching->parts.items, matching->parts.count,
                           matching->memory, &spans) &&
                group_spans(matching, &spans, &all) && join_accounting(matching, &all);
    free(spans.list.items);
    free(all.list.items);
    return good;
}
