#include "reader/input/owner.h"

#include "base/text.h"

enum device_scope scope_of(const struct rec_type *type, const struct catalog_type *known,
                           bool from_tacc)
{
    const char *stated = from_tacc ? NULL : rec_fact(type->facts, "scope");
    const char *scope = stated ? stated : known ? known->scope : "node";
    if (text_equal(scope, "cpu"))
        return SCOPE_CPU;
    if (from_tacc) /* it knows of no job's own devices */
        return SCOPE_NODE;
    return text_equal(scope, "job") ? SCOPE_JOB : text_equal(scope, "gpu") ? SCOPE_GPU : SCOPE_NODE;
}

void owner_start(struct owner *owner, const char *job, struct rec_facts facts)
{
    const char *cpus = rec_fact(facts, "cpus");
    *owner = (struct owner){job, rec_fact(facts, "gpus"), .job_tag = device_tag(SCOPE_JOB, job)};
    owner->has_cpus = cpus && *cpus && cpulist_parse(&owner->cpus, cpus);
}

uint32_t device_tag(enum device_scope scope, const char *device)
{
    uint64_t cpu;
    if (scope == SCOPE_CPU)
        return !text_to_u64(device, &cpu) ? UINT32_MAX
               : cpu < CPULIST_MAX        ? (uint32_t)cpu
                                          : CPULIST_MAX;
    uint32_t hash = 0;
    for (; scope == SCOPE_JOB && *device && *device != '/'; device++)
        hash = hash * 31 + (unsigned char)*device;
    return hash;
}

static bool is_listed(const char *list, const char *name, size_t length)
{
    for (const char *at = list; length && *at; at += *at == ',') {
        size_t own = strcspn(at, ",");
        if (own == length && memcmp(at, name, length) == 0)
            return true;
        at += own;
    }
    return false;
}

bool gpus_overlap(const char *a, const char *b)
{
    for (const char *at = a; a && b && *at; at += *at == ',') {
        size_t length = strcspn(at, ",");
        if (is_listed(b, at, length))
            return true;
        at += length;
    }
    return false;
}

bool owner_has_part_of(const struct owner *owner, const char *gpus)
{
    bool has_any = false, lacks_any = false;
    for (const char *at = gpus; owner->gpus && *at; at += *at == ',') {
        size_t length = strcspn(at, ",");
        *(is_listed(owner->gpus, at, length) ? &has_any : &lacks_any) = true;
        at += length;
    }
    return has_any && lacks_any;
}

bool owner_has_name(const struct owner *owner, enum device_scope scope, const char *device)
{
    if (scope == SCOPE_GPU)
        return !owner->gpus || gpus_overlap(device, owner->gpus);
    size_t length = strlen(owner->job);
    return text_starts(device, owner->job) && (!device[length] || device[length] == '/');
}
