/* In mountstats, indented lines follow each NFS mount:
 *
 *   device server:/srv mounted on /mnt/srv with fstype nfs4 statvers=1.1
 *       events: 52 226 0 0 1 13 398 0 0 331 0 47 0 0 77 0 0 77 0 0 0 0 0 0 0 0 0
 *       bytes:  1207640230 0 0 0 1210214218 0 295483 0
 *       per-op statistics
 *               READ: 1298 1298 0 207680 1210292152 6 79386 79407
 *
 * The counters belong to the superblock, which mounts from one file system of a server share:
 * a hundred automounted homes can all show the same numbers. mountinfo tells which do. */
#include <stdio.h>
#include <stdlib.h>

#include "base/names.h"
#include "base/text.h"
#include "daemon/common/scan.h"
#include "daemon/sources/sources.h"

enum {
    N_EVENTS = 18,
    N_BYTES = 6,
    N_PER_OP = 8,
    FIRST_BYTES = N_EVENTS,
    FIRST_READ = FIRST_BYTES + N_BYTES,
    FIRST_WRITE = FIRST_READ + N_PER_OP,
    OTHER_OPS = FIRST_WRITE + N_PER_OP,
    N_KEYS
};

static const char *const keys[N_KEYS] = {
    "inode_revalidate", "dentry_revalidate", "data_invalidate", "attr_invalidate", "vfs_open",
    "vfs_lookup",       "vfs_access",        "vfs_updatepage",  "vfs_readpage",    "vfs_readpages",
    "vfs_writepage",    "vfs_writepages",    "vfs_getdents",    "vfs_setattr",     "vfs_flush",
    "vfs_fsync",        "vfs_lock",          "vfs_release",     "normal_read",     "normal_write",
    "direct_read",      "direct_write",      "server_read",     "server_write",    "READ_ops",
    "READ_ntrans",      "READ_timeouts",     "READ_bytes_sent", "READ_bytes_recv", "READ_queue",
    "READ_rtt",         "READ_execute",      "WRITE_ops",       "WRITE_ntrans",    "WRITE_timeouts",
    "WRITE_bytes_sent", "WRITE_bytes_recv",  "WRITE_queue",     "WRITE_rtt",       "WRITE_execute",
    "other_ops",
};

/* Both are hashes. */
struct mount {
    uint64_t point, superblock;
};

struct nfs {
    struct rec_rows *table;
    struct source_file *stats, *info;
    ARRAY(struct mount) listed; /* by mountinfo, in the order of mountstats */
    size_t next_listed;
    ARRAY(struct mount) recorded; /* in this sample */
};

static bool is_nfs(const char *type)
{
    return text_starts(type, "nfs ") || text_starts(type, "nfs4 ");
}

static const char *find_in_line(const char *line, const char *text)
{
    const char *found = memmem(line, strcspn(line, "\n"), text, strlen(text));
    return found ? found + strlen(text) : NULL;
}

/*     412 29 0:53 / /mnt/srv rw,relatime shared:219 - nfs4 server:/srv rw,vers=4.2 */
static int list_superblocks(struct source *source, struct nfs *nfs)
{
    nfs->listed.count = nfs->next_listed = 0;
    for (const char *at = source_file_read(nfs->info); at && *at; at = scan_next_line(at)) {
        const char *type = find_in_line(at, " - ");
        char numbers[32], point[PATH_MAX];
        uint64_t id;
        if (type && is_nfs(type) && scan_u64(&at, &id) && scan_u64(&at, &id) &&
            scan_word(&at, ' ', numbers, sizeof numbers) && scan_word(&at, ' ', point, PATH_MAX) &&
            scan_word(&at, ' ', point, PATH_MAX) &&
            !ARRAY_PUSH(nfs->listed, (struct mount){names_hash(point), names_hash(numbers)}))
            return source_no_memory(source);
    }
    return 0;
}

/* Without mountinfo, only mounts of the same export by the same protocol are seen to be one. */
static struct mount identify(struct nfs *nfs, const char *export, const char *point,
                             const char *type)
{
    struct mount mount = {names_hash(point), names_hash(export) + (type[3] == '4')};
    for (size_t i = nfs->next_listed; i < nfs->listed.count; i++) {
        if (nfs->listed.items[i].point == mount.point) {
            nfs->next_listed = i + 1;
            return nfs->listed.items[i];
        }
    }
    return mount;
}

static void read_counters(const char *at, struct rec_row row)
{
    bool per_op = false;
    for (; *at && !text_starts(at, "device "); at = scan_next_line(at)) {
        char name[40];
        uint64_t count;
        if (!scan_word(&at, ':', name, sizeof name))
            continue;
        if (text_equal(name, "per-op")) {
            per_op = true;
            rec_row_set(row, OTHER_OPS, 0);
        }
        if (!scan_literal(&at, ":"))
            continue;
        if (text_equal(name, "events"))
            scan_columns(&at, row, 0, N_EVENTS);
        else if (text_equal(name, "bytes"))
            scan_columns(&at, row, FIRST_BYTES, N_BYTES);
        else if (text_equal(name, "READ") || text_equal(name, "WRITE"))
            scan_columns(&at, row, *name == 'R' ? FIRST_READ : FIRST_WRITE, N_PER_OP);
        else if (per_op && scan_u64(&at, &count))
            row.values[OTHER_OPS] += count;
    }
}

static int read_mount(struct source *source, struct nfs *nfs, const char *at, const char *type)
{
    char export[PATH_MAX], point[PATH_MAX], device[REC_MAX_NAME + 1];
    if (!scan_word(&at, ' ', export, sizeof export) || !scan_literal(&at, " mounted on") ||
        !scan_word(&at, ' ', point, sizeof point))
        return 0;
    struct mount mount = identify(nfs, export, point, type);
    unsigned on_this_point = 1;
    for (size_t i = 0; i < nfs->recorded.count; i++) {
        if (nfs->recorded.items[i].superblock == mount.superblock)
            return 0;
        on_this_point += nfs->recorded.items[i].point == mount.point;
    }
    int length = snprintf(device, sizeof device, "%.240s", point);
    if (on_this_point > 1)
        snprintf(device + length, sizeof device - (size_t)length, "#%u", on_this_point);
    struct rec_row row;
    if (!source_row(source, nfs->table, device, &row))
        return 0;
    read_counters(scan_next_line(at), row);
    return ARRAY_PUSH(nfs->recorded, mount) ? 0 : source_no_memory(source);
}

static int nfs_read(struct source *source, void *state)
{
    struct nfs *nfs = state;
    int result = list_superblocks(source, nfs);
    const char *at = result == 0 ? source_file_read(nfs->stats) : "";
    if (!at)
        return -errno;
    nfs->recorded.count = 0;
    for (; result == 0 && *at; at = scan_next_line(at)) {
        const char *type = scan_literal(&at, "device ") ? find_in_line(at, " with fstype ") : NULL;
        if (type && is_nfs(type))
            result = read_mount(source, nfs, at, type);
    }
    return result;
}

static int nfs_open(struct source *source, void *state)
{
    struct nfs *nfs = state;
    /* A sandboxed daemon does not see /home among its own mounts. */
    const char *process = "1", *text = source_read(source, "/proc/1/mountstats");
    if (!text) {
        process = "self";
        text = source_read(source, "/proc/self/mountstats");
    }
    /* Once the client is loaded, an automounter can mount at any moment. */
    if (!text || (!strstr(text, " statvers=") && !source_exists(source, "/proc/fs/nfsfs")))
        return source_absent(source, "the NFS client is not in use");
    nfs->stats = source_file(source, SOURCE_FILE_LINES, "/proc/%s/mountstats", process);
    nfs->info = source_file(source, SOURCE_FILE_LINES, "/proc/%s/mountinfo", process);
    if (!nfs->stats || !nfs->info)
        return source_no_memory(source);
    nfs->table = source_table(source, "nfs", keys, N_KEYS);
    return nfs->table ? 0 : -EINVAL;
}

static void nfs_close(struct source *source, void *state)
{
    (void)source;
    struct nfs *nfs = state;
    free(nfs->listed.items);
    free(nfs->recorded.items);
}

const struct source_class nfs_source = {
    .name = "nfs",
    .about = "calls and traffic of NFS mounts",
    .state_size = sizeof(struct nfs),
    .may_block = true,
    .open = nfs_open,
    .read = nfs_read,
    .close = nfs_close,
};
