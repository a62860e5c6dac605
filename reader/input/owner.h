/* Which of a host's devices are a job's. */
#ifndef READER_INPUT_OWNER_H
#define READER_INPUT_OWNER_H

#include "base/cpulist.h"
#include "record/catalog.h"

/* What a type's devices are. */
enum device_scope {
    SCOPE_NODE,
    SCOPE_CPU,
    SCOPE_JOB,
    SCOPE_GPU
};

/* `known` is the catalog's entry for the type, or NULL. */
enum device_scope scope_of(const struct rec_type *type, const struct catalog_type *known,
                           bool from_tacc);

struct owner {
    const char *job;
    const char *gpus; /* NULL for all */
    bool has_cpus;
    uint32_t job_tag;
    struct cpulist cpus;
};

/* It borrows the job and its facts. */
void owner_start(struct owner *owner, const char *job, struct rec_facts facts);

/* A number that spares reading a device's name anew for each job. */
uint32_t device_tag(enum device_scope scope, const char *device);

/* Whether two lists of GPUs, which may be NULL, have one in common. */
bool gpus_overlap(const char *a, const char *b);

/* Whether it has some but not all of the GPUs that name a module. */
bool owner_has_part_of(const struct owner *owner, const char *gpus);

bool owner_has_name(const struct owner *owner, enum device_scope scope, const char *device);

static inline bool owner_has(const struct owner *owner, enum device_scope scope, const char *device,
                             uint32_t tag)
{
    if (scope == SCOPE_CPU)
        return !owner->has_cpus || tag == UINT32_MAX || cpulist_has(&owner->cpus, tag);
    return scope == SCOPE_NODE ||
           ((scope == SCOPE_GPU || tag == owner->job_tag) && owner_has_name(owner, scope, device));
}

#endif
