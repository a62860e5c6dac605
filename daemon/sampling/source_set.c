#include "daemon/sampling/source_set.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/text.h"
#include "daemon/common/clock.h"
#include "daemon/common/log.h"
#include "daemon/sampling/outcome.h"

#define FINDERS_HEAD_START (100 * NS_PER_MS)
#define HURRIED_PATIENCE (400 * NS_PER_MS)
#define SUSPECT_PATIENCE (20 * NS_PER_MS) /* for a source whose last task took too long */
#define INTERRUPT_AFTER (3 * NS_PER_SECOND)
#define RESCAN_PERIOD (60 * NS_PER_SECOND)

static void list_active(struct crew *crew)
{
    crew->n_active = 0;
    for (size_t i = 0; i < N_SOURCES; i++) {
        struct runner *runner = &crew->runners[i];
        if (runner->enabled || runner->is_open || runner->busy)
            crew->active[crew->n_active++] = runner;
    }
}

/* Under `jobstats run` the command is the only job, even inside a scheduler's. */
static bool is_enabled(const struct crew *crew, size_t index)
{
    const struct source_class *class = source_classes[index];
    if (class == &command_source)
        return crew->world.command_pid != 0;
    if (class->finds_jobs && crew->world.command_pid)
        return false;
    return class->always || crew->config->sources[index].enabled;
}

void crew_reconfigure(struct crew *crew)
{
    for (size_t i = 0; i < N_SOURCES; i++) {
        struct runner *runner = &crew->runners[i];
        runner->enabled = is_enabled(crew, i);
        runner->reconfigured = true;
        runner->next_open = 0;
        if (!runner->enabled)
            runner->state = RUNNER_OFF;
        else if (runner->state == RUNNER_OFF)
            runner->state = RUNNER_STARTING;
    }
    list_active(crew);
}

int crew_init(struct crew *crew, struct js_error *error)
{
    crew->done_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    crew->watch_fd = epoll_create1(EPOLL_CLOEXEC);
    for (size_t i = 0; i < N_SOURCES; i++)
        runner_init(&crew->runners[i], source_classes[i], &crew->world, crew->done_fd);
    if (crew->done_fd < 0 || crew->watch_fd < 0)
        return error_from_errno(error, "cannot start");
    crew_reconfigure(crew);

    /* Copies, since a reload frees the config while sources run. */
    struct source_world *world = &crew->world;
    const char *host = crew->config->hostname;
    snprintf(world->node, sizeof world->node, "%.*s", (int)strcspn(host, "."), host);
    world->node_is_named = crew->config->states_hostname;
    int result = catalog_load(&world->catalog, "types", crew->config->dir, error);
    world->root = arena_strdup(&world->catalog.memory, crew->config->root);
    world->config_dir = arena_strdup(&world->catalog.memory, crew->config->dir);
    return result < 0 || (world->root && world->config_dir) ? result : error_no_memory(error);
}

/* A descriptor is watched only while its source is idle, and so cannot be closed meanwhile. */
static void watch(struct crew *crew, struct runner *runner, int fd)
{
    if (runner->watched == fd)
        return;
    if (runner->watched >= 0)
        epoll_ctl(crew->watch_fd, EPOLL_CTL_DEL, runner->watched, NULL);
    struct epoll_event event = {EPOLLIN, {.ptr = runner}};
    if (fd >= 0 && epoll_ctl(crew->watch_fd, EPOLL_CTL_ADD, fd, &event) < 0)
        fd = -1;
    runner->watched = fd;
}

static bool finish(struct crew *crew, struct runner *runner)
{
    if (!runner_finish(runner))
        return false;
    struct source *source = &runner->source;
    outcome_take(crew, runner);
    /* A poll that fails may leave its descriptor readable for ever: rest it until the next read. */
    watch(crew, runner, runner->tasks == TASK_POLL && runner->result < 0 ? -1 : source->watched);
    if (!source->poll_period)
        runner->next_poll = 0;
    else if (runner->tasks & TASK_POLL || !runner->next_poll ||
             runner->next_poll > runner->started + source->poll_period)
        runner->next_poll = runner->started + source->poll_period;
    return true;
}

static void start(struct crew *crew, struct runner *runner, unsigned tasks, int64_t now)
{
    watch(crew, runner, -1);
    runner_start(runner, tasks, jobs_snapshot(crew->jobs), now);
    finish(crew, runner);
}

/* The opening and closing that an idle source is due. */
static unsigned chores(struct crew *crew, struct runner *runner, int64_t now)
{
    bool stale = !runner->enabled;
    if (runner->reconfigured && runner->enabled) {
        int changed = runner_configure(runner, &crew->config->sources[runner - crew->runners]);
        runner->reconfigured = changed < 0;
        stale = changed > 0;
    }
    if (runner->is_open)
        return !stale ? 0 : runner->enabled ? TASK_CLOSE | TASK_OPEN : TASK_CLOSE;
    return runner->enabled && now >= runner->next_open ? TASK_OPEN : 0;
}

void crew_tend(struct crew *crew)
{
    int64_t now = clock_steady();
    for (size_t i = 0; i < crew->n_active; i++) {
        struct runner *runner = crew->active[i];
        unsigned tasks = runner->busy ? 0 : chores(crew, runner, now);
        if (tasks)
            start(crew, runner, tasks, now);
    }
}

void crew_collect(struct crew *crew)
{
    eventfd_t count;
    eventfd_read(crew->done_fd, &count);
    for (size_t i = 0; i < crew->n_active; i++)
        finish(crew, crew->active[i]);
}

/* Returns whether hurry_fd is readable. */
static bool await(struct crew *crew, int64_t deadline, int hurry_fd)
{
    struct pollfd fds[] = {{crew->done_fd, POLLIN, 0}, {hurry_fd, POLLIN, 0}};
    poll(fds, COUNT_OF(fds), clock_ms_until(deadline));
    crew_collect(crew);
    return fds[1].revents != 0;
}

static bool any_busy(const struct crew *crew)
{
    for (size_t i = 0; i < crew->n_active; i++)
        if (crew->active[i]->busy)
            return true;
    return false;
}

void crew_wait(struct crew *crew, int64_t patience)
{
    int64_t deadline = clock_steady() + patience;
    while (any_busy(crew) && clock_steady() < deadline)
        await(crew, deadline, -1);
}

void crew_serve_watches(struct crew *crew)
{
    struct epoll_event events[N_SOURCES];
    int count = epoll_wait(crew->watch_fd, events, N_SOURCES, 0);
    crew->world.stat.fresh = false;
    for (int i = 0; i < count; i++)
        start(crew, events[i].data.ptr, TASK_POLL, clock_steady());
}

int64_t crew_poll(struct crew *crew)
{
    int64_t next = 0;
    crew->world.stat.fresh = false;
    for (size_t i = 0; i < crew->n_active; i++) {
        struct runner *runner = crew->active[i];
        if (!runner->next_poll || runner->busy)
            continue;
        int64_t now = clock_steady();
        if (now >= runner->next_poll)
            start(crew, runner, TASK_POLL, now);
        if (runner->next_poll && !runner->busy && (!next || runner->next_poll < next))
            next = runner->next_poll;
    }
    return next;
}

/* ---- A sample ---- */

struct round {
    int64_t began, patience;
    int hurry_fd;
    bool job_begins;
};

static void start_read(struct crew *crew, struct runner *runner, const struct round *round)
{
    int64_t now = clock_steady();
    runner->wanted = false;
    /* A file system or a driver may have come with the job. */
    if (round->job_begins && now > runner->started + NS_PER_SECOND)
        runner->next_open = 0;
    unsigned tasks = chores(crew, runner, now);
    if (runner->enabled && (runner->is_open || tasks & TASK_OPEN)) {
        tasks |= TASK_READ;
        runner->current = true;
        runner->source.rescan =
            tasks & TASK_OPEN || round->job_begins || now >= runner->next_rescan;
        if (runner->source.rescan && !*crew->world.root)
            runner->next_rescan = now + RESCAN_PERIOD;
    }
    if (tasks)
        start(crew, runner, tasks, now);
}

/* Those with threads go first, and then work alongside the rest. */
static void start_reads(struct crew *crew, const struct round *round, bool finders_only)
{
    for (int trusted = 0; trusted <= 1; trusted++) {
        for (size_t i = 0; i < crew->n_active; i++) {
            struct runner *runner = crew->active[i];
            if (runner->wanted && !runner->busy && runner->trusted == trusted &&
                (!finders_only || runner->source.class->finds_jobs))
                start_read(crew, runner, round);
        }
    }
}

/* The latest time that a busy source is worth waiting for, or 0. */
static int64_t worth_waiting(const struct crew *crew, const struct round *round, bool finders_only)
{
    int64_t latest = 0;
    for (size_t i = 0; i < crew->n_active; i++) {
        const struct runner *runner = crew->active[i];
        if (!runner->busy || (finders_only && !runner->source.class->finds_jobs))
            continue;
        int64_t since = runner->started < round->began ? runner->started : round->began;
        int64_t until = runner->state == RUNNER_HUNG && runner->duration > round->patience
                            ? runner->started + SUSPECT_PATIENCE
                            : since + round->patience;
        latest = until > latest ? until : latest;
    }
    if (finders_only && latest > round->began + FINDERS_HEAD_START)
        return round->began + FINDERS_HEAD_START;
    return latest;
}

static void read_and_wait(struct crew *crew, struct round *round, bool finders_only)
{
    for (;;) {
        start_reads(crew, round, finders_only);
        int64_t deadline = worth_waiting(crew, round, finders_only);
        if (!deadline || clock_steady() >= deadline)
            return;
        if (await(crew, deadline, round->hurry_fd)) {
            round->hurry_fd = -1;
            if (round->patience > HURRIED_PATIENCE)
                round->patience = HURRIED_PATIENCE;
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

struct crew_moment crew_read(struct crew *crew, int64_t patience, int hurry_fd)
{
    struct round round = {clock_steady(), patience, hurry_fd, any_job_begins(crew->jobs)};
    crew->world.stat.fresh = false;
    crew->wants_sample = false;
    for (size_t i = 0; i < crew->n_active; i++) {
        struct runner *runner = crew->active[i];
        finish(crew, runner);
        runner->wanted = true;
        runner->has_values = false;
        if (runner->busy && round.began > runner->started + INTERRUPT_AFTER)
            runner_interrupt(runner);
    }
    read_and_wait(crew, &round, true);

    struct crew_moment moment = {clock_wall(), clock_steady()};
    round.job_begins = any_job_begins(crew->jobs);
    read_and_wait(crew, &round, false);

    for (size_t i = 0; i < crew->n_active; i++) {
        struct runner *runner = crew->active[i];
        runner->wanted = runner->current = false;
        if (runner->busy && runner->enabled)
            outcome_late(crew, runner);
    }
    return moment;
}

bool crew_stop(struct crew *crew, int64_t patience)
{
    for (size_t i = 0; i < N_SOURCES; i++) {
        crew->runners[i].enabled = false;
        if (crew->runners[i].busy)
            runner_interrupt(&crew->runners[i]);
    }
    crew_wait(crew, patience / 2);
    crew_tend(crew);
    crew_wait(crew, patience / 2);
    list_active(crew);
    if (crew->n_active)
        return false;
    for (size_t i = 0; i < N_SOURCES; i++)
        runner_free(&crew->runners[i]);
    catalog_free(&crew->world.catalog);
    free(crew->world.text.data);
    free(crew->world.stat.text.data);
    close(crew->done_fd);
    close(crew->watch_fd);
    return true;
}
