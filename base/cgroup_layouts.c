#include "base/cgroup_layouts.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"

#define PER_RUN "slurmstepd.scope/s?????????????"
#define PER_PBS_NUMBER ".service/jobs/[0-9]*"

/* Slurm's CgroupSlice= chooses the slice. A user can make folders only deeper down. */
const char *const cgroup_known_layouts[CGROUP_KNOWN_LAYOUTS] = {
    "slurm*/uid_*/job_[0-9]*",   "*.slice/*slurmstepd.scope/job_[0-9]*",
    ("*.slice/*" PER_RUN),       "torque/[0-9]*",
    "pbs*.service/jobid/[0-9]*", ("pbs*" PER_PBS_NUMBER),
};

enum cgroup_naming cgroup_naming_of(const char *layout)
{
    return text_ends(layout, PER_RUN)          ? CGROUP_NAMED_BY_RUN
           : text_ends(layout, PER_PBS_NUMBER) ? CGROUP_NAMED_BY_PBS_NUMBER
                                               : CGROUP_NAMED_BY_ID;
}

void pbs_id_of_folder(const char *name, char *id, size_t size)
{
    int length = (int)strcspn(name, ".");
    uint64_t place = 0;
    if (!name[length] || !text_to_u64(name + length + 1, &place))
        snprintf(id, size, "%s", name);
    else if (place > 1)
        snprintf(id, size, "%.*s[%" PRIu64 "]", length, name, place - 1);
    else
        snprintf(id, size, "%.*s", length, name);
}

bool pbs_folder_is_of(const char *name, const char *id)
{
    size_t length = strcspn(name, ".");
    if (strncmp(name, id, length) != 0)
        return false;
    uint64_t place;
    if (id[length] != '[')
        return !id[length] || id[length] == '.';
    return name[length] && text_to_u64(name + length + 1, &place) &&
           strtoull(id + length + 1, NULL, 10) + 1 == place;
}

static bool take_digits(const char *at, const char *enders, char *id, size_t size)
{
    size_t length = strspn(at, "0123456789");
    if (!length || length >= size || !strchr(enders, at[length]))
        return false;
    snprintf(id, size, "%.*s", (int)length, at);
    return true;
}

/* The real user comes first. A set-user-id program changes the effective one. */
bool slurm_trusts_process(const char *status)
{
    static const char label[] = "\nUid:\t";
    const char *at = strstr(status, label);
    if (!at)
        return false;
    unsigned long uid = strtoul(at + strlen(label), NULL, 10);
    return uid == 0 || uid == geteuid();
}

bool slurm_id_in_title(const char *title, char *id, size_t size)
{
    static const char label[] = "slurmstepd: [";
    return text_starts(title, label) && take_digits(title + strlen(label), ".]", id, size);
}

bool slurm_id_in_environment(const char *variables, char *id, size_t size)
{
    static const char label[] = "SLURM_JOB_ID=";
    for (const char *at = variables; *at; at += strlen(at) + 1)
        if (text_starts(at, label))
            return take_digits(at + strlen(label), "", id, size);
    return false;
}
