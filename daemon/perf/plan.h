/* What hw_core counts on this node, in which groups, and the type that says so. */
#ifndef DAEMON_PERF_PLAN_H
#define DAEMON_PERF_PLAN_H

#include "daemon/perf/events.h"
#include "daemon/source_api/source.h"

enum {
    PLAN_MAX_EVENTS = 64
};

/* A zeroed one is empty. */
struct plan {
    struct event_tables tables;
    struct event_table *chosen;
    char cpu_id[CPU_ID_SIZE];
    const char *no_hardware; /* why no hardware event can be counted, or NULL */
    bool user_only;          /* the kernel lets this user count only user mode */
};

struct layout {
    size_t n_groups;
    int group_of[PLAN_MAX_EVENTS]; /* for each of the plan's events; -1 if it is left out */
};

/* Chooses and encodes the events, and tries each on the target. 0 or -errno, described. */
int plan_make(struct plan *plan, struct source *source, struct perf_target target);
void plan_free(struct plan *plan);

/* Packs the needed events into the fewest groups that can run on the target as things are, and adds
 * the others where they fit. False if a needed event cannot run even alone; it then has a group to
 * itself, ready for when it can. */
bool plan_pack(const struct plan *plan, struct perf_target target, struct layout *layout);

/* A group's events, in the plan's order. Returns how many. */
size_t plan_group(const struct plan *plan, const struct layout *layout, size_t group,
                  struct perf_code codes[PLAN_MAX_EVENTS]);

/* An event of the sum that is left out, one with a problem if there is any; or NULL. */
const struct event *plan_lacking_part(const struct plan *plan, const struct layout *layout,
                                      const char *sum);

/* The keys are, for each group in turn, its events and then its enabled and running times.
 * NULL if memory ran out. */
struct rec_type *plan_type(const struct plan *plan, const struct layout *layout,
                           const struct catalog_type *described, struct arena *arena);

#endif
