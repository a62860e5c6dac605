/* host:NAME: a run that is a whole node over a period, and the jobs that it had meanwhile. */
#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "base/text.h"
#include "reader/api/find.h"
#include "reader/index/hosts.h"
#include "reader/index/nodes.h"
#include "reader/index/query.h"
#include "reader/index/refresh.h"
#include "reader/index/sources.h"
#include "reader/runs/match.h"
#include "reader/series/stream.h"

struct host_search {
    struct js_archive *archive;
    const char *name;
    struct filter filter;

    struct index *index;
    struct hosts hosts;             /* all of them */
    const char *full_name;          /* if only this one of the short name's nodes is meant */
    struct arena memory;            /* which the run takes over */
    const struct known_node *known; /* even if pruning has left nothing else of it; or NULL */
    struct js_run *run;
};

struct time_text {
    char text[32];
};

static struct time_text time_text(int64_t nanoseconds)
{
    struct time_text made = {"?"};
    time_t seconds = nanoseconds / NS_PER_SECOND;
    struct tm local;
    if (localtime_r(&seconds, &local))
        strftime(made.text, sizeof made.text, "%F %T", &local);
    return made;
}

static int read_period(struct host_search *search, const char *since, const char *until,
                       struct js_error *error)
{
    const char *pairs[5] = {0}, **next = pairs;
    if (since)
        *next++ = "since", *next++ = since;
    if (until)
        *next++ = "until", *next++ = until;
    struct filter *filter = &search->filter;
    int result = filter_parse(search->archive, pairs, filter, error);
    if (result < 0)
        return result;
    struct period *period = &filter->period;
    period->until = until ? period->until + 1 : filter->now;
    if (!since)
        period->since = period->until > NS_PER_DAY ? period->until - NS_PER_DAY : 0;
    if (period->since >= period->until)
        return error_set(
            error, EINVAL, "the period of host:%s is empty: it starts at %s and ends at %s",
            search->name, time_text(period->since).text, time_text(period->until).text);
    return names_add(&filter->sets[FILTER_HOST], short_name(search->name).text) < 0
               ? error_no_memory(error)
               : 0;
}

/* ---- Its files ---- */

static const char *cluster_of(const struct host_search *search, const struct host_section *section)
{
    return section->cluster                          ? section->cluster
           : search->known && search->known->cluster ? search->known->cluster
                                                     : search->archive->cluster;
}

/* As the index's own, but without those of a namesake that the question rules out. */
static void find_sections(void *context, const char *host, struct period period, bool follow,
                          struct sections *found)
{
    const struct host_search *search = context;
    size_t n_kept = 0;
    search->hosts.find(search->hosts.context, host, period, follow, found);
    for (size_t i = 0; i < found->list.count; i++) {
        const struct host_section *section = found->list.items[i];
        if (view_shows(&search->archive->view, cluster_of(search, section), NULL, NULL) &&
            (!search->full_name || text_equal(search->full_name, section->full_name)))
            found->list.items[n_kept++] = section;
    }
    found->list.count = n_kept;
}

static void keep_in_period(struct sections *sections, struct period period)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < sections->list.count; i++)
        if (periods_touch(section_period(sections->list.items[i]), period))
            sections->list.items[n_kept++] = sections->list.items[i];
    sections->list.count = n_kept;
}

static void refuse_namesakes(struct host_search *search, const struct sections *sections)
{
    const struct host_section *one = sections->list.items[0];
    enum clash clash = sections_find_clash(sections, search->filter.period);
    for (size_t i = 1; clash && i < sections->list.count; i++) {
        const struct host_section *other = sections->list.items[i];
        bool by_name = clash == CLASH_OF_DOMAINS && !text_equal(one->full_name, other->full_name);
        if (!by_name && !clusters_differ(one->cluster, other->cluster))
            continue;
        index_note(search->index,
                   error_set(&search->index->cause, ENOTUNIQ, "'%s' is both %s%s and %s%s; %s",
                             search->name, by_name ? "" : "of cluster ",
                             by_name ? one->full_name : one->cluster, by_name ? "" : "of cluster ",
                             by_name ? other->full_name : other->cluster,
                             by_name ? "give the full name" : "name the cluster"));
        return;
    }
}

static void choose_sections(struct host_search *search, struct sections *sections)
{
    struct short_name host = short_name(search->name);
    struct period period = search->filter.period;
    search->full_name = NULL;
    search->known = nodes_find(search->index, host.text);
    find_sections(search, host.text, period, false, sections);
    keep_in_period(sections, period);
    if (sections_find_clash(sections, period) == CLASH_OF_DOMAINS &&
        !text_equal(host.text, search->name)) {
        search->full_name = search->name;
        find_sections(search, host.text, period, false, sections);
        keep_in_period(sections, period);
    }
}

/* The span reaches to the period's ends until find_end has found the samples nearest to them. */
static bool make_span(struct host_search *search, const struct sections *sections,
                      struct span *span)
{
    struct arena *memory = &search->memory;
    struct period period = search->filter.period;
    const struct host_section *first = sections->list.items[0], *last = first;
    *span = (struct span){.is_node = true};
    for (size_t i = 0; i < sections->list.count; i++) {
        const struct host_section *section = sections->list.items[i];
        last = instant_order(section->last, last->last) > 0 ? section : last;
        span->interval = section->interval > span->interval ? section->interval : span->interval;
    }
    span->first =
        first->first.wall < period.since ? (struct instant){.wall = period.since} : first->first;
    span->last =
        last->last.wall > period.until ? (struct instant){.wall = period.until} : last->last;
    span->has_namesake = sections_find_clash(sections, period) == CLASH_OF_BOOTS;
    const char *name = search->full_name, *cluster = cluster_of(search, last);
    span->info = (struct js_host_info){name ? arena_strdup(memory, name)
                                            : arena_strdup(memory, short_name(search->name).text),
                                       arena_strdup(memory, last->full_name), span->first.wall,
                                       span->last.wall, .interval = span->interval};
    return span->info.name && span->info.full_name &&
           (span->job = arena_printf(memory, "host:%s", span->info.name)) &&
           (!cluster || (span->cluster = arena_strdup(memory, cluster)));
}

/* What the index lends lasts only as long as it does. */
static bool keep_files(struct run_record *record, struct arena *memory)
{
    struct span_file *files = (struct span_file *)record->spans->files;
    for (struct span_file *file = files; file < files + record->spans->n_files; file++)
        if (!(file->path = arena_strdup(memory, file->path)) ||
            !(file->name = arena_strdup(memory, file->name)) ||
            !(file->full_name = arena_strdup(memory, file->full_name)))
            return false;
    return !record->n_problems ||
           (record->problems = problems_copy(record->problems, record->n_problems, memory));
}

static bool add_facts(struct host_search *search, struct span *span)
{
    struct period period = search->filter.period;
    int64_t pruned = search->index->manifest.pruned_before;
    const int64_t times[] = {period.since, period.until, pruned};
    struct rec_fact facts[] = {{.name = "since"}, {.name = "until"}, {.name = "pruned_before"}};
    size_t count = pruned > period.since && span->first.wall > period.since ? 3 : 2;
    for (size_t i = 0; i < count; i++)
        if (!(facts[i].value = arena_printf(&search->memory, "%" PRId64, times[i] / NS_PER_SECOND)))
            return false;
    span->facts =
        (struct rec_facts){arena_copy(&search->memory, facts, count, sizeof *facts), count};
    return span->facts.items;
}

static void open_run(struct host_search *search, const struct sections *sections)
{
    struct index *index = search->index;
    struct arena *memory = &search->memory;
    struct hosts hosts = {find_sections, search, search->hosts.problem_files};
    struct span *span = arena_alloc(memory, 1, sizeof *span);
    if (!index_note_memory(index, span && make_span(search, sections, span) &&
                                      add_facts(search, span) &&
                                      span_find_files(span, &hosts, memory)))
        return;
    struct run_record record = {{span->job, 1, 1, span->info.start, span->info.end, span->interval,
                                 .n_hosts = 1, .subject = JS_SUBJECT_HOST},
                                span,
                                .cluster = span->cluster};
    if (!index_note_memory(index, run_find_problems(&hosts, &record, memory) &&
                                      keep_files(&record, memory)) ||
        !index_note(index, run_new(search->archive, &(struct run_records){{&record, 1, 1}}, 0,
                                   memory, &search->run, &index->cause)))
        return;
    hosts_add_general_problems(index, &search->run->problems);
    sources_add_problems(index, &search->run->problems);
    index_note_memory(index, !search->run->problems.out_of_memory);
}

struct js_run *host_open_briefly(struct index *index, struct js_archive *archive, const char *name,
                                 struct period period)
{
    struct host_search search = {archive, name, .filter.period = period, .index = index,
                                 .hosts = hosts_for_matching(index)};
    struct sections sections = {0};
    choose_sections(&search, &sections);
    if (sections.list.count && !sections_find_clash(&sections, period))
        open_run(&search, &sections);
    free(sections.list.items);
    arena_free(&search.memory);
    return search.run;
}

/* ---- Its jobs ---- */

static const char *keep_fact(struct host_search *search, const struct run_record *record,
                             const char *name)
{
    const char *value = run_fact(record, name);
    const char *copy = value ? arena_strdup(&search->run->memory, value) : NULL;
    index_note_memory(search->index, copy || !value);
    return copy;
}

static void add_job(struct host_search *search, const struct js_run *job)
{
    struct js_run *run = search->run;
    const struct js_run_info *info = &job->info;
    const struct span *span = run_span(job->spans, info->n_hosts, run->spans->info.full_name);
    struct js_host_job added = {info->n_runs > 1
                                    ? arena_printf(&run->memory, "%s@%zu", info->job, info->number)
                                    : arena_strdup(&run->memory, info->job),
                                keep_fact(search, &job->record, "user"),
                                keep_fact(search, &job->record, "name"),
                                keep_fact(search, &job->record, "state"),
                                span ? span->info.start : info->start,
                                span ? span->info.end : info->end,
                                info->running && !(span && span->info.has_end)};
    struct period period = search->filter.period;
    if (added.start && added.start < period.until && (added.running || added.end > period.since) &&
        !clusters_differ(info->cluster, run->info.cluster))
        index_note_memory(search->index,
                          added.job && LIST_PUSH(&run->memory, run->host_jobs, added));
}

static int by_start(const void *left, const void *right)
{
    const struct js_host_job *a = left, *b = right;
    return a->start != b->start ? ORDER(a->start, b->start) : strverscmp(a->job, b->job);
}

static void find_jobs(struct host_search *search)
{
    struct index *index = search->index;
    struct picks picks = {0};
    struct problems problems = {0};
    picks_choose(index, &search->filter, &search->archive->view, &picks, &problems);
    for (size_t i = 0; i < picks.list.count && index_is_good(index); i++) {
        const struct pick *pick = &picks.list.items[i];
        struct js_run *job = NULL;
        if (job_open_run(index, search->archive, pick->job, pick->number, &job) == 0)
            add_job(search, job);
        js_run_unref(job);
    }
    ARRAY_SORT(search->run->host_jobs, by_start);
    problems_free(&problems);
    picks_free(&picks);
}

/* ---- A host that is not there, or not then ---- */

static void offer_hosts(struct index *index, struct suggestions *suggestions)
{
    for (size_t i = 0; i < index->manifest.layers.count; i++) {
        struct layer *layer = index->manifest.layers.items[i];
        sqlite3_stmt *row = NULL;
        if (layer->ranges[ITEM_HOST].n_live &&
            index_prepare(index, layer,
                          "SELECT key FROM items WHERE key > 'b' AND key < 'c' AND live(id)", &row))
            while (index_step(index, row) && index_note_memory(index, index_text(index, row, 0)))
                suggestions_offer(suggestions, index_text(index, row, 0) + 1);
        sqlite3_finalize(row);
    }
}

static int say_no_samples(const struct host_search *search, const char *why, struct js_error *error)
{
    struct period period = search->filter.period;
    const char *cluster = search->archive->view.cluster;
    return error_set(error, ENODATA, "%s has no samples%s%s from %s to %s%s", search->name,
                     cluster ? " in cluster " : "", cluster ? cluster : "",
                     time_text(period.since).text, time_text(period.until).text, why);
}

static void say_not_found(struct host_search *search)
{
    struct index *index = search->index;
    struct short_name host = short_name(search->name);
    struct period sampled = hosts_sampled_period(index, host.text);
    int64_t pruned = index->manifest.pruned_before;
    char why[700] = "";
    if (!search->known) {
        struct suggestions suggestions = {.wanted = host.text};
        offer_hosts(index, &suggestions);
        index_note(index, error_set(&index->cause, ENOENT, "no host '%s' in %s%s", search->name,
                                    search->archive->path ? search->archive->path : "the archive",
                                    suggestions_format(&suggestions, why, sizeof why)));
        return;
    }
    size_t used = 0;
    if (pruned > search->filter.period.since)
        used = (size_t)snprintf(why, sizeof why, "; samples from before %s were pruned",
                                time_text(pruned).text);
    if (sampled.since <= sampled.until)
        snprintf(why + used, sizeof why - used, "; its first is of %s, and its last of %s",
                 time_text(sampled.since).text, time_text(sampled.until).text);
    index_note(index, say_no_samples(search, why, &index->cause));
}

static void find(struct index *index, void *context)
{
    struct host_search *search = context;
    struct problems problems = {0};
    struct sections sections = {0};
    js_run_unref(search->run);
    search->run = NULL;
    search->index = index;
    index_refresh_for(index, &search->filter, &search->archive->view, &problems);
    search->hosts = hosts_for_matching(index);
    choose_sections(search, &sections);
    if (sections.list.count)
        refuse_namesakes(search, &sections);
    else
        say_not_found(search);
    if (index_is_good(index))
        open_run(search, &sections);
    if (index_is_good(index))
        find_jobs(search);
    free(sections.list.items);
    problems_free(&problems);
}

/* ---- Where its samples start and end, which the index knows only for whole files ---- */

/* Widens `found` to the span's samples in one file. */
static int read_times(struct js_run *run, const struct span_file *file, struct wanted_period *found,
                      struct js_error *error)
{
    struct span span = *run->spans;
    span.files = file;
    span.n_files = 1;
    struct loader loader = {0};
    struct stream_job job = stream_job_of(&span);
    struct stream stream = {
        {run->archive, {&run->spill, &run, 1}, .wanted = {"", NULL}}, &loader, &job, .n_jobs = 1};
    int result = stream_start(&stream, error);
    while (!result && !job.is_done && (result = stream_read(&stream, error)) == 0)
        result = stream_distribute(&stream, error);
    stream_free(&stream);
    loader_free(&loader);
    if (!result && job.failure)
        result = error_set(error, -job.failure, "%s: it cannot be read", file->name);
    for (size_t i = 0; job.timeline && i < job.timeline->samples.count; i++) {
        struct instant at = job.timeline->samples.items[i]->at;
        found->first =
            !found->first.wall || instant_order(at, found->first) < 0 ? at : found->first;
        found->last = !found->last.wall || instant_order(at, found->last) > 0 ? at : found->last;
    }
    timeline_free(job.timeline);
    return result;
}

static int find_ends(const struct host_search *search, struct js_error *error)
{
    struct js_run *run = search->run;
    struct span *span = run->spans;
    struct wanted_period found = {0};
    for (const struct span_file *file = span->files; file < span->files + span->n_files; file++) {
        bool cuts_first = instant_order(
            file->first, span->first)<0, cuts_last = instant_order(file->last, span->last)> 0;
        int result = cuts_first || cuts_last ? read_times(run, file, &found, error) : 0;
        if (result < 0)
            return result;
        if (cuts_first || cuts_last)
            continue;
        if (!found.first.wall || instant_order(file->first, found.first) < 0)
            found.first = file->first;
        if (!found.last.wall || instant_order(file->last, found.last) > 0)
            found.last = file->last;
    }
    if (!found.first.wall)
        return say_no_samples(search, "; that lies between two of them", error);
    span->first = found.first;
    span->last = found.last;
    run->info.start = span->info.start = found.first.wall;
    run->info.end = span->info.end =
        found.last.wall > found.first.wall ? found.last.wall : found.first.wall;
    *run->siblings = run->info;
    if (span->interval) { /* so far it is that of the whole files */
        size_t most = (size_t)((run->info.end - run->info.start) / span->interval) + 2 +
                      2 * run->host_jobs.count;
        span->n_samples = span->n_samples < most ? span->n_samples : most;
    }
    return 0;
}

static int by_time(const void *left, const void *right)
{
    const struct js_mark *a = left, *b = right;
    return a->time != b->time ? ORDER(a->time, b->time) : strverscmp(a->text, b->text);
}

/* A job that began earlier is marked at the first sample. */
static bool mark_jobs(struct js_run *run)
{
    const char *host = run->spans->info.name;
    bool good = true;
    for (size_t i = 0; good && i < run->host_jobs.count; i++) {
        const struct js_host_job *job = &run->host_jobs.items[i];
        if (job->start > run->info.end || (job->end < run->info.start && !job->running))
            continue;
        int64_t start = job->start > run->info.start ? job->start : run->info.start;
        good = LIST_PUSH(&run->memory, run->job_marks,
                         (struct js_mark){start, host, "begin", job->job}) &&
               (job->running || job->end > run->info.end ||
                LIST_PUSH(&run->memory, run->job_marks,
                          (struct js_mark){job->end > start ? job->end : start + 1, host, "end",
                                           job->job}));
    }
    ARRAY_SORT(run->job_marks, by_time);
    return good;
}

int find_host(struct js_archive *archive, const char *name, const char *since, const char *until,
              struct js_run **run, struct js_error *error)
{
    struct host_search search = {.archive = archive, .name = name};
    int result = archive_require_whole(archive, "asking about a whole node", error);
    if (!result)
        result = read_period(&search, since, until, error);
    if (!result)
        result = index_use(archive, false, false, find, &search, NULL, error);
    if (!result)
        result = find_ends(&search, error);
    if (!result && !mark_jobs(search.run))
        result = error_no_memory(error);
    if (result < 0)
        js_run_unref(search.run);
    else
        *run = search.run;
    filter_free(&search.filter);
    arena_free(&search.memory);
    return result;
}

const struct js_host_job *js_run_host_job(const struct js_run *run, size_t index)
{
    return index < run->host_jobs.count ? &run->host_jobs.items[index] : NULL;
}
