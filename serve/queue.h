/* The threads that answer requests. Users take turns, however many requests each has waiting. */
#ifndef SERVE_QUEUE_H
#define SERVE_QUEUE_H

#include "serve/quotas.h"
#include "serve/routes.h"

/* The caller owns it, and leaves its request alone from queue_add until queue_take_done. */
struct task {
    struct request *request;
    struct quota *quota;
    struct task *next;
};

struct queue;

int queue_start(struct service *service, struct queue **queue, struct js_error *error);
void queue_add(struct queue *queue, struct task *task);

/* It can be read while tasks are done. */
int queue_descriptor(const struct queue *queue);

/* A list of them, or NULL. */
struct task *queue_take_done(struct queue *queue);

/* Refuses what still waits, and ends the threads. After it, every task is done. */
void queue_stop(struct queue *queue);
void queue_free(struct queue *queue);

#endif
