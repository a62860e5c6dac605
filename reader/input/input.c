#include "reader/input/input.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

#include "base/names.h"
#include "base/text.h"

static const struct input_format *const formats[] = {&packed_format, &tacc_format, &live_format};

static void take_complaint(void *context, enum rec_fault fault, uint64_t position,
                           const char *cause)
{
    static const enum js_problem_kind kinds[] = {
        [REC_DAMAGED] = JS_PROBLEM_DAMAGED,
        [REC_CUT_SHORT] = JS_PROBLEM_CUT_SHORT,
        [REC_UNSUPPORTED] = JS_PROBLEM_UNREADABLE,
        [REC_ODD] = JS_PROBLEM_ODD,
    };
    struct input *input = context;
    if (!input->problems || ++input->n_complaints > MOST_COMPLAINTS + 1)
        return;
    const struct input_format *format = input->format;
    char place[64];
    snprintf(place, sizeof place, "%s %llu",
             input->parser && format->current_unit ? format->current_unit(input->parser)
                                                   : format->position_unit,
             (unsigned long long)position);
    problems_add(input->problems, kinds[fault], input->name, place, "%s%s", cause,
                 input->n_complaints > MOST_COMPLAINTS ? UNLISTED_FAULTS : "");
}

struct rec_complaints input_complaints(struct input *input)
{
    return (struct rec_complaints){take_complaint, input};
}

static void report_unknown(const struct contents *contents, struct problems *problems)
{
    const char *slash = strrchr(contents->name, '/');
    bool named_as_samples = isdigit((unsigned char)(slash ? slash[1] : *contents->name));
    if (!contents->size)
        problems_add(problems, named_as_samples ? JS_PROBLEM_CUT_SHORT : JS_PROBLEM_FOREIGN,
                     contents->name, "byte 0", "the file is empty");
    else
        problems_add(problems, named_as_samples ? JS_PROBLEM_DAMAGED : JS_PROBLEM_FOREIGN,
                     contents->name, "byte 0", "not a jobstats or TACC Stats file");
}

const struct input_format *input_recognise(const struct contents *contents,
                                           struct problems *problems)
{
    if (contents->pieces)
        return &live_format;
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->recognise(contents))
            return formats[i];
    /* Text whose first line is damaged may still have a sound header further on. */
    if (memmem(contents->data, contents->size, "\n$hostname ", 11))
        return &tacc_format;
    if (problems && !contents->incomplete)
        report_unknown(contents, problems);
    return NULL;
}

int input_open(struct input *input, const struct contents *contents, struct problems *problems)
{
    *input = (struct input){.name = contents->name, .problems = problems};
    if (!(input->format = input_recognise(contents, problems)))
        return 0;
    input->parser = input->format->open(contents, input_complaints(input));
    return input->parser ? 1 : -ENOMEM;
}

void input_close(struct input *input)
{
    if (input->parser)
        input->format->close(input->parser);
    input->parser = NULL;
}

void input_note_header(struct input *input, const struct rec_header *header)
{
    const char *booted = rec_fact(header->facts, "booted");
    uint64_t seconds;
    input->boot = *header->boot_id ? names_hash(header->boot_id) | 1 : 0;
    input->booted =
        booted && text_to_u64(booted, &seconds) && seconds < REC_MAX_TIME / NS_PER_SECOND
            ? (int64_t)seconds * NS_PER_SECOND
            : 0;
}

struct instant input_instant(const struct input *input, int64_t wall, int64_t monotonic)
{
    return monotonic ? (struct instant){wall, monotonic, input->boot, wall - monotonic}
                     : (struct instant){wall, 0, 0, input->booted};
}

int input_next(struct input *input)
{
    int result = input->format->next(input->parser, &input->sample);
    if (result <= 0)
        return result;
    const struct rec_sample *sample = input->sample;
    unsigned generation = input->format->generation(input->parser);
    if (generation != input->generation)
        input_note_header(input, sample->header);
    input->generation = generation;
    input->at = input_instant(input, sample->wall, sample->monotonic);
    input->format->locate(input->parser, input);
    return 1;
}

int input_values(struct input *input, const char *type, struct problems *problems)
{
    struct problems *usual = input->problems;
    input->problems = problems;
    int result = input->format->values(input->parser, type);
    input->problems = usual;
    return result;
}
