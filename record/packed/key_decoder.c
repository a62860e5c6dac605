/* Reads one key's section: a column for each device. */
#include <errno.h>

#include "record/packed/decoder.h"
#include "record/rows.h"

struct key_decoder {
    struct packed_decoder *decoder;
    size_t key;
    unsigned depth;
    struct presence stated; /* the last presence that was spelt out */
    uint64_t constant;      /* the last one */
    bool has_lanes;
    struct key_stream stream;
};

static struct presence presence_of_device(const struct packed_decoder *decoder, size_t device)
{
    return decoder->device_presence ? decoder->device_presence[device]
                                    : (struct presence){NULL, decoder->layout.n_rows};
}

static int read_runs(struct key_decoder *reading)
{
    struct bit_reader *in = &reading->stream.in;
    size_t n_rows = reading->decoder->layout.n_rows, count = 0;
    uint8_t *states = arena_alloc(&reading->decoder->memory, n_rows, 1);
    if (!states)
        return -ENOMEM;
    for (size_t row = 0; row < n_rows;) {
        int state = (int)get_bits(in, 2);
        size_t length = get_count(in);
        if (state > REC_AFTER_UNKNOWN || length > n_rows - row || in->at > in->end)
            return -EBADMSG;
        memset(states + row, state, length);
        count += state ? length : 0;
        row += length;
    }
    reading->stated = (struct presence){states, count};
    return 0;
}

static int read_neighbour(struct key_decoder *reading, size_t device, struct model *model,
                          const uint64_t **neighbour)
{
    struct packed_decoder *decoder = reading->decoder;
    struct bit_reader *in = &reading->stream.in;
    unsigned where = (unsigned)get_bits(in, 2);
    if (!where)
        return 0;
    size_t keys_back = where & 2 ? get_count(in) : 0, devices_back = where & 1 ? get_count(in) : 0;
    size_t n_devices = decoder->layout.n_devices;
    if (keys_back > reading->key || devices_back > (keys_back ? n_devices : device))
        return -EBADMSG;
    model->weight = UNIT_WEIGHT;
    if (get_bits(in, 1)) {
        uint64_t digits = unzigzag(get_number(in));
        model->weight = (int64_t)(digits << get_bits(in, 6));
    }
    size_t key = reading->key - keys_back;
    int result = keys_back ? decode_key(decoder, key, reading->depth + 1) : 0;
    if (result < 0)
        return result;
    device += devices_back > device ? n_devices : 0;
    *neighbour = columns_of(decoder, key)[device - devices_back].values;
    return *neighbour ? 0 : -EBADMSG;
}

static bool read_model(struct key_decoder *reading, struct model *model)
{
    struct bit_reader *in = &reading->stream.in;
    model->first = unzigzag(get_number(in));
    model->step = get_number(in) + 1;
    model->order = (unsigned)get_bits(in, 2);
    model->code = (unsigned)get_bits(in, 4);
    if (model->code) {
        model->context = (enum class_context)get_bits(in, 2);
        model->level = (unsigned)get_bits(in, 6);
    }
    model->bias = unzigzag(get_number(in)) << bias_shift(model->level);
    if (model->code && !reading->has_lanes) {
        for (size_t i = 0; i < N_LANES; i++)
            reading->stream.lanes[i] = (unsigned)get_bits(in, STATE_BITS);
        memset(reading->stream.classes, 0, reading->decoder->layout.n_rows + 16);
        reading->has_lanes = true;
    }
    return model->order <= 2 && model->context < N_CONTEXTS;
}

static const struct code_state *states_of(struct packed_decoder *decoder, unsigned code)
{
    if (code && !(decoder->built_codes >> code & 1))
        code_states(code, decoder->codes[code]);
    decoder->built_codes |= 1U << code;
    return code ? decoder->codes[code] : NULL;
}

static const uint64_t *gather(struct packed_decoder *decoder, const uint64_t *values,
                              const uint8_t *states)
{
    for (size_t row = 0, count = 0; row < decoder->layout.n_rows; row++) {
        decoder->gathered[count] = values[row];
        count += states[row] != 0;
    }
    return decoder->gathered;
}

/* An absent row gets the value before it, or else the first. */
static void scatter(uint64_t *values, struct presence presence, size_t n_rows)
{
    for (size_t row = n_rows, next = presence.count - 1; row-- > 0;) {
        values[row] = values[next];
        next -= presence.states[row] && next;
    }
}

static int read_values(struct key_decoder *reading, size_t device, struct presence presence,
                       struct packed_column *column)
{
    struct packed_decoder *decoder = reading->decoder;
    struct model model = {0};
    const uint64_t *neighbour = NULL;
    int result = read_neighbour(reading, device, &model, &neighbour);
    if (result < 0)
        return result;
    if (!read_model(reading, &model))
        return -EBADMSG;
    size_t n_rows = decoder->layout.n_rows;
    uint64_t *values = decoder->keeper
                           ? arena_take(decoder->keeper, n_rows + COLUMN_SLACK, sizeof *values)
                           : (uint64_t *)decoder->values.start + decoder->n_values;
    if (!values)
        return -ENOMEM;
    decoder->n_values += n_rows + COLUMN_SLACK;
    bool has_gaps = presence.states && presence.count < n_rows;
    if (neighbour && has_gaps)
        neighbour = gather(decoder, neighbour, presence.states);
    decoder->kernel(&reading->stream, &model, states_of(decoder, model.code), neighbour,
                    presence.count, values);
    if (has_gaps)
        scatter(values, presence, n_rows);
    column->values = values;
    return 0;
}

static int read_column(struct key_decoder *reading, size_t device, struct packed_column *column)
{
    struct bit_reader *in = &reading->stream.in;
    struct presence presence = presence_of_device(reading->decoder, device);
    if (get_bits(in, 1)) {
        int result = get_bits(in, 1) ? read_runs(reading) : 0;
        if (result < 0 || !reading->stated.states)
            return result < 0 ? result : -EBADMSG;
        presence = reading->stated;
    }
    *column = (struct packed_column){.present = presence.states};
    if (!presence.count)
        return 0;
    if (get_bits(in, 1))
        return read_values(reading, device, presence, column);
    if (get_bits(in, 1))
        reading->constant += unzigzag(get_number(in));
    column->constant = reading->constant;
    return 0;
}

int decode_section(struct packed_decoder *decoder, size_t key, unsigned depth)
{
    const struct key_section *section = &decoder->keys[key];
    struct packed_column *columns = columns_of(decoder, key);
    size_t n_devices = decoder->layout.n_devices;
    if (!section->size) {
        for (size_t i = 0; i < n_devices; i++)
            columns[i] = (struct packed_column){.present = presence_of_device(decoder, i).states};
        return 0;
    }
    struct key_decoder reading; /* its classes are cleared only if they are needed */
    memset(&reading, 0, offsetof(struct key_decoder, stream.classes));
    reading.decoder = decoder;
    reading.key = key;
    reading.depth = depth;
    reading.stream.n_needed = decoder->n_needed_rows;
    reading.stream.in = (struct bit_reader){section->data, 0, 8 * section->size};
    for (size_t i = 0; i < n_devices; i++) {
        int result = read_column(&reading, i, &columns[i]);
        if (result < 0 || reading.stream.in.at > reading.stream.in.end)
            return result < 0 ? result : -EBADMSG;
    }
    return 0;
}
