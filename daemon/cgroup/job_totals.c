#include "daemon/cgroup/job_totals.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/names.h"
#include "base/text.h"
#include "daemon/common/folder.h"
#include "daemon/common/scan.h"

/* A job may have been given leave to make cgroups of its own. */
enum {
    DEEPEST = 8,
    MOST_FOLDERS = 4096,
    MOST_PIDS = 32768,
};

struct look {
    struct source *source;
    struct cgroup_tree *tree;
    struct account *account;
    bool wants_pids, wants_ooms, has_ooms, out_of_memory;
    size_t n_folders;
    char path[PATH_MAX];
};

/* The first process of a cgroup is as a rule the one that starts the others, and ends last. */
static void take_pids(struct look *look, int folder)
{
    struct account *account = look->account;
    size_t first = account->pids.count;
    uint64_t pid;
    for (const char *at = source_read_at(look->source, folder, "cgroup.procs");
         at && scan_u64(&at, &pid) && account->pids.count < MOST_PIDS; at = scan_next_line(at))
        if (pid && pid <= INT32_MAX)
            look->out_of_memory |= !ARRAY_PUSH(account->pids, (pid_t)pid);
    if (account->pids.count > first && source_is_live(look->source))
        watch_process(&look->tree->watcher, &account->watches, account->pids.items[first]);
}

/* A step's kills go with its cgroup, so each cgroup's are remembered. */
static void take_ooms(struct look *look, int folder)
{
    struct account *account = look->account;
    struct stat status = {0};
    struct oom_tally tally;
    if (!usage_read_own_oom_kills(look->source, folder, &tally.kills))
        return;
    look->has_ooms = true;
    if (!tally.kills || (source_is_live(look->source) && fstat(folder, &status) < 0))
        return;
    tally.cgroup = names_hash(look->path) ^ status.st_ino;
    for (size_t i = 0; i < account->ooms.count; i++) {
        if (account->ooms.items[i].cgroup == tally.cgroup) {
            account->ooms.items[i] = tally;
            return;
        }
    }
    look->out_of_memory |= !ARRAY_PUSH(account->ooms, tally);
}

static void walk(struct look *look, struct folder *folder, size_t length, int depth)
{
    if (look->wants_ooms)
        take_ooms(look, folder->fd);
    if (look->wants_pids) {
        watch_folder(&look->tree->watcher, &look->account->watches, look->path);
        take_pids(look, folder->fd);
    }
    for (const char *name;
         depth < DEEPEST && look->n_folders < MOST_FOLDERS && (name = folder_next(folder));) {
        struct folder inner;
        size_t longer = folder_join(look->path, length, name);
        if (!longer || !folder_open(&inner, look->path))
            continue;
        look->n_folders++;
        look->account->is_whole_job |=
            text_equal(name, "step_batch") || text_equal(name, "step_extern");
        walk(look, &inner, longer, depth + 1);
        folder_close(&inner);
    }
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* The job's figure for a key under USAGE_N_LASTING. */
static uint64_t lasting(const struct account *account, size_t key)
{
    uint64_t past = account->past.values[key], latest = account->latest.values[key];
    if (!account->latest.present[key])
        return past;
    return key == USAGE_LIMIT ? latest : key == USAGE_PEAK ? larger(past, latest) : past + latest;
}

static void retire(struct account *account, size_t hierarchy)
{
    account->inodes[hierarchy] = 0;
    for (size_t key = 0; key < USAGE_N_LASTING; key++) {
        if (!account->latest.present[key] || account->read_from[key] != hierarchy)
            continue;
        usage_set(&account->past, key, lasting(account, key));
        account->latest.present[key] = 0;
        if (key == USAGE_OOM_KILLS)
            account->ooms.count = 0;
    }
}

/* A key that could not be read keeps its value: the cgroup was removed under our hands. */
static void take_usage(struct account *account, size_t hierarchy, struct usage *fresh)
{
    struct usage *latest = &account->latest;
    if (fresh->present[USAGE_ANON] && fresh->present[USAGE_SHMEM]) {
        uint64_t before = account->levels_unseen ? latest->values[USAGE_USED_MAX] : 0;
        usage_set(fresh, USAGE_USED_MAX,
                  larger(before, fresh->values[USAGE_ANON] + fresh->values[USAGE_SHMEM]));
    }
    account->levels_unseen |= fresh->present[USAGE_ANON];
    for (size_t key = 0; key < USAGE_N_KEYS; key++) {
        if (fresh->present[key]) {
            usage_set(latest, key, fresh->values[key]);
            account->read_from[key] = (uint8_t)hierarchy;
        }
    }
}

static void take_cpus(struct look *look, int folder, unsigned controllers)
{
    struct account *account = look->account;
    const char *cpus = usage_read_cpus(look->source, folder, controllers);
    if (!cpus || (account->cpus && text_equal(cpus, account->cpus)))
        return;
    free(account->cpus);
    account->cpus = strdup(cpus);
    look->out_of_memory |= !account->cpus;
}

static void look_in(struct look *look, size_t hierarchy, bool deep)
{
    struct account *account = look->account;
    const struct hierarchy *kind = &look->tree->hierarchies[hierarchy];
    size_t length = strlen(source_path(look->source, look->path, "%s%s%s", look->tree->mount,
                                       kind->folder, account->folder.path));
    struct folder folder;
    if (!folder_open(&folder, look->path)) {
        if (errno == ENOENT || errno == ENODEV)
            retire(account, hierarchy);
        return;
    }
    /* The inodes of a copy say nothing. */
    struct stat status = {.st_ino = 1};
    if (source_is_live(look->source))
        fstat(folder.fd, &status);
    if (account->inodes[hierarchy] && account->inodes[hierarchy] != status.st_ino) {
        retire(account, hierarchy);
        account->was_replaced = true;
    }
    account->inodes[hierarchy] = status.st_ino;

    struct usage fresh = {0};
    usage_read(look->source, folder.fd, kind->controllers, &fresh);
    look->wants_ooms = deep && kind->controllers & CONTROLLER_MEMORY;
    look->has_ooms = false;
    look->n_folders = 0;
    if (look->wants_ooms || look->wants_pids)
        walk(look, &folder, length, 0);
    fresh.present[USAGE_OOM_KILLS] |= look->has_ooms;
    for (size_t i = 0; look->has_ooms && i < account->ooms.count; i++)
        fresh.values[USAGE_OOM_KILLS] += account->ooms.items[i].kills;
    take_usage(account, hierarchy, &fresh);
    if (deep)
        take_cpus(look, folder.fd, kind->controllers);
    folder_close(&folder);
}

static int in_order(const void *a, const void *b)
{
    return ORDER(*(const pid_t *)a, *(const pid_t *)b);
}

int account_look(struct source *source, struct cgroup_tree *tree, struct account *account,
                 bool deep)
{
    struct look look = {.source = source, .tree = tree, .account = account};
    account->was_replaced = account->exists = false;
    if (deep)
        account->pids.count = 0;
    unsigned left = (1U << tree->n_hierarchies) - 1;
    for (unsigned controller = 1; controller <= CONTROLLER_BLKIO; controller *= 2) {
        for (size_t i = 0; i < tree->n_hierarchies; i++) {
            if (!(left >> i & 1) || !(tree->hierarchies[i].controllers & controller))
                continue;
            left &= ~(1U << i);
            look.wants_pids = deep && !account->pids.count;
            if (account->folder.hierarchies >> i & 1)
                look_in(&look, i, deep);
            else
                retire(account, i);
            account->exists |= account->inodes[i] != 0;
        }
    }
    if (!account->exists)
        account->pids.count = 0;
    if (deep || !account->exists) {
        ARRAY_SORT(account->pids, in_order);
        watch_sweep(&tree->watcher, &account->watches);
    }
    account->is_whole_job |= account->exists && !strstr(account->folder.path, "slurm");
    return look.out_of_memory ? source_no_memory(source) : 0;
}

void account_row(struct account *account, struct rec_row row, bool is_last)
{
    struct usage *latest = &account->latest;
    for (size_t key = 0; key < USAGE_N_LASTING; key++)
        if (latest->present[key] || account->past.present[key])
            rec_row_set(row, key, lasting(account, key));
    for (size_t key = USAGE_N_LASTING; key < USAGE_N_KEYS; key++)
        if (latest->present[key] && (account->levels_unseen || is_last))
            rec_row_set(row, key, latest->values[key]);
        else if (latest->present[key] && !account->exists)
            rec_row_set(row, key, 0);
    account->levels_unseen = false;
}

const char *account_save(const struct account *account, char out[ACCOUNT_TEXT_SIZE])
{
    char *end = out;
    *end = '\0';
    for (size_t key = 0; key < USAGE_N_LASTING; key++)
        if (account->past.present[key])
            end += snprintf(end, ACCOUNT_TEXT_SIZE / USAGE_N_LASTING, "%s %" PRIu64 " ",
                            usage_keys[key], account->past.values[key]);
    return out;
}

void account_restore(struct account *account, const char *text)
{
    char name[32];
    uint64_t value;
    while (scan_word(&text, ' ', name, sizeof name) && scan_u64(&text, &value))
        for (size_t key = 0; key < USAGE_N_LASTING; key++)
            if (text_equal(name, usage_keys[key]))
                usage_set(&account->past, key, value);
}

const char *account_identity(const struct account *account, char out[ACCOUNT_IDENTITY_SIZE])
{
    size_t length = 0;
    for (size_t i = 0; i < MOST_HIERARCHIES; i++)
        length += (size_t)snprintf(out + length, ACCOUNT_IDENTITY_SIZE - length, "%" PRIu64 " ",
                                   (uint64_t)account->inodes[i]);
    snprintf(out + length, ACCOUNT_IDENTITY_SIZE - length, "%s", account->folder.path);
    return account->exists ? out : "";
}

/* One hierarchy is enough, since version 1's lose the cgroup one after another. */
bool account_has_identity(const struct account *account, const char *identity)
{
    bool shares_inode = false;
    uint64_t inode;
    for (size_t i = 0; i < MOST_HIERARCHIES && scan_u64(&identity, &inode); i++)
        shares_inode |= inode && inode == account->inodes[i];
    return shares_inode && text_equal(identity + strspn(identity, " "), account->folder.path);
}

void account_free(struct cgroup_tree *tree, struct account *account)
{
    watch_set_free(&tree->watcher, &account->watches);
    free(account->ooms.items);
    free(account->pids.items);
    free(account->cpus);
    *account = (struct account){0};
}
