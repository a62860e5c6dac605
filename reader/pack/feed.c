#include "reader/pack/feed.h"

#include <stdlib.h>

#include "base/text.h"
#include "record/packed/live.h"

/* A complaint about a sample's values. */
struct held_fault {
    struct packed_fault fault;
    char cause[400];
};

struct feed_walk {
    struct packed_pass *pass;
    const struct input_format *format;
    enum {
        FINDING,
        READING,
        ATTRIBUTING,
        IGNORING
    } phase;
    const char *type;
    ARRAY(struct held_fault) held;
    size_t n_faults;
    bool out_of_memory;
};

static void take_complaint(void *context, enum rec_fault kind, uint64_t position, const char *cause)
{
    struct feed_walk *walk = context;
    struct held_fault held = {.fault = {.fault = kind,
                                        .in_values = walk->phase == READING,
                                        .type = "",
                                        .unit = walk->format->position_unit,
                                        .position = position,
                                        .cause = cause}};
    /* Past the limit they still show that the source is damaged. */
    if (walk->phase == FINDING || (walk->phase == READING && walk->n_faults >= PACKED_MAX_FAULTS)) {
        packed_pass_fault(walk->pass, held.fault);
    } else if (walk->phase == READING) {
        walk->n_faults++;
        strncat(held.cause, cause, sizeof held.cause - 1);
        walk->out_of_memory |= !ARRAY_PUSH(walk->held, held);
    }
    for (size_t i = 0; walk->phase == ATTRIBUTING && i < walk->held.count; i++)
        if (walk->held.items[i].fault.position == position)
            walk->held.items[i].fault.type = walk->type;
}

/* A reader of one type meets only some of the faults: reading each type alone shows which. */
static int read_values(struct feed_walk *walk, void *parser, const struct rec_sample *sample)
{
    walk->phase = READING;
    int result = walk->format->values(parser, NULL);
    walk->phase = ATTRIBUTING;
    for (size_t i = 0; walk->held.count && i < sample->n_tables && !result; i++)
        result = walk->format->values(parser, walk->type = sample->tables[i]->type->name);
    walk->phase = IGNORING;
    if (walk->held.count && !result)
        result = walk->format->values(parser, NULL);
    for (size_t i = 0; i < walk->held.count; i++) {
        walk->held.items[i].fault.cause = walk->held.items[i].cause;
        packed_pass_fault(walk->pass, walk->held.items[i].fault);
    }
    walk->held.count = 0;
    walk->phase = FINDING;
    return walk->out_of_memory ? -ENOMEM : result;
}

static int walk_input(const struct pack_source *source, struct packed_pass *pass)
{
    struct feed_walk walk = {.pass = pass, .format = source->format};
    void *parser =
        walk.format->open(&source->contents, (struct rec_complaints){take_complaint, &walk});
    if (!parser)
        return -ENOMEM;
    const struct rec_sample *sample;
    int result;
    while ((result = walk.format->next(parser, &sample)) > 0)
        if ((result = read_values(&walk, parser, sample)) < 0 ||
            (result = packed_pass_sample(pass, sample)) < 0)
            break;
    walk.format->close(parser);
    free(walk.held.items);
    return result;
}

static int walk_source(const struct packed_input *feed, struct packed_pass *pass)
{
    const struct pack_source *source = feed->context;
    for (size_t i = 0; i < source->problems.list.count; i++) {
        const struct js_problem *problem = &source->problems.list.items[i];
        const char *number = strchr(problem->place, ' ');
        struct packed_fault fault = {.fault = problem->kind == JS_PROBLEM_CUT_SHORT ? REC_CUT_SHORT
                                                                                    : REC_DAMAGED,
                                     .type = "",
                                     .unit = "byte",
                                     .cause = problem->cause};
        if (!number || !text_to_u64(number + 1, &fault.position))
            fault.position = 0;
        packed_pass_fault(pass, fault);
    }
    if (source->format != &live_format)
        return walk_input(source, pass);
    struct packed_input live = packed_live_input(feed->data, feed->size);
    return live.walk(&live, pass);
}

int pack_source_open(struct pack_source *source, struct loader *loader, const char *name)
{
    int result = loader_unwrap(loader, name, &source->contents, &source->problems);
    if (!result)
        source->format = input_recognise(&source->contents, &source->problems);
    if (result < 0 || source->problems.out_of_memory)
        return -ENOMEM;
    source->feed = (struct packed_input){.walk = walk_source,
                                         .format = source->has_holes                ? "segments"
                                                   : source->format == &live_format ? "live"
                                                                                    : "tacc_stats",
                                         .data = source->contents.data,
                                         .size = source->contents.size,
                                         .context = source};
    return source->format != NULL;
}
