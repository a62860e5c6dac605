#include "render/job/steps.h"

#include <math.h>

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"
#include "render/format/spell.h"

/* Of the busiest program's CPU time, for another to be worth naming. */
#define LEAST_SHARE 0.02

enum {
    MOST_STEPS = 5,
    MOST_RANKS = 8,
    MOST_PROGRAMS = 4
};

/* The rows that a short report has room for: those with the highest scores. */
struct choice {
    size_t most, count;
    struct {
        size_t index;
        double score;
    } rows[MOST_RANKS];
};

static void offer(struct choice *choice, size_t index, double score)
{
    size_t lowest = 0;
    for (size_t i = 1; i < choice->count; i++)
        lowest = choice->rows[i].score <= choice->rows[lowest].score ? i : lowest;
    if (choice->count < choice->most)
        lowest = choice->count++;
    else if (!(score > choice->rows[lowest].score))
        return;
    choice->rows[lowest].index = index;
    choice->rows[lowest].score = score;
}

static bool is_chosen(const struct choice *choice, size_t index)
{
    for (size_t i = 0; i < choice->count; i++)
        if (choice->rows[i].index == index)
            return true;
    return false;
}

struct text_column {
    const char *title;
    int width; /* negative for text, which is set to the left */
};

/* With no cells it prints the titles. */
static void print_row(struct screen *screen, const struct text_column *columns,
                      const struct spelt *cells, bool warns)
{
    size_t at = 2;
    screen_line(screen, at, at + 2, 2);
    screen_tone(screen, !cells ? TONE_FAINT : warns ? TONE_WARNING : TONE_PLAIN);
    for (size_t i = 0; columns[i].title; i++) {
        const char *text = cells ? cells[i].text : columns[i].title;
        size_t width = (size_t)(columns[i].width < 0 ? -columns[i].width : columns[i].width);
        size_t length = printed_width(text);
        if (i && *text)
            screen_tab(screen, at + (columns[i].width > 0 && length < width ? width - length : 0));
        screen_print(screen, "%s", text);
        at += width + 1 + (columns[i].width > 0 && columns[i + 1].width < 0);
    }
    screen_tone(screen, TONE_PLAIN);
}

static struct spelt figure(double value, const char *unit)
{
    struct spelt spelt;
    return isnan(value) ? spell("-") : spell_quantity(value, unit);
}

static struct spelt count_of(double count)
{
    struct spelt spelt;
    return count > 0 ? spell("%.0f", count) : spell("-");
}

static struct spelt length_of(int64_t start, int64_t end)
{
    struct spelt spelt;
    return start && end ? spell_duration(end - start) : spell("-");
}

static struct spelt name_of(const char *name)
{
    struct spelt spelt;
    return spell("%.63s", name ? name : "-");
}

static bool went_wrong(const struct js_step *step)
{
    return step->oom_kills > 0 ||
           (step->state && !step->running && !text_equal(step->state, "COMPLETED"));
}

static bool is_named_by_a_finding(const struct js_summary *summary, const char *step,
                                  const char *rank)
{
    const struct js_finding *finding;
    for (size_t i = 0; (finding = js_summary_finding(summary, i)); i++)
        if (finding->step && text_equal(finding->step, step) &&
            (!rank || (finding->rank && text_equal(finding->rank, rank))))
            return true;
    return false;
}

static struct spelt spell_outcome(const struct js_step *step)
{
    struct spelt spelt;
    if (step->running)
        return spell("running");
    if (step->state && text_equal(step->state, "FAILED") && step->exit_code)
        return spell("FAILED %.16s", step->exit_code);
    if (step->oom_kills > 0 && !(step->state && text_equal(step->state, "OUT_OF_MEMORY")))
        return spell("OOM kill");
    return spell("%.32s", went_wrong(step) ? step->state : "");
}

static void print_step(struct screen *screen, const struct text_column *columns,
                       const struct js_step *step)
{
    bool has_own_name = step->name && !text_equal(step->name, step->id);
    struct spelt spelt, memory = figure(step->work->memory_peak, "B");
    if (isnan(step->work->memory_peak) && step->largest_task > 0)
        memory = spell(">%.32s", spell_quantity(step->largest_task, "B").text);
    print_row(screen, columns,
              (struct spelt[]){name_of(step->id),
                               name_of(step->program  ? step->program
                                       : has_own_name ? step->name
                                                      : NULL),
                               length_of(step->start, step->end), count_of((double)step->n_ranks),
                               count_of(step->cpus), figure(step->cpu_usage, "ratio"), memory,
                               spell_outcome(step)},
              went_wrong(step));
}

static void print_rest(struct screen *screen, size_t n_shown, size_t n_listed, size_t n_all)
{
    if (n_shown >= n_all)
        return;
    screen_line(screen, 2, 2, 1);
    screen_print(screen, "and %zu more", n_all - n_shown);
    if (n_shown == n_listed)
        screen_print(screen, ", whose figures were not kept");
    else
        screen_print(screen, "; --verbose lists %s",
                     n_listed == n_all ? "them" : "those whose figures were kept");
}

static void print_steps(struct screen *screen, const struct js_run *run,
                        const struct js_summary *summary, bool verbose)
{
    static const struct text_column columns[] = {{"step", -6},  {"program", -15}, {"time", 8},
                                                 {"ranks", 5},  {"CPUs", 5},      {"CPU use", 8},
                                                 {"memory", 9}, {"", -13},        {0}};
    const struct js_step *step;
    struct choice choice = {.most = MOST_STEPS};
    size_t count = 0, n_hidden = 0, n_shown = 0;
    bool is_worth_it = verbose || (js_run_get_info(run)->subject == JS_SUBJECT_STEP &&
                                   !js_run_get_info(run)->n_hosts);
    for (; (step = js_summary_step(summary, count)); count++) {
        double score =
            (double)(step->end > step->start ? step->end - step->start : 0) / 1e9 +
            1e10 * (went_wrong(step) + 2 * is_named_by_a_finding(summary, step->id, NULL));
        /* Slurm's own step for ssh sessions is nearly always empty. */
        if (!verbose && js_summary_step(summary, 1) && text_equal(step->id, "extern") &&
            !(step->work->cpu_seconds >= 1))
            n_hidden++;
        else
            offer(&choice, count, score);
        is_worth_it |= text_is_digit(*step->id) && js_run_get_info(run)->subject != JS_SUBJECT_STEP;
    }
    if (!count || !is_worth_it)
        return;
    screen_heading(screen, "Steps");
    print_row(screen, columns, NULL, false);
    for (size_t i = 0; i < count; i++) {
        if (verbose || is_chosen(&choice, i)) {
            print_step(screen, columns, js_summary_step(summary, i));
            n_shown++;
        }
    }
    print_rest(screen, n_shown + n_hidden, count, js_summary_quality(summary)->n_steps);
}

static double seconds_of(const struct js_rank *rank)
{
    return rank->end > rank->start ? (double)(rank->end - rank->start) / 1e9 : NAN;
}

static void print_rank(struct screen *screen, const struct text_column *columns,
                       const struct js_rank *rank, bool warns)
{
    const struct js_work *work = rank->work;
    double seconds = seconds_of(rank);
    print_row(screen, columns,
              (struct spelt[]){
                  name_of(rank->step), name_of(rank->rank), name_of(rank->host),
                  count_of(work->threads), figure(work->cpu_seconds / seconds, "ratio"),
                  figure(work->cpu_wait_seconds / seconds, "ratio"),
                  figure(work->io_wait_seconds / seconds, "ratio"), figure(work->memory_peak, "B")},
              warns);
}

/* Of many, it shows those that differ most from the mean in CPU time, or that wait most. */
static void print_ranks(struct screen *screen, const struct js_summary *summary, bool verbose)
{
    static const struct text_column columns[] = {{"step", -6},    {"rank", -10}, {"node", -12},
                                                 {"threads", 7},  {"CPU", 8},    {"CPU wait", 9},
                                                 {"I/O wait", 9}, {"memory", 9}, {0}};
    const struct js_rank *rank;
    struct choice choice = {.most = MOST_RANKS};
    size_t count = 0, n_shown = 0;
    double sum = 0;
    for (; (rank = js_summary_rank(summary, count)); count++)
        sum += fmax(rank->work->cpu_seconds, 0);
    if (count < 2)
        return;
    for (size_t i = 0; (rank = js_summary_rank(summary, i)); i++)
        offer(&choice, i,
              fmax(fabs(rank->work->cpu_seconds - sum / (double)count), 0) +
                  fmax(rank->work->cpu_wait_seconds, 0) + fmax(rank->work->io_wait_seconds, 0) +
                  1e15 * is_named_by_a_finding(summary, rank->step, rank->rank));
    screen_heading(screen, "Ranks");
    print_row(screen, columns, NULL, false);
    for (size_t i = 0; (rank = js_summary_rank(summary, i)); i++) {
        if (verbose || is_chosen(&choice, i)) {
            print_rank(screen, columns, rank,
                       is_named_by_a_finding(summary, rank->step, rank->rank));
            n_shown++;
        }
    }
    print_rest(screen, n_shown, count, js_summary_quality(summary)->n_ranks);
}

static void print_programs(struct screen *screen, const struct js_summary *summary, bool verbose)
{
    const struct js_program *named[16], *program;
    size_t count = 0, most = verbose ? COUNT_OF(named) : MOST_PROGRAMS;
    for (size_t i = 0; count < most && (program = js_summary_program(summary, i)); i++)
        if (verbose ||
            (!program->launcher && program->work->cpu_seconds >= 1 &&
             (!count || program->work->cpu_seconds >= LEAST_SHARE * named[0]->work->cpu_seconds)))
            named[count++] = program;
    if (count < (verbose ? 1 : 2))
        return;
    screen_heading(screen, "Programs, by CPU time");
    screen_line(screen, 2, 2, verbose ? SIZE_MAX : 2);
    for (size_t i = 0; i < count; i++) {
        double seconds = named[i]->work->cpu_seconds;
        screen_print(screen, "%s%s", i ? ", " : "", named[i]->name);
        if (!text_equal(named[i]->name, named[i]->application))
            screen_print(screen, " (%s)", named[i]->application);
        if (seconds < 9e9)
            screen_print(screen, " %s", spell_duration(llround(seconds * 1e9)).text);
    }
}

void job_text_steps(struct screen *screen, const struct js_run *run,
                    const struct js_summary *summary, bool verbose)
{
    print_steps(screen, run, summary, verbose);
    if (verbose || js_run_get_info(run)->subject == JS_SUBJECT_STEP)
        print_ranks(screen, summary, verbose);
    print_programs(screen, summary, verbose);
}

int step_refuse_samples(const struct js_run *run, struct js_error *error)
{
    const struct js_run_info *info = js_run_get_info(run);
    return info->subject == JS_SUBJECT_STEP && info->pruned
               ? error_set(error, ENODATA,
                           "step %s's samples were pruned; only its summary is left", info->job)
               : 0;
}
