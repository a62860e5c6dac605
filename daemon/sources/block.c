/* /proc/diskstats, with a disk's partitions after it:
 *
 *   8       0 sda 25354637 34367663 1003346126 18492372 28444756 11134226 505697032 ...
 *   8       1 sda1 250 0 2000 36 0 0 0 0 0 36 36
 */
#include "base/text.h"
#include "daemon/common/scan.h"
#include "daemon/sources/sources.h"

static const char *const columns[] = {"rd_ios",    "rd_merges", "rd_sectors",   "rd_ticks",
                                      "wr_ios",    "wr_merges", "wr_sectors",   "wr_ticks",
                                      "in_flight", "io_ticks",  "time_in_queue"};

struct block {
    struct rec_rows *table;
    struct source_file *file;
    bool partitions;
};

static int check_setting(const char *name, const char *value, struct js_error *error)
{
    (void)name;
    if (text_equal(value, "yes") || text_equal(value, "no"))
        return 0;
    return error_set(error, EINVAL, "'%s' is neither yes nor no", value);
}

static int block_open(struct source *source, void *state)
{
    struct block *block = state;
    block->partitions = text_equal(source_setting(source, "partitions", "no"), "yes");
    block->table = source_table(source, "block", columns, COUNT_OF(columns));
    block->file = source_file(source, SOURCE_FILE_LINES, "/proc/diskstats");
    return block->table && block->file ? 0 : -EINVAL;
}

/* The kernel names them sda1, but nvme0n1p1 if the disk's name ends in a digit. */
static bool is_partition(const char *name, const char *disk)
{
    size_t length = strlen(disk);
    uint64_t number;
    if (!length || !scan_literal(&name, disk))
        return false;
    bool needs_p = disk[length - 1] >= '0' && disk[length - 1] <= '9';
    return (!needs_p || scan_literal(&name, "p")) && scan_u64(&name, &number) && !*name;
}

static int block_read(struct source *source, void *state)
{
    struct block *block = state;
    const char *at = source_file_read(block->file);
    if (!at)
        return -errno;
    char name[64], disk[sizeof name] = "";
    for (; *at; at = scan_next_line(at)) {
        uint64_t major, minor;
        struct rec_row row;
        if (!scan_u64(&at, &major) || !scan_u64(&at, &minor) ||
            !scan_word(&at, ' ', name, sizeof name))
            continue;
        if (!is_partition(name, disk))
            memcpy(disk, name, sizeof disk);
        else if (!block->partitions)
            continue;
        if (source_row(source, block->table, name, &row))
            scan_columns(&at, row, 0, COUNT_OF(columns));
    }
    return 0;
}

const struct source_class block_source = {
    .name = "block",
    .about = "traffic of disks",
    .state_size = sizeof(struct block),
    .exclude = "^(ram|loop|fd)[0-9]",
    .settings = "partitions",
    .check_setting = check_setting,
    .open = block_open,
    .read = block_read,
};
