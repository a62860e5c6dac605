/* Packed files as an input, sample by sample. */
#include "reader/input/packed.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "record/packed/rows.h"

struct packed_input {
    struct packed_file *file;
    struct packed_rows *rows;
    struct rec_complaints complaints;
    size_t n_given;
    size_t first_fault, end_fault; /* those of the current sample */
    char unit[32];
};

static bool recognise(const struct contents *contents)
{
    return contents->parts || packed_recognise(contents->data, contents->size);
}

static void close_parser(void *parser)
{
    struct packed_input *input = parser;
    packed_rows_free(input->rows);
    packed_close(input->file);
    free(input);
}

static void *open_parser(const struct contents *contents, struct rec_complaints complaints)
{
    struct packed_input *input = malloc(sizeof *input);
    if (!input)
        return NULL;
    *input = (struct packed_input){.complaints = complaints};
    struct packed_source source = {NULL, contents->data, contents->size};
    if (packed_open(contents->parts ? *contents->parts : source, complaints, &input->file) == 0 &&
        (contents->parts || packed_check_spares(input->file, complaints) == 0) &&
        (input->rows = packed_rows_new(input->file, complaints)))
        return input;
    close_parser(input);
    return NULL;
}

/* Reports what reading the source would have, at the same moment. */
static void replay_faults(struct packed_input *input, bool in_values, const char *type)
{
    for (size_t i = input->first_fault; i < input->end_fault; i++) {
        const struct packed_fault *fault = &input->file->faults[i];
        if (fault->in_values != in_values || (type && !text_equal(type, fault->type)))
            continue;
        snprintf(input->unit, sizeof input->unit, "source %s", fault->unit);
        rec_complain(&input->complaints, fault->fault, fault->position, "%s", fault->cause);
        *input->unit = '\0';
    }
}

static const char *current_unit(const void *parser)
{
    const struct packed_input *input = parser;
    return *input->unit ? input->unit : packed_format.position_unit;
}

static void find_faults(struct packed_input *input, size_t sample)
{
    input->first_fault = input->end_fault;
    while (input->end_fault < input->file->n_faults &&
           input->file->faults[input->end_fault].sample <= sample)
        input->end_fault++;
}

static int next(void *parser, const struct rec_sample **sample)
{
    struct packed_input *input = parser;
    find_faults(input, input->n_given);
    replay_faults(input, false, NULL);
    input->n_given++;
    return packed_rows_next(input->rows, sample);
}

static int values(void *parser, const char *type)
{
    struct packed_input *input = parser;
    replay_faults(input, true, type);
    return packed_rows_values(input->rows, type);
}

static unsigned generation(const void *parser)
{
    return packed_rows_generation(((const struct packed_input *)parser)->rows);
}

static void locate(const void *parser, struct input *input)
{
    input->position = ((const struct packed_input *)parser)->n_given - 1;
}

const struct packed_file *packed_input_file(const struct input *input)
{
    return ((const struct packed_input *)input->parser)->file;
}

void packed_input_replay(struct input *input, size_t sample, const char *type)
{
    struct packed_input *own = input->parser;
    const struct packed_file *file = own->file;
    while (own->end_fault < file->n_faults && file->faults[own->end_fault].sample < sample)
        own->end_fault++;
    find_faults(own, sample);
    replay_faults(own, true, type);
}

const struct input_format packed_format = {
    .position_unit = "byte",
    .current_unit = current_unit,
    .recognise = recognise,
    .open = open_parser,
    .next = next,
    .values = values,
    .generation = generation,
    .locate = locate,
    .close = close_parser,
};
