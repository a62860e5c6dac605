#include "reader/metrics/phrases.h"

#include <stdlib.h>

#include "base/memory_stream.h"
#include "base/quantity.h"
#include "base/text.h"
#include "record/catalog.h"

#define MIB (1024.0 * 1024.0)
#define LONGEST_SECONDS 9e9

enum {
    MOST_HOSTS_NAMED = 3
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
    return spell("%.0fM", round_up(mib, mib > 1000 ? 100 : mib > 500 ? 50 : 10));
}

/* The same, but not rounded. */
static struct spelt spell_size(double bytes)
{
    struct spelt spelt;
    double mib = round(bytes / MIB);
    return fmod(mib, 1024) == 0 ? spell("%.0fG", mib / 1024) : spell("%.0fM", mib);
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

struct spelt spell_figure(double value, const char *unit)
{
    if (!isfinite(value))
        return (struct spelt){"unknown"};
    if (text_equal(unit, "mem"))
        return spell_memory_request(value);
    if (text_equal(unit, "size"))
        return spell_size(value);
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

/* A figure that is not exact says so, unless it is an amount to ask for. */
static void write_figure(FILE *out, const struct job_case *job, const struct phrase *phrase)
{
    static const char *const doubts[] = {"", "at least ", "at most ", "about "};
    struct range range = judge_figure(job, phrase->formula, NULL);
    if (!catalog_matches("mem time whole size", phrase->unit))
        fputs(doubts[range_bound(range)], out);
    fputs(spell_figure(range.value, phrase->unit).text, out);
}

static void write_blank(FILE *out, const struct job_case *job, const struct phrase *phrase)
{
    if (formula_is_condition(phrase->formula))
        name_hosts(out, job, phrase->formula);
    else if (is_text(phrase->formula))
        fputs(judge_text(job, phrase->formula), out);
    else
        write_figure(out, job, phrase);
}

/* The words from there on that start with --, without the punctuation after them. */
static size_t options_length(const char *text)
{
    size_t length = 0;
    for (size_t next = 0; text_starts(text + next, "--"); next = length + (text[length] == ' '))
        length = next + strcspn(text + next, " ,;");
    return length - (length && text[length - 1] == '.');
}

const char *phrases_word(const struct phrase *phrase, const struct job_case *job,
                         struct arena *memory, const char **sbatch)
{
    char *text = NULL;
    size_t size;
    long options = -1;
    bool is_said = true, was_chosen = false;
    FILE *out = memory_stream_open(&text, &size);
    if (!out)
        return NULL;
    for (; phrase; phrase = phrase->next) {
        fputs(is_said ? phrase->text : "", out);
        if (phrase->kind == PHRASE_IF || phrase->kind == PHRASE_ELSE) {
            was_chosen &= phrase->kind == PHRASE_ELSE;
            is_said = !was_chosen && (!phrase->formula ||
                                      judge_condition(job, phrase->formula, NULL) == VERDICT_YES);
            was_chosen |= is_said;
        } else if (phrase->kind == PHRASE_END) {
            is_said = true;
        } else if (is_said && phrase->kind == PHRASE_SBATCH) {
            options = fflush(out) == 0 ? (long)size : -1;
        } else if (is_said && phrase->formula) {
            write_blank(out, job, phrase);
        }
    }
    const char *kept = fclose(out) == 0 ? arena_strdup(memory, text) : NULL;
    free(text);
    if (kept && sbatch)
        *sbatch = options < 0
                      ? ""
                      : arena_strndup(memory, kept + options, options_length(kept + options));
    return !sbatch || *sbatch ? kept : NULL;
}
