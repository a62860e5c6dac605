#include "record/packed/key_encoder.h"

#include <stdlib.h>

#include "record/packed/search.h"

enum {
    NEARBY_DEVICES = 16,
    NEARBY_KEYS = 30,
    KEYS_SEARCHED = 128,
    /* Reading one key decodes at most so many others, or else so many columns. */
    FEW_KEYS = 3,
    MOST_NEEDS = 12,
    NEW_NEED_COST = 16 * BIT
};

/* The other keys that decoding a key takes. */
struct needs {
    uint16_t keys[MOST_NEEDS];
    size_t count;
};

/* What a column of the current key will say. tANS codes backwards, so writing has to wait. */
struct plan {
    size_t count; /* of values */
    struct model model;
};

struct coded_residue {
    uint64_t residue;
    uint16_t state_bits;
    uint8_t symbol, n_state_bits;
};

struct code_ranks {
    uint16_t frequencies[N_CLASSES], starts[N_CLASSES];
    uint16_t states[N_STATES]; /* by symbol, rising */
};

struct key_encoder {
    const struct column_table *table;
    size_t key;
    ARRAY(uint8_t) varies; /* by column */
    ARRAY(struct needs) needs;
    ARRAY(struct plan) plans;
    ARRAY(struct coded_residue) residues;
    unsigned lanes[N_LANES];
    uint8_t classes[PACKED_MAX_ROWS];
    struct column_search search;
    struct symbol_costs costs;
    struct code_ranks codes[N_CODES];
    struct coded_column scratch[2];
    uint64_t gathered[MOST_NEIGHBOURS + 1][PACKED_MAX_ROWS];
};

static void rank_states(unsigned code, struct code_ranks *ranks)
{
    struct code_state states[N_STATES];
    uint16_t next[N_CLASSES];
    code_frequencies(code, ranks->frequencies);
    code_states(code, states);
    for (unsigned symbol = 0, start = 0; symbol < N_CLASSES; start += ranks->frequencies[symbol++])
        next[symbol] = ranks->starts[symbol] = (uint16_t)start;
    for (unsigned i = 0; i < N_STATES; i++)
        ranks->states[next[states[i].symbol]++] = (uint16_t)i;
}

struct key_encoder *key_encoder_new(void)
{
    struct key_encoder *encoder = calloc(1, sizeof *encoder);
    if (!encoder)
        return NULL;
    symbol_costs_init(&encoder->costs);
    for (unsigned code = 1; code < N_CODES; code++)
        rank_states(code, &encoder->codes[code]);
    return encoder;
}

void key_encoder_free(struct key_encoder *encoder)
{
    if (!encoder)
        return;
    free(encoder->varies.items);
    free(encoder->needs.items);
    free(encoder->plans.items);
    free(encoder->residues.items);
    free(encoder);
}

static size_t start_of(const struct column_table *table, size_t key, size_t device)
{
    return (key * table->n_devices + device) * table->n_rows;
}

/* Fills absent rows as a reader will. Returns the number of present ones. */
static size_t fill_absent(uint64_t *values, const uint8_t *states, size_t n_rows)
{
    size_t first = 0, count = 0;
    while (first < n_rows && !states[first])
        first++;
    uint64_t value = first < n_rows ? values[first] : 0;
    for (size_t row = 0; row < n_rows; row++) {
        values[row] = value = states[row] ? values[row] : value;
        count += states[row] != 0;
    }
    return count;
}

static bool add_need(struct needs *needs, size_t key, size_t most)
{
    for (size_t i = 0; i < needs->count; i++)
        if (needs->keys[i] == key)
            return true;
    if (needs->count == most)
        return false;
    needs->keys[needs->count++] = (uint16_t)key;
    return true;
}

/* Adds a key, and all that it needs. False if that is too much. */
static bool add_needs(const struct key_encoder *encoder, struct needs *needs, size_t key)
{
    size_t most = MOST_NEEDS / encoder->table->n_devices;
    most = most > FEW_KEYS ? most : FEW_KEYS;
    const struct needs *further = &encoder->needs.items[key];
    for (size_t i = 0; i < further->count; i++)
        if (!add_need(needs, further->keys[i], most))
            return false;
    return add_need(needs, key, most);
}

/* A column's values in the rows where the searched one has its own. */
static const uint64_t *in_rows_of(struct key_encoder *encoder, size_t device, size_t start,
                                  uint64_t *room)
{
    const struct column_table *table = encoder->table;
    const uint8_t *states = table->states + start_of(table, encoder->key, device);
    if (encoder->search.count == table->n_rows)
        return table->values + start;
    for (size_t row = 0, count = 0; row < table->n_rows; row++)
        if (states[row])
            room[count++] = table->values[start + row];
    return room;
}

static void offer_neighbour(struct key_encoder *encoder, size_t device, size_t key, size_t other)
{
    struct column_search *search = &encoder->search;
    struct needs needs = encoder->needs.items[encoder->key];
    size_t needed_before = needs.count, keys_back = encoder->key - key;
    if (!encoder->varies.items[key * encoder->table->n_devices + other] ||
        (keys_back && !add_needs(encoder, &needs, key)))
        return;
    unsigned cost = 2 * BIT * bit_length(keys_back + device - other) +
                    (unsigned)(needs.count - needed_before) * NEW_NEED_COST;
    const uint64_t *values = in_rows_of(encoder, device, start_of(encoder->table, key, other),
                                        encoder->gathered[search->n_neighbours]);
    search->neighbours[search->n_neighbours++] = (struct neighbour){keys_back, other, values, cost};
}

static void find_neighbours(struct key_encoder *encoder, size_t device)
{
    size_t key = encoder->key, half = encoder->table->n_devices / 2;
    encoder->search.n_neighbours = 0;
    for (size_t back = 1; back <= key && back <= KEYS_SEARCHED; back++)
        if (encoder->search.n_neighbours < NEARBY_KEYS)
            offer_neighbour(encoder, device, key - back, device);
    for (size_t back = 1; back <= device && back <= NEARBY_DEVICES; back++)
        offer_neighbour(encoder, device, key, device - back);
    if (half > NEARBY_DEVICES && device >= half) /* the core's other thread */
        offer_neighbour(encoder, device, key, device - half);
}

static bool plan_column(struct key_encoder *encoder, size_t device)
{
    const struct column_table *table = encoder->table;
    struct column_search *search = &encoder->search;
    struct plan *plan = &encoder->plans.items[device];
    size_t start = start_of(table, encoder->key, device), n_rows = table->n_rows;
    uint64_t *values = table->values + start;
    *plan = (struct plan){.count = fill_absent(values, table->states + start, n_rows)};
    bool varies = memcmp(values, values + 1, (n_rows - 1) * sizeof *values) != 0;
    encoder->varies.items[start / n_rows] = varies;
    if (!varies)
        return true;
    search->count = plan->count;
    search->values = in_rows_of(encoder, device, start, encoder->gathered[MOST_NEIGHBOURS]);
    find_neighbours(encoder, device);
    const struct coded_column *coded = search_column(search, &encoder->costs, encoder->scratch);
    plan->model = coded->model;
    if (plan->model.keys_back)
        add_needs(encoder, &encoder->needs.items[encoder->key],
                  encoder->key - plan->model.keys_back);
    if (!plan->model.code)
        return true;
    memcpy(encoder->classes, coded->classes, plan->count - 1);
    search->level_before = plan->model.level;
    for (size_t i = 0; i + 1 < plan->count; i++)
        if (!ARRAY_PUSH(encoder->residues, (struct coded_residue){.residue = coded->residues[i],
                                                                  .symbol = coded->symbols[i]}))
            return false;
    return true;
}

/* Leaves in the lanes the states that a reader starts from. */
static void code_symbols(struct key_encoder *encoder)
{
    size_t next = encoder->residues.count;
    memset(encoder->lanes, 0, sizeof encoder->lanes);
    for (size_t device = encoder->table->n_devices; device-- > 0;) {
        const struct plan *plan = &encoder->plans.items[device];
        const struct code_ranks *code = &encoder->codes[plan->model.code];
        for (size_t i = plan->model.code ? plan->count - 1 : 0; i-- > 0;) {
            struct coded_residue *coded = &encoder->residues.items[--next];
            unsigned frequency = code->frequencies[coded->symbol];
            unsigned state = encoder->lanes[i % N_LANES] + N_STATES;
            unsigned n_bits = STATE_BITS + 1 - bit_length(frequency);
            n_bits -= state >> n_bits < frequency;
            coded->state_bits = (uint16_t)state;
            coded->n_state_bits = (uint8_t)n_bits;
            encoder->lanes[i % N_LANES] =
                code->states[code->starts[coded->symbol] + (state >> n_bits) - frequency];
        }
    }
}

/* What a reader remembers from column to column. */
struct key_writer {
    struct bit_writer out;
    const uint8_t *stated;
    uint64_t constant;
    bool says_something;
    size_t n_residues;
};

static void write_presence(struct key_writer *writer, const uint8_t *states, const uint8_t *listed,
                           size_t n_rows)
{
    bool is_own = memcmp(states, listed, n_rows) != 0;
    put_bits(&writer->out, is_own, 1);
    if (!is_own)
        return;
    bool is_new = !writer->stated || memcmp(states, writer->stated, n_rows) != 0;
    put_bits(&writer->out, is_new, 1);
    for (size_t row = 0, end = 0; is_new && row < n_rows; row = end) {
        while (end < n_rows && states[end] == states[row])
            end++;
        put_bits(&writer->out, states[row], 2);
        put_count(&writer->out, end - row);
    }
    writer->stated = states;
    writer->says_something = true;
}

static void write_neighbour(struct bit_writer *out, const struct model *model, size_t device)
{
    size_t devices_back = model->weight ? device - model->device : 0;
    put_bits(out, 2U * (model->keys_back != 0) + (devices_back != 0), 2);
    if (!model->weight)
        return;
    if (model->keys_back)
        put_count(out, model->keys_back);
    if (devices_back)
        put_count(out, devices_back);
    put_bits(out, model->weight != UNIT_WEIGHT, 1);
    if (model->weight != UNIT_WEIGHT) {
        unsigned shift = (unsigned)__builtin_ctzll((uint64_t)model->weight);
        put_number(out, zigzag((uint64_t)(model->weight >> shift)));
        put_bits(out, shift, 6);
    }
}

static void write_values(const struct key_encoder *encoder, struct key_writer *writer,
                         size_t device)
{
    const struct plan *plan = &encoder->plans.items[device];
    const struct model *model = &plan->model;
    struct bit_writer *out = &writer->out;
    write_neighbour(out, model, device);
    put_number(out, zigzag(model->first));
    put_number(out, model->step - 1);
    put_bits(out, model->order, 2);
    put_bits(out, model->code, 4);
    if (model->code) {
        put_bits(out, model->context, 2);
        put_bits(out, model->level, 6);
    }
    put_number(out, zigzag((uint64_t)((int64_t)model->bias >> bias_shift(model->level))));
    if (!model->code)
        return;
    for (size_t i = 0; !writer->n_residues && i < N_LANES; i++)
        put_bits(out, encoder->lanes[i], STATE_BITS);
    const struct coded_residue *coded = encoder->residues.items + writer->n_residues;
    for (size_t i = 0; i + 1 < plan->count; i++)
        put_bits(out, coded[i].state_bits, coded[i].n_state_bits);
    for (size_t i = 0; i + 1 < plan->count; i++)
        put_long_bits(out, coded[i].residue, class_bits(class_of(coded[i].residue)));
    writer->n_residues += plan->count - 1;
}

static void write_column(const struct key_encoder *encoder, struct key_writer *writer,
                         size_t device)
{
    const struct column_table *table = encoder->table;
    size_t start = start_of(table, encoder->key, device), n_rows = table->n_rows;
    write_presence(writer, table->states + start, table->listed + device * n_rows, n_rows);
    if (!encoder->plans.items[device].count)
        return;
    bool varies = encoder->varies.items[start / n_rows];
    uint64_t change = table->values[start] - writer->constant;
    writer->says_something |= varies || change;
    put_bits(&writer->out, varies, 1);
    if (varies) {
        write_values(encoder, writer, device);
        return;
    }
    put_bits(&writer->out, change != 0, 1);
    if (change)
        put_number(&writer->out, zigzag(change));
    writer->constant += change;
}

static bool plan_key(struct key_encoder *encoder)
{
    const struct column_table *table = encoder->table;
    if (!ARRAY_RESERVE(encoder->varies, table->n_keys * table->n_devices) ||
        !ARRAY_RESERVE(encoder->needs, table->n_keys) ||
        !ARRAY_RESERVE(encoder->plans, table->n_devices))
        return false;
    encoder->needs.items[encoder->key].count = encoder->residues.count = 0;
    memset(encoder->classes, 0, table->n_rows);
    encoder->search.classes_before = encoder->classes;
    encoder->search.level_before = 0;
    for (size_t device = 0; device < table->n_devices; device++)
        if (!plan_column(encoder, device))
            return false;
    return true;
}

void encode_key(struct key_encoder *encoder, const struct column_table *table, size_t key,
                struct byte_writer *out)
{
    encoder->table = table;
    encoder->key = key;
    if (out->out_of_memory || !plan_key(encoder)) {
        out->out_of_memory = true;
        return;
    }
    code_symbols(encoder);
    size_t start = out->bytes.count;
    struct key_writer writer = {.out = {.out = out}};
    for (size_t device = 0; device < table->n_devices; device++)
        write_column(encoder, &writer, device);
    finish_bits(&writer.out);
    if (!writer.says_something)
        out->bytes.count = start;
}
