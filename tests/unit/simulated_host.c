#include "tests/unit/simulated_host.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "record/writer.h"
#include "tests/unit/harness.h"

struct crowd {
    size_t first[N_SIDE_JOBS], last[N_SIDE_JOBS]; /* samples */
    struct rec_job jobs[N_SIDE_JOBS + 2];
    struct rec_mark marks[N_SIDE_JOBS + 3];
};

static void add_side_jobs(struct crowd *crowd, size_t row, struct rec_sample *sample)
{
    static const struct rec_fact cpus[N_SIDE_JOBS] = {{"cpus", "1"}, {"cpus", "2"}, {"cpus", "3"},
                                                      {"cpus", "4"}, {"cpus", "5"}, {"cpus", "6"}};
    memcpy(crowd->jobs, sample->jobs, sample->n_jobs * sizeof *sample->jobs);
    memcpy(crowd->marks, sample->marks, sample->n_marks * sizeof *sample->marks);
    sample->jobs = crowd->jobs;
    sample->marks = crowd->marks;
    for (size_t i = 0; i < N_SIDE_JOBS; i++) {
        if (row >= crowd->first[i] && row <= crowd->last[i])
            crowd->jobs[sample->n_jobs++] = (struct rec_job){cpus[i].value, {&cpus[i], 1}};
        if (row == crowd->first[i] || row == crowd->last[i])
            crowd->marks[sample->n_marks++] = (struct rec_mark){
                row == crowd->first[i] ? REC_MARK_BEGIN : REC_MARK_END, cpus[i].value, ""};
    }
}

struct simulated_host simulate_host(uint64_t seed, size_t number, size_t n_intervals,
                                    unsigned faults)
{
    struct node_plan plan = {
        seed,  INT64_C(1700006400) * NS_PER_SECOND, 30 * NS_PER_SECOND, n_intervals, 1, false,
        faults};
    struct catalog types = {0};
    struct crowd crowd;
    struct simulated_host host = {0};
    uint64_t truths[N_TRUTHS] = {0};
    for (size_t i = 0; i < N_SIDE_JOBS; i++) {
        crowd.first[i] = test_random(&seed) % (n_intervals * 3 / 4);
        crowd.last[i] =
            crowd.first[i] + 1 + test_random(&seed) % (n_intervals - crowd.first[i]) * (i % 3) / 2;
    }
    REQUIRE(catalog_load(&types, "types", NULL, NULL) == 0);
    struct node *node = node_new(&plan, &types, number, truths);
    struct rec_writer *writer = rec_writer_new();
    char boot[REC_MAX_NAME + 1] = "";
    REQUIRE(node && writer);
    for (const struct rec_sample *own; node_next(node, &own) > 0; host.n_samples++) {
        struct rec_sample sample = *own;
        const void *bytes;
        size_t size;
        add_side_jobs(&crowd, host.n_samples, &sample);
        if (!text_equal(boot, sample.header->boot_id))
            rec_writer_restart(writer);
        snprintf(boot, sizeof boot, "%s", sample.header->boot_id);
        REQUIRE(rec_writer_encode(writer, &sample, &bytes, &size) == 0);
        REQUIRE(bytes_reserve(&host.file, host.file.size + size) == 0);
        memcpy(host.file.data + host.file.size, bytes, size);
        host.file.size += size;
    }
    rec_writer_free(writer);
    node_free(node);
    catalog_free(&types);
    return host;
}

const char *write_part(const char *folder, size_t number, const char *name,
                       const struct bytes *file, size_t from, size_t to)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/n%zu", folder, number);
    REQUIRE(file_make_folders(path, 0700) == 0);
    snprintf(path, sizeof path, "%s/n%zu/%s", folder, number, name);
    FILE *out = fopen(path, "wbe");
    REQUIRE(out && fwrite(file->data + from, 1, to - from, out) == to - from && fclose(out) == 0);
    return path;
}
