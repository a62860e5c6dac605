#include "probes/target/job_cgroups.h"

#include <dirent.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cgroup_layouts.h"
#include "base/config_file.h"
#include "base/text.h"

struct search {
    const char *job, *mount, *node;
    ARRAY(const char *) layouts;
    struct job_cgroups *found;
};

static int add_listed_processes(const char *folder, const char *file, struct pids *out)
{
    struct bytes text = {0};
    int result = proc_read(&text, "%s/%s", folder, file);
    for (char *at = text.data, *end; !result; at = end) {
        long pid = strtol(at, &end, 10);
        if (end == at)
            break;
        if (pid > 0 && !ARRAY_PUSH(out->list, (pid_t)pid)) /* 0 is outside our namespace */
            result = -ENOMEM;
    }
    free(text.data);
    return result == -ENOMEM ? result : 0;
}

/* The length of a path bounds the depth. */
static int add_processes(char path[PATH_MAX], struct pids *out)
{
    int result = add_listed_processes(path, "cgroup.procs", out);
    size_t length = strlen(path);
    DIR *folder = opendir(path);
    for (const struct dirent *entry; !result && folder && (entry = readdir(folder));) {
        if (entry->d_type != DT_DIR || text_equal(entry->d_name, ".") ||
            text_equal(entry->d_name, ".."))
            continue;
        if ((size_t)snprintf(path + length, PATH_MAX - length, "/%s", entry->d_name) <
            PATH_MAX - length)
            result = add_processes(path, out);
    }
    if (folder)
        closedir(folder);
    return result;
}

static int add_processes_below(const char *folder, struct pids *out)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", folder);
    return add_processes(path, out);
}

static bool id_from_step_daemons(const char *folder, char *id, size_t size)
{
    char pattern[PATH_MAX];
    glob_t steps = {0};
    struct pids pids = {0};
    snprintf(pattern, sizeof pattern, "%s/step_*", folder);
    glob(pattern, GLOB_ONLYDIR, NULL, &steps);
    for (size_t i = 0; i < steps.gl_pathc; i++)
        add_listed_processes(steps.gl_pathv[i], SLURM_DAEMONS_FILE, &pids);
    struct bytes text = {0};
    bool told = false;
    for (size_t i = 0; !told && i < pids.list.count; i++)
        told = proc_read(&text, "/proc/%d/status", (int)pids.list.items[i]) == 0 &&
               slurm_trusts_process(text.data) &&
               proc_read(&text, "/proc/%d/cmdline", (int)pids.list.items[i]) == 0 &&
               slurm_id_in_title(text.data, id, size);
    free(text.data);
    free(pids.list.items);
    globfree(&steps);
    return told;
}

/* For a user from whom /proc hides the step daemons. They can read no other user's environment. */
static bool id_from_own_processes(const char *folder, char *id, size_t size)
{
    struct pids pids = {0};
    struct bytes text = {0};
    bool told = false, may_ask = geteuid() != 0 && add_processes_below(folder, &pids) == 0;
    for (size_t i = 0; may_ask && !told && i < pids.list.count; i++)
        told = proc_read(&text, "/proc/%d/environ", (int)pids.list.items[i]) == 0 &&
               slurm_id_in_environment(text.data, id, size);
    free(text.data);
    free(pids.list.items);
    return told;
}

static bool is_run_of(const char *folder, const char *job)
{
    char id[32];
    return (id_from_step_daemons(folder, id, sizeof id) ||
            id_from_own_processes(folder, id, sizeof id)) &&
           text_equal(id, job);
}

/* PBS puts its server's name after the number, and that may be left out. */
static bool is_named_for(const char *folder, const char *layout, const char *job)
{
    const char *name = basename(folder);
    if (cgroup_naming_of(layout) == CGROUP_NAMED_BY_RUN)
        return is_run_of(folder, job);
    if (cgroup_naming_of(layout) == CGROUP_NAMED_BY_PBS_NUMBER)
        return pbs_folder_is_of(name, job);
    size_t id_at = strcspn(basename(layout), "*?["), length = strlen(job);
    return id_at <= strlen(name) && text_starts(name + id_at, job) &&
           strchr(".", name[id_at + length]);
}

/* A Slurm that is built for several nodes on one host puts the node's name in the path. */
static bool is_of_another_node(const char *path, const char *node)
{
    char first[NAME_MAX + 16], second[NAME_MAX + 32];
    snprintf(first, sizeof first, "/slurm_%s/", node);
    snprintf(second, sizeof second, "/%s_slurmstepd.scope/", node);
    bool is_of_version_1 = strstr(path, "/slurm_") && strstr(path, "/uid_");
    return *node && (is_of_version_1 || strstr(path, "_slurmstepd.scope/")) &&
           !strstr(path, first) && !strstr(path, second);
}

/* `hierarchies` is a pattern for what lies between the mount point and the layout. */
static int search_layout(struct search *search, const char *hierarchies, const char *layout)
{
    char pattern[PATH_MAX];
    glob_t matches;
    snprintf(pattern, sizeof pattern, "%s%s/%s", search->mount, hierarchies, layout);
    int result = glob(pattern, GLOB_ONLYDIR, NULL, &matches) == GLOB_NOSPACE ? -ENOMEM : 0;
    for (size_t i = 0; !result && i < matches.gl_pathc; i++) {
        const char *folder = matches.gl_pathv[i];
        if (is_of_another_node(folder + strnlen(folder, strlen(search->mount)), search->node) ||
            !is_named_for(folder, layout, search->job))
            continue;
        const char *copy = arena_strdup(&search->found->memory, folder);
        result = copy && ARRAY_PUSH(search->found->folders, copy) ? 0 : -ENOMEM;
    }
    globfree(&matches);
    return result;
}

/* The daemon checks this section. */
static int take_setting(void *context, const struct ini_entry *entry, struct js_error *error)
{
    struct search *search = context;
    if (!text_equal(entry->section, "cgroup") || !*entry->value)
        return 0;
    const char *value = arena_strdup(&search->found->memory, entry->value);
    if (!value || (text_equal(entry->name, "layout") && !ARRAY_PUSH(search->layouts, value)))
        return error_no_memory(error);
    if (text_equal(entry->name, "mount"))
        search->mount = value;
    if (text_equal(entry->name, "node"))
        search->node = value;
    return 0;
}

int job_cgroups_find(struct job_cgroups *cgroups, const char *job, const char *config,
                     struct js_error *error)
{
    struct search search = {job, CGROUP_DEFAULT_MOUNT, "", .found = cgroups};
    int result = config ? config_file_read(config, take_setting, &search, error) : 0;
    result = result < 0 ? result : 0;
    for (size_t i = 0; !result && i < CGROUP_KNOWN_LAYOUTS; i++)
        if (!ARRAY_PUSH(search.layouts, cgroup_known_layouts[i]))
            result = error_no_memory(error);
    for (size_t i = 0; !result && i < search.layouts.count; i++)
        if (search_layout(&search, "", search.layouts.items[i]) < 0 ||
            search_layout(&search, "/*", search.layouts.items[i]) < 0)
            result = error_no_memory(error);
    free(search.layouts.items);
    if (!result && !cgroups->folders.count)
        return error_set(error, ESRCH, "job %s has no cgroup in %s: %s", job, search.mount,
                         strpbrk(job, "_+") ? "give the task's own JobId, as squeue -o %A shows it"
                                            : "is it running on this node?");
    return result;
}

int job_cgroups_processes(const struct job_cgroups *cgroups, struct pids *out)
{
    int result = 0;
    for (size_t i = 0; !result && i < cgroups->folders.count; i++)
        result = add_processes_below(cgroups->folders.items[i], out);
    return result;
}

bool job_cgroups_exist(const struct job_cgroups *cgroups)
{
    for (size_t i = 0; i < cgroups->folders.count; i++)
        if (access(cgroups->folders.items[i], F_OK) == 0)
            return true;
    return false;
}

void job_cgroups_free(struct job_cgroups *cgroups)
{
    free(cgroups->folders.items);
    arena_free(&cgroups->memory);
}
