#include "reader/input/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <unistd.h>

enum {
    MOST_WAITING = 2 * POOL_MOST_THREADS,
    MEMORY_BUDGET = 144 << 20,
    FIRST_TASKS = 4 /* that may start before any has made its claim */
};

/* A product that waits for its turn. */
struct waiting_product {
    void *product;
    bool ready;
};

struct pool {
    const struct pool_job *job;
    pthread_mutex_t lock;
    pthread_cond_t turn_changed;
    size_t next_task, turn, failed_task;
    size_t window; /* how many tasks may have been started and not yet delivered */
    struct waiting_product waiting[MOST_WAITING]; /* [task % window] */
    bool delivering;
    size_t n_threads, n_numbered;
    size_t n_working, n_waiting; /* for room, among those */
    size_t largest_claim;
    int result;
    struct js_error *error;
};

size_t pool_default_threads(void)
{
    enum {
        MOST_BY_DEFAULT = 64
    }; /* each holds a host in memory */
    cpu_set_t allowed;
    long count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    return count < 1 ? 1 : count > MOST_BY_DEFAULT ? MOST_BY_DEFAULT : (size_t)count;
}

static size_t count_allowed(const struct pool *pool)
{
    if (!pool->job->claims_memory)
        return SIZE_MAX;
    size_t count = pool->largest_claim ? MEMORY_BUDGET / pool->largest_claim : FIRST_TASKS;
    return count ? count : 1;
}

void pool_claim(struct loader *loader, size_t bytes)
{
    struct pool *pool = loader->pool;
    if (!pool || !pool->job->claims_memory)
        return;
    pthread_mutex_lock(&pool->lock);
    if (!pool->largest_claim)
        pthread_cond_broadcast(&pool->turn_changed);
    if (bytes >= pool->largest_claim)
        pool->largest_claim = bytes + 1;
    while (pool->n_working - pool->n_waiting > count_allowed(pool)) {
        pool->n_waiting++;
        pthread_cond_wait(&pool->turn_changed, &pool->lock);
        pool->n_waiting--;
    }
    pthread_mutex_unlock(&pool->lock);
}

size_t pool_share_of_threads(struct loader *loader)
{
    struct pool *pool = loader->pool;
    if (!pool)
        return 1;
    pthread_mutex_lock(&pool->lock);
    size_t n_tasks = pool->n_working + pool->job->n_tasks - pool->next_task;
    n_tasks = n_tasks < count_allowed(pool) ? n_tasks : count_allowed(pool);
    pthread_mutex_unlock(&pool->lock);
    return n_tasks > 1 ? (pool->n_threads + n_tasks - 1) / n_tasks : pool->n_threads;
}

/* It is always the same threads that stand by, since the allocator keeps memory for each. */
static bool must_wait(const struct pool *pool, size_t thread)
{
    size_t allowed = count_allowed(pool),
           window = allowed < pool->window ? allowed + 1 : pool->window;
    return !pool->result && pool->next_task < pool->job->n_tasks &&
           (thread >= allowed || (pool->job->deliver && pool->next_task - pool->turn >= window));
}

static bool take_task(struct pool *pool, size_t thread, size_t *task)
{
    pthread_mutex_lock(&pool->lock);
    while (must_wait(pool, thread))
        pthread_cond_wait(&pool->turn_changed, &pool->lock);
    bool taken = !pool->result && pool->next_task < pool->job->n_tasks;
    if (taken)
        *task = pool->next_task++;
    pool->n_working += taken;
    pthread_mutex_unlock(&pool->lock);
    return taken;
}

static void discard(const struct pool *pool, void *product)
{
    if (product && pool->job->discard)
        pool->job->discard(product);
}

/* This and the next are called with the lock held. */
static void note_result(struct pool *pool, size_t task, int result, const struct js_error *error)
{
    if (result < 0 && task < pool->failed_task) {
        pool->failed_task = task;
        pool->result = result;
        error_format(pool->error, -result, "%s", error->message);
    }
}

/* Whoever finds the next product ready delivers it, so no thread stands waiting for its turn. */
static void deliver_ready(struct pool *pool)
{
    while (!pool->delivering && pool->turn < pool->failed_task &&
           pool->waiting[pool->turn % pool->window].ready) {
        size_t task = pool->turn;
        void *product = pool->waiting[task % pool->window].product;
        struct js_error error = {.message = "stopped"};
        pool->waiting[task % pool->window] = (struct waiting_product){0};
        pool->delivering = true;
        pthread_mutex_unlock(&pool->lock);
        int result = pool->job->deliver(pool->job->context, task, product, &error);
        discard(pool, product);
        pthread_mutex_lock(&pool->lock);
        note_result(pool, task, result, &error);
        pool->delivering = false;
        pool->turn++;
        pthread_cond_broadcast(&pool->turn_changed);
    }
}

/* It starts with the task, if it has one. */
static void run_tasks(struct pool *pool, size_t thread, bool has_task, size_t task)
{
    const struct pool_job *job = pool->job;
    struct loader loader = {.pool = pool};
    for (; has_task || take_task(pool, thread, &task); has_task = false) {
        struct js_error error = {.message = "stopped"};
        void *product = NULL;
        int result = job->work(job->context, task, &loader, &product, &error);
        if (!job->deliver)
            discard(pool, product);
        pthread_mutex_lock(&pool->lock);
        pool->n_working--;
        note_result(pool, task, result, &error);
        if (job->deliver) {
            pool->waiting[task % pool->window] = (struct waiting_product){product, true};
            deliver_ready(pool);
        }
        if (pool->result || job->claims_memory)
            pthread_cond_broadcast(&pool->turn_changed);
        pthread_mutex_unlock(&pool->lock);
    }
    loader_free(&loader);
}

static void *run_thread(void *argument)
{
    struct pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    size_t thread = ++pool->n_numbered;
    pthread_mutex_unlock(&pool->lock);
    run_tasks(pool, thread, false, 0);
    return NULL;
}

int pool_run(const struct pool_job *job, size_t n_threads, struct js_error *error)
{
    struct pool pool = {.job = job,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .turn_changed = PTHREAD_COND_INITIALIZER,
                        .failed_task = SIZE_MAX,
                        .window = n_threads + n_threads / 4 + 2,
                        .n_threads = n_threads,
                        .error = error};
    if (pool.window > MOST_WAITING)
        pool.window = MOST_WAITING;
    pthread_t threads[POOL_MOST_THREADS];
    size_t started = 0, first = 0;
    bool has_task = take_task(&pool, 0, &first);

    /* Signals from outside belong to the host program's threads. */
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    /* A thread that cannot start only costs speed. */
    while (started + 1 < n_threads && started + 1 < job->n_tasks && started < POOL_MOST_THREADS &&
           pthread_create(&threads[started], NULL, run_thread, &pool) == 0)
        started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    run_tasks(&pool, 0, has_task, first);
    while (started)
        pthread_join(threads[--started], NULL);
    for (size_t i = 0; i < pool.window; i++)
        discard(&pool, pool.waiting[i].product);
    pthread_cond_destroy(&pool.turn_changed);
    pthread_mutex_destroy(&pool.lock);
    return pool.result;
}
