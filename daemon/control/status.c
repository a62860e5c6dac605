#include "daemon/control/status.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

enum {
    MOST_JOBS_LISTED = 200
};

static const char *state_name(const struct runner *runner)
{
    static const char *const names[] = {
        [RUNNER_OFF] = "off",       [RUNNER_STARTING] = "starting", [RUNNER_OK] = "ok",
        [RUNNER_ABSENT] = "absent", [RUNNER_FAILING] = "failing",   [RUNNER_HUNG] = "hung"};
    bool misses_jobs = runner->source.class->finds_jobs && *runner->warning;
    return runner->state == RUNNER_OK && misses_jobs ? "partial" : names[runner->state];
}

static double seconds(int64_t time)
{
    return (double)time / NS_PER_SECOND;
}

static void print_text(FILE *out, const char *before, const char *text, const char *after)
{
    char safe[PATH_MAX];
    fprintf(out, "%s%s%s", before, text_printable(safe, sizeof safe, text), after);
}

static void print_daemon(FILE *out, struct sampler *sampler)
{
    if (sampler->sources.shared.one_shot) {
        fputs("daemon    not running; the sources were tried just now\n", out);
        return;
    }
    self_read(&sampler->self, &sampler->losses);
    fprintf(out, "daemon    running, pid %d, for %.0f s; %.3f s of CPU, %.1f MiB\n", (int)getpid(),
            seconds(clock_wall() - sampler->started), (double)sampler->self.cpu_time / 1e6,
            (double)sampler->self.resident / (1 << 20));
}

static void print_samples(FILE *out, const struct sampler *sampler)
{
    const struct spool *spool = sampler->spool;
    print_text(out, "config    ", sampler->config->file ? sampler->config->file : "none", "\n");
    print_text(out, "spool     ", spool->path, "");
    if (spool->file >= 0)
        fprintf(out, ", writing %" PRId64 REC_LIVE_SUFFIX "; %.1f MiB in all", spool->start,
                (double)spool->total / (1 << 20));
    fprintf(out, "\nsamples   every %g s", seconds(sampler->config->interval));
    if (sampler->last_sample)
        fprintf(out, ", the last %.1f s ago", seconds(clock_wall() - sampler->last_sample));
    fprintf(out, "; %" PRIu64 " missed, %" PRIu64 " lost\n", sampler->losses.missed,
            sampler->losses.lost);
    if (*sampler->last_error)
        print_text(out, "losing    ", sampler->last_error, "\n");
}

static void print_jobs(FILE *out, const struct jobs *jobs)
{
    fputs(jobs->open.count ? "jobs     " : "jobs      none", out);
    for (size_t i = 0; i < jobs->open.count && i < MOST_JOBS_LISTED; i++)
        fprintf(out, " %s", jobs->open.items[i].id);
    if (jobs->open.count > MOST_JOBS_LISTED)
        fprintf(out, " and %zu more", jobs->open.count - MOST_JOBS_LISTED);
    fputc('\n', out);
}

static void print_source(FILE *out, const struct runner *runner)
{
    fprintf(out, "%-12s %-8s %8" PRIu64, runner->source.class->name, state_name(runner),
            runner->reads);
    if (runner->reads)
        fprintf(out, " %7.0f us", (double)runner->cost / 1e3 / (double)runner->reads);
    else
        fprintf(out, " %10s", "-");
    fprintf(out, " %6" PRIu64 " %6" PRIu64, runner->failures, runner->late);
    if (runner->error_time)
        print_text(out, "  ", runner->error, "");
    if (runner->error_time && runner->state == RUNNER_OK)
        fprintf(out, " (%.0f s ago)", seconds(clock_steady() - runner->error_time));
    if (*runner->warning)
        print_text(out, runner->error_time ? "; " : "  ", runner->warning, "");
    fputc('\n', out);
}

void status_print(FILE *out, struct sampler *sampler)
{
    print_daemon(out, sampler);
    print_samples(out, sampler);
    calibration_print(out, &sampler->calibration, &sampler->sources);
    print_jobs(out, &sampler->jobs);
    fprintf(out, "\n%-12s %-8s %8s %10s %6s %6s  %s\n", "SOURCE", "STATE", "READS", "MEAN COST",
            "FAILED", "LATE", "LAST ERROR");
    for (size_t i = 0; i < N_SOURCES; i++)
        if (sampler->sources.runners[i].enabled)
            print_source(out, &sampler->sources.runners[i]);
}
