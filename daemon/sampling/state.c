#include "daemon/sampling/state.h"

#include <stdlib.h>

#include "base/memory_stream.h"
#include "base/text.h"
#include "daemon/common/log.h"
#include "daemon/common/words.h"

#define STATE_FORMAT "jobstatsd state 1"

static void put_job(FILE *out, const struct job *job)
{
    words_put(out, job->id);
    words_put_number(out, job->origin);
    words_put_number(out, (uint64_t)job->began);
    words_put_number(out, job->facts.count);
    for (size_t i = 0; i < job->facts.count; i++) {
        words_put(out, job->facts.items[i].name);
        words_put(out, job->facts.items[i].value);
    }
}

/* There is no fsync: it outlasts any process, and what ends the host ends the jobs too. */
int state_save(struct sampler *sampler, struct js_error *error)
{
    char *data = NULL;
    size_t size = 0;
    FILE *out = memory_stream_open(&data, &size);
    if (!out)
        return error_no_memory(error);
    words_put(out, STATE_FORMAT);
    words_put(out, sampler->header.boot_id);
    words_put_number(out, (uint64_t)sampler->spool->start);
    words_put_number(out, sampler->losses.missed);
    words_put_number(out, sampler->losses.lost);
    words_put_number(out, sampler->losses.late);
    words_put_number(out, sampler->losses.lost_last);
    words_put_number(out, sampler->jobs.open.count);
    for (size_t i = 0; i < sampler->jobs.open.count; i++)
        put_job(out, &sampler->jobs.open.items[i]);
    for (size_t i = 0; i < sampler->jobs.leftovers.count; i++)
        words_put(out, sampler->jobs.leftovers.items[i]);
    int result = fclose(out) != 0 ? error_no_memory(error)
                                  : spool_save(sampler->spool, STATE_FILE, data, size, error);
    free(data);
    sampler->jobs.unsaved = result < 0;
    return result;
}

static void get_job(struct words *words, struct jobs *jobs)
{
    const char *id = words_get(words);
    enum job_origin origin = (enum job_origin)words_get_number(words, JOB_FOUND);
    int64_t began = (int64_t)words_get_number(words, REC_MAX_TIME);
    size_t n_facts = words_get_number(words, JOB_MAX_FACTS);
    words->broken |= job_check_id(id, NULL) < 0 || jobs_find(jobs, id);
    struct job *job = words->broken ? NULL : jobs_add(jobs, id, origin);
    if (job)
        job->began = began;
    for (size_t i = 0; i < n_facts; i++) {
        const char *name = words_get(words), *value = words_get(words);
        if (job && !words->broken && job_check_fact(name, value, NULL) == 0)
            jobs_set_fact(jobs, job, name, value);
    }
}

/* They get no end mark, since nobody knows when they ended. */
static void drop_jobs_of_last_boot(struct sampler *sampler)
{
    while (sampler->jobs.open.count) {
        struct job *job = sampler->jobs.open.items;
        marks_note(&sampler->marks, job->id, "the host rebooted while job %s was open", job->id);
        jobs_remove(&sampler->jobs, job);
    }
}

static void restore(struct sampler *sampler, struct words *words)
{
    words->broken = !text_equal(words_get(words), STATE_FORMAT);
    bool same_boot = text_equal(words_get(words), sampler->header.boot_id);
    int64_t start = (int64_t)words_get_number(words, REC_MAX_TIME / NS_PER_SECOND);
    struct loss_counts losses;
    losses.missed = words_get_number(words, UINT64_MAX);
    losses.lost = words_get_number(words, UINT64_MAX);
    losses.late = words_get_number(words, UINT64_MAX);
    losses.lost_last = words_get_number(words, UINT64_MAX);
    for (size_t left = words_get_number(words, REC_MAX_JOBS); left && !words->broken; left--)
        get_job(words, &sampler->jobs);
    while (same_boot && !words->broken && words->next < words->end)
        jobs_keep_leftover(&sampler->jobs, words_get(words));

    sampler->jobs.unsaved = words->broken;
    if (!same_boot) {
        drop_jobs_of_last_boot(sampler);
    } else if (!words->broken) {
        sampler->losses = losses;
        /* Only within one boot: after a crash, the end of the file may be torn. */
        if (start && sampler->spool->lock >= 0)
            spool_resume(sampler->spool, start);
    }
}

void state_restore(struct sampler *sampler)
{
    struct bytes file = {0};
    int result =
        sampler->spool->folder < 0 ? -ENOENT : spool_load(sampler->spool, STATE_FILE, &file);
    if (!result) {
        struct words words = {file.data, file.data + file.size, false};
        restore(sampler, &words);
        result = words.broken ? -EBADMSG : 0;
    }
    if (result < 0 && result != -ENOENT)
        log_line("%s/" STATE_FILE ": %s; open jobs may have been forgotten", sampler->spool->path,
                 result == -EBADMSG ? "damaged" : strerror(-result));
    free(file.data);
}
