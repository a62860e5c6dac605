/*
 *     all.q:n1:staff:ada:sim:22947:sge:0:1310761621:1311095354:1311095414:0:0:60:...
 *         ...:NONE:defaultdepartment:mpi:16:0:60.1:7.3:0.0:-l h_rt=36000 -pe mpi 16:0.0:NONE:...
 */
#include "reader/accounting/grid_engine.h"

#include <ctype.h>
#include <math.h>

#include "base/text.h"
#include "reader/accounting/cells.h"

enum {
    QUEUE = 0,
    HOST = 1,
    OWNER = 3,
    NAME = 4,
    JOB = 5,
    ACCOUNT = 6,
    SUBMIT = 8,
    START = 9,
    END = 10,
    FAILED = 11,
    EXIT_STATUS = 12,
    PROJECT = 31,
    SLOTS = 34,
    TASK = 35,
    CATEGORY = 39,
    PARALLEL_TASK = 41,
    FEWEST_FIELDS = 43 /* before version 6.2 */
};

enum {
    FAILED_RESCHEDULED = 25
};

/* The value of a resource in "-l h_rt=36000,h_vmem=2G -pe mpi 16", or NULL. */
static const char *requested(const char *category, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = category; (at = strstr(at, name)); at += length)
        if (at > category && strchr(", ", at[-1]) && at[length] == '=')
            return at + length + 1;
    return NULL;
}

/* Here K is 1024 and k is 1000. */
static double memory_per_slot(const char *category)
{
    static const char *const names[] = {"m_mem_free", "h_vmem", "mem_free", "s_vmem"};
    static const char decimal[] = "kmgt";
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        double size;
        const char *end = cell_scan_size(requested(category, names[i]), 1, &size);
        if (!end)
            continue;
        const char *prefix = strchr(decimal, end[-1]);
        return prefix ? size * pow(1000 / KIB, (double)(prefix - decimal + 1)) : size;
    }
    return 0;
}

/* A limit may be spelt 10:00:00, whose colons then lengthen the row. Returns how many there are. */
static size_t colons_in_category(const struct fields *fields)
{
    size_t colons = 0;
    while (fields->count > FEWEST_FIELDS + colons) {
        const char *next = fields->items[CATEGORY + colons + 1];
        size_t digits = strspn(next, DIGITS);
        if (digits != 2 || !strchr(", ", next[digits]))
            break; /* the next field, a time spent waiting, has a decimal point */
        colons++;
    }
    return colons;
}

static const char *account_of(char *const *field)
{
    bool chosen = *field[ACCOUNT] && !text_equal(field[ACCOUNT], "sge");
    return chosen ? field[ACCOUNT] : cell_is_blank(field[PROJECT]) ? NULL : field[PROJECT];
}

static const char *limit_in(struct arena *memory, const char *category)
{
    const char *limit = requested(category, "h_rt");
    if (!limit || !isdigit((unsigned char)*limit))
        return "";
    size_t length = strcspn(limit, ", ");
    return arena_printf(memory, "%.*s%s", (int)length, limit,
                        memchr(limit, ':', length) ? "" : "s");
}

int grid_engine_parse(struct accounting_reading *reading, const struct fields *fields,
                      struct parsed_row *parsed, struct js_error *error)
{
    char *const *field = fields->items;
    uint64_t job, task, slots, failed, status;
    if (fields->count < FEWEST_FIELDS)
        return error_set(error, EINVAL, "it has %zu fields, and Grid Engine writes %d or more",
                         fields->count, FEWEST_FIELDS);
    if (!text_to_u64(field[JOB], &job) || !text_to_u64(field[SLOTS], &slots) ||
        !text_to_u64(field[FAILED], &failed) || !text_to_u64(field[EXIT_STATUS], &status))
        return error_set(error, EINVAL, "job_number, slots, failed or exit_status is no number");

    struct arena *memory = &reading->memory;
    size_t colons = colons_in_category(fields);
    const char *category = fields_join(fields, CATEGORY, 1 + colons, ":", memory);
    if (!category)
        return error_no_memory(error);
    double gpus = 0;
    cell_scan_size(requested(category, "gpu"), 1, &gpus);
    bool in_array = text_to_u64(field[TASK], &task) && task;
    bool signalled = status > 128 && status < 256;
    struct row row = {
        .foreign_id = true,
        .cells =
            {
                [COLUMN_ID] =
                    in_array ? arena_printf(memory, "%s.%s", field[JOB], field[TASK]) : field[JOB],
                [COLUMN_RAW_ID] = field[JOB],
                [COLUMN_USER] = field[OWNER],
                [COLUMN_ACCOUNT] = account_of(field),
                [COLUMN_NAME] = field[NAME],
                [COLUMN_STATE] = failed == FAILED_RESCHEDULED ? "REQUEUED"
                                 : failed || status           ? "FAILED"
                                                              : "COMPLETED",
                [COLUMN_PARTITION] = field[QUEUE],
                [COLUMN_EXIT_CODE] = arena_printf(memory, signalled ? "0:%d" : "%d:0",
                                                  (int)(signalled ? status - 128 : status)),
                [COLUMN_SUBMIT] = field[SUBMIT],
                [COLUMN_START] = field[START],
                [COLUMN_END] = field[END],
                [COLUMN_TIME_LIMIT] = limit_in(memory, category),
                [COLUMN_NODES] = slots == 1 ? "1" : NULL,
                [COLUMN_CORES] = field[SLOTS],
                [COLUMN_REQUESTED_TRES] =
                    arena_printf(memory, "mem=%.0fB,gres/gpu=%.0f",
                                 memory_per_slot(category) * (double)slots, gpus),
                [COLUMN_FIRST_HOST] = field[HOST],
            },
    };
    if (!row.cells[COLUMN_ID] || !row.cells[COLUMN_EXIT_CODE] || !row.cells[COLUMN_TIME_LIMIT] ||
        !row.cells[COLUMN_REQUESTED_TRES])
        return error_no_memory(error);
    int result = reading_parse(reading, &row, parsed, error);
    parsed->is_step = !cell_is_blank(field[PARALLEL_TASK + colons]);
    if (!result && parsed->is_step) /* these come before their job */
        reading_note_job(reading, parsed->record.id);
    return result;
}
