/* The metrics, findings and quality of a stored summary. Everything goes by name. */
#include <libdeflate.h>
#include <math.h>
#include <stddef.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"

#include "reader/metrics/summary.h"
#include "reader/summaries/array_figures.h"
#include "reader/summaries/entry.h"

enum {
    MOST_MARKS = 100,
    MOST_PROBLEMS = 100
};

static const char *const bound_names[] = {"exact", "lower", "upper", "estimate"};

static const struct {
    const char *name;
    size_t offset;
} quality_counts[] = {
    {"nodes", offsetof(struct js_quality, n_nodes)},
    {"hosts_with_data", offsetof(struct js_quality, n_hosts_with_data)},
    {"cores", offsetof(struct js_quality, n_cores)},
    {"samples", offsetof(struct js_quality, n_samples)},
    {"gaps", offsetof(struct js_quality, n_gaps)},
    {"reboots", offsetof(struct js_quality, n_reboots)},
    {"clock_steps", offsetof(struct js_quality, n_clock_steps)},
    {"late_hosts", offsetof(struct js_quality, n_late_hosts)},
    {"early_hosts", offsetof(struct js_quality, n_early_hosts)},
    {"partial_hosts", offsetof(struct js_quality, n_partial_hosts)},
    {"shared_hosts", offsetof(struct js_quality, n_shared_hosts)},
    {"cut_hosts", offsetof(struct js_quality, n_cut_hosts)},
    {"physical_cores", offsetof(struct js_quality, n_physical_cores)},
};

static size_t *quality_count(struct js_quality *quality, size_t index)
{
    return (size_t *)((char *)quality + quality_counts[index].offset);
}

static size_t at_most(size_t count, size_t most)
{
    return count < most ? count : most;
}

/* ---- Writing ---- */

static bool has_host_values(const struct js_summary *summary, size_t index)
{
    return summary->run->info.n_hosts > 1 && summary->metrics[index].n_hosts;
}

/* One host's value is the job's. */
static void write_metric(struct map_writer *out, const struct js_summary *summary, size_t index)
{
    const struct js_metric *metric = &summary->metrics[index];
    size_t n_hosts = summary->run->info.n_hosts;
    bool has_latest = summary->latest && !isnan(summary->latest[index]);
    put_map(out, metric->definition->name, 8 + has_host_values(summary, index) + has_latest);
    put_number(out, "value", metric->value);
    put_named_text(out, "unit", metric->definition->unit);
    put_named_text(out, "reason", metric->reason);
    put_named_text(out, "bound", bound_names[metric->bound]);
    put_named_text(out, "note", metric->note);
    put_count(out, "hosts", metric->n_hosts);
    put_flag(out, "shared", metric->shared);
    if (metric->reason)
        put_flag(out, "unrecorded", metric->unrecorded);
    else
        put_number(out, "coverage", metric->coverage);
    if (has_latest)
        put_number(out, "latest", summary->latest[index]);
    if (!has_host_values(summary, index))
        return;
    put_array(out, "host_values", n_hosts);
    for (size_t host = 0; host < n_hosts; host++)
        put_number(out, NULL, js_summary_host_value(summary, index, host));
}

static void write_finding(struct map_writer *out, const struct finding *finding)
{
    put_map(out, NULL, 12);
    put_named_text(out, "rule", finding->public.rule);
    put_named_text(out, "message", finding->public.message);
    put_named_text(out, "advice", finding->public.advice);
    put_number(out, "core_hours", finding->public.core_hours);
    put_number(out, "gpu_hours", finding->public.gpu_hours);
    put_named_text(out, "sbatch", finding->public.sbatch);
    put_named_text(out, "follows", finding->public.follows);
    put_named_text(out, "step", finding->public.step);
    put_named_text(out, "rank", finding->public.rank);
    put_named_text(out, "host", finding->public.host);
    put_time(out, "time", finding->public.time);
    put_array(out, "evidence", finding->public.n_evidence);
    for (size_t i = 0; i < finding->public.n_evidence; i++) {
        const struct js_evidence *evidence = &finding->evidence[i];
        put_map(out, NULL, 5);
        put_named_text(out, "name", evidence->name);
        put_number(out, "value", evidence->value);
        put_named_text(out, "unit", evidence->unit);
        put_named_text(out, "bound", bound_names[evidence->bound]);
        put_named_text(out, "text", evidence->text);
    }
}

static void write_corrections(struct map_writer *out, const uint64_t *counts)
{
    size_t n_kinds = 0;
    for (enum js_correction kind = 0; js_correction_name(kind); kind++)
        n_kinds += counts[kind] > 0;
    put_map(out, "corrections", n_kinds);
    for (enum js_correction kind = 0; js_correction_name(kind); kind++)
        if (counts[kind])
            put_count(out, js_correction_name(kind), counts[kind]);
}

static void write_quality(struct map_writer *out, const struct js_summary *summary)
{
    struct js_quality quality = summary->quality;
    put_map(out, "quality", COUNT_OF(quality_counts) + 8);
    for (size_t i = 0; i < COUNT_OF(quality_counts); i++)
        put_count(out, quality_counts[i].name, *quality_count(&quality, i));
    put_time(out, "elapsed", quality.elapsed);
    put_time(out, "suspended", quality.suspended);
    put_number(out, "coverage", quality.coverage);
    put_count(out, "memory_held", quality.memory_held);
    put_number(out, "memory_needed", summary->memory_needed);
    put_number(out, "gpu_seconds", summary->gpu_seconds);
    write_corrections(out, quality.corrections);
    put_array(out, "types", summary->types.count);
    for (size_t i = 0; i < summary->types.count; i++) {
        const struct js_type_quality *type = &summary->types.items[i];
        put_map(out, NULL, 5);
        put_named_text(out, "type", type->type);
        put_count(out, "counters", type->n_counters);
        put_count(out, "lower_bounds", type->n_lower_bounds);
        put_number(out, "lowest_coverage", type->lowest_coverage);
        write_corrections(out, type->corrections);
    }
}

static void write_marks(struct map_writer *out, const struct js_summary *summary)
{
    size_t count = at_most(summary->marks.count, MOST_MARKS);
    put_array(out, "marks", count);
    for (size_t i = 0; i < count; i++) {
        const struct js_mark *mark = &summary->marks.items[i];
        put_map(out, NULL, 4);
        put_time(out, "time", mark->time);
        put_named_text(out, "host", mark->host);
        put_named_text(out, "kind", mark->kind);
        put_named_text(out, "text", mark->text);
    }
}

static void write_problems(struct map_writer *out, const char *name,
                           const struct js_summary *summary, size_t first, size_t end)
{
    size_t count = at_most(end - first, MOST_PROBLEMS);
    put_array(out, name, count);
    for (size_t i = first; i < first + count; i++) {
        const struct js_problem *problem = &summary->problems.list.items[i];
        const char *key = archive_key(summary->run->archive, problem->file);
        put_map(out, NULL, 5);
        put_named_text(out, "kind", js_problem_kind_name(problem->kind));
        put_named_text(out, "file", key);
        put_flag(out, "in_archive", key != problem->file);
        put_named_text(out, "place", problem->place);
        put_named_text(out, "cause", problem->cause);
    }
}

static void write_plain(struct map_writer *out, const struct js_summary *summary)
{
    size_t n_metrics = summary->run->archive->definitions->metrics.count;
    size_t n_own = summary->run->problems.list.count;
    bool is_array = summary->run->info.subject == JS_SUBJECT_ARRAY;
    put_map(out, NULL, 7 + is_array);
    put_map(out, "metrics", n_metrics);
    for (size_t i = 0; i < n_metrics; i++)
        write_metric(out, summary, i);
    put_array(out, "findings", summary->findings.list.count);
    for (size_t i = 0; i < summary->findings.list.count; i++)
        write_finding(out, &summary->findings.list.items[i]);
    if (is_array)
        array_figures_write(out, &summary->array);
    write_quality(out, summary);
    work_write(out, summary);
    write_marks(out, summary);
    write_problems(out, "file_problems", summary, 0, n_own);
    write_problems(out, "value_problems", summary, n_own, summary->problems.list.count);
}

void figures_write(struct map_writer *out, const struct js_summary *summary)
{
    struct map_writer plain = {0};
    write_plain(&plain, summary);
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(6);
    size_t room = compressor ? libdeflate_zlib_compress_bound(compressor, plain.bytes.size) : 0;
    char *deflated = room ? malloc(room) : NULL;
    if (plain.failure || !deflated)
        out->failure = plain.failure ? plain.failure : -ENOMEM;
    else if (plain.bytes.size > SUMMARY_LARGEST_FIGURES)
        out->failure = -E2BIG;
    else
        put_bin(out, "figures", deflated,
                libdeflate_zlib_compress(compressor, plain.bytes.data, plain.bytes.size, deflated,
                                         room));
    put_count(out, "figures_size", plain.bytes.size);
    libdeflate_free_compressor(compressor);
    free(deflated);
    free(plain.bytes.data);
}

/* ---- Reading ---- */

/* A bound that a later version brought is no better than an estimate. */
static enum js_bound read_bound(struct unpack *in, struct fields map)
{
    const char *name = get_words(in, map, "bound");
    enum js_bound bound = JS_EXACT;
    while (bound < JS_ESTIMATE && !text_equal(name, bound_names[bound]))
        bound++;
    return bound;
}

static struct js_metric read_metric(struct unpack *in, struct fields map,
                                    const struct js_metric_definition *definition)
{
    if (!map.left)
        return (struct js_metric){.definition = definition,
                                  .value = NAN,
                                  .reason =
                                      "the samples were pruned before this metric was defined",
                                  .unrecorded = true,
                                  .coverage = NAN};
    struct js_metric metric = {.definition = definition,
                               .value = get_number(in, map, "value"),
                               .reason = get_named_text(in, map, "reason"),
                               .bound = read_bound(in, map),
                               .note = get_named_text(in, map, "note"),
                               .n_hosts = get_count(in, map, "hosts"),
                               .shared = get_flag(in, map, "shared"),
                               .unrecorded = get_flag(in, map, "unrecorded"),
                               .coverage = get_number(in, map, "coverage")};
    unpack_require(in, metric.reason || !isnan(metric.value));
    return metric;
}

static void read_metrics(struct unpack *in, struct fields metrics, struct js_summary *summary)
{
    const struct definitions *definitions = summary->run->archive->definitions;
    size_t count = definitions->metrics.count, n_hosts = summary->run->info.n_hosts;
    summary->metrics = unpack_alloc(in, count, sizeof *summary->metrics);
    summary->latest = unpack_alloc(in, count, sizeof *summary->latest);
    summary->host_values = unpack_alloc(in, count * n_hosts + 1, sizeof *summary->host_values);
    for (size_t i = 0; !in->failure && i < count; i++) {
        const struct js_metric_definition *definition = &definitions->metrics.items[i].public;
        struct fields map = get_map(in, metrics, definition->name);
        if (map.left && !text_equal(get_words(in, map, "unit"), definition->unit))
            map.left = 0;
        summary->metrics[i] = read_metric(in, map, definition);
        summary->latest[i] = get_number(in, map, "latest");
        struct fields values = get_array(in, map, "host_values");
        for (size_t host = 0; host < n_hosts; host++)
            summary->host_values[host * count + i] =
                n_hosts == 1 ? summary->metrics[i].value : take_number(in, &values);
    }
}

static struct finding read_finding(struct unpack *in, struct fields map)
{
    struct fields all = get_array(in, map, "evidence");
    struct finding finding = {.public = {.rule = get_words(in, map, "rule"),
                                         .message = get_words(in, map, "message"),
                                         .advice = get_words(in, map, "advice"),
                                         .core_hours = get_number(in, map, "core_hours"),
                                         .follows = get_named_text(in, map, "follows"),
                                         .gpu_hours = get_number(in, map, "gpu_hours"),
                                         .sbatch = get_words(in, map, "sbatch"),
                                         .step = get_named_text(in, map, "step"),
                                         .rank = get_named_text(in, map, "rank"),
                                         .host = get_named_text(in, map, "host"),
                                         .time = get_time(in, map, "time")},
                              .evidence = unpack_alloc(in, all.left, sizeof *finding.evidence)};
    while (finding.evidence && all.left) {
        struct fields one = unpack_map(in, &all);
        finding.evidence[finding.public.n_evidence++] = (struct js_evidence){
            get_words(in, one, "name"), get_number(in, one, "value"),
            get_named_text(in, one, "unit"), read_bound(in, one), get_named_text(in, one, "text")};
    }
    return finding;
}

static void read_corrections(struct unpack *in, struct fields map, uint64_t *counts)
{
    struct fields corrections = get_map(in, map, "corrections");
    for (enum js_correction kind = 0; js_correction_name(kind); kind++)
        counts[kind] = get_count(in, corrections, js_correction_name(kind));
}

static void read_quality(struct unpack *in, struct fields map, struct js_summary *summary)
{
    struct js_quality *quality = &summary->quality;
    for (size_t i = 0; i < COUNT_OF(quality_counts); i++)
        *quality_count(quality, i) = get_count(in, map, quality_counts[i].name);
    quality->elapsed = get_time(in, map, "elapsed");
    quality->suspended = get_time(in, map, "suspended");
    quality->coverage = get_number(in, map, "coverage");
    quality->memory_held = get_count(in, map, "memory_held");
    summary->gpu_seconds = get_number(in, map, "gpu_seconds");
    summary->memory_needed = get_number(in, map, "memory_needed");
    read_corrections(in, map, quality->corrections);
    struct fields types = get_array(in, map, "types");
    unpack_require(in, types.left <= (size_t)REC_MAX_TYPES * 16);
    while (types.left && !in->failure) {
        struct fields one = unpack_map(in, &types);
        struct js_type_quality type = {get_words(in, one, "type"), get_count(in, one, "counters"),
                                       get_count(in, one, "lower_bounds"),
                                       .lowest_coverage = get_number(in, one, "lowest_coverage")};
        read_corrections(in, one, type.corrections);
        if (!ARRAY_PUSH(summary->types, type))
            in->failure = -ENOMEM;
    }
}

static void read_marks(struct unpack *in, struct fields marks, struct js_summary *summary)
{
    while (marks.left) {
        struct fields one = unpack_map(in, &marks);
        struct js_mark mark = {get_time(in, one, "time"), get_words(in, one, "host"),
                               get_words(in, one, "kind"), get_words(in, one, "text")};
        if (!ARRAY_PUSH(summary->marks, mark))
            in->failure = -ENOMEM;
    }
}

static void read_problems(struct unpack *in, struct fields problems, struct js_summary *summary)
{
    while (problems.left) {
        struct fields one = unpack_map(in, &problems);
        const char *name = get_words(in, one, "kind"), *file = get_words(in, one, "file");
        enum js_problem_kind kind = 0;
        while (kind < JS_PROBLEM_ODD && !text_equal(js_problem_kind_name(kind), name))
            kind++;
        if (get_flag(in, one, "in_archive"))
            file = archive_path(summary->run->archive, file, in->arena);
        if (file)
            problems_add(&summary->problems, kind, file, get_words(in, one, "place"), "%s",
                         get_words(in, one, "cause"));
        if (!file || summary->problems.out_of_memory)
            in->failure = -ENOMEM;
    }
}

static int read_plain(const char *plain, size_t size, struct js_summary *summary)
{
    const struct js_run *run = summary->run;
    struct map_reader reader;
    map_open(&reader, plain, size, &summary->memory);
    struct unpack *in = &reader.unpack;
    read_metrics(in, get_map(in, reader.root, "metrics"), summary);
    for (struct fields findings = get_array(in, reader.root, "findings"); findings.left;) {
        struct finding finding = read_finding(in, unpack_map(in, &findings));
        if (!ARRAY_PUSH(summary->findings.list, finding))
            in->failure = -ENOMEM;
    }
    if (run->info.subject == JS_SUBJECT_ARRAY)
        array_figures_read(in, get_map(in, reader.root, "array"), summary);
    read_quality(in, get_map(in, reader.root, "quality"), summary);
    work_read(in, get_map(in, reader.root, "work"), summary);
    problems_append(&summary->problems, &run->problems);
    if (run->info.pruned) {
        read_marks(in, get_array(in, reader.root, "marks"), summary);
        read_problems(in, get_array(in, reader.root, "file_problems"), summary);
    }
    read_problems(in, get_array(in, reader.root, "value_problems"), summary);
    int result = map_close(&reader);
    return summary->problems.out_of_memory ? -ENOMEM : result;
}

static int find_figures(const struct kept_summary *kept, msgpack_object_bin *figures,
                        uint64_t *size)
{
    struct map_reader reader;
    map_open_frame(&reader, kept->frame, kept->size, NULL);
    struct fields member = get_member(reader.root, "figures");
    *figures = unpack_bin(&reader.unpack, &member);
    *size = get_count(&reader.unpack, reader.root, "figures_size");
    unpack_require(&reader.unpack, *size <= SUMMARY_LARGEST_FIGURES);
    return map_close(&reader);
}

int figures_open(struct js_run *run, const struct kept_summary *kept, struct js_summary **summary,
                 struct js_error *error)
{
    msgpack_object_bin figures;
    uint64_t size;
    int result = find_figures(kept, &figures, &size);
    struct js_summary *made = calloc(1, sizeof *made);
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    char *plain = result ? NULL : malloc(size + 1);
    if (!result && (!made || !decompressor || !plain))
        result = -ENOMEM;
    if (!result) {
        made->run = run_ref(run);
        result = libdeflate_zlib_decompress(decompressor, figures.ptr, figures.size, plain, size,
                                            NULL) == LIBDEFLATE_SUCCESS
                     ? read_plain(plain, size, made)
                     : -EBADMSG;
    }
    libdeflate_free_decompressor(decompressor);
    free(plain);
    if (!result) {
        *summary = made;
        return 0;
    }
    js_summary_free(made);
    return result == -ENOMEM ? error_no_memory(error)
                             : error_set(error, EBADMSG, "the stored summary of job %s is damaged",
                                         run->info.job);
}
