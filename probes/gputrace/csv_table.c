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
    {" calls ", NULL, ROLE_CALLS},
    {" totaldurationns ", NULL, ROLE_TOTAL},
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
    sheet_row_fn *take;
} layouts[] = {
    {{ROLE_NAME, ROLE_CALLS, ROLE_TOTAL}, sheet_take_total},
    {{ROLE_KERNEL, ROLE_INDEX}, sheet_take_dispatch},
    {{ROLE_KERNEL, ROLE_BEGIN}, sheet_take_dispatch},
    {{ROLE_KERNEL, ROLE_COUNTER_NAME}, sheet_take_dispatch},
    {{ROLE_FUNCTION, ROLE_BEGIN, ROLE_END}, sheet_take_call},
    {{ROLE_DIRECTION, ROLE_BEGIN, ROLE_END}, sheet_take_copy},
    {{ROLE_NAME, ROLE_DURATION, ROLE_GRID}, sheet_take_nsys},
    {{ROLE_PRODUCT, ROLE_NODE}, sheet_take_agent},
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

bool gpu_row_goes_on(const struct gpu_sheet *sheet, const char *line, bool in_quotes)
{
    for (const char *at = line; at; at++, in_quotes = false) {
        at += strspn(at, " ");
        if ((in_quotes || *at == '"') &&
            !(at = copy_quoted(at + !in_quotes, sheet->separator, NULL)))
            return true;
        if (!(at = strchr(at, sheet->separator)))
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

/* The cell at `sheet->name_place` takes `surplus` separators in. 0, -EINVAL, -E2BIG or -ENOMEM. */
static int split(struct gpu_sheet *sheet, const char *at, size_t surplus)
{
    if (bytes_reserve(&sheet->text, strlen(at) + 1) < 0)
        return -ENOMEM;
    char *out = sheet->text.data;
    for (sheet->cells.count = 0;; at++) {
        if (sheet->cells.count >= GPU_MAX_COLUMNS)
            return -E2BIG;
        char *cell = out;
        if (!ARRAY_PUSH(sheet->cells, cell))
            return -ENOMEM;
        at += strspn(at, " ");
        if (*at != '"') {
            const char *end = strchrnul(at, sheet->separator);
            for (; surplus && *end && sheet->cells.count == sheet->name_place; surplus--)
                end = strchrnul(end + 1, sheet->separator);
            out = mempcpy(out, at, (size_t)(end - at));
            while (out > cell && out[-1] == ' ')
                out--;
            at = end;
        } else if (!(at = copy_quoted(at + 1, sheet->separator, &out))) {
            return -EINVAL;
        }
        *out++ = '\0';
        if (sheet->take && sheet->cells.count != sheet->name_place)
            drop_point_zero(cell);
        if (!*at)
            return 0;
    }
}

static struct sheet_column recognise(const char *title)
{
    char key[40] = " ";
    size_t length = 1;
    for (const char *at = title; *at && length < sizeof key - 2; at++)
        if (isalnum((unsigned char)*at))
            key[length++] = (char)tolower((unsigned char)*at);
    key[length] = ' ';
    for (size_t i = 0; i < COUNT_OF(known_columns); i++)
        if (strstr(known_columns[i].spellings, key))
            return (struct sheet_column){known_columns[i].name ? known_columns[i].name : title,
                                         known_columns[i].role};
    return (struct sheet_column){title, ROLE_OTHER};
}

static int read_header(struct gpu_sheet *sheet, const char *line)
{
    int result = split(sheet, line, 0);
    for (size_t i = 0; !result && i < sheet->cells.count; i++) {
        struct sheet_column column = recognise(sheet->cells.items[i]);
        if (!sheet->places[column.role])
            sheet->places[column.role] = i + 1;
        if (!ARRAY_PUSH(sheet->columns, column))
            result = -ENOMEM;
    }
    for (size_t i = 0; !result && !sheet->take && i < COUNT_OF(layouts); i++) {
        const enum role *needs = layouts[i].needs;
        sheet->name_place = sheet->places[needs[0]];
        if (sheet->name_place && sheet->places[needs[1]] && (!needs[2] || sheet->places[needs[2]]))
            sheet->take = layouts[i].take;
    }
    return result;
}

int gpu_take_header(struct gpu_reading *reading, const char *line)
{
    struct gpu_trace *trace = reading->trace;
    char separator = line[strcspn(line, ",;\t")];
    if (!separator)
        return 0;
    struct gpu_sheet *sheet = calloc(1, sizeof *sheet);
    if (sheet)
        sheet->separator = separator;
    int result = sheet ? read_header(sheet, line) : -ENOMEM;
    trace->out_of_memory |= result == -ENOMEM;
    if (result < 0 || !sheet->take) {
        gpu_sheet_free(sheet);
        return result == -E2BIG ? result : 0;
    }
    for (size_t i = 0; i < sheet->columns.count; i++) {
        struct sheet_column *column = &sheet->columns.items[i];
        column->name = gpu_text(trace, gpu_intern(trace, column->name));
    }
    gpu_record_close(trace, &reading->record);
    gpu_sheet_free(reading->sheet);
    reading->sheet = sheet;
    return 1;
}

int gpu_take_row(struct gpu_reading *reading, const char *line)
{
    struct gpu_sheet *sheet = reading->sheet;
    int result = split(sheet, line, 0);
    /* Some versions leave names with commas unquoted. */
    if (!result && sheet->cells.count > sheet->columns.count)
        result = split(sheet, line, sheet->cells.count - sheet->columns.count);
    reading->trace->out_of_memory |= result == -ENOMEM;
    if (result < 0 || sheet->cells.count != sheet->columns.count)
        return result == -E2BIG ? result : 0;
    return sheet->take(reading, sheet);
}

const char *sheet_cell_at(const struct gpu_sheet *sheet, size_t column)
{
    const char *cell = sheet->cells.items[column];
    return *cell && (column + 1 == sheet->name_place || !text_equal(cell, "None")) ? cell : NULL;
}

const char *sheet_cell(const struct gpu_sheet *sheet, enum role role)
{
    return sheet->places[role] ? sheet_cell_at(sheet, sheet->places[role] - 1) : NULL;
}

void gpu_sheet_free(struct gpu_sheet *sheet)
{
    if (!sheet)
        return;
    free(sheet->columns.items);
    free(sheet->cells.items);
    free(sheet->text.data);
    free(sheet);
}
