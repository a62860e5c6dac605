#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "record/bytes.h"
#include "record/frame.h"
#include "record/parser.h"
#include "record/writer.h"
#include "tests/unit/harness.h"

enum {
    N_SAMPLES = 150,
    N_DEVICES = 3,
    N_KEYS = 3
};

static const struct rec_fact event = {"event", "cycles"}, user = {"user", "u1"};
static const struct rec_key keys[N_KEYS] = {
    {"a", REC_COUNTER, 48, 64, "B", {&event, 1}},
    {"b", REC_GAUGE, 64, 1, "", {0}},
    {"c", REC_COUNTER, 64, 1, "cs", {0}},
};
static const struct rec_type type = {"t", keys, N_KEYS, {0}};
static const struct rec_header header = {"node", "boot", NS_PER_SECOND, {0}};

struct file {
    uint8_t data[65536];
    size_t size, ends[N_SAMPLES];
};

struct reading {
    size_t samples, with_values, wrong, complaints;
    char cause[400];
};

/* The truth is a function of the sample's number, so a reader can be checked at any point. */
static bool is_read(size_t sample)
{
    return sample % 17 != 5;
}

static size_t devices_in(size_t sample)
{
    return sample / 40 % 2 ? N_DEVICES - 1 : N_DEVICES;
}

static bool true_value(size_t sample, size_t cell, uint64_t *value)
{
    uint64_t state = (cell % N_KEYS == 2 ? sample / 5 : sample) * 100 + cell;
    *value = test_random(&state);
    *value >>= test_random(&state) % 64;
    if (sample / 10 % 2) /* devices that move in step */
        *value = sample * 1000003 + *value % 4;
    return test_random(&state) % 8 != 0;
}

static void write_file(struct file *file)
{
    struct rec_writer *writer = rec_writer_new();
    struct rec_rows rows = {.type = &type}, *tables[] = {&rows};
    struct rec_job job = {"7", {&user, 1}};
    struct rec_mark mark = {REC_MARK_BEGIN, "7", ""};
    file->size = 0;
    for (size_t i = 0; i < N_SAMPLES; i++) {
        rec_rows_begin(&rows);
        for (size_t device = 0; is_read(i) && device < devices_in(i); device++) {
            struct rec_row row;
            REQUIRE(rec_rows_add(&rows, &"xyz"[device], 1, &row) == 0);
            for (size_t key = 0; key < N_KEYS; key++)
                row.present[key] = true_value(i, device * N_KEYS + key, &row.values[key]);
        }
        if (is_read(i))
            rec_rows_end(&rows);
        struct rec_sample sample = {&header, (int64_t)i, 5,      &job, 1,
                                    &mark,   i == 0,     tables, 1,    false};
        const void *bytes;
        size_t size;
        REQUIRE(rec_writer_encode(writer, &sample, &bytes, &size) == 0);
        memcpy(file->data + file->size, bytes, size);
        file->ends[i] = file->size += size;
    }
    rec_rows_free(&rows);
    rec_writer_free(writer);
}

static void note_complaint(void *context, enum rec_fault fault, uint64_t at, const char *cause)
{
    struct reading *reading = context;
    (void)fault, (void)at;
    reading->complaints++;
    snprintf(reading->cause, sizeof reading->cause, "%s", cause);
}

static bool rows_are_true(const struct rec_rows *rows, size_t sample)
{
    bool good = rows->read == is_read(sample) && rec_type_equal(rows->type, &type);
    if (!good || !rows->read)
        return good;
    for (size_t cell = 0; cell < rec_rows_cells(rows); cell++) {
        uint64_t value;
        bool present = true_value(sample, cell, &value);
        good &=
            rows->present.items[cell] == present && (!present || rows->values.items[cell] == value);
    }
    return good && rows->devices.count == devices_in(sample);
}

/* Decodes the values of every `stride`th sample. */
static struct reading read_file(const uint8_t *data, size_t size, size_t stride)
{
    struct reading reading = {0};
    struct rec_parser *parser =
        rec_parser_new(data, size, (struct rec_complaints){note_complaint, &reading});
    const struct rec_sample *sample;
    while (rec_parser_next(parser, &sample) == 1) {
        if (reading.samples++ % stride || !sample->n_tables)
            continue;
        rec_parser_values(parser, NULL);
        reading.with_values++;
        reading.wrong += !rows_are_true(sample->tables[0], (size_t)sample->wall) ||
                         !rec_fact(sample->jobs[0].facts, "user") ||
                         sample->n_marks != (sample->wall == 0);
    }
    rec_parser_free(parser);
    return reading;
}

static struct file file;

TEST(values_absences_and_devices_come_back)
{
    write_file(&file);
    for (size_t stride = 1; stride <= 50; stride += 49) {
        struct reading reading = read_file(file.data, file.size, stride);
        CHECK_NUMBER(reading.with_values, N_SAMPLES / stride);
        CHECK_NUMBER(reading.wrong + reading.complaints, 0);
    }
}

TEST(a_file_cut_at_any_byte_keeps_all_before_the_cut)
{
    write_file(&file);
    size_t whole = 0;
    for (size_t size = 1; size < file.size; size++) {
        whole += size == file.ends[whole];
        struct reading reading = read_file(file.data, size, 7);
        REQUIRE(reading.samples == whole && !reading.wrong);
        REQUIRE(reading.complaints == !(whole && size == file.ends[whole - 1]));
    }
}

TEST(any_flipped_byte_costs_a_bounded_span_and_is_reported)
{
    write_file(&file);
    uint64_t seed = 1;
    for (size_t at = 0; at < file.size; at++) {
        uint8_t flip = (uint8_t)(1 + test_random(&seed) % 255);
        file.data[at] ^= flip;
        struct reading reading = read_file(file.data, file.size, 1);
        file.data[at] ^= flip;
        REQUIRE(!reading.wrong && reading.complaints >= 1);
        REQUIRE(reading.with_values >= N_SAMPLES - SAMPLES_PER_HEADER);
    }
}

TEST(a_missing_frame_is_noticed_though_no_checksum_fails)
{
    write_file(&file);
    size_t from = file.ends[9], to = file.ends[10];
    memmove(file.data + from, file.data + to, file.size - to);
    struct reading reading = read_file(file.data, file.size - (to - from), 1);
    CHECK_NUMBER(reading.samples, N_SAMPLES - 1);
    CHECK_NUMBER(reading.with_values, N_SAMPLES - SAMPLES_PER_HEADER + 10);
    CHECK_NUMBER(reading.wrong, 0);
    CHECK_CONTAINS(reading.cause, "missing");
}

static void insert_frame(size_t at, const char *body, size_t size)
{
    memmove(file.data + at + FRAME_PREFIX + size, file.data + at, file.size - at);
    memcpy(file.data + at + FRAME_PREFIX, body, size);
    frame_seal(file.data + at, size);
    file.size += FRAME_PREFIX + size;
}

TEST(a_frame_that_claims_more_than_it_holds_is_only_damage)
{
    const char *const bodies[] = {"\xdd\xff\xff\xff\xff", "\x92\x63\xdf\x7f\xff\xff\xff",
                                  "\x92\x63\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91\x91"
                                  "\x91\x91\x91\x91\x01"};
    for (size_t i = 0; i < COUNT_OF(bodies); i++) {
        write_file(&file);
        insert_frame(file.ends[3], bodies[i], strlen(bodies[i]));
        struct reading reading = read_file(file.data, file.size, 1);
        CHECK_NUMBER(reading.samples, N_SAMPLES);
        CHECK_NUMBER(reading.complaints, 1);
    }
}

TEST(unknown_frames_are_skipped_and_a_newer_version_is_refused_by_name)
{
    write_file(&file);
    insert_frame(file.ends[3], "\x92\x63\xc0", 3);
    struct reading reading = read_file(file.data, file.size, 1);
    CHECK_NUMBER(reading.with_values, N_SAMPLES);
    CHECK_NUMBER(reading.wrong + reading.complaints, 0);

    insert_frame(0, "\x92\x00\x03", 3);
    reading = read_file(file.data, file.size, 1);
    CHECK_NUMBER(reading.samples, 0);
    CHECK_CONTAINS(reading.cause, "version 3");
}

/* Jobs come and go, and each has a device. Two samples in three are partial. */
static size_t fill_crowd(size_t sample, struct rec_rows *rows, struct rec_job *jobs)
{
    static const char *const ids[] = {"0", "1", "2", "3", "4", "5", "6", "7"};
    static const struct rec_fact other = {"user", "u2"};
    size_t count = 0;
    rec_rows_begin(rows);
    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        size_t job = sample / 30 % 2 ? COUNT_OF(ids) - 1 - i : i;
        uint64_t state = (sample % 3 ? sample : sample / 6) * 100 + job;
        struct rec_row row;
        if (test_random(&state) % 4 == 0)
            continue;
        jobs[count++] = (struct rec_job){ids[job], {test_random(&state) % 4 ? &user : &other, 1}};
        REQUIRE(rec_rows_add(rows, ids[job], 1, &row) == 0);
        for (size_t key = 0; key < N_KEYS; key++)
            row.present[key] = true_value(sample, job * N_KEYS + key, &row.values[key]);
    }
    rec_rows_end(rows);
    return count;
}

static bool rows_agree(const struct rec_rows *a, const struct rec_rows *b)
{
    bool good = a->read && a->devices.count == b->devices.count;
    for (size_t cell = 0; good && cell < rec_rows_cells(a); cell++)
        good = strcmp(a->devices.items[cell / N_KEYS], b->devices.items[cell / N_KEYS]) == 0 &&
               a->present.items[cell] == b->present.items[cell] &&
               (!a->present.items[cell] || a->values.items[cell] == b->values.items[cell]);
    return good;
}

/* A parser that goes on from where the old one, which it frees, had come to. */
static struct rec_parser *resume(struct rec_parser *old)
{
    struct byte_writer state = {0};
    struct rec_parser *parser = rec_parser_new(file.data, file.size, (struct rec_complaints){0});
    rec_parser_start_at(parser, rec_parser_save(old, &state));
    REQUIRE(rec_parser_restore(parser, state.bytes.items, state.bytes.count) == 0);
    free(state.bytes.items);
    rec_parser_free(old);
    return parser;
}

TEST(partial_samples_and_changing_lists_read_back_from_any_saved_place)
{
    struct rec_writer *writer = rec_writer_new();
    struct rec_rows rows = {.type = &type}, *tables[] = {&rows};
    struct rec_job jobs[8];
    file.size = 0;
    for (size_t i = 0; i < N_SAMPLES; i++) {
        struct rec_sample sample = {
            &header,          .jobs = jobs,  .n_jobs = fill_crowd(i, &rows, jobs),
            .tables = tables, .n_tables = 1, .is_partial = i % 3};
        const void *bytes;
        size_t size;
        REQUIRE(rec_writer_encode(writer, &sample, &bytes, &size) == 0);
        REQUIRE(size <= sizeof file.data - file.size);
        memcpy(file.data + file.size, bytes, size);
        file.size += size;
    }
    rec_writer_free(writer);
    struct rec_parser *parser = rec_parser_new(file.data, file.size, (struct rec_complaints){0});
    for (size_t i = 0; i < N_SAMPLES; i++) {
        const struct rec_sample *sample;
        REQUIRE(rec_parser_next(parser, &sample) == 1);
        REQUIRE(sample->n_tables == 1 && sample->n_jobs == fill_crowd(i, &rows, jobs));
        REQUIRE(sample->is_partial == (i % 3 != 0));
        for (size_t job = 0; job < sample->n_jobs; job++)
            REQUIRE(rec_job_equal(&sample->jobs[job], &jobs[job]));
        if (i % 5) {
            rec_parser_values(parser, NULL);
            REQUIRE(rows_agree(sample->tables[0], &rows));
        }
        if (i % 7 == 0)
            parser = resume(parser);
    }
    rec_parser_free(parser);
    rec_rows_free(&rows);
}
