#include "reader/accounting/row.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "reader/accounting/cells.h"
#include "reader/accounting/records.h"
#include "record/record.h"

const char *const accounting_fact_names[ACCOUNTING_N_FACTS] = {
    [ACCOUNTING_USER] = "user",
    [ACCOUNTING_ACCOUNT] = "account",
    [ACCOUNTING_NAME] = "name",
    [ACCOUNTING_STATE] = "state",
    [ACCOUNTING_PARTITION] = "partition",
    [ACCOUNTING_EXIT_CODE] = "exit_code",
    [ACCOUNTING_SUBMIT] = "submit",
    [ACCOUNTING_ELAPSED] = "elapsed",
    [ACCOUNTING_TIME_LIMIT] = "time_limit",
    [ACCOUNTING_NODES] = "nodes",
    [ACCOUNTING_CORES] = "cores",
    [ACCOUNTING_GPU_COUNT] = "gpu_count",
    [ACCOUNTING_MEMORY_REQUEST] = "memory_request",
    [ACCOUNTING_CLUSTER] = "cluster",
    [ACCOUNTING_CPU_SECONDS] = "cpu_seconds",
    [ACCOUNTING_GPU_SECONDS] = "gpu_seconds",
    [ACCOUNTING_STEPS] = "steps",
    [ACCOUNTING_OWNER] = "owner",
    [ACCOUNTING_OWNER_ACCOUNT] = "owner_account",
};

static const char *const column_names[N_COLUMNS][10] = {
    [COLUMN_OTHER_TEXT] = {"Comment", "AdminComment", "SystemComment", "Constraints", "Extra",
                           "SubmitLine", "WorkDir", "StdOut", "StdErr"},
    [COLUMN_ID] = {"JobID", "Job"},
    [COLUMN_RAW_ID] = {"JobIDRaw"},
    [COLUMN_USER] = {"User", "UserName"},
    [COLUMN_UID] = {"UID"},
    [COLUMN_ACCOUNT] = {"Account"},
    [COLUMN_NAME] = {"JobName", "Name"},
    [COLUMN_STATE] = {"State"},
    [COLUMN_PARTITION] = {"Partition", "Queue"},
    [COLUMN_CLUSTER] = {"Cluster"},
    [COLUMN_EXIT_CODE] = {"ExitCode"},
    [COLUMN_SUBMIT] = {"Submit", "SubmitTime"},
    [COLUMN_START] = {"Start", "StartTime"},
    [COLUMN_END] = {"End", "EndTime"},
    [COLUMN_ELAPSED] = {"Elapsed", "ElapsedRaw"},
    [COLUMN_SUSPENDED] = {"Suspended"},
    [COLUMN_TIME_LIMIT] = {"Timelimit", "TimelimitRaw", "Time"},
    [COLUMN_NODES] = {"NNodes", "AllocNodes"},
    [COLUMN_REQUESTED_NODES] = {"ReqNodes"},
    [COLUMN_CORES] = {"AllocCPUS", "NCPUS"},
    [COLUMN_REQUESTED_CORES] = {"ReqCPUS"},
    [COLUMN_MEMORY] = {"ReqMem"},
    [COLUMN_TRES] = {"AllocTRES"},
    [COLUMN_REQUESTED_TRES] = {"ReqTRES"},
    [COLUMN_HOSTS] = {"NodeList"},
    [COLUMN_TASKS] = {"NTasks"},
    [COLUMN_CPU_TIME] = {"TotalCPU"},
    [COLUMN_LARGEST_TASK] = {"MaxRSS"},
};

enum column column_named(const char *name)
{
    char letters[32];
    size_t length = 0;
    for (; *name && *name != '%' && length + 1 < sizeof letters; name++)
        if (!strchr(" _-", *name))
            letters[length++] = *name;
    letters[length] = '\0';
    for (enum column column = 0; column < N_COLUMNS; column++)
        for (const char *const *known = column_names[column]; *known; known++)
            if (strcasecmp(letters, *known) == 0)
                return column;
    return COLUMN_OTHER;
}

/* The first failure stays in `result`, so that the steps below need not check each other. */
struct parsing {
    const char *const *cells;
    enum date_order order;
    const struct zone *zone;
    struct arena *memory;
    struct parsed_row *parsed;
    struct accounting_record *record;
    bool unfinished;
    int result;
    struct js_error *error;
};

static void refuse(struct parsing *parsing, enum column column, const char *expected)
{
    if (!parsing->result)
        parsing->result = error_set(parsing->error, EINVAL, "%s: '%.60s' is not %s",
                                    column_names[column][0], parsing->cells[column], expected);
}

static void pass_on(struct parsing *parsing, enum column column, const struct js_error *cause)
{
    int code = cause->code == EDOM ? EDOM : EINVAL;
    if (!parsing->result)
        parsing->result =
            error_set(parsing->error, code, "%s: %s", column_names[column][0], cause->message);
}

static const char *kept(struct parsing *parsing, const char *allocated)
{
    if (!allocated)
        parsing->result = error_no_memory(parsing->error);
    return allocated;
}

static void set_number(struct parsing *parsing, enum accounting_fact fact, double number)
{
    parsing->record->facts[fact] =
        kept(parsing, arena_printf(parsing->memory, "%lld", llround(fmin(number, 0x1p62))));
}

static double either(double best, double fallback)
{
    return best > 0 ? best : fallback;
}

static const char *filled(const char *cell)
{
    return cell && *cell ? cell : NULL;
}

/* A spreadsheet may have made a plain id into 1,835,740 or 1835740.0. Where the cell could be a
 * step, that is what it is. */
static const char *id_in(struct parsing *parsing, enum column column, bool may_be_step)
{
    const char *cell = parsing->cells[column];
    if (cell_is_blank(cell))
        return NULL;
    size_t length = cell_job_id_length(cell);
    double number;
    if (!cell[length] || (may_be_step && cell_is_step_suffix(cell + length)) ||
        cell[strspn(cell, DIGITS ".,' ")] || !cell_to_count(cell, &number) || number > 0x1p53)
        return cell;
    return kept(parsing, arena_printf(parsing->memory, "%.0f", number));
}

static void parse_ids(struct parsing *parsing, const struct row *row)
{
    bool foreign = row->foreign_id;
    enum column column = filled(row->cells[COLUMN_ID]) ? COLUMN_ID : COLUMN_RAW_ID;
    const char *id = foreign ? row->cells[column] : id_in(parsing, column, !row->no_step);
    const char *raw = id_in(parsing, COLUMN_RAW_ID, false);
    if (!id && !parsing->result)
        parsing->result = error_set(parsing->error, EINVAL, "the job id is missing");
    if (!id)
        return;
    size_t length = foreign ? strlen(id) : cell_job_id_length(id);
    parsing->parsed->is_step = length && cell_is_step_suffix(id + length);
    parsing->parsed->step.id = parsing->parsed->is_step ? id + length + 1 : NULL;
    if (parsing->parsed->is_step)
        id = kept(parsing, arena_strndup(parsing->memory, id, length));
    else if (length && id[length] && text_ends(id, "+"))
        refuse(parsing, column, "whole: sacct cut it short; use sacct -P");
    else if (!length || id[length])
        refuse(parsing, column, "a job id");
    else if (raw && !foreign && raw[cell_job_id_length(raw)])
        refuse(parsing, COLUMN_RAW_ID, "a job id");
    parsing->record->id = id;
    parsing->record->raw_id = id && raw && !text_equal(id, raw) ? raw : NULL;
}

static void parse_state(struct parsing *parsing)
{
    char state[32];
    if (cell_is_blank(parsing->cells[COLUMN_STATE]))
        return;
    if (!cell_to_state(parsing->cells[COLUMN_STATE], state, sizeof state))
        refuse(parsing, COLUMN_STATE, "a state");
    parsing->record->facts[ACCOUNTING_STATE] = kept(parsing, arena_strdup(parsing->memory, state));
    parsing->record->never_started = text_equal(state, "PENDING");
    parsing->unfinished = parsing->record->never_started || text_equal(state, "RUNNING") ||
                          text_equal(state, "SUSPENDED");
}

static void parse_hosts(struct parsing *parsing, double *n_hosts)
{
    const char *hosts = parsing->cells[COLUMN_HOSTS], *first = parsing->cells[COLUMN_FIRST_HOST];
    struct js_error cause;
    if (!cell_is_blank(first) && hostlist_count(first, NULL) == 1)
        parsing->parsed->first_host = first;
    if (hosts && strcasecmp(hosts, "None assigned") == 0)
        parsing->record->never_started = true;
    if (cell_is_blank(hosts) || parsing->record->never_started)
        return;
    *n_hosts = hostlist_count(hosts, &cause);
    if (*n_hosts < 0)
        pass_on(parsing, COLUMN_HOSTS, &cause);
    parsing->record->hosts = *n_hosts > 0 ? hosts : NULL;
}

/* In seconds, or -1. */
static int64_t duration_in(struct parsing *parsing, enum column column, int bare_unit)
{
    const char *cell = parsing->cells[column];
    int64_t seconds = -1;
    if (!cell_is_blank(cell) && !cell_to_duration(cell, bare_unit, &seconds))
        refuse(parsing, column, "a duration such as 1-12:00:00");
    return seconds;
}

/* Spreadsheets count days from 30 December 1899. */
static const char *spell_day_number(const char *cell, char *out, size_t size)
{
    if (strspn(cell, DIGITS) != 5 || !strchr(".,", cell[5]) || strlen(cell) >= size)
        return cell;
    double days;
    snprintf(out, size, "%.5s%s%s", cell, cell[5] ? "." : "", cell[5] ? cell + 6 : "");
    if (!text_to_double(out, &days) || days < 25569 || days > 99999)
        return cell;
    time_t seconds = llround((days - 25569) * 86400);
    struct tm fields;
    return strftime(out, size, "%FT%T", gmtime_r(&seconds, &fields)) ? out : cell;
}

static struct moment moment_in(struct parsing *parsing, enum column column)
{
    const char *cell = parsing->cells[column];
    struct moment moment = {0};
    struct js_error cause;
    char spelt[32];
    if (cell_is_blank(cell) || text_equal(cell, "0"))
        return moment;
    if (calendar_parse_in(parsing->zone, spell_day_number(cell, spelt, sizeof spelt),
                          parsing->order, &moment, &cause) < 0)
        pass_on(parsing, column, &cause);
    else if (!moment.has_time)
        parsing->parsed->doubt = "a date has no time of day, and is taken as midnight";
    return moment;
}

enum {
    SUBMIT,
    START,
    END,
    N_MOMENTS
};

enum {
    LONGEST_OVERRUN = 600 /* seconds that a job may take to end at its limit */
};

/* In the hour that daylight saving repeats, each time has two readings. Picks those that are in
 * order and agree with the job's `length`, if that is known. False if several do. */
static bool choose_readings(const struct moment *moments, int64_t length, int64_t *times)
{
    int best = -1;
    bool certain = true;
    for (unsigned choice = 0; choice < 1U << N_MOMENTS; choice++) {
        int64_t tried[N_MOMENTS];
        for (int i = 0; i < N_MOMENTS; i++)
            tried[i] = choice >> i & 1 ? moments[i].later : moments[i].seconds;
        int score = 4 * (!tried[END] || tried[START] <= tried[END]) +
                    2 * (tried[END] - tried[START] == length) + (tried[SUBMIT] <= tried[START]);
        if (score > best) {
            memcpy(times, tried, sizeof tried);
            best = score;
            certain = true;
        } else if (score == best && (tried[START] != times[START] || tried[END] != times[END])) {
            certain = false;
        }
    }
    return certain;
}

/* A spreadsheet that drops seconds makes 01:00:00 into 1:00, which to Slurm is one minute. The
 * `length` from start to end shows which is meant. */
static void restore_hours(const struct parsing *parsing, int64_t length, int64_t *elapsed,
                          int64_t *limit)
{
    bool in_hours = cell_is_short_clock(parsing->cells[COLUMN_ELAPSED]) && *elapsed != length &&
                    llabs(*elapsed * 60 - length) <= llabs(*elapsed - length);
    if (in_hours)
        *elapsed *= 60;
    bool overrun = (*elapsed < 0 ? length : *elapsed) > 2 * *limit + LONGEST_OVERRUN;
    if (cell_is_short_clock(parsing->cells[COLUMN_TIME_LIMIT]) && (in_hours || overrun))
        *limit *= 60;
}

static void parse_times(struct parsing *parsing)
{
    struct accounting_record *record = parsing->record;
    struct moment moments[N_MOMENTS];
    moments[SUBMIT] = moment_in(parsing, COLUMN_SUBMIT);
    moments[START] = moment_in(parsing, COLUMN_START);
    moments[END] = moment_in(parsing, COLUMN_END);
    int64_t elapsed = duration_in(parsing, COLUMN_ELAPSED, 1);
    int64_t suspended = duration_in(parsing, COLUMN_SUSPENDED, 1);
    int64_t limit = duration_in(parsing, COLUMN_TIME_LIMIT, 60);
    int64_t times[N_MOMENTS] = {0};
    if (!choose_readings(
            moments, elapsed < 0 ? INT64_MIN : elapsed + (suspended > 0 ? suspended : 0), times))
        parsing->parsed->doubt = "a time lies in the hour that daylight saving repeats, and is "
                                 "taken as the first; SLURM_TIME_FORMAT=%s avoids this";
    if (parsing->unfinished)
        times[END] = 0;
    record->never_started |= filled(parsing->cells[COLUMN_START]) && !times[START];
    if (record->never_started)
        times[START] = 0;
    if (times[END] && times[END] < times[START])
        refuse(parsing, COLUMN_END, "after the start");
    if (parsing->result)
        return;
    record->start = times[START] * NS_PER_SECOND;
    record->end = times[END] * NS_PER_SECOND;
    if (times[START] && times[END])
        restore_hours(parsing, times[END] - times[START], &elapsed, &limit);
    if (elapsed < 0 && suspended >= 0 && times[START] && times[END])
        elapsed = times[END] - times[START] - suspended;
    if (times[SUBMIT])
        set_number(parsing, ACCOUNTING_SUBMIT, (double)times[SUBMIT]);
    if (elapsed >= 0 && !record->never_started)
        set_number(parsing, ACCOUNTING_ELAPSED, (double)elapsed);
    if (limit > 0)
        set_number(parsing, ACCOUNTING_TIME_LIMIT, (double)limit);
}

/* A spreadsheet takes 3:0 for a time of day, and saves it as 03:00 or 03:00:00. */
static void parse_exit_code(struct parsing *parsing)
{
    const char *cell = parsing->cells[COLUMN_EXIT_CODE];
    if (cell_is_blank(cell))
        return;
    char *end;
    long status = strtol(cell, &end, 10), signal = *end == ':' ? strtol(end + 1, &end, 10) : 0;
    if (end == cell || (*end && !text_equal(end, ":00")))
        refuse(parsing, COLUMN_EXIT_CODE, "STATUS:SIGNAL");
    if (!parsing->unfinished && !parsing->record->never_started)
        parsing->record->facts[ACCOUNTING_EXIT_CODE] =
            kept(parsing, arena_printf(parsing->memory, "%ld:%ld", status, signal));
}

static double count_in(struct parsing *parsing, enum column column)
{
    double count = 0;
    if (!cell_is_blank(parsing->cells[column]) && !cell_to_count(parsing->cells[column], &count))
        refuse(parsing, column, "a whole number");
    return count;
}

/* Old versions of Slurm marked a request for each core by bit 31 of its megabytes. Later ones print
 * such a record as a request of over 2 PiB. */
#define OLD_PER_CORE_FLAG (0x1p31 * MIB)

/* 8G is for the job, 3000Mc for each core and 48000Mn for each node. */
static double memory_in(struct parsing *parsing, double cores, double nodes)
{
    const char *cell = parsing->cells[COLUMN_MEMORY];
    if (cell_is_blank(cell) || text_equal(cell, "0?"))
        return 0;
    double size;
    const char *per = cell_scan_size(cell, MIB, &size);
    if (!per || (*per && (per[1] || !strchr("cCnN", *per)))) {
        refuse(parsing, COLUMN_MEMORY, "a size such as 8G or 3000Mc");
        return 0;
    }
    if (size >= OLD_PER_CORE_FLAG) /* in larger units, rounding has taken most of the rest */
        return strpbrk(cell, "gGtTpP") ? 0 : (size - OLD_PER_CORE_FLAG) * cores;
    return size * (!*per ? 1 : tolower((unsigned char)*per) == 'c' ? cores : nodes);
}

/* A job may be given more than it asked for, as with --exclusive or --mem=0. So the request counts
 * only where the allocation is not told. */
static void parse_resources(struct parsing *parsing, double n_hosts)
{
    const char *given = parsing->cells[COLUMN_TRES], *asked = parsing->cells[COLUMN_REQUESTED_TRES];
    double nodes = either(count_in(parsing, COLUMN_NODES), cell_resource(given, "node"));
    nodes = either(either(nodes, n_hosts), count_in(parsing, COLUMN_REQUESTED_NODES));
    nodes = either(nodes, cell_resource(asked, "node"));
    double cores = either(count_in(parsing, COLUMN_CORES), cell_resource(given, "cpu"));
    cores = either(either(cores, count_in(parsing, COLUMN_REQUESTED_CORES)),
                   cell_resource(asked, "cpu"));
    double gpus = either(cell_resource(given, "gres/gpu"), cell_resource(asked, "gres/gpu"));
    double memory = either(memory_in(parsing, cores, nodes), cell_resource(asked, "mem"));
    const double amounts[ACCOUNTING_N_FACTS] = {
        [ACCOUNTING_NODES] = nodes,
        [ACCOUNTING_CORES] = cores,
        [ACCOUNTING_GPU_COUNT] = gpus,
        [ACCOUNTING_MEMORY_REQUEST] = either(cell_resource(given, "mem"), memory),
    };
    for (enum accounting_fact fact = 0; fact < ACCOUNTING_N_FACTS; fact++)
        if (amounts[fact] > 0)
            set_number(parsing, fact, amounts[fact]);
}

/* sacct cuts 12345678.batch to 12345678.ba+, and 7.0+1 is a part of a heterogeneous step. */
static const char *whole_step_id(const char *id)
{
    static const char *const names[] = {"batch", "extern", "interactive"};
    size_t length = strcspn(id, "+");
    for (size_t i = 0; length && i < COUNT_OF(names); i++)
        if (strncasecmp(id, names[i], length) == 0)
            return names[i];
    return text_is_digit(*id) && !text_ends(id, "+") ? id : NULL;
}

/* As 01:02.345, or 1-02:03:04. NaN if it is something else. */
static double cpu_time_in(const char *cell)
{
    char whole[32];
    int64_t seconds;
    double fraction = 0;
    if (cell_is_blank(cell) || !strchr(cell, ':'))
        return NAN;
    const char *point = strchrnul(cell, '.');
    snprintf(whole, sizeof whole, "%.*s", (int)(point - cell), cell);
    if (!calendar_parse_duration(whole, &seconds))
        return NAN;
    snprintf(whole, sizeof whole, "0%s", point);
    return text_to_double(whole, &fraction) ? (double)seconds + fraction : NAN;
}

/* A step that cannot be understood costs only itself. */
static int parse_step(struct parsing of_row)
{
    struct parsing *parsing = &of_row;
    struct parsed_row own = {0};
    struct accounting_step *step = &parsing->parsed->step;
    const struct accounting_record *record = parsing->record = &own.record;
    double n_hosts = 0, size = NAN;
    parsing->parsed = &own;
    parse_state(parsing);
    parse_hosts(parsing, &n_hosts);
    parse_times(parsing);
    parse_exit_code(parsing);
    const char *given = parsing->cells[COLUMN_TRES];
    const char *after = cell_scan_size(parsing->cells[COLUMN_LARGEST_TASK], 1, &size);
    *step = (struct accounting_step){
        .id = whole_step_id(step->id),
        .name = filled(parsing->cells[COLUMN_NAME]),
        .state = record->facts[ACCOUNTING_STATE],
        .exit_code = record->facts[ACCOUNTING_EXIT_CODE],
        .start = record_start(record),
        .end = parsing->unfinished || (!record->end && !record->facts[ACCOUNTING_ELAPSED])
                   ? 0
                   : record_end(record),
        .nodes = either(count_in(parsing, COLUMN_NODES), either(n_hosts, NAN)),
        .tasks = either(count_in(parsing, COLUMN_TASKS), NAN),
        .cpus = either(count_in(parsing, COLUMN_CORES), either(cell_resource(given, "cpu"), NAN)),
        .cpu_seconds = cpu_time_in(parsing->cells[COLUMN_CPU_TIME]),
        .largest_task = after && !*after ? either(size, NAN) : NAN};
    /* Slurm gives 0 until the step has ended, and where it gathers nothing. */
    if (parsing->unfinished || (step->cpu_seconds == 0 && isnan(step->largest_task)))
        step->cpu_seconds = NAN;
    if (parsing->result || record->never_started)
        step->id = NULL;
    return parsing->result == -ENOMEM ? -ENOMEM : 0;
}

int row_parse(const struct row *row, enum date_order order, const struct zone *zone,
              struct arena *memory, struct parsed_row *parsed, struct js_error *error)
{
    *parsed = (struct parsed_row){0};
    struct parsing parsing = {row->cells, order,           zone,          memory,
                              parsed,     &parsed->record, .error = error};
    parse_ids(&parsing, row);
    if (parsing.result || parsed->is_step)
        return parsing.result ? parsing.result : parse_step(parsing);
    const char **facts = parsed->record.facts;
    facts[ACCOUNTING_USER] =
        filled(row->cells[filled(row->cells[COLUMN_USER]) ? COLUMN_USER : COLUMN_UID]);
    facts[ACCOUNTING_ACCOUNT] = filled(row->cells[COLUMN_ACCOUNT]);
    facts[ACCOUNTING_NAME] = filled(row->cells[COLUMN_NAME]);
    facts[ACCOUNTING_PARTITION] = filled(row->cells[COLUMN_PARTITION]);
    if (!cell_is_blank(row->cells[COLUMN_CLUSTER]))
        facts[ACCOUNTING_CLUSTER] = row->cells[COLUMN_CLUSTER];
    double n_hosts = 0;
    parse_state(&parsing);
    parse_hosts(&parsing, &n_hosts);
    parse_times(&parsing);
    parse_exit_code(&parsing);
    parse_resources(&parsing, n_hosts);
    return parsing.result;
}
