/* The whole node's power, and each job's share of its energy.
 *
 * Cray's /sys/cray/pm_counters has `energy` and `power`, also after `cpu_`, `memory_` and
 * `accelN_`. ACPI's meters have only power1_average, in microwatts.
 *
 *   7468812 J 1718210521374920 us
 */
#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "daemon/sources/energy_shares.h"
#include "daemon/sources/sources.h"

#define CRAY "/sys/cray/pm_counters/"
#define NODE "node"
#define MICRO 1e6

enum {
    ENERGY,
    POWER,
    SUMMED_ENERGY,
    MOST_METERS = 32
};

static const char *const keys[] = {"energy", "power", "summed_energy"};

struct meter {
    char device[32];
    struct source_file *energy, *power; /* ACPI's have no energy */
    bool is_of_node;                    /* for ACPI's: it is a part of the node's sum */
    bool was_read;
    uint64_t joules; /* as last read */
};

struct power {
    struct rec_rows *table;
    struct meter meters[MOST_METERS];
    size_t n_meters;
    struct energy_shares shares;

    /* The sum of ACPI's meters. */
    int64_t time; /* of its last reading, or 0 */
    double watts, joules;
};

static int find_cray(struct source *source, struct power *power)
{
    struct source_paths files = {0};
    if (source_glob(source, &files, CRAY "*energy") < 0)
        return -ENOMEM;
    for (size_t i = 0; i < files.count && i < MOST_METERS; i++) {
        struct meter *meter = &power->meters[power->n_meters++];
        const char *name = files.items[i] + strlen(CRAY);
        int length = (int)(strlen(name) - strlen("energy"));
        snprintf(meter->device, sizeof meter->device, "%.*s", length ? length - 1 : INT_MAX,
                 length ? name : NODE);
        meter->energy = source_file(source, SOURCE_FILE_WHOLE, "%s", files.items[i]);
        meter->power = source_file(source, SOURCE_FILE_WHOLE, CRAY "%.*spower", length, name);
        if (!meter->energy || !meter->power)
            return -ENOMEM;
    }
    return 0;
}

/* Several meters may be parts of the node, or of each other, and only an admin can tell. */
static int find_acpi(struct source *source, struct power *power)
{
    const char *chosen = source_setting(source, "meters", NULL);
    struct source_paths folders = {0};
    if (source_glob(source, &folders, "/sys/class/hwmon/hwmon[0-9]*") < 0)
        return -ENOMEM;
    for (size_t i = 0; i < folders.count && power->n_meters < MOST_METERS; i++) {
        const char *folder = folders.items[i];
        const char *inner = source_exists(source, "%s/power1_average", folder) ? "" : "/device";
        const char *name = source_read(source, "%s/name", folder);
        if (!name) /* older kernels keep all of the meter's files with its device */
            name = source_read(source, "%s/device/name", folder);
        if (!name || !text_equal(name, "power_meter\n"))
            continue;
        struct meter *meter = &power->meters[power->n_meters];
        snprintf(meter->device, sizeof meter->device, "acpi%zu", power->n_meters++);
        meter->is_of_node = chosen && catalog_matches(chosen, meter->device);
        meter->power = source_file(source, SOURCE_FILE_WHOLE, "%s%s/power1_average", folder, inner);
        if (!meter->power)
            return -ENOMEM;
    }
    if (!chosen && power->n_meters > 1)
        source_warn(source,
                    "there are %zu power meters, acpi0 and on; name those that add up to the "
                    "node as meters in [power]",
                    power->n_meters);
    power->meters->is_of_node |= !chosen && power->n_meters == 1;
    return 0;
}

static int power_open(struct source *source, void *state)
{
    struct power *power = state;
    if (find_cray(source, power) < 0 || (!power->n_meters && find_acpi(source, power) < 0))
        return source_no_memory(source);
    if (!power->n_meters)
        return source_absent(source, "there is no Cray or ACPI power meter");
    if (!(power->table = source_table(source, "power", keys, COUNT_OF(keys))))
        return -EINVAL;
    if (!power->meters->energy && !source_is_one_shot(source))
        source_mark(source, REC_MARK_PROGRAMMED, "power", NODE);
    return energy_shares_open(source, &power->shares);
}

static struct energy_used read_cray(struct source *source, struct power *power)
{
    struct energy_used used = {0};
    for (struct meter *meter = power->meters; meter < power->meters + power->n_meters; meter++) {
        struct rec_row row;
        uint64_t watts, joules;
        if (!source_row(source, power->table, meter->device, &row))
            continue;
        if (source_file_u64(meter->power, &watts))
            rec_row_set(row, POWER, watts * 1000);
        if (!source_file_u64(meter->energy, &joules))
            continue;
        rec_row_set(row, ENERGY, joules);
        double rise =
            meter->was_read && joules > meter->joules ? (double)(joules - meter->joules) : 0;
        meter->joules = joules;
        meter->was_read = true;
        if (text_starts(meter->device, "accel"))
            used.by_gpus += rise;
        if (text_equal(meter->device, NODE)) {
            used.by_node = rise;
            used.is_known = true;
        }
    }
    return used;
}

/* Some firmware gives 0, or the largest number, where it has no reading. */
static bool read_watts(const struct meter *meter, double *watts)
{
    uint64_t microwatts = 0;
    bool is_read = source_file_u64(meter->power, &microwatts);
    *watts = (double)microwatts / MICRO;
    return is_read && *watts > 0 && *watts < 1e6;
}

static struct energy_used read_acpi(struct source *source, struct power *power)
{
    double sum = 0;
    bool is_whole = true;
    struct rec_row row;
    for (struct meter *meter = power->meters; meter < power->meters + power->n_meters; meter++) {
        double watts;
        bool is_read = read_watts(meter, &watts);
        if (power->n_meters > 1 && source_row(source, power->table, meter->device, &row) && is_read)
            rec_row_set(row, POWER, (uint64_t)(1000 * watts));
        is_whole &= is_read || !meter->is_of_node;
        sum += meter->is_of_node ? watts : 0;
    }
    if (!source_row(source, power->table, NODE, &row) || !is_whole || sum == 0)
        return (struct energy_used){0};
    int64_t now = clock_steady();
    double rise = power->time ? (power->watts + sum) / 2 * (double)(now - power->time) / 1e9 : 0;
    power->time = now;
    power->watts = sum;
    power->joules += rise;
    rec_row_set(row, POWER, (uint64_t)(1000 * sum));
    if (!source_is_one_shot(source))
        rec_row_set(row, SUMMED_ENERGY, (uint64_t)(1000 * power->joules));
    return (struct energy_used){true, rise, 0};
}

static int power_read(struct source *source, void *state)
{
    struct power *power = state;
    struct energy_used used =
        power->meters->energy ? read_cray(source, power) : read_acpi(source, power);
    return energy_shares_read(source, &power->shares, used);
}

static void power_close(struct source *source, void *state)
{
    (void)source;
    energy_shares_free(&((struct power *)state)->shares);
}

const struct source_class power_source = {
    .name = "power",
    .about = "the whole node's power (Cray, ACPI), and each job's share of the energy",
    .state_size = sizeof(struct power),
    .may_block = true,
    .needs = {CRAY, "/sys/bus/acpi/devices/ACPI000D:00"},
    .settings = "meters",
    .open = power_open,
    .read = power_read,
    .close = power_close,
};
