#include "probes/profile/report.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>

#include "probes/stacks/flame.h"
#include "render/format/json.h"
#include "render/format/spell.h"
#include "render/format/table.h"

#define OTHER_GROUP "[other]"

static double seconds_of(const struct profile *profile, uint64_t samples)
{
    return (double)samples * profile->seconds_per_sample;
}

static double share_of(const struct profile *profile, uint64_t samples)
{
    return profile->stacks.total ? (double)samples / (double)profile->stacks.total : NAN;
}

__attribute__((format(printf, 2, 3))) static void warn(struct profile_report *report,
                                                       const char *format, ...)
{
    size_t count = 0;
    while (report->warnings[count])
        count++;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(report->texts[count], sizeof report->texts[count], format, arguments);
    va_end(arguments);
    report->warnings[count] = report->texts[count];
    messages_warn(report->messages, "%s", report->texts[count]);
}

static void warn_of_coverage(struct profile_report *report)
{
    const struct profile *profile = report->profile;
    double sampled = seconds_of(profile, profile->stacks.total + profile->lost);
    if (profile->cpu_seconds - sampled > fmax(profile->cpu_seconds / 10, seconds_of(profile, 10)))
        warn(report,
             "the samples stand for %.2f s of %.2f s of CPU time; the rest is %sin threads and "
             "processes too brief to be sampled, which a higher --frequency would catch",
             sampled, profile->cpu_seconds, profile->has_kernel ? "" : "in the kernel, or ");
    else if (!profile->stacks.total)
        warn(report, "there are no samples: the target used %.3f s of CPU time in the window",
             profile->cpu_seconds);
    if (profile->counted_share < 0.9)
        warn(report, "a cycle counter was free for only %.0f%% of the time; try --event clock",
             100 * profile->counted_share);
    if (profile->refused_processes)
        warn(report, "processes of other users were left out: %" PRIu64,
             profile->refused_processes);
}

void profile_report_warn(struct profile_report *report)
{
    const struct profile *profile = report->profile;
    if (profile->lost)
        warn(report,
             "%" PRIu64 " samples and other records were lost, since the buffers were full; "
             "lower --frequency or --stack-size",
             profile->lost);
    if (profile->throttled)
        warn(report, "the kernel paused sampling %" PRIu64 " times; lower --frequency",
             profile->throttled);
    warn_of_coverage(report);
    if (share_of(profile, profile->truncated) >= 0.05)
        warn(report,
             "%.0f%% of the stacks lack their outer frames, and start with " PROFILE_TRUNCATED
             "; a larger --stack-size may help",
             100 * share_of(profile, profile->truncated));
    if (profile->without_callers)
        warn(report, "%" PRIu64 " samples lack their callers, since there were too many stacks",
             profile->without_callers);
    if (profile->unreadable.list.count)
        warn(report, "%s%s could not be read, so samples there have no names",
             profile->unreadable.list.items[0],
             profile->unreadable.list.count > 1 ? " and other files" : "");
}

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

/* A function or a group. */
struct row {
    const char *name, *file;
    uint64_t self, total;
};

struct rows {
    const char *kind;
    ARRAY(struct row) list;
};

static bool list_functions(const struct profile_report *report, struct rows *rows)
{
    const struct profile *profile = report->profile;
    struct stack_function *functions = stacks_functions(&profile->stacks);
    bool is_whole = functions;
    for (size_t i = 0; is_whole && i < profile->stacks.frames.list.count &&
                       rows->list.count < report->most_functions;
         i++) {
        const struct stack_function *one = &functions[i];
        const char *file = profile->files.items[names_find(&profile->stacks.frames, one->name)];
        if (file || one->self) /* else it is a program's name, or a mark */
            is_whole = ARRAY_PUSH(rows->list, (struct row){one->name, file, one->self, one->total});
    }
    free(functions);
    return is_whole;
}

static bool list_groups(const struct groups *groups, struct rows *rows)
{
    for (const struct group *one = groups->list; one < groups->list + groups->count; one++)
        if (!ARRAY_PUSH(rows->list, (struct row){one->name, NULL, one->self, one->total}))
            return false;
    return !groups->count ||
           ARRAY_PUSH(rows->list, (struct row){OTHER_GROUP, NULL, groups->others, groups->others});
}

static void write_text_rows(FILE *out, const struct profile *profile, const struct rows *rows,
                            bool has_files)
{
    const char *const columns[] = {
        "self", "time", "total", has_files ? "file" : rows->kind, has_files ? rows->kind : NULL,
        NULL};
    if (!rows->list.count)
        return;
    putc('\n', out);
    struct table table = table_start(out, FORMAT_TEXT, columns);
    for (const struct row *row = rows->list.items; row < rows->list.items + rows->list.count; row++)
        table_add(&table, (struct cell[]){
                              cell_quantity(share_of(profile, row->self), "ratio"),
                              cell_duration(llround(1e9 * seconds_of(profile, row->self))),
                              cell_quantity(share_of(profile, row->total), "ratio"),
                              cell_text(has_files ? row->file : row->name),
                              cell_text(row->name),
                          });
    table_finish(&table);
}

static void write_text(FILE *out, const struct profile_report *report, const struct rows *both)
{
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
    write_text_rows(out, profile, &both[0], true);
    write_text_rows(out, profile, &both[1], false);
}

static void write_csv(FILE *out, const struct profile *profile, const struct rows *both)
{
    static const char *const columns[] = {
        "kind",          "name",         "file",          "self_samples",
        "total_samples", "self_seconds", "total_seconds", NULL};
    struct table table = table_start(out, FORMAT_CSV, columns);
    for (const struct rows *rows = both; rows < both + 2; rows++) {
        for (size_t i = 0; i < rows->list.count; i++) {
            const struct row *row = &rows->list.items[i];
            table_add(&table, (struct cell[]){cell_text(rows->kind), cell_text(row->name),
                                              cell_text(row->file), cell_count(row->self),
                                              cell_count(row->total),
                                              cell_number(seconds_of(profile, row->self)),
                                              cell_number(seconds_of(profile, row->total))});
        }
    }
    table_finish(&table);
}

static void write_json_rows(struct json *json, const char *key, const struct profile *profile,
                            const struct rows *rows, bool has_files)
{
    json_open(json, key, '[');
    for (size_t i = 0; i < rows->list.count; i++) {
        const struct row *row = &rows->list.items[i];
        json_open(json, NULL, '{');
        json_text(json, "name", row->name);
        if (has_files)
            json_text(json, "file", row->file);
        json_count(json, "self_samples", row->self);
        json_count(json, "total_samples", row->total);
        json_number(json, "self_seconds", seconds_of(profile, row->self));
        json_number(json, "total_seconds", seconds_of(profile, row->total));
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_json(FILE *out, const struct profile_report *report, const struct rows *both)
{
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
    write_json_rows(&json, "functions", profile, &both[0], true);
    write_json_rows(&json, "groups", profile, &both[1], false);
    json_close(&json, '}');
}

int profile_write_table(FILE *out, const struct profile_report *report, struct js_error *error)
{
    struct rows both[] = {{.kind = "function"}, {.kind = "group"}};
    int result = 0;
    if (!list_functions(report, &both[0]) || !list_groups(report->groups, &both[1]))
        result = error_no_memory(error);
    else if (report->format == FORMAT_TEXT)
        write_text(out, report, both);
    else if (report->format == FORMAT_CSV)
        write_csv(out, report->profile, both);
    else
        write_json(out, report, both);
    free(both[0].list.items);
    free(both[1].list.items);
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
    };
    return flame_write(out, &graph, error);
}
