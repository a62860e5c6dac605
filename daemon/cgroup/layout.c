#include "daemon/cgroup/layout.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/names.h"
#include "base/text.h"
#include "daemon/common/folder.h"
#include "daemon/common/scan.h"

#define LAUNCHERS "mpirun* mpiexec* orterun orted prterun prted hydra_* pmi_proxy mpispawn"

static const struct {
    const char *name;
    enum controller controller;
} controller_names[] = {
    {"unified", CONTROLLER_UNIFIED}, {"cpuacct", CONTROLLER_CPUACCT},
    {"freezer", CONTROLLER_FREEZER}, {"memory", CONTROLLER_MEMORY},
    {"cpuset", CONTROLLER_CPUSET},   {"cpu", CONTROLLER_CPU},
    {"blkio", CONTROLLER_BLKIO},     {"hugetlb", CONTROLLER_HUGETLB},
};

int cgroup_tree_check_setting(const char *name, const char *value, struct js_error *error)
{
    if (text_equal(name, "mount") && (*value != '/' || text_ends(value, "/")))
        return error_set(error, EINVAL, "the path must start with / and not end with it");
    const char *last = strrchr(value, '/');
    if (text_equal(name, "layout") &&
        (*value == '/' || strstr(value, "//") || !strpbrk(last ? last : value, "*?[")))
        return error_set(error, EINVAL,
                         "'%s' is not a pattern below a hierarchy, such as batch/job_*", value);
    return 0;
}

int cgroup_tree_open(struct source *source, struct cgroup_tree *tree)
{
    tree->watcher = WATCHER_CLOSED;
    tree->mount = source_setting(source, "mount", CGROUP_DEFAULT_MOUNT);
    if (source_is_live(source) && !source_exists(source, "%s", tree->mount))
        return source_absent(source, "there is no %s", tree->mount);

    const char *node = source_setting(source, "node", "");
    tree->node = *node ? node : source_node_name(source);
    tree->node_is_certain = *node || (source_is_live(source) && source_node_is_named(source));

    struct utsname system;
    tree->exec_blocks_readers = uname(&system) < 0 || strverscmp(system.release, "5.7") < 0;
    tree->launchers = source_setting(source, "launchers", LAUNCHERS);
    memcpy(tree->layouts, cgroup_known_layouts, sizeof cgroup_known_layouts);
    tree->n_layouts = COUNT_OF(cgroup_known_layouts);
    struct rec_facts settings = source_settings(source);
    for (size_t i = 0; i < settings.count; i++) {
        if (!text_equal(settings.items[i].name, "layout"))
            continue;
        if (tree->n_layouts == MOST_LAYOUTS)
            return source_fail(source, E2BIG, "there are too many layouts");
        tree->layouts[tree->n_layouts++] = settings.items[i].value;
    }
    tree->hierarchies[tree->n_hierarchies++] = (struct hierarchy){"", CONTROLLER_UNIFIED};
    if (!source_is_one_shot(source))
        watcher_open(&tree->watcher);
    return 0;
}

void cgroup_tree_close(struct cgroup_tree *tree)
{
    watch_set_free(&tree->watcher, &tree->parent_folders);
    watcher_close(&tree->watcher);
    free(tree->found.items);
    hash_table_free(&tree->found_by_path);
}

struct job_folder *cgroup_tree_find(const struct cgroup_tree *tree, const char *path)
{
    uint64_t hash = names_hash(path);
    for (size_t step = 0, number; (number = hash_table_next(&tree->found_by_path, hash, &step));)
        if (text_equal(tree->found.items[number - 1].path, path))
            return &tree->found.items[number - 1];
    return NULL;
}

/* Version 1's folders are named for their controllers: "memory", "cpu,cpuacct". */
static void add_hierarchy(struct cgroup_tree *tree, const char *name)
{
    struct hierarchy hierarchy = {0};
    char word[32];
    for (const char *at = name; scan_word(&at, ',', word, sizeof word); at += *at == ',')
        for (size_t i = 0; i < COUNT_OF(controller_names); i++)
            if (text_equal(word, controller_names[i].name))
                hierarchy.controllers |= controller_names[i].controller;
    if (!hierarchy.controllers || tree->n_hierarchies == MOST_HIERARCHIES ||
        (size_t)snprintf(hierarchy.folder, sizeof hierarchy.folder, "/%s", name) >=
            sizeof hierarchy.folder)
        return;
    for (size_t i = 1; i < tree->n_hierarchies; i++)
        if (tree->hierarchies[i].controllers & hierarchy.controllers)
            return;
    tree->hierarchies[tree->n_hierarchies++] = hierarchy;
}

struct search {
    struct cgroup_tree *tree;
    size_t hierarchy, top_length;
    bool is_thorough, out_of_memory;
    char path[PATH_MAX];
};

static void add_found(struct search *search, const char *layout, size_t id_at, int parent)
{
    struct cgroup_tree *tree = search->tree;
    const char *path = search->path + search->top_length;
    if (strstr(path, "slurm"))
        tree->slurm_controllers |= tree->hierarchies[search->hierarchy].controllers;
    struct job_folder *known = cgroup_tree_find(tree, path);
    if (known) {
        known->hierarchies |= 1U << search->hierarchy;
        known->parents[search->hierarchy] = parent;
        return;
    }
    struct job_folder folder = {
        .naming = cgroup_naming_of(layout), .id_at = id_at, .hierarchies = 1U << search->hierarchy};
    folder.parents[search->hierarchy] = parent;
    if ((size_t)snprintf(folder.path, sizeof folder.path, "%s", path) >= sizeof folder.path)
        return;
    if (ARRAY_RESERVE(tree->found, tree->found.count + 1) &&
        hash_table_add(&tree->found_by_path, names_hash(path), tree->found.count + 1))
        tree->found.items[tree->found.count++] = folder;
    else
        search->out_of_memory = true;
}

/* Under version 1, Slurm makes its folder only in the hierarchies that it uses. */
static bool is_slurms_top_folder(const char *name)
{
    return text_starts(name, "slurm") && !text_ends(name, ".slice");
}

/* A Slurm that is built for several nodes on one host puts the node's name in the path. */
static bool is_of_another_node(const struct cgroup_tree *tree, int parent, const char *name)
{
    char own[NAME_MAX + 1];
    if (text_starts(name, "slurm_") && is_slurms_top_folder(name))
        snprintf(own, sizeof own, "slurm_%s", tree->node);
    else if (text_ends(name, "_slurmstepd.scope"))
        snprintf(own, sizeof own, "%s_slurmstepd.scope", tree->node);
    else
        return false;
    return !text_equal(name, own) &&
           (tree->node_is_certain || faccessat(parent, own, F_OK, AT_EACCESS) == 0);
}

/* What follows the pattern's first part, if the name fits that part; else NULL. */
static const char *past_first_part(const char *pattern, const char *name)
{
    char part[NAME_MAX + 1];
    size_t length = strcspn(pattern, "/");
    snprintf(part, sizeof part, "%.*s", (int)length, pattern);
    return fnmatch(part, name, 0) == 0 ? pattern + length + (pattern[length] == '/') : NULL;
}

static void keep_found(struct search *search, int parent)
{
    for (size_t i = 0; i < search->tree->found.count; i++) {
        struct job_folder *folder = &search->tree->found.items[i];
        if (folder->parents[search->hierarchy] == parent)
            folder->hierarchies |= 1U << search->hierarchy;
    }
}

/* `rests` holds what is left to match of each layout, or NULL for one that does not lead here. */
static void search_folder(struct search *search, size_t length, const char *const *rests)
{
    struct cgroup_tree *tree = search->tree;
    struct folder folder;
    if (!folder_open(&folder, search->path))
        return;
    /* A folder that holds only jobs is not listed again until it has an event. */
    struct watch *watch = watch_folder(&tree->watcher, &tree->parent_folders, search->path);
    int number = watch ? watch->number : 0;
    if (watch && watch->is_quiet && !search->is_thorough) {
        keep_found(search, number);
        folder_close(&folder);
        return;
    }
    if (watch)
        watch->is_quiet = true;
    for (const char *name; (name = folder_next(&folder));) {
        size_t longer = folder_join(search->path, length, name);
        /* PBS gives that ending to what a job has left behind. */
        if (!longer || is_of_another_node(tree, folder.fd, name) || text_ends(name, ".orphan"))
            continue;
        if (!search->hierarchy && length == search->top_length)
            add_hierarchy(tree, name);
        const char *next[MOST_LAYOUTS] = {0};
        bool leads_on = false;
        for (size_t i = 0; i < tree->n_layouts; i++) {
            const char *rest = rests[i] ? past_first_part(rests[i], name) : NULL;
            if (rest && *rest) {
                next[i] = rest;
                leads_on = true;
            } else if (rest) {
                size_t id_at = length - search->top_length + 1 + strcspn(rests[i], "*?[");
                add_found(search, tree->layouts[i], id_at, number);
            }
        }
        if (leads_on && length == search->top_length && is_slurms_top_folder(name))
            tree->slurm_controllers |= tree->hierarchies[search->hierarchy].controllers;
        if (!leads_on)
            continue;
        if (watch)
            watch->is_quiet = false;
        watch = NULL;
        search_folder(search, longer, next);
    }
    folder_close(&folder);
}

static void drop_unfound(struct search *search)
{
    struct cgroup_tree *tree = search->tree;
    for (size_t i = tree->found.count; i--;) {
        struct job_folder *folder = &tree->found.items[i];
        for (size_t at = 0; at < MOST_HIERARCHIES; at++)
            if (!(folder->hierarchies >> at & 1))
                folder->parents[at] = 0;
        if (folder->hierarchies)
            continue;
        hash_table_remove(&tree->found_by_path, names_hash(folder->path), i + 1);
        if (i == --tree->found.count)
            continue;
        *folder = tree->found.items[tree->found.count];
        hash_table_remove(&tree->found_by_path, names_hash(folder->path), tree->found.count + 1);
        hash_table_add(&tree->found_by_path, names_hash(folder->path), i + 1);
    }
}

bool cgroup_tree_oom_kills(struct source *source, struct cgroup_tree *tree, uint64_t *count)
{
    static const char label[] = "\noom_kill ";
    if (!tree->vmstat && source_is_live(source))
        tree->vmstat = source_file(source, SOURCE_FILE_LINES, "/proc/vmstat");
    if (tree->vmstat && !tree->has_oom_kills) {
        const char *at = source_file_read(tree->vmstat);
        tree->has_oom_kills = at && (at = strstr(at, label)) && scan_literal(&at, label) &&
                              scan_u64(&at, &tree->oom_kills);
    }
    *count = tree->oom_kills;
    return tree->has_oom_kills;
}

int cgroup_tree_scan(struct source *source, struct cgroup_tree *tree, bool is_thorough)
{
    struct search search = {.tree = tree, .is_thorough = is_thorough};
    for (size_t i = 0; i < tree->found.count; i++) {
        tree->found.items[i].hierarchies = 0;
        tree->found.items[i].is_known = false;
    }
    for (; search.hierarchy < tree->n_hierarchies; search.hierarchy++) {
        const char *folder = tree->hierarchies[search.hierarchy].folder;
        search.top_length = strlen(source_path(source, search.path, "%s%s", tree->mount, folder));
        search_folder(&search, search.top_length, tree->layouts);
    }
    watch_sweep(&tree->watcher, &tree->parent_folders);
    drop_unfound(&search);
    return search.out_of_memory ? source_no_memory(source) : 0;
}
