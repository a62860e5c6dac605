#include "probes/gputrace/csv_table.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"

/* Spellings are in lower case, without punctuation. */
static const struct {
    const char *spellings, *name;
    enum role role;
} known_columns[] = {
    {" index dispatchid ", NULL, ROLE_INDEX},
    {" kernelname ", NULL, ROLE_KERNEL},
    {" name ", NULL, ROLE_NAME},
    {" function ", NULL, ROLE_FUNCTION},
    {" direction ", NULL, ROLE_DIRECTION},
    {" kind domain ", NULL, ROLE_KIND},
    {" dispatchns ", NULL, ROLE_TIMES + TIME_DISPATCH},
    {" beginns starttimestamp startns ", NULL, ROLE_BEGIN},
    {" endns endtimestamp ", NULL, ROLE_END},
    {" completens ", NULL, ROLE_TIMES + TIME_COMPLETE},
    {" durationns ", NULL, ROLE_DURATION},
    {" countername ", NULL, ROLE_COUNTER_NAME},
    {" countervalue ", NULL, ROLE_COUNTER_VALUE},
    {" operation ", NULL, ROLE_OPERATION},
    {" range ", NULL, ROLE_RANGE},
    {" category ", NULL, ROLE_CATEGORY},
    {" sizebytes ", NULL, ROLE_SIZE},
    {" calls instances count ", NULL, ROLE_CALLS},
    {" numcalls ", NULL, ROLE_API_CALLS},
    {" totaldurationns totaltimens ", NULL, ROLE_TOTAL},
    {" minns ", NULL, ROLE_LEAST},
    {" maxns ", NULL, ROLE_MOST},
    {" nodeid ", NULL, ROLE_NODE},
    {" productname ", NULL, ROLE_PRODUCT},
    {" bytesmb ", NULL, ROLE_BYTES},
    {" pid processid ", "pid", ROLE_PID},
    {" tid threadid ", "tid", ROLE_TID},
    {" gpuid agentid device ", "gpu-id", ROLE_DEVICE},
    {" queueid strm ", "queue-id", ROLE_QUEUE},
    {" streamid ", "Stream_Id", ROLE_STREAM},
    {" correlationid corrid ", "Correlation_Id", ROLE_CORRELATION},
    {" gridsizex grdx ", NULL, ROLE_GRID},
    {" gridsizey grdy ", NULL, ROLE_GRID + 1},
    {" gridsizez grdz ", NULL, ROLE_GRID + 2},
    {" workgroupsizex blkx ", NULL, ROLE_GROUP},
    {" workgroupsizey blky ", NULL, ROLE_GROUP + 1},
    {" workgroupsizez blkz ", NULL, ROLE_GROUP + 2},
    {" grd gridsize ", "grd", ROLE_PROPERTY},
    {" wgr workgroupsize ", "wgr", ROLE_PROPERTY},
    {" lds ldsblocksize ldsperworkgroup groupsegmentsize ", "lds", ROLE_PROPERTY},
    {" scr scratchsize scratchperworkitem privatesegmentsize ", "scr", ROLE_PROPERTY},
    {" archvgpr vgprcount ", "arch_vgpr", ROLE_PROPERTY},
    {" accumvgpr accumvgprcount ", "accum_vgpr", ROLE_PROPERTY},
    {" sgpr sgprcount ", "sgpr", ROLE_PROPERTY},
    {" queueindex vgpr fbar sig obj wavesize kernelid ", NULL, ROLE_PROPERTY},
};

/* The first whose columns are all there decides. The first of them holds the name. */
static const struct {
    enum role needs[3];
    gpu_csv_row_fn *take;
} layouts[] = {
    {{ROLE_NAME, ROLE_CALLS, ROLE_TOTAL}, gpu_csv_take_total},
    {{ROLE_NAME, ROLE_API_CALLS, ROLE_TOTAL}, gpu_csv_take_total},
    {{ROLE_RANGE, ROLE_CALLS, ROLE_TOTAL}, gpu_csv_take_total},
    {{ROLE_OPERATION, ROLE_CALLS}, gpu_csv_take_total},
    {{ROLE_KERNEL, ROLE_INDEX}, gpu_csv_take_dispatch},
    {{ROLE_KERNEL, ROLE_BEGIN}, gpu_csv_take_dispatch},
    {{ROLE_KERNEL, ROLE_COUNTER_NAME}, gpu_csv_take_dispatch},
    {{ROLE_FUNCTION, ROLE_BEGIN, ROLE_END}, gpu_csv_take_call},
    {{ROLE_DIRECTION, ROLE_BEGIN, ROLE_END}, gpu_csv_take_copy},
    {{ROLE_NAME, ROLE_DURATION, ROLE_GRID}, gpu_csv_take_nsys},
    {{ROLE_PRODUCT, ROLE_NODE}, gpu_csv_take_agent},
};

/* Copies a cell without its quotes. Returns its end in the line. rocprof does not double the
 * quotes in a name, so one closes the cell only if the cell's end follows. */
static const char *copy_quoted(const char *at, char separator, char **out)
{
    for (; *at; at++) {
        if (*at == '"') {
            const char *after = at + 1 + strspn(at + 1, " ");
            if (!*after || *after == separator)
                return after;
            at += at[1] == '"';
        }
        if (out)
            *(*out)++ = *at;
    }
    return NULL;
}

bool gpu_row_goes_on(const struct gpu_csv *csv, const char *line, bool in_quotes)
{
    for (const char *at = line; at; at++, in_quotes = false) {
        at += strspn(at, " ");
        if ((in_quotes || *at == '"') && !(at = copy_quoted(at + !in_quotes, csv->separator, NULL)))
            return true;
        if (!(at = strchr(at, csv->separator)))
            break;
    }
    return false;
}

/* pandas writes 12.0 throughout a column in which a number is missing. */
static void drop_point_zero(char *cell)
{
    char *end = cell + strspn(cell, "0123456789");
    if (end > cell && text_equal(end, ".0"))
        *end = '\0';
}

/* The cell at `csv->name_place` takes `surplus` separators in. 0, -EINVAL, -E2BIG or -ENOMEM. */
static int split(struct gpu_csv *csv, const char *at, size_t surplus)
{
    if (bytes_reserve(&csv->text, strlen(at) + 1) < 0)
        return -ENOMEM;
    char *out = csv->text.data;
    for (csv->cells.count = 0;; at++) {
        if (csv->cells.count >= GPU_MAX_COLUMNS)
            return -E2BIG;
        char *cell = out;
        if (!ARRAY_PUSH(csv->cells, cell))
            return -ENOMEM;
        at += strspn(at, " ");
        if (*at != '"') {
            const char *end = strchrnul(at, csv->separator);
            for (; surplus && *end && csv->cells.count == csv->name_place; surplus--)
                end = strchrnul(end + 1, csv->separator);
            out = mempcpy(out, at, (size_t)(end - at));
            while (out > cell && out[-1] == ' ')
                out--;
            at = end;
        } else if (!(at = copy_quoted(at + 1, csv->separator, &out))) {
            return -EINVAL;
        }
        *out++ = '\0';
        if (csv->take && csv->cells.count != csv->name_place)
            drop_point_zero(cell);
        if (!*at)
            return 0;
    }
}

static struct gpu_csv_column recognise(const char *title)
{
    char key[40] = " ";
    size_t length = 1;
    for (const char *at = title; *at && length < sizeof key - 2; at++)
        if (isalnum((unsigned char)*at))
            key[length++] = (char)tolower((unsigned char)*at);
    key[length] = ' ';
    for (size_t i = 0; i < COUNT_OF(known_columns); i++)
        if (strstr(known_columns[i].spellings, key))
            return (struct gpu_csv_column){known_columns[i].name ? known_columns[i].name : title,
                                           known_columns[i].role};
    return (struct gpu_csv_column){title, ROLE_OTHER};
}

static int read_header(struct gpu_csv *csv)
{
    int result = 0;
    for (size_t i = 0; !result && i < csv->cells.count; i++) {
        struct gpu_csv_column column = recognise(csv->cells.items[i]);
        if (!csv->places[column.role])
            csv->places[column.role] = i + 1;
        if (!ARRAY_PUSH(csv->columns, column))
            result = -ENOMEM;
    }
    for (size_t i = 0; !result && !csv->take && i < COUNT_OF(layouts); i++) {
        const enum role *needs = layouts[i].needs;
        csv->name_place = csv->places[needs[0]];
        if (csv->name_place && csv->places[needs[1]] && (!needs[2] || csv->places[needs[2]]))
            csv->take = layouts[i].take;
    }
    return result;
}

/* Its cells are the titles, unless `result` is a failure to get those. */
static int start_table(struct gpu_parser *parser, struct gpu_csv *csv, int result)
{
    struct gpu_trace *trace = parser->trace;
    if (!result)
        result = read_header(csv);
    trace->out_of_memory |= result == -ENOMEM;
    if (result < 0 || !csv->take) {
        gpu_csv_free(csv);
        return result == -E2BIG ? result : 0;
    }
    for (size_t i = 0; i < csv->columns.count; i++) {
        struct gpu_csv_column *column = &csv->columns.items[i];
        column->name = gpu_text(trace, gpu_intern(trace, column->name));
    }
    gpu_record_close(trace, &parser->record);
    gpu_csv_free(parser->csv);
    parser->csv = csv;
    return 1;
}

int gpu_take_header(struct gpu_parser *parser, const char *line)
{
    char separator = line[strcspn(line, ",;\t")];
    if (!separator)
        return 0;
    struct gpu_csv *csv = calloc(1, sizeof *csv);
    if (csv)
        csv->separator = separator;
    return start_table(parser, csv, csv ? split(csv, line, 0) : -ENOMEM);
}

bool gpu_take_titles(struct gpu_parser *parser, const char *const *titles, size_t count)
{
    struct gpu_csv *csv = calloc(1, sizeof *csv);
    int result = csv ? 0 : -ENOMEM;
    for (size_t i = 0; !result && i < count; i++)
        result = ARRAY_PUSH(csv->cells, titles[i]) ? 0 : -ENOMEM;
    return start_table(parser, csv, result) > 0;
}

int gpu_take_cells(struct gpu_parser *parser, const char *const *cells)
{
    struct gpu_csv *csv = parser->csv;
    memcpy(csv->cells.items, cells, csv->cells.count * sizeof *cells);
    int taken = gpu_count_line(parser) ? csv->take(parser, csv) : -E2BIG;
    parser->trace->n_records += taken > 0;
    if (!taken)
        gpu_note(parser->trace, "records lack a name, or a time that is a whole number", NULL, 0,
                 cells[csv->name_place - 1]);
    return parser->trace->out_of_memory ? -ENOMEM : taken < 0 ? taken : 0;
}

int gpu_take_row(struct gpu_parser *parser, const char *line)
{
    struct gpu_csv *csv = parser->csv;
    int result = split(csv, line, 0);
    /* Some versions leave names with commas unquoted. */
    if (!result && csv->cells.count > csv->columns.count)
        result = split(csv, line, csv->cells.count - csv->columns.count);
    parser->trace->out_of_memory |= result == -ENOMEM;
    if (result < 0 || csv->cells.count != csv->columns.count)
        return result == -E2BIG ? result : 0;
    return csv->take(parser, csv);
}

const char *gpu_csv_cell_at(const struct gpu_csv *csv, size_t column)
{
    const char *cell = csv->cells.items[column];
    return *cell && (column + 1 == csv->name_place || !text_equal(cell, "None")) ? cell : NULL;
}

const char *gpu_csv_cell(const struct gpu_csv *csv, enum role role)
{
    return csv->places[role] ? gpu_csv_cell_at(csv, csv->places[role] - 1) : NULL;
}

void gpu_csv_free(struct gpu_csv *csv)
{
    if (!csv)
        return;
    free(csv->columns.items);
    free(csv->cells.items);
    free(csv->text.data);
    free(csv);
}
