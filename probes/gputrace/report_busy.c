#include <math.h>

#include "probes/gputrace/report.h"

static struct cell device_cell(const struct gpu_device *gpu)
{
    return gpu->device == GPU_NO_ID ? cell_text(NULL) : cell_count(gpu->device);
}

void gputrace_print_gpus(FILE *out, enum format format, const struct gpu_busy *busy)
{
    static const char *const for_people[] = {"gpu",     "busy",   "with_copies", "of",
                                             "kernels", "copies", "copied",      NULL};
    static const char *const for_programs[] = {"gpu",          "busy",    "with_copies",
                                               "span_ns",      "kernels", "copies",
                                               "copied_bytes", "busy_ns", NULL};
    struct table table =
        table_start(out, format, format == FORMAT_TEXT ? for_people : for_programs);
    uint64_t span = busy->end - busy->begin;
    for (size_t i = 0; i < busy->gpus.count; i++) {
        const struct gpu_device *gpu = &busy->gpus.items[i];
        bool lacks_sizes = gpu->copies && !gpu->copied_bytes;
        table_add(&table,
                  (struct cell[]){device_cell(gpu),
                                  cell_quantity((double)gpu->in_kernels / (double)span, "ratio"),
                                  cell_quantity((double)gpu->in_either / (double)span, "ratio"),
                                  cell_nanoseconds(span), cell_count(gpu->kernels),
                                  cell_count(gpu->copies),
                                  cell_quantity(lacks_sizes ? NAN : (double)gpu->copied_bytes, "B"),
                                  cell_nanoseconds(gpu->in_kernels)});
    }
    table_finish(&table);
}

static struct cell name_cell(const struct gputrace *job, enum format format, uint32_t text,
                             struct short_name *room)
{
    return text ? gputrace_name_cell(job, format, text, room) : cell_text(NULL);
}

void gputrace_print_gaps(FILE *out, enum format format, const struct gputrace *job,
                         const struct gpu_busy *busy)
{
    static const char *const for_people[] = {"gpu", "at", "length", "meanwhile", "next", NULL};
    static const char *const for_programs[] = {"gpu",  "at_ns",    "length_ns", "meanwhile",
                                               "next", "previous", NULL};
    struct table table =
        table_start(out, format, format == FORMAT_TEXT ? for_people : for_programs);
    struct short_name rooms[3];
    for (size_t i = 0; i < busy->gpus.count; i++) {
        const struct gpu_device *gpu = &busy->gpus.items[i];
        for (const struct gpu_gap *gap = gpu->gaps; gap < gpu->gaps + GPU_GAPS && gap->end; gap++)
            table_add(&table, (struct cell[]){device_cell(gpu),
                                              cell_nanoseconds(gap->begin - job->trace.origin),
                                              cell_nanoseconds(gap->end - gap->begin),
                                              name_cell(job, format, gap->meanwhile, &rooms[0]),
                                              name_cell(job, format, gap->after, &rooms[1]),
                                              name_cell(job, format, gap->before, &rooms[2])});
    }
    table_finish(&table);
}
