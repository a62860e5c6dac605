/* Lustre's network layer has one line: messages in use, their peak, errors; then messages sent,
 * received, routed and dropped; then bytes likewise.
 *
 *   0 28 0 101719323 101719291 0 0 21201322992 53029565353720 0 0
 */
#include "daemon/common/scan.h"
#include "daemon/sources/sources.h"

static const char *const places[] = {"/sys/kernel/debug/lnet/stats", "/proc/sys/lnet/stats"};
static const char *const keys[] = {"tx_msgs",  "rx_msgs",  "rx_msgs_dropped",
                                   "tx_bytes", "rx_bytes", "rx_bytes_dropped"};
static const size_t column_of[COUNT_OF(keys)] = {3, 4, 6, 7, 8, 10};

struct lnet {
    struct rec_rows *table;
    const char *path;
};

static int lnet_open(struct source *source, void *state)
{
    struct lnet *lnet = state;
    for (size_t i = 0; i < COUNT_OF(places) && !lnet->path; i++)
        if (source_exists(source, "%s", places[i]))
            lnet->path = places[i];
    if (!lnet->path && !source_exists(source, "/sys/module/lnet"))
        return source_absent(source, "LNet is not loaded");
    if (!lnet->path)
        return source_fail(source, source_command_pid(source) ? SOURCE_ABSENT : EACCES,
                           "LNet is loaded, but %s cannot be read; that needs root, and debugfs "
                           "to be mounted",
                           places[0]);
    lnet->table = source_table(source, "lnet", keys, COUNT_OF(keys));
    return lnet->table ? 0 : -EINVAL;
}

/* The file is not kept open, since that would stop the module from being unloaded. */
static int lnet_read(struct source *source, void *state)
{
    struct lnet *lnet = state;
    const char *at = source_read(source, "%s", lnet->path);
    if (!at)
        return -errno;
    uint64_t columns[11];
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        if (!scan_u64(&at, &columns[i]))
            return source_fail(source, EBADMSG, "%s: expected 11 numbers", lnet->path);
    struct rec_row row;
    if (source_row(source, lnet->table, "-", &row))
        for (size_t key = 0; key < COUNT_OF(keys); key++)
            rec_row_set(row, key, columns[column_of[key]]);
    return 0;
}

const struct source_class lnet_source = {
    .name = "lnet",
    .about = "Lustre's network traffic",
    .state_size = sizeof(struct lnet),
    .may_block = true,
    .open = lnet_open,
    .read = lnet_read,
};
