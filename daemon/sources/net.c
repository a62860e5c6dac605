/* /proc/net/dev, after two lines of headings. A large number may touch the colon.
 *
 *     lo:    3267      29    0    0    0     0          0         0     3267      29 ...
 *   eth0:157172627    4901    0    0    0     0          0         0   221682    2770 ...
 */
#include "daemon/common/scan.h"
#include "daemon/sources/sources.h"

static const char *const columns[] = {
    "rx_bytes",       "rx_packets",      "rx_errors",         "rx_dropped",
    "rx_fifo_errors", "rx_frame_errors", "rx_compressed",     "multicast",
    "tx_bytes",       "tx_packets",      "tx_errors",         "tx_dropped",
    "tx_fifo_errors", "collisions",      "tx_carrier_errors", "tx_compressed"};

struct net {
    struct rec_rows *table;
    struct source_file *file;
};

static int net_open(struct source *source, void *state)
{
    struct net *net = state;
    net->table = source_table(source, "net", columns, COUNT_OF(columns));
    net->file = source_file(source, SOURCE_FILE_LINES, "/proc/net/dev");
    return net->table && net->file ? 0 : -EINVAL;
}

static int net_read(struct source *source, void *state)
{
    struct net *net = state;
    const char *at = source_file_read(net->file);
    if (!at)
        return -errno;
    for (; *at; at = scan_next_line(at)) {
        char name[64];
        struct rec_row row;
        if (scan_word(&at, ':', name, sizeof name) && scan_literal(&at, ":") &&
            source_row(source, net->table, name, &row))
            scan_columns(&at, row, 0, COUNT_OF(columns));
    }
    return 0;
}

const struct source_class net_source = {
    .name = "net",
    .about = "traffic of network interfaces",
    .state_size = sizeof(struct net),
    .open = net_open,
    .read = net_read,
};
