#include "daemon/calibrate/calibrate.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "daemon/calibrate/counting.h"
#include "daemon/calibrate/workers.h"
#include "daemon/control/client.h"

#define LOOP_TIME (500 * NS_PER_MS)
#define LEAST_CPU_SHARE 0.9
#define TIMEOUT (3 * NS_PER_SECOND)

/* Events that take turns are scaled up. Caches keep a little of the data, and the controllers also
 * serve the kernel and the cache directory. */
static const double tolerances[N_CHECKS] = {0.05, 0.05, 0.15};

static const char *const check_names[N_CHECKS] = {"FLOPs", "Vector FLOPs", "Memory traffic"};

enum {
    MOST_TRIES = 3,
    INEXACT_FACTOR = 8 /* how far off a count may be if its table says that it is not exact */
};

struct check_result {
    size_t n_counted, n_uncounted;
    unsigned error;
    bool is_inexact;
    char why_not[512];
};

struct calibrator {
    struct config config;
    struct spool spool;
    struct sampler *sampler;
    struct workers workers;
    struct counting counting;
    int64_t loop_time;
    struct check_result results[N_CHECKS];
    double peak_flops, peak_bandwidth;
    bool has_hung_source;
};

/* The same config with only some of its sources. */
static void keep_sources(struct config *config, bool counters)
{
    for (size_t i = 0; i < N_SOURCES; i++)
        config->sources[i].enabled &=
            source_classes[i]->finds_jobs ||
            (counters && (i == INDEX_OF_hw_core_source || i == INDEX_OF_imc_source));
}

/* It looks as `jobstatsd status` does without a daemon: in the saved state, and for cgroups. */
static int refuse_jobs(struct calibrator *run, const char *consequence, struct js_error *error)
{
    static struct config config; /* a source that hangs outlasts this call */
    struct sampler *sampler;
    config = run->config;
    keep_sources(&config, false);
    int result =
        sampler_new(&sampler, (struct sampler_setup){&config, &run->spool, true, 0}, error);
    if (result < 0)
        return result;
    source_set_read(&sampler->sources, TIMEOUT, -1);
    for (size_t i = 0; !result && i < sampler->jobs.open.count; i++)
        if (!sampler->jobs.open.items[i].ends)
            result = error_set(error, EBUSY, "job %s is on this node, so %s; drain the node first",
                               sampler->jobs.open.items[i].id, consequence);
    if (sampler_free(sampler, NS_PER_SECOND))
        return result;
    run->has_hung_source = true;
    return error_set(error, ETIMEDOUT, "cannot tell whether this node has jobs");
}

static int run_loop(struct calibrator *run, const struct loop *loop, struct work_done *done,
                    struct count counts[N_CHECKS], struct js_error *error)
{
    if (!counting_start(&run->counting))
        return error_no_memory(error);
    int result = workers_run(&run->workers, loop, run->loop_time, done, error);
    counting_stop(&run->counting, counts);
    return result < 0 ? result
                      : refuse_jobs(run, "calibration has stopped and nothing is recorded", error);
}

static bool applies(enum check check, const struct loop *loop)
{
    return (check == CHECK_TRAFFIC) == (loop->kind == LOOP_MEMORY);
}

static double true_amount(enum check check, const struct loop *loop, struct work_done done)
{
    return check == CHECK_VECTOR_FLOPS && loop->kind == LOOP_SCALAR ? 0 : done.amount;
}

static unsigned error_of(enum check check, const struct loop *loop, struct work_done done,
                         struct count count)
{
    double excess = (count.amount - true_amount(check, loop, done)) / done.amount;
    bool is_estimate = count.bound && !text_equal(count.bound, "upper");
    double least = is_estimate ? 1.0 / INEXACT_FACTOR - 1 : -tolerances[check];
    double most = count.bound ? INEXACT_FACTOR - 1 + tolerances[check] : tolerances[check];
    return excess < least ? COUNTS_TOO_LITTLE : excess > most ? COUNTS_TOO_MUCH : 0;
}

static void judge(struct calibrator *run, enum check check, const struct loop *loop,
                  struct work_done done, struct count count)
{
    struct check_result *result = &run->results[check];
    unsigned error = error_of(check, loop, done, count);
    result->error |= error;
    result->is_inexact |= count.bound != NULL;
    result->n_counted += !count.why_not;
    if (count.why_not && !result->n_uncounted++)
        text_printable(result->why_not, sizeof result->why_not, count.why_not);
    if (check == CHECK_VECTOR_FLOPS && !error)
        return;
    printf("%s%s\t%s\t%" PRIu64 "\t%.3f\t%.0f\t%.0f\t%s\n", loop->name,
           check == CHECK_VECTOR_FLOPS ? "_vector_part" : "", check == CHECK_TRAFFIC ? "B" : "FLOP",
           (uint64_t)done.rate, (double)done.cpu_time / NS_PER_SECOND,
           true_amount(check, loop, done), count.amount,
           count.why_not ? "not counted"
           : error       ? "mismatch"
           : count.bound ? "inexact"
                         : "ok");
}

/* Only a mismatch that repeats is the table's. */
static int measure(struct calibrator *run, const struct loop *loop, struct js_error *error)
{
    struct work_done done;
    struct count counts[N_CHECKS];
    double best_rate = 0;
    bool is_wrong = true;
    for (int tries = 0; is_wrong && tries < MOST_TRIES; tries++) {
        int result = run_loop(run, loop, &done, counts, error);
        if (result < 0)
            return result;
        done.rate = best_rate = MAX(best_rate, done.rate);
        is_wrong = false;
        for (enum check check = 0; check < N_CHECKS; check++)
            is_wrong |= applies(check, loop) && error_of(check, loop, done, counts[check]);
    }
    for (enum check check = 0; check < N_CHECKS; check++)
        if (applies(check, loop))
            judge(run, check, loop, done, counts[check]);
    if (loop->kind == LOOP_MEMORY)
        run->peak_bandwidth = MAX(run->peak_bandwidth, best_rate);
    else if (loop->is_double)
        run->peak_flops = MAX(run->peak_flops, best_rate);
    return 0;
}

static int measure_all(struct calibrator *run, struct js_error *error)
{
    struct loop loops[MOST_LOOPS];
    struct work_done done;
    struct count counts[N_CHECKS];
    size_t n_loops = loops_list(loops);
    int result = 0;
    /* Until a page is written, to read it moves nothing. */
    while (!result && !workers_have_memory(&run->workers))
        result = run_loop(run, &loops[n_loops - 1], &done, counts, error);
    for (size_t i = 0; !result && i < n_loops; i++)
        result = measure(run, &loops[i], error);
    return result;
}

static void print_conclusion(const struct check_result *result, enum check check)
{
    if (result->error)
        printf("%s: the counters do not match the work that was done. Jobs' figures will be marked "
               "until the table in schemas/%s is corrected.\n",
               check_names[check], check == CHECK_TRAFFIC ? "imc" : "events");
    else if (check == CHECK_VECTOR_FLOPS)
        return;
    else if (result->n_uncounted)
        printf("%s: not checked, since %s.\n", check_names[check], result->why_not);
    else if (!result->n_counted)
        printf("%s: not checked, since there are no loops for this kind of CPU.\n",
               check_names[check]);
    else if (result->is_inexact)
        printf("%s: this CPU's events are not exact. The ratios show how far off they are.\n",
               check_names[check]);
    else
        printf("%s: the counters match the work that was done.\n", check_names[check]);
}

/* Peaks that are too low would make every later job's share of them too high. */
static void conclude_peaks(struct calibrator *run)
{
    struct calibration *calibration = &run->sampler->calibration;
    const struct workers *workers = &run->workers;
    if (run->peak_flops > 0)
        printf("peak_flops\tFLOP\t%" PRIu64 "\t\t\t\t\n", (uint64_t)run->peak_flops);
    printf("peak_bandwidth\tB\t%" PRIu64 "\t\t\t\t\n", (uint64_t)run->peak_bandwidth);
    double share = (double)workers->cpu_time / (double)workers->elapsed / (double)workers->count;
    if (share < LEAST_CPU_SHARE) {
        printf("The loops had only %.0f%% of the CPUs' time, so these peaks are not recorded. "
               "Calibrate again when nothing else is running.\n",
               100 * share);
        return;
    }
    calibration->peak_flops = (uint64_t)run->peak_flops;
    calibration->core_flops = (uint64_t)(run->peak_flops / workers->n_cores);
    calibration->peak_bandwidth = (uint64_t)run->peak_bandwidth;
}

/* What could not be measured leaves the last outcome standing. */
static int conclude(struct calibrator *run, struct js_error *error)
{
    struct calibration *calibration = &run->sampler->calibration;
    conclude_peaks(run);
    for (enum check check = 0; check < N_CHECKS; check++) {
        const struct check_result *result = &run->results[check];
        if (result->error || (result->n_counted && !result->n_uncounted))
            calibration->checks[check] = (struct checked_table){
                calibration_digest(&run->sampler->sources, check), result->error};
        print_conclusion(result, check);
    }
    return calibration_save(calibration, error);
}

static int prepare(struct calibrator *run, const struct config_options *options,
                   struct js_error *error)
{
    int result = config_load(&run->config, options, error);
    if (result < 0 || (result = spool_open(&run->spool, &run->config, true, error)) < 0)
        return result;
    if (faccessat(run->spool.folder, ".", W_OK, AT_EACCESS) < 0)
        return error_set(error, EACCES, "cannot write to %s; run this as root", run->spool.path);
    if ((result = refuse_jobs(run, "it was not calibrated", error)) < 0)
        return result;
    keep_sources(&run->config, true);
    result = sampler_new(&run->sampler, (struct sampler_setup){&run->config, &run->spool, false, 0},
                         error);
    if (result < 0)
        return result;
    if (!source_is_live(&run->sampler->sources.runners->source))
        return error_set(error, EINVAL, "only the machine itself can be calibrated, not a `root`");
    result = workers_new(&run->workers, run->config.root, error);
    run->counting = (struct counting){&run->sampler->sources, .n_cpus = run->workers.count};
    return result;
}

int calibrate_run(const struct config_options *options, int64_t loop_time)
{
    struct calibrator run = {.spool = SPOOL_CLOSED, .loop_time = loop_time ? loop_time : LOOP_TIME};
    struct js_error error;
    log_to(NULL);
    int result = prepare(&run, options, &error);
    if (!result && !(result = measure_all(&run, &error)))
        result = conclude(&run, &error);
    log_to(stderr);
    if (result < 0)
        log_line("%s", error.message);
    fflush(stdout);
    if (run.has_hung_source || (run.sampler && !sampler_free(run.sampler, NS_PER_SECOND)))
        _exit(1);
    counting_free(&run.counting);
    workers_free(&run.workers);
    spool_close(&run.spool);
    config_free(&run.config);

    /* The daemon reads the outcome whenever it starts a file. */
    struct request rotate = {VERB_ROTATE, clock_steady(), "", "", .text = ""};
    int status = result < 0 ? 1 : client_run(options, &rotate);
    for (enum check check = 0; check < N_CHECKS; check++)
        status |= run.results[check].error != 0;
    return status;
}
