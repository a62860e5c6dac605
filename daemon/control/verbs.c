#include "daemon/control/verbs.h"

#include <pwd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "daemon/control/loans.h"

/* Each mark costs a sample, so a job gets a burst of them, and then one a second. */
#define MARK_PERIOD NS_PER_SECOND
#define MARK_BURST 30

/* In a day, a user's marks may fill one in so many parts of the spool, and so may all users'. */
#define USERS_SHARES 64
#define NODES_SHARES 16

#define NOTEWORTHY_DELAY (2 * NS_PER_SECOND)

bool verbs_trust(uid_t uid)
{
    return uid == 0 || uid == geteuid();
}

/* Only /etc/passwd: a directory service could hang the daemon. */
static bool has_local_name(uid_t uid, const char *name)
{
    FILE *file = fopen("/etc/passwd", "re");
    if (!file)
        return false;
    char room[4096];
    struct passwd entry, *found;
    bool has = false;
    while (!has && fgetpwent_r(file, &entry, room, sizeof room, &found) == 0)
        has = entry.pw_uid == uid && text_equal(entry.pw_name, name);
    fclose(file);
    return has;
}

static bool runs_in(const struct job *job, pid_t pid)
{
    for (size_t i = 0; i < job->pids.count; i++)
        if (job->pids.items[i] == pid)
            return true;
    return false;
}

static bool owns(struct ucred peer, const struct job *job)
{
    uint64_t uid;
    const char *uid_text = job_fact(job, "uid"), *user = job_fact(job, "user");
    if (uid_text)
        return text_to_u64(uid_text, &uid) && uid == peer.uid;
    return (user && has_local_name(peer.uid, user)) || runs_in(job, peer.pid);
}

/* The job that a user's mark is for: the one named, else that of the environment, else their
 * only one. */
static int users_job(const struct jobs *jobs, const struct request *request, struct ucred peer,
                     struct job **out, struct js_error *error)
{
    *out = jobs_find(jobs, *request->job ? request->job : request->likely_job);
    if (*out && owns(peer, *out))
        return 0;
    if (*request->job)
        return error_set(error, EPERM, "permission denied: job %s is not yours", request->job);
    size_t owned = 0;
    for (size_t i = 0; i < jobs->open.count; i++) {
        if (owns(peer, &jobs->open.items[i])) {
            *out = &jobs->open.items[i];
            owned++;
        }
    }
    if (owned > 1)
        return error_set(error, EINVAL, "you have several jobs on this host; choose with --job");
    return owned ? 0 : error_set(error, EPERM, "permission denied: you have no job on this host");
}

static int limit_marks(struct sampler *sampler, struct load *of_job, uid_t uid,
                       struct js_error *error)
{
    int64_t now = clock_steady();
    if (load_owed(of_job, now) > (MARK_BURST - 1) * MARK_PERIOD)
        return error_set(error, EAGAIN, "too many marks: a job gets one a second");
    if (load_owed(user_load(&sampler->users_marks, uid), now) > NS_PER_DAY)
        return error_set(error, EAGAIN, "too many marks: yours have used their share of the spool");
    if (load_owed(&sampler->all_marks, now) > NS_PER_DAY)
        return error_set(error, EAGAIN,
                         "too many marks: those of all users have used their share of the spool");
    load_add(of_job, now, MARK_PERIOD);
    return 0;
}

void verbs_charge(struct sampler *sampler, uid_t uid, size_t bytes)
{
    if (verbs_trust(uid))
        return;
    uint64_t max_size = sampler->spool->limits.max_size;
    double share = (double)bytes / (double)(max_size ? max_size : USUAL_MAX_SIZE);
    int64_t now = clock_steady(), rest = (int64_t)(share * (double)NS_PER_DAY);
    load_add(user_load(&sampler->users_marks, uid), now, rest * USERS_SHARES);
    load_add(&sampler->all_marks, now, rest * NODES_SHARES);
}

static int mark(struct sampler *sampler, const struct request *request, struct ucred peer,
                struct js_error *error)
{
    struct job *job = jobs_find(&sampler->jobs, request->job);
    if (*request->job && !job)
        return error_set(error, ENOENT, "job %s is not open on this host", request->job);
    if (!verbs_trust(peer.uid)) {
        int result = users_job(&sampler->jobs, request, peer, &job, error);
        if (result < 0 || (result = limit_marks(sampler, &job->marks, peer.uid, error)) < 0)
            return result;
    } else if (!job) {
        job = jobs_find(&sampler->jobs, request->likely_job);
    }
    if (request->n_facts && !job)
        return error_set(error, EINVAL, "say with --job which job the counters are for");
    if (request->n_facts &&
        !jobs_set_fact(&sampler->jobs, job, request->facts->name, request->facts->value))
        return error_no_memory(error);
    if (job)
        jobs_mark(&sampler->jobs, job);
    else
        sampler->may_be_partial = false;
    struct rec_mark text = {REC_MARK_TEXT, job ? job->id : "", request->text};
    return marks_add(&sampler->marks, text, NULL) ? 0 : error_no_memory(error);
}

int verbs_find_borrower(struct sampler *sampler, const struct request *request, struct ucred peer,
                        struct job **job, struct js_error *error)
{
    bool is_trusted = verbs_trust(peer.uid);
    *job = jobs_find(&sampler->jobs, *request->job ? request->job : request->likely_job);
    int result = *job && is_trusted ? 0 : users_job(&sampler->jobs, request, peer, job, error);
    return result < 0 || is_trusted || job_borrows(*job)
               ? result
               : limit_marks(sampler, &(*job)->loans, peer.uid, error);
}

/* They get no end mark, since nobody knows when they ended. */
static void drop_others(struct jobs *jobs, struct marks *marks, const char *id)
{
    for (size_t i = jobs->open.count; i--;) {
        struct job *job = &jobs->open.items[i];
        if (!job->ends && !job->begins && !text_equal(job->id, id)) {
            marks_cut(marks, job->id,
                      "the next job began, and no epilog had told of this one's end");
            jobs_remove(jobs, job);
        }
    }
}

/* A cgroup of PBS may have begun job 9025.SERVER as 9025. */
static const char *open_id(const struct jobs *jobs, const char *id)
{
    if (!strchr(id, '.') || jobs_find(jobs, id))
        return id;
    char number[REC_MAX_NAME + 1];
    snprintf(number, sizeof number, "%.*s", (int)strcspn(id, "."), id);
    const struct job *job = jobs_find(jobs, number);
    return job && job_fact(job, ".cgroup") ? job->id : id;
}

/* An end with no begin is recorded too: the begin may lie before a reboot, or never have come. */
static int begin_or_end(struct sampler *sampler, const struct request *request,
                        struct js_error *error)
{
    struct jobs *jobs = &sampler->jobs;
    const char *id = open_id(jobs, request->job);
    if (request->verb == VERB_BEGIN && sampler->config->exclusive)
        drop_others(jobs, &sampler->marks, id);
    struct job *job = jobs_find(jobs, id);
    if (!job && !(job = jobs_add(jobs, request->job, JOB_FROM_HOOK)))
        return error_no_memory(error);
    if (request->verb == VERB_BEGIN) {
        job->origin = JOB_FROM_HOOK;
        jobs_mark_begin(jobs, job);
    } else {
        jobs_mark_end(jobs, job);
    }

    int64_t delay = clock_steady() - request->sent;
    if (delay > NOTEWORTHY_DELAY)
        marks_note(&sampler->marks, job->id, "the %s of job %s reached the daemon %.0f s late",
                   verb_names[request->verb], job->id, (double)delay / NS_PER_SECOND);
    /* A scheduler's variable that is not set says nothing. */
    for (size_t i = 0; i < request->n_facts; i++)
        if (*request->facts[i].value &&
            !jobs_set_fact(jobs, job, request->facts[i].name, request->facts[i].value))
            return error_set(error, E2BIG, "job %s has no room for the fact %s", job->id,
                             request->facts[i].name);
    return 0;
}

bool verbs_must_wait(const struct sampler *sampler, const struct request *request)
{
    if (request->verb == VERB_BEGIN && sampler->config->exclusive)
        return jobs_need_sample(&sampler->jobs);
    const struct job *job = jobs_find(&sampler->jobs, open_id(&sampler->jobs, request->job));
    return job &&
           (request->verb == VERB_BEGIN ? job->ends : request->verb == VERB_END && job->begins);
}

int verbs_apply(struct sampler *sampler, const struct request *request, struct ucred peer,
                struct js_error *error)
{
    if (request->verb == VERB_MARK)
        return mark(sampler, request, peer, error);
    if (!verbs_trust(peer.uid))
        return error_set(error, EPERM, "permission denied: %s is for root and the daemon's user",
                         verb_names[request->verb]);
    /* One who waits for an answer should hear of a spool that is full or gone. */
    sampler->spool->checked = 0;
    sampler->rotate |= request->verb == VERB_ROTATE;
    if (request->verb == VERB_BEGIN || request->verb == VERB_END)
        return begin_or_end(sampler, request, error);
    sampler->may_be_partial = false;
    return 0;
}
