#include "probes/gputrace/report.h"

#include <inttypes.h>
#include <math.h>

static void show_reading(void *context, const char *file, uint64_t lines)
{
    const struct gputrace *job = context;
    messages_progress(job->messages, "%" PRIu64 " lines read; now in %s", lines, file);
}

static void report_problems(const struct gpu_trace *trace, const struct messages *messages)
{
    for (size_t i = 0; i < trace->problems.count; i++) {
        const struct gpu_problem *problem = &trace->problems.items[i];
        if (problem->file)
            messages_warn(messages, "%s: %" PRIu64 " %s; the first is in line %" PRIu64 ": %s",
                          problem->file, problem->count, problem->what, problem->first_line,
                          problem->first_text);
        else
            messages_warn(messages, "%" PRIu64 " %s%s%s", problem->count, problem->what,
                          problem->first_text ? "; the first is " : "",
                          problem->first_text ? problem->first_text : "");
    }
}

int gputrace_read(struct gputrace *job, char *const *paths, struct js_error *error)
{
    int result = 0;
    job->trace.progress = show_reading;
    job->trace.context = job;
    for (size_t i = 0; !result && paths[i]; i++)
        result = gpu_read_path(&job->trace, paths[i], error);
    if (!result)
        result = gpu_finish(&job->trace, error);
    messages_end_progress(job->messages);
    if (result < 0)
        return result;
    report_problems(&job->trace, job->messages);
    bool has_any = job->trace.facts.count || job->trace.marks.count;
    for (enum gpu_kind kind = 0; kind < GPU_N_KINDS; kind++)
        has_any |= job->trace.totals[kind].rows.count > 0;
    if (!has_any)
        return error_set(error, ENODATA,
                         "%s%s: no records of rocprof, rocprofv3 or nsys were found", paths[0],
                         paths[1] ? " and the rest" : "");
    return 0;
}

static struct cell duration_cell(bool is_known, uint64_t nanoseconds)
{
    return is_known ? cell_nanoseconds(nanoseconds) : cell_text(NULL);
}

struct cell gputrace_name_cell(const struct gputrace *job, enum format format, uint32_t text,
                               struct short_name *room)
{
    const char *name = gpu_text(&job->trace, text);
    return cell_text(format == FORMAT_TEXT && !job->full_names ? short_name(name, room) : name);
}

void gputrace_print_totals(FILE *out, enum format format, const struct gputrace *job)
{
    const struct gpu_trace *trace = &job->trace;
    struct short_name room;
    static const char *const for_people[] = {"kind", "calls", "total", "share", "average",
                                             "min",  "max",   "name",  NULL};
    static const char *const for_programs[] = {
        "kind", "calls", "total_ns", "share", "average_ns", "min_ns", "max_ns", "name", NULL};
    static const struct {
        enum gpu_kind kind;
        const char *name;
    } kinds[] = {{GPU_DISPATCH, "dispatch"}, {GPU_OP, "op"},   {GPU_COPY, "copy"},
                 {GPU_HIP, "hip"},           {GPU_HSA, "hsa"}, {GPU_RANGE, "range"}};
    struct table table =
        table_start(out, format, format == FORMAT_TEXT ? for_people : for_programs);
    for (size_t k = 0; k < COUNT_OF(kinds); k++) {
        const struct gpu_totals *totals = &trace->totals[kinds[k].kind];
        for (size_t i = 0; i < totals->rows.count; i++) {
            const struct gpu_total *row = &totals->rows.items[i];
            uint64_t timed = row->timed_calls;
            table_add(&table,
                      (struct cell[]){cell_text(kinds[k].name), cell_count(row->calls),
                                      duration_cell(timed, row->total),
                                      cell_quantity(timed && totals->total
                                                        ? (double)row->total / (double)totals->total
                                                        : NAN,
                                                    "ratio"),
                                      duration_cell(timed, timed ? row->total / timed : 0),
                                      duration_cell(row->least <= row->most, row->least),
                                      duration_cell(row->least <= row->most, row->most),
                                      gputrace_name_cell(job, format, row->name, &room)});
        }
    }
    table_finish(&table);
}
