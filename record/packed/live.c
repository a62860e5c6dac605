#include "record/packed/live.h"
#include "record/parser.h"

struct walk {
    struct packed_pass *pass;
    const char *type; /* whose values are being read, or NULL */
};

static void take_complaint(void *context, enum rec_fault fault, uint64_t position,
                           const char *cause)
{
    const struct walk *walk = context;
    packed_pass_fault(walk->pass, (struct packed_fault){.fault = fault,
                                                        .in_values = walk->type,
                                                        .type = walk->type ? walk->type : "",
                                                        .unit = "byte",
                                                        .position = position,
                                                        .cause = cause});
}

static int walk_live(const struct packed_input *input, struct packed_pass *pass)
{
    struct walk walk = {pass, NULL};
    struct rec_parser *parser =
        rec_parser_new(input->data, input->size, (struct rec_complaints){take_complaint, &walk});
    if (!parser)
        return -ENOMEM;
    const struct rec_sample *sample;
    int result;
    while ((result = rec_parser_next(parser, &sample)) > 0) {
        for (size_t i = 0; i < sample->n_tables; i++)
            rec_parser_values(parser, walk.type = sample->tables[i]->type->name);
        walk.type = NULL;
        if ((result = packed_pass_sample(pass, sample)) < 0)
            break;
    }
    if (!result && rec_parser_met_newer(parser))
        result = -ENOTSUP;
    rec_parser_free(parser);
    return result;
}

struct packed_input packed_live_input(const void *data, size_t size)
{
    return (struct packed_input){.walk = walk_live, .format = "live", .data = data, .size = size};
}

int packed_from_live(const void *data, size_t size, struct bytes *out,
                     struct packed_outcome *outcome, struct js_error *error)
{
    struct packed_input input = packed_live_input(data, size);
    return packed_make(&input, out, outcome, error);
}
