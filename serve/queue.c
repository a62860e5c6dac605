#include "serve/queue.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct queue {
    struct service *service;
    int event;
    ARRAY(pthread_t) threads;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct task *waiting, *done; /* the newest first */
    uint64_t turn;
    bool is_stopping;
};

/* The oldest task of the user who has the fewest running, and then has waited longest. */
static struct task *take_next(struct queue *queue)
{
    struct task **best = NULL;
    for (struct task **link = &queue->waiting; *link; link = &(*link)->next) {
        const struct quota *own = (*link)->quota, *other = best ? (*best)->quota : NULL;
        if (own->n_running < queue->service->config.user_workers &&
            (!other || own->n_running < other->n_running ||
             (own->n_running == other->n_running && own->last_turn <= other->last_turn)))
            best = link;
    }
    struct task *task = best ? *best : NULL;
    if (task) {
        *best = task->next;
        task->quota->n_running++;
        task->quota->last_turn = ++queue->turn;
    }
    return task;
}

static void *work(void *context)
{
    struct queue *queue = context;
    pthread_mutex_lock(&queue->lock);
    while (queue->waiting || !queue->is_stopping) {
        struct task *task = take_next(queue);
        if (!task) {
            pthread_cond_wait(&queue->changed, &queue->lock);
            continue;
        }
        if (queue->is_stopping)
            task->request->deadline = 0;
        pthread_mutex_unlock(&queue->lock);
        routes_answer(queue->service, task->request);
        pthread_mutex_lock(&queue->lock);
        task->quota->n_running--;
        task->next = queue->done;
        queue->done = task;
        eventfd_write(queue->event, 1);
        if (queue->waiting || queue->is_stopping)
            pthread_cond_broadcast(&queue->changed);
    }
    pthread_mutex_unlock(&queue->lock);
    return NULL;
}

int queue_start(struct service *service, struct queue **queue, struct js_error *error)
{
    struct queue *made = *queue = malloc(sizeof *made);
    if (!made)
        return error_no_memory(error);
    *made = (struct queue){service, eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                           .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    if (made->event < 0)
        return error_from_errno(error, "eventfd");
    if (!ARRAY_RESERVE(made->threads, service->config.workers))
        return error_no_memory(error);
    for (; made->threads.count < service->config.workers; made->threads.count++)
        if ((errno = pthread_create(&made->threads.items[made->threads.count], NULL, work, made)))
            return error_from_errno(error, "cannot start a thread");
    return 0;
}

void queue_add(struct queue *queue, struct task *task)
{
    pthread_mutex_lock(&queue->lock);
    task->next = queue->waiting;
    queue->waiting = task;
    pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

int queue_descriptor(const struct queue *queue)
{
    return queue->event;
}

struct task *queue_take_done(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    struct task *done = queue->done;
    if (done)
        eventfd_read(queue->event, &(eventfd_t){0});
    queue->done = NULL;
    pthread_mutex_unlock(&queue->lock);
    return done;
}

void queue_stop(struct queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->is_stopping = true;
    pthread_cond_broadcast(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
    while (queue->threads.count)
        pthread_join(queue->threads.items[--queue->threads.count], NULL);
}

void queue_free(struct queue *queue)
{
    if (!queue)
        return;
    queue_stop(queue);
    if (queue->event >= 0)
        close(queue->event);
    free(queue->threads.items);
    free(queue);
}
