/* jobstats' live files as an input. */
#include "reader/input/input.h"
#include "record/parser.h"

static bool recognise(const struct contents *contents)
{
    return rec_is_live(contents->data, contents->size);
}

static void *open_parser(const struct contents *contents, struct rec_complaints complaints)
{
    return rec_parser_new(contents->data, contents->size, complaints);
}

static int next(void *parser, const struct rec_sample **sample)
{
    return rec_parser_next(parser, sample);
}

static int values(void *parser, const char *type)
{
    rec_parser_values(parser, type);
    return 0;
}

static unsigned generation(const void *parser)
{
    return rec_parser_generation(parser);
}

static void close_parser(void *parser)
{
    rec_parser_free(parser);
}

const struct input_format live_format = {
    .position_unit = "byte",
    .recognise = recognise,
    .open = open_parser,
    .next = next,
    .values = values,
    .generation = generation,
    .close = close_parser,
};
