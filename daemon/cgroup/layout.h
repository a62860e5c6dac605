/* Where schedulers keep their jobs' cgroups. */
#ifndef DAEMON_CGROUP_LAYOUT_H
#define DAEMON_CGROUP_LAYOUT_H

#include "base/cgroup_layouts.h"
#include "base/hash_table.h"
#include "daemon/cgroup/usage.h"
#include "daemon/cgroup/watch.h"

enum {
    MOST_HIERARCHIES = 10,
    MOST_LAYOUTS = 32,
    CGROUP_PATH_SIZE = 512,
};

struct hierarchy {
    char folder[64]; /* below the mount point: "", "/unified", "/cpu,cpuacct" */
    unsigned controllers;
};

struct job_folder {
    char path[CGROUP_PATH_SIZE]; /* the same in each hierarchy: "/slurm/uid_5001/job_7" */
    enum cgroup_naming naming;
    size_t id_at;                  /* where the job's id starts in it, if it is named by id */
    unsigned hierarchies;          /* a bit for each that has it */
    int parents[MOST_HIERARCHIES]; /* the watches on the folders that hold it */
    bool is_known;                 /* for whoever goes through the result of a scan */
};

struct cgroup_tree {
    const char *mount;
    const char *layouts[MOST_LAYOUTS];
    size_t n_layouts;
    const char *node; /* of several Slurm nodes on one host, ours */
    bool node_is_certain;
    const char *launchers; /* patterns for the names of mpirun and its like */
    bool exec_blocks_readers;

    struct hierarchy hierarchies[MOST_HIERARCHIES]; /* each keeps its place */
    size_t n_hierarchies;
    ARRAY(struct job_folder) found;
    struct hash_table found_by_path;
    unsigned slurm_controllers; /* those that Slurm is known to give to its jobs */
    struct source_file *vmstat;
    uint64_t oom_kills;
    bool has_oom_kills;
    struct watcher watcher;
    struct watch_set parent_folders; /* the folders on the way to jobs' cgroups */
};

int cgroup_tree_check_setting(const char *name, const char *value, struct js_error *error);

/* Close it even after a failure. */
int cgroup_tree_open(struct source *source, struct cgroup_tree *tree);
void cgroup_tree_close(struct cgroup_tree *tree);

/* Fills `found`, and watches for changes to it. Unless it is thorough, it trusts those watches. */
int cgroup_tree_scan(struct source *source, struct cgroup_tree *tree, bool is_thorough);

/* The node's OOM kills, read anew if `has_oom_kills` was cleared. False if they are not known. */
bool cgroup_tree_oom_kills(struct source *source, struct cgroup_tree *tree, uint64_t *count);

/* Among those found, or NULL. */
struct job_folder *cgroup_tree_find(const struct cgroup_tree *tree, const char *path);

#endif
