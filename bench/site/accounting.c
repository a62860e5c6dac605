#include "bench/site/accounting.h"

#include <stdlib.h>
#include <time.h>

#include "bench/site/files.h"
#include "record/record.h"

static FILE *open_table(const char *mode, const char *name)
{
    FILE *file = files_open(mode, "accounting/%s.txt", name);
    if (!ftell(file))
        fputs("JobID|JobIDRaw|Cluster|User|Account|JobName|State|Partition|ExitCode|Submit|Start|"
              "End|Elapsed|Timelimit|NNodes|AllocCPUS|ReqMem|AllocTRES|NodeList\n",
              file);
    return file;
}

static void print_duration(FILE *file, long seconds)
{
    if (seconds >= 86400)
        fprintf(file, "%ld-", seconds / 86400);
    fprintf(file, "%02ld:%02ld:%02ld|", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60);
}

static void print_row(FILE *file, const struct plan *plan, const struct schedule *schedule,
                      const struct job *job, int64_t now)
{
    struct job_labels labels = schedule_labels(job);
    bool runs = job->end >= now, failed = job->fails && !runs;
    long start = job->start / NS_PER_SECOND, end = job->end / NS_PER_SECOND;
    fprintf(file, "%s|%s|%s|%s|%s|%s|%s|%s|%d:0|%ld|%ld|", labels.id.text, labels.raw_id.text,
            plan->cluster, labels.user.text, labels.account.text, labels.name.text,
            runs         ? "RUNNING"
            : job->state ? job->state
            : failed     ? "FAILED"
                         : "COMPLETED",
            labels.partition, failed, start - job->id % 600, start);
    if (runs)
        fputs("Unknown|", file);
    else
        fprintf(file, "%ld|", end);
    print_duration(file, (runs ? now / NS_PER_SECOND : end) - start);
    print_duration(file,
                   job->time_limit ? job->time_limit : ((end - start) * 5 / 4 / 300 + 1) * 300);
    unsigned cpus = job->n_hosts * job->n_cpus, megabytes = cpus * (MEMORY_PER_CPU >> 20);
    fprintf(file, "%u|%u|%uM|cpu=%u,mem=%uM,node=%u", job->n_hosts, cpus, megabytes, cpus,
            megabytes, job->n_hosts);
    if (job->n_gpus)
        fprintf(file, ",gres/gpu=%u", job->n_hosts * job->n_gpus);
    fputc('|', file);
    for (size_t i = 0; i < job->n_hosts; i++) {
        struct label name =
            schedule_host_name(plan, schedule->job_hosts.items[job->first_host + i]);
        if (job->n_hosts == 1)
            fputs(name.text, file);
        else
            fprintf(file, "%s%s", i ? "," : job->n_gpus ? "g[" : "n[", name.text + 1);
    }
    fputs(job->n_hosts > 1 ? "]\n" : "\n", file);
}

static int first_end_first(const void *left, const void *right)
{
    const struct job *a = left, *b = right;
    return a->end != b->end ? ORDER(a->end, b->end) : ORDER(a->id, b->id);
}

void accounting_write(const struct plan *plan, const struct schedule *schedule, int64_t since,
                      int64_t until)
{
    ARRAY(struct job) ended = {0};
    FILE *running = plan->running ? open_table("we", "running") : NULL;
    for (size_t i = 0; i < schedule->jobs.count; i++) {
        const struct job *job = &schedule->jobs.items[i];
        if (job->end >= since && job->end < until)
            need(ARRAY_PUSH(ended, *job), "memory");
        else if (running && job->start < until && job->end >= until)
            print_row(running, plan, schedule, job, until);
    }
    if (running)
        files_close(running);
    ARRAY_SORT(ended, first_end_first);
    for (size_t i = 0; i < ended.count;) {
        int64_t day = ended.items[i].end / NS_PER_DAY;
        char name[16];
        strftime(name, sizeof name, "%F", gmtime_r(&(time_t){day * 86400}, &(struct tm){0}));
        FILE *file = open_table("ae", name);
        for (; i < ended.count && ended.items[i].end / NS_PER_DAY == day; i++)
            print_row(file, plan, schedule, &ended.items[i], until);
        files_close(file);
    }
    free(ended.items);
}
