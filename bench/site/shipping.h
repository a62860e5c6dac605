/* One host's files: rotated as jobstatsd does, and put in the archive as jobstats-ship does. */
#ifndef BENCH_SITE_SHIPPING_H
#define BENCH_SITE_SHIPPING_H

#include <stdbool.h>
#include <stdio.h>

#include "bench/site/plan.h"

struct shipping;

/* `saved` is what shipping_finish wrote, or NULL at first. It borrows `plan` and `host`. */
struct shipping *shipping_new(const struct plan *plan, const char *host, FILE *saved);

/* Comes before each sample. True if that starts a new file. */
bool shipping_prepare(struct shipping *shipping, int64_t wall);
void shipping_append(struct shipping *shipping, const void *data, size_t size);

/* Ships the rest, saves and frees. It must be called at the time of a round. */
void shipping_finish(struct shipping *shipping, FILE *saved);

#endif
