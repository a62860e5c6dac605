/* The databases of rocprofv3 and nsys. */
#include <limits.h>
#include <sqlite3.h>
#include <unistd.h>

#include "base/text.h"
#include "probes/gputrace/layouts.h"
#include "probes/gputrace/parser.h"

struct database {
    sqlite3 *handle;
    struct gpu_parser *parser;
    struct arena memory;
    size_t n_tables; /* that were known */
};

/* SQLITE_ERROR if the file lacks a table or a column. */
static int prepare(struct database *database, const char *columns, const char *from,
                   sqlite3_stmt **statement)
{
    const char *text = arena_printf(&database->memory, "SELECT %s FROM %s", columns, from);
    return text ? sqlite3_prepare_v2(database->handle, text, -1, statement, NULL) : SQLITE_NOMEM;
}

static int try_column(struct database *database, const char *column, const char *from)
{
    sqlite3_stmt *statement = NULL;
    int code = prepare(database, column, from, &statement);
    sqlite3_finalize(statement);
    return code;
}

static int read_rows(struct database *database, sqlite3_stmt *statement)
{
    const char *cells[GPU_MAX_LAYOUT];
    int code;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW) {
        for (int i = 0; i < sqlite3_column_count(statement); i++) {
            bool is_null = sqlite3_column_type(statement, i) == SQLITE_NULL;
            if (!(cells[i] = is_null ? "" : (const char *)sqlite3_column_text(statement, i)))
                return SQLITE_NOMEM;
        }
        int result = gpu_take_cells(database->parser, cells);
        if (result < 0)
            return result == -ENOMEM ? SQLITE_NOMEM : SQLITE_TOOBIG;
    }
    return code == SQLITE_DONE ? SQLITE_OK : code;
}

static int read_table(struct database *database, const struct gpu_layout *layout)
{
    const char *titles[GPU_MAX_LAYOUT], *columns = "", *from = NULL;
    size_t count = 0, i = 0;
    int code = SQLITE_ERROR;
    for (; i < layout->count && text_equal(layout->titles[i], "from"); i++)
        if (code == SQLITE_ERROR)
            code = try_column(database, "1", from = layout->values[i]);
    if (code != SQLITE_OK)
        return code == SQLITE_ERROR ? SQLITE_OK : code;
    for (; i < layout->count; i++) {
        if ((count && text_equal(titles[count - 1], layout->titles[i])) ||
            (code = try_column(database, layout->values[i], from)) == SQLITE_ERROR)
            continue;
        if (code != SQLITE_OK)
            return code;
        if (!(columns = arena_printf(&database->memory, "%s%s%s", columns, count ? ", " : "",
                                     layout->values[i])))
            return SQLITE_NOMEM;
        titles[count++] = layout->titles[i];
    }
    if (!gpu_take_titles(database->parser, titles, count)) {
        gpu_note(database->parser->trace, "tables lack a column that is needed", NULL, 0,
                 layout->name);
        return SQLITE_OK;
    }
    database->n_tables++;
    sqlite3_stmt *statement = NULL;
    if ((code = prepare(database, columns, from, &statement)) == SQLITE_OK)
        code = read_rows(database, statement);
    sqlite3_finalize(statement);
    return code;
}

static int explain(const struct database *database, int code, struct js_error *error)
{
    const char *file = database->parser->file;
    if (code == SQLITE_NOMEM)
        return error_no_memory(error);
    if (code != SQLITE_OK)
        return error_set(error, EBADMSG, "%s: the database cannot be read: %s", file,
                         sqlite3_errstr(code));
    if (database->n_tables)
        return 0;
    return error_set(error, ENOTSUP,
                     "%s: this database has no GPU records of rocprofv3 or nsys; record with "
                     "rocprofv3 --kernel-trace or nsys profile -t cuda. For one that rocprof or "
                     "gputrace made, give the files that it was made from",
                     file);
}

/* SQLite needs a file. This one loses its name before it is filled, so nothing is left behind. */
static int open_copy(struct database *database, FILE *in, struct js_error *error)
{
    char path[PATH_MAX], block[65536];
    int fd = file_open_temporary(NULL, path, error), result = 0;
    if (fd < 0)
        return fd;
    int code = sqlite3_open_v2(path, &database->handle, SQLITE_OPEN_READONLY, NULL);
    unlink(path);
    for (size_t got; !result && (got = fread(block, 1, sizeof block, in));)
        if (file_write_all(fd, block, got) < 0)
            result = error_from_errno(error, path);
    if (!result && ferror(in))
        result = error_from_errno(error, database->parser->file);
    close(fd);
    return result || code == SQLITE_OK ? result : explain(database, code, error);
}

int gpu_read_sqlite(struct gpu_parser *parser, FILE *in, struct js_error *error)
{
    struct database database = {.parser = parser};
    struct gpu_layouts layouts;
    int code = SQLITE_OK, result = gpu_layouts_read(&layouts, "sqlite", error);
    char path[PATH_MAX + 2]; /* or a name such as file:x would be taken for a URI */
    snprintf(path, sizeof path, "%s%s", *parser->file == '/' ? "" : "./", parser->file);
    if (!result && in)
        result = open_copy(&database, in, error);
    else if (!result)
        code = sqlite3_open_v2(path, &database.handle, SQLITE_OPEN_READONLY, NULL);
    for (size_t i = 0; !result && code == SQLITE_OK && i < layouts.list.count; i++)
        code = read_table(&database, &layouts.list.items[i]);
    if (!result)
        result = explain(&database, code, error);
    sqlite3_close(database.handle);
    arena_free(&database.memory);
    gpu_layouts_free(&layouts);
    return result;
}
