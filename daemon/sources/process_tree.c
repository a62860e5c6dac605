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
    FIELD_OWN_TIMES = 14,
    FIELD_CHILDRENS_TIMES = 16,
};

/* The name, which is field 2, may hold spaces and brackets. NULL if the process has gone. */
static const char *stat_field(struct source *source, pid_t pid, int field)
{
    const char *at = source_read(source, "/proc/%d/stat", (int)pid);
    at = at ? strrchr(at, ')') : NULL;
    for (int i = FIELD_STATE; at && i <= field; i++)
        at = strchr(at + 1, ' ');
    return at;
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

int process_tree_start(struct source *source, struct process_tree *tree, pid_t root, pid_t first)
{
    tree->root = root;
    if (!ARRAY_PUSH(tree->members, first))
        return source_no_memory(source);
    return list_processes(source, &tree->seen);
}

void process_tree_free(struct process_tree *tree)
{
    free(tree->members.items);
    free(tree->seen.items);
    free(tree->listed.items);
}

static bool is_member(const struct process_tree *tree, pid_t pid)
{
    for (size_t i = 0; i < tree->members.count; i++)
        if (tree->members.items[i] == pid)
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
        uint64_t parent;
        const char *at = stat_field(source, pid, FIELD_PARENT);
        if (!at || !scan_u64(&at, &parent) ||
            ((pid_t)parent != tree->root && !is_member(tree, (pid_t)parent)))
            continue;
        if (!ARRAY_PUSH(tree->members, pid))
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
    for (size_t i = 0; i < tree->members.count; i++)
        if (sorted_has(&tree->listed, tree->members.items[i]))
            tree->members.items[kept++] = tree->members.items[i];
    tree->members.count = kept;

    /* Once the numbers have wrapped, a child can come before its parent. */
    while ((result = add_children(source, tree)) > 0)
        continue;
    struct pid_list spare = tree->seen;
    tree->seen = tree->listed;
    tree->listed = spare;
    return result;
}

static void add_times(const char **at, struct cpu_times *sum)
{
    uint64_t user, system, tick = 1000000 / (uint64_t)sysconf(_SC_CLK_TCK);
    if (*at && scan_u64(at, &user) && scan_u64(at, &system)) {
        sum->user += user * tick;
        sum->system += system * tick;
    }
}

struct cpu_times process_tree_reaped(struct source *source, const struct process_tree *tree)
{
    struct cpu_times sum = {0};
    const char *at = stat_field(source, tree->root, FIELD_CHILDRENS_TIMES);
    add_times(&at, &sum);
    return sum;
}

/* With parents first, a child that is waited for meanwhile is missed once, but never doubled. */
struct cpu_times process_tree_living(struct source *source, const struct process_tree *tree)
{
    struct cpu_times sum = {0};
    for (size_t i = 0; i < tree->members.count; i++) {
        const char *at = stat_field(source, tree->members.items[i], FIELD_OWN_TIMES);
        add_times(&at, &sum);
        add_times(&at, &sum);
    }
    return sum;
}

static bool add_memory(const char *text, const char *anon_label, const char *shmem_label,
                       struct tree_memory *sum)
{
    uint64_t anon, shmem;
    const char *anon_at = text ? strstr(text, anon_label) : NULL;
    const char *shmem_at = text ? strstr(text, shmem_label) : NULL;
    if (!anon_at || !scan_literal(&anon_at, anon_label) || !scan_u64(&anon_at, &anon) ||
        !shmem_at || !scan_literal(&shmem_at, shmem_label) || !scan_u64(&shmem_at, &shmem))
        return false;
    sum->anon += anon * 1024;
    sum->shmem += shmem * 1024;
    return true;
}

/* Shares of pages are there from Linux 5.3. A lone process has nobody to share with. */
struct tree_memory process_tree_memory(struct source *source, const struct process_tree *tree)
{
    struct tree_memory sum = {0};
    for (size_t i = 0; i < tree->members.count; i++) {
        int pid = (int)tree->members.items[i];
        if (tree->members.count == 1 ||
            !add_memory(source_read(source, "/proc/%d/smaps_rollup", pid),
                        "\nPss_Anon:", "\nPss_Shmem:", &sum))
            add_memory(source_read(source, "/proc/%d/status", pid),
                       "\nRssAnon:", "\nRssShmem:", &sum);
    }
    return sum;
}
