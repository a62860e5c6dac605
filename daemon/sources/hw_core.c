/* Hardware counters of each CPU, or under `jobstats run` of the command's processes. */
#include <stdio.h>
#include <stdlib.h>

#include "base/cpulist.h"
#include "base/text.h"
#include "daemon/perf/counter.h"
#include "daemon/perf/plan.h"
#include "daemon/perf/pmu.h"
#include "daemon/sources/sources.h"

#define COMMAND_DEVICE "command"

/* A CPU, or the command. */
struct cpu_counters {
    struct perf_counter *counters; /* one for each group; NULL while it is not counted */
    bool refused;                  /* the kernel would not open them: wait for a rescan */
};

struct hw_core {
    struct plan plan;
    struct layout layout;
    struct layout first_layout;
    struct rec_rows *table;
    ARRAY(struct cpu_counters) cpus; /* by CPU number */
    struct source_file *online;
    bool is_fresh;      /* all counters are new, and one mark says so */
    int starved_cpu;    /* one on which a group does not get to run, or -1 */
    int repacked_cpu;   /* the one whose lack of counters the layout was made for, or -1 */
    bool noted_starved; /* since a group last began to starve */
};

static struct perf_target target_of(const struct hw_core *hw, struct source *source, int cpu)
{
    pid_t pid = source_command_pid(source);
    return (struct perf_target){.cpu = pid ? -1 : cpu, .pid = pid, .user_only = hw->plan.user_only};
}

static void close_cpu(const struct hw_core *hw, struct cpu_counters *counted)
{
    for (size_t group = 0; counted->counters && group < hw->layout.n_groups; group++)
        perf_group_close(&counted->counters[group].group);
    free(counted->counters);
    counted->counters = NULL;
}

static void close_cpus(struct hw_core *hw)
{
    for (size_t i = 0; i < hw->cpus.capacity; i++)
        close_cpu(hw, &hw->cpus.items[i]);
}

static int open_cpu(struct hw_core *hw, struct cpu_counters *counted, struct perf_target target)
{
    counted->counters = calloc(hw->layout.n_groups, sizeof *counted->counters);
    int result = counted->counters ? 0 : -ENOMEM;
    for (size_t group = 0; result == 0 && group < hw->layout.n_groups; group++) {
        struct perf_code codes[PLAN_MAX_EVENTS];
        size_t count = plan_group(&hw->plan, &hw->layout, group, codes);
        result = perf_counter_open(&counted->counters[group], codes, count, target);
    }
    if (result < 0)
        close_cpu(hw, counted);
    return result;
}

static int read_cpu(struct hw_core *hw, struct cpu_counters *counted, bool paused,
                    struct rec_row row)
{
    size_t key = 0;
    for (size_t group = 0; group < hw->layout.n_groups; group++) {
        struct perf_counts counts;
        int result = perf_counter_read(&counted->counters[group], paused, &counts);
        if (result < 0) {
            memset(row.present, 0, key);
            close_cpu(hw, counted);
            return result;
        }
        for (size_t i = 0; i < counts.count; i++)
            rec_row_set(row, key++, counts.values[i]);
        rec_row_set(row, key++, counts.enabled);
        rec_row_set(row, key++, counts.running);
    }
    return 0;
}

static int adopt_layout(struct hw_core *hw, struct source *source, const struct layout *layout)
{
    close_cpus(hw);
    struct arena scratch = {0};
    const struct rec_type *type =
        plan_type(&hw->plan, layout, catalog_type(source_catalog(source), "hw_core"), &scratch);
    struct rec_rows *old = hw->table;
    if (old)
        source_table_drop(source, old);
    hw->table = type ? source_table_of(source, type) : NULL;
    arena_free(&scratch);
    hw->layout = *layout;
    hw->is_fresh = true;
    return hw->table ? 0 : source_no_memory(source);
}

static bool is_worse(const struct layout *layout, const struct layout *other)
{
    for (size_t i = 0; i < PLAN_MAX_EVENTS; i++)
        if (layout->group_of[i] < 0 && other->group_of[i] >= 0)
            return true;
    return layout->n_groups > other->n_groups;
}

/* When others take some counters for good, a full group never runs again, though smaller ones
 * would. The layout is tried anew at each sample until it is back to the best. */
static int repack(struct hw_core *hw, struct source *source)
{
    int cpu = hw->starved_cpu >= 0 ? hw->starved_cpu : hw->repacked_cpu;
    struct layout layout;
    if (cpu < 0 || !plan_pack(&hw->plan, target_of(hw, source, cpu), &layout) ||
        memcmp(layout.group_of, hw->layout.group_of, sizeof layout.group_of) == 0)
        return 0;
    hw->repacked_cpu = hw->starved_cpu >= 0 || is_worse(&layout, &hw->first_layout) ? cpu : -1;
    return adopt_layout(hw, source, &layout);
}

static void count_cpu(struct hw_core *hw, struct source *source, int cpu, bool paused)
{
    struct cpu_counters *counted = &hw->cpus.items[cpu];
    char device[16];
    struct rec_row row;
    snprintf(device, sizeof device, "%d", cpu);
    if (!source_row(source, hw->table, device, &row))
        return;
    if (counted->counters && read_cpu(hw, counted, paused, row) == 0) {
        for (size_t group = 0; group < hw->layout.n_groups; group++)
            if (perf_counter_is_starved(&counted->counters[group]))
                hw->starved_cpu = cpu;
        return;
    }
    /* It is new, or has been offline, after which the old descriptors never count again. */
    if (counted->refused && !source_should_rescan(source))
        return;
    int result = open_cpu(hw, counted, target_of(hw, source, cpu));
    if (result < 0 && result != -ENODEV && !counted->refused)
        source_warn(source, "cannot count on every CPU: %s", perf_explain(-result));
    counted->refused = result < 0 && result != -ENODEV;
    if (result == 0 && read_cpu(hw, counted, paused, row) == 0 && !hw->is_fresh)
        source_mark(source, REC_MARK_PROGRAMMED, "hw_core", "%s", device);
}

/* A job whose CPUs are not known may be on any. */
static void add_cpus(const struct source_job *job, struct cpulist *cpus)
{
    const char *list = rec_fact(job->facts, "cpus");
    if (!list || !cpulist_parse(cpus, list))
        memset(cpus, 0xff, sizeof *cpus);
}

static bool borrows(const struct source_job *job)
{
    const char *fact = rec_fact(job->facts, JOB_FACT_BORROWS);
    return fact && *fact && !job->ends;
}

/* Nobody asked for a loan, so it leaves out the CPUs that another job may be counted on. */
static void add_lent_cpus(struct source_jobs jobs, struct cpulist *cpus)
{
    struct cpulist lent = {0}, kept = {0};
    for (size_t i = 0; i < jobs.count; i++)
        if (!jobs.items[i].ends)
            add_cpus(&jobs.items[i], borrows(&jobs.items[i]) ? &lent : &kept);
    for (size_t i = 0; i < COUNT_OF(cpus->words); i++)
        cpus->words[i] |= lent.words[i] & ~kept.words[i];
}

static void find_paused_cpus(struct source *source, struct cpulist *cpus)
{
    struct source_jobs jobs = source_jobs(source);
    bool any_borrows = false;
    for (size_t i = 0; i < jobs.count; i++) {
        const struct source_job *job = &jobs.items[i];
        if (pmu_wanted_by(job))
            add_cpus(job, cpus);
        else if (borrows(job))
            any_borrows = true;
        else
            continue;
        if (rec_fact(job->facts, ".counters_noted"))
            continue;
        source_job_fact(source, job->id, ".counters_noted", "yes");
        source_mark(
            source, REC_MARK_NOTE, job->id,
            "the job asked for the hardware counters, and is not counted while it has them");
    }
    if (any_borrows)
        add_lent_cpus(jobs, cpus);
}

static int read_online(struct hw_core *hw, struct source *source, struct cpulist *online)
{
    const char *text = source_file_read(hw->online);
    if (!text)
        return -errno;
    if (!cpulist_parse(online, text) || !cpulist_count(online))
        return source_fail(source, EBADMSG, "the kernel's list of online CPUs is unreadable");
    return 0;
}

static int count_cpus(struct hw_core *hw, struct source *source)
{
    struct cpulist online = {0}, paused_cpus = {0};
    int result = read_online(hw, source, &online);
    if (result < 0 || (result = repack(hw, source)) < 0)
        return result;
    if (!hw->plan.no_hardware)
        find_paused_cpus(source, &paused_cpus);
    hw->starved_cpu = -1;
    size_t left = cpulist_count(&online);
    for (size_t cpu = 0; left || cpu < hw->cpus.capacity; cpu++) {
        if (!ARRAY_RESERVE(hw->cpus, cpu + 1))
            return source_no_memory(source);
        if (cpulist_has(&online, cpu)) {
            count_cpu(hw, source, (int)cpu, cpulist_has(&paused_cpus, cpu));
            left--;
        } else {
            close_cpu(hw, &hw->cpus.items[cpu]);
        }
    }
    if (hw->is_fresh)
        source_mark(source, REC_MARK_PROGRAMMED, "hw_core", "%s", "");
    if (hw->starved_cpu >= 0 && !hw->noted_starved)
        source_mark(source, REC_MARK_NOTE, "", "something else holds hardware counters of CPU %d",
                    hw->starved_cpu);
    hw->noted_starved = hw->starved_cpu >= 0;
    hw->is_fresh = false;
    return 0;
}

static void add_caveat(const struct hw_core *hw, struct source *source)
{
    struct source_jobs jobs = source_jobs(source);
    for (size_t i = 0; *hw->plan.chosen->caveat && i < jobs.count; i++)
        if (jobs.items[i].begins)
            source_mark(source, REC_MARK_CAVEAT, jobs.items[i].id, "%s", hw->plan.chosen->caveat);
}

static int hw_core_read(struct source *source, void *state)
{
    struct hw_core *hw = state;
    struct rec_row row;
    if (!hw->table)
        return source_no_memory(source);
    if (!hw->layout.n_groups)
        return 0;
    add_caveat(hw, source);
    if (!source_command_pid(source))
        return count_cpus(hw, source);
    if (hw->cpus.items->counters && source_row(source, hw->table, COMMAND_DEVICE, &row))
        read_cpu(hw, hw->cpus.items, false, row);
    return 0;
}

/* One warning, since a later one would replace it. The type's facts tell all. */
static void warn_of_problems(const struct hw_core *hw, struct source *source)
{
    char event_problem[512] = "";
    for (size_t i = 0; i < hw->plan.chosen->events.count && !*event_problem; i++) {
        const struct event *event = &hw->plan.chosen->events.items[i];
        if (event->problem && !(event->needs_kernel && hw->plan.user_only))
            snprintf(event_problem, sizeof event_problem, "; %s is not counted: %s", event->key,
                     event->problem);
    }
    if (hw->plan.no_hardware)
        source_warn(source, "no hardware counters, so FLOPs will be unknown: %s%s",
                    hw->plan.no_hardware, hw->layout.n_groups ? event_problem : "");
    else if (text_equal(hw->plan.chosen->name, "generic"))
        source_warn(source,
                    "FLOPs will be unknown until %s/schemas/events has a table for the CPU %s%s",
                    source_config_dir(source), hw->plan.cpu_id, event_problem);
    else if (*event_problem)
        source_warn(source, "using the events of %s%s", hw->plan.chosen->name, event_problem);
}

static void name_flop_events(const struct hw_core *hw, struct source *source)
{
    for (size_t i = 0; i < hw->plan.chosen->events.count; i++) {
        const struct event *event = &hw->plan.chosen->events.items[i];
        if (event->problem || !event->adds || !strstr(event->adds, "FLOPS"))
            continue;
        const uint64_t meaning[] = {text_likeness(event->adds),
                                    text_likeness(event->bound ? event->bound : "")};
        source_counts_with(source, event->code.config, COUNT_OF(event->code.config));
        source_counts_with(source, meaning, COUNT_OF(meaning));
    }
}

static int hw_core_open(struct source *source, void *state)
{
    struct hw_core *hw = state;
    if (!source_is_live(source) || source_is_one_shot(source))
        return source_absent(source, "counters need a daemon that runs on the node itself");
    struct cpulist online = {0};
    hw->online = source_file(source, SOURCE_FILE_WHOLE, "/sys/devices/system/cpu/online");
    if (!hw->online || !ARRAY_RESERVE(hw->cpus, 1))
        return source_no_memory(source);
    int result = read_online(hw, source, &online), cpu = 0;
    if (result < 0)
        return result;
    while (!cpulist_has(&online, (size_t)cpu))
        cpu++;
    if ((result = plan_make(&hw->plan, source, target_of(hw, source, cpu))) < 0)
        return result;

    struct layout layout;
    struct perf_target target = target_of(hw, source, cpu);
    hw->starved_cpu = -1;
    hw->repacked_cpu = plan_pack(&hw->plan, target, &layout) ? -1 : cpu;
    if ((result = adopt_layout(hw, source, &layout)) < 0)
        return result;
    hw->first_layout = layout;
    warn_of_problems(hw, source);
    name_flop_events(hw, source);
    if (target.pid && layout.n_groups && (result = open_cpu(hw, hw->cpus.items, target)) < 0)
        return source_fail(source, -result, "cannot count the command: %s", perf_explain(-result));
    return 0;
}

static void hw_core_close(struct source *source, void *state)
{
    (void)source;
    struct hw_core *hw = state;
    close_cpus(hw);
    free(hw->cpus.items);
    plan_free(&hw->plan);
}

static int check_event(const char *name, const char *value, struct js_error *error)
{
    struct event_table table = {0};
    struct arena scratch = {0};
    int result = event_table_set(&table, &scratch, event_key_of(name), value, error);
    free(table.events.items);
    arena_free(&scratch);
    return result;
}

const struct source_class hw_core_source = {
    .name = "hw_core",
    .about = "cycles, instructions, FLOPs and cache fills of each CPU",
    .state_size = sizeof(struct hw_core),
    .may_block = true,
    .settings = "event[[:blank:]]*",
    .check_setting = check_event,
    .open = hw_core_open,
    .read = hw_core_read,
    .close = hw_core_close,
};
