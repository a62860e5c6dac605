#include "reader/runs/scan.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/input/topology.h"
#include "reader/runs/files.h"
#include "reader/runs/scan_state.h"

#define MOST_SECTIONS 65536
#define LONGEST_PAUSE NS_PER_DAY

struct source *source_new(const char *path, const char *folder, size_t member,
                          const char *member_name)
{
    struct source *source = calloc(1, sizeof *source);
    if (!source)
        return NULL;
    struct arena *memory = &source->memory;
    source->member = member;
    source->path = arena_strdup(memory, path);
    source->name = member_name ? arena_printf(memory, "%s(%s)", path, member_name) : source->path;
    source->folder = folder ? arena_strdup(memory, folder) : NULL;
    if (source->path && source->name && (source->folder || !folder))
        return source;
    source_free(source);
    return NULL;
}

static void forget_scan(struct source *source)
{
    while (source->sections.count) {
        struct file_section *section = source->sections.items[--source->sections.count];
        free(section->job_sections.items);
        free(section->jobless.items);
    }
    problems_free(&source->problems);
    source->resume.size = 0;
    source->resumed = false;
}

void source_free(struct source *source)
{
    if (!source)
        return;
    forget_scan(source);
    free(source->sections.items);
    free(source->resume.data);
    arena_free(&source->memory);
    free(source);
}

void source_fail(struct source *source, int failure)
{
    source->stamp = 0;
    errno = -failure;
    problems_add(&source->problems, JS_PROBLEM_UNREADABLE, source->name, "", "%m");
}

void problems_add_gap(struct problems *problems, const char *file, struct instant from,
                      struct instant to)
{
    char when[32] = "";
    time_t seconds = from.wall / NS_PER_SECOND;
    struct tm utc;
    if (gmtime_r(&seconds, &utc))
        strftime(when, sizeof when, "%Y-%m-%d %H:%M:%S", &utc);
    problems_add(problems, JS_PROBLEM_GAP, file, "", "no samples for %.1f s after %s UTC",
                 (double)instant_elapsed(from, to) / 1e9, when);
}

static void finish_section(struct scan *scan)
{
    struct file_section *section = scan->section;
    if (section && !section->interval)
        section->interval = steps_infer_interval(&scan->steps);
    if (section && scan->options->thorough)
        steps_report_gaps(&scan->steps, section->interval, scan->source);
    scan->open.count = scan->steps.list.count = 0;
}

/* Only instants that are all of one boot, or all of none, have a consistent order. */
static bool continues_section(const struct file_section *section, const struct input *input)
{
    const struct rec_header *header = input->sample->header;
    if (!section || !text_equal(section->full_name, header->host) ||
        section->last.boot != input->at.boot ||
        (header->interval && header->interval != section->interval))
        return false;
    int64_t elapsed = instant_elapsed(section->last, input->at);
    return elapsed >= 0 && elapsed < LONGEST_PAUSE && !instant_rebooted(section->last, input->at);
}

static bool is_stray(const char *folder, const char *host)
{
    size_t length = short_name_length(host);
    return folder &&
           (short_name_length(folder) != length || strncasecmp(host, folder, length) != 0);
}

/* TACC Stats' headers have no topology, so there the first sample's CPUs are counted. */
static bool count_cpus(struct input *input, size_t *count)
{
    const struct rec_sample *sample = input->sample;
    *count = topology_count_cpus(sample->header->facts);
    if (*count || input->format != &tacc_format)
        return true;
    if (input_values(input, "cpu", NULL) < 0)
        return false;
    for (size_t i = 0; i < sample->n_tables; i++)
        if (sample->tables[i]->read && text_equal(sample->tables[i]->type->name, "cpu"))
            *count = sample->tables[i]->devices.count;
    return true;
}

static bool start_section(struct scan *scan)
{
    const struct input *input = &scan->file.input;
    const struct rec_header *header = input->sample->header;
    struct arena *memory = &scan->source->memory;
    const char *cluster = rec_fact(header->facts, "cluster"),
               *model = rec_fact(header->facts, "cpu");
    struct file_section section = {.source = scan->source,
                                   .full_name = arena_strdup(memory, header->host),
                                   .cluster = cluster ? arena_strdup(memory, cluster) : NULL,
                                   .cpu_model = model ? arena_strdup(memory, model) : NULL,
                                   .first = input->at,
                                   .interval = header->interval,
                                   .number = scan->section ? scan->section->number + 1 : 0,
                                   .offset = input->offset,
                                   .first_position = input->position};
    finish_section(scan);
    scan->has_jobs = false;
    scan->last_jobless = -1;
    if (!scan->stray_host && is_stray(scan->source->folder, header->host))
        scan->stray_host = section.full_name;
    if (!count_cpus(&scan->file.input, &section.n_cpus))
        return false;
    scan->section = arena_copy(memory, &section, 1, sizeof section);
    return section.full_name && (section.cluster || !cluster) && (section.cpu_model || !model) &&
           scan->section && ARRAY_PUSH(scan->source->sections, scan->section);
}

static bool enter_sample(struct scan *scan, bool continues)
{
    const struct input *input = &scan->file.input;
    bool marked = input->sample->n_marks;
    if (!continues && !start_section(scan))
        return false;
    struct file_section *section = scan->section;
    if (continues && (!section->interval || scan->options->thorough) &&
        !ARRAY_PUSH(scan->steps.list,
                    (struct step){section->last, input->at, scan->was_marked, marked}))
        return false;
    section->last = input->at;
    section->n_samples++;
    scan->was_marked = marked;
    return true;
}

static struct job_section *open_job_section_at(const struct scan *scan, size_t index)
{
    return &scan->section->job_sections.items[scan->open.items[index]];
}

static void reach_sample(struct job_section *job_section)
{
    job_section->last = job_section->section->last;
    job_section->last_row = job_section->section->n_samples - 1 - job_section->n_skipped;
}

/* The job's place among the open job sections, which is new if need be; or -1 without memory. */
static ssize_t find_job_section(struct scan *scan, const char *job, size_t guess)
{
    struct file_section *section = scan->section;
    for (size_t i = guess, left = scan->open.count; left--; i++) {
        i = i < scan->open.count ? i : 0;
        const struct job_section *job_section = open_job_section_at(scan, i);
        if (!job_section->ended && text_equal(job_section->job, job))
            return (ssize_t)i;
    }
    struct job_section job_section = {.job = arena_strdup(&scan->source->memory, job),
                                      .section = section,
                                      .first = section->last,
                                      .leads = !scan->has_jobs,
                                      .first_row = section->n_samples - 1,
                                      .offset = scan->file.input.offset};
    if (!job_section.job || !ARRAY_PUSH(scan->open, section->job_sections.count) ||
        !ARRAY_PUSH(section->job_sections, job_section))
        return -1;
    return (ssize_t)scan->open.count - 1;
}

/* The open job sections are kept in the order that samples list them, so each is found at once. */
static bool follow_listed_jobs(struct scan *scan)
{
    const struct rec_sample *sample = scan->file.input.sample;
    for (size_t i = 0, place = 0; i < sample->n_jobs; i++) {
        const struct rec_job *job = &sample->jobs[i];
        ssize_t found = find_job_section(scan, job->id, place);
        if (found < 0)
            return false;
        size_t *open = scan->open.items, number = open[found];
        if ((size_t)found >= place) {
            memmove(open + place + 1, open + place, ((size_t)found - place) * sizeof *open);
            open[place++] = number;
        }
        struct job_section *job_section = &scan->section->job_sections.items[number];
        reach_sample(job_section);
        job_section->carried = true;
        if (job->facts.count && !rec_facts_equal(job_section->facts, job->facts) &&
            !rec_facts_copy(&scan->source->memory, job->facts, &job_section->facts))
            return false;
    }
    return true;
}

static bool follow_marks(struct scan *scan)
{
    const struct rec_sample *sample = scan->file.input.sample;
    for (size_t i = 0; i < sample->n_marks && scan->open.count < 2 * REC_MAX_JOBS; i++) {
        const struct rec_mark *mark = &sample->marks[i];
        bool begins = text_equal(mark->kind, REC_MARK_BEGIN);
        if (!*mark->subject || (!begins && !text_equal(mark->kind, REC_MARK_END)))
            continue;
        ssize_t found = find_job_section(scan, mark->subject, 0);
        if (found < 0)
            return false;
        struct job_section *job_section = open_job_section_at(scan, (size_t)found);
        reach_sample(job_section);
        if (begins && !job_section->begun)
            job_section->begin = job_section->last;
        job_section->begun |= begins;
        job_section->ended = !begins;
    }
    return true;
}

/* The sample that holds such a mark is not the job's. */
static bool follow_cuts(struct scan *scan)
{
    const struct rec_sample *sample = scan->file.input.sample;
    struct file_section *section = scan->section;
    for (size_t i = 0; i < sample->n_marks; i++) {
        const struct rec_mark *mark = &sample->marks[i];
        if (!*mark->subject || !text_equal(mark->kind, REC_MARK_CUT))
            continue;
        struct rec_fact why = {FACT_CUT_OFF, mark->text};
        struct job_section cut = {.job = arena_strdup(&scan->source->memory, mark->subject),
                                  .section = section,
                                  .first = section->last,
                                  .ended = true,
                                  .first_row = section->n_samples - 1};
        reach_sample(&cut);
        if (!cut.job ||
            !rec_facts_copy(&scan->source->memory, (struct rec_facts){&why, 1}, &cut.facts) ||
            !ARRAY_PUSH(section->job_sections, cut))
            return false;
    }
    return true;
}

/* When the cache is full, the samples so far are dropped, and no more are kept. */
static bool finish_chunk(struct scan *scan)
{
    struct chunk *chunk;
    if (chunk_builder_finish(&scan->builder, &chunk) < 0)
        return false;
    if (chunk && !chunk_cache_admit(scan->cache, &scan->kept, chunk)) {
        chunk_unref(chunk);
        cached_samples_clear(&scan->kept);
        scan->cache = NULL;
    }
    return true;
}

static bool stop_keeping(struct scan *scan)
{
    if (scan->builder.chunk && !finish_chunk(scan))
        return false;
    if (scan->kept.chunks.count)
        chunk_cache_put(scan->cache, &scan->kept);
    return true;
}

static bool keep_sample(struct scan *scan)
{
    struct input *input = &scan->file.input;
    if (!scan->builder.chunk) {
        scan->kept.section = scan->section->first_position;
        scan->kept.first = input->at;
    }
    scan->kept.last = input->at;
    return (chunk_builder_has_room(&scan->builder, input) || finish_chunk(scan)) &&
           (!scan->cache || chunk_builder_add(&scan->builder, input, NULL) == 0);
}

static bool note_jobless(struct scan *scan)
{
    if (scan->last_jobless >= scan->section->last.wall)
        return true;
    scan->last_jobless = scan->section->last.wall;
    return ARRAY_PUSH(scan->section->jobless, scan->last_jobless);
}

static bool take_sample(struct scan *scan, bool continues)
{
    if ((!continues && !stop_keeping(scan)) || !enter_sample(scan, continues))
        return false;
    struct file_section *section = scan->section;
    size_t n_before = section->job_sections.count, n_open = 0;
    if (!follow_listed_jobs(scan) || !follow_marks(scan))
        return false;
    scan->has_jobs |= section->job_sections.count > 0;
    if (!scan->has_jobs) {
        section->starts_idle = true;
        section->idle_until = section->last;
    }
    bool has_job = false, is_wanted = false, is_partial = scan->file.input.sample->is_partial;
    for (size_t i = 0; i < scan->open.count; i++) {
        struct job_section *job_section = open_job_section_at(scan, i);
        /* A job that only a mark names lasts until another one appears. */
        if (!job_section->carried && section->job_sections.count == n_before)
            reach_sample(job_section);
        if (is_partial && job_section->last_row + job_section->n_skipped + 1 < section->n_samples) {
            job_section->n_skipped++;
            reach_sample(job_section);
        }
        if (instant_order(job_section->last, section->last) != 0)
            continue;
        has_job = true;
        is_wanted |= scan->cache && names_find(scan->options->keep_jobs, job_section->job) >= 0;
        if (!job_section->ended)
            scan->open.items[n_open++] = scan->open.items[i];
    }
    scan->open.count = n_open;
    return (is_wanted ? keep_sample(scan) : stop_keeping(scan)) &&
           (has_job || note_jobless(scan)) && follow_cuts(scan) &&
           (!scan->options->thorough ||
            input_values(&scan->file.input, NULL, &scan->source->problems) == 0);
}

static int take_samples(struct scan *scan)
{
    struct source *source = scan->source;
    for (;;) {
        int result = input_next(&scan->file.input);
        if (result == -EAGAIN && !scan->file.pieces.failure && (result = scan_save(scan)) == 0)
            continue;
        if (result <= 0)
            return result;
        source->resume.size = 0; /* what follows an unfinished frame may yet turn out otherwise */
        bool continues = continues_section(scan->section, &scan->file.input);
        if (!continues && scan->section && scan->section->number + 1 == MOST_SECTIONS) {
            problems_add(&source->problems, JS_PROBLEM_UNREADABLE, source->name, "",
                         "it holds over %d hosts or boots; the rest is left out", MOST_SECTIONS);
            return 0;
        }
        if (!take_sample(scan, continues))
            return -ENOMEM;
    }
}

/* A record that was being written as the file was read is not damage. */
static void allow_for_growth(struct source *source, uint64_t size_read)
{
    struct problems *problems = &source->problems;
    struct stat now;
    for (size_t i = 0; i < problems->list.count; i++) {
        if (problems->list.items[i].kind == JS_PROBLEM_CUT_SHORT && stat(source->path, &now) == 0 &&
            (uint64_t)now.st_size > size_read) {
            problems->list.items[i] = problems->list.items[--problems->list.count];
            return;
        }
    }
}

static void plan_keeping(struct scan *scan)
{
    const struct source *source = scan->source;
    const struct sample_file *file = &scan->file;
    const struct names *jobs = scan->options->keep_jobs;
    bool is_costly = source->member ||
                     (file->contents.data && file->contents.data == file->loader->inflated.data);
    if (jobs && jobs->list.count && is_costly && source->stamp &&
        file->input.format == &tacc_format && !chunk_cache_is_full(file->archive->chunk_cache))
        scan->cache = file->archive->chunk_cache;
    scan->builder.types = &file->archive->types;
    scan->kept =
        (struct cached_samples){source->path, .member = source->member, .stamp = source->stamp};
}

static int scan_open_file(struct scan *scan)
{
    struct sample_file *file = &scan->file;
    struct source *source = scan->source;
    plan_keeping(scan);
    if (file->contents.pieces && !file->pieces.has_holes && !scan->options->thorough)
        live_pause_at_end(&file->input);
    int result = take_samples(scan);
    if (result < 0 || !stop_keeping(scan))
        return result < 0 ? result : -ENOMEM;
    finish_section(scan);
    if (!source->member && !file->contents.parts)
        allow_for_growth(source,
                         file->contents.pieces ? file->pieces.size : file->loader->stored.size);
    if (scan->stray_host)
        problems_add(&source->problems, JS_PROBLEM_STRAY, source->name, "",
                     "stray file: it is from %.*s, and is counted for that host",
                     (int)short_name_length(scan->stray_host), scan->stray_host);
    return 0;
}

static int scan_once(struct scan *scan, const struct bytes *resume, struct js_error *error)
{
    struct sample_file *file = &scan->file;
    struct live_place place = {0};
    struct codec saved = codec_read(resume ? resume->data : NULL, resume ? resume->size : 0, NULL);
    codec_live_place(&saved, &place);
    int result = sample_file_open(file, saved.damaged ? NULL : &place, 0, error);
    /* A plain file that changed and did not grow was written over. */
    if (result > 0 && file->moved)
        result = file->pieces.is_plain && file->pieces.size == place.file_size
                     ? -ESTALE
                     : scan_restore(scan, &saved);
    if (result > 0)
        result = scan_open_file(scan);
    chunk_builder_free(&scan->builder);
    cached_samples_clear(&scan->kept);
    free(scan->open.items);
    free(scan->steps.list.items);
    return sample_file_close(file, result, error);
}

int source_scan(struct source *source, const struct js_archive *archive, struct loader *loader,
                const struct scan_options *options, const struct bytes *resume,
                struct js_error *error)
{
    struct scan scan = {0};
    int result;
    do {
        forget_scan(source);
        bool may_resume = !options->thorough && (!scan.file.moved || scan.file.pieces.failure);
        resume = may_resume ? resume : NULL;
        scan = (struct scan){source, options,
                             .file = {archive, source->path, source->name, loader,
                                      options->thorough ? REC_NEEDS_ALL : REC_NEEDS_FACTS,
                                      options->thorough, source->member, &source->problems,
                                      .n_openings = scan.file.n_openings}};
        result = scan_once(&scan, resume, error);
    } while (sample_file_should_reopen(&scan.file, result));
    if (result == -EREMOTEIO || (result == -ENOMEM && !scan.file.too_large))
        return result;
    if (result < 0) {
        forget_scan(source);
        source_fail(source, result);
    }
    return source->problems.out_of_memory ? error_no_memory(error) : 0;
}
