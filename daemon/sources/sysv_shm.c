/* /proc/sysvipc/shm, after a line of headings:
 *
 *          key      shmid perms                  size  cpid  lpid nattch   uid ...
 *   -1234567890     32768   600                524288  2211  1407      2  1000 ...
 */
#include "daemon/common/scan.h"
#include "daemon/sources/sources.h"

enum {
    MEM_USED,
    SEGS_USED
};

static const char *const keys[] = {"mem_used", "segs_used"};

struct sysv_shm {
    struct rec_rows *table;
    struct source_file *file;
};

static int sysv_shm_open(struct source *source, void *state)
{
    struct sysv_shm *shm = state;
    if (!source_exists(source, "/proc/sysvipc/shm") && errno == ENOENT)
        return source_absent(source, "the kernel has no System V IPC");
    shm->table = source_table(source, "sysv_shm", keys, COUNT_OF(keys));
    shm->file = source_file(source, SOURCE_FILE_LINES, "/proc/sysvipc/shm");
    return shm->table && shm->file ? 0 : -EINVAL;
}

static int sysv_shm_read(struct source *source, void *state)
{
    struct sysv_shm *shm = state;
    const char *at = source_file_read(shm->file);
    if (!at)
        return -errno;
    uint64_t bytes = 0, segments = 0;
    for (; *at; at = scan_next_line(at)) {
        char key[24];
        uint64_t id, permissions, size;
        if (scan_word(&at, ' ', key, sizeof key) && scan_u64(&at, &id) &&
            scan_u64(&at, &permissions) && scan_u64(&at, &size)) {
            bytes += size;
            segments++;
        }
    }
    struct rec_row row;
    if (source_row(source, shm->table, "-", &row)) {
        rec_row_set(row, MEM_USED, bytes);
        rec_row_set(row, SEGS_USED, segments);
    }
    return 0;
}

const struct source_class sysv_shm_source = {
    .name = "sysv_shm",
    .about = "System V shared memory",
    .state_size = sizeof(struct sysv_shm),
    .may_block = true, /* on the lock that a job holds while it makes or frees a huge segment */
    .open = sysv_shm_open,
    .read = sysv_shm_read,
};
