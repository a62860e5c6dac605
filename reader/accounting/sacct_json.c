/* sacct --json. A job takes some 20 kB, so jansson is given one at a time. */
#include <jansson.h>
#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "reader/accounting/reading.h"

#define SPACE " \t\r\n"
#define FIRST_SPECIAL 4294967294.0 /* Slurm's "no value" and "infinite" in 32 bits */

enum {
    MOST_RESOURCES = 256
};

/* The member at a path such as "time.start". Since Slurm 23.02 a number may be wrapped, as
 * {"set": true, "infinite": false, "number": 7}, and a state is an array of flags. */
static const json_t *member(const json_t *value, const char *path)
{
    while (*path) {
        char key[32];
        size_t length = strcspn(path, ".");
        snprintf(key, sizeof key, "%.*s", (int)length, path);
        value = json_object_get(value, key);
        path += length + (path[length] == '.');
    }
    const json_t *set = json_object_get(value, "set");
    if (!set)
        return value;
    bool finite = json_is_true(set) && !json_is_true(json_object_get(value, "infinite"));
    return finite ? json_object_get(value, "number") : NULL;
}

static const char *text_at(const json_t *job, const char *path)
{
    const json_t *value = member(job, path);
    return json_string_value(json_is_array(value) ? json_array_get(value, 0) : value);
}

/* A base state comes first, and then its flags. As in sacct's text, these flags take its place:
 * the run of ["PENDING", "REQUEUED"] did start. */
static const char *state_of(const json_t *job)
{
    if (!member(job, "state.current")) /* it is a step */
        return text_at(job, "state");
    static const char *const flags[] = {"RESIZING", "REQUEUED", "REVOKED"};
    const json_t *words = member(job, "state.current");
    for (size_t flag = 0; flag < COUNT_OF(flags); flag++)
        for (size_t i = 0; i < json_array_size(words); i++) {
            const char *word = json_string_value(json_array_get(words, i));
            if (word && text_equal(word, flags[flag]))
                return word;
        }
    return text_at(job, "state.current");
}

/* -1 if there is none. */
static double number_at(const json_t *job, const char *path)
{
    const json_t *value = member(job, path);
    double number = json_is_number(value) ? json_number_value(value) : -1;
    return number < FIRST_SPECIAL ? number : -1;
}

/* These give "" for what is unknown, and NULL if memory ran out. */
static const char *number_cell(struct arena *memory, const json_t *job, const char *path)
{
    double number = number_at(job, path);
    return number < 0 ? "" : arena_printf(memory, "%.0f", number);
}

static const char *resources_cell(struct arena *memory, const json_t *job, const char *path)
{
    const json_t *list = member(job, path);
    const char *cell = "";
    for (size_t i = 0; cell && i < json_array_size(list) && i < MOST_RESOURCES; i++) {
        const json_t *entry = json_array_get(list, i);
        const char *type = text_at(entry, "type"), *name = text_at(entry, "name");
        if (type && number_at(entry, "count") > 0)
            cell = arena_printf(memory, "%s%s%s%s=%.0f,", cell, type, name && *name ? "/" : "",
                                name ? name : "", number_at(entry, "count"));
    }
    return cell;
}

static const char *id_cell(struct arena *memory, const json_t *job)
{
    double array = number_at(job, "array.job_id"), task = number_at(job, "array.task_id");
    double leader = number_at(job, "het.job_id"), offset = number_at(job, "het.job_offset");
    const char *waiting = text_at(job, "array.task");
    if (array > 0 && task >= 0)
        return arena_printf(memory, "%.0f_%.0f", array, task);
    if (array > 0 && waiting && *waiting && !strchr(waiting, 'x')) /* else a bit mask */
        return arena_printf(memory, "%.0f_[%s]", array, waiting);
    if (leader > 0 && offset >= 0)
        return arena_printf(memory, "%.0f+%.0f", leader, offset);
    return "";
}

static const char *exit_cell(struct arena *memory, const json_t *job)
{
    double status = number_at(job, "exit_code.return_code");
    double signal =
        fmax(number_at(job, "exit_code.signal.signal_id"), number_at(job, "exit_code.signal.id"));
    const char *state = state_of(job);
    if (signal > 0)
        return arena_printf(memory, "0:%.0f", signal);
    /* Slurm 22.05 writes 0 for jobs that failed with another status. */
    if (status < 0 || (status == 0 && state && text_equal(state, "FAILED")))
        return "";
    return arena_printf(memory, "%.0f:0", status);
}

struct made_cell {
    enum column column;
    const char *cell;
};

static bool fill_row(struct row *row, const struct made_cell *made, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!(row->cells[made[i].column] = made[i].cell))
            return false;
    return true;
}

static int parse_job(struct accounting_reading *reading, const json_t *job,
                     struct parsed_row *parsed, struct js_error *error)
{
    struct arena *memory = &reading->memory;
    const struct made_cell made[] = {
        {COLUMN_ID, id_cell(memory, job)},
        {COLUMN_RAW_ID, number_cell(memory, job, "job_id")},
        {COLUMN_EXIT_CODE, exit_cell(memory, job)},
        {COLUMN_SUBMIT, number_cell(memory, job, "time.submission")},
        {COLUMN_START, number_cell(memory, job, "time.start")},
        {COLUMN_END, number_cell(memory, job, "time.end")},
        {COLUMN_ELAPSED, number_cell(memory, job, "time.elapsed")},
        {COLUMN_TIME_LIMIT, number_cell(memory, job, "time.limit")},
        {COLUMN_NODES, number_cell(memory, job, "allocation_nodes")},
        {COLUMN_REQUESTED_CORES, number_cell(memory, job, "required.CPUs")},
        {COLUMN_TRES, resources_cell(memory, job, "tres.allocated")},
        {COLUMN_REQUESTED_TRES, resources_cell(memory, job, "tres.requested")},
    };
    struct row row = {
        .cells = {
            [COLUMN_USER] = text_at(job, text_at(job, "user") ? "user" : "association.user"),
            [COLUMN_ACCOUNT] = text_at(job, "account"),
            [COLUMN_NAME] = text_at(job, "name"),
            [COLUMN_STATE] = state_of(job),
            [COLUMN_PARTITION] = text_at(job, "partition"),
            [COLUMN_CLUSTER] = text_at(job, "cluster"),
            [COLUMN_HOSTS] = text_at(job, "nodes"),
        }};
    return fill_row(&row, made, COUNT_OF(made)) ? reading_parse(reading, &row, parsed, error)
                                                : error_no_memory(error);
}

/* It is a number, a name, JOB.STEP, or an object of those two, by Slurm's version. */
static const char *step_id_cell(struct arena *memory, const json_t *step)
{
    const char *path = member(step, "step.id.step_id") ? "step.id.step_id" : "step.id";
    const char *id = text_at(step, path) ? text_at(step, path) : number_cell(memory, step, path);
    return id ? arena_printf(memory, "0.%s", strchr(id, '.') ? strchr(id, '.') + 1 : id) : NULL;
}

static double seconds_at(const json_t *step, const char *path)
{
    const json_t *time = member(step, path);
    return fmax(number_at(time, "seconds"), 0) + fmax(number_at(time, "microseconds"), 0) / 1e6;
}

static const char *largest_task_cell(struct arena *memory, const json_t *step)
{
    const json_t *list = member(step, "tres.requested.max");
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        if (text_at(entry, "type") && text_equal(text_at(entry, "type"), "mem"))
            return arena_printf(memory, "%.0f", json_number_value(member(entry, "count")));
    }
    return "";
}

static int read_step(struct accounting_reading *reading, const json_t *step, struct js_error *error)
{
    struct arena *memory = &reading->memory;
    double seconds = fmax(seconds_at(step, "time.total"),
                          seconds_at(step, "time.user") + seconds_at(step, "time.system"));
    const struct made_cell made[] = {
        {COLUMN_ID, step_id_cell(memory, step)},
        {COLUMN_EXIT_CODE, exit_cell(memory, step)},
        {COLUMN_START, number_cell(memory, step, "time.start")},
        {COLUMN_END, number_cell(memory, step, "time.end")},
        {COLUMN_NODES, number_cell(memory, step, "nodes.count")},
        {COLUMN_TASKS, number_cell(memory, step, "tasks.count")},
        {COLUMN_TRES, resources_cell(memory, step, "tres.allocated")},
        {COLUMN_CPU_TIME,
         arena_printf(memory, "%.0f:%02d:%06.3f", floor(seconds / 3600),
                      (int)fmod(seconds / 60, 60), floor(fmod(seconds, 60) * 1e3) / 1e3)},
        {COLUMN_LARGEST_TASK, largest_task_cell(memory, step)},
    };
    struct row row = {
        .cells = {[COLUMN_NAME] = text_at(step, "step.name"), [COLUMN_STATE] = state_of(step)}};
    struct parsed_row parsed;
    int result = fill_row(&row, made, COUNT_OF(made))
                     ? row_parse(&row, reading->order, reading->zone, memory, &parsed, error)
                     : error_no_memory(error);
    return !result ? reading_add_step(reading, parsed.step, error) : result == -ENOMEM ? result : 0;
}

static const char *after_string(const char *at)
{
    for (at++; *at && *at != '"'; at++)
        at += *at == '\\' && at[1];
    return at + !!*at;
}

/* The comma or bracket that follows the value at `at`, or the end of the text. */
static const char *after_value(const char *at)
{
    for (size_t depth = 0; *(at += strcspn(at, "\"{}[],"));) {
        if (*at == '"') {
            at = after_string(at);
            continue;
        }
        if (!depth && strchr("}],", *at))
            break;
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        at++;
    }
    return at;
}

static int read_job(struct accounting_reading *reading, struct accounting_line *line,
                    const char *start, const char *end, struct js_error *error)
{
    while (line->next <= start && reading_next_line(reading, line))
        continue;
    json_error_t fault;
    struct parsed_row parsed;
    arena_reset(&reading->memory);
    /* Some versions write flags in the top bit of a 64-bit number. */
    json_t *job = json_loadb(start, (size_t)(end - start), JSON_DECODE_INT_AS_REAL, &fault);
    int result =
        job ? parse_job(reading, job, &parsed, error)
            : error_set(error, EINVAL, "the job that starts here is not JSON: %s", fault.text);
    const json_t *steps = result ? NULL : member(job, "steps");
    result = reading_settle(reading, line, result, &parsed, error);
    for (size_t i = 0; !result && i < json_array_size(steps); i++) {
        arena_reset(&reading->memory);
        result = read_step(reading, json_array_get(steps, i), error);
    }
    json_decref(job);
    return result;
}

/* Moves *at from the opening bracket to the closing one. */
static int read_jobs(struct accounting_reading *reading, struct accounting_line *line,
                     const char **at, struct js_error *error)
{
    int result = 0;
    while (!result && (**at == '[' || **at == ',')) {
        const char *start = *at + 1 + strspn(*at + 1, SPACE);
        *at = after_value(start);
        if (*at > start)
            result = read_job(reading, line, start, *at, error);
    }
    return result;
}

static int read_from(struct accounting_reading *reading, const char *at, struct js_error *error)
{
    at += strspn(at, SPACE);
    if (*at != '{')
        return 0;
    if (text_starts(at + 1 + strspn(at + 1, SPACE), "\"job_number\""))
        return error_set(error, EINVAL,
                         "%s: this is Grid Engine's accounting as JSON lines, which is not read; "
                         "set old_accounting=true in its reporting_params",
                         reading->name);
    struct accounting_line line = {0};
    reading_next_line(reading, &line);
    bool has_jobs = false;
    int result = 0;
    /* Each turn is a member of the outer object; several outputs may follow each other. */
    while (!result && *(at += strspn(at, SPACE "{}],")) == '"') {
        bool is_jobs = text_starts(at, "\"jobs\"");
        at = after_string(at);
        at += strspn(at, SPACE ":");
        has_jobs |= is_jobs && *at == '[';
        if (is_jobs && *at == '[')
            result = read_jobs(reading, &line, &at, error);
        else
            at = after_value(at);
    }
    if (!has_jobs)
        return error_set(error, EINVAL, "%s: this JSON has no \"jobs\", as sacct's does",
                         reading->name);
    if (!result && at < reading->end) {
        while (line.next <= at && reading_next_line(reading, &line))
            continue;
        result = reading_settle(
            reading, &line, error_set(error, EINVAL, "from here on it is not JSON"), NULL, error);
    }
    return result < 0 ? result : 1;
}

int read_sacct_json(struct accounting_reading *reading, struct js_error *error)
{
    return read_from(reading, reading->text, error);
}

/* As from ssh HOST sacct --json. */
int read_sacct_json_below_banner(struct accounting_reading *reading, struct js_error *error)
{
    for (struct accounting_line line = {0}; reading_next_line(reading, &line);)
        if (*line.start == '{' && line.start[1 + strspn(line.start + 1, SPACE)] == '"')
            return read_from(reading, line.start, error);
    return 0;
}
