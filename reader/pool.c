#include "reader/pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <unistd.h>

struct pool {
    const struct pool_job *job;
    pthread_mutex_t lock;
    pthread_cond_t turn_changed;
    size_t next_task, turn, failed_task;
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

static bool take_task(struct pool *pool, size_t *task)
{
    pthread_mutex_lock(&pool->lock);
    bool taken = !pool->result && pool->next_task < pool->job->n_tasks;
    if (taken)
        *task = pool->next_task++;
    pthread_mutex_unlock(&pool->lock);
    return taken;
}

/* False if an earlier task failed. */
static bool await_turn(struct pool *pool, size_t task)
{
    pthread_mutex_lock(&pool->lock);
    while (pool->turn != task && pool->failed_task > task)
        pthread_cond_wait(&pool->turn_changed, &pool->lock);
    bool go_on = pool->failed_task > task;
    pthread_mutex_unlock(&pool->lock);
    return go_on;
}

static void finish_task(struct pool *pool, size_t task, int result, const struct js_error *error)
{
    pthread_mutex_lock(&pool->lock);
    if (result < 0 && task < pool->failed_task) {
        pool->failed_task = task;
        pool->result = result;
        error_format(pool->error, -result, "%s", error->message);
    }
    if (pool->turn == task)
        pool->turn++;
    pthread_cond_broadcast(&pool->turn_changed);
    pthread_mutex_unlock(&pool->lock);
}

static void *run_tasks(void *argument)
{
    struct pool *pool = argument;
    const struct pool_job *job = pool->job;
    struct loader loader = {0};
    size_t task;
    while (take_task(pool, &task)) {
        struct js_error error = {.message = "stopped"};
        void *product = NULL;
        int result = job->work(job->context, task, &loader, &product, &error);
        if (result >= 0 && job->deliver && await_turn(pool, task))
            result = job->deliver(job->context, task, product, &error);
        finish_task(pool, task, result, &error);
        if (product && job->discard)
            job->discard(product);
    }
    loader_free(&loader);
    return NULL;
}

int pool_run(const struct pool_job *job, size_t n_threads, struct js_error *error)
{
    struct pool pool = {.job = job,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .turn_changed = PTHREAD_COND_INITIALIZER,
                        .failed_task = SIZE_MAX,
                        .error = error};
    pthread_t threads[POOL_MOST_THREADS];
    size_t started = 0;

    /* Signals from outside belong to the host program's threads. */
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    /* A thread that cannot start only costs speed. */
    while (started + 1 < n_threads && started + 1 < job->n_tasks && started < POOL_MOST_THREADS &&
           pthread_create(&threads[started], NULL, run_tasks, &pool) == 0)
        started++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    run_tasks(&pool);
    while (started)
        pthread_join(threads[--started], NULL);
    pthread_cond_destroy(&pool.turn_changed);
    pthread_mutex_destroy(&pool.lock);
    return pool.result;
}
