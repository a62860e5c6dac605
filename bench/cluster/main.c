/* Writes the archive of a simulated cluster, and prints what really happened on it as JSON. */
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"
#include "bench/cluster/node.h"
#include "record/packed/writer.h"
#include "record/writer.h"

static const char usage[] =
    "usage: helper-cluster FOLDER [--hosts 4] [--first-host 0] [--minutes 1440] [--interval 600]\n"
    "           [--jobs 1] [--file-minutes 1500] [--seed 1] [--faults PER_1000] [--tacc]\n"
    "           [--packed]\n";

#define START (INT64_C(1700006400) * NS_PER_SECOND) /* a midnight */

enum setting {
    HOSTS,
    FIRST_HOST,
    MINUTES,
    INTERVAL,
    JOBS,
    FILE_MINUTES,
    SEED,
    FAULTS,
    TACC,
    PACKED,
    N_SETTINGS
};

struct output {
    const char *root;
    bool packs;
    FILE *file;
    int64_t started;
    struct rec_writer *live;
    struct packed_writer *packed;
    char boot_id[REC_MAX_NAME + 1];
};

static int write_bytes(void *context, const void *data, size_t size)
{
    return fwrite(data, 1, size, context) == size ? 0 : -errno;
}

static int close_file(struct output *output)
{
    int result = output->packed ? packed_writer_finish(output->packed) : 0;
    packed_writer_free(output->packed);
    if (output->file && fclose(output->file) != 0)
        result = -errno;
    rec_writer_free(output->live);
    *output = (struct output){.root = output->root, .packs = output->packs};
    return result;
}

static int open_file(struct output *output, const struct rec_sample *sample)
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path / 2, "%s/%s", output->root, sample->header->host);
    int result = length < PATH_MAX / 2 ? file_make_folders(path, 0777) : -ENAMETOOLONG;
    if (result < 0)
        return result;
    snprintf(path + length, sizeof path / 2, "/%" PRId64 "%s", sample->wall / NS_PER_SECOND,
             output->packs ? REC_PACKED_SUFFIX : REC_LIVE_SUFFIX);
    if (!(output->file = fopen(path, "wbe")))
        return -errno;
    output->started = sample->wall;
    if (output->packs)
        output->packed = packed_writer_new((struct packed_sink){write_bytes, output->file},
                                           (struct rec_facts){0});
    else
        output->live = rec_writer_new();
    return output->live || output->packed ? 0 : -ENOMEM;
}

static int write_sample(struct output *output, const struct rec_sample *sample)
{
    if (output->packed)
        return packed_writer_add(output->packed, sample);
    if (!text_equal(output->boot_id, sample->header->boot_id))
        rec_writer_restart(output->live);
    snprintf(output->boot_id, sizeof output->boot_id, "%s", sample->header->boot_id);
    const void *bytes;
    size_t size;
    int result = rec_writer_encode(output->live, sample, &bytes, &size);
    return result < 0 ? result : write_bytes(output->file, bytes, size);
}

static int write_node(struct node *node, struct output *output, int64_t file_length)
{
    const struct rec_sample *sample;
    int result;
    while ((result = node_next(node, &sample)) > 0) {
        if (output->file && sample->wall - output->started >= file_length)
            result = close_file(output);
        if (result >= 0 && !output->file)
            result = open_file(output, sample);
        if (result < 0 || (result = write_sample(output, sample)) < 0)
            break;
    }
    int closed = close_file(output);
    return result < 0 ? result : closed;
}

static int write_cluster(const char *root, const uint64_t *settings, uint64_t *truths)
{
    struct node_plan plan = {.seed = settings[SEED],
                             .start = START,
                             .interval = (int64_t)settings[INTERVAL] * NS_PER_SECOND,
                             .n_intervals = settings[MINUTES] * 60 / settings[INTERVAL],
                             .n_jobs = settings[JOBS],
                             .like_tacc = settings[TACC],
                             .faults = (unsigned)settings[FAULTS]};
    struct catalog types = {0};
    struct output output = {.root = root, .packs = settings[PACKED]};
    int result = catalog_load(&types, "types", NULL, NULL);
    for (size_t i = 0; !result && i < settings[HOSTS]; i++) {
        struct node *node = node_new(&plan, &types, settings[FIRST_HOST] + i, truths);
        result =
            node ? write_node(node, &output, (int64_t)settings[FILE_MINUTES] * 60 * NS_PER_SECOND)
                 : -ENOMEM;
        node_free(node);
    }
    catalog_free(&types);
    return result;
}

static bool read_settings(int argc, char **argv, uint64_t *settings)
{
    static const struct option options[] = {
        {"hosts", required_argument, NULL, HOSTS},
        {"first-host", required_argument, NULL, FIRST_HOST},
        {"minutes", required_argument, NULL, MINUTES},
        {"interval", required_argument, NULL, INTERVAL},
        {"jobs", required_argument, NULL, JOBS},
        {"file-minutes", required_argument, NULL, FILE_MINUTES},
        {"seed", required_argument, NULL, SEED},
        {"faults", required_argument, NULL, FAULTS},
        {"tacc", no_argument, NULL, TACC},
        {"packed", no_argument, NULL, PACKED},
        {0},
    };
    for (int found; (found = getopt_long(argc, argv, "", options, NULL)) >= 0;)
        if (found >= N_SETTINGS || !text_to_u64(optarg ? optarg : "1", &settings[found]) ||
            settings[found] > 1 << 24)
            return false;
    return optind + 1 == argc && settings[INTERVAL] && settings[JOBS] &&
           settings[JOBS] <= settings[MINUTES] * 60 / settings[INTERVAL];
}

int main(int argc, char **argv)
{
    static const char *const names[N_TRUTHS] = {
        "samples",      "values", "wraps",        "cpu_ticks",      "cycles",
        "instructions", "flops",  "memory_bytes", "ethernet_bytes", "memory_peak"};
    uint64_t truths[N_TRUTHS] = {0};
    uint64_t settings[N_SETTINGS] = {[HOSTS] = 4, [MINUTES] = 1440,      [INTERVAL] = 600,
                                     [JOBS] = 1,  [FILE_MINUTES] = 1500, [SEED] = 1};
    if (!read_settings(argc, argv, settings)) {
        fputs(usage, stderr);
        return 2;
    }
    int result = write_cluster(argv[optind], settings, truths);
    if (result < 0) {
        errno = -result;
        perror(argv[optind]);
        return 1;
    }
    for (size_t i = 0; i < N_TRUTHS; i++)
        printf("%s\"%s\": %" PRIu64, i ? ", " : "{", names[i], truths[i]);
    puts("}");
    return 0;
}
