/* The packed format, on made-up samples: nothing is lost, and damage never gives a wrong value. */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "record/packed/format.h"
#include "record/packed/kernel.h"
#include "record/packed/make.h"
#include "record/packed/rows.h"
#include "tests/unit/harness.h"

enum {
    N_TYPES = 3,
    MOST_KEYS = 16,
    MOST_DEVICES = 40
};

struct recipe {
    uint64_t seed;
    size_t n_samples, n_keys, n_devices;
    unsigned upheaval; /* in a thousand: how often devices, presence, types and headers change */
};

struct maker {
    const struct recipe *recipe;
    uint64_t random;
    size_t n_made;
    struct rec_key keys[MOST_KEYS];
    struct rec_type types[N_TYPES];
    struct rec_rows rows[N_TYPES], *tables[N_TYPES];
    uint64_t values[N_TYPES][MOST_DEVICES][MOST_KEYS];
    struct rec_header header;
    struct rec_job jobs[2];
    struct rec_sample sample;
};

static uint64_t roll(struct maker *maker, uint64_t sides)
{
    return test_random(&maker->random) % sides;
}

static bool by_chance(struct maker *maker)
{
    return roll(maker, 1000) < maker->recipe->upheaval;
}

static bool seldom(struct maker *maker)
{
    return by_chance(maker) && !roll(maker, 7);
}

static void maker_start(struct maker *maker, const struct recipe *recipe)
{
    static const struct rec_fact fact = {"event", "r01c7"};
    static const char *const names[] = {"cpu", "net", "odd"};
    *maker = (struct maker){.recipe = recipe,
                            .random = recipe->seed,
                            .header = {"n1", "boot", NS_PER_SECOND, {&fact, 1}},
                            .jobs = {{"7", {&fact, 1}}, {"8", {0}}},
                            .sample = {.wall = 1700000000 * NS_PER_SECOND}};
    for (size_t i = 0; i < MOST_KEYS; i++)
        maker->keys[i] =
            (struct rec_key){&"abcdefghijklmnop"[i], i % 3,         64 - 4 * (i % 5), 1 + i % 2,
                             i % 4 ? "" : "B",       {&fact, i % 2}};
    for (size_t i = 0; i < N_TYPES; i++) {
        size_t n_keys = i < 2 ? recipe->n_keys : recipe->seed % 3;
        maker->types[i] = (struct rec_type){names[i], maker->keys, n_keys, {&fact, i % 2}};
        maker->rows[i].type = &maker->types[i];
        maker->tables[i] = &maker->rows[i];
    }
}

/* Each way of moving suits another model. */
static uint64_t next_value(struct maker *maker, uint64_t value, uint64_t other, size_t way)
{
    static const uint64_t edges[] = {0, 1, UINT64_MAX, INT64_MAX, (uint64_t)INT64_MIN, 1ULL << 56};
    uint64_t noise = test_random(&maker->random) >> roll(maker, 64), row = maker->n_made;
    const uint64_t ways[] = {0,
                             UINT64_MAX - 5,
                             value + 600,
                             value + 1000000 + noise % 100,
                             other + noise % 4,
                             other * 3 + noise % 2,
                             -other,
                             value + 4096 * (noise % 9) - 16384,
                             (value + (1ULL << 45) + noise % 1000) % (1ULL << 48),
                             noise,
                             edges[noise % COUNT_OF(edges)],
                             value + !roll(maker, 30),
                             row * row * 1000 + noise % 3,
                             5000 + noise % 50,
                             other / 7 + row,
                             (uint64_t)INT64_MIN * (noise % 2),
                             value + (noise >> 8)};
    return ways[way % COUNT_OF(ways)];
}

static void fill_rows(struct maker *maker, size_t type)
{
    struct rec_rows *rows = &maker->rows[type];
    size_t n_devices = type ? 1 + type : maker->recipe->n_devices;
    rec_rows_begin(rows);
    if (by_chance(maker))
        return;
    for (size_t i = 0, turn = by_chance(maker); i < n_devices; i++) {
        size_t device = (i + turn) % n_devices;
        char name[24];
        struct rec_row row;
        if (by_chance(maker))
            continue;
        snprintf(name, sizeof name, "%zu", by_chance(maker) ? roll(maker, 50) : device);
        REQUIRE(rec_rows_add(rows, name, strlen(name), &row) == 0);
        uint64_t *values = maker->values[type][device];
        for (size_t key = 0; key < rows->type->n_keys; key++) {
            uint64_t other = key ? values[key - 1] : maker->values[type][device / 2][0];
            size_t way = maker->recipe->seed + key * (1 + type) + device / 3;
            rec_row_set(row, key, values[key] = next_value(maker, values[key], other, way));
            if (by_chance(maker) || (maker->recipe->upheaval && key == 5 && maker->n_made % 4))
                row.present[key] = roll(maker, 4) ? 0 : REC_AFTER_UNKNOWN;
        }
    }
    rec_rows_end(rows);
}

static const struct rec_sample *maker_next(struct maker *maker)
{
    static const struct rec_mark marks[] = {{"begin", "7", ""}, {"text", "", "\xff and\n"}};
    struct rec_sample *sample = &maker->sample;
    if (maker->n_made == maker->recipe->n_samples)
        return NULL;
    if (seldom(maker))
        maker->header.host = roll(maker, 2) ? "n1" : "n2";
    if (seldom(maker))
        maker->keys[0].scale++;
    sample->header = &maker->header;
    sample->wall += by_chance(maker) ? -(int64_t)roll(maker, 1ULL << 40) : NS_PER_SECOND;
    sample->monotonic = by_chance(maker) ? 0 : (int64_t)(maker->n_made << 30 | roll(maker, 999));
    sample->n_jobs = roll(maker, 20) ? sample->n_jobs : roll(maker, 3);
    sample->jobs = maker->jobs + (sample->n_jobs == 1);
    sample->n_marks = roll(maker, 10) ? 0 : roll(maker, 3);
    sample->marks = marks;
    sample->tables = maker->tables;
    sample->n_tables = seldom(maker) ? 0 : N_TYPES;
    for (size_t i = 0; i < N_TYPES; i++)
        fill_rows(maker, i);
    maker->n_made++;
    return sample;
}

static void maker_free(struct maker *maker)
{
    for (size_t i = 0; i < N_TYPES; i++)
        rec_rows_free(&maker->rows[i]);
}

static int walk(const struct packed_input *input, struct packed_pass *pass)
{
    struct maker maker;
    int result = 0;
    maker_start(&maker, input->context);
    for (const struct rec_sample *sample; !result && (sample = maker_next(&maker));)
        result = packed_pass_sample(pass, sample);
    maker_free(&maker);
    return result;
}

static struct packed_input input_of(const struct recipe *recipe)
{
    return (struct packed_input){.walk = walk, .format = "made up", .data = "", .context = recipe};
}

static struct bytes pack(const struct recipe *recipe)
{
    struct bytes out = {0};
    struct packed_outcome outcome;
    struct packed_input input = input_of(recipe);
    REQUIRE(packed_make(&input, &out, &outcome, NULL) == 0);
    return out;
}

struct reading {
    size_t n_complaints, n_samples, n_lost_tables, n_wrong;
    char cause[400];
};

static void note(void *context, enum rec_fault fault, uint64_t position, const char *cause)
{
    (void)fault, (void)position;
    struct reading *reading = context;
    reading->n_complaints++;
    snprintf(reading->cause, sizeof reading->cause, "%s", cause);
}

static bool has_same_values(const struct rec_rows *made, const struct rec_rows *read)
{
    bool same = made->read && made->devices.count == read->devices.count;
    for (size_t i = 0; same && i < made->devices.count; i++)
        same = text_equal(made->devices.items[i], read->devices.items[i]);
    for (size_t i = 0; same && i < rec_rows_cells(made); i++)
        same = made->present.items[i] == read->present.items[i] &&
               (!made->present.items[i] || made->values.items[i] == read->values.items[i]);
    return same;
}

/* It does not rely on the comparison that packing makes. */
static struct reading read_back(const struct recipe *recipe, const void *data, size_t size)
{
    struct reading reading = {0};
    struct rec_complaints complaints = {note, &reading};
    struct packed_file *file;
    struct maker maker;
    REQUIRE(packed_open((struct packed_source){NULL, data, size}, complaints, &file) == 0);
    REQUIRE(packed_check_spares(file, complaints) == 0);
    struct packed_rows *rows = packed_rows_new(file, complaints);
    maker_start(&maker, recipe);
    for (const struct rec_sample *read; packed_rows_next(rows, &read) > 0; reading.n_samples++) {
        const struct rec_sample *made = maker_next(&maker);
        REQUIRE(made && made->n_tables == read->n_tables && packed_rows_values(rows, NULL) == 0);
        reading.n_wrong += made->wall != read->wall || made->monotonic != read->monotonic ||
                           made->n_jobs != read->n_jobs || made->n_marks != read->n_marks ||
                           !text_equal(made->header->host, read->header->host);
        for (size_t i = 0; i < made->n_tables; i++) {
            if (read->tables[i]->read)
                reading.n_wrong += !has_same_values(made->tables[i], read->tables[i]);
            else
                reading.n_lost_tables += made->tables[i]->read;
        }
    }
    maker_free(&maker);
    packed_rows_free(rows);
    packed_close(file);
    return reading;
}

/* The portable kernel takes the keys backwards, so each finds for itself what it builds on. */
static void check_kernels_agree(const struct packed_file *file, const struct packed_block *block,
                                const struct packed_table *table)
{
    struct packed_decoder *best = packed_decoder_new(), *portable = packed_decoder_new();
    const struct packed_layout *layout;
    struct rec_complaints nobody = {0};
    packed_decoder_use(portable, kernel_portable);
    REQUIRE(packed_decode_table(best, file, block, table, true, nobody, &layout) == 0);
    REQUIRE(packed_decode_table(portable, file, block, table, false, nobody, &layout) == 0);
    const struct packed_column *a, *b;
    for (size_t key = 0; key < table->type->n_keys; key++)
        REQUIRE(packed_decode_key(best, key, &a) == 0);
    for (size_t key = table->type->n_keys; key-- > 0;) {
        REQUIRE(packed_decode_key(best, key, &a) == 0 && packed_decode_key(portable, key, &b) == 0);
        for (size_t i = 0; i < layout->n_devices; i++)
            REQUIRE(a[i].values && b[i].values
                        ? memcmp(a[i].values, b[i].values, layout->n_rows * 8) == 0
                        : !a[i].values && !b[i].values && a[i].constant == b[i].constant);
    }
    packed_decoder_free(best);
    packed_decoder_free(portable);
}

TEST(random_samples_come_back_whole_from_every_kernel)
{
    static const unsigned upheavals[] = {0, 0, 5, 150};
    for (uint64_t seed = 0; seed < 120; seed++) {
        uint64_t random = seed;
        struct recipe recipe = {seed, 1 + test_random(&random) % (seed % 3 ? 200 : 20),
                                1 + test_random(&random) % MOST_KEYS,
                                1 + test_random(&random) % (seed % 10 ? 5 : MOST_DEVICES),
                                upheavals[seed % 4]};
        struct bytes packed = pack(&recipe);
        struct reading reading = read_back(&recipe, packed.data, packed.size);
        CHECK_NUMBER(reading.n_samples, recipe.n_samples);
        CHECK_NUMBER(reading.n_complaints + reading.n_lost_tables + reading.n_wrong, 0);
        struct packed_file *file;
        REQUIRE(packed_open((struct packed_source){NULL, packed.data, packed.size},
                            (struct rec_complaints){0}, &file) == 0);
        for (size_t i = 0; i < file->n_blocks; i++)
            for (size_t j = 0; j < file->blocks[i].n_tables; j++)
                if (file->blocks[i].tables[j].n_chunks)
                    check_kernels_agree(file, &file->blocks[i], &file->blocks[i].tables[j]);
        packed_close(file);
        free(packed.data);
    }
}

static const struct recipe small = {.seed = 3, .n_samples = 132, .n_keys = 1, .n_devices = 1};

TEST(any_flipped_byte_is_reported_and_costs_one_table_at_most)
{
    struct bytes packed = pack(&small);
    for (size_t at = 0; at < packed.size; at++) {
        packed.data[at] ^= (char)(1 << at % 8);
        struct reading reading = read_back(&small, packed.data, packed.size);
        packed.data[at] ^= (char)(1 << at % 8);
        REQUIRE(reading.n_complaints == 1 && !reading.n_wrong);
        REQUIRE(reading.n_samples == small.n_samples && reading.n_lost_tables <= 128);
    }
    free(packed.data);
}

TEST(a_file_that_is_cut_anywhere_gives_its_whole_tables)
{
    struct bytes packed = pack(&small);
    size_t n_tables = 0;
    for (size_t size = 0; size < packed.size; size++) {
        char *cut = malloc(size + !size); /* so that a sanitizer sees a read past its end */
        REQUIRE(cut);
        struct reading reading = read_back(&small, memcpy(cut, packed.data, size), size);
        free(cut);
        size_t now = reading.n_samples * N_TYPES - reading.n_lost_tables;
        REQUIRE(reading.n_complaints == 1 && !reading.n_wrong && now >= n_tables);
        n_tables = now;
    }
    CHECK_NUMBER(n_tables, small.n_samples * N_TYPES);
    free(packed.data);
}

TEST(comparing_tells_equal_from_longer_and_from_different)
{
    struct bytes packed = pack(&small);
    struct recipe recipes[] = {small, small, small, small};
    static const int expected[] = {PACKED_EQUALS, PACKED_GOES_ON, PACKED_DIFFERS, PACKED_DIFFERS};
    recipes[1].n_samples--;
    recipes[2].n_samples++;
    recipes[3].seed += 3;
    for (size_t i = 0; i < COUNT_OF(recipes); i++) {
        struct packed_input input = input_of(&recipes[i]);
        struct packed_outcome outcome;
        CHECK_NUMBER(packed_compare(&input, packed.data, packed.size, &outcome), expected[i]);
    }
    free(packed.data);
}

static struct reading read_with_footer_byte(size_t at, uint8_t value)
{
    struct bytes packed = pack(&small);
    uint8_t *trailer = (uint8_t *)packed.data + packed.size - TRAILER_SIZE;
    size_t size = load_u32(trailer), offset = packed.size - TRAILER_SIZE - size;
    uint8_t *footer = trailer - size;
    footer[at] = value;
    store_u32(footer, checksum_at(offset, footer + CHECKSUM_SIZE, size - CHECKSUM_SIZE));
    struct reading reading = read_back(&small, packed.data, packed.size);
    free(packed.data);
    return reading;
}

TEST(a_newer_major_version_is_refused_by_name_and_a_minor_one_is_read)
{
    struct reading major = read_with_footer_byte(PARCEL_MAJOR_AT, 3);
    CHECK_NUMBER(major.n_samples, 0);
    CHECK_CONTAINS(major.cause, "packed format version 3");
    struct reading minor = read_with_footer_byte(PARCEL_MINOR_AT, 9);
    CHECK_NUMBER(minor.n_samples, small.n_samples);
    CHECK_NUMBER(minor.n_complaints, 0);
}

struct counted {
    const struct bytes *bytes;
    size_t *n_read;
};

static int read_counted(const void *context, uint64_t offset, size_t size, void *out)
{
    const struct counted *counted = context;
    REQUIRE(offset + size <= counted->bytes->size);
    memcpy(out, counted->bytes->data + offset, size);
    *counted->n_read += size;
    return 0;
}

TEST(one_key_of_one_block_is_read_without_the_rest)
{
    struct recipe recipe = {.seed = 1, .n_samples = 1000, .n_keys = 16, .n_devices = 40};
    struct bytes packed = pack(&recipe);
    size_t n_read = 0;
    struct counted counted = {&packed, &n_read};
    struct packed_file *file;
    struct rec_complaints nobody = {0};
    REQUIRE(packed_open((struct packed_source){read_counted, &counted, packed.size}, nobody,
                        &file) == 0);
    CHECK_NUMBER(n_read, PACKED_FIRST_READ);
    const struct packed_block *block = &file->blocks[1];
    struct packed_decoder *decoder = packed_decoder_new();
    for (size_t key = 0; key < recipe.n_keys; key++) {
        const struct packed_layout *layout;
        const struct packed_column *columns;
        n_read = 0;
        REQUIRE(!packed_decode_table(decoder, file, block, block->tables, false, nobody, &layout));
        REQUIRE(!packed_decode_key(decoder, key, &columns));
        REQUIRE(n_read < block->tables->size / 2);
    }
    packed_decoder_free(decoder);
    packed_close(file);
    free(packed.data);
}
