/* TACC Stats' text files, versions 1.0 to 3.0, as an input.
 *
 *     $tacc_stats 1.0.5
 *     $hostname c401-101.example.edu
 *     !cpu user,E,U=cs idle,E,U=cs
 *
 *     1380663072 1835740
 *     %begin 1835740
 *     cpu 11 28525379 1230719
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/input/input.h"
#include "reader/input/tacc_clock.h"
#include "reader/input/tacc_skip.h"
#include "reader/input/tacc_types.h"

enum {
    LONGEST_LINE = 1 << 20,
    MOST_FACTS = 64
};
#define TOO_LONG "the line is over 1 MiB long"

struct tacc_line {
    const char *start, *end; /* without the line ending, or spaces before it */
    const char *next;
};

struct tacc {
    const char *at, *end;
    const char *cut;      /* if the file is not whole, what lies from `end` to here is lost */
    uint64_t line_number; /* of `at` */
    bool cut_short, after_blank, in_header, skipping;
    bool exported; /* by jobstats, with the additions of docs/export.md */
    struct rec_complaints complaints;
    unsigned generation;

    struct tacc_types types;
    struct arena header_memory, sample_memory;
    struct rec_header header;
    struct rec_fact facts[MOST_FACTS + 1];
    struct tacc_clock clock;

    struct rec_sample sample;
    ARRAY(struct rec_job) jobs;
    ARRAY(struct rec_mark) marks;
    const char *values_start, *values_end;
    uint64_t values_line;
    const char *earlier_start, *earlier_end; /* the values of the record before */
};

static struct tacc_line line_at(const char *start, const char *limit)
{
    const char *end = memchr(start, '\n', (size_t)(limit - start));
    struct tacc_line line = {start, end ? end : limit, end ? end + 1 : limit};
    while (line.end > start && (line.end[-1] == ' ' || line.end[-1] == '\r'))
        line.end--;
    return line;
}

/* What follows `tag` in an export's comment that starts at `at`; else "". */
static const char *annotation(const struct tacc *tacc, const char *at, const char *tag)
{
    return tacc->exported && at < tacc->end && text_starts(at, tag) ? at + strlen(tag) : "";
}

static char *copy_line(struct arena *arena, struct tacc_line line, size_t skipped)
{
    return arena_strndup(arena, line.start + skipped, (size_t)(line.end - line.start) - skipped);
}

static bool is_too_long(struct tacc_line line)
{
    return line.end - line.start > LONGEST_LINE;
}

static const char *after_byte_order_mark(const struct contents *contents)
{
    return contents->data + (text_starts(contents->data, "\xef\xbb\xbf") ? 3 : 0);
}

static bool recognise(const struct contents *contents)
{
    const char *text = after_byte_order_mark(contents);
    text += strspn(text, " \r\n");
    return text_starts(text, "$tacc_stats") || text_starts(text, "$hpcperfstats") ||
           text_starts(text, "$hostname ");
}

static const char *start_of_line(const char *start, const char *end)
{
    const char *newline = memrchr(start, '\n', (size_t)(end - start));
    return newline ? newline + 1 : start;
}

static void *open_parser(const struct contents *contents, struct rec_complaints complaints)
{
    struct tacc *tacc = malloc(sizeof *tacc);
    if (!tacc)
        return NULL;
    *tacc = (struct tacc){.at = after_byte_order_mark(contents),
                          .end = contents->data + contents->size,
                          .line_number = 1,
                          .complaints = complaints,
                          .header = {.boot_id = ""}};
    tacc->cut_short = tacc->end[-1] != '\n' && !contents->incomplete;
    if (tacc->cut_short || contents->incomplete) {
        tacc->cut = tacc->end;
        tacc->end = start_of_line(tacc->at, tacc->end);
    }
    return tacc;
}

static void close_parser(void *parser)
{
    struct tacc *tacc = parser;
    tacc_types_free(&tacc->types);
    arena_free(&tacc->header_memory);
    arena_free(&tacc->sample_memory);
    free(tacc->clock.seen.items);
    free(tacc->jobs.items);
    free(tacc->marks.items);
    free(tacc);
}

static void start_header(struct tacc *tacc)
{
    arena_reset(&tacc->header_memory);
    tacc->header = (struct rec_header){.boot_id = "", .facts = {tacc->facts, 1}};
    tacc->facts[0] = (struct rec_fact){"format", "tacc_stats"};
    tacc->clock.seen.count = 0;
    tacc->in_header = true;
    tacc->exported = tacc->types.has_sentinels = false;
    tacc->generation++;
}

static int read_property(struct tacc *tacc, struct tacc_line line)
{
    bool is_version =
        text_starts(line.start, "$tacc_stats") || text_starts(line.start, "$hpcperfstats");
    if (!tacc->generation ||
        (!tacc->in_header && (is_version || text_starts(line.start, "$hostname "))))
        start_header(tacc);
    char *value = copy_line(&tacc->header_memory, line, 1);
    if (!value)
        return -ENOMEM;
    const char *name = strsep(&value, " ");
    if (!value || !*value)
        return 0;
    uint64_t interval;
    tacc->exported |= text_equal(name, "jobstats");
    tacc->types.has_sentinels |= text_equal(name, "sentinels");
    if (tacc->exported && text_equal(name, "interval_ns") && text_to_u64(value, &interval) &&
        interval < REC_MAX_TIME)
        tacc->header.interval = (int64_t)interval;
    if (text_equal(name, "hostname") && strlen(value) <= REC_MAX_NAME)
        tacc->header.host = value;
    else if (tacc->header.facts.count < MOST_FACTS && strlen(name) <= REC_MAX_NAME)
        tacc->facts[tacc->header.facts.count++] =
            (struct rec_fact){is_version ? "version" : name, value};
    tacc->generation++;
    return 0;
}

/* $uptime is that of the first sample after it. */
static int finish_header(struct tacc *tacc, int64_t wall, const char *host)
{
    const char *uptime = rec_fact(tacc->header.facts, "uptime");
    double seconds;
    tacc->in_header = false;
    if (!tacc->header.host && host && strlen(host) <= REC_MAX_NAME &&
        !(tacc->header.host = arena_strdup(&tacc->header_memory, host)))
        return -ENOMEM;
    int64_t now = wall / NS_PER_SECOND;
    if (!uptime || !text_to_double(uptime, &seconds) || seconds <= 0 || seconds >= (double)now)
        return 0;
    const char *booted =
        arena_printf(&tacc->header_memory, "%lld", (long long)now - (long long)seconds);
    if (!booted)
        return -ENOMEM;
    tacc->facts[tacc->header.facts.count++] = (struct rec_fact){"booted", booted};
    return 0;
}

/* To the microsecond, which leaves the nanoseconds free to order samples of equal time. In an
 * export they have been used so already. */
static bool parse_time(const char *text, bool exported, int64_t *time)
{
    int64_t seconds = 0, fraction = 0;
    for (; text_is_digit(*text) && seconds < REC_MAX_TIME / NS_PER_SECOND; text++)
        seconds = seconds * 10 + (*text - '0');
    if (*text == '.')
        for (int64_t place = NS_PER_SECOND / 10; text_is_digit(*++text); place /= 10)
            fraction += place >= 1000 || exported ? (*text - '0') * place : 0;
    if (*text || seconds >= REC_MAX_TIME / NS_PER_SECOND)
        return false;
    *time = seconds * NS_PER_SECOND + fraction;
    return true;
}

static bool is_job(const char *id)
{
    return id && *id && !text_equal(id, "0") && !text_equal(id, "-") && strlen(id) <= REC_MAX_NAME;
}

/* 1 if it is "TIME JOBS [HOST]", 0 if not, or -ENOMEM. */
static int read_time_line(struct tacc *tacc, struct tacc_line line)
{
    arena_reset(&tacc->sample_memory);
    char *text = copy_line(&tacc->sample_memory, line, 0), *rest;
    if (!text)
        return -ENOMEM;
    int64_t wall;
    const char *time = strtok_r(text, " ", &rest);
    char *jobs = strtok_r(NULL, " ", &rest);
    const char *host = strtok_r(NULL, " ", &rest);
    if (!time || !parse_time(time, tacc->exported, &wall) || strtok_r(NULL, " ", &rest))
        return 0;
    /* With no blank line before it, it may be the tail of a broken line of values. */
    if (!tacc->after_blank && !tacc->in_header && llabs(wall - tacc->clock.last) > NS_PER_DAY)
        return 0;
    if (tacc->in_header && finish_header(tacc, wall, host) < 0)
        return -ENOMEM;
    tacc->jobs.count = tacc->marks.count = 0;
    for (const char *id; (id = strsep(&jobs, ","));) {
        if (tacc->jobs.count == REC_MAX_JOBS) {
            rec_complain(&tacc->complaints, REC_DAMAGED, tacc->line_number - 1,
                         "the record has over %d jobs; the rest are left out", REC_MAX_JOBS);
            break;
        }
        if (is_job(id) && !ARRAY_PUSH(tacc->jobs, (struct rec_job){.id = id}))
            return -ENOMEM;
    }
    tacc->sample.wall = wall;
    return 1;
}

static bool add_mark(struct tacc *tacc, const char *kind, const char *subject, const char *text)
{
    return ARRAY_PUSH(tacc->marks, (struct rec_mark){kind, subject, text});
}

static bool read_mark(struct tacc *tacc, struct tacc_line line)
{
    char *text = copy_line(&tacc->sample_memory, line, 1), *rest;
    if (!text)
        return false;
    text += strspn(text, " ");
    bool begins = text_starts(text, "begin ");
    if (begins || text_starts(text, "end ")) {
        const char *job = strtok_r(strchr(text, ' '), " ", &rest);
        return (!is_job(job) || add_mark(tacc, begins ? REC_MARK_BEGIN : REC_MARK_END, job, "")) &&
               (!begins || add_mark(tacc, REC_MARK_PROGRAMMED, "", ""));
    }
    if (text_equal(text, "rotate")) {
        const char *version = rec_fact(tacc->header.facts, "version");
        bool programs = version && text_equal(version, "2.2.1");
        return add_mark(tacc, REC_MARK_ROTATE, "", "") &&
               (!programs || add_mark(tacc, REC_MARK_PROGRAMMED, "", ""));
    }
    return text_starts(text, "procdump") || add_mark(tacc, REC_MARK_TEXT, "", text);
}

/* Passes over the rest of a record, taking its marks. */
static int find_end_of_record(struct tacc *tacc)
{
    tacc->earlier_start = tacc->values_start;
    tacc->earlier_end = tacc->values_end;
    tacc->values_start = tacc->at;
    tacc->values_line = tacc->line_number;
    for (; tacc->at < tacc->end; tacc->line_number++) {
        if (*tacc->at >= 'a')
            tacc->at = tacc_skip_values(tacc->at, tacc->end, &tacc->line_number);
        char first = *tacc->at;
        if (tacc->at == tacc->end || first == '$' || first == '!' || text_is_digit(first) ||
            (unsigned char)first < ' ')
            break;
        struct tacc_line line = line_at(tacc->at, tacc->end);
        if (line.end == line.start)
            break;
        if ((first == '%' || first == '^') && !read_mark(tacc, line))
            return -ENOMEM;
        tacc->at = line.next;
    }
    tacc->values_end = tacc->at;
    return 0;
}

/* The whole seconds of the next record, or -1. */
static int64_t next_time(const struct tacc *tacc)
{
    const char *at = tacc->at + strspn(tacc->at, " \r\n");
    int64_t seconds = 0;
    if (at >= tacc->end || !text_is_digit(*at))
        return -1;
    for (; text_is_digit(*at) && seconds < REC_MAX_TIME / NS_PER_SECOND; at++)
        seconds = seconds * 10 + (*at - '0');
    return seconds < REC_MAX_TIME / NS_PER_SECOND ? seconds * NS_PER_SECOND : -1;
}

static void skip_damage(struct tacc *tacc, uint64_t line_number, const char *cause)
{
    if (!tacc->skipping)
        rec_complain(&tacc->complaints, REC_DAMAGED, line_number, "%s", cause);
    tacc->skipping = true;
}

static int read_record(struct tacc *tacc, struct tacc_line line, uint64_t line_number)
{
    int result = read_time_line(tacc, line);
    if (result == 0)
        skip_damage(tacc, line_number,
                    "expected a time and a job; lines are lost up to the next record");
    if (result <= 0 || (result = find_end_of_record(tacc)) < 0)
        return result;
    if (tacc->cut && tacc->values_start == tacc->end) /* only its time is left */
        return 0;
    if (!tacc->header.host) {
        skip_damage(tacc, line_number, "no $hostname line says whose samples these are");
        return 0;
    }
    tacc->skipping = false;
    struct tacc_record record = {tacc->sample.wall, tacc->values_start,
                                 (size_t)(tacc->values_end - tacc->values_start)};
    result = tacc_clock_place(&tacc->clock, record, tacc->marks.count, next_time(tacc),
                              &tacc->complaints, line_number);
    tacc->sample.wall = tacc->clock.last;
    return result;
}

static int read_line(struct tacc *tacc, struct tacc_line line, uint64_t line_number)
{
    char first = *line.start;
    if (is_too_long(line)) {
        skip_damage(tacc, line_number, TOO_LONG "; lines are lost up to the next record");
        return 0;
    }
    if (first == '$')
        return read_property(tacc, line);
    if (text_is_digit(first))
        return read_record(tacc, line, line_number);
    if (first == '!') {
        if (!tacc->generation)
            start_header(tacc);
        tacc->generation++;
        int result = tacc_types_declare(&tacc->types, line.start + 1, line.end,
                                        annotation(tacc, line.next, "#bounds "));
        if (result == -EBADMSG)
            rec_complain(&tacc->complaints, REC_DAMAGED, line_number, "%s", tacc->types.fault);
        return result == -EBADMSG ? 0 : result;
    }
    if (first != '#' && first != '@' && first != '%' && first != '^')
        skip_damage(tacc, line_number,
                    "the line belongs to no record; lines are lost up to the next one");
    return 0;
}

static int next(void *parser, const struct rec_sample **sample)
{
    struct tacc *tacc = parser;
    int result = 0;
    while (!result && tacc->at < tacc->end) {
        struct tacc_line line = line_at(tacc->at, tacc->end);
        tacc->at = line.next;
        uint64_t line_number = tacc->line_number++;
        if (line.end > line.start)
            result = read_line(tacc, line, line_number);
        tacc->after_blank = line.end == line.start;
    }
    if (!result && tacc->cut_short) {
        rec_complain(&tacc->complaints, REC_CUT_SHORT, tacc->line_number,
                     "the last line is cut short");
        tacc->cut_short = false;
    }
    tacc->sample = (struct rec_sample){.header = &tacc->header,
                                       .wall = tacc->sample.wall,
                                       .jobs = tacc->jobs.items,
                                       .n_jobs = tacc->jobs.count,
                                       .marks = tacc->marks.items,
                                       .n_marks = tacc->marks.count,
                                       .tables = tacc->types.tables.items,
                                       .n_tables = tacc->types.tables.count};
    for (size_t i = 0; i < tacc->sample.n_tables; i++)
        rec_rows_begin(tacc->sample.tables[i]);
    *sample = &tacc->sample;
    return result;
}

static bool is_of_type(const char *line, const char *type)
{
    return text_starts(line, type) && line[strlen(type)] == ' ';
}

/* A sum over some of a type's devices would pass for the sum over all of them. So the record that a
 * cut runs through loses the type that was being written, and any that has fewer devices now. */
static void drop_unfinished_types(struct tacc *tacc)
{
    const char *last = tacc->end;
    if (*last < 'a' || !memchr(last, ' ', (size_t)(tacc->cut - last)))
        last = start_of_line(tacc->values_start, tacc->end - 1);
    for (size_t i = 0; i < tacc->sample.n_tables; i++) {
        struct rec_rows *rows = tacc->sample.tables[i];
        size_t n_earlier = 0;
        for (const char *at = tacc->earlier_start; at && at < tacc->earlier_end;
             at = line_at(at, tacc->earlier_end).next)
            n_earlier += is_of_type(at, rows->type->name);
        if (rows->filled < n_earlier || is_of_type(last, rows->type->name))
            rec_rows_begin(rows);
    }
}

static int values(void *parser, const char *type)
{
    struct tacc *tacc = parser;
    uint64_t line_number = tacc->values_line;
    for (size_t i = 0; i < tacc->sample.n_tables; i++)
        rec_rows_begin(tacc->sample.tables[i]);
    for (const char *at = tacc->values_start; at < tacc->values_end; line_number++) {
        struct tacc_line line = line_at(at, tacc->values_end);
        char first = *at;
        at = line.next;
        if (is_too_long(line)) {
            rec_complain(&tacc->complaints, REC_DAMAGED, line_number, TOO_LONG);
            break; /* it may be a hole, as below */
        }
        if (first == '%' || first == '^' || first == '#' || first == '@' ||
            (type && !is_of_type(line.start, type)))
            continue;
        int result = tacc_types_add_row(&tacc->types, line.start, line.end,
                                        annotation(tacc, line.next, "#states "));
        if (result == -ENOMEM)
            return result;
        if (result < 0)
            rec_complain(&tacc->complaints, REC_DAMAGED, line_number, "%s", tacc->types.fault);
        /* A hole may have swallowed a time line, and what follows would belong to a later one. */
        if (result < 0 && memchr(line.start, '\0', (size_t)(line.end - line.start)))
            break;
    }
    if (tacc->cut && tacc->values_end == tacc->end && tacc->values_start < tacc->end)
        drop_unfinished_types(tacc);
    int result = tacc_types_end_record(&tacc->types);
    if (result == -EBADMSG)
        rec_complain(&tacc->complaints, REC_ODD, tacc->values_line - 1, "%s", tacc->types.fault);
    return result == -EBADMSG ? 0 : result;
}

static unsigned generation(const void *parser)
{
    return ((const struct tacc *)parser)->generation;
}

static void locate(const void *parser, struct input *input)
{
    input->position = ((const struct tacc *)parser)->values_line;
}

const struct input_format tacc_format = {
    .position_unit = "line",
    .recognise = recognise,
    .open = open_parser,
    .next = next,
    .values = values,
    .generation = generation,
    .locate = locate,
    .close = close_parser,
};
