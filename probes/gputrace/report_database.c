/* rocprof's SQLite tables, and three more: PROBLEMS, SYSTEM and, if KERN is too wide, KERN_MORE. */
#include <sqlite3.h>

#include "base/text.h"
#include "probes/gputrace/report.h"

enum {
    MOST_COLUMNS = 2000, /* SQLite's, as it is usually built */
    N_TIME_COLUMNS = N_GPU_TIMES + 1
};

struct writing {
    struct gputrace *job;
    const struct output *file;
    sqlite3 *connection;
    int status;
};

static bool succeeded(struct writing *to, int status)
{
    if (!to->status && status != SQLITE_OK && status != SQLITE_DONE)
        to->status = status;
    return !to->status;
}

/* Makes a table, and gives the statement that adds a row to it. An INTEGER column would round what
 * is past 2^63, so a trace with such numbers gets columns without a type. */
static sqlite3_stmt *create(struct writing *to, const char *name, const struct gpu_field *fields,
                            size_t count)
{
    sqlite3_str *creation = sqlite3_str_new(NULL), *insertion = sqlite3_str_new(NULL);
    const char *integer = to->job->trace.has_large_integers ? "" : " INTEGER";
    sqlite3_str_appendf(creation, "CREATE TABLE \"%w\" (", name);
    sqlite3_str_appendf(insertion, "INSERT INTO \"%w\" VALUES (", name);
    for (size_t i = 0; i < count; i++) {
        const char *after = i + 1 < count ? ", " : ")";
        sqlite3_str_appendf(creation, "\"%w\"%s%s", fields[i].name,
                            fields[i].is_text ? " TEXT" : integer, after);
        sqlite3_str_appendf(insertion, "?%s", after);
    }
    char *first = sqlite3_str_finish(creation), *second = sqlite3_str_finish(insertion);
    sqlite3_stmt *statement = NULL;
    if (succeeded(to, first && second ? SQLITE_OK : SQLITE_NOMEM) &&
        succeeded(to, sqlite3_exec(to->connection, first, NULL, NULL, NULL)))
        succeeded(to, sqlite3_prepare_v2(to->connection, second, -1, &statement, NULL));
    sqlite3_free(first);
    sqlite3_free(second);
    return statement;
}

/* Clients refuse to show a row whose text is not UTF-8. */
static int bind_text(sqlite3_stmt *statement, int place, const char *text)
{
    if (!text[text_plain_length(text)])
        return sqlite3_bind_text(statement, place, text, -1, SQLITE_STATIC);
    sqlite3_str *sound = sqlite3_str_new(NULL);
    for (size_t length; *text; text += length ? length : 1) {
        uint32_t code_point;
        if ((length = text_decode(text, &code_point)))
            sqlite3_str_append(sound, text, (int)length);
        else
            sqlite3_str_appendf(sound, "\\x%02x", (unsigned char)*text);
    }
    char *copy = sqlite3_str_finish(sound);
    return copy ? sqlite3_bind_text(statement, place, copy, -1, sqlite3_free) : SQLITE_NOMEM;
}

static int bind_value(sqlite3_stmt *statement, int place, struct gpu_value value)
{
    double real;
    if (value.kind == VALUE_ABSENT)
        return sqlite3_bind_null(statement, place);
    if (value.kind == VALUE_NUMBER ||
        (value.kind == VALUE_WRITTEN && text_to_u64(value.text, &value.number))) {
        if (value.number <= INT64_MAX)
            return sqlite3_bind_int64(statement, place, (int64_t)value.number);
        char digits[24];
        sqlite3_snprintf(sizeof digits, digits, "%llu", (unsigned long long)value.number);
        return sqlite3_bind_text(statement, place, digits, -1, SQLITE_TRANSIENT);
    }
    if (value.kind == VALUE_WRITTEN && !strchr(value.text, 'x') &&
        text_to_double(value.text, &real))
        return sqlite3_bind_double(statement, place, real);
    return bind_text(statement, place, value.text);
}

static void insert(struct writing *to, sqlite3_stmt *statement, const struct gpu_value *values,
                   size_t count)
{
    for (size_t i = 0; i < count && !to->status; i++)
        succeeded(to, bind_value(statement, (int)i + 1, values[i]));
    if (!to->status)
        succeeded(to, sqlite3_step(statement));
    sqlite3_reset(statement);
}

static struct gpu_value number(uint64_t value)
{
    return (struct gpu_value){VALUE_NUMBER, NULL, value};
}

static struct gpu_value text(const char *value)
{
    return (struct gpu_value){value ? VALUE_TEXT : VALUE_ABSENT, value, 0};
}

/* Counters that do not fit are those just before the last columns, which hold the times. */
static void write_rows(struct writing *to, struct gpu_table *table, size_t n_left_out)
{
    static const struct gpu_field more_fields[] = {
        {.name = "KernRowid"}, {.name = "Name", .is_text = true}, {.name = "Value"}};
    size_t width = table->fields.count - n_left_out, gap = width - N_TIME_COLUMNS;
    struct gpu_field fields[MOST_COLUMNS];
    for (size_t i = 0; i < width; i++)
        fields[i] = table->fields.items[i < gap ? i : i + n_left_out];
    sqlite3_stmt *statement = create(to, table->name, fields, width);
    sqlite3_stmt *more =
        n_left_out ? create(to, "KERN_MORE", more_fields, COUNT_OF(more_fields)) : NULL;
    for (size_t row = 0; row < table->n_rows && !to->status; row++) {
        const struct gpu_value *values = gpu_table_row(table, row);
        for (size_t i = gap; i - gap < n_left_out; i++)
            if (values[i].kind != VALUE_ABSENT)
                insert(to, more,
                       (struct gpu_value[]){number(row + 1), text(table->fields.items[i].name),
                                            values[i]},
                       COUNT_OF(more_fields));
        if (n_left_out)
            memmove(table->values + gap, values + gap + n_left_out,
                    N_TIME_COLUMNS * sizeof *values);
        insert(to, statement, values, width);
        gputrace_show_row(to->job, to->file, table, row);
    }
    sqlite3_finalize(statement);
    sqlite3_finalize(more);
}

static void write_table(struct writing *to, enum gpu_kind kind)
{
    struct gpu_table table;
    bool is_open = gpu_table_open(&table, &to->job->trace, kind);
    if (succeeded(to, is_open ? SQLITE_OK : SQLITE_NOMEM) && table.n_rows &&
        (kind != GPU_HSA || to->job->trace.has_hsa_calls))
        write_rows(to, &table,
                   table.fields.count > MOST_COLUMNS ? table.fields.count - MOST_COLUMNS : 0);
    gpu_table_close(&table);
}

static void write_problems(struct writing *to)
{
    static const struct gpu_field fields[] = {{.name = "Count"},
                                              {.name = "What", .is_text = true},
                                              {.name = "File", .is_text = true},
                                              {.name = "FirstLine"},
                                              {.name = "FirstText", .is_text = true}};
    sqlite3_stmt *statement = create(to, "PROBLEMS", fields, COUNT_OF(fields));
    for (size_t i = 0; i < to->job->trace.problems.count; i++) {
        const struct gpu_problem *problem = &to->job->trace.problems.items[i];
        insert(to, statement,
               (struct gpu_value[]){number(problem->count), text(problem->what),
                                    text(problem->file),
                                    problem->file ? number(problem->first_line) : text(NULL),
                                    text(problem->first_text)},
               COUNT_OF(fields));
    }
    sqlite3_finalize(statement);
}

static void write_facts(struct writing *to)
{
    static const struct gpu_field fields[] = {{.name = "Name", .is_text = true},
                                              {.name = "Value", .is_text = true}};
    sqlite3_stmt *statement = create(to, "SYSTEM", fields, COUNT_OF(fields));
    for (size_t i = 0; i < to->job->trace.facts.count; i++) {
        const struct gpu_fact *fact = &to->job->trace.facts.items[i];
        insert(to, statement, (struct gpu_value[]){text(fact->name), text(fact->value)},
               COUNT_OF(fields));
    }
    sqlite3_finalize(statement);
}

int gputrace_write_database(struct gputrace *job, const struct output *file, enum gpu_kind kind,
                            struct js_error *error)
{
    if (!file->path)
        return error_set(error, EIO, "cannot write %s: a database must be a regular file",
                         file->name);
    struct writing to = {.job = job, .file = file};
    /* Nobody else has the file yet, and cluster file systems often have no locks. */
    if (succeeded(&to, sqlite3_open_v2(file->path, &to.connection,
                                       SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, "unix-none")))
        succeeded(&to, sqlite3_exec(to.connection,
                                    "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN",
                                    NULL, NULL, NULL));
    for (kind = 0; kind < GPU_N_KINDS && !to.status; kind++)
        write_table(&to, kind);
    write_problems(&to);
    write_facts(&to);
    if (!to.status)
        succeeded(&to, sqlite3_exec(to.connection, "COMMIT", NULL, NULL, NULL));
    succeeded(&to, sqlite3_close(to.connection));
    return to.status
               ? error_set(error, EIO, "cannot write %s: %s", file->name, sqlite3_errstr(to.status))
               : 0;
}
