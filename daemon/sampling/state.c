#include "daemon/sampling/state.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/memory_stream.h"
#include "base/text.h"
#include "record/message.h"

#define STATE_FORMAT "jobstatsd state 1"

static void put_job(struct message_writer out, const struct job *job)
{
    message_put_text(out, job->id);
    message_put_number(out, job->origin);
    message_put_number(out, (uint64_t)job->began);
    message_put_number(out, job->facts.count);
    for (size_t i = 0; i < job->facts.count; i++) {
        message_put_text(out, job->facts.items[i].name);
        message_put_text(out, job->facts.items[i].value);
    }
}

/* There is no fsync: it outlasts any process, and what ends the host ends the jobs too. */
int state_save(struct sampler *sampler, struct js_error *error)
{
    char *data = NULL;
    size_t size = 0;
    FILE *stream = memory_stream_open(&data, &size);
    if (!stream)
        return error_no_memory(error);
    /* The first version, so that a daemon keeps its open jobs when it is downgraded too. */
    struct message_writer out = message_begin(stream, 1);
    message_put_text(out, STATE_FORMAT);
    message_put_text(out, sampler->header.boot_id);
    message_put_number(out, (uint64_t)sampler->spool->start);
    message_put_number(out, sampler->losses.missed);
    message_put_number(out, sampler->losses.lost);
    message_put_number(out, sampler->losses.late);
    message_put_number(out, sampler->losses.lost_last);
    message_put_number(out, sampler->jobs.open.count);
    for (size_t i = 0; i < sampler->jobs.open.count; i++)
        put_job(out, &sampler->jobs.open.items[i]);
    for (size_t i = 0; i < sampler->jobs.leftovers.count; i++)
        message_put_text(out, sampler->jobs.leftovers.items[i]);
    for (size_t i = 0; i < sampler->marks.waiting.count; i++) {
        const struct rec_mark *mark = &sampler->marks.waiting.items[i].mark;
        if (text_equal(mark->kind, REC_MARK_CUT)) {
            message_put_text(out, mark->kind);
            message_put_text(out, mark->subject);
            message_put_text(out, mark->text);
        }
    }
    int result = fclose(stream) != 0 ? error_no_memory(error)
                                     : spool_save(sampler->spool, STATE_FILE, data, size, error);
    free(data);
    sampler->jobs.unsaved = result < 0;
    return result;
}

/* False if memory ran out. */
static bool get_job(struct message *message, struct jobs *jobs)
{
    const char *id = message_get_text(message);
    enum job_origin origin = (enum job_origin)message_get_number(message, JOB_FOUND);
    int64_t began = (int64_t)message_get_number(message, REC_MAX_TIME);
    size_t n_facts = message_get_number(message, JOB_MAX_FACTS);
    message->broken |= job_check_id(id, NULL) < 0 || jobs_find(jobs, id);
    struct job *job = message->broken ? NULL : jobs_add(jobs, id, origin);
    bool fits = job || message->broken;
    if (job)
        job->began = began;
    for (size_t i = 0; i < n_facts; i++) {
        const char *name = message_get_text(message), *value = message_get_text(message);
        if (job && !message->broken && job_check_fact(name, value, NULL) == 0)
            fits &= jobs_set_fact(jobs, job, name, value);
    }
    return fits;
}

/* They get no end mark, since nobody knows when they ended. */
static void drop_jobs_of_last_boot(struct sampler *sampler)
{
    while (sampler->jobs.open.count) {
        struct job *job = sampler->jobs.open.items;
        marks_cut(&sampler->marks, job->id, "the host rebooted while the job was open");
        jobs_remove(&sampler->jobs, job);
    }
}

static int restore(struct sampler *sampler, struct message *message)
{
    message->broken = !text_equal(message_get_text(message), STATE_FORMAT);
    bool same_boot = text_equal(message_get_text(message), sampler->header.boot_id);
    int64_t start = (int64_t)message_get_number(message, REC_MAX_TIME / NS_PER_SECOND);
    struct loss_counts losses;
    losses.missed = message_get_number(message, UINT64_MAX);
    losses.lost = message_get_number(message, UINT64_MAX);
    losses.late = message_get_number(message, UINT64_MAX);
    losses.lost_last = message_get_number(message, UINT64_MAX);
    bool fits = true;
    for (size_t left = message_get_number(message, REC_MAX_JOBS); left && !message->broken; left--)
        fits &= get_job(message, &sampler->jobs);
    while (!message->broken && message->next < message->end) {
        const char *text = message_get_text(message);
        if (text_equal(text, REC_MARK_CUT)) {
            const char *job = message_get_text(message), *why = message_get_text(message);
            marks_cut(&sampler->marks, job, why);
        } else if (same_boot) {
            jobs_keep_leftover(&sampler->jobs, text);
        }
    }

    sampler->jobs.unsaved = message->broken;
    if (!same_boot) {
        drop_jobs_of_last_boot(sampler);
    } else if (!message->broken) {
        sampler->losses = losses;
        /* Only within one boot: after a crash, the end of the file may be torn. */
        if (start && sampler->spool->lock >= 0)
            spool_resume(sampler->spool, start);
    }
    return message->broken ? -EBADMSG : fits ? 0 : -ENOMEM;
}

void state_restore(struct sampler *sampler)
{
    struct bytes file = {0};
    int result =
        sampler->spool->folder < 0 ? -ENOENT : spool_load(sampler->spool, STATE_FILE, &file);
    if (!result) {
        struct message message = message_open(file.data, file.size);
        result = restore(sampler, &message);
    }
    if (result < 0 && result != -ENOENT)
        log_line("%s/" STATE_FILE ": %s; open jobs may have been forgotten", sampler->spool->path,
                 result == -EBADMSG ? "damaged" : strerror(-result));
    free(file.data);
}
