/* Where schedulers keep their jobs' cgroups, and how such a cgroup tells its job. */
#ifndef BASE_CGROUP_LAYOUTS_H
#define BASE_CGROUP_LAYOUTS_H

#include <stdbool.h>
#include <stddef.h>

#define CGROUP_DEFAULT_MOUNT "/sys/fs/cgroup"

enum {
    CGROUP_KNOWN_LAYOUTS = 6
};

/* Patterns below a hierarchy. */
extern const char *const cgroup_known_layouts[CGROUP_KNOWN_LAYOUTS];

enum cgroup_naming {
    CGROUP_NAMED_BY_ID,  /* the job's id is the name from the pattern's first wildcard on */
    CGROUP_NAMED_BY_RUN, /* Slurm 26.05: sEKNKTV3WPV500. Only the step daemons know the job. */
    /* PBS Professional under version 2 leaves out the server: 9025.1 is job 9025.SERVER, or task 0
     * of that array, and 9025.2 is task 1. */
    CGROUP_NAMED_BY_PBS_NUMBER,
};

enum cgroup_naming cgroup_naming_of(const char *layout);

/* The id as far as such a name tells it, and whether the name fits an id. */
void pbs_id_of_folder(const char *name, char *id, size_t size);
bool pbs_folder_is_of(const char *name, const char *id);

/* Anyone can give a process a title, even one of root's, by way of sudo. So a title counts only in
 * this file of a step's folder, which only Slurm can enter, and if the process's /proc/PID/status
 * shows that root or we started it. */
#define SLURM_DAEMONS_FILE "slurm/cgroup.procs"
bool slurm_trusts_process(const char *status);

/* The job's id from a step daemon's command line, or from an environment, whose variables end with
 * an empty one. False if it is not there, or does not fit. */
bool slurm_id_in_title(const char *title, char *id, size_t size);
bool slurm_id_in_environment(const char *variables, char *id, size_t size);

#endif
