#include "daemon/sampling/sampler.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/jobs/partial.h"
#include "daemon/sampling/state.h"

/* After a failure the old header stays. */
static int describe_host(struct sampler *sampler, struct js_error *error)
{
    struct rec_header header = {0};
    struct arena memory = {0};
    host_read_line(sampler->config->root, HOST_ONLINE_CPUS, sampler->online_cpus,
                   sizeof sampler->online_cpus);
    int result = host_describe(sampler->config, &memory, &header, error);
    if (result < 0) {
        arena_free(&memory);
        return result;
    }
    arena_free(&sampler->header_memory);
    sampler->header_memory = memory;
    sampler->header = header;
    rec_writer_restart(sampler->writer);
    return 0;
}

/* A prolog may switch the cores' further threads on or off for its job. */
static void follow_online_cpus(struct sampler *sampler)
{
    char online[sizeof sampler->online_cpus];
    struct js_error error;
    host_read_line(sampler->config->root, HOST_ONLINE_CPUS, online, sizeof online);
    if (!text_equal(online, sampler->online_cpus) && describe_host(sampler, &error) < 0)
        log_line("%s; the records keep the old list of cores", error.message);
}

int sampler_new(struct sampler **out, struct sampler_setup setup, struct js_error *error)
{
    struct sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler)
        return error_no_memory(error);
    sampler->config = setup.config;
    sampler->spool = setup.spool;
    sampler->started = clock_wall();
    sampler->self.statm = -1;

    struct source_set *sources = &sampler->sources;
    sources->config = setup.config;
    sources->jobs = &sampler->jobs;
    sources->marks = &sampler->marks;
    sources->shared.one_shot = setup.one_shot;
    sources->shared.command_pid = setup.command_pid;
    int result = source_set_init(sources, error);
    if (!result &&
        (!(sampler->writer = rec_writer_new()) ||
         !self_open(&sampler->self, &sources->shared.catalog, &sampler->memory, setup.one_shot)))
        result = error_no_memory(error);
    if (!result)
        result = describe_host(sampler, error);
    if (!result &&
        !calibration_open(&sampler->calibration, sources, &sampler->header, &sampler->memory))
        result = error_no_memory(error);
    if (result < 0) {
        sampler_free(sampler, 0);
        return result;
    }
    state_restore(sampler);
    *out = sampler;
    return 0;
}

bool sampler_free(struct sampler *sampler, int64_t timeout)
{
    if (!source_set_stop(&sampler->sources, timeout))
        return false;
    self_close(&sampler->self);
    calibration_close(&sampler->calibration);
    jobs_free(&sampler->jobs);
    marks_free(&sampler->marks);
    rec_writer_free(sampler->writer);
    free(sampler->tables.items);
    free(sampler->sample_jobs.items);
    free(sampler->sample_marks.items);
    arena_free(&sampler->memory);
    arena_free(&sampler->header_memory);
    free(sampler);
    return true;
}

void sampler_reconfigure(struct sampler *sampler)
{
    struct js_error error;
    const char *cluster = rec_fact(sampler->header.facts, "cluster");
    if (!text_equal(cluster ? cluster : "", sampler->config->cluster) &&
        describe_host(sampler, &error) < 0)
        log_line("%s; the records keep the cluster's old name", error.message);
    sampler->header.interval = sampler->config->interval;
    sampler->spool->limits = sampler->config->limits;
    sampler->spool->checked = 0;
    sampler->may_be_partial = false;
    rec_writer_restart(sampler->writer);
    source_set_reconfigure(&sampler->sources);
    source_set_open_and_close(&sampler->sources);
}

/* A busy source's tables are its thread's, so they are left out, schemas and all. */
static bool gather_tables(struct sampler *sampler)
{
    bool fits = true;
    sampler->tables.count = 0;
    for (size_t i = 0; i < sampler->sources.n_active; i++) {
        const struct runner *runner = sampler->sources.active[i];
        for (size_t j = 0; !runner->busy && j < runner->source.tables.count; j++) {
            struct rec_rows *table = &runner->source.tables.items[j]->rows;
            table->read = table->read && runner->has_values;
            fits = fits && ARRAY_PUSH(sampler->tables, table);
        }
    }
    if (calibration_read(&sampler->calibration, &sampler->sources))
        fits = fits && ARRAY_PUSH(sampler->tables, &sampler->calibration.table);
    self_read(&sampler->self, &sampler->losses);
    return fits && ARRAY_PUSH(sampler->tables, &sampler->self.table);
}

static bool gather_mark(struct sampler *sampler, const char *kind, const char *subject)
{
    return ARRAY_PUSH(sampler->sample_marks, (struct rec_mark){kind, subject, ""});
}

/* A job that ends in a partial sample will not be in the whole one that has the note for all. */
static bool gather_note_for_ending_jobs(struct sampler *sampler, const char *text)
{
    bool fits = true;
    for (size_t i = 0; fits && i < sampler->jobs.open.count; i++) {
        const struct job *job = &sampler->jobs.open.items[i];
        fits = !job->ends ||
               ARRAY_PUSH(sampler->sample_marks, (struct rec_mark){REC_MARK_NOTE, job->id, text});
    }
    return fits;
}

/* What a partial sample leaves waits for a whole one. */
static bool gather_waiting_marks(struct sampler *sampler)
{
    bool is_partial = sampler->sources.is_partial, fits = true;
    for (size_t i = 0; i < sampler->marks.waiting.count; i++) {
        struct waiting_mark *waiting = &sampler->marks.waiting.items[i];
        const struct rec_mark *mark = &waiting->mark;
        const struct job *job = is_partial ? jobs_find(&sampler->jobs, mark->subject) : NULL;
        waiting->is_taken =
            mark_is_ready(waiting) && (!is_partial || (job && job_needs_sample(job)));
        if (waiting->is_taken)
            fits = fits && ARRAY_PUSH(sampler->sample_marks, *mark);
        else if (!*mark->subject && text_equal(mark->kind, REC_MARK_NOTE))
            fits = fits && gather_note_for_ending_jobs(sampler, mark->text);
    }
    return fits;
}

static bool gather_jobs_and_marks(struct sampler *sampler)
{
    sampler->sample_jobs.count = sampler->sample_marks.count = 0;
    bool fits = !sampler->rotate || gather_mark(sampler, REC_MARK_ROTATE, "");
    for (size_t i = 0; i < sampler->jobs.open.count; i++) {
        const struct job *job = &sampler->jobs.open.items[i];
        if (sampler->sources.is_partial && !job_needs_sample(job))
            continue;
        struct rec_job recorded = {job->id, {job->facts.items, job->n_recorded}};
        fits = fits && ARRAY_PUSH(sampler->sample_jobs, recorded) &&
               (!job->begins || gather_mark(sampler, REC_MARK_BEGIN, job->id)) &&
               (!job->ends || gather_mark(sampler, REC_MARK_END, job->id));
    }
    return fits && gather_waiting_marks(sampler);
}

/* A job that begins only now has lost nothing. */
static bool gather_loss_note(struct sampler *sampler, const char *text)
{
    bool fits = sampler->jobs.open.count ||
                ARRAY_PUSH(sampler->sample_marks, (struct rec_mark){REC_MARK_NOTE, "", text});
    for (size_t i = 0; fits && i < sampler->jobs.open.count; i++) {
        const struct job *job = &sampler->jobs.open.items[i];
        fits = job->begins ||
               ARRAY_PUSH(sampler->sample_marks, (struct rec_mark){REC_MARK_NOTE, job->id, text});
    }
    return fits;
}

/* A file starts with a whole sample, so a partial one goes by the time at which it was `planned`.
 */
static int record(struct sampler *sampler, struct sample_time moment, int64_t planned,
                  struct js_error *error)
{
    if (moment.wall < NS_PER_SECOND || moment.wall > REC_MAX_TIME)
        return error_set(error, ERANGE, "the clock is not set");
    int fresh = spool_prepare(sampler->spool, sampler->sources.is_partial ? planned : moment.wall,
                              sampler->rotate, error);
    if (fresh < 0)
        return fresh;
    sampler->jobs.unsaved |= fresh;
    if (fresh)
        calibration_load(&sampler->calibration);
    if (fresh || sampler->sources.types_changed)
        rec_writer_restart(sampler->writer);
    sampler->sources.types_changed = false;

    char note[640];
    bool fits = gather_jobs_and_marks(sampler) && gather_tables(sampler);
    if (sampler->losses.lost_last) {
        snprintf(note, sizeof note, "%" PRIu64 " samples before this one were lost%s%s",
                 sampler->losses.lost_last, *sampler->last_error ? ": " : "", sampler->last_error);
        fits = fits && gather_loss_note(sampler, note);
    }
    if (!fits)
        return error_no_memory(error);

    struct rec_sample sample = {.header = &sampler->header,
                                .wall = moment.wall,
                                .monotonic = moment.monotonic,
                                .jobs = sampler->sample_jobs.items,
                                .n_jobs = sampler->sample_jobs.count,
                                .marks = sampler->sample_marks.items,
                                .n_marks = sampler->sample_marks.count,
                                .tables = sampler->tables.items,
                                .n_tables = sampler->tables.count,
                                .is_partial = sampler->sources.is_partial};
    const void *bytes;
    size_t size;
    int result = rec_writer_encode(sampler->writer, &sample, &bytes, &size);
    if (result < 0)
        return error_set(error, -result, "cannot encode the sample: %s", strerror(-result));
    sampler->last_size = size;
    return spool_append(sampler->spool, bytes, size, error);
}

static void count_loss(struct sampler *sampler, const struct js_error *error)
{
    rec_writer_restart(sampler->writer);
    if (!*sampler->last_error && !sampler->sources.shared.one_shot)
        log_line("samples are being lost: %s", error->message);
    snprintf(sampler->last_error, sizeof sampler->last_error, "%.*s",
             (int)sizeof sampler->last_error - 1, error->message);
    char why[640];
    snprintf(why, sizeof why, "the job's last samples were lost: %s", sampler->last_error);
    for (size_t i = 0; i < sampler->jobs.open.count; i++)
        if (sampler->jobs.open.items[i].ends)
            marks_cut(&sampler->marks, sampler->jobs.open.items[i].id, why);
    sampler->may_be_partial = false;
    sampler->losses.lost++;
    sampler->losses.lost_last++;
    sampler->jobs.unsaved = true;
}

static void count_success(struct sampler *sampler, int64_t wall)
{
    if (sampler->losses.lost_last) {
        log_line("recording again, after %" PRIu64 " lost samples", sampler->losses.lost_last);
        sampler->losses.lost_last = 0;
        sampler->jobs.unsaved = true;
    }
    sampler->last_error[0] = '\0';
    sampler->last_sample = wall;
    sampler->rotate = false;
}

/* The note is for whoever reads the archive later, and misses these files there. */
static void report_deletions(struct sampler *sampler)
{
    struct spool *spool = sampler->spool;
    if (spool->deleted)
        log_line("deleted the %u oldest files of %s, never shipped, to stay under max_size",
                 spool->deleted, spool->path);
    if (spool->deleted && spool->limits.is_shipped)
        marks_note(&sampler->marks, "",
                   "%u files were deleted before they were shipped, to stay under max_size",
                   spool->deleted);
    spool->deleted = 0;
}

static bool begins_a_job(const struct jobs *jobs)
{
    for (size_t i = 0; i < jobs->open.count; i++)
        if (jobs->open.items[i].begins)
            return true;
    return false;
}

static bool ends_a_job(const struct jobs *jobs)
{
    for (size_t i = 0; i < jobs->open.count; i++)
        if (jobs->open.items[i].ends)
            return true;
    return false;
}

static bool has_cut_waiting(const struct marks *marks)
{
    for (size_t i = 0; i < marks->waiting.count; i++)
        if (text_equal(marks->waiting.items[i].mark.kind, REC_MARK_CUT))
            return true;
    return false;
}

/* Every job must see that counters started anew. So such a source's values are left out of a
 * partial sample, and its marks go in a whole one that follows at once. */
static void postpone_restarted_sources(struct sampler *sampler)
{
    for (size_t i = 0; i < sampler->marks.waiting.count; i++) {
        if (!text_equal(sampler->marks.waiting.items[i].mark.kind, REC_MARK_PROGRAMMED))
            continue;
        for (size_t j = 0; j < sampler->sources.n_active; j++) {
            bool *has_values = &sampler->sources.active[j]->has_values;
            if (sampler->marks.waiting.items[i].ready == has_values && *has_values) {
                *has_values = sampler->may_be_partial = false;
                sampler->sources.wants_sample = true;
            }
        }
    }
}

int sampler_sample(struct sampler *sampler, int64_t timeout, int urgent_fd, struct js_error *error)
{
    int64_t planned = clock_wall();
    sampler->sources.is_partial = sampler->may_be_partial && partial_suits(&sampler->jobs) &&
                                  !has_cut_waiting(&sampler->marks) &&
                                  !spool_needs_new_file(sampler->spool, planned);
    struct sample_time moment = source_set_read(&sampler->sources, timeout, urgent_fd);
    sampler->may_be_partial = !sampler->sources.shared.one_shot;
    if (sampler->sources.is_partial)
        postpone_restarted_sources(sampler);
    sampler->losses.late += sampler->sources.late_reads;
    sampler->jobs.unsaved |= sampler->sources.late_reads && sampler->sources.shared.one_shot;
    sampler->sources.late_reads = 0;
    if (begins_a_job(&sampler->jobs))
        follow_online_cpus(sampler);

    int result = record(sampler, moment, planned, error);
    if (result < 0)
        count_loss(sampler, error);
    else
        count_success(sampler, moment.wall);
    if (!result && ends_a_job(&sampler->jobs) && !sampler->sources.shared.command_pid)
        spool_ask_for_shipping(sampler->spool);
    marks_after_sample(&sampler->marks, result == 0);
    report_deletions(sampler);
    jobs_after_sample(&sampler->jobs);
    int saved = sampler->jobs.unsaved ? state_save(sampler, result < 0 ? NULL : error) : 0;
    return result < 0 ? result : saved;
}
