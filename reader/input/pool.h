/* Runs numbered tasks on several threads, the caller's among them, which takes task 0. */
#ifndef READER_INPUT_POOL_H
#define READER_INPUT_POOL_H

#include "base/error.h"
#include "reader/input/loader.h"

struct pool_job {
    size_t n_tasks;
    void *context;

    /* Runs in parallel. `loader` is the thread's own. */
    int (*work)(void *context, size_t task, struct loader *loader, void **product,
                struct js_error *error);

    /* Optional. Runs one at a time, in the tasks' order, so few products exist at once. */
    int (*deliver)(void *context, size_t task, void *product, struct js_error *error);

    /* Optional. Frees every product, delivered or not. */
    void (*discard)(void *product);

    /* Whether each task calls pool_claim. Then only as many are under way as the budget allows. */
    bool claims_memory;
};

/* Returns the failure of the lowest task that failed. Later tasks are then not started. */
int pool_run(const struct pool_job *job, size_t n_threads, struct js_error *error);

/* Says how many bytes the task will hold, and waits until the budget has room for them. */
void pool_claim(struct loader *loader, size_t bytes);

/* How many threads the task may use now, its own among them. */
size_t pool_share_of_threads(struct loader *loader);

size_t pool_default_threads(void);

enum {
    POOL_MOST_THREADS = 256
};

#endif
