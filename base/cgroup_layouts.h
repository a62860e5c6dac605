/* Where schedulers keep their jobs' cgroups, and how such a cgroup tells its job. */
#ifndef BASE_CGROUP_LAYOUTS_H
#define BASE_CGROUP_LAYOUTS_H

#include <stdbool.h>
#include <stddef.h>

#define CGROUP_DEFAULT_MOUNT "/sys/fs/cgroup"

enum {
    CGROUP_KNOWN_LAYOUTS = 5
};

/* Patterns below a hierarchy. A job's id is its folder's name from the first wildcard on. */
extern const char *const cgroup_known_layouts[CGROUP_KNOWN_LAYOUTS];

/* The exception among them. From Slurm 26.05 the name is that of one run, such as sEKNKTV3WPV500,
 * and only the processes know the job. */
extern const char cgroup_per_run_layout[];

/* The job's id from a step daemon's command line, or from an environment, whose variables end with
 * an empty one. False if it is not there, or does not fit. */
bool slurm_id_in_title(const char *title, char *id, size_t size);
bool slurm_id_in_environment(const char *variables, char *id, size_t size);

#endif
