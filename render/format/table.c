#include "render/format/table.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "render/format/json.h"
#include "render/format/spell.h"

enum {
    MOST_HELD_ROWS = 5000
};

struct cell cell_text(const char *text)
{
    return (struct cell){.kind = text ? CELL_TEXT : CELL_ABSENT, .text = text};
}

struct cell cell_count(uint64_t count)
{
    return (struct cell){.kind = CELL_COUNT, .count = count};
}

struct cell cell_number(double number)
{
    return (struct cell){.kind = isfinite(number) ? CELL_NUMBER : CELL_ABSENT, .number = number};
}

struct cell cell_quantity(double number, const char *unit)
{
    return (struct cell){
        .kind = isfinite(number) ? CELL_QUANTITY : CELL_ABSENT, .text = unit, .number = number};
}

struct cell cell_time(int64_t nanoseconds)
{
    return (struct cell){.kind = CELL_TIME, .nanoseconds = nanoseconds};
}

struct cell cell_duration(int64_t nanoseconds)
{
    return (struct cell){.kind = CELL_DURATION, .nanoseconds = nanoseconds};
}

struct cell cell_nanoseconds(uint64_t count)
{
    return (struct cell){.kind = CELL_NANOSECONDS, .count = count};
}

/* Any cell but text. */
static struct spelt spell_cell(const struct cell *cell, bool for_people)
{
    struct spelt spelt = {""};
    switch (cell->kind) {
    case CELL_COUNT:
        return spell("%" PRIu64, cell->count);
    case CELL_NANOSECONDS:
        return for_people ? spell_nanoseconds(cell->count) : spell("%" PRIu64, cell->count);
    case CELL_NUMBER:
        return spell_decimal(cell->number);
    case CELL_QUANTITY:
        return for_people ? spell_quantity(cell->number, cell->text) : spell_decimal(cell->number);
    case CELL_TIME:
        return for_people ? spell_time(cell->nanoseconds) : spell_seconds(cell->nanoseconds);
    case CELL_DURATION:
        return for_people ? spell_duration(cell->nanoseconds) : spell_seconds(cell->nanoseconds);
    default:
        return for_people ? (struct spelt){"-"} : spelt;
    }
}

static void write_field(FILE *out, const char *text, bool always_quoted)
{
    /* A spreadsheet would run these as formulas. A lone "-" is the device of a whole host. */
    const char *first = text + strspn(text, " \t\r\n");
    bool is_formula = *first && first[1] && strchr("=+-@", *first);
    bool quoted = always_quoted || is_formula || strpbrk(text, ",;\"\n\t");
    fputs(is_formula ? "\"'" : quoted ? "\"" : "", out);
    while (*text) {
        char part[256];
        size_t length = strcspn(text, "\"\n\t");
        if (!length) {
            if (*text == '"')
                putc('"', out);
            putc(*text++, out);
            continue;
        }
        if (length >= sizeof part)
            for (length = sizeof part - 1;
                 length > sizeof part - 4 && (text[length] & 0xc0) == 0x80;)
                length--;
        memcpy(part, text, length);
        part[length] = '\0';
        print_safely(out, part);
        text += length;
    }
    if (quoted)
        putc('"', out);
}

void csv_write_text(FILE *out, const char *text)
{
    write_field(out, text, false);
}

void csv_write_quoted(FILE *out, const char *text)
{
    write_field(out, text, true);
}

static void write_csv_row(const struct table *table, const struct cell *cells)
{
    for (size_t i = 0; i < table->n_columns; i++) {
        if (!cells)
            csv_write_text(table->out, table->columns[i]);
        else if (cells[i].kind == CELL_TEXT)
            csv_write_text(table->out, cells[i].text);
        else
            fputs(spell_cell(&cells[i], false).text, table->out);
        putc(i + 1 < table->n_columns ? ',' : '\n', table->out);
    }
}

void cell_write_json(struct json *json, const char *key, const struct cell *cell)
{
    if (cell->kind == CELL_COUNT || cell->kind == CELL_NANOSECONDS)
        json_count(json, key, cell->count);
    else if (cell->kind == CELL_NUMBER || cell->kind == CELL_QUANTITY)
        json_number(json, key, cell->number);
    else if (cell->kind == CELL_TIME || cell->kind == CELL_DURATION)
        json_time(json, key, cell->nanoseconds);
    else
        json_text(json, key, cell->kind == CELL_TEXT ? cell->text : NULL);
}

static void write_json_row(const struct table *table, const struct cell *cells)
{
    struct json json = {.out = table->out};
    json_open(&json, NULL, '{');
    for (size_t i = 0; i < table->n_columns; i++)
        cell_write_json(&json, table->columns[i], &cells[i]);
    json_close(&json, '}');
}

static void write_text_row(const struct table *table, const char *const *texts)
{
    size_t owed = 0; /* spaces are written only when something follows them */
    for (size_t i = 0; i < table->n_columns && texts[i]; i++) {
        size_t width = printed_width(texts[i]),
               slack = width < table->widths[i] ? table->widths[i] - width : 0;
        owed += table->right_aligned[i] ? slack : 0;
        if (width) {
            fprintf(table->out, "%*s", (int)owed, "");
            print_safely(table->out, texts[i]);
            owed = 0;
        }
        owed += 2 + (table->right_aligned[i] ? 0 : slack);
    }
    putc('\n', table->out);
}

static void write_header(struct table *table)
{
    char titles[TABLE_MAX_COLUMNS][64];
    const char *texts[TABLE_MAX_COLUMNS] = {0};
    table->has_started = true;
    if (table->format == FORMAT_CSV)
        write_csv_row(table, NULL);
    if (table->format != FORMAT_TEXT)
        return;
    for (size_t i = 0; i < table->n_columns; i++) {
        snprintf(titles[i], sizeof titles[i], "%s", table->columns[i]);
        for (char *c = titles[i]; *c; c++)
            *c = (char)toupper((unsigned char)*c);
        texts[i] = titles[i];
    }
    write_text_row(table, texts);
    for (size_t at = 0; at < table->held.count; at += table->n_columns)
        write_text_row(table, table->held.items + at);
}

static bool hold_row(struct table *table, const char *const *texts)
{
    size_t count = table->held.count;
    if (count >= MOST_HELD_ROWS * table->n_columns ||
        !ARRAY_RESERVE(table->held, count + table->n_columns))
        return false;
    for (size_t i = 0; i < table->n_columns; i++)
        if (!(table->held.items[count + i] = arena_strdup(&table->memory, texts[i])))
            return false;
    table->held.count += table->n_columns;
    return true;
}

static void add_text_row(struct table *table, const struct cell *cells)
{
    struct spelt spelt[TABLE_MAX_COLUMNS];
    const char *texts[TABLE_MAX_COLUMNS] = {0};
    for (size_t i = 0; i < table->n_columns; i++) {
        enum cell_kind kind = cells[i].kind;
        spelt[i] = spell_cell(&cells[i], true);
        texts[i] = kind == CELL_TEXT ? cells[i].text : spelt[i].text;
        if (printed_width(texts[i]) > table->widths[i])
            table->widths[i] = printed_width(texts[i]);
        table->right_aligned[i] |= kind != CELL_ABSENT && kind != CELL_TEXT && kind != CELL_TIME;
    }
    if (!table->has_started && hold_row(table, texts))
        return;
    if (!table->has_started)
        write_header(table);
    write_text_row(table, texts);
}

struct table table_start(FILE *out, enum format format, const char *const *columns)
{
    struct table table = {.out = out, .format = format, .columns = columns};
    for (; columns[table.n_columns] && table.n_columns < TABLE_MAX_COLUMNS; table.n_columns++)
        table.widths[table.n_columns] = strlen(columns[table.n_columns]);
    return table;
}

void table_add(struct table *table, const struct cell *cells)
{
    if (table->format == FORMAT_TEXT) {
        add_text_row(table, cells);
        return;
    }
    if (!table->has_started)
        write_header(table);
    if (table->format == FORMAT_CSV)
        write_csv_row(table, cells);
    else
        write_json_row(table, cells);
}

void table_abandon(struct table *table)
{
    free(table->held.items);
    arena_free(&table->memory);
}

void table_finish(struct table *table)
{
    if (!table->has_started)
        write_header(table);
    table_abandon(table);
}
