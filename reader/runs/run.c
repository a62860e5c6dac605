#include "reader/runs/run.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/runs/files.h"
#include "reader/summaries/inputs.h"

bool span_overlaps(const struct span *span, const struct file_section *section)
{
    return instant_order(section->first, span->last) <= 0 &&
           instant_order(section->last, span->first) >= 0;
}

static int by_name(const void *name, const void *span)
{
    return strverscmp(name, ((const struct span *)span)->info.name);
}

static const struct span *span_of(const struct js_run *run, const char *host)
{
    if (!run->info.n_hosts)
        return NULL;
    return bsearch(host, run->spans, run->info.n_hosts, sizeof *run->spans, by_name);
}

/* Whether the source's problems could bear on the run. What is lost may lie past its last sample.
 */
static bool concerns(const struct js_run *run, const struct source *source)
{
    bool loses_data = problems_lose_data(&source->problems);
    for (size_t i = 0; i < source->sections.count; i++) {
        const struct file_section *section = source->sections.items[i];
        const struct span *span = span_of(run, section->host);
        if (span && span_overlaps(span, section))
            return true;
        bool is_last = i + 1 == source->sections.count;
        bool cut_before = is_last && section->last.wall < run->info.end &&
                          section->last.wall > run->info.start - NS_PER_DAY;
        bool cut_after = !i && section->first.wall > run->info.start &&
                         section->first.wall < run->info.end + NS_PER_DAY;
        if (loses_data && span &&
            ((cut_before && !span->info.has_begin) || (cut_after && !span->info.has_end)))
            return true;
    }
    struct period period = source_period(source);
    return !source->sections.count && period.since <= run->info.end &&
           period.until >= run->info.start - NS_PER_DAY;
}

static void take_booking(struct js_run *run, const struct outline *outline)
{
    run->booking = *outline->booking;
    if (outline->shift)
        problems_add(&run->problems, JS_PROBLEM_ODD, "accounting", "",
                     "its times for job %s are %+g hours from the samples'; set TZ to the zone "
                     "that it was written in",
                     run->info.job, (double)outline->shift / 3600e9);
    if (outline->n_unlabelled)
        problems_add(&run->problems, JS_PROBLEM_ODD, "accounting", "",
                     "on %zu of job %s's hosts the samples carry no job id, so the figures are of "
                     "the whole node, between accounting's times",
                     outline->n_unlabelled, run->info.job);
}

static void add_doubts_of_summary(struct js_run *run, const struct outline *outline)
{
    const char *doubt = outline->outgrew_summary            ? "some of its samples arrived"
                        : summary_has_other_accounting(run) ? "its accounting changed"
                        : summary_has_other_rules(run)      ? "the metrics or rules changed"
                                                            : NULL;
    if (doubt)
        problems_add(&run->problems, JS_PROBLEM_ODD, SUMMARIES_FOLDER, "",
                     "job %s's summary was made before %s, and cannot be made again", run->info.job,
                     doubt);
}

static void destroy(struct js_run *run)
{
    for (size_t i = 0; i < COUNT_OF(run->times); i++)
        free(run->times[i].items);
    pthread_mutex_destroy(&run->times_lock);
    spill_free(&run->spill);
    problems_free(&run->problems);
    free(run->brief.data);
    arena_free(&run->memory);
    free(run->spans);
    free(run->siblings);
    inventory_unref(run->inventory);
    js_archive_unref(run->archive);
    free(run);
}

static bool find_files(struct js_run *run, struct span *span)
{
    struct section_range sections = inventory_host(run->inventory, span->info.name);
    struct span_file *files = arena_alloc(&run->memory, sections.count + 1, sizeof *files);
    span->files = files;
    span->n_files = span->n_samples = 0;
    for (size_t i = 0; files && i < sections.count; i++) {
        const struct file_section *section = sections.items[i];
        const struct source *source = section->source;
        if (!span_overlaps(span, section))
            continue;
        struct span_file file = {
            source->path,   source->member, source->name,    section->full_name,
            section->first, section->last,  section->offset, source->problems.list.count};
        size_t n_samples = section->n_samples;
        for (size_t j = 0; j < section->job_sections.count; j++) {
            const struct job_section *own = &section->job_sections.items[j];
            if (own->last_row && instant_order(own->first, span->first) <= 0 &&
                instant_order(own->last, span->first) >= 0 && text_equal(own->job, span->job)) {
                file.offset = own->offset;
                n_samples -= own->first_row;
            }
            if (own->last_row && instant_order(own->last, span->last) == 0 &&
                text_equal(own->job, span->job))
                n_samples -= section->n_samples - 1 - own->last_row;
        }
        files[span->n_files++] = file;
        span->n_samples += n_samples;
    }
    return files;
}

int run_new(struct js_archive *archive, struct inventory *inventory, const struct outline *outline,
            struct js_run **run, struct js_error *error)
{
    struct js_run *made = malloc(sizeof *made);
    if (!made)
        return error_no_memory(error);
    *made = (struct js_run){.references = 1,
                            .archive = archive_ref(archive),
                            .inventory = inventory_ref(inventory),
                            .info = outline->info,
                            .stored = outline->stored,
                            .spans = calloc(outline->info.n_hosts + 1, sizeof *made->spans),
                            .siblings = calloc(outline->info.n_runs, sizeof *made->siblings),
                            .times_lock = PTHREAD_MUTEX_INITIALIZER,
                            .spill = SPILL_INITIALIZER};
    if (made->spans && made->siblings) {
        for (size_t i = 0; i < made->info.n_hosts; i++)
            made->spans[i] = outline->spans[i];
        for (size_t i = 0; i < made->info.n_hosts; i++)
            made->problems.out_of_memory |= !find_files(made, &made->spans[i]);
        if (outline->booking)
            take_booking(made, outline);
        if (outline->info.pruned)
            add_doubts_of_summary(made, outline);
        const struct outline *first = outline - (made->info.number - 1);
        for (size_t i = 0; i < made->info.n_runs; i++)
            made->siblings[i] = first[i].info;
        for (size_t i = 0; i < inventory->troubled.count; i++)
            if (concerns(made, inventory->troubled.items[i]))
                problems_append(&made->problems, &inventory->troubled.items[i]->problems);
    }
    if (!made->spans || !made->siblings || made->problems.out_of_memory) {
        destroy(made);
        return error_no_memory(error);
    }
    *run = made;
    return 0;
}

struct js_run *run_ref(struct js_run *run)
{
    run->references++;
    return run;
}

int run_require_samples(const struct js_run *run, struct js_error *error)
{
    return run->info.pruned
               ? error_set(error, ENODATA, "job %s's samples were pruned; only its summary is left",
                           run->info.job)
               : 0;
}

size_t run_threads(const struct js_run *run)
{
    enum {
        WORTH_A_THREAD = 256
    }; /* samples */
    const struct js_run_info *info = &run->info;
    uint64_t each = 2 + (uint64_t)(info->interval ? (info->end - info->start) / info->interval : 0);
    return archive_threads(run->archive, (each < UINT32_MAX ? each : UINT32_MAX) * info->n_hosts /
                                             WORTH_A_THREAD);
}

void js_run_unref(struct js_run *run)
{
    if (run && !--run->references)
        destroy(run);
}

const struct js_run_info *js_run_get_info(const struct js_run *run)
{
    return &run->info;
}

const struct js_run_info *js_run_sibling(const struct js_run *run, size_t index)
{
    return index < run->info.n_runs ? &run->siblings[index] : NULL;
}

const struct js_host_info *js_run_host(const struct js_run *run, size_t index)
{
    return index < run->info.n_hosts ? &run->spans[index].info : NULL;
}

const struct js_problem *js_run_problem(const struct js_run *run, size_t index)
{
    return problems_get(&run->problems, index);
}

const char *js_run_fact(const struct js_run *run, const char *name)
{
    struct outline outline = {.info = run->info, .spans = run->spans, .booking = &run->booking};
    return outline_fact(&outline, name);
}

int js_run_find_host(const struct js_run *run, const char *name, struct js_error *error)
{
    char short_name[REC_MAX_NAME + 1], nearest[700];
    snprintf(short_name, sizeof short_name, "%.*s", (int)short_name_length(name), name);
    const struct span *span = span_of(run, name);
    if (span || (span = span_of(run, short_name)))
        return (int)(span - run->spans);
    struct suggestions suggestions = {.wanted = name};
    for (size_t i = 0; i < run->info.n_hosts; i++)
        suggestions_offer(&suggestions, run->spans[i].info.name);
    return error_set(error, ENOENT, "job %s has no host '%s'%s", run->info.job, name,
                     suggestions_format(&suggestions, nearest, sizeof nearest));
}
