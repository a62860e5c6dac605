/* InfiniBand, Omni-Path and RoCE. /sys/class/infiniband/ADAPTER/ports/PORT/counters has a file for
 * each key, which holds a number or "N/A (no PMA)". Each read is a query to the adapter. */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "daemon/sources/sources.h"

#define ADAPTERS "/sys/class/infiniband/"

/* The first keys count traffic. They are 64 bits wide on all but old adapters. */
static const char *const keys[] = {
    "port_xmit_data",
    "port_rcv_data",
    "port_xmit_packets",
    "port_rcv_packets",
    "port_xmit_wait",
    "port_xmit_discards",
    "port_rcv_errors",
    "port_rcv_remote_physical_errors",
    "port_rcv_switch_relay_errors",
    "port_xmit_constraint_errors",
    "port_rcv_constraint_errors",
    "symbol_error",
    "link_downed",
    "link_error_recovery",
    "local_link_integrity_errors",
    "excessive_buffer_overrun_errors",
    "VL15_dropped",
};

enum {
    N_DATA_KEYS = 2,
    N_TRAFFIC_KEYS = 4,
    N_KEYS = COUNT_OF(keys)
};

struct port {
    char device[96];
    uint64_t words_per_count;
    struct source_file *files[N_KEYS];
};

struct ib {
    struct rec_rows *table;
    struct source_paths folders;
    ARRAY(struct port) ports;
};

/* Older Mellanox drivers keep 32 bits in counters/, and all 64 in counters_ext/. */
static struct source_file *open_counter(struct source *source, const char *folder, size_t key)
{
    uint64_t narrow = 0, wide;
    if (key < N_TRAFFIC_KEYS && source_exists(source, "%s_ext/%s_64", folder, keys[key])) {
        source_read_u64(source, &narrow, "%s/%s", folder, keys[key]);
        if (source_read_u64(source, &wide, "%s_ext/%s_64", folder, keys[key]) && wide >= narrow)
            return source_file(source, SOURCE_FILE_WHOLE, "%s_ext/%s_64", folder, keys[key]);
    }
    return source_file(source, SOURCE_FILE_WHOLE, "%s/%s", folder, keys[key]);
}

static int add_port(struct source *source, struct ib *ib, const char *folder)
{
    struct port port = {.words_per_count = 1};
    const char *adapter = folder + strlen(ADAPTERS), *ports = strchr(adapter, '/');
    const char *number = ports + strlen("/ports/");
    snprintf(port.device, sizeof port.device, "%.*s/%.*s", (int)(ports - adapter), adapter,
             (int)strcspn(number, "/"), number);
    if (!source_wants(source, port.device))
        return 0;
    if (text_starts(adapter, "hfi")) {
        const char *unit = source_setting(source, "omni_path_unit", "");
        port.words_per_count = text_equal(unit, "8") ? 2 : 1;
        if (!*unit)
            source_warn(source, "Omni-Path data is taken to be in units of 4 bytes, but the driver "
                                "may count 8-byte flits: compare a known transfer, and set "
                                "omni_path_unit in [ib]");
    }
    for (size_t key = 0; key < N_KEYS; key++)
        if (!(port.files[key] = open_counter(source, folder, key)))
            return source_no_memory(source);
    return ARRAY_PUSH(ib->ports, port) ? 0 : source_no_memory(source);
}

static int find_ports(struct source *source, struct ib *ib)
{
    int result = source_glob(source, &ib->folders, ADAPTERS "*/ports/[0-9]*/counters");
    if (result <= 0)
        return result;
    for (; ib->ports.count; ib->ports.count--)
        for (size_t key = 0; key < N_KEYS; key++)
            source_file_close(ib->ports.items[ib->ports.count - 1].files[key]);
    for (size_t i = 0; i < ib->folders.count; i++)
        if ((result = add_port(source, ib, ib->folders.items[i])) < 0)
            return result;
    return 0;
}

static int ib_open(struct source *source, void *state)
{
    struct ib *ib = state;
    int result = find_ports(source, ib);
    if (result < 0)
        return result;
    if (!ib->folders.count)
        return source_absent(source, "no port in " ADAPTERS " has counters");
    ib->table = source_table(source, "ib", keys, N_KEYS);
    return ib->table ? 0 : -EINVAL;
}

static void read_port(struct source *source, const struct port *port, struct rec_row row)
{
    for (size_t key = 0; key < N_KEYS; key++) {
        uint64_t value;
        if (!source_file_u64(port->files[key], &value))
            continue;
        if (key < N_TRAFFIC_KEYS && value == UINT32_MAX)
            source_warn(source,
                        "a 32-bit traffic counter is stuck at its maximum, and is left out");
        else
            rec_row_set(row, key, key < N_DATA_KEYS ? value * port->words_per_count : value);
    }
}

static int ib_read(struct source *source, void *state)
{
    struct ib *ib = state;
    int result = source_should_rescan(source) ? find_ports(source, ib) : 0;
    for (size_t i = 0; result == 0 && i < ib->ports.count; i++) {
        struct rec_row row;
        if (source_row(source, ib->table, ib->ports.items[i].device, &row))
            read_port(source, &ib->ports.items[i], row);
    }
    return result;
}

static void ib_close(struct source *source, void *state)
{
    (void)source;
    free(((struct ib *)state)->ports.items);
}

static int check_unit(const char *name, const char *value, struct js_error *error)
{
    (void)name;
    return catalog_matches("4 8", value) ? 0 : error_set(error, EINVAL, "expected 4 or 8 (bytes)");
}

const struct source_class ib_source = {
    .name = "ib",
    .about = "InfiniBand, Omni-Path and RoCE ports",
    .state_size = sizeof(struct ib),
    .may_block = true,
    .needs = {ADAPTERS},
    .settings = "omni_path_unit",
    .check_setting = check_unit,
    .open = ib_open,
    .read = ib_read,
    .close = ib_close,
};
