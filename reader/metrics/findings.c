#include "reader/metrics/findings.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/metrics/phrases.h"
#include "reader/metrics/places.h"
#include "reader/metrics/step_facts.h"
#include "record/catalog.h"

enum {
    MOST_EVIDENCE = 16
};

static void add_evidence(struct finding *finding, const struct job_case *job,
                         const struct formula *name)
{
    const struct rules *rules = job->run->archive->rules;
    if (name->meaning == NAMES_FIGURE &&
        rules->figures.items[name->index].cases->formula->kind == FORMULA_NUMBER)
        return;
    for (size_t i = 0; i < finding->public.n_evidence; i++)
        if (text_equal(finding->evidence[i].name, name->name))
            return;
    struct js_evidence evidence = {name->name, NAN, .unit = rules_unit(rules, name)};
    if (is_text(name)) {
        evidence.text = *judge_text(job, name) ? judge_text(job, name) : NULL;
    } else {
        struct range range = judge_figure(job, name, NULL);
        evidence.value = range.value;
        evidence.bound = range_bound(range);
    }
    if ((evidence.text || !isnan(evidence.value)) && finding->public.n_evidence < MOST_EVIDENCE)
        finding->evidence[finding->public.n_evidence++] = evidence;
}

/* The names in a condition that are about the whole job, and known. */
static void gather_evidence(struct finding *finding, const struct job_case *job,
                            const struct formula *node)
{
    if (!node || (node->kind == FORMULA_CALL && !picks_of_two(node) &&
                  (node->meaning <= OVER_HOSTS_SPREAD || node->meaning == COUNT_HOSTS ||
                   node->meaning >= SUM_STEPS)))
        return;
    if (node->kind == FORMULA_NAME)
        add_evidence(finding, job, node);
    gather_evidence(finding, job, node->left);
    gather_evidence(finding, job, node->right);
}

static bool add_finding(struct findings *findings, const struct rule *rule,
                        const struct place *place)
{
    const struct job_case *job = &place->job;
    struct arena *memory = &findings->memory;
    struct finding finding = {{rule->public.name, phrases_word(rule->message, job, memory, NULL),
                               .core_hours = place->core_hours, .gpu_hours = place->gpu_hours,
                               .step = place->step, .rank = place->rank, .host = place->host,
                               .time = place->time},
                              rule,
                              arena_alloc(memory, MOST_EVIDENCE, sizeof *finding.evidence),
                              .is_of_step = job->step || job->rank};
    finding.public.advice = phrases_word(rule->advice, job, memory, &finding.public.sbatch);
    if (!finding.public.message || !finding.public.advice || !finding.evidence)
        return false;
    gather_evidence(&finding, job, rule->when);
    return ARRAY_PUSH(findings->list, finding);
}

/* A step's fault explains none of another step, and the job's only if it is much of that loss. */
static bool explains(const struct finding *cause, const struct finding *effect)
{
    if (!catalog_matches(effect->rule->follows, cause->public.rule))
        return false;
    if (effect->is_of_step && cause->public.step && effect->public.step)
        return text_equal(cause->public.step, effect->public.step);
    return !cause->is_of_step || !(cause->public.core_hours < effect->public.core_hours / 3);
}

/* A rule follows only those before it, so some finding always stands by itself. */
static void find_causes(struct findings *findings)
{
    for (size_t i = 0; i < findings->list.count; i++) {
        struct finding *finding = &findings->list.items[i];
        for (size_t j = 0; j < i && !finding->public.follows; j++) {
            const struct js_finding *cause = &findings->list.items[j].public;
            if (explains(&findings->list.items[j], finding))
                finding->public.follows = cause->follows ? cause->follows : cause->rule;
        }
    }
}

static int causes_first(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    if (!a->public.follows != !b->public.follows)
        return a->public.follows ? 1 : -1;
    double first = fmax(a->public.core_hours, -1), second = fmax(b->public.core_hours, -1);
    return first != second ? ORDER(second, first) : ORDER(a->rule, b->rule);
}

/* A finding that stands by itself takes its hours out of those that are left. */
static void count_once(double *hours, bool stands, double held, double *left)
{
    double most = stands ? *left : held;
    *hours = *hours > most ? most : *hours;
    *left -= stands && *hours > 0 ? *hours : 0;
}

static bool is_about_arrays(const struct formula *node)
{
    return node && ((node->kind == FORMULA_NAME && node->meaning == NAMES_FACT &&
                     node->index >= FACT_ARRAY_TASKS && node->index <= FACT_TASK_TIME) ||
                    is_about_arrays(node->left) || is_about_arrays(node->right));
}

bool findings_make(struct findings *findings, const struct job_case *job)
{
    const struct rules *rules = job->run->archive->rules;
    struct step_cache steps = {0};
    struct job_case whole = *job;
    struct place place;
    whole.steps = &steps;
    if (!step_cache_make(&steps, job, &findings->memory))
        return false;
    for (size_t i = 0; i < rules->list.count; i++)
        if (is_about_arrays(rules->list.items[i].when) ==
                (job->run->info.subject == JS_SUBJECT_ARRAY) &&
            place_find(&whole, &rules->list.items[i], &place) &&
            !add_finding(findings, &rules->list.items[i], &place))
            return false;
    find_causes(findings);
    ARRAY_SORT(findings->list, causes_first);
    double cores = judge_fact(job, FACT_CORES, NULL) * job->facts->elapsed / 3600,
           gpus = judge_fact(job, FACT_GPU_SECONDS, NULL) / 3600, cores_left = cores,
           gpus_left = gpus;
    for (size_t i = 0; i < findings->list.count; i++) {
        struct js_finding *finding = &findings->list.items[i].public;
        count_once(&finding->core_hours, !finding->follows, cores, &cores_left);
        count_once(&finding->gpu_hours, !finding->follows, gpus, &gpus_left);
    }
    return true;
}

bool findings_of_step(struct findings *findings, const struct findings *all, const char *step)
{
    for (size_t i = 0; i < all->list.count; i++) {
        struct finding finding = all->list.items[i];
        const char *cause = finding.public.follows;
        finding.public.follows = NULL;
        finding.public.sbatch = ""; /* lines for the job's script would change its other steps */
        for (size_t j = 0; cause && j < findings->list.count; j++)
            if (text_equal(findings->list.items[j].public.rule, cause))
                finding.public.follows = cause;
        if (finding.public.step && text_equal(finding.public.step, step) &&
            !ARRAY_PUSH(findings->list, finding))
            return false;
    }
    ARRAY_SORT(findings->list, causes_first);
    return true;
}

bool finding_asks_for_less(const struct js_finding *finding)
{
    return *finding->sbatch ||
           (strcasestr(finding->advice, "ask for") && !strcasestr(finding->advice, "ask for more"));
}

bool findings_spare_other_tasks(struct findings *findings)
{
    for (size_t i = 0; i < findings->list.count; i++) {
        struct js_finding *finding = &findings->list.items[i].public;
        if (!finding_asks_for_less(finding))
            continue;
        /* What it offers in place of a smaller request is still good. */
        const char *rest = strstr(finding->advice, ", or ask for ");
        finding->sbatch = "";
        finding->advice = arena_printf(
            &findings->memory,
            "%.*s%sOther tasks may need more, so take the request from the array's report.",
            rest ? (int)(rest - finding->advice) : 0, finding->advice, rest ? ". " : "");
        if (!finding->advice)
            return false;
    }
    return true;
}

void findings_free(struct findings *findings)
{
    free(findings->list.items);
    arena_free(&findings->memory);
}

const struct js_evidence *js_finding_evidence(const struct js_finding *finding, size_t index)
{
    return index < finding->n_evidence ? &((const struct finding *)finding)->evidence[index] : NULL;
}
