#include "daemon/cgroup/job_totals.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/names.h"
#include "base/text.h"
#include "daemon/common/folder.h"
#include "daemon/common/scan.h"

/* A job may be allowed to make cgroups of its own. */
enum {
    DEEPEST = 8
};

struct cgroup_walk {
    struct source *source;
    struct cgroup_tree *tree;
    struct job_totals *totals;
    bool wants_pids, wants_ooms, has_ooms, has_memory, out_of_memory;
    bool keeps_watches;
    unsigned controllers;
    size_t n_folders;
    char path[PATH_MAX];
};

/* The first process of a cgroup is as a rule the one that starts the others, and ends last. */
static void take_pids(struct cgroup_walk *walk, int folder, struct part_place place)
{
    struct job_totals *totals = walk->totals;
    size_t first = totals->pids.count;
    uint64_t pid;
    for (const char *at = source_read_at(walk->source, folder, "cgroup.procs");
         at && scan_u64(&at, &pid); at = scan_next_line(at)) {
        if (totals->pids.count == totals->room.pids) {
            totals->lacks_room = true;
            break;
        }
        if (!pid || pid > INT32_MAX)
            continue;
        walk->out_of_memory |= !ARRAY_PUSH(totals->pids, (pid_t)pid);
        job_steps_add_pid(&totals->steps, place, (pid_t)pid);
    }
    if (totals->pids.count > first && source_is_live(walk->source) && !totals->is_unwatched)
        watch_process(&walk->tree->watcher, &totals->watches, totals->pids.items[first]);
}

/* A step's kills go with its cgroup, so each cgroup's are remembered. */
static void take_ooms(struct cgroup_walk *walk, int folder, struct part_place place)
{
    struct job_totals *totals = walk->totals;
    struct stat status = {0};
    struct oom_count ooms;
    if (!usage_read_own_oom_kills(walk->source, folder, &ooms.kills))
        return;
    walk->has_ooms = true;
    job_steps_add_oom_kills(&totals->steps, place, ooms.kills);
    if (!ooms.kills || (source_is_live(walk->source) && fstat(folder, &status) < 0))
        return;
    ooms.cgroup = names_hash(walk->path) ^ status.st_ino;
    for (size_t i = 0; i < totals->ooms.count; i++) {
        if (totals->ooms.items[i].cgroup == ooms.cgroup) {
            totals->ooms.items[i] = ooms;
            return;
        }
    }
    walk->out_of_memory |= !ARRAY_PUSH(totals->ooms, ooms);
}

static void walk_folder(struct cgroup_walk *walk, struct folder *folder, size_t length, int depth,
                        struct part_place outer, struct part_place place)
{
    struct job_steps *steps = &walk->totals->steps;
    if (walk->wants_ooms)
        take_ooms(walk, folder->fd, place);
    if (walk->wants_pids && !walk->totals->is_unwatched && !walk->keeps_watches)
        watch_folder(&walk->tree->watcher, &walk->totals->watches, walk->path);
    if (walk->wants_pids)
        take_pids(walk, folder->fd, place);
    if (place.step != outer.step || place.rank != outer.rank)
        job_steps_read_folder(walk->source, steps, place, folder->fd, walk->controllers);
    /* After the watch, so that no new folder goes unseen. */
    if (depth)
        folder_check_leaf(folder);
    for (const char *name; depth < DEEPEST && (name = folder_next(folder));) {
        if (walk->n_folders == walk->totals->room.folders) {
            walk->totals->lacks_room = true;
            return;
        }
        struct folder inner;
        size_t longer = folder_join(walk->path, length, name);
        if (!longer || !folder_open_at(&inner, folder->fd, name))
            continue;
        walk->n_folders++;
        walk->totals->is_whole_job |=
            text_equal(name, "step_batch") || text_equal(name, "step_extern");
        walk_folder(walk, &inner, longer, depth + 1, place, job_steps_enter(steps, place, name));
        folder_close(&inner);
    }
}

/* The job's figure for a key under USAGE_N_LASTING. */
static uint64_t lasting(const struct job_totals *totals, size_t key)
{
    uint64_t past = totals->past.values[key], latest = totals->latest.values[key];
    if (!totals->latest.present[key])
        return past;
    return key == USAGE_LIMIT ? latest : key == USAGE_PEAK ? MAX(past, latest) : past + latest;
}

static void move_to_past(struct job_totals *totals, size_t hierarchy)
{
    totals->inodes[hierarchy] = 0;
    if (totals->read_from[USAGE_ANON] == hierarchy) {
        job_memory_settle(&totals->memory, &totals->latest);
        totals->memory.history = (struct memory_history){0};
    }
    for (size_t key = 0; key < USAGE_N_LASTING; key++) {
        if (!totals->latest.present[key] || totals->read_from[key] != hierarchy)
            continue;
        usage_set(&totals->past, key, lasting(totals, key));
        totals->latest.present[key] = 0;
        if (key == USAGE_OOM_KILLS)
            totals->ooms.count = 0;
    }
}

/* A key that could not be read keeps its value: the cgroup was removed during the read. */
static void take_usage(struct job_totals *totals, size_t hierarchy, const struct usage *fresh)
{
    for (size_t key = 0; key < USAGE_N_VALUES; key++) {
        if (fresh->present[key]) {
            usage_set(&totals->latest, key, fresh->values[key]);
            totals->read_from[key] = (uint8_t)hierarchy;
        }
    }
}

static void take_cpus(struct cgroup_walk *walk, int folder, unsigned controllers)
{
    struct job_totals *totals = walk->totals;
    if (controllers & CONTROLLER_UNIFIED && !totals->has_own_cpus)
        totals->has_own_cpus = usage_has_own_cpus(walk->source, folder);
    const char *cpus = usage_read_cpus(walk->source, folder, controllers);
    if (!cpus || (totals->cpus && text_equal(cpus, totals->cpus)))
        return;
    free(totals->cpus);
    totals->cpus = strdup(cpus);
    walk->out_of_memory |= !totals->cpus;
}

/* Without a kill on the node, there is none in the job. The node counts it a moment sooner. */
static bool may_have_new_ooms(struct cgroup_walk *walk)
{
    struct job_totals *totals = walk->totals;
    uint64_t count;
    if (totals->had_event || !totals->latest.present[USAGE_OOM_KILLS] ||
        !cgroup_tree_oom_kills(walk->source, walk->tree, &count))
        return true;
    if (count != totals->node_ooms)
        totals->searches_done = 0;
    totals->node_ooms = count;
    return totals->searches_done < 2 && ++totals->searches_done;
}

/* Returns the length of the path. */
static size_t go_to_hierarchy(struct cgroup_walk *walk, size_t hierarchy)
{
    return strlen(source_path(walk->source, walk->path, "%s%s%s", walk->tree->mount,
                              walk->tree->hierarchies[hierarchy].folder,
                              walk->totals->folder.path));
}

static void read_hierarchy(struct cgroup_walk *walk, size_t hierarchy, bool deep)
{
    struct job_totals *totals = walk->totals;
    const struct hierarchy *kind = &walk->tree->hierarchies[hierarchy];
    if (!deep && !(kind->controllers & ~(unsigned)(CONTROLLER_CPUSET | CONTROLLER_FREEZER)))
        return; /* it counts nothing */
    size_t length = go_to_hierarchy(walk, hierarchy);
    struct folder folder;
    if (!folder_open(&folder, walk->path)) {
        if (errno == ENOENT || errno == ENODEV)
            move_to_past(totals, hierarchy);
        return;
    }
    /* The inodes of a copy say nothing. */
    struct stat status = {.st_ino = 1};
    if (source_is_live(walk->source))
        fstat(folder.fd, &status);
    if (totals->inodes[hierarchy] && totals->inodes[hierarchy] != status.st_ino) {
        move_to_past(totals, hierarchy);
        totals->was_replaced = true;
        walk->keeps_watches = false;
    }
    totals->inodes[hierarchy] = status.st_ino;

    struct usage fresh = {0};
    usage_read(walk->source, folder.fd, kind->controllers, &fresh);
    if (kind->controllers & (CONTROLLER_UNIFIED | CONTROLLER_HUGETLB) &&
        !fresh.present[USAGE_HUGETLB] && (deep || totals->latest.present[USAGE_HUGETLB]))
        usage_read_hugetlb(walk->source, walk->path, &fresh);
    walk->has_memory |= fresh.present[USAGE_ANON] || fresh.present[USAGE_PEAK];
    walk->wants_ooms = deep && kind->controllers & CONTROLLER_MEMORY && may_have_new_ooms(walk);
    walk->has_ooms = false;
    walk->n_folders = 0;
    walk->controllers = kind->controllers;
    if (walk->wants_ooms || walk->wants_pids)
        walk_folder(walk, &folder, length, 0, NO_PLACE,
                    job_steps_top(&totals->steps, &totals->folder));
    totals->n_folders = MAX(totals->n_folders, walk->n_folders);
    fresh.present[USAGE_OOM_KILLS] |= walk->has_ooms;
    for (size_t i = 0; walk->has_ooms && i < totals->ooms.count; i++)
        fresh.values[USAGE_OOM_KILLS] += totals->ooms.items[i].kills;
    take_usage(totals, hierarchy, &fresh);
    if (deep)
        take_cpus(walk, folder.fd, kind->controllers);
    folder_close(&folder);
}

static bool has_levels(const struct job_totals *totals)
{
    return totals->latest.present[USAGE_ANON] && totals->latest.present[USAGE_SHMEM];
}

/* Under version 1, a process that is frozen or stopped is never in the state of a plain sleep. */
static bool surely_sleeps(struct cgroup_walk *walk)
{
    const struct job_totals *totals = walk->totals;
    struct process_stat stat;
    for (size_t i = 0; i < walk->tree->n_hierarchies; i++)
        if (totals->inodes[i] && walk->tree->hierarchies[i].controllers & CONTROLLER_UNIFIED)
            return false;
    return source_is_live(walk->source) && totals->steps.processes.count &&
           process_read_stat(walk->source, totals->steps.processes.items->pid, 0, &stat) &&
           stat.state == 'S';
}

static bool is_suspended(struct cgroup_walk *walk)
{
    const struct job_totals *totals = walk->totals;
    if (surely_sleeps(walk))
        return false;
    for (size_t i = 0; i < walk->tree->n_hierarchies; i++)
        if (totals->inodes[i] &&
            suspension_is_frozen(walk->source, walk->tree->hierarchies[i].controllers, walk->path,
                                 go_to_hierarchy(walk, i)))
            return true;
    return suspension_is_stopped(walk->source, totals->pids.items, totals->pids.count);
}

static void take_suspension(struct cgroup_walk *walk)
{
    struct job_totals *totals = walk->totals;
    struct suspension_reading now = {
        .time = (uint64_t)clock_steady() / 1000,
        .cpu_time = lasting(totals, USAGE_USER) + lasting(totals, USAGE_SYSTEM),
    };
    now.is_suspended =
        (totals->steps.is_for_sample || suspension_is_likely(&totals->suspension, now)) &&
        is_suspended(walk);
    suspension_add(&totals->suspension, now);
}

static void take_steps(struct cgroup_walk *walk)
{
    struct job_totals *totals = walk->totals;
    struct job_reading reading = {
        .source = walk->source,
        .tree = walk->tree,
        .folder = &totals->folder,
        .usage = &totals->latest,
        .watches = totals->is_unwatched ? NULL : &totals->watches,
        .cpu_time = lasting(totals, USAGE_USER) + lasting(totals, USAGE_SYSTEM),
        .oom_kills = lasting(totals, USAGE_OOM_KILLS),
        .is_cut = totals->lacks_room,
        .is_suspended = totals->suspension.last.is_suspended,
    };
    job_steps_end_walk(&totals->steps, &reading);
    walk->out_of_memory |= totals->steps.out_of_memory;
    totals->steps.out_of_memory = false;
}

static int in_order(const void *a, const void *b)
{
    return ORDER(*(const pid_t *)a, *(const pid_t *)b);
}

int job_totals_read(struct source *source, struct cgroup_tree *tree, struct job_totals *totals,
                    bool deep)
{
    struct cgroup_walk walk = {.source = source, .tree = tree, .totals = totals};
    totals->was_replaced = totals->exists = false;
    if (deep) {
        walk.keeps_watches = !totals->had_event && !totals->lacks_room && totals->pids.count &&
                             !totals->is_unwatched && !tree->watcher.failure;
        if (walk.keeps_watches)
            watch_renew_folders(&totals->watches);
        totals->pids.count = totals->n_folders = 0;
        totals->lacks_room = false;
        totals->steps.room_for_parts = totals->room.parts;
        totals->steps.room_for_threads = totals->room.threads;
        job_steps_begin_walk(&totals->steps);
    }
    unsigned left = (1U << tree->n_hierarchies) - 1;
    for (unsigned controller = 1; controller <= CONTROLLER_HUGETLB; controller *= 2) {
        for (size_t i = 0; i < tree->n_hierarchies; i++) {
            if (!(left >> i & 1) || !(tree->hierarchies[i].controllers & controller))
                continue;
            left &= ~(1U << i);
            walk.wants_pids = deep && !totals->pids.count && !totals->lacks_room;
            if (totals->folder.hierarchies >> i & 1)
                read_hierarchy(&walk, i, deep);
            else
                move_to_past(totals, i);
            totals->exists |= totals->inodes[i] != 0;
        }
    }
    if (!totals->exists) {
        totals->pids.count = totals->n_folders = 0;
        totals->lacks_room = false;
    }
    if (deep)
        ARRAY_SORT(totals->pids, in_order);
    if (walk.has_memory && has_levels(totals))
        job_memory_add(&totals->memory, &totals->latest);
    totals->levels_unseen |= walk.has_memory;
    take_suspension(&walk);
    if (!deep && !totals->exists)
        job_steps_begin_walk(&totals->steps);
    if (deep || !totals->exists) {
        totals->had_event = false;
        take_steps(&walk);
        watch_sweep(&tree->watcher, &totals->watches);
    }
    totals->is_whole_job |= totals->exists && !strstr(totals->folder.path, "slurm");
    return walk.out_of_memory ? source_no_memory(source) : 0;
}

static uint64_t to_bytes(double amount)
{
    return (uint64_t)MIN(amount, 0x1p63);
}

void job_totals_row(struct job_totals *totals, struct rec_row row, bool is_last)
{
    struct usage *latest = &totals->latest;
    for (size_t key = 0; key < USAGE_N_LASTING; key++)
        if (latest->present[key] || totals->past.present[key])
            rec_row_set(row, key, lasting(totals, key));
    if (is_last)
        job_memory_settle(&totals->memory, latest);
    /* A cgroup that has gone holds nothing. */
    bool is_known = totals->levels_unseen || !totals->exists;
    for (size_t key = USAGE_N_LASTING; key < USAGE_N_KEYS && is_known; key++)
        if (latest->present[key])
            rec_row_set(row, key, totals->levels_unseen ? latest->values[key] : 0);
    if (is_known && has_levels(totals))
        rec_row_set(row, USAGE_USED_MAX, to_bytes(totals->memory.used_max));
    if (row.present[USAGE_USED_MAX] && row.present[USAGE_PEAK])
        rec_row_set(row, USAGE_NEEDED, to_bytes(totals->memory.needed));
    rec_row_set(row, USAGE_SUSPENDED, totals->suspension.total);
    totals->levels_unseen = false;
    totals->memory.used_max = totals->memory.needed = 0;
}

const char *job_totals_save(const struct job_totals *totals, char out[JOB_TOTALS_TEXT_SIZE])
{
    char *end = out;
    *end = '\0';
    for (size_t key = 0; key < USAGE_N_LASTING; key++)
        if (totals->past.present[key])
            end += snprintf(end, JOB_TOTALS_TEXT_SIZE / USAGE_N_LASTING, "%s %" PRIu64 " ",
                            usage_keys[key], totals->past.values[key]);
    return out;
}

void job_totals_restore(struct job_totals *totals, const char *text)
{
    char name[32];
    uint64_t value;
    while (scan_word(&text, ' ', name, sizeof name) && scan_u64(&text, &value))
        for (size_t key = 0; key < USAGE_N_LASTING; key++)
            if (text_equal(name, usage_keys[key]))
                usage_set(&totals->past, key, value);
}

void job_totals_resume_memory(struct job_totals *totals, const char *saved)
{
    if (has_levels(totals))
        job_memory_resume(&totals->memory, &totals->latest, saved);
}

const char *job_totals_identity(const struct job_totals *totals, char out[JOB_TOTALS_IDENTITY_SIZE])
{
    size_t length = 0;
    for (size_t i = 0; i < MOST_HIERARCHIES; i++)
        length += (size_t)snprintf(out + length, JOB_TOTALS_IDENTITY_SIZE - length, "%" PRIu64 " ",
                                   (uint64_t)totals->inodes[i]);
    snprintf(out + length, JOB_TOTALS_IDENTITY_SIZE - length, "%s", totals->folder.path);
    return totals->exists ? out : "";
}

/* One hierarchy is enough, since version 1's lose the cgroup one after another. */
bool job_totals_has_identity(const struct job_totals *totals, const char *identity)
{
    bool shares_inode = false;
    uint64_t inode;
    for (size_t i = 0; i < MOST_HIERARCHIES && scan_u64(&identity, &inode); i++)
        shares_inode |= inode && inode == totals->inodes[i];
    return shares_inode && text_equal(identity + strspn(identity, " "), totals->folder.path);
}

void job_totals_free(struct cgroup_tree *tree, struct job_totals *totals)
{
    watch_set_free(&tree->watcher, &totals->watches);
    job_steps_free(&totals->steps);
    free(totals->ooms.items);
    free(totals->pids.items);
    free(totals->cpus);
    *totals = (struct job_totals){0};
}
