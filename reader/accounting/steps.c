#include "reader/accounting/steps.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/accounting/records.h"
#include "record/catalog.h"

enum {
    MOST_STEPS = 200,
    LONGEST_NAME = 128
};

bool step_state_is_failure(const char *state)
{
    return state && !catalog_matches("COMPLETED RUNNING SUSPENDED PENDING", state);
}

bool steps_were_not_asked(const struct accounting_record *record)
{
    const char *steps = record->facts[ACCOUNTING_STEPS];
    return steps && text_starts(steps, STEPS_NOT_ASKED);
}

bool pending_job_start(struct pending_job *job, const struct accounting_record *record)
{
    job->record = *record;
    return record_copy_text(&job->record, &job->memory);
}

static int heaviest_first(const void *left, const void *right)
{
    const struct step_line *a = left, *b = right;
    return a->weight != b->weight ? ORDER(b->weight, a->weight) : strverscmp(a->text, b->text);
}

/* The last stays, since its number tells how many there were. */
static void trim(struct pending_job *job)
{
    struct step_line *lines = job->lines.items;
    size_t last = job->lines.count - 1;
    array_sort(lines, last, sizeof *lines, heaviest_first);
    for (size_t i = MOST_STEPS - 1; i < last; i++)
        free(lines[i].text);
    lines[MOST_STEPS - 1] = lines[last];
    job->lines.count = MOST_STEPS;
}

static char *put_text(char *end, const char *text, size_t most)
{
    size_t length = text ? strnlen(text, most) : 0;
    while (length && (text[length] & 0xc0) == 0x80) /* within a character */
        length--;
    for (size_t i = 0; i < length; i++)
        *end++ = (char)(text[i] == '\t' || text[i] == '\n' ? ' ' : text[i]);
    *end++ = '\t';
    return end;
}

bool pending_job_add(struct pending_job *job, const struct accounting_step *step)
{
    double start = (double)step->start / 1e9;
    double length = step->start && step->end ? (double)(step->end - step->start) / 1e9 : NAN;
    const double numbers[] = {step->start ? start : NAN,
                              length,
                              step->nodes,
                              step->tasks,
                              step->cpus,
                              step->cpu_seconds * 1e3,
                              step->largest_task};
    char text[512], *end = put_text(text, step->id, 32);
    end = put_text(put_text(end, step->state, 32), step->exit_code, 48);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        char number[24] = "";
        if (numbers[i] >= 0)
            snprintf(number, sizeof number, "%lld", llround(fmin(numbers[i], 0x1p62)));
        end = put_text(end, number, sizeof number);
    }
    end = put_text(end, step->name, LONGEST_NAME);
    end[-1] = '\n';
    *end = '\0';
    bool must_stay = !text_is_digit(*step->id) || !step->end;
    struct step_line line = {strdup(text),
                             fmax(length, 0) +
                                 1e10 * (step_state_is_failure(step->state) + 2 * must_stay)};
    if (!line.text || !ARRAY_PUSH(job->lines, line)) {
        free(line.text);
        return false;
    }
    if (job->lines.count == 2 * (size_t)MOST_STEPS)
        trim(job);
    return true;
}

bool pending_job_finish(struct pending_job *job)
{
    if (!job->lines.count)
        return true;
    if (job->lines.count > MOST_STEPS)
        trim(job);
    size_t size = 1;
    for (size_t i = 0; i < job->lines.count; i++)
        size += strlen(job->lines.items[i].text);
    char *end = arena_take(&job->memory, size, 1);
    job->record.facts[ACCOUNTING_STEPS] = end;
    for (size_t i = 0; end && i < job->lines.count; i++)
        end = stpcpy(end, job->lines.items[i].text);
    return end;
}

void pending_job_clear(struct pending_job *job)
{
    while (job->lines.count)
        free(job->lines.items[--job->lines.count].text);
    job->record.id = NULL;
    arena_reset(&job->memory);
}

void pending_job_free(struct pending_job *job)
{
    pending_job_clear(job);
    free(job->lines.items);
    arena_free(&job->memory);
    *job = (struct pending_job){0};
}

static const char *next_text(char **line)
{
    const char *text = strsep(line, "\t");
    return text && *text ? text : NULL;
}

static double next_number(char **line)
{
    const char *text = next_text(line);
    uint64_t number;
    return text && text_to_u64(text, &number) ? (double)number : NAN;
}

static int64_t to_time(double seconds)
{
    return seconds < (double)REC_MAX_TIME / 1e9 ? (int64_t)seconds * NS_PER_SECOND : 0;
}

bool accounting_step_next(char **rest, struct accounting_step *step)
{
    char *line = strsep(rest, "\n");
    if (!(step->id = next_text(&line)))
        return false;
    step->state = next_text(&line);
    step->exit_code = next_text(&line);
    double start = next_number(&line);
    step->start = to_time(start);
    step->end = to_time(start + next_number(&line));
    step->nodes = next_number(&line);
    step->tasks = next_number(&line);
    step->cpus = next_number(&line);
    step->cpu_seconds = next_number(&line) / 1e3;
    step->largest_task = next_number(&line);
    step->name = next_text(&line);
    return true;
}
