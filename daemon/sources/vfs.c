/* Three files in /proc/sys/fs, which each start with how many are allocated, and how many of those
 * are not in use:
 *
 *   70101   68691   45      0       8821    0
 */
#include "daemon/common/scan.h"
#include "daemon/sources/sources.h"

static const char *const keys[] = {"dentry_use", "file_use", "inode_use"};
static const char *const file_names[] = {"dentry-state", "file-nr", "inode-state"};

struct vfs {
    struct rec_rows *table;
    struct source_file *files[COUNT_OF(keys)];
};

static int vfs_open(struct source *source, void *state)
{
    struct vfs *vfs = state;
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (!(vfs->files[i] =
                  source_file(source, SOURCE_FILE_WHOLE, "/proc/sys/fs/%s", file_names[i])))
            return -ENOMEM;
    vfs->table = source_table(source, "vfs", keys, COUNT_OF(keys));
    return vfs->table ? 0 : -EINVAL;
}

static int vfs_read(struct source *source, void *state)
{
    struct vfs *vfs = state;
    struct rec_row row;
    if (!source_row(source, vfs->table, "-", &row))
        return 0;
    int result = -ENOENT;
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        uint64_t allocated, unused;
        const char *at = source_file_read(vfs->files[i]);
        if (!at && errno != ENOENT)
            return -errno;
        if (at)
            result = 0;
        if (at && scan_u64(&at, &allocated) && scan_u64(&at, &unused) && unused <= allocated)
            rec_row_set(row, i, allocated - unused);
    }
    return result;
}

const struct source_class vfs_source = {
    .name = "vfs",
    .about = "the kernel's file tables",
    .state_size = sizeof(struct vfs),
    .open = vfs_open,
    .read = vfs_read,
};
