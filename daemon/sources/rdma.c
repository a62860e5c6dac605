/* RDMA ports without InfiniBand's counters: EFA, soft-RoCE, and RoCE of other makes than NVIDIA's.
 * /sys/class/infiniband/ADAPTER/ports/PORT/hw_counters has a file for each of the driver's own. */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "daemon/common/scan.h"
#include "daemon/sources/sources.h"

#define ADAPTERS "/sys/class/infiniband/"

enum {
    N_WAYS = 2, /* out and in */
    MOST_FILES = 2
};

static const char *const keys[2 * N_WAYS] = {"tx_bytes", "rx_bytes", "soft_tx_bytes",
                                             "soft_rx_bytes"};

/* The files that add up to the bytes of each way. */
static const struct driver {
    const char *files[N_WAYS][MOST_FILES];
} drivers[] = {
    {{{"tx_bytes"}, {"rx_bytes"}}},                                       /* efa, bnxt_re */
    {{{"ip4OutOctets", "ip6OutOctets"}, {"ip4InOctets", "ip6InOctets"}}}, /* irdma */
    {{{"sent_bytes"}, {"rcvd_bytes"}}},
};

/* One way of a soft-RoCE port that counts only packets. */
struct estimate {
    uint64_t packets, link_packets, link_bytes; /* as last read */
    uint64_t bytes;
    bool has_started;
};

struct port {
    const char *folder;
    char device[96];
    char link[32];               /* the interface that soft-RoCE runs on, or "" */
    const struct driver *driver; /* NULL if its bytes are estimated */
    struct estimate estimates[N_WAYS];
};

struct rdma {
    struct rec_rows *table;
    struct source_paths folders;
    ARRAY(struct port) ports;
};

/* False if the port is not for this source. */
static bool identify(struct source *source, struct port *port)
{
    const char *adapter = port->folder + strlen(ADAPTERS), *number = strrchr(adapter, '/') + 1;
    int length = (int)strcspn(adapter, "/");
    uint64_t count;
    snprintf(port->device, sizeof port->device, "%.*s/%s", length, adapter, number);
    if (source_read_u64(source, &count, "%s/counters/port_xmit_data", port->folder))
        return false; /* the source ib has it */
    const char *at = source_read(source, ADAPTERS "%.*s/parent", length, adapter);
    if (!at || !scan_word(&at, '\n', port->link, sizeof port->link))
        port->link[0] = '\0';
    for (size_t i = 0; i < COUNT_OF(drivers) && !port->driver; i++)
        if (source_exists(source, "%s/hw_counters/%s", port->folder, drivers[i].files[0][0]))
            port->driver = &drivers[i];
    return port->driver || (*port->link && !source_is_one_shot(source));
}

static int find_ports(struct source *source, struct rdma *rdma)
{
    int result = source_glob(source, &rdma->folders, ADAPTERS "*/ports/[0-9]*");
    if (result <= 0)
        return result;
    rdma->ports.count = 0;
    for (size_t i = 0; i < rdma->folders.count; i++) {
        struct port port = {rdma->folders.items[i], .driver = NULL};
        if (!identify(source, &port))
            continue;
        if (!ARRAY_PUSH(rdma->ports, port))
            return source_no_memory(source);
        if (!port.driver)
            source_mark(source, REC_MARK_PROGRAMMED, "rdma", "%s", port.device);
    }
    return 0;
}

static int rdma_open(struct source *source, void *state)
{
    struct rdma *rdma = state;
    int result = find_ports(source, rdma);
    if (result < 0)
        return result;
    if (!rdma->ports.count)
        return source_absent(source, "no port in " ADAPTERS " counts only in hw_counters");
    rdma->table = source_table(source, "rdma", keys, COUNT_OF(keys));
    return rdma->table ? 0 : -EINVAL;
}

static bool read_bytes(struct source *source, const struct port *port, size_t way, uint64_t *bytes)
{
    const char *const *files = port->driver->files[way];
    *bytes = 0;
    for (size_t i = 0; i < MOST_FILES && files[i]; i++) {
        uint64_t part;
        if (!source_read_u64(source, &part, "%s/hw_counters/%s", port->folder, files[i]))
            return false;
        *bytes += part;
    }
    return true;
}

/* The port is given the same share of its interface's bytes as it had of the packets. */
static bool estimate_bytes(struct source *source, struct port *port, size_t way, uint64_t *bytes)
{
    struct estimate *last = &port->estimates[way], now = *last;
    const char *prefix = way ? "rx" : "tx";
    if (!source_read_u64(source, &now.packets, "%s/hw_counters/%s_pkts", port->folder,
                         way ? "rcvd" : "sent") ||
        !source_read_u64(source, &now.link_packets, "/sys/class/net/%s/statistics/%s_packets",
                         port->link, prefix) ||
        !source_read_u64(source, &now.link_bytes, "/sys/class/net/%s/statistics/%s_bytes",
                         port->link, prefix))
        return false;
    if (last->has_started && now.packets > last->packets && now.link_packets > last->link_packets &&
        now.link_bytes > last->link_bytes) {
        double share =
            (double)(now.packets - last->packets) / (double)(now.link_packets - last->link_packets);
        uint64_t all = now.link_bytes - last->link_bytes;
        now.bytes += share < 1 ? (uint64_t)(share * (double)all) : all;
    }
    now.has_started = true;
    *last = now;
    *bytes = now.bytes;
    return true;
}

static int rdma_read(struct source *source, void *state)
{
    struct rdma *rdma = state;
    int result = source_should_rescan(source) ? find_ports(source, rdma) : 0;
    for (size_t i = 0; result == 0 && i < rdma->ports.count; i++) {
        struct port *port = &rdma->ports.items[i];
        struct rec_row row;
        if (!source_row(source, rdma->table, port->device, &row))
            continue;
        for (size_t way = 0; way < N_WAYS; way++) {
            uint64_t bytes;
            if (port->driver ? read_bytes(source, port, way, &bytes)
                             : estimate_bytes(source, port, way, &bytes))
                rec_row_set(row, *port->link ? N_WAYS + way : way, bytes);
        }
    }
    return result;
}

static void rdma_close(struct source *source, void *state)
{
    (void)source;
    free(((struct rdma *)state)->ports.items);
}

const struct source_class rdma_source = {
    .name = "rdma",
    .about = "EFA, soft-RoCE and other RDMA ports that lack InfiniBand's counters",
    .state_size = sizeof(struct rdma),
    .may_block = true,
    .needs = {ADAPTERS},
    .open = rdma_open,
    .read = rdma_read,
    .close = rdma_close,
};
