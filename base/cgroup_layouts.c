#include "base/cgroup_layouts.h"

#include <stdio.h>

#include "base/text.h"

const char cgroup_per_run_layout[] = "system.slice/*slurmstepd.scope/s?????????????";

const char *const cgroup_known_layouts[CGROUP_KNOWN_LAYOUTS] = {
    "slurm*/uid_*/job_[0-9]*",       "system.slice/*slurmstepd.scope/job_[0-9]*",
    cgroup_per_run_layout,           "torque/[0-9]*",
    "pbs_jobs.service/jobid/[0-9]*",
};

static bool take_digits(const char *at, const char *enders, char *id, size_t size)
{
    size_t length = strspn(at, "0123456789");
    if (!length || length >= size || !strchr(enders, at[length]))
        return false;
    snprintf(id, size, "%.*s", (int)length, at);
    return true;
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
