/*
 * The accounting logs of PBS Professional, OpenPBS and Torque:
 *
 *     01/26/2016 00:00:37;E;2994.server;user=ada jobname=sim start=1453766281 exec_host=c1/0*13 ...
 */
#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/accounting/cells.h"
#include "reader/accounting/fields.h"

enum {
    MOST_LINES_SEARCHED = 20,
    EXIT_OVER_WALLTIME = -29,
    EXIT_SIGNAL_BASE = 256
};

/* Returns the letter that says what kind of record this is, in the line; NULL if it is none. */
static const char *find_kind(const struct accounting_line *line)
{
    size_t stamp = strspn(line->start, DIGITS "/:. -");
    const char *at = line->start + stamp;
    return stamp >= 14 && line->end - at > 3 && at[0] == ';' && isalpha((unsigned char)at[1]) &&
                   at[2] == ';'
               ? at + 1
               : NULL;
}

static bool starts_attribute(const char *at)
{
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || (at[length] && strchr("_.-", at[length])))
        length++;
    return length && at[length] == '=';
}

/* Cuts the text into NAME=VALUE. A value may hold spaces, in quotes or not. */
static void split_attributes(char *at, struct fields *attributes)
{
    for (attributes->count = 0; *at && attributes->count < MOST_FIELDS;) {
        attributes->items[attributes->count++] = at;
        at += strcspn(at, "=");
        char *closing = *at && at[1] && strchr("\"'", at[1]) ? strchr(at + 2, at[1]) : NULL;
        if (closing && (!closing[1] || closing[1] == ' ')) {
            memmove(at + 1, at + 2, (size_t)(closing - at - 2));
            closing[-1] = '\0';
            at = closing;
        }
        while (*at && !(*at == ' ' && (!at[1] || starts_attribute(at + 1))))
            at++;
        if (*at)
            *at++ = '\0';
    }
}

static const char *attribute(const struct fields *attributes, const char *name)
{
    for (size_t i = 0; i < attributes->count; i++)
        if (text_starts(attributes->items[i], name) && attributes->items[i][strlen(name)] == '=')
            return attributes->items[i] + strlen(name) + 1;
    return NULL;
}

/* 1gb is in bytes, and 1gw in words of 8 bytes. */
static double size_of(const struct fields *attributes, const char *name)
{
    double size;
    const char *rest = cell_scan_size(attribute(attributes, name), 1, &size);
    return !rest ? 0 : tolower((unsigned char)*rest) == 'w' ? 8 * size : size;
}

struct resources {
    double nodes, cores, gpus, memory;
};

/* Counts the cores in "n1/0+n1/1+n2/0-3,6+n3/0*8", and blanks all but the hosts' names. */
static double take_cores(char *placement)
{
    double cores = 0;
    for (char *at = placement; *(at += strcspn(at, "/+[]"));) {
        char *start = at;
        while (*at == '/' || *at == ',') {
            double first = (double)strtoul(at + 1, &at, 10);
            double last = *at == '-' ? (double)strtoul(at + 1, &at, 10) : first;
            cores += *at == '*' ? (double)strtoul(at + 1, &at, 10) : last - first + 1;
        }
        at += *at && strchr("+[]", *at);
        memset(start, ' ', (size_t)(at - start));
    }
    return cores;
}

static double property(const char *chunk, const char *name, double otherwise)
{
    const char *at = memmem(chunk, strcspn(chunk, "+"), name, strlen(name));
    return at ? (double)strtoul(at + strlen(name), NULL, 10) : otherwise;
}

/* Torque's request: "2:ppn=8:gpus=1+n7:ppn=2". */
static struct resources requested_nodes(const char *chunk)
{
    struct resources sum = {0};
    for (; chunk && *chunk; chunk += strcspn(chunk, "+"), chunk += *chunk == '+') {
        double nodes = isdigit((unsigned char)*chunk) ? (double)strtoul(chunk, NULL, 10) : 1;
        sum.nodes += nodes;
        sum.cores += nodes * property(chunk, ":ppn=", 0);
        sum.gpus += nodes * property(chunk, ":gpus=", property(chunk, ":gpu=", 0));
    }
    return sum;
}

static int fill_resources(const struct fields *attributes, struct arena *memory, struct row *row,
                          struct js_error *error)
{
    const char *nodes = attribute(attributes, "Resource_List.nodes");
    const char *placed = attribute(attributes, "exec_host");
    struct resources asked =
        requested_nodes(nodes ? nodes : attribute(attributes, "Resource_List.nodect"));
    char *placement = arena_strdup(memory, placed ? placed : "");
    if (!placement)
        return error_no_memory(error);
    double cores = take_cores(placement);
    if (cores <= 0)
        cores = asked.cores > 0 ? asked.cores : size_of(attributes, "Resource_List.ncpus");
    if (asked.gpus <= 0)
        asked.gpus = size_of(attributes, "Resource_List.ngpus");
    asked.memory = size_of(attributes, "Resource_List.mem");
    if (asked.memory <= 0)
        asked.memory = size_of(attributes, "Resource_List.pmem") * cores;
    row->cells[COLUMN_REQUESTED_TRES] =
        arena_printf(memory, "node=%.0f,cpu=%.0f,gres/gpu=%.0f,mem=%.0fB", asked.nodes, cores,
                     asked.gpus, asked.memory);
    if (!row->cells[COLUMN_REQUESTED_TRES])
        return error_no_memory(error);
    int result = hosts_distinct(placement, memory, &row->cells[COLUMN_HOSTS], error);
    return result == -E2BIG ? -EINVAL : result;
}

static bool fill_outcome(char kind, const char *exit_status, struct arena *memory, struct row *row)
{
    long status = exit_status ? strtol(exit_status, NULL, 10) : 0;
    if (kind != 'E')
        row->cells[COLUMN_STATE] = kind == 'S' ? "RUNNING" : "REQUEUED";
    if (kind != 'E' || !exit_status)
        return true;
    row->cells[COLUMN_STATE] = !status                        ? "COMPLETED"
                               : status == EXIT_OVER_WALLTIME ? "TIMEOUT"
                                                              : "FAILED";
    row->cells[COLUMN_EXIT_CODE] = status > EXIT_SIGNAL_BASE
                                       ? arena_printf(memory, "0:%ld", status - EXIT_SIGNAL_BASE)
                                       : exit_status;
    return row->cells[COLUMN_EXIT_CODE];
}

/* PBS Professional logs an array as 7[] too, from its first task's start to its last one's end. */
static bool is_of_one_job(const char *kind)
{
    const char *id = kind + 2;
    return strchr("ESR", *kind) && !text_starts(id + strspn(id, DIGITS), "[]");
}

static int parse_record(struct accounting_reading *reading, const struct accounting_line *line,
                        struct parsed_row *parsed, struct js_error *error)
{
    const char *kind = find_kind(line);
    if (!kind || !is_of_one_job(kind))
        return kind ? 1 : error_set(error, EINVAL, "it is not a record of PBS");
    struct arena *memory = &reading->memory;
    char *id = arena_strndup(memory, kind + 2, (size_t)(line->end - kind - 2));
    if (!id)
        return error_no_memory(error);
    char *message = strchr(id, ';');
    if (!message || !isdigit((unsigned char)*id))
        return error_set(error, EINVAL, "the job id is missing");
    *message++ = '\0';
    struct fields attributes;
    split_attributes(message, &attributes);
    if (!attribute(&attributes, *kind == 'E' ? "end" : "start"))
        return error_set(error, EINVAL, "it has no %s time", *kind == 'E' ? "end" : "start");

    const char *account = attribute(&attributes, "account");
    const char *project = attribute(&attributes, "project");
    const char *used = attribute(&attributes, "resources_used.walltime");
    struct row row = {
        .foreign_id = true,
        .cells =
            {
                [COLUMN_ID] = id,
                [COLUMN_RAW_ID] = arena_strndup(memory, id, strcspn(id, ".")),
                [COLUMN_USER] = attribute(&attributes, "user"),
                [COLUMN_ACCOUNT] = account || !project || *project == '_' ? account : project,
                [COLUMN_NAME] = attribute(&attributes, "jobname"),
                [COLUMN_PARTITION] = attribute(&attributes, "queue"),
                [COLUMN_SUBMIT] = attribute(&attributes, "ctime"),
                [COLUMN_START] = attribute(&attributes, "start"),
                [COLUMN_END] = attribute(&attributes, "end"),
                /* It stays at zero if the node never reported. */
                [COLUMN_ELAPSED] = used && used[strspn(used, "0:")] ? used : NULL,
                [COLUMN_TIME_LIMIT] = attribute(&attributes, "Resource_List.walltime"),
            },
    };
    if (!row.cells[COLUMN_RAW_ID] ||
        !fill_outcome(*kind, attribute(&attributes, "Exit_status"), memory, &row))
        return error_no_memory(error);
    int result = fill_resources(&attributes, memory, &row, error);
    return result < 0 ? result : reading_parse(reading, &row, parsed, error);
}

bool pbs_log_recognise(struct accounting_reading *reading)
{
    struct accounting_line line = {0};
    while (line.number < MOST_LINES_SEARCHED && reading_next_line(reading, &line))
        if (find_kind(&line)) {
            reading->layout_lines = line;
            return true;
        }
    return false;
}

int read_pbs_log(struct accounting_reading *reading, struct js_error *error)
{
    if (!pbs_log_recognise(reading))
        return 0;
    reading->state.is_pbs_log = true;
    return reading_log(reading, parse_record, error);
}
