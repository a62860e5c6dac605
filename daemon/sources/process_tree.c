#include "daemon/sources/process_tree.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "daemon/common/scan.h"

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
    FIELD_STATE = 3,
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_MINOR_FAULTS = 10,
    FIELD_MAJOR_FAULTS = 12, /* each kind is followed by the children's */
    FIELD_OWN_TIMES = 14,
    FIELD_CHILDRENS_TIMES = 16,
    N_FIELDS = 18,
};

#define FORKED_WITHOUT_EXEC 0x40 /* the kernel's PF_FORKNOEXEC */

/* The name, which is field 2, may hold spaces and brackets. False if the process has gone. */
static bool read_stat(struct source *source, pid_t pid, uint64_t fields[N_FIELDS])
{
    const char *at = source_read(source, "/proc/%d/stat", (int)pid);
    at = at ? strrchr(at, ')') : NULL;
    for (int i = FIELD_STATE; at && i < N_FIELDS; i++) {
        const char *number = at = strchr(at + 1, ' ');
        if (!number || !scan_u64(&number, &fields[i]))
            fields[i] = 0;
    }
    return at;
}

static uint64_t faults_in(const uint64_t *fields)
{
    return fields[FIELD_MINOR_FAULTS] + fields[FIELD_MAJOR_FAULTS];
}

uint64_t process_tree_faults_now(struct source *source, const struct tree_member *member)
{
    uint64_t fields[N_FIELDS];
    return read_stat(source, member->pid, fields) ? faults_in(fields) : member->faults;
}

static void add_usage(const uint64_t fields[N_FIELDS], bool of_children, struct tree_usage *sum)
{
    uint64_t tick = 1000000 / (uint64_t)sysconf(_SC_CLK_TCK);
    const uint64_t *times = &fields[of_children ? FIELD_CHILDRENS_TIMES : FIELD_OWN_TIMES];
    sum->user += times[0] * tick;
    sum->system += times[1] * tick;
    sum->faults += faults_in(fields + of_children);
}

/* With parents first, a child that is waited for meanwhile is missed once, but never doubled. */
static void read_usage(struct source *source, struct process_tree *tree)
{
    uint64_t fields[N_FIELDS];
    if (read_stat(source, tree->root, fields)) {
        struct tree_usage all = {0}, before = tree->inherited;
        add_usage(fields, true, &all);
        tree->reaped = (struct tree_usage){all.user - before.user, all.system - before.system,
                                           all.faults - before.faults};
    }
    tree->living = (struct tree_usage){0};
    for (size_t i = 0; i < tree->members.count; i++) {
        struct tree_member *member = &tree->members.items[i];
        if (!read_stat(source, member->pid, fields))
            continue;
        member->parent = (pid_t)fields[FIELD_PARENT];
        member->is_forked = fields[FIELD_FLAGS] & FORKED_WITHOUT_EXEC;
        member->faults = faults_in(fields);
        add_usage(fields, false, &tree->living);
        add_usage(fields, true, &tree->living);
    }
}

static int in_order(const void *a, const void *b)
{
    return ORDER(*(const pid_t *)a, *(const pid_t *)b);
}

static bool sorted_has(const struct pid_list *list, pid_t pid)
{
    return list->count && bsearch(&pid, list->items, list->count, sizeof pid, in_order);
}

static int list_processes(struct source *source, struct pid_list *list)
{
    DIR *folder = opendir("/proc");
    if (!folder)
        return error_from_errno(source_error(source), "/proc");
    bool fits = true;
    list->count = 0;
    for (const struct dirent *entry; fits && (entry = readdir(folder));) {
        uint64_t pid;
        if (text_to_u64(entry->d_name, &pid))
            fits = ARRAY_PUSH(*list, (pid_t)pid);
    }
    closedir(folder);
    ARRAY_SORT(*list, in_order);
    return fits ? 0 : source_no_memory(source);
}

static bool add_member(struct process_tree *tree, pid_t pid)
{
    return ARRAY_PUSH(tree->members, (struct tree_member){.pid = pid, .is_forked = true}) &&
           ARRAY_PUSH(tree->pids, pid);
}

int process_tree_start(struct source *source, struct process_tree *tree, pid_t root, pid_t first)
{
    uint64_t fields[N_FIELDS];
    tree->root = root;
    if (read_stat(source, root, fields))
        add_usage(fields, true, &tree->inherited);
    if (!add_member(tree, first))
        return source_no_memory(source);
    return list_processes(source, &tree->seen);
}

void process_tree_free(struct process_tree *tree)
{
    free(tree->members.items);
    free(tree->pids.items);
    free(tree->seen.items);
    free(tree->listed.items);
}

static bool is_member(const struct process_tree *tree, pid_t pid)
{
    for (size_t i = 0; i < tree->members.count; i++)
        if (tree->pids.items[i] == pid)
            return true;
    return false;
}

/* Returns how many joined, or -ENOMEM. */
static int add_children(struct source *source, struct process_tree *tree)
{
    int joined = 0;
    for (size_t i = 0; i < tree->listed.count; i++) {
        pid_t pid = tree->listed.items[i];
        if (sorted_has(&tree->seen, pid) || is_member(tree, pid))
            continue;
        uint64_t fields[N_FIELDS];
        if (!read_stat(source, pid, fields))
            continue;
        pid_t parent = (pid_t)fields[FIELD_PARENT];
        if (parent != tree->root && !is_member(tree, parent))
            continue;
        if (!add_member(tree, pid))
            return source_no_memory(source);
        joined++;
    }
    return joined;
}

int process_tree_update(struct source *source, struct process_tree *tree)
{
    int result = list_processes(source, &tree->listed);
    if (result < 0)
        return result;
    size_t kept = 0;
    for (size_t i = 0; i < tree->members.count; i++) {
        if (!sorted_has(&tree->listed, tree->pids.items[i]))
            continue;
        tree->pids.items[kept] = tree->pids.items[i];
        tree->members.items[kept++] = tree->members.items[i];
    }
    tree->members.count = tree->pids.count = kept;

    /* Once the numbers have wrapped, a child can come before its parent. */
    while ((result = add_children(source, tree)) > 0)
        continue;
    struct pid_list spare = tree->seen;
    tree->seen = tree->listed;
    tree->listed = spare;
    read_usage(source, tree);
    return result;
}
