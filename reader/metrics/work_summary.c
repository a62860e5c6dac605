/* A run's steps, ranks and programs, from its hosts' and from accounting. */
#include <math.h>

#include "base/text.h"
#include "reader/accounting/steps.h"
#include "reader/core/archive.h"
#include "reader/metrics/summary.h"

static const size_t most_kept[N_WORK_KINDS] = {2048, 16384, 64};

static void merge_item(struct work_item *all, const struct work_item *more, enum work_kind kind)
{
    struct work_item before = *all;
    double held = more->cpus * (double)(more->end - more->start) / 1e9;
    if (!all->n_hosts) {
        *all = *more;
        all->n_hosts = 1;
        all->held_seconds = held;
        return;
    }
    struct js_work work = more->work;
    for (size_t i = 0; i < N_WORK_FIGURES; i++)
        *work_figure(&all->work, i) += *work_figure(&work, i);
    all->work.memory_peak = fmax(before.work.memory_peak, work.memory_peak);
    if (work.memory_peak > before.work.memory_peak)
        all->host = more->host;
    all->start = more->start < all->start ? more->start : all->start;
    all->end = more->end > all->end ? more->end : all->end;
    all->has_ended &= more->has_ended;
    all->cpus += more->cpus;
    all->held_seconds += held;
    all->oom_kills = fmax(all->oom_kills + more->oom_kills, fmax(all->oom_kills, more->oom_kills));
    all->system_seconds += more->system_seconds;
    all->busy_threads += more->busy_threads;
    all->shared_memory = fmax(all->shared_memory, more->shared_memory);
    all->seen_seconds += (more->seen_seconds - all->seen_seconds) / (double)(all->n_hosts + 1);
    all->n_hosts++;
    all->n_ranks += more->n_ranks;
    if (kind == WORK_STEP && more->program_seconds > all->program_seconds) {
        memcpy(all->program, more->program, WORK_NAME_SIZE);
        all->program_seconds = more->program_seconds;
    }
}

bool work_add_host(struct job_work *work, const struct work_totals *host)
{
    struct work_totals *totals = &work->totals;
    size_t n_ranks = totals->lists[WORK_RANK].n_seen + host->lists[WORK_RANK].n_seen;
    for (enum work_kind kind = 0; kind < N_WORK_KINDS; kind++) {
        for (size_t i = 0; i < host->lists[kind].all.count; i++) {
            const struct work_item *more = &host->lists[kind].all.items[i];
            if (!more->start) /* only its ranks have rows */
                continue;
            struct work_item *all =
                work_find(totals, kind, more->step,
                          kind == WORK_PROGRAM ? more->program : more->rank, more->host);
            if (!all)
                return false;
            merge_item(all, more, kind);
        }
        if (totals->lists[kind].all.count > 2 * most_kept[kind])
            work_trim(totals, kind, most_kept[kind], 0);
    }
    totals->lists[WORK_RANK].n_seen = n_ranks;
    if (host->first_kill.time &&
        (!totals->first_kill.time || host->first_kill.time < totals->first_kill.time))
        totals->first_kill = host->first_kill;
    if (host->n_numbered > totals->n_numbered)
        totals->n_numbered = host->n_numbered;
    if (host->longest_left_out > totals->longest_left_out)
        totals->longest_left_out = host->longest_left_out;
    return true;
}

/* The sum over some of a step's nodes would pass for the whole. */
static void forget_sums(struct work_item *step)
{
    for (size_t i = 0; i < N_WORK_FIGURES; i++)
        *work_figure(&step->work, i) = NAN;
    step->cpus = step->held_seconds = step->system_seconds = step->busy_threads = NAN;
    step->n_ranks = 0;
}

static void join_step(struct work_item *step, const struct accounting_step *said)
{
    step->name = said->name;
    step->state = said->state;
    step->exit_code = said->exit_code;
    step->nodes = said->nodes;
    step->largest_task = said->largest_task;
    if (step->n_hosts && (double)step->n_hosts < said->nodes)
        forget_sums(step);
    if (!step->n_hosts)
        step->start = step->end = said->start;
    /* Accounting's times are whole seconds. */
    if (said->end && !step->has_ended &&
        (!step->n_hosts || said->end > step->end + NS_PER_SECOND)) {
        if (step->n_hosts)
            step->held_seconds = step->cpus * (double)(said->end - step->start) / 1e9;
        if (step->n_hosts && isnan(said->cpu_seconds))
            step->work.cpu_seconds = NAN;
        step->end = said->end;
    }
    step->has_ended |= said->end != 0;
    step->work.cpu_seconds = fmax(step->work.cpu_seconds, said->cpu_seconds);
    if (said->cpus > 0 && said->cpus != step->cpus) { /* it may not be confined to them */
        step->cpus = said->cpus;
        step->held_seconds = said->cpus * (double)(step->end - step->start) / 1e9;
    }
    if (isnan(step->work.memory_peak) && said->tasks <= said->nodes)
        step->work.memory_peak = said->largest_task;
    if (said->tasks > (double)step->n_ranks && said->tasks < INT32_MAX)
        step->n_ranks = (size_t)said->tasks;
}

static bool join_accounting(struct js_summary *summary)
{
    const struct js_run *run = summary->run;
    const char *fact = run->record.accounting.facts[ACCOUNTING_STEPS];
    char *rest = fact ? arena_strdup(&summary->memory, fact) : NULL;
    if (fact && !rest)
        return false;
    for (struct accounting_step said; accounting_step_next(&rest, &said);) {
        if (run->step && !text_equal(run->step, said.id))
            continue;
        struct work_item *step = work_find(&summary->work.totals, WORK_STEP, said.id, "", NULL);
        if (!step)
            return false;
        join_step(step, &said);
    }
    return true;
}

/* A step that was short enough to be dropped on one host may lack that host's share. */
static void drop_doubtful_steps(struct work_totals *totals, size_t n_hosts)
{
    struct work_list *steps = &totals->lists[WORK_STEP];
    size_t n_kept = 0;
    for (size_t i = 0; i < steps->all.count; i++) {
        const struct work_item *step = &steps->all.items[i];
        if (step->n_hosts == n_hosts || !text_is_digit(*step->step) || step->oom_kills > 0 ||
            step->end - step->start > totals->longest_left_out + 2 * NS_PER_SECOND)
            steps->all.items[n_kept++] = *step;
    }
    steps->all.count = n_kept;
    lookup_free(&steps->places);
}

static struct js_step describe_step(const struct js_run *run, const struct work_item *step)
{
    const struct applications *applications = run->archive->applications;
    const char *program =
        *step->program && !program_is_launcher(applications, step->program) ? step->program : NULL;
    /* Unless it is told otherwise, srun names a step after its program. */
    if (!program && step->name && text_is_digit(*step->step) &&
        !program_is_launcher(applications, step->name) &&
        !(js_run_fact(run, "name") && text_equal(js_run_fact(run, "name"), step->name)))
        program = step->name;
    bool is_running = step->state ? text_equal(step->state, "RUNNING") : run->info.running;
    return (struct js_step){
        .id = step->step,
        .name = step->name,
        .state = step->state,
        .exit_code = step->exit_code,
        .program = program,
        .application = program_application(applications, program),
        .start = step->start,
        .end = step->n_hosts || step->has_ended ? step->end : 0,
        .n_hosts = step->nodes > (double)step->n_hosts && step->nodes < INT32_MAX
                       ? (size_t)step->nodes
                       : step->n_hosts,
        .n_ranks = step->n_ranks,
        .cpu_usage =
            step->held_seconds > 0 ? fmin(1, step->work.cpu_seconds / step->held_seconds) : NAN,
        .work = &step->work,
        .cpus = step->cpus,
        .oom_kills = step->oom_kills,
        .largest_task = step->largest_task,
        .running = is_running && !step->has_ended,
        .sampled = step->n_hosts > 0};
}

static bool describe_all(struct js_summary *summary)
{
    struct job_work *work = &summary->work;
    const struct work_list *lists = work->totals.lists;
    const struct applications *applications = summary->run->archive->applications;
    struct arena *memory = &summary->memory;
    work->steps = arena_alloc(memory, lists[WORK_STEP].all.count + 1, sizeof *work->steps);
    work->ranks = arena_alloc(memory, lists[WORK_RANK].all.count + 1, sizeof *work->ranks);
    work->programs = arena_alloc(memory, lists[WORK_PROGRAM].all.count + 1, sizeof *work->programs);
    if (!work->steps || !work->ranks || !work->programs)
        return false;
    for (size_t i = 0; i < lists[WORK_STEP].all.count; i++)
        work->steps[i] = describe_step(summary->run, &lists[WORK_STEP].all.items[i]);
    const struct js_step *step = work->steps;
    for (size_t i = 0; i < lists[WORK_RANK].all.count; i++) {
        const struct work_item *rank = &lists[WORK_RANK].all.items[i];
        if (!i || !text_equal(rank->step, rank[-1].step))
            for (step = work->steps; step->id && !text_equal(step->id, rank->step);)
                step++;
        work->ranks[i] = (struct js_rank){
            rank->step,  rank->rank, rank->host, *rank->program ? rank->program : step->program,
            rank->start, rank->end,  &rank->work};
    }
    for (size_t i = 0; i < lists[WORK_PROGRAM].all.count; i++) {
        const struct work_item *program = &lists[WORK_PROGRAM].all.items[i];
        work->programs[i] = (struct js_program){
            program->program, program_application(applications, program->program), &program->work,
            program_is_launcher(applications, program->program)};
    }
    return true;
}

/* The fact is the command of `jobstats run`, or else the busiest program of the first host. */
static const char *find_program(const struct js_summary *summary)
{
    const char *given = js_run_fact(summary->run, "program");
    const struct js_program *program = summary->work.programs;
    while (program->name && program->launcher)
        program++;
    if (given && !program_is_launcher(summary->run->archive->applications, given) &&
        (!program->name || js_run_fact(summary->run, "process_tree")))
        return given;
    const char *found = program->name;
    /* Programs are seen only now and then, so those of short steps may have been missed. */
    double most = found ? 2 * fmax(program->work->cpu_seconds, 0) : -1;
    for (const struct js_step *step = summary->work.steps; step->id; step++) {
        if (step->program && fmax(step->work->cpu_seconds, 0) > most) {
            most = fmax(step->work->cpu_seconds, 0);
            found = step->program;
        }
    }
    return found ? found : given;
}

static void set_metric(struct js_summary *summary, const char *name, double value)
{
    struct js_metric *metric =
        &summary->metrics[metric_index(summary->run->archive->definitions, name)];
    if (!isnan(value))
        *metric = (struct js_metric){metric->definition, value, .coverage = NAN,
                                     .n_hosts = summary->work.steps->n_hosts};
}

/* A step that has no samples still has what accounting or its job's stored summary says. */
static void take_step_figures(struct js_summary *summary)
{
    const struct js_step *step = summary->work.steps;
    set_metric(summary, "cpu_usage", step->cpu_usage);
    set_metric(summary, "memory_peak", step->work->memory_peak);
    if (step->end > step->start)
        set_metric(summary, "cores_used",
                   step->work->cpu_seconds / ((double)(step->end - step->start) / 1e9));
    summary->quality.n_cores = step->cpus > 0 && step->cpus < INT32_MAX ? (size_t)step->cpus : 0;
}

bool work_conclude(struct js_summary *summary)
{
    struct work_totals *totals = &summary->work.totals;
    if (totals->longest_left_out)
        drop_doubtful_steps(totals, summary->run->info.n_hosts);
    if (!join_accounting(summary))
        return false;
    work_sort(totals);
    const struct work_list *steps = &totals->lists[WORK_STEP];
    size_t n_numbered = 0;
    for (size_t i = 0; i < steps->all.count; i++) {
        n_numbered += text_is_digit(*steps->all.items[i].step);
        summary->work.n_real_steps += work_is_real_step(steps->all.items[i].step);
    }
    summary->quality.n_steps = summary->work.n_real_steps;
    if (!summary->run->step && totals->n_numbered > n_numbered)
        summary->quality.n_steps += totals->n_numbered - n_numbered;
    summary->quality.n_ranks = totals->lists[WORK_RANK].n_seen;
    if (!describe_all(summary))
        return false;
    summary->work.program = find_program(summary);
    if (summary->run->step && !summary->run->info.n_hosts && summary->work.n_real_steps)
        take_step_figures(summary);
    return true;
}

const struct js_step *js_summary_step(const struct js_summary *summary, size_t index)
{
    const struct job_work *work = &summary->work;
    return index < work->n_real_steps ? &work->steps[index] : NULL;
}

const struct js_rank *js_summary_rank(const struct js_summary *summary, size_t index)
{
    const struct job_work *work = &summary->work;
    return index < work->totals.lists[WORK_RANK].all.count ? &work->ranks[index] : NULL;
}

const struct js_program *js_summary_program(const struct js_summary *summary, size_t index)
{
    const struct job_work *work = &summary->work;
    return index < work->totals.lists[WORK_PROGRAM].all.count ? &work->programs[index] : NULL;
}

const char *js_summary_fact(const struct js_summary *summary, const char *name)
{
    if (text_equal(name, "application") && summary->served_application)
        return summary->served_application;
    if (text_equal(name, "application"))
        return program_application(summary->run->archive->applications, summary->work.program);
    return text_equal(name, "program") ? summary->work.program : js_run_fact(summary->run, name);
}
