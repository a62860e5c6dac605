#include "reader/metrics/places.h"

#include "base/text.h"
#include "reader/metrics/step_facts.h"
#include "reader/runs/run.h"

/* Of the job's time. Steps that took less between them get no finding, unless one is asked for. */
#define LEAST_SHARE 0.1

static double stake(const struct job_case *job, const struct formula *formula)
{
    double hours = formula ? judge_figure(job, formula, NULL).value : NAN;
    return hours < 0 ? 0 : hours;
}

static bool holds(const struct job_case *job, const struct rule *rule, struct place *place)
{
    if (judge_condition(job, rule->when, NULL) != VERDICT_YES)
        return false;
    *place = (struct place){*job, stake(job, rule->core_hours),
                            .gpu_hours = stake(job, rule->gpu_hours)};
    return true;
}

static const struct work_item *item_of(const struct place *place)
{
    return place->job.rank ? place->job.rank : place->job.step;
}

/* Judges the items from `next` on that are of one step, and keeps the worst. */
static bool holds_in_step(struct job_case job, const struct rule *rule,
                          const struct work_list *list, size_t *next, struct place *worst)
{
    const struct work_item *items = list->all.items, *first = &items[*next];
    job.step = rule->scope == FOR_STEP ? first : step_named(&job, first->step);
    bool is_wanted = !job.only_step || text_equal(job.only_step, first->step), found = false;
    for (; *next < list->all.count && text_equal(items[*next].step, first->step); ++*next) {
        struct place one;
        job.rank = rule->scope == FOR_RANK ? &items[*next] : NULL;
        if (is_wanted && items[*next].start && holds(&job, rule, &one) &&
            (!found || one.core_hours > worst->core_hours)) {
            *worst = one;
            found = true;
        }
    }
    return found;
}

static double add_known(double a, double b)
{
    return isnan(a) ? b : isnan(b) ? a : a + b;
}

static bool holds_in_steps(const struct job_case *job, const struct rule *rule, struct place *place)
{
    const struct work_list *list =
        &job->work->totals.lists[rule->scope == FOR_STEP ? WORK_STEP : WORK_RANK];
    double seconds = 0, core_hours = NAN, gpu_hours = NAN;
    size_t n_steps = 0;
    for (size_t next = 0; next < list->all.count;) {
        struct place one;
        if (!holds_in_step(*job, rule, list, &next, &one))
            continue;
        if (!n_steps++ || one.core_hours > place->core_hours)
            *place = one;
        seconds += (double)(item_of(&one)->end - item_of(&one)->start) / 1e9;
        core_hours = add_known(core_hours, one.core_hours);
        gpu_hours = add_known(gpu_hours, one.gpu_hours);
    }
    if (!n_steps || (!job->only_step && seconds < LEAST_SHARE * job->facts->elapsed))
        return false;
    const struct work_item *item = item_of(place);
    place->job.n_steps_alike = n_steps - 1;
    place->core_hours = core_hours;
    place->gpu_hours = gpu_hours;
    place->step = item->step;
    place->rank = item->rank;
    place->host = item->n_hosts == 1 ? item->host : NULL;
    place->time = item->start;
    return true;
}

static const char *find_host(const struct job_case *job, const struct formula *condition)
{
    for (size_t i = 0; i < job->run->info.n_hosts; i++)
        if (job->facts->n_nodes == 1 ||
            (condition && judge_condition(job, condition, &job->hosts[i]) == VERDICT_YES))
            return js_run_host(job->run, i)->name;
    return NULL;
}

static int64_t find_time(const struct job_case *job, const struct formula *formula)
{
    double seconds = formula ? judge_figure(job, formula, NULL).value : NAN;
    double length = job->facts->elapsed + job->facts->suspended;
    return seconds >= 0 && job->run->info.n_hosts
               ? judge_start(job) + llround(fmin(seconds, length) * 1e9)
               : 0;
}

/* The one that meets the condition, or else ran at the time. The script runs during all steps, so
 * it counts only if no other does. Of two others, neither is named. */
static const char *find_step(struct job_case job, const struct formula *condition, int64_t time)
{
    const struct work_item *steps = job.work->totals.lists[WORK_STEP].all.items;
    const char *script = NULL, *numbered = NULL;
    for (size_t i = 0; i < job.work->n_real_steps; i++) {
        job.step = &steps[i];
        if (condition && job.only_step && !text_equal(job.only_step, steps[i].step))
            continue;
        if (condition ? judge_condition(&job, condition, NULL) != VERDICT_YES
                      : time < steps[i].start || time >= steps[i].end)
            continue;
        if (!text_is_digit(*steps[i].step))
            script = script && text_equal(steps[i].step, "extern") ? script : steps[i].step;
        else if (numbered)
            return NULL;
        else
            numbered = steps[i].step;
    }
    return numbered ? numbered : script;
}

static const char *unless_empty(const char *text)
{
    return text && *text ? text : NULL;
}

bool place_find(const struct job_case *job, const struct rule *rule, struct place *place)
{
    bool in_steps = rule->scope == FOR_STEP || rule->scope == FOR_RANK;
    if (!(in_steps && holds_in_steps(job, rule, place)) && !holds(job, rule, place))
        return false;
    const struct work_kill *kill = step_kill(job);
    if (rule->scope == FOR_KILL && kill->time) {
        place->step = kill->step;
        place->rank = kill->rank;
        place->host = kill->host;
        place->time = kill->time;
    }
    int64_t time = find_time(&place->job, rule->time);
    place->time = time ? time : place->time;
    if (!place->host)
        place->host = find_host(&place->job, rule->host);
    if (!unless_empty(place->step))
        place->step = find_step(*job, rule->step, place->time);
    place->step = place->step && work_is_real_step(place->step) ? place->step : NULL;
    place->rank = unless_empty(place->rank);
    return !job->only_step || (place->step && text_equal(place->step, job->only_step));
}
