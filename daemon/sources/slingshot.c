/* HPE Slingshot. Each file in /sys/class/cxi/cxiN/device/telemetry holds a count and its time:
 *
 *   1405923847211@1718210521.374920113
 */
#include "daemon/common/scan.h"
#include "daemon/sources/sources.h"

#define ADAPTERS "/sys/class/cxi/"

static const char *const keys[] = {"tx_bytes", "rx_bytes"};
static const char *const files[COUNT_OF(keys)] = {"hni_sts_tx_ok_octets", "hni_sts_rx_ok_octets"};

struct slingshot {
    struct rec_rows *table;
    struct source_paths adapters;
};

static int find_adapters(struct source *source, struct slingshot *slingshot)
{
    return source_glob(source, &slingshot->adapters, ADAPTERS "cxi[0-9]*");
}

static int slingshot_open(struct source *source, void *state)
{
    struct slingshot *slingshot = state;
    if (find_adapters(source, slingshot) < 0)
        return -ENOMEM;
    if (!slingshot->adapters.count)
        return source_absent(source, "there is no adapter in " ADAPTERS);
    slingshot->table = source_table(source, "slingshot", keys, COUNT_OF(keys));
    return slingshot->table ? 0 : -EINVAL;
}

static int slingshot_read(struct source *source, void *state)
{
    struct slingshot *slingshot = state;
    if (source_should_rescan(source) && find_adapters(source, slingshot) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < slingshot->adapters.count; i++) {
        const char *adapter = slingshot->adapters.items[i];
        struct rec_row row;
        if (!source_row(source, slingshot->table, adapter + strlen(ADAPTERS), &row))
            continue;
        for (size_t key = 0; key < COUNT_OF(keys); key++) {
            const char *at = source_read(source, "%s/device/telemetry/%s", adapter, files[key]);
            uint64_t value;
            if (at && scan_u64(&at, &value) && *at == '@')
                rec_row_set(row, key, value);
            else
                source_warn(source, "%s gives no count in device/telemetry", adapter);
        }
    }
    return 0;
}

const struct source_class slingshot_source = {
    .name = "slingshot",
    .about = "HPE Slingshot adapters",
    .state_size = sizeof(struct slingshot),
    .may_block = true,
    .needs = {ADAPTERS},
    .open = slingshot_open,
    .read = slingshot_read,
};
