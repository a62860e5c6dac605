/*
 * LSF's lsb.acct. A quote in a string is doubled, and a list of hosts follows its length:
 *
 *     "JOB_FINISH" "10.1" 1700004000 7 ... "ada" "normal" ... 0 2 "16*n1" "16*n2" 64 60.0 "sim" ...
 */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <sys/wait.h>

#include "base/text.h"
#include "reader/accounting/cells.h"
#include "reader/accounting/reading.h"

/* Before the hosts that were asked for, and those that were given. */
enum {
    END = 2,
    JOB = 3,
    SLOTS = 6,
    SUBMIT = 7,
    START = 10,
    USER = 11,
    QUEUE = 12,
    N_BEFORE_HOSTS = 22
};

/* After them. */
enum {
    STATUS = 0,
    NAME = 2,
    PROJECT = 24,
    WAIT_STATUS = 25,
    ARRAY_INDEX = 29,
    EXIT_REASON = 38, /* old versions stop before it */
    N_AFTER_HOSTS
};

enum {
    MOST_LINES_SEARCHED = 20,
    STATUS_DONE = 64
};

/* By the number of LSF's TERM_ reason. */
static const char *const states[] = {
    [1] = "PREEMPTED",  [5] = "TIMEOUT",        [6] = "DEADLINE",  [8] = "CANCELLED",
    [9] = "CANCELLED",  [10] = "REQUEUED",      [11] = "REQUEUED", [14] = "CANCELLED",
    [15] = "CANCELLED", [16] = "OUT_OF_MEMORY", [23] = "CANCELLED"};

/* Cuts the next field out of the text. NULL at its end, or in a string that is not closed. */
static char *take_field(char **text)
{
    char *field = *text + strspn(*text, " "), *out = field;
    if (*field != '"')
        return strtok_r(field, " ", text);
    for (char *at = field + 1; *at; *out++ = *at++)
        if (*at == '"' && *++at != '"') {
            *out = '\0';
            *text = at;
            return field;
        }
    return NULL;
}

/* Joins the list's names by commas, in the room that they had, and counts their slots. NULL if it
 * is not whole. */
static char *take_hosts(char **text, double *slots)
{
    char *list = take_field(text), *end = list;
    uint64_t count;
    if (!list || !text_to_u64(list, &count))
        return NULL;
    for (*slots = 0; count; count--) {
        const char *host = take_field(text);
        if (!host)
            return NULL;
        size_t digits = strspn(host, DIGITS);
        *slots += host[digits] == '*' ? (double)strtoul(host, NULL, 10) : 1;
        host += host[digits] == '*' ? digits + 1 : 0;
        size_t length = strlen(host);
        if (end > list)
            *end++ = ',';
        end = (char *)memmove(end, host, length) + length;
    }
    *end = '\0';
    return list;
}

static bool take_fields(char **text, char **fields, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!(fields[i] = take_field(text)))
            return false;
    return true;
}

static const char *state_of(uint64_t status, const char *exit_reason)
{
    uint64_t reason;
    if (status & STATUS_DONE)
        return "COMPLETED";
    return exit_reason && text_to_u64(exit_reason, &reason) && reason < COUNT_OF(states) &&
                   states[reason]
               ? states[reason]
               : "FAILED";
}

/* Every kind of record starts with its name and LSF's version. */
static bool is_record(const struct accounting_line *line)
{
    if (*line->start != '"')
        return false;
    const char *rest = line->start + 1 + strspn(line->start + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_2");
    return text_starts(rest, "\" \"") && isdigit((unsigned char)rest[3]);
}

static int parse_record(struct accounting_reading *reading, const struct accounting_line *line,
                        struct parsed_row *parsed, struct js_error *error)
{
    if (!text_starts(line->start, "\"JOB_FINISH\" "))
        return is_record(line) ? 1 : error_set(error, EINVAL, "it is not a record of LSF");
    struct arena *memory = &reading->memory;
    char *text = arena_strndup(memory, line->start, (size_t)(line->end - line->start));
    if (!text)
        return error_no_memory(error);
    char *before[N_BEFORE_HOSTS], *after[N_AFTER_HOSTS] = {NULL};
    double slots = 0;
    const char *hosts = take_fields(&text, before, N_BEFORE_HOSTS) && take_hosts(&text, &slots)
                            ? take_hosts(&text, &slots)
                            : NULL;
    /* A line that has no end yet may stop within its last field. */
    bool has_all = hosts && take_fields(&text, after, N_AFTER_HOSTS);
    if (line->end < reading->end ? !after[ARRAY_INDEX] : !has_all || !take_field(&text))
        return error_set(error, EINVAL, "it has fewer fields than LSF writes");
    uint64_t job, status, waited, task;
    if (!text_to_u64(before[JOB], &job) || !text_to_u64(after[STATUS], &status) ||
        !text_to_u64(after[WAIT_STATUS], &waited) || !text_to_u64(after[ARRAY_INDEX], &task))
        return error_set(error, EINVAL, "jobId, jStatus, exitStatus or idx is no number");
    /* A job may be given more slots than the least that it asked for. */
    slots = fmax(slots, (double)strtoul(before[SLOTS], NULL, 10));

    struct row row = {
        .foreign_id = true,
        .cells =
            {
                [COLUMN_ID] = task ? arena_printf(memory, "%s[%s]", before[JOB], after[ARRAY_INDEX])
                                   : before[JOB],
                [COLUMN_USER] = before[USER],
                [COLUMN_ACCOUNT] = text_equal(after[PROJECT], "default") ? NULL : after[PROJECT],
                [COLUMN_NAME] = after[NAME],
                [COLUMN_STATE] = state_of(status, after[EXIT_REASON]),
                [COLUMN_PARTITION] = before[QUEUE],
                [COLUMN_EXIT_CODE] = arena_printf(memory, "%d:%d", WEXITSTATUS((uint16_t)waited),
                                                  WTERMSIG((uint16_t)waited)),
                [COLUMN_SUBMIT] = before[SUBMIT],
                [COLUMN_START] = before[START],
                [COLUMN_END] = before[END],
                [COLUMN_TRES] = arena_printf(memory, "cpu=%.0f", slots),
                [COLUMN_REQUESTED_CORES] = before[SLOTS],
            },
    };
    if (!row.cells[COLUMN_ID] || !row.cells[COLUMN_EXIT_CODE] || !row.cells[COLUMN_TRES])
        return error_no_memory(error);
    int result = hosts_distinct(hosts, memory, &row.cells[COLUMN_HOSTS], error);
    if (result < 0)
        return result == -E2BIG ? -EINVAL : result;
    return reading_parse(reading, &row, parsed, error);
}

static int read_log(struct accounting_reading *reading, size_t lines_searched,
                    struct js_error *error)
{
    struct accounting_line line = {0};
    while (lines_searched && reading_next_line(reading, &line) && !is_record(&line))
        lines_searched -= !reading_says_nothing(&line);
    if (!line.start || !is_record(&line))
        return 0;
    reading->layout_lines = line;
    return reading_log(reading, parse_record, error);
}

int read_lsf_log(struct accounting_reading *reading, struct js_error *error)
{
    return read_log(reading, 1, error);
}

int read_lsf_log_below_banner(struct accounting_reading *reading, struct js_error *error)
{
    return read_log(reading, MOST_LINES_SEARCHED, error);
}
