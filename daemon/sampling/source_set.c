#include "daemon/sampling/source_set.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/sampling/outcome.h"

#define JOB_SOURCES_TIMEOUT (100 * NS_PER_MS)
#define URGENT_TIMEOUT (400 * NS_PER_MS)
#define SLOW_SOURCE_TIMEOUT (20 * NS_PER_MS) /* for a source whose last task took too long */
#define INTERRUPT_AFTER (3 * NS_PER_SECOND)
#define RESCAN_PERIOD (60 * NS_PER_SECOND)

static void list_active(struct source_set *sources)
{
    sources->n_active = 0;
    for (size_t i = 0; i < N_SOURCES; i++) {
        struct runner *runner = &sources->runners[i];
        if (runner->enabled || runner->is_open || runner->busy)
            sources->active[sources->n_active++] = runner;
    }
}

/* Under `jobstats run` the command is the only job, even inside a scheduler's. */
static bool is_enabled(const struct source_set *sources, size_t index)
{
    const struct source_class *class = source_classes[index];
    if (class == &command_source)
        return sources->shared.command_pid != 0;
    if (class->finds_jobs && sources->shared.command_pid)
        return false;
    return class->always || sources->config->sources[index].enabled;
}

void source_set_reconfigure(struct source_set *sources)
{
    for (size_t i = 0; i < N_SOURCES; i++) {
        struct runner *runner = &sources->runners[i];
        runner->enabled = is_enabled(sources, i);
        runner->reconfigured = true;
        runner->next_open = 0;
        if (!runner->enabled)
            runner->state = RUNNER_OFF;
        else if (runner->state == RUNNER_OFF)
            runner->state = RUNNER_STARTING;
    }
    list_active(sources);
}

int source_set_init(struct source_set *sources, struct js_error *error)
{
    sources->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    sources->watch_fd = epoll_create1(EPOLL_CLOEXEC);
    for (size_t i = 0; i < N_SOURCES; i++)
        runner_init(&sources->runners[i], source_classes[i], &sources->shared, sources->done_fd);
    if (sources->done_fd < 0 || sources->watch_fd < 0)
        return error_from_errno(error, "cannot start");
    source_set_reconfigure(sources);

    /* Copies, since a reload frees the config while sources run. */
    struct source_shared *shared = &sources->shared;
    const char *host = sources->config->hostname;
    snprintf(shared->node, sizeof shared->node, "%.*s", (int)strcspn(host, "."), host);
    shared->node_is_named = sources->config->states_hostname;
    int result = catalog_load(&shared->catalog, "types", sources->config->dir, error);
    shared->root = arena_strdup(&shared->catalog.memory, sources->config->root);
    shared->config_dir = arena_strdup(&shared->catalog.memory, sources->config->dir);
    return result < 0 || (shared->root && shared->config_dir) ? result : error_no_memory(error);
}

/* A descriptor is watched only while its source is idle, and so cannot be closed meanwhile. In
 * between it is only silenced, since the kernel goes through all of an epoll descriptor to add it.
 */
static void watch(struct source_set *sources, struct runner *runner, int fd)
{
    if (runner->watched == fd)
        return;
    if (runner->watched >= 0)
        epoll_ctl(sources->watch_fd, EPOLL_CTL_MOD, runner->watched,
                  &(struct epoll_event){EPOLLONESHOT, {.ptr = runner}});
    struct epoll_event event = {EPOLLIN, {.ptr = runner}};
    if (fd >= 0 && epoll_ctl(sources->watch_fd, EPOLL_CTL_MOD, fd, &event) < 0 &&
        epoll_ctl(sources->watch_fd, EPOLL_CTL_ADD, fd, &event) < 0)
        fd = -1;
    runner->watched = fd;
}

static bool finish(struct source_set *sources, struct runner *runner)
{
    if (!runner_finish(runner))
        return false;
    struct source *source = &runner->source;
    outcome_take(sources, runner);
    /* A poll that fails may leave its descriptor readable for ever: ignore it until the next read.
     */
    watch(sources, runner, runner->tasks == TASK_POLL && runner->result < 0 ? -1 : source->watched);
    if (!source->poll_period)
        runner->next_poll = 0;
    else if (runner->tasks & TASK_POLL || !runner->next_poll ||
             runner->next_poll > runner->started + source->poll_period)
        runner->next_poll = runner->started + source->poll_period;
    return true;
}

static void start(struct source_set *sources, struct runner *runner, unsigned tasks, int64_t now)
{
    watch(sources, runner, -1);
    runner_start(runner, tasks, jobs_snapshot(sources->jobs), now);
    finish(sources, runner);
}

/* The opening and closing that an idle source is due. */
static unsigned due_tasks(struct source_set *sources, struct runner *runner, int64_t now)
{
    bool stale = !runner->enabled;
    if (runner->reconfigured && runner->enabled) {
        int changed =
            runner_configure(runner, &sources->config->sources[runner - sources->runners]);
        runner->reconfigured = changed < 0;
        stale = changed > 0;
    }
    if (runner->is_open)
        return !stale ? 0 : runner->enabled ? TASK_CLOSE | TASK_OPEN : TASK_CLOSE;
    return runner->enabled && now >= runner->next_open ? TASK_OPEN : 0;
}

void source_set_open_and_close(struct source_set *sources)
{
    int64_t now = clock_steady();
    for (size_t i = 0; i < sources->n_active; i++) {
        struct runner *runner = sources->active[i];
        unsigned tasks = runner->busy ? 0 : due_tasks(sources, runner, now);
        if (tasks)
            start(sources, runner, tasks, now);
    }
}

void source_set_finish_tasks(struct source_set *sources)
{
    eventfd_t count;
    eventfd_read(sources->done_fd, &count);
    for (size_t i = 0; i < sources->n_active; i++)
        finish(sources, sources->active[i]);
}

/* Returns whether urgent_fd is readable. */
static bool wait_for_task(struct source_set *sources, int64_t deadline, int urgent_fd)
{
    struct pollfd fds[] = {{sources->done_fd, POLLIN, 0}, {urgent_fd, POLLIN, 0}};
    poll(fds, COUNT_OF(fds), clock_ms_until(deadline));
    source_set_finish_tasks(sources);
    return fds[1].revents != 0;
}

static bool any_busy(const struct source_set *sources)
{
    for (size_t i = 0; i < sources->n_active; i++)
        if (sources->active[i]->busy)
            return true;
    return false;
}

void source_set_wait(struct source_set *sources, int64_t timeout)
{
    int64_t deadline = clock_steady() + timeout;
    while (any_busy(sources) && clock_steady() < deadline)
        wait_for_task(sources, deadline, -1);
}

void source_set_serve_watches(struct source_set *sources)
{
    struct epoll_event events[N_SOURCES];
    int count = epoll_wait(sources->watch_fd, events, N_SOURCES, 0);
    sources->shared.stat.fresh = false;
    for (int i = 0; i < count; i++) {
        struct runner *runner = events[i].data.ptr;
        if (runner->watched >= 0)
            start(sources, runner, TASK_POLL, clock_steady());
    }
}

int64_t source_set_poll(struct source_set *sources)
{
    int64_t next = 0;
    sources->shared.stat.fresh = false;
    for (size_t i = 0; i < sources->n_active; i++) {
        struct runner *runner = sources->active[i];
        if (!runner->next_poll || runner->busy)
            continue;
        int64_t now = clock_steady();
        if (now >= runner->next_poll)
            start(sources, runner, TASK_POLL, now);
        if (runner->next_poll && !runner->busy && (!next || runner->next_poll < next))
            next = runner->next_poll;
    }
    return next;
}

/* ---- A sample ---- */

struct read_round {
    int64_t began, timeout;
    int urgent_fd;
    bool job_begins;
};

static void start_read(struct source_set *sources, struct runner *runner,
                       const struct read_round *round)
{
    int64_t now = clock_steady();
    runner->wanted = false;
    /* A file system or a driver may have come with the job. */
    if (round->job_begins &&
        now > runner->started + (sources->is_partial ? RESCAN_PERIOD : NS_PER_SECOND))
        runner->next_open = 0;
    unsigned tasks = due_tasks(sources, runner, now);
    if (runner->enabled && (runner->is_open || tasks & TASK_OPEN)) {
        tasks |= TASK_READ;
        runner->current = true;
        runner->source.is_partial = sources->is_partial;
        runner->source.rescan =
            tasks & TASK_OPEN || round->job_begins || now >= runner->next_rescan;
        if (runner->source.rescan && !*sources->shared.root)
            runner->next_rescan = now + RESCAN_PERIOD;
    }
    if (tasks)
        start(sources, runner, tasks, now);
}

/* Those with threads go first, and then work alongside the rest. */
static void start_reads(struct source_set *sources, const struct read_round *round,
                        bool job_sources_only)
{
    for (int runs_inline = 0; runs_inline <= 1; runs_inline++) {
        for (size_t i = 0; i < sources->n_active; i++) {
            struct runner *runner = sources->active[i];
            if (runner->wanted && !runner->busy && runner->runs_inline == runs_inline &&
                (!job_sources_only || runner->source.class->finds_jobs))
                start_read(sources, runner, round);
        }
    }
}

/* The latest time that a busy source is worth waiting for, or 0. */
static int64_t wait_deadline(const struct source_set *sources, const struct read_round *round,
                             bool job_sources_only)
{
    int64_t latest = 0;
    for (size_t i = 0; i < sources->n_active; i++) {
        const struct runner *runner = sources->active[i];
        if (!runner->busy || (job_sources_only && !runner->source.class->finds_jobs))
            continue;
        int64_t since = runner->started < round->began ? runner->started : round->began;
        int64_t until = runner->state == RUNNER_HUNG && runner->duration > round->timeout
                            ? runner->started + SLOW_SOURCE_TIMEOUT
                            : since + round->timeout;
        latest = until > latest ? until : latest;
    }
    if (job_sources_only && latest > round->began + JOB_SOURCES_TIMEOUT)
        return round->began + JOB_SOURCES_TIMEOUT;
    return latest;
}

static void read_and_wait(struct source_set *sources, struct read_round *round,
                          bool job_sources_only)
{
    for (;;) {
        start_reads(sources, round, job_sources_only);
        int64_t deadline = wait_deadline(sources, round, job_sources_only);
        if (!deadline || clock_steady() >= deadline)
            return;
        if (wait_for_task(sources, deadline, round->urgent_fd)) {
            round->urgent_fd = -1;
            if (round->timeout > URGENT_TIMEOUT)
                round->timeout = URGENT_TIMEOUT;
        }
    }
}

static bool any_job_begins(const struct jobs *jobs)
{
    for (size_t i = 0; i < jobs->open.count; i++)
        if (jobs->open.items[i].begins)
            return true;
    return false;
}

static bool has_cpu_table(const struct source *source)
{
    for (size_t i = 0; i < source->tables.count; i++)
        if (source->tables.items[i]->is_per_cpu)
            return true;
    return false;
}

/* A slow source of jobs may bring a job, or a job's CPUs, into a partial sample after the others
 * have left those CPUs out. */
static void read_missed_cpus(struct source_set *sources, struct read_round *round)
{
    struct job_snapshot *now = jobs_snapshot(sources->jobs);
    for (size_t i = 0; now && i < sources->n_active; i++) {
        struct runner *runner = sources->active[i];
        const struct job_snapshot *then = runner->busy ? NULL : runner->source.jobs;
        if (then && runner->has_values && has_cpu_table(&runner->source) &&
            memcmp(&then->others_cpus, &now->others_cpus, sizeof now->others_cpus) != 0) {
            runner->wanted = true;
            runner->has_values = false;
            round->began = clock_steady();
        }
    }
    job_snapshot_release(now);
    read_and_wait(sources, round, false);
}

struct sample_time source_set_read(struct source_set *sources, int64_t timeout, int urgent_fd)
{
    struct read_round round = {clock_steady(), timeout, urgent_fd, any_job_begins(sources->jobs)};
    sources->shared.stat.fresh = false;
    sources->wants_sample = false;
    for (size_t i = 0; i < sources->n_active; i++) {
        struct runner *runner = sources->active[i];
        finish(sources, runner);
        runner->wanted = true;
        runner->has_values = false;
        if (runner->busy && round.began > runner->started + INTERRUPT_AFTER)
            runner_interrupt(runner);
    }
    read_and_wait(sources, &round, true);

    struct sample_time moment = {clock_wall(), clock_steady()};
    round.job_begins = any_job_begins(sources->jobs);
    read_and_wait(sources, &round, false);
    if (sources->is_partial)
        read_missed_cpus(sources, &round);

    for (size_t i = 0; i < sources->n_active; i++) {
        struct runner *runner = sources->active[i];
        runner->wanted = runner->current = false;
        if (runner->busy && runner->enabled)
            outcome_late(sources, runner);
    }
    return moment;
}

bool source_set_stop(struct source_set *sources, int64_t timeout)
{
    for (size_t i = 0; i < N_SOURCES; i++) {
        sources->runners[i].enabled = false;
        if (sources->runners[i].busy)
            runner_interrupt(&sources->runners[i]);
    }
    source_set_wait(sources, timeout / 2);
    source_set_open_and_close(sources);
    source_set_wait(sources, timeout / 2);
    list_active(sources);
    if (sources->n_active)
        return false;
    for (size_t i = 0; i < N_SOURCES; i++)
        runner_free(&sources->runners[i]);
    catalog_free(&sources->shared.catalog);
    free(sources->shared.text.data);
    free(sources->shared.stat.text.data);
    close(sources->done_fd);
    close(sources->watch_fd);
    return true;
}
