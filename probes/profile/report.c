#include "probes/profile/report.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "probes/stacks/flame.h"
#include "probes/stacks/short_name.h"
#include "render/format/json.h"
#include "render/format/screen.h"
#include "render/format/spell.h"
#include "render/format/table.h"

#define OTHER_GROUP "[other]"

enum {
    TEXT_PART_FUNCTIONS = 3
};

static const char *event_name(const struct profile *profile)
{
    return profile->event == PROFILE_CYCLES ? "cycles" : "clock";
}

static struct spelt spell_sampling(const struct profile *profile)
{
    struct spelt spelt;
    return spell("%s, %s", profile->event == PROFILE_CYCLES ? "cycles" : "the CPU clock",
                 profile->has_kernel ? "with the kernel" : "user code only");
}

/* A function, a group, or a place in a function. */
struct row {
    const char *name, *file;
    uint64_t self, total;
};

struct rows {
    const char *kind, *file_column; /* that is NULL for groups */
    ARRAY(struct row) list;
};

/* A thread, a process or a rank. */
struct part {
    const char *name;
    uint64_t samples;
    struct rows functions;
};

struct tables {
    const struct profile_report *report;
    struct rows functions, groups, places;
    ARRAY(struct part) parts;
    struct stacks of_part; /* the last one */
};

static bool list_functions(const struct profile *profile, const struct stacks *stacks, size_t most,
                           struct rows *rows)
{
    struct stack_function *functions = stacks_functions(stacks);
    bool is_whole = functions;
    *rows = (struct rows){.kind = "function", .file_column = "file"};
    for (size_t i = 0; is_whole && i < stacks->frames.list.count && rows->list.count < most; i++) {
        const struct stack_function *one = &functions[i];
        const struct names *frames = &profile->stacks.frames;
        struct row row = {frames->list.items[names_find(frames, one->name)],
                          file_of(profile, one->name), one->self, one->total};
        if (row.file || row.self)
            is_whole = ARRAY_PUSH(rows->list, row);
    }
    free(functions);
    return is_whole;
}

static bool list_groups(const struct groups *groups, struct rows *rows)
{
    *rows = (struct rows){.kind = "group"};
    for (const struct group *one = groups->list; one < groups->list + groups->count; one++)
        if (!ARRAY_PUSH(rows->list, (struct row){one->name, NULL, one->self, one->total}))
            return false;
    return !groups->count ||
           ARRAY_PUSH(rows->list, (struct row){OTHER_GROUP, NULL, groups->others, groups->others});
}

static bool list_places(const struct profile *profile, size_t most, struct rows *rows)
{
    *rows = (struct rows){.kind = "place", .file_column = "place"};
    for (size_t i = 0; i < profile->places.count && i < most; i++) {
        const struct profile_place *one = &profile->places.items[i];
        if (!ARRAY_PUSH(rows->list,
                        (struct row){one->function, one->place, one->samples, one->samples}))
            return false;
    }
    return true;
}

static bool end_part(struct tables *tables)
{
    const struct profile_report *report = tables->report;
    if (!tables->parts.count)
        return true;
    struct part *last = &tables->parts.items[tables->parts.count - 1];
    last->samples = tables->of_part.total;
    bool is_whole =
        list_functions(report->profile, &tables->of_part,
                       report->format == FORMAT_TEXT ? TEXT_PART_FUNCTIONS : report->most_functions,
                       &last->functions);
    stacks_free(&tables->of_part);
    return is_whole;
}

/* A part's stacks come one after another. */
static int add_to_part(void *context, const char *const *frames, size_t n_frames, uint64_t count)
{
    struct tables *tables = context;
    struct js_error error;
    if ((!tables->parts.count || frames[0] != tables->parts.items[tables->parts.count - 1].name) &&
        (!end_part(tables) || !ARRAY_PUSH(tables->parts, (struct part){.name = frames[0]})))
        return -ENOMEM;
    return stacks_add(&tables->of_part, frames, n_frames, count, &error);
}

static int by_name(const void *a, const void *b)
{
    return strverscmp(((const struct part *)a)->name, ((const struct part *)b)->name);
}

static bool list_parts(struct tables *tables)
{
    const struct profile *profile = tables->report->profile;
    if (profile->split != PROFILE_WHOLE &&
        (stacks_each(&profile->stacks, add_to_part, tables) < 0 || !end_part(tables)))
        return false;
    ARRAY_SORT(tables->parts, by_name);
    return true;
}

static struct cell time_cell(const struct profile *profile, uint64_t samples)
{
    return cell_duration(llround(1e9 * seconds_of(profile, samples)));
}

static void write_text_rows(FILE *out, const struct profile_report *report, const struct rows *rows)
{
    const struct profile *profile = report->profile;
    bool of_places = text_equal(rows->kind, "place");
    const char *last = rows->file_column ? "function" : NULL;
    const char *const columns[] = {"self", "time", "total", last ? rows->file_column : rows->kind,
                                   last,   NULL};
    if (!rows->list.count)
        return;
    putc('\n', out);
    struct table table =
        table_start(out, FORMAT_TEXT,
                    of_places ? (const char *[]){"self", "time", "place", last, NULL} : columns);
    for (size_t i = 0; i < rows->list.count; i++) {
        const struct row *row = &rows->list.items[i];
        struct short_name brief;
        struct cell name =
            cell_text(report->full_names ? row->name : short_name(row->name, &brief));
        struct cell file = last ? cell_text(row->file) : cell_text(row->name);
        table_add(&table,
                  (struct cell[]){cell_quantity(share_of(profile, row->self), "ratio"),
                                  time_cell(profile, row->self),
                                  of_places ? file
                                            : cell_quantity(share_of(profile, row->total), "ratio"),
                                  of_places ? name : file, name});
    }
    table_finish(&table);
}

static void write_text_parts(FILE *out, const struct tables *tables)
{
    static const char *const columns[] = {"part", "time", "self", "function", NULL};
    const struct profile_report *report = tables->report;
    if (!tables->parts.count)
        return;
    putc('\n', out);
    struct table table = table_start(out, FORMAT_TEXT, columns);
    for (size_t i = 0; i < tables->parts.count; i++) {
        const struct part *part = &tables->parts.items[i];
        for (size_t j = 0; j < part->functions.list.count; j++) {
            const struct row *row = &part->functions.list.items[j];
            struct short_name brief;
            if (!j || row->self * 20 >= part->samples)
                table_add(
                    &table,
                    (struct cell[]){
                        cell_text(j ? "" : part->name),
                        j ? cell_text("") : time_cell(report->profile, part->samples),
                        cell_quantity((double)row->self / (double)part->samples, "ratio"),
                        cell_text(report->full_names ? row->name : short_name(row->name, &brief))});
        }
    }
    table_finish(&table);
}

static void write_text(FILE *out, const struct tables *tables)
{
    const struct profile_report *report = tables->report;
    const struct profile *profile = report->profile;
    print_safely(out, report->title);
    fprintf(out, ": %s of CPU time in %s\n",
            spell_duration(llround(1e9 * profile->cpu_seconds)).text,
            spell_duration(report->window).text);
    fprintf(out,
            "%" PRIu64 " samples from %" PRIu64 " thread%s (%s); %" PRIu64 " lost, %" PRIu64
            " truncated\n",
            profile->stacks.total, profile->threads, plural(profile->threads),
            spell_sampling(profile).text, profile->lost, profile->truncated);
    write_text_rows(out, report, &tables->functions);
    write_text_rows(out, report, &tables->groups);
    if (profile->wanted_lines || *report->hint)
        write_text_rows(out, report, &tables->places);
    write_text_parts(out, tables);
    struct screen screen = screen_start(out);
    if (*report->hint) {
        putc('\n', out);
        screen_line(&screen, 0, 0, SIZE_MAX);
        screen_print(&screen, "%s", report->hint);
        screen_end_line(&screen);
    }
}

static void write_csv_rows(struct table *table, const struct profile *profile,
                           const struct rows *rows, const char *part)
{
    for (size_t i = 0; i < rows->list.count; i++) {
        const struct row *row = &rows->list.items[i];
        table_add(table,
                  (struct cell[]){cell_text(rows->kind), cell_text(row->name), cell_text(row->file),
                                  cell_count(row->self), cell_count(row->total),
                                  cell_number(seconds_of(profile, row->self)),
                                  cell_number(seconds_of(profile, row->total)), cell_text(part)});
    }
}

static void write_csv(FILE *out, const struct tables *tables)
{
    const struct profile *profile = tables->report->profile;
    const char *const columns[] = {"kind",
                                   "name",
                                   "file",
                                   "self_samples",
                                   "total_samples",
                                   "self_seconds",
                                   "total_seconds",
                                   profile->split ? "part" : NULL,
                                   NULL};
    struct table table = table_start(out, FORMAT_CSV, columns);
    write_csv_rows(&table, profile, &tables->functions, NULL);
    write_csv_rows(&table, profile, &tables->groups, NULL);
    if (profile->wanted_lines)
        write_csv_rows(&table, profile, &tables->places, NULL);
    for (size_t i = 0; i < tables->parts.count; i++)
        write_csv_rows(&table, profile, &tables->parts.items[i].functions,
                       tables->parts.items[i].name);
    table_finish(&table);
}

static void write_json_rows(struct json *json, const char *key, const struct profile *profile,
                            const struct rows *rows)
{
    json_open(json, key, '[');
    for (size_t i = 0; i < rows->list.count; i++) {
        const struct row *row = &rows->list.items[i];
        json_open(json, NULL, '{');
        json_text(json, "name", row->name);
        if (rows->file_column)
            json_text(json, rows->file_column, row->file);
        json_count(json, "self_samples", row->self);
        json_count(json, "total_samples", row->total);
        json_number(json, "self_seconds", seconds_of(profile, row->self));
        json_number(json, "total_seconds", seconds_of(profile, row->total));
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_json_parts(struct json *json, const struct tables *tables)
{
    const struct profile *profile = tables->report->profile;
    json_open(json, "parts", '[');
    for (size_t i = 0; i < tables->parts.count; i++) {
        const struct part *part = &tables->parts.items[i];
        json_open(json, NULL, '{');
        json_text(json, "name", part->name);
        json_count(json, "samples", part->samples);
        json_number(json, "seconds", seconds_of(profile, part->samples));
        write_json_rows(json, "functions", profile, &part->functions);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_json(FILE *out, const struct tables *tables)
{
    const struct profile_report *report = tables->report;
    const struct profile *profile = report->profile;
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_text(&json, "target", report->title);
    json_text(&json, "event", event_name(profile));
    json_bool(&json, "kernel", profile->has_kernel);
    json_time(&json, "window_seconds", report->window);
    json_number(&json, "cpu_seconds", profile->cpu_seconds);
    json_number(&json, "seconds_per_sample", profile->seconds_per_sample);
    json_count(&json, "samples", profile->stacks.total);
    json_count(&json, "threads", profile->threads);
    json_count(&json, "lost", profile->lost);
    json_count(&json, "throttled", profile->throttled);
    json_count(&json, "truncated", profile->truncated);
    json_open(&json, "warnings", '[');
    for (const char *const *warning = report->warnings; *warning; warning++)
        json_text(&json, NULL, *warning);
    json_close(&json, ']');
    write_json_rows(&json, "functions", profile, &tables->functions);
    write_json_rows(&json, "groups", profile, &tables->groups);
    write_json_rows(&json, "places", profile, &tables->places);
    write_json_parts(&json, tables);
    json_close(&json, '}');
}

int profile_write_table(FILE *out, const struct profile_report *report, struct js_error *error)
{
    const struct profile *profile = report->profile;
    struct tables tables = {.report = report};
    int result = 0;
    if (!list_functions(profile, &profile->stacks, report->most_functions, &tables.functions) ||
        !list_groups(report->groups, &tables.groups) ||
        !list_places(profile, report->most_functions, &tables.places) || !list_parts(&tables))
        result = error_no_memory(error);
    else if (report->format == FORMAT_TEXT)
        write_text(out, &tables);
    else if (report->format == FORMAT_CSV)
        write_csv(out, &tables);
    else
        write_json(out, &tables);
    free(tables.functions.list.items);
    free(tables.groups.list.items);
    free(tables.places.list.items);
    while (tables.parts.count)
        free(tables.parts.items[--tables.parts.count].functions.list.items);
    free(tables.parts.items);
    stacks_free(&tables.of_part);
    return result;
}

int profile_write_folded(FILE *out, const struct profile_report *report, struct js_error *error)
{
    return stacks_write(out, &report->profile->stacks, error);
}

int profile_write_flame_graph(FILE *out, const struct profile_report *report,
                              struct js_error *error)
{
    const struct profile *profile = report->profile;
    struct spelt window = spell_duration(report->window), sampling = spell_sampling(profile);
    struct spelt samples = spell_quantity((double)profile->stacks.total, "");
    struct flame_graph graph = {
        .title = report->title,
        .facts = (const char *const[]){"window", window.text, "samples", samples.text, "by",
                                       sampling.text, NULL},
        .warnings = report->warnings,
        .stacks = &profile->stacks,
        .weight = profile->seconds_per_sample,
        .unit = "s",
        .full_names = report->full_names,
    };
    return flame_write(out, &graph, error);
}
