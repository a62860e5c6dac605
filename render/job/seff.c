/* A job in the lines of Slurm's seff, for the people and scripts that know them. */
#include <grp.h>
#include <inttypes.h>
#include <math.h>
#include <pwd.h>

#include "base/error.h"
#include "base/text.h"
#include "render/format/spell.h"
#include "render/job/array.h"

#define UNKNOWN "unknown"

static struct spelt spell_clock(double seconds)
{
    struct spelt spelt;
    if (!(seconds >= 0 && seconds < 1e18))
        return spell(UNKNOWN);
    int64_t whole = llround(seconds);
    char days[32] = "";
    if (whole >= 86400)
        snprintf(days, sizeof days, "%" PRId64 "-", whole / 86400);
    return spell("%s%02d:%02d:%02d", days, (int)(whole / 3600 % 24), (int)(whole / 60 % 60),
                 (int)(whole % 60));
}

static struct spelt spell_size(double bytes)
{
    struct spelt spelt;
    const char *prefix = bytes == 0 ? "M" : "KMGTPE";
    double size = bytes / 1024;
    for (; size >= 1024 && prefix[1]; prefix++)
        size /= 1024;
    return isfinite(size) ? spell("%.2f %cB", size, *prefix) : spell(UNKNOWN);
}

static struct spelt spell_known(double number, int decimals, const char *unit)
{
    struct spelt spelt;
    return isfinite(number) ? spell("%.*f%s", decimals, number, unit) : spell(UNKNOWN);
}

static void write_text(FILE *out, const char *before, const char *text, const char *after)
{
    fputs(before, out);
    print_safely(out, text ? text : UNKNOWN);
    fputs(after, out);
}

/* A job's own group is not recorded, so this is its owner's. */
static void write_owner(FILE *out, const char *name)
{
    struct passwd user, *has_user = NULL;
    struct group group, *has_group = NULL;
    char room[1 << 16];
    if (name && getpwnam_r(name, &user, room, sizeof room, &has_user) == 0 && has_user)
        getgrgid_r(user.pw_gid, &group, room, sizeof room, &has_group);
    write_text(out, "User/Group: ", name, "/");
    write_text(out, "", has_group ? group.gr_name : NULL, "\n");
}

/* The nodes' peaks, added up; NaN unless all are known. */
static double memory_used(const struct js_run *run, const struct js_summary *summary)
{
    size_t n_hosts = js_run_get_info(run)->n_hosts, peak = job_metric_index(summary, "memory_peak");
    double sum = n_hosts && n_hosts >= js_summary_quality(summary)->n_nodes ? 0 : NAN;
    for (size_t i = 0; i < n_hosts; i++)
        sum += js_summary_host_value(summary, peak, i);
    return sum;
}

static double count_or(const struct js_run *run, const char *fact, double seen)
{
    uint64_t count;
    return fact_count(run, fact, &count) && count ? (double)count : seen > 0 ? seen : NAN;
}

static void write_use(FILE *out, const struct js_run *run, const struct js_summary *summary,
                      double nodes, double cores)
{
    const struct js_quality *quality = js_summary_quality(summary);
    double elapsed = job_seconds(run, summary), usage = job_metric(summary, "cpu_usage")->value;
    double used = memory_used(run, summary);
    double held = count_or(run, "memory_request", nodes == 1 ? (double)quality->memory_held : 0);
    fprintf(out, "CPU Utilized: %s\n", spell_clock(usage * cores * elapsed).text);
    fprintf(out, "CPU Efficiency: %s of %s core-walltime\n", spell_known(100 * usage, 2, "%").text,
            spell_clock(cores * elapsed).text);
    fprintf(out, "Job Wall-clock time: %s\n", spell_clock(elapsed).text);
    fprintf(out, "Memory Utilized: %s\n", spell_size(used).text);
    fprintf(out, "Memory Efficiency: %s of %s (%s/node)\n",
            spell_known(100 * used / held, 2, "%").text, spell_size(held).text,
            spell_size(held / nodes).text);
}

static void write_lines(FILE *out, const struct js_run *run, const struct js_summary *summary)
{
    const struct js_run_info *info = js_run_get_info(run);
    const struct js_quality *quality = js_summary_quality(summary);
    const char *raw_id = js_run_fact(run, "raw_id"), *code = js_run_fact(run, "exit_code");
    const char *state = js_run_fact(run, "state");
    state = state ? state : info->running ? "RUNNING" : UNKNOWN;
    bool is_pending = text_equal(state, "PENDING"), is_running = text_equal(state, "RUNNING");
    double nodes = count_or(run, "nodes", (double)quality->n_nodes);
    double cores = count_or(run, "cores", (double)quality->n_cores);

    write_text(out, "Job ID: ", raw_id ? raw_id : info->job, "\n");
    if (job_is_task(run))
        write_text(out, "Array Job ID: ", info->job, "\n");
    write_text(out, "Cluster: ", info->cluster, "\n");
    write_owner(out, js_run_fact(run, "user"));
    write_text(out, "State: ", state, "");
    int n_digits = code ? (int)strspn(code, "0123456789") : 0;
    if (is_pending || is_running)
        fputc('\n', out);
    else if (n_digits)
        fprintf(out, " (exit code %.*s)\n", n_digits, code);
    else
        fputs(" (exit code " UNKNOWN ")\n", out);
    if (cores == 1)
        fputs("Cores: 1\n", out);
    else
        fprintf(out, "Nodes: %s\nCores per node: %s\n", spell_known(nodes, 0, "").text,
                spell_known(floor(cores / nodes), 0, "").text);
    if (is_pending)
        fputs("Efficiency not available for jobs in the PENDING state.\n", out);
    else
        write_use(out, run, summary, nodes, cores);
    if (is_running)
        fputs("WARNING: Efficiency statistics may be misleading for RUNNING jobs.\n", out);
}

int job_write_seff(FILE *out, struct js_run *run, const struct report_options *options,
                   const struct messages *messages, struct js_error *error)
{
    struct js_summary *summary;
    int result = job_summarize_alone(run, "seff", &summary, messages, error);
    if (result < 0)
        return result;
    fputs(options->follows_another ? "\n" : "", out);
    write_lines(out, run, summary);
    js_summary_free(summary);
    return 0;
}
