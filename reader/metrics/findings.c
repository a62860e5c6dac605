#include "reader/metrics/findings.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory_stream.h"
#include "base/quantity.h"
#include "base/text.h"
#include "reader/core/archive.h"
#include "record/catalog.h"

#define MIB (1024.0 * 1024.0)
#define LONGEST_SECONDS 9e9

enum {
    MOST_HOSTS_NAMED = 3,
    MOST_EVIDENCE = 16
};

/* Allows for the error of a product such as 1.2 * 10. */
static double round_up(double value, double step)
{
    return fmax(1, ceil(value / step - 1e-9)) * step;
}

/* As sbatch --mem takes it. */
static struct spelt spell_memory_request(double bytes)
{
    struct spelt spelt;
    double mib = round_up(bytes / MIB, 1);
    if (mib > 8192 || fmod(mib, 1024) == 0)
        return spell("%.0fG", round_up(mib / 1024, 1));
    return spell("%.0fM", round_up(mib, mib > 500 ? 100 : 10));
}

/* As sbatch --time takes it. */
static struct spelt spell_time_request(double seconds)
{
    struct spelt spelt;
    long minutes = lround(round_up(seconds / 60, seconds > 1800 ? 5 : 1));
    if (minutes >= 24L * 60)
        return spell("%ld-%02ld:%02ld:00", minutes / 60 / 24, minutes / 60 % 24, minutes % 60);
    return spell("%ld:%02ld:00", minutes / 60, minutes % 60);
}

static struct spelt spell_figure(double value, const char *unit)
{
    if (!isfinite(value))
        return (struct spelt){"unknown"};
    if (text_equal(unit, "mem"))
        return spell_memory_request(value);
    if (text_equal(unit, "whole"))
        return spell_quantity(round_up(value, 1), "");
    if (value < 0 || value > LONGEST_SECONDS)
        return spell_quantity(value, unit);
    if (text_equal(unit, "time"))
        return spell_time_request(value);
    return text_equal(unit, "s") ? spell_duration(llround(value * 1e9))
                                 : spell_quantity(value, unit);
}

static void name_hosts(FILE *out, const struct job_case *job, const struct formula *condition)
{
    size_t count = 0;
    for (size_t i = 0; i < job->run->info.n_hosts; i++)
        if (judge_condition(job, condition, &job->hosts[i]) == VERDICT_YES &&
            count++ < MOST_HOSTS_NAMED)
            fprintf(out, "%s%s", count > 1 ? ", " : "", js_run_host(job->run, i)->name);
    if (count > MOST_HOSTS_NAMED)
        fprintf(out, " and %zu more", count - MOST_HOSTS_NAMED);
}

static const char *word(struct arena *memory, const struct job_case *job,
                        const struct phrase *phrase)
{
    char *text = NULL;
    size_t size;
    FILE *out = memory_stream_open(&text, &size);
    if (!out)
        return NULL;
    for (; phrase; phrase = phrase->next) {
        fputs(phrase->text, out);
        if (!phrase->formula)
            continue;
        if (formula_is_condition(phrase->formula))
            name_hosts(out, job, phrase->formula);
        else if (is_text(phrase->formula))
            fputs(judge_text(job, phrase->formula), out);
        else
            fputs(spell_figure(judge_figure(job, phrase->formula, NULL).value, phrase->unit).text,
                  out);
    }
    const char *kept = fclose(out) == 0 ? arena_strdup(memory, text) : NULL;
    free(text);
    return kept;
}

static void add_evidence(struct finding *finding, const struct job_case *job,
                         const struct formula *name)
{
    const struct rules *rules = job->run->archive->rules;
    if (name->meaning == NAMES_FIGURE &&
        rules->figures.items[name->index].formula->kind == FORMULA_NUMBER)
        return;
    for (size_t i = 0; i < finding->public.n_evidence; i++)
        if (text_equal(finding->evidence[i].name, name->name))
            return;
    struct js_evidence evidence = {name->name, NAN, .unit = rules_unit(rules, name)};
    if (is_text(name)) {
        evidence.text = js_run_fact(job->run, name->name);
    } else {
        struct range range = judge_figure(job, name, NULL);
        evidence.value = range.value;
        evidence.bound = (range.high > range.value ? JS_LOWER_BOUND : 0) |
                         (range.low < range.value ? JS_UPPER_BOUND : 0);
    }
    if ((evidence.text || !isnan(evidence.value)) && finding->public.n_evidence < MOST_EVIDENCE)
        finding->evidence[finding->public.n_evidence++] = evidence;
}

/* The names in a condition that are about the whole job, and known. */
static void gather_evidence(struct finding *finding, const struct job_case *job,
                            const struct formula *node)
{
    if (!node || (node->kind == FORMULA_CALL && !picks_of_two(node) &&
                  (node->meaning <= OVER_HOSTS_SPREAD || node->meaning == COUNT_HOSTS)))
        return;
    if (node->kind == FORMULA_NAME)
        add_evidence(finding, job, node);
    gather_evidence(finding, job, node->left);
    gather_evidence(finding, job, node->right);
}

static bool add_finding(struct findings *findings, const struct job_case *job,
                        const struct rule *rule)
{
    struct arena *memory = &findings->memory;
    double core_hours = rule->core_hours ? judge_figure(job, rule->core_hours, NULL).value : NAN;
    struct finding finding = {{rule->public.name, word(memory, job, rule->message),
                               word(memory, job, rule->advice),
                               .core_hours = core_hours < 0 ? 0 : core_hours, .sbatch = ""},
                              rule,
                              arena_alloc(memory, MOST_EVIDENCE, sizeof *finding.evidence)};
    if (!finding.public.message || !finding.public.advice || !finding.evidence)
        return false;
    gather_evidence(&finding, job, rule->when);
    return ARRAY_PUSH(findings->list, finding);
}

static int by_core_hours(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    double first = fmax(a->public.core_hours, -1), second = fmax(b->public.core_hours, -1);
    return first != second ? ORDER(second, first) : ORDER(a->rule, b->rule);
}

bool findings_make(struct findings *findings, const struct job_case *job)
{
    const struct rules *rules = job->run->archive->rules;
    for (size_t i = 0; i < rules->list.count; i++)
        if (judge_condition(job, rules->list.items[i].when, NULL) == VERDICT_YES &&
            !add_finding(findings, job, &rules->list.items[i]))
            return false;
    /* A rule follows only those before it, so some finding always stands by itself. */
    for (size_t i = 0; i < findings->list.count; i++) {
        struct finding *finding = &findings->list.items[i];
        for (size_t j = 0; j < i && !finding->public.follows; j++) {
            const struct js_finding *cause = &findings->list.items[j].public;
            if (!cause->follows && catalog_matches(finding->rule->follows, cause->rule))
                finding->public.follows = cause->rule;
        }
    }
    ARRAY_SORT(findings->list, by_core_hours);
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
