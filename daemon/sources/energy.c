/* RAPL through powercap. Each zone, such as intel-rapl:0 or its part intel-rapl:0:1, has:
 *
 *   name                  package-0, psys, core, uncore or dram
 *   energy_uj             240422366267
 *   max_energy_range_uj   262143328850
 *
 * The counter wraps within minutes, so it is also read between samples, and summed in 64 bits. */
#include "base/text.h"
#include "daemon/common/scan.h"
#include "daemon/sources/sources.h"

#define ZONES "/sys/class/powercap/intel-rapl:"

/* No zone draws this much, so none can wrap twice in range / MOST_WATTS. */
#define MOST_WATTS 5000
#define SHORTEST_PERIOD (NS_PER_SECOND / 100)

static const char *const keys[] = {"package", "core", "uncore", "dram", "psys"};

struct zone {
    char device[32];
    size_t key;
    struct source_file *file;
    uint64_t range, last, total;
};

struct energy {
    struct rec_rows *table;
    struct zone *zones; /* each package is followed by its parts */
    size_t n_zones;
};

/* Adds what was used since the last read. */
static bool update(struct zone *zone)
{
    uint64_t now;
    if (!source_file_u64(zone->file, &now) || now > zone->range)
        return false;
    zone->total += now >= zone->last ? now - zone->last : zone->range - zone->last + now;
    zone->last = now;
    return true;
}

static bool identify(struct source *source, const char *folder, struct zone *zone)
{
    const char *name = source_read(source, "%s/name", folder);
    if (!name)
        return false;
    zone->key = 0;
    while (zone->key < COUNT_OF(keys) && !text_starts(name, keys[zone->key]))
        zone->key++;
    int top = (int)(strlen(ZONES) + strcspn(folder + strlen(ZONES), ":"));
    name = source_read(source, "%.*s/name", top, folder);
    return zone->key < COUNT_OF(keys) && name &&
           scan_word(&name, '\n', zone->device, sizeof zone->device) &&
           source_read_u64(source, &zone->range, "%s/max_energy_range_uj", folder) && zone->range;
}

static int energy_open(struct source *source, void *state)
{
    struct energy *energy = state;
    struct source_paths folders = {0};
    if (source_is_one_shot(source))
        return source_absent(source, "only a daemon can read it more often than it wraps");
    if (source_glob(source, &folders, ZONES "[0-9]*") < 0)
        return source_no_memory(source);
    energy->zones = arena_alloc(source_arena(source), folders.count + 1, sizeof *energy->zones);
    if (!energy->zones)
        return source_no_memory(source);

    uint64_t shortest_range = UINT64_C(1) << 40;
    for (size_t i = 0; i < folders.count; i++) {
        struct zone *zone = &energy->zones[energy->n_zones];
        if (!identify(source, folders.items[i], zone))
            continue;
        zone->file = source_file(source, SOURCE_FILE_WHOLE, "%s/energy_uj", folders.items[i]);
        if (!zone->file)
            return source_no_memory(source);
        if (source_file_u64(zone->file, &zone->last)) {
            shortest_range = zone->range < shortest_range ? zone->range : shortest_range;
            energy->n_zones++;
        } else if (errno == EACCES) {
            return source_fail(source, source_command_pid(source) ? SOURCE_ABSENT : EACCES,
                               "only root may read %s/energy_uj", folders.items[i]);
        }
    }
    if (!energy->n_zones)
        return source_absent(source, "there is no RAPL zone in /sys/class/powercap");
    int64_t period = (int64_t)shortest_range * 1000 / MOST_WATTS;
    source_poll_every(source, period > SHORTEST_PERIOD ? period : SHORTEST_PERIOD);
    source_mark(source, REC_MARK_PROGRAMMED, "energy", "%s", "");
    energy->table = source_table(source, "energy", keys, COUNT_OF(keys));
    return energy->table ? 0 : -EINVAL;
}

static int energy_poll(struct source *source, void *state)
{
    (void)source;
    struct energy *energy = state;
    for (size_t i = 0; i < energy->n_zones; i++)
        update(&energy->zones[i]);
    return 0;
}

static int energy_read(struct source *source, void *state)
{
    struct energy *energy = state;
    struct rec_row row;
    bool wanted = false;
    for (size_t i = 0; i < energy->n_zones; i++) {
        struct zone *zone = &energy->zones[i];
        if (!i || !text_equal(zone->device, zone[-1].device))
            wanted = source_row(source, energy->table, zone->device, &row);
        if (!wanted || !update(zone))
            continue;
        /* Zones of one name, as a hypervisor may show them, add up. */
        rec_row_set(row, zone->key,
                    zone->total + (row.present[zone->key] ? row.values[zone->key] : 0));
    }
    return 0;
}

const struct source_class energy_source = {
    .name = "energy",
    .about = "energy of each CPU package and its memory (RAPL)",
    .state_size = sizeof(struct energy),
    .may_block = true,
    .needs = {"/sys/class/powercap"},
    .open = energy_open,
    .read = energy_read,
    .poll = energy_poll,
};
