/* The forms that have a row a job: with a header, with columns that the caller names, or with
 * columns that a well-known program always writes. */
#include <ctype.h>
#include <stdio.h>

#include "base/text.h"
#include "reader/accounting/fields.h"
#include "reader/accounting/grid_engine.h"

enum {
    MOST_LINES_SEARCHED = 200,
    MOST_LINES_IN_ROW = 32
};

static const char *const delimiters[] = {"|", "\t", ";", ",", ":"};

#define XDMOD_MIDDLE                                                                            \
    "Account,Group,GID,User,UID,Submit,Eligible,Start,End,Elapsed,ExitCode,State,NNodes,NCPUS," \
    "ReqCPUS,ReqMem,"

static const char *const known_columns[] = {
    "JobID,JobIDRaw,Cluster,Partition,QOS," XDMOD_MIDDLE
    "ReqTRES,AllocTRES,Timelimit,NodeList,JobName",
    "JobID,JobIDRaw,Cluster,Partition," XDMOD_MIDDLE "ReqTRES,AllocTRES,Timelimit,NodeList,JobName",
    "JobID,JobIDRaw,Cluster,Partition," XDMOD_MIDDLE "Timelimit,NodeList,JobName",
    /* TACC Stats: tacc_jobs_completed, and the daily files */
    "JobID,UID,Account,Flag,Start,End,Submit,Partition,TimelimitRaw,JobName,State,NNodes,NCPUS",
    "JobID,User,Account,Start,End,Submit,Partition,Timelimit,JobName,State,NNodes,ReqCPUS,NodeList",
};

struct row_layout {
    const char *delimiter;        /* NULL for fixed widths */
    struct accounting_line ruler; /* which the dashes under the header give */
    bool grid_engine;
    size_t n_columns;
    size_t n_named; /* the rest are empty: sacct -p ends each row with a delimiter */
    enum column columns[MOST_FIELDS];
};

/* False if there is no column of job ids. */
static bool name_columns(struct row_layout *layout, const struct fields *names)
{
    bool has_id = false;
    layout->n_columns = names->count;
    layout->n_named = 0;
    for (size_t i = 0; i < names->count; i++) {
        const char *name = field_trim(names->items[i]);
        layout->columns[i] = column_named(name + strspn(name, "#"));
        layout->n_named = *name ? i + 1 : layout->n_named;
        has_id |= layout->columns[i] == COLUMN_ID || layout->columns[i] == COLUMN_RAW_ID;
    }
    return has_id;
}

static int layout_from_list(struct arena *memory, const char *list, struct row_layout *layout)
{
    struct fields names = {0};
    char *rest = arena_strdup(memory, list);
    if (!rest)
        return -ENOMEM;
    const char *separators = strpbrk(list, ",|;") ? ",|;" : " \t\n";
    for (char *name; names.count < MOST_FIELDS - 1 && (name = strtok_r(rest, separators, &rest));)
        names.items[names.count++] = name;
    *layout = (struct row_layout){0};
    return name_columns(layout, &names) ? 0 : -EINVAL;
}

static size_t count_known(const struct row_layout *layout)
{
    size_t count = 0;
    for (size_t i = 0; i < layout->n_named; i++)
        count += layout->columns[i] != COLUMN_OTHER;
    return count;
}

static bool only_holds(const struct accounting_line *line, const char *characters)
{
    return line->start + strspn(line->start, characters) >= line->end;
}

static bool mentions_job(const struct accounting_line *line)
{
    for (const char *at = line->start; at < line->end; at++)
        if ((*at == 'j' || *at == 'J') && strncasecmp(at, "job", 3) == 0)
            return true;
    return false;
}

/* sacct --delimiter takes any text. It is whatever punctuation follows the first name. */
static void find_own_delimiter(const char *at, char *delimiter, size_t size)
{
    while (isalnum((unsigned char)*at))
        at++;
    for (size_t i = 0; i + 1 < size && ispunct((unsigned char)at[i]); i++)
        delimiter[i] = at[i];
}

/* 1 if the line is a header, which then gives the layout, and takes in its ruler; 0; or -ENOMEM. */
static int take_header(struct accounting_reading *reading, struct accounting_line *line,
                       struct row_layout *layout)
{
    if (!mentions_job(line))
        return 0;
    struct row_layout found = {.ruler = *line};
    struct fields names;
    bool has_next = reading_next_line(reading, &found.ruler);
    bool ruled = has_next && only_holds(&found.ruler, "- ") && !only_holds(&found.ruler, " ");
    int result = ruled ? fields_cut(reading, line, &found.ruler, &names, NULL) : -EINVAL;
    bool is_header = !result && name_columns(&found, &names);
    char own[sizeof reading->own_delimiter] = "";
    find_own_delimiter(line->start, own, sizeof own);
    /* With one known column, it may be a title such as "Job: 7", or a bad row. */
    const struct {
        const char *delimiter;
        size_t fewest_known;
    } candidates[] = {{"|", 2},
                      {"\t", 2},
                      {";", 2},
                      {",", 2},
                      {":", 2},
                      {own, 3},
                      {"|", layout->n_columns ? 2 : 1}};
    for (size_t i = 0; !is_header && result != -ENOMEM && i < COUNT_OF(candidates); i++) {
        struct accounting_line tried = *line;
        found.delimiter = candidates[i].delimiter;
        result = *found.delimiter ? fields_split(reading, &tried, found.delimiter, &names, NULL)
                                  : -EINVAL;
        is_header = !result && name_columns(&found, &names) &&
                    count_known(&found) >= candidates[i].fewest_known;
    }
    reading->is_unfinished |= !is_header && !has_next; /* a ruler would make it one */
    if (!is_header)
        return result == -ENOMEM ? result : 0;
    if (found.delimiter == own)
        found.delimiter = memcpy(reading->own_delimiter, own, sizeof own);
    *layout = found;
    reading->layout_lines = *line;
    if (!found.delimiter)
        *line = found.ruler;
    reading->layout_lines.next = line->next;
    return 1;
}

/* Puts the fields in their columns. The column `wide` takes those that are too many. */
static int parse_fields(struct accounting_reading *reading, const struct row_layout *layout,
                        const struct fields *fields, size_t wide, struct parsed_row *parsed,
                        struct js_error *error)
{
    size_t extra = fields->count > layout->n_columns ? fields->count - layout->n_columns : 0;
    struct row row = {0};
    for (size_t i = 0, next = 0; i < layout->n_named; i++) {
        enum column column = layout->columns[i];
        size_t count = i == wide ? 1 + extra : 1;
        char *cell = fields_join(fields, next, count, layout->delimiter, &reading->memory);
        next += count;
        if (!cell)
            return error_no_memory(error);
        if (column != COLUMN_NAME || !reading->delimiter)
            cell = field_trim(cell);
        /* sacct ends with a + what it cuts to fit. Part of a name is still of use. */
        bool unusable = !layout->delimiter && text_ends(cell, "+") && column > COLUMN_PARTITION;
        if (!unusable && (!row.cells[column] || !*row.cells[column]))
            row.cells[column] = cell;
    }
    return reading_parse(reading, &row, parsed, error);
}

static bool holds_free_text(enum column column)
{
    return column == COLUMN_NAME || column == COLUMN_OTHER_TEXT;
}

static bool may_hold_delimiter(const struct row_layout *layout, size_t index)
{
    enum column column = layout->columns[index];
    bool is_list =
        column == COLUMN_HOSTS || column == COLUMN_TRES || column == COLUMN_REQUESTED_TRES;
    return holds_free_text(column) || (is_list && *layout->delimiter == ',');
}

static int wrong_count(const struct row_layout *layout, const struct fields *fields,
                       struct js_error *error)
{
    return error_set(error, EINVAL, "it has %zu field%s, not %zu", fields->count,
                     fields->count == 1 ? "" : "s", layout->n_columns);
}

/* Nothing escapes a delimiter in a name, so the other fields are counted from both ends. */
static int parse_long_row(struct accounting_reading *reading, const struct row_layout *layout,
                          const struct fields *fields, struct parsed_row *parsed,
                          struct js_error *error)
{
    size_t n_readings = 0;
    for (size_t wide = 0; wide < layout->n_named; wide++) {
        if (!may_hold_delimiter(layout, wide))
            continue;
        struct parsed_row tried;
        int result = parse_fields(reading, layout, fields, wide, &tried, error);
        if (result < 0 && result != -EINVAL)
            return result;
        if (!result && (!n_readings++ || layout->columns[wide] == COLUMN_NAME))
            *parsed = tried;
    }
    if (n_readings > 1)
        parsed->doubt = "it has too many fields, and several columns could hold the delimiter";
    return n_readings ? 0 : wrong_count(layout, fields, error);
}

/* Parses exactly these lines, but for quotes. `fields` is left for the caller to look at. */
static int parse_lines(struct accounting_reading *reading, const struct row_layout *layout,
                       struct accounting_line *line, struct fields *fields,
                       struct parsed_row *parsed, struct js_error *error)
{
    int result = layout->delimiter ? fields_split(reading, line, layout->delimiter, fields, error)
                                   : fields_cut(reading, line, &layout->ruler, fields, error);
    if (result < 0)
        return result;
    if (layout->grid_engine)
        return grid_engine_parse(reading, fields, parsed, error);
    while (layout->delimiter && !delimiter_is_native(layout->delimiter) &&
           fields->count > layout->n_columns && !*fields->items[fields->count - 1])
        fields->count--;
    if (fields->count < layout->n_named)
        return wrong_count(layout, fields, error);
    if (layout->delimiter && fields->count > layout->n_columns)
        return parse_long_row(reading, layout, fields, parsed, error);
    return parse_fields(reading, layout, fields, 0, parsed, error);
}

/* Whether the row may have been broken by a newline in a name. */
static bool ends_in_free_text(const struct row_layout *layout, const struct accounting_line *line,
                              const struct fields *fields)
{
    size_t reached = fields->count;
    if (!layout->delimiter) {
        const char *ruler = layout->ruler.start, *stop = ruler + (line->end - line->start);
        for (reached = 0; ruler <= stop && ruler < layout->ruler.end; reached++) {
            ruler += strspn(ruler, "-");
            ruler += strspn(ruler, " ");
        }
        return reached && reached < layout->n_named &&
               holds_free_text(layout->columns[reached - 1]);
    }
    for (size_t i = 0; i < reached && i + 1 < layout->n_named; i++)
        if (holds_free_text(layout->columns[i]))
            return true;
    return false;
}

/* Takes in the lines that follow, if they are no rows themselves and make this one whole. 1 if
 * they do; 0; or -errno. */
static int parse_broken_row(struct accounting_reading *reading, const struct row_layout *layout,
                            struct accounting_line *line, struct parsed_row *parsed,
                            struct js_error *error)
{
    struct accounting_line next = *line;
    struct fields fields;
    struct js_error cause;
    for (size_t n = 1; n < MOST_LINES_IN_ROW && reading_next_line(reading, &next); n++) {
        struct accounting_line alone = next, joined = next;
        joined.start = line->start;
        int result = parse_lines(reading, layout, &alone, &fields, parsed, &cause);
        if (!result)
            return 0;
        result = parse_lines(reading, layout, &joined, &fields, parsed, &cause);
        if (result == -EINVAL)
            continue;
        /* Two rows that are both bad must not pass for one with a long name. */
        if (!result && layout->delimiter &&
            fields.count >= layout->n_columns + layout->n_columns / 2)
            return 0;
        *line = joined;
        if (result < 0)
            *error = cause;
        return result < 0 ? result : 1;
    }
    reading->is_unfinished |= next.next == reading->end;
    return 0;
}

static int parse_row(struct accounting_reading *reading, const struct row_layout *layout,
                     struct accounting_line *line, struct parsed_row *parsed,
                     struct js_error *error)
{
    struct fields fields;
    fields.count = 0;
    struct accounting_line whole = *line;
    int result = parse_lines(reading, layout, &whole, &fields, parsed, error);
    bool suspect = result == -EINVAL || (!result && !layout->delimiter);
    if (suspect && ends_in_free_text(layout, line, &fields)) {
        struct parsed_row longer;
        int joined = parse_broken_row(reading, layout, line, &longer, error);
        if (joined > 0)
            *parsed = longer;
        if (joined)
            return joined < 0 ? joined : 0;
    }
    if (!result)
        *line = whole;
    return result;
}

/* 1 if the line is a sound row of a layout that has its columns, which then gets its delimiter. */
static int fits(struct accounting_reading *reading, const struct accounting_line *line,
                struct row_layout *layout, bool needs_start)
{
    size_t n_columns = layout->n_named;
    for (size_t i = 0; i < COUNT_OF(delimiters); i++) {
        struct accounting_line tried = *line;
        struct fields fields;
        struct parsed_row parsed;
        struct js_error cause;
        layout->delimiter = reading->delimiter ? reading->delimiter : delimiters[i];
        int result = fields_split(reading, &tried, layout->delimiter, &fields, &cause);
        bool trailing =
            !result && fields.count > n_columns && !*fields.items[fields.count - 1] &&
            (layout->columns[n_columns - 1] == COLUMN_NAME || fields.count == n_columns + 1);
        layout->n_columns = n_columns + trailing;
        tried = *line;
        if (!result)
            result = parse_row(reading, layout, &tried, &parsed, &cause);
        if (result == -ENOMEM)
            return result;
        if (result == -EDOM || (!result && (!needs_start || parsed.record.start ||
                                            parsed.record.facts[ACCOUNTING_SUBMIT]))) {
            reading->layout_lines = tried;
            return 1;
        }
    }
    return 0;
}

/* 1 if the line is a row of a headerless form, which *layout then is; 0; or -ENOMEM. */
static int guess_layout(struct accounting_reading *reading, const struct accounting_line *line,
                        struct row_layout *layout)
{
    const char *given = reading->reader->columns;
    int result = given ? layout_from_list(&reading->memory, given, layout) : 0;
    if (given && !result)
        result = fits(reading, line, layout, false);
    for (size_t i = 0; !result && i < COUNT_OF(known_columns); i++)
        if (!(result = layout_from_list(&reading->memory, known_columns[i], layout)))
            result = fits(reading, line, layout, true);
    if (!result) {
        *layout = (struct row_layout){.grid_engine = true, .n_columns = 1, .n_named = 1};
        result = fits(reading, line, layout, true);
    }
    if (result <= 0)
        layout->n_columns = 0;
    return result;
}

/* Leaves *line on the header, below any titles; or before the first line, if there is none. 1; 0 if
 * the text has no rows of a known form; or -ENOMEM. */
static int find_layout(struct accounting_reading *reading, struct accounting_line *line,
                       struct row_layout *layout, struct js_error *error)
{
    bool only_comments = true;
    for (size_t searched = 0; searched < MOST_LINES_SEARCHED && reading_next_line(reading, line);) {
        arena_reset(&reading->memory);
        int result = take_header(reading, line, layout);
        if (!result && !reading_says_nothing(line)) {
            searched++;
            only_comments = false;
            if ((result = guess_layout(reading, line, layout)) > 0)
                *line = (struct accounting_line){0};
        }
        if (result)
            return result < 0 ? error_no_memory(error) : 1;
    }
    return only_comments;
}

/* A column that we do not know may be one that users fill. Text that has once been free stays so,
 * since it could hold a header too. Our own call of sacct has a delimiter that nobody can guess. */
static void note_free_text(struct accounting_reading *reading, const struct row_layout *layout)
{
    reading->state.has_free_text |= layout->grid_engine;
    for (size_t i = 0; i < layout->n_named && !reading->state.has_free_text; i++)
        reading->state.has_free_text =
            holds_free_text(layout->columns[i]) || layout->columns[i] == COLUMN_OTHER;
    reading->proves_owners = reading->delimiter || !reading->state.has_free_text;
}

static int read_row(struct accounting_reading *reading, struct row_layout *layout,
                    struct accounting_line *line, struct js_error *error)
{
    struct parsed_row parsed;
    struct accounting_line row = *line;
    if (line->start < reading->resume)
        return 0;
    note_free_text(reading, layout);
    bool wanted = !reading_says_nothing(line);
    int result = wanted ? parse_row(reading, layout, &row, &parsed, error) : -EINVAL;
    /* Files that were joined end to end have a header each. */
    int header = result == -EINVAL && !reading->delimiter ? take_header(reading, line, layout) : 0;
    if (header || !wanted)
        return header < 0 ? error_no_memory(error) : 0;
    struct accounting_line reported = row;
    reported.number = line->number;
    *line = row;
    return reading_settle(reading, &reported, result, &parsed, error);
}

int read_rows(struct accounting_reading *reading, struct js_error *error)
{
    struct row_layout layout = {0};
    const char *given = reading->reader->columns;
    int result = given ? layout_from_list(&reading->memory, given, &layout) : 0;
    if (result == -EINVAL)
        return error_set(error, EINVAL, "the columns '%s' must include JobID or JobIDRaw", given);
    if (result < 0)
        return error_no_memory(error);
    struct accounting_line line = {0};
    layout.delimiter = reading->delimiter;
    if (!reading->delimiter) {
        layout.n_columns = 0;
        int found = find_layout(reading, &line, &layout, error);
        if (found <= 0)
            return found;
        reading->is_unfinished = false; /* of layouts that were only tried */
    }
    while (!result && reading_next_line(reading, &line)) {
        arena_reset(&reading->memory);
        result = read_row(reading, &layout, &line, error);
    }
    return result < 0 ? result : 1;
}
