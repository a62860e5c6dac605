/* statfs of each tmpfs in /proc/mounts, where a space in a path is written \040:
 *
 *   tmpfs /dev/shm tmpfs rw,nosuid,nodev 0 0
 */
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/names.h"
#include "base/text.h"
#include "daemon/common/scan.h"
#include "daemon/sources/sources.h"

struct tmpfs {
    struct rec_rows *table;
    struct source_file *mounts;
    struct names points;
};

static int tmpfs_open(struct source *source, void *state)
{
    struct tmpfs *tmpfs = state;
    if (!source_exists(source, "/proc/mounts") && errno == ENOENT)
        return source_absent(source, "there is no /proc/mounts");
    tmpfs->table =
        source_table(source, "tmpfs", (const char *const[]){"bytes_used", "files_used"}, 2);
    tmpfs->mounts = source_file(source, SOURCE_FILE_LINES, "/proc/mounts");
    return tmpfs->table && tmpfs->mounts ? 0 : -EINVAL;
}

static void unescape(char *text)
{
    char *out = text;
    for (; *text; text++) {
        if (*text == '\\' && strspn(text + 1, "01234567") >= 3) {
            *out++ = (char)((text[1] & 3) << 6 | (text[2] & 7) << 3 | (text[3] & 7));
            text += 3;
        } else {
            *out++ = *text;
        }
    }
    *out = '\0';
}

/* Takes the next wanted mount point. */
static bool next_point(struct source *source, const char **at, char point[PATH_MAX])
{
    while (**at) {
        char type[16];
        const char *line = *at + strcspn(*at, " \n");
        *at = scan_next_line(*at);
        if (!scan_word(&line, ' ', point, PATH_MAX) || !scan_word(&line, ' ', type, sizeof type) ||
            !text_equal(type, "tmpfs"))
            continue;
        unescape(point);
        if (source_wants(source, point))
            return true;
    }
    return false;
}

/* A point that is mounted over is listed twice, and counts once. */
static int find_points(struct source *source, struct tmpfs *tmpfs)
{
    const char *text = source_file_read(tmpfs->mounts);
    if (!text)
        return -errno;
    char point[PATH_MAX];
    size_t in_order = 0;
    bool same = true;
    for (const char *at = text; same && next_point(source, &at, point);) {
        ssize_t known = names_find(&tmpfs->points, point);
        same = known >= 0 && (size_t)known <= in_order;
        in_order += (size_t)known == in_order;
    }
    if (same && in_order == tmpfs->points.list.count)
        return 0;
    names_free(&tmpfs->points);
    tmpfs->points = (struct names){0};
    for (const char *at = text; next_point(source, &at, point);)
        if (names_add(&tmpfs->points, point) < 0)
            return source_no_memory(source);
    return 0;
}

static int tmpfs_read(struct source *source, void *state)
{
    struct tmpfs *tmpfs = state;
    int result = source_should_rescan(source) ? find_points(source, tmpfs) : 0;
    for (size_t i = 0; i < tmpfs->points.list.count && !result; i++) {
        char path[PATH_MAX];
        struct statfs system;
        struct rec_row row;
        const char *point = tmpfs->points.list.items[i];
        if (statfs(source_path(source, path, "%s", point), &system) < 0 ||
            system.f_type != TMPFS_MAGIC || !source_row(source, tmpfs->table, point, &row))
            continue;
        /* A tmpfs with no limit keeps no count. */
        if (system.f_blocks)
            rec_row_set(row, 0, (uint64_t)(system.f_blocks - system.f_bfree) * system.f_bsize);
        if (system.f_files)
            rec_row_set(row, 1, system.f_files - system.f_ffree);
    }
    return result;
}

static void tmpfs_close(struct source *source, void *state)
{
    (void)source;
    names_free(&((struct tmpfs *)state)->points);
}

const struct source_class tmpfs_source = {
    .name = "tmpfs",
    .about = "file systems in memory",
    .state_size = sizeof(struct tmpfs),
    .may_block = true, /* the path to one may lead through a hung mount */
    .exclude = "^/(dev$|(proc|sys)/|run/(user|credentials|systemd)/)",
    .open = tmpfs_open,
    .read = tmpfs_read,
    .close = tmpfs_close,
};
