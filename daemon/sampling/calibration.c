#include "daemon/sampling/calibration.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/text.h"
#include "daemon/perf/events.h"
#include "daemon/sampling/host.h"
#include "record/message.h"

#define CALIBRATION_FORMAT "jobstatsd calibration 1"

enum {
    FILE_SIZE = 1024
};

static const char *const peak_keys[] = {"flops", "core_flops", "bandwidth"};
static const char *const error_keys[N_CHECKS] = {"flops_error", "vector_error", "traffic_error"};

/* Under `jobstats run` the spool is the command's own, so the node's config tells where to look. */
static void find_file(struct calibration *calibration, const struct source_set *sources)
{
    struct config of_node = {0};
    struct js_error error;
    const struct config *config = sources->config;
    if (sources->shared.command_pid &&
        config_locate(&of_node, &(struct config_options){0}, &error) == 0)
        config = &of_node;
    snprintf(calibration->path, sizeof calibration->path, "%s/%s/.calibration", config->spool,
             config->hostname);
    config_free(&of_node);
}

bool calibration_open(struct calibration *calibration, const struct source_set *sources,
                      const struct rec_header *header, struct arena *arena)
{
    char cpuinfo[1024], id[CPU_ID_SIZE], present[64];
    const char *root = sources->config->root, *model = rec_fact(header->facts, "cpu");
    cpu_id_parse(host_read(root, "/proc/cpuinfo", cpuinfo, sizeof cpuinfo), id);
    snprintf(calibration->cpu, sizeof calibration->cpu, "%s; %.200s; %s", id, model ? model : "",
             host_read_line(root, "/sys/devices/system/cpu/present", present, sizeof present));
    find_file(calibration, sources);
    calibration_load(calibration);
    const struct catalog_type *type = catalog_type(&sources->shared.catalog, "calibration");
    return type && (calibration->table.type = catalog_schema(type, arena));
}

void calibration_close(struct calibration *calibration)
{
    rec_rows_free(&calibration->table);
}

void calibration_load(struct calibration *calibration)
{
    char data[FILE_SIZE];
    int fd = open(calibration->path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, data, sizeof data);
    if (fd >= 0)
        close(fd);
    struct message message = message_open(data, size > 0 ? (size_t)size : 0);
    bool fits = text_equal(message_get_text(&message), CALIBRATION_FORMAT) &&
                text_equal(message_get_text(&message), calibration->cpu);
    message.broken |= !fits;
    calibration->peak_flops = message_get_number(&message, UINT64_MAX);
    calibration->core_flops = message_get_number(&message, UINT64_MAX);
    calibration->peak_bandwidth = message_get_number(&message, UINT64_MAX);
    for (enum check check = 0; check < N_CHECKS; check++) {
        calibration->checks[check].digest = message_get_number(&message, UINT64_MAX);
        calibration->checks[check].error =
            (unsigned)message_get_number(&message, COUNTS_TOO_LITTLE | COUNTS_TOO_MUCH);
    }
    if (!message.broken)
        return;
    calibration->peak_flops = calibration->core_flops = calibration->peak_bandwidth = 0;
    memset(calibration->checks, 0, sizeof calibration->checks);
}

int calibration_save(const struct calibration *calibration, struct js_error *error)
{
    char data[FILE_SIZE];
    FILE *stream = fmemopen(data, sizeof data, "w");
    if (!stream)
        return error_no_memory(error);
    struct message_writer out = message_begin(stream, 1);
    message_put_text(out, CALIBRATION_FORMAT);
    message_put_text(out, calibration->cpu);
    message_put_number(out, calibration->peak_flops);
    message_put_number(out, calibration->core_flops);
    message_put_number(out, calibration->peak_bandwidth);
    for (enum check check = 0; check < N_CHECKS; check++) {
        message_put_number(out, calibration->checks[check].digest);
        message_put_number(out, calibration->checks[check].error);
    }
    size_t size = (size_t)ftell(stream);
    fclose(stream);
    /* Users read it too, under `jobstats run`. */
    struct atomic_options options = {".calibrating", .permissions = permissions_of_mode(0644)};
    int result = atomic_file_write(AT_FDCWD, calibration->path, data, size, &options);
    return result < 0 ? error_set(error, -result, "%s: %s", calibration->path, strerror(-result))
                      : 0;
}

const struct runner *calibration_runner(const struct source_set *sources, enum check check)
{
    return &sources
                ->runners[check == CHECK_TRAFFIC ? INDEX_OF_imc_source : INDEX_OF_hw_core_source];
}

uint64_t calibration_digest(const struct source_set *sources, enum check check)
{
    const struct runner *runner = calibration_runner(sources, check);
    return runner->is_open && !runner->busy ? runner->source.events_digest : 0;
}

static bool holds(const struct calibration *calibration, const struct source_set *sources,
                  enum check check)
{
    uint64_t digest = calibration->checks[check].digest;
    return digest && digest == calibration_digest(sources, check);
}

static bool has_outcome(const struct calibration *calibration, const struct source_set *sources)
{
    bool has = calibration->peak_bandwidth;
    for (enum check check = 0; check < N_CHECKS; check++)
        has |= holds(calibration, sources, check);
    return has;
}

static void set_key(const struct rec_type *type, struct rec_row row, const char *name,
                    uint64_t value)
{
    int key = rec_key_index(type, name);
    if (key >= 0)
        rec_row_set(row, (size_t)key, value);
}

bool calibration_read(struct calibration *calibration, const struct source_set *sources)
{
    const uint64_t peaks[] = {calibration->peak_flops, calibration->core_flops,
                              calibration->peak_bandwidth};
    struct rec_rows *table = &calibration->table;
    struct rec_row row;
    if (!has_outcome(calibration, sources))
        return false;
    rec_rows_begin(table);
    if (rec_rows_add(table, "-", 1, &row) < 0)
        return true;
    for (size_t i = 0; i < COUNT_OF(peaks); i++)
        if (peaks[i])
            set_key(table->type, row, peak_keys[i], peaks[i]);
    for (enum check check = 0; check < N_CHECKS; check++)
        if (holds(calibration, sources, check))
            set_key(table->type, row, error_keys[check], calibration->checks[check].error);
    rec_rows_end(table);
    return true;
}

static const char *outcome_of(const struct calibration *calibration,
                              const struct source_set *sources, enum check check)
{
    return !holds(calibration, sources, check) ? "not checked"
           : calibration->checks[check].error  ? "failed"
                                               : "passed";
}

void calibration_print(FILE *out, const struct calibration *calibration,
                       const struct source_set *sources)
{
    if (!has_outcome(calibration, sources))
        return;
    if (calibration->peak_bandwidth)
        fprintf(out, "peaks     %.0f GFLOP/s, %.0f GB/s", (double)calibration->peak_flops / 1e9,
                (double)calibration->peak_bandwidth / 1e9);
    else
        fputs("peaks     not known", out);
    fprintf(out, "; counters of FLOPs %s, of memory %s\n",
            outcome_of(calibration, sources, CHECK_FLOPS),
            outcome_of(calibration, sources, CHECK_TRAFFIC));
}
