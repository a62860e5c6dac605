#include "reader/accounting/reading.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/accounting/cells.h"
#include "reader/accounting/encoding.h"

enum {
    MOST_COMPLAINTS = 100
};

bool reading_next_line(const struct accounting_reading *reading, struct accounting_line *line)
{
    const char *start = line->next ? line->next : reading->text;
    if (start >= reading->end)
        return false;
    const char *newline = memchr(start, '\n', (size_t)(reading->end - start));
    const char *end = newline ? newline : reading->end;
    while (end > start && end[-1] == '\r')
        end--;
    *line = (struct accounting_line){start, end, newline ? newline + 1 : reading->end,
                                     line->number + 1};
    return true;
}

bool reading_says_nothing(const struct accounting_line *line)
{
    return line->start + strspn(line->start, " \t,;|\"\x1a") >= line->end || *line->start == '#';
}

/* Looks for a date with a time, such as 13/01/2024 10:00, that can be read in only one way. */
void reading_note_orders(struct accounting_reading *reading)
{
    for (const char *at = reading->resume; at < reading->end; at++) {
        if (!isdigit((unsigned char)*at) && *at != '/' && *at != '-')
            continue;
        char date[12];
        size_t length = strspn(at, DIGITS "/-");
        if (length >= 6 && length < sizeof date && strchr(" T,", at[length]) &&
            strspn(at, DIGITS) < 4) {
            snprintf(date, sizeof date, "%.*s", (int)length, at);
            const char *time = at + length + strspn(at + length, " T,");
            enum date_order order = calendar_order(date);
            if (order && time[strspn(time, DIGITS)] == ':')
                reading->state.orders_seen |= 1U << order;
        }
        at += length;
    }
}

static enum date_order proven_order(const struct accounting_state *state)
{
    if (state->orders_seen == 1U << DATE_DAY_FIRST)
        return DATE_DAY_FIRST;
    return state->orders_seen == 1U << DATE_MONTH_FIRST ? DATE_MONTH_FIRST : DATE_ORDER_UNKNOWN;
}

/* A step follows its job, and has no user or partition. Otherwise a spreadsheet has made 7
 * into 7.0, or 973821 into 973.821. */
static bool is_reformatted_job(const struct accounting_reading *reading, const struct row *row,
                               const struct parsed_row *parsed)
{
    const char *id = row->cells[COLUMN_ID] ? row->cells[COLUMN_ID] : row->cells[COLUMN_RAW_ID];
    double number;
    return parsed->is_step && cell_to_count(id, &number) &&
           !(cell_is_blank(row->cells[COLUMN_USER]) &&
             cell_is_blank(row->cells[COLUMN_PARTITION])) &&
           (reading->state.ids_are_reformatted ||
            !text_equal(parsed->record.id, reading->state.latest_job));
}

int reading_parse(struct accounting_reading *reading, const struct row *row,
                  struct parsed_row *parsed, struct js_error *error)
{
    struct row own = *row;
    int result = row_parse(&own, reading->order, reading->zone, &reading->memory, parsed, error);
    if (!result && is_reformatted_job(reading, row, parsed)) {
        own.no_step = true;
        reading->state.ids_are_reformatted = true;
        result = row_parse(&own, reading->order, reading->zone, &reading->memory, parsed, error);
    }
    if (result != -EDOM || reading->state.needs_order)
        return result;
    reading->state.needs_order = true;
    reading_note_orders(reading);
    reading->order = proven_order(&reading->state);
    return row_parse(&own, reading->order, reading->zone, &reading->memory, parsed, error);
}

static void complain(struct accounting_reading *reading, const struct accounting_line *line,
                     enum js_problem_kind kind, const char *cause)
{
    if (!reading->reader->problems || ++reading->state.n_complaints > MOST_COMPLAINTS)
        return;
    char place[32];
    snprintf(place, sizeof place, "line %zu", line->number + reading->lines_left_out);
    problems_add(reading->reader->problems, kind, reading->name, place, "%s%s", cause,
                 kind == JS_PROBLEM_ODD ? "" : "; the row is left out");
}

int reading_add_step(struct accounting_reading *reading, struct accounting_step step,
                     struct js_error *error)
{
    if (!step.id || !reading->pending.record.id)
        return 0;
    return (!step.name || (step.name = encoding_repair(step.name, &reading->memory))) &&
                   pending_job_add(&reading->pending, &step)
               ? 0
               : error_no_memory(error);
}

static int pass_on_pending(struct accounting_reading *reading, struct js_error *error)
{
    struct pending_job *pending = &reading->pending;
    if (!pending->record.id)
        return 0;
    int result = pending_job_finish(pending)
                     ? reading->reader->take(reading->reader->context, &pending->record, error)
                     : error_no_memory(error);
    pending_job_clear(pending);
    return result;
}

static int take_step(struct accounting_reading *reading, const struct accounting_line *line,
                     const struct parsed_row *parsed, struct js_error *error)
{
    if (!text_equal(parsed->record.id, reading->state.latest_job)) {
        complain(reading, line, JS_PROBLEM_ODD, "this is a step, and does not follow its job");
        return pass_on_pending(reading, error);
    }
    if (!reading->has_met_job && reading->resume != reading->text)
        return error_set(error, ESTALE, "%s: a job has more steps", reading->name);
    return reading_add_step(reading, parsed->step, error);
}

static int pass_on(struct accounting_reading *reading, const struct accounting_line *line,
                   struct parsed_row *parsed, struct js_error *error)
{
    const struct accounting_reader *reader = reading->reader;
    struct accounting_record *record = &parsed->record;
    if (parsed->doubt)
        complain(reading, line, JS_PROBLEM_ODD, parsed->doubt);
    int result =
        !record->hosts && record->start && reader->host_lists
            ? host_files_find(&reading->host_files, reader, record, &reading->memory, error)
            : 0;
    if (result < 0)
        return result;
    if (!record->hosts && !record->never_started)
        record->hosts = parsed->first_host;
    for (enum accounting_fact fact = 0; fact < ACCOUNTING_N_FACTS; fact++)
        if (record->facts[fact] &&
            !(record->facts[fact] = encoding_repair(record->facts[fact], &reading->memory)))
            return error_no_memory(error);
    if (reading->proves_owners) {
        record->facts[ACCOUNTING_OWNER] = record->facts[ACCOUNTING_USER];
        record->facts[ACCOUNTING_OWNER_ACCOUNT] = record->facts[ACCOUNTING_ACCOUNT];
    }
    reading->has_met_job = true;
    if ((result = pass_on_pending(reading, error)) < 0)
        return result;
    return pending_job_start(&reading->pending, record) ? 0 : error_no_memory(error);
}

void reading_note_job(struct accounting_reading *reading, const char *id)
{
    /* This pads with zeros, so that equal states have equal bytes. */
    strncpy(reading->state.latest_job, id, sizeof reading->state.latest_job - 1);
}

int reading_settle(struct accounting_reading *reading, const struct accounting_line *line,
                   int result, struct parsed_row *parsed, struct js_error *error)
{
    bool unterminated = line->next == reading->end && reading->end[-1] != '\n';
    if (result == -EDOM)
        return error_set(error, EINVAL,
                         "%s: line %zu: %s, and no other date settles it; give "
                         "--accounting-dates dmy or mdy",
                         reading->name, line->number + reading->lines_left_out, error->message);
    if (result == -EINVAL) {
        complain(reading, line, unterminated ? JS_PROBLEM_CUT_SHORT : JS_PROBLEM_DAMAGED,
                 error->message);
        return 0;
    }
    if (result < 0)
        return result;
    result = (parsed->is_step ? take_step(reading, line, parsed, error)
                              : pass_on(reading, line, parsed, error));
    reading_note_job(reading, parsed->record.id);
    return result;
}

int reading_log(struct accounting_reading *reading,
                int (*parse)(struct accounting_reading *reading, const struct accounting_line *line,
                             struct parsed_row *parsed, struct js_error *error),
                struct js_error *error)
{
    for (struct accounting_line line = {0}; reading_next_line(reading, &line);) {
        if (line.start < reading->resume || reading_says_nothing(&line))
            continue;
        struct parsed_row parsed;
        arena_reset(&reading->memory);
        int result = parse(reading, &line, &parsed, error);
        if (result <= 0 && (result = reading_settle(reading, &line, result, &parsed, error)) < 0)
            return result;
    }
    return 1;
}

static int unknown_form(const struct accounting_reading *reading, struct js_error *error)
{
    const char *given = reading->reader->columns;
    if (text_starts(reading->text, "PK\3\4") || text_starts(reading->text, "\xd0\xcf\x11\xe0"))
        return error_set(error, EINVAL, "%s: it is a workbook or a zip file; save it as CSV",
                         reading->name);
    if (given)
        return error_set(error, EINVAL, "%s: no row fits the columns %s", reading->name, given);
    return error_set(error, EINVAL,
                     "%s: not a known form of accounting: no header names a JobID column; for "
                     "sacct --noheader, give --accounting-columns",
                     reading->name);
}

static int read_any_form(struct accounting_reading *reading, struct js_error *error)
{
    const char *dates = reading->reader->dates;
    if (dates && !text_equal(dates, "dmy") && !text_equal(dates, "mdy"))
        return error_set(error, EINVAL, "the order of dates is dmy or mdy, not '%.60s'", dates);
    if (dates)
        reading->order = *dates == 'd' ? DATE_DAY_FIRST : DATE_MONTH_FIRST;
    else if (reading->state.needs_order)
        reading->order = proven_order(&reading->state);
    if (reading->text + strspn(reading->text, " \t\r\n") == reading->end)
        return 0;
    /* Tables come before the last two, since a job's name in one may look like either. */
    static int (*const forms[])(struct accounting_reading *,
                                struct js_error *) = {read_sacct_json,
                                                      read_lsf_log,
                                                      read_pbs_log,
                                                      read_rows,
                                                      read_lsf_log_below_banner,
                                                      read_sacct_json_below_banner};
    int result = 0;
    for (size_t i = 0; !result && i < COUNT_OF(forms); i++) {
        reading->proves_owners = forms[i] == read_sacct_json;
        result = forms[i](reading, error);
    }
    return result ? result : unknown_form(reading, error);
}

int reading_run(struct accounting_reading *reading, struct js_error *error)
{
    struct js_error cause = {0}; /* the forms need one, even if the caller does not */
    struct problems *problems = reading->reader->problems;
    const char *zone = reading->reader->zone;
    uint64_t n_told = reading->state.n_complaints;
    n_told = n_told > MOST_COMPLAINTS ? n_told : MOST_COMPLAINTS;
    int result = zone ? zone_open(zone, &reading->zone, &cause) : 0;
    if (!result)
        result = read_any_form(reading, &cause);
    if (result >= 0 || result == -EINVAL) {
        struct js_error last;
        int passed = pass_on_pending(reading, &last);
        result = passed < 0 ? error_set(&cause, -passed, "%s", last.message) : result;
    }
    pending_job_free(&reading->pending);
    if (problems && reading->state.n_complaints > n_told)
        problems_add(problems, JS_PROBLEM_DAMAGED, reading->name, "",
                     "%zu more faulty rows are not listed",
                     (size_t)(reading->state.n_complaints - n_told));
    free(reading->zone);
    arena_free(&reading->memory);
    host_files_free(&reading->host_files);
    if (result < 0 && error)
        *error = cause;
    if (result >= 0 && problems && problems->out_of_memory)
        return error_no_memory(error);
    return result < 0 ? result : 0;
}
