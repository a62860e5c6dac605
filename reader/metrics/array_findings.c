/* An array's findings: its own, and those of its tasks taken together. All tasks share one request,
 * so advice names an amount only if that is enough for every one of them. */
#include <math.h>
#include <stdlib.h>

#include "base/quantity.h"
#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/metrics/phrases.h"
#include "reader/metrics/rule_syntax.h"
#include "reader/metrics/tasks.h"
#include "record/catalog.h"

#define MIB (1024.0 * 1024.0)

enum {
    MOST_NAMED = 3,
    MOST_LARGE = 50
};

/* The most that some tasks had or needed. What was needed is NaN unless it is known for all. */
struct needs {
    double elapsed, time_limit, memory_peak, memory_needed, memory_held;
};

/* The runs that have a finding of one rule. */
struct tally_of_rule {
    const struct js_finding *first, *worst;
    const struct task *worst_task, *latest_task;
    const char *named[MOST_NAMED];
    size_t n_tasks, n_standing;
    double core_hours[2], gpu_hours[2]; /* of all; of those that follow no other finding */
    bool advice_differs, options_differ;
};

struct judging {
    struct js_summary *summary;
    const struct task_set *set;
    struct job_case array; /* for the rules, which know its facts and none of its metrics */
    ARRAY(struct tally_of_rule) tallies;
    struct needs all;
    const char *doubt; /* why no amount can be promised, or NULL */
    double seconds;    /* of all tasks */
    bool has_memory;
};

/* The tasks that need far more than the rest. */
struct large_tasks {
    const struct task *items[MOST_LARGE];
    size_t count;
    bool in_memory;
};

/* Formats into the summary. A lack of memory is noted, for the end. */
#define WORDS(judging, ...) kept(judging, arena_printf(&(judging)->summary->memory, __VA_ARGS__))

static const char *kept(struct judging *judging, const char *text)
{
    judging->has_memory &= text != NULL;
    return text ? text : "";
}

static double threshold(const struct judging *judging, const char *name)
{
    struct formula node = {.kind = FORMULA_NAME,
                           .meaning = NAMES_FIGURE,
                           .index = figure_index(judging->array.run->archive->rules, name)};
    return judge_figure(&judging->array, &node, NULL).value;
}

static struct js_finding *finding_named(const struct judging *judging, const char *rule)
{
    const struct findings *findings = &judging->summary->findings;
    for (size_t i = 0; i < findings->list.count; i++)
        if (text_equal(findings->list.items[i].public.rule, rule))
            return &findings->list.items[i].public;
    return NULL;
}

static void add_finding(struct judging *judging, struct js_finding finding)
{
    if (!finding_named(judging, finding.rule))
        judging->has_memory &=
            ARRAY_PUSH(judging->summary->findings.list, (struct finding){.public = finding});
}

/* ---- What the tasks need ---- */

static void add_needs(struct needs *needs, const struct task *task)
{
    needs->elapsed = fmax(needs->elapsed, task->elapsed);
    needs->time_limit = fmax(needs->time_limit, task->time_limit);
    needs->memory_peak = fmax(needs->memory_peak, task->memory_peak);
    needs->memory_held = fmax(needs->memory_held, task->memory_held);
    if (isnan(task->memory_needed) || task->memory_needed > needs->memory_needed)
        needs->memory_needed = task->memory_needed;
}

static struct tally_of_rule *tally_named(const struct judging *judging, const char *rule)
{
    for (size_t i = 0; i < judging->tallies.count; i++)
        if (text_equal(judging->tallies.items[i].first->rule, rule))
            return &judging->tallies.items[i];
    return NULL;
}

static bool ran_out(const struct judging *judging)
{
    return tally_named(judging, "out_of_memory") || tally_named(judging, "timeout");
}

static const char *find_doubt(struct judging *judging)
{
    const struct js_task_counts *counts = &judging->set->counts;
    size_t n_unfinished = counts->n_failed + counts->n_cancelled;
    size_t n_to_come = counts->n_running + counts->n_pending;
    const struct {
        size_t count;
        const char *what;
    } doubts[] = {{n_unfinished, "did not complete"},
                  {n_to_come, n_to_come == 1 ? "has not ended" : "have not ended"},
                  {counts->n_unsampled, "went unrecorded"}};
    for (size_t i = 0; i < COUNT_OF(doubts); i++)
        if (doubts[i].count)
            return WORDS(judging, "%zu of the tasks %s", doubts[i].count, doubts[i].what);
    return counts->may_have_more ? "accounting does not name all the tasks"
           : ran_out(judging)    ? "a task once ran out of memory or time"
                                 : NULL;
}

/* This and the next are as the figures of the same names, and NaN if nothing can be promised. */
static double memory_to_ask(const struct judging *judging, const struct needs *needs)
{
    double needed = needs->memory_needed;
    return judging->doubt || !(needed > 0) || tally_named(judging, "swapping")
               ? NAN
               : fmax(threshold(judging, "request_margin") * needs->memory_peak,
                      fmax(1.05 * needed, needed + 16 * MIB));
}

static double time_to_ask(const struct judging *judging, const struct needs *needs)
{
    return judging->doubt
               ? NAN
               : fmax(threshold(judging, "request_margin") * needs->elapsed, needs->elapsed + 60);
}

/* ---- The tasks' findings ---- */

static size_t length_before_memory(const char *options)
{
    const char *memory = strstr(options, " --mem=");
    return memory ? (size_t)(memory - options) : strlen(options);
}

static void add_hours(double *sums, double hours, bool stands)
{
    for (int i = 0; i <= stands && !isnan(hours); i++)
        sums[i] = fmax(sums[i], 0) + hours;
}

static void tally_finding(struct judging *judging, const struct task *task,
                          const struct js_finding *finding)
{
    if (!tally_named(judging, finding->rule))
        judging->has_memory &=
            ARRAY_PUSH(judging->tallies,
                       (struct tally_of_rule){finding, finding, task, .core_hours = {NAN, NAN},
                                              .gpu_hours = {NAN, NAN}});
    struct tally_of_rule *tally = tally_named(judging, finding->rule);
    if (!tally)
        return;
    if (!tally->latest_task || tally->latest_task->id.index != task->id.index) {
        if (tally->n_tasks < MOST_NAMED)
            tally->named[tally->n_tasks] = task->job;
        tally->n_tasks++;
    }
    tally->latest_task = task;
    tally->n_standing += !finding->follows;
    add_hours(tally->core_hours, finding->core_hours, !finding->follows);
    add_hours(tally->gpu_hours, finding->gpu_hours, !finding->follows);
    if (finding->core_hours > tally->worst->core_hours) {
        tally->worst = finding;
        tally->worst_task = task;
    }
    size_t length = length_before_memory(finding->sbatch);
    tally->advice_differs |= !text_equal(finding->advice, tally->first->advice);
    tally->options_differ |= length != length_before_memory(tally->first->sbatch) ||
                             strncmp(finding->sbatch, tally->first->sbatch, length) != 0;
}

static const char *name_tasks(struct judging *judging, const char *const *jobs, size_t count)
{
    const char *text = jobs[0];
    for (size_t i = 1; i < count && i < MOST_NAMED; i++)
        text = WORDS(judging, "%s%s%s", text, i + 1 == count ? " and " : ", ", jobs[i]);
    return count > MOST_NAMED ? WORDS(judging, "%s and %zu more", text, count - MOST_NAMED) : text;
}

/* Advice to ask for less holds for the array only if every task was given it. */
static void advise_on_tally(struct judging *judging, const struct tally_of_rule *tally,
                            struct js_finding *finding)
{
    const struct js_finding *worst = tally->worst;
    bool is_of_all = tally->n_tasks == judging->set->counts.n_tasks && !judging->doubt;
    double memory = memory_to_ask(judging, &judging->all);
    if (!finding_asks_for_less(worst) || (is_of_all && !tally->advice_differs)) {
        finding->advice = worst->advice;
        finding->sbatch = worst->sbatch;
    } else if (is_of_all && *worst->sbatch && !tally->options_differ && memory > 0 &&
               strstr(worst->sbatch, " --mem=")) {
        finding->sbatch = WORDS(judging, "%.*s --mem=%s", (int)length_before_memory(worst->sbatch),
                                worst->sbatch, spell_figure(memory, "mem").text);
        const char *options = strstr(worst->advice, worst->sbatch);
        finding->advice =
            options ? WORDS(judging, "%.*s%s%s", (int)(options - worst->advice), worst->advice,
                            finding->sbatch, options + strlen(worst->sbatch))
                    : WORDS(judging, "Ask for %s.", finding->sbatch);
    } else {
        finding->advice = WORDS(judging,
                                "A smaller request may not suit every task. "
                                "jobstats show %s has the evidence for that one.",
                                tally->worst_task->job);
    }
}

static struct js_finding finding_of_tally(const struct tally_of_rule *tally, const char *rule)
{
    bool stands = !tally || tally->n_standing;
    return (struct js_finding){.rule = rule,
                               .advice = "",
                               .core_hours = tally ? tally->core_hours[stands] : 0,
                               .follows = stands ? NULL : tally->first->follows,
                               .gpu_hours = tally ? tally->gpu_hours[stands] : NAN,
                               .sbatch = ""};
}

static void add_tally(struct judging *judging, const struct tally_of_rule *tally)
{
    struct js_finding finding = finding_of_tally(tally, tally->first->rule);
    size_t n_tasks = judging->set->counts.n_tasks;
    const char *which = tally->n_tasks == 1 ? WORDS(judging, "1 of %zu tasks,", n_tasks)
                        : tally->n_tasks == n_tasks
                            ? WORDS(judging, "All %zu tasks, such as", n_tasks)
                            : WORDS(judging, "%zu of %zu tasks (%s), such as", tally->n_tasks,
                                    n_tasks, name_tasks(judging, tally->named, tally->n_tasks));
    finding.message =
        WORDS(judging, "%s %s: %s", which, tally->worst_task->job, tally->worst->message);
    advise_on_tally(judging, tally, &finding);
    add_finding(judging, finding);
}

/* ---- A request that is too large for every task ---- */

/* The site's rule decides for tasks that it judges. Shorter ones count if they add up. */
static bool applies(const struct judging *judging, const char *rule)
{
    const struct rules *rules = judging->array.run->archive->rules;
    double shortest = threshold(judging, "shortest_job");
    if (judging->all.elapsed > shortest)
        return tally_named(judging, rule);
    for (size_t i = 0; i < rules->list.count; i++)
        if (text_equal(rules->list.items[i].public.name, rule))
            return judging->seconds > shortest;
    return false;
}

static void judge_memory(struct judging *judging)
{
    const struct needs *all = &judging->all;
    double ask = memory_to_ask(judging, all), least = fmax(ask, all->memory_peak);
    if (!applies(judging, "excess_memory") || tally_named(judging, "out_of_memory") ||
        tally_named(judging, "swapping") ||
        !(all->memory_peak > 0 &&
          all->memory_peak < threshold(judging, "low_memory_usage") * all->memory_held &&
          least + 32 * MIB <= all->memory_held && least <= 0.85 * all->memory_held))
        return;
    struct js_finding finding =
        finding_of_tally(tally_named(judging, "excess_memory"), "excess_memory");
    finding.message =
        WORDS(judging, "The largest task %sused %s of the %s that each asked for.",
              judging->doubt ? "that is known " : "", spell_figure(all->memory_peak, "B").text,
              spell_figure(all->memory_held, "B").text);
    if (ask > 0)
        finding.sbatch = WORDS(judging, "--mem=%s", spell_figure(ask, "mem").text);
    finding.advice =
        ask > 0 ? WORDS(judging, "Ask for %s, which is enough for every task.", finding.sbatch)
                : WORDS(judging, "You can probably ask for less, but no amount is sure to do: %s.",
                        judging->doubt ? judging->doubt
                                       : "the records may have missed a task's short peak");
    add_finding(judging, finding);
}

static void judge_time(struct judging *judging)
{
    const struct needs *all = &judging->all;
    double ask = time_to_ask(judging, all);
    const struct js_finding *serial = finding_named(judging, "serial");
    bool may_slow_down = serial && strstr(serial->advice, "more time");
    if (!applies(judging, "excess_time") || may_slow_down ||
        !(all->elapsed < threshold(judging, "low_time_usage") * all->time_limit &&
          ask + 60 < all->time_limit))
        return;
    struct js_finding finding = finding_of_tally(NULL, "excess_time");
    finding.follows = finding_named(judging, "short_tasks") ? "short_tasks" : NULL;
    finding.message =
        WORDS(judging, "The longest task took %s of its time limit of %s.",
              spell_figure(all->elapsed, "s").text, spell_figure(all->time_limit, "s").text);
    finding.sbatch = WORDS(judging, "--time=%s", spell_figure(ask, "time").text);
    finding.advice =
        WORDS(judging, "Ask for %s, which is enough for every task, and they may start sooner.",
              finding.sbatch);
    add_finding(judging, finding);
}

/* ---- A few large tasks ---- */

static double size_of(const struct task *task, bool in_memory)
{
    return task->outcome != TASK_COMPLETED ? NAN : in_memory ? task->memory_peak : task->elapsed;
}

/* The most tasks, up to a tenth, that each need twice as much as any other. */
static struct large_tasks find_large(const struct judging *judging, bool in_memory, double *sizes)
{
    const struct task_set *set = judging->set;
    struct large_tasks large = {.in_memory = in_memory};
    size_t count = 0;
    for (size_t i = 0; i < set->started.count; i++)
        if (!isnan(sizes[count] = size_of(&set->started.items[i], in_memory)))
            count++;
    double shortest = threshold(judging, "shortest_job"), smallest = INFINITY;
    if (count < 3 || !(judging->seconds > shortest))
        return large;
    sort_into_spread("", "", sizes, count);
    for (size_t n = 1; n <= MOST_LARGE && (n == 1 || n <= count / 10); n++) {
        double size = sizes[count - n], rest = sizes[count - n - 1];
        if (size > 2 * rest && size - rest > (in_memory ? 32 * MIB : fmax(60, shortest)))
            smallest = size;
    }
    for (size_t i = 0; i < set->started.count; i++)
        if (size_of(&set->started.items[i], in_memory) >= smallest)
            large.items[large.count++] = &set->started.items[i];
    return large;
}

static void split_needs(const struct judging *judging, const struct large_tasks *large,
                        struct needs *own, struct needs *rest)
{
    const struct task *task = judging->set->started.items;
    *own = *rest = (struct needs){0};
    for (size_t i = 0, next = 0; i < judging->set->started.count; i++, task++) {
        bool is_large = next < large->count && large->items[next] == task;
        next += is_large;
        add_needs(is_large ? own : rest, task);
    }
}

/* Not if the others were given a request of their own, or one that did not complete is large too.
 */
static bool forces_request(const struct judging *judging, const struct large_tasks *large)
{
    struct needs own, rest;
    split_needs(judging, large, &own, &rest);
    return large->in_memory
               ? own.memory_peak > 2 * rest.memory_peak && rest.memory_held > 2 * rest.memory_peak
               : own.elapsed > 2 * rest.elapsed && rest.time_limit > 2 * rest.elapsed;
}

static void describe_large(struct judging *judging, const struct large_tasks *large,
                           struct js_finding *finding)
{
    struct needs own, rest;
    split_needs(judging, large, &own, &rest);
    const char *jobs[MOST_LARGE] = {""}, *indexes = "";
    for (size_t i = 0; i < large->count; i++) {
        jobs[i] = large->items[i]->job;
        indexes =
            WORDS(judging, "%s%s%lld", indexes, i ? "," : "", (long long)large->items[i]->id.index);
    }
    bool in_memory = large->in_memory;
    const char *unit = in_memory ? "B" : "s", *form = in_memory ? "mem" : "time";
    finding->message = WORDS(judging, "%s %s %s %s%s, and the others at most %s.", finding->message,
                             name_tasks(judging, jobs, large->count), in_memory ? "used" : "took",
                             large->count > 1 ? "up to " : "",
                             spell_figure(in_memory ? own.memory_peak : own.elapsed, unit).text,
                             spell_figure(in_memory ? rest.memory_peak : rest.elapsed, unit).text);
    __typeof__(time_to_ask) *to_ask = in_memory ? memory_to_ask : time_to_ask;
    double for_own = to_ask(judging, &own), for_rest = to_ask(judging, &rest);
    if (!strchr(*jobs, '_')) /* other schedulers have other options */
        return;
    finding->advice =
        for_own > 0 && for_rest > 0
            ? WORDS(judging,
                    "%s Use sbatch --array=%s --%s=%s for that. The rest then need only %s.",
                    finding->advice, indexes, form, spell_figure(for_own, form).text,
                    spell_figure(for_rest, form).text)
            : WORDS(judging, "%s Use sbatch --array=%s for that.", finding->advice, indexes);
}

/* ---- All together ---- */

/* What killed tasks comes first, and then what decides how the array should be submitted. */
static int rank_of(const struct js_finding *finding)
{
    return finding->follows                                           ? 3
           : catalog_matches("out_of_memory timeout", finding->rule)  ? 0
           : catalog_matches("large_task short_tasks", finding->rule) ? 1
                                                                      : 2;
}

static int causes_first(const void *left, const void *right)
{
    const struct js_finding *a = left, *b = right;
    int order = ORDER(rank_of(a), rank_of(b));
    order = order ? order : ORDER(fmax(b->core_hours, -1), fmax(a->core_hours, -1));
    return order ? order : strcmp(a->rule, b->rule);
}

static void judge(struct judging *judging, struct job_facts *facts, double *values)
{
    const struct task_set *set = judging->set;
    for (const struct task *run = set->runs; run < set->runs + set->n_runs; run++)
        for (size_t i = 0; i < run->n_findings; i++)
            tally_finding(judging, run, &run->findings[i]);
    size_t n_completed = 0;
    for (size_t i = 0; i < set->started.count; i++) {
        const struct task *task = &set->started.items[i];
        add_needs(&judging->all, task);
        judging->seconds += task->elapsed;
        if (task->outcome == TASK_COMPLETED)
            values[n_completed++] = task->elapsed;
    }
    judging->doubt = find_doubt(judging);
    facts->n_tasks = set->counts.n_tasks;
    facts->task_time = n_completed ? sort_into_spread("", "", values, n_completed).median : NAN;
    struct large_tasks large = find_large(judging, true, values);
    if (!forces_request(judging, &large))
        large = find_large(judging, false, values);
    facts->n_large_tasks = forces_request(judging, &large) ? large.count : 0;

    judging->has_memory &= findings_make(&judging->summary->findings, &judging->array);
    struct js_finding *of_large = finding_named(judging, "large_task");
    if (of_large && facts->n_large_tasks)
        describe_large(judging, &large, of_large);
    for (size_t i = 0; i < judging->tallies.count; i++)
        if (!catalog_matches("excess_memory excess_time", judging->tallies.items[i].first->rule))
            add_tally(judging, &judging->tallies.items[i]);
    judge_memory(judging);
    judge_time(judging);
    ARRAY_SORT(judging->summary->findings.list, causes_first);
}

bool array_findings_make(struct js_summary *summary, const struct task_set *set)
{
    size_t n_metrics = summary->run->archive->definitions->metrics.count;
    struct js_metric *unknown = arena_alloc(&summary->memory, n_metrics, sizeof *unknown);
    double *values = arena_alloc(&summary->memory, set->started.count + 1, sizeof *values);
    if (!unknown || !values)
        return false;
    for (size_t i = 0; i < n_metrics; i++)
        unknown[i] = (struct js_metric){.definition = summary->metrics[i].definition, .value = NAN};
    struct job_facts facts = job_facts_read(summary->run);
    facts.elapsed = NAN;
    struct judging judging = {summary, set,
                              .array = {.run = summary->run,
                                        .work = &summary->work,
                                        .facts = &facts,
                                        .quality = &(struct js_quality){0},
                                        .metrics = unknown,
                                        .history = &(struct js_history){0}},
                              .has_memory = true};
    judge(&judging, &facts, values);
    free(judging.tallies.items);
    return judging.has_memory;
}
