/* /proc/pressure/cpu, memory and io. Before Linux 5.13, cpu has no second line.
 *
 *   some avg10=0.18 avg60=0.34 avg300=0.10 total=159886802
 *   full avg10=0.18 avg60=0.34 avg300=0.10 total=159229614
 */
#include "daemon/common/scan.h"
#include "daemon/sources/sources.h"

static const char *const keys[] = {"some", "full"};
static const char *const resources[] = {"cpu", "memory", "io"};

struct pressure {
    struct rec_rows *table;
    struct source_file *files[COUNT_OF(resources)];
};

static int pressure_open(struct source *source, void *state)
{
    struct pressure *pressure = state;
    bool any = false;
    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        struct source_file *file =
            source_file(source, SOURCE_FILE_WHOLE, "/proc/pressure/%s", resources[i]);
        if (file && source_file_read(file))
            pressure->files[i] = file;
        else if (errno != ENOENT && errno != EOPNOTSUPP)
            return -errno;
        any |= pressure->files[i] != NULL;
    }
    if (!any)
        return source_absent(source, "the kernel keeps no pressure statistics; boot it with psi=1");
    pressure->table = source_table(source, "pressure", keys, COUNT_OF(keys));
    return pressure->table ? 0 : -EINVAL;
}

static void take_line(const char *at, struct rec_row row)
{
    for (size_t key = 0; key < COUNT_OF(keys); key++) {
        if (!scan_literal(&at, keys[key]))
            continue;
        at = memmem(at, strcspn(at, "\n"), "total=", strlen("total="));
        if (at && scan_literal(&at, "total="))
            scan_columns(&at, row, key, 1);
        return;
    }
}

static int pressure_read(struct source *source, void *state)
{
    struct pressure *pressure = state;
    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        struct rec_row row;
        if (!pressure->files[i] || !source_row(source, pressure->table, resources[i], &row))
            continue;
        const char *at = source_file_read(pressure->files[i]);
        if (!at)
            return -errno;
        for (; *at; at = scan_next_line(at))
            take_line(at, row);
    }
    return 0;
}

const struct source_class pressure_source = {
    .name = "pressure",
    .about = "time that tasks waited for CPU, memory and I/O",
    .state_size = sizeof(struct pressure),
    .open = pressure_open,
    .read = pressure_read,
};
