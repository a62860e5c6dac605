/* Writes a simulated site, or lets one go on to a later time. See README.md. */
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "bench/site/accounting.h"
#include "bench/site/files.h"
#include "bench/site/host.h"
#include "bench/site/shipping.h"
#include "bench/site/speed.h"
#include "bench/site/workloads.h"
#include "record/frame.h"
#include "record/writer.h"

static const char usage[] =
    "usage: helper-site FOLDER --seconds N [--start 1700006400] [--seed 1] [--cluster sim]\n"
    "           [--hosts 4] [--cpus 128] [--job-seconds 14400] [--widest 4] [--alike]\n"
    "           [--shared-hosts 0] [--shared-cpus 256] [--shared-job-seconds 2200]\n"
    "           [--users 50] [--interval 30] [--round 120] [--rotate-size 67108864]\n"
    "           [--live | --packed] [--running] [--tiny] [--describe]\n"
    "           [--noise 0] [--slow-hosts 0] [--slow-percent 10] [--slow-in 3] [--slow-since 0]\n"
    "           [--slow-until 0] [--older-every 0] [--first-works]\n"
    "           [--varied [--gpu-hosts 0] [--silent-since 0]]\n"
    "       helper-site FOLDER --seconds N      (lets it go on for N more)\n";

struct site {
    struct plan plan;
    uint64_t end; /* it has the samples before this second */
};

struct period {
    int64_t since, until;
};

/* The writer cannot be saved, but it starts afresh with each header. So the host's state is saved
 * as it was at the last header, and the samples since then are taken again and thrown away. */
static void write_samples(struct simulated_host *host, struct shipping *shipping, FILE *truth,
                          struct period period, void *at_header)
{
    size_t state_size, size, count = 0;
    const void *state = simulated_host_state(host, &state_size), *bytes;
    struct rec_writer *writer = NULL;
    memcpy(at_header, state, state_size);
    for (int64_t time; (time = simulated_host_next_time(host)) < period.until; count++) {
        bool is_new = time >= period.since;
        if ((is_new && shipping_prepare(shipping, time)) || count % SAMPLES_PER_HEADER == 0) {
            memcpy(at_header, state, state_size);
            rec_writer_free(writer);
            need((writer = rec_writer_new()), "memory");
            count = 0;
        }
        const struct rec_sample *sample = simulated_host_sample(host, is_new ? truth : NULL);
        errno = -rec_writer_encode(writer, sample, &bytes, &size);
        need(!errno, "encoding");
        if (is_new)
            shipping_append(shipping, bytes, size);
    }
    rec_writer_free(writer);
}

static void write_host(const struct plan *plan, struct simulated_host *host, const char *name,
                       struct period period)
{
    size_t size;
    void *state = simulated_host_state(host, &size), *at_header = malloc(size);
    need(at_header, "memory");
    FILE *saved = files_open("re", "state/%s", name);
    FILE *truth = files_open("ae", "truth/%s.csv", name);
    struct shipping *shipping = shipping_new(plan, name, saved);
    if (saved) {
        files_read(saved, state, size);
        files_close(saved);
    } else {
        fputs(TRUTH_COLUMNS, truth);
    }
    write_samples(host, shipping, truth, period, at_header);
    saved = files_open("we", "state/%s", name);
    shipping_finish(shipping, saved);
    files_write(saved, at_header, size);
    files_close(saved);
    files_close(truth);
    free(at_header);
}

static void write_site(const struct plan *plan, struct period period)
{
    struct catalog types = {0};
    errno = -catalog_load(&types, "types", NULL, NULL);
    need(!errno, "the catalog of types");
    struct schedule schedule = schedule_make(plan, period.until);
    for (size_t i = 0; i < schedule.n_hosts; i++) {
        struct simulated_host *host = simulated_host_new(plan, &schedule, &types, i);
        int64_t end = workload_host_end(plan, i);
        write_host(plan, host, schedule_host_name(plan, i).text,
                   (struct period){period.since, end < period.until ? end : period.until});
        simulated_host_free(host);
    }
    accounting_write(plan, &schedule, period.since, period.until);
    schedule_free(&schedule);
    catalog_free(&types);
}

/* An option's value is the offset of its member, plus a number that no letter has. */
#define OPTION(name, member, argument)                            \
    {                                                             \
        name, argument, NULL, 256 + offsetof(struct plan, member) \
    }

static bool read_options(int argc, char **argv, struct plan *plan, uint64_t *seconds)
{
    static const struct option options[] = {
        {"seconds", required_argument, NULL, 's'},
        {"cluster", required_argument, NULL, 'c'},
        OPTION("seed", seed, required_argument),
        OPTION("start", start, required_argument),
        OPTION("interval", interval, required_argument),
        OPTION("round", round, required_argument),
        OPTION("rotate-size", rotate_size, required_argument),
        OPTION("hosts", hosts, required_argument),
        OPTION("cpus", cpus, required_argument),
        OPTION("job-seconds", job_seconds, required_argument),
        OPTION("widest", widest, required_argument),
        OPTION("alike", alike, no_argument),
        OPTION("shared-hosts", shared_hosts, required_argument),
        OPTION("shared-cpus", shared_cpus, required_argument),
        OPTION("shared-job-seconds", shared_job_seconds, required_argument),
        OPTION("users", users, required_argument),
        OPTION("noise", noise, required_argument),
        OPTION("slow-hosts", slow_hosts, required_argument),
        OPTION("slow-percent", slow_percent, required_argument),
        OPTION("slow-in", slow_in, required_argument),
        OPTION("slow-since", slow_since, required_argument),
        OPTION("slow-until", slow_until, required_argument),
        OPTION("older-every", older_every, required_argument),
        OPTION("first-works", first_works, no_argument),
        OPTION("describe", describe, no_argument),
        OPTION("varied", varied, no_argument),
        OPTION("gpu-hosts", gpu_hosts, required_argument),
        OPTION("silent-since", silent_since, required_argument),
        OPTION("tiny", tiny, no_argument),
        OPTION("running", running, no_argument),
        OPTION("live", live, no_argument),
        OPTION("packed", packed, no_argument),
        {0},
    };
    for (int found; (found = getopt_long(argc, argv, "", options, NULL)) >= 0;) {
        uint64_t value = 1;
        if (found == 'c' && optarg)
            strncpy(plan->cluster, optarg, sizeof plan->cluster - 1);
        else if (found == '?' || (optarg && !text_to_u64(optarg, &value)) || value > INT32_MAX)
            return false;
        else
            memcpy(found == 's' ? (char *)seconds : (char *)plan + found - 256, &value,
                   sizeof value);
    }
    return optind == argc && *seconds && plan->start && plan->interval && plan->round &&
           plan->widest && plan->users && plan->hosts + plan->shared_hosts &&
           plan->cpus - 1 < MOST_CPUS && plan->shared_cpus - 1 < MOST_CPUS &&
           plan->slow_percent < 100 && plan->gpu_hosts <= (plan->varied ? plan->hosts : 0) &&
           (!plan->silent_since || (plan->varied && plan->hosts - plan->gpu_hosts > 3)) &&
           !(plan->live && plan->packed);
}

int main(int argc, char **argv)
{
    struct site site = {.plan = {.seed = 1,
                                 .start = 1700006400, /* a midnight */
                                 .interval = 30,
                                 .round = 120,
                                 .rotate_size = 64 << 20,
                                 .hosts = 4,
                                 .cpus = 128,
                                 .job_seconds = 14400,
                                 .widest = 4,
                                 .shared_cpus = 256,
                                 .shared_job_seconds = 2200,
                                 .users = 50,
                                 .slow_percent = 10,
                                 .slow_in = SLOW_CLOCK | SLOW_TASKS,
                                 .cluster = "sim"}};
    bool has_folder = argc > 1 && argv[1][0] != '-';
    FILE *saved = has_folder ? files_open("re", "%s/state/site", argv[1]) : NULL;
    if (saved) {
        files_read(saved, &site, sizeof site);
        files_close(saved);
    }
    struct plan plan = site.plan;
    uint64_t seconds = 0;
    if (!has_folder || !read_options(argc - 1, argv + 1, &plan, &seconds) ||
        (site.end && memcmp(&plan, &site.plan, sizeof plan) != 0)) {
        fputs(usage, stderr);
        return 2;
    }
    need(file_make_folders(argv[1], 0777) == 0 && chdir(argv[1]) == 0, argv[1]);
    uint64_t since = site.end ? site.end : plan.start;
    site = (struct site){plan, (since + seconds + plan.round - 1) / plan.round * plan.round};
    write_site(&plan,
               (struct period){(int64_t)since * NS_PER_SECOND, (int64_t)site.end * NS_PER_SECOND});
    saved = files_open("we", "state/site");
    files_write(saved, &site, sizeof site);
    files_close(saved);
    printf("{\"start\": %" PRIu64 ", \"end\": %" PRIu64 "}\n", plan.start, site.end);
    return 0;
}
