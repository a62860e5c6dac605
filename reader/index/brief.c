#include "reader/index/brief.h"

#include <stdlib.h>
#include <string.h>

#include "reader/core/archive.h"
#include "reader/core/codec.h"
#include "reader/index/shelf.h"
#include "reader/metrics/summary.h"
#include "reader/runs/run.h"
#include "reader/summaries/entry.h"
#include "reader/summaries/inputs.h"

static void code_corrections(struct codec *codec, uint64_t *counts)
{
    for (enum js_correction kind = 0; js_correction_name(kind); kind++)
        counts[kind] = codec_unsigned(codec, counts[kind]);
}

static void code_metric(struct codec *codec, struct js_metric *metric)
{
    metric->value = codec_double(codec, metric->value);
    metric->reason = codec_optional_text(codec, metric->reason);
    metric->bound = codec_unsigned(codec, metric->bound) & JS_ESTIMATE;
    metric->note = codec_optional_text(codec, metric->note);
    metric->n_hosts = codec_unsigned(codec, metric->n_hosts);
    metric->shared = codec_unsigned(codec, metric->shared);
}

static void code_finding(struct codec *codec, struct finding *finding)
{
    struct js_finding *public = &finding->public;
    public->rule = codec_text(codec, public->rule);
    public->message = codec_text(codec, public->message);
    public->advice = codec_text(codec, public->advice);
    public->core_hours = codec_double(codec, public->core_hours);
    public->follows = codec_optional_text(codec, public->follows);
    public->n_evidence = codec_count(codec, public->n_evidence);
    if (codec->reading && !(finding->evidence = arena_alloc(codec->memory, public->n_evidence,
                                                            sizeof *finding->evidence))) {
        codec->out_of_memory = true;
        return;
    }
    for (size_t i = 0; i < public->n_evidence; i++) {
        struct js_evidence *evidence = &finding->evidence[i];
        evidence->name = codec_text(codec, evidence->name);
        evidence->value = codec_double(codec, evidence->value);
        evidence->unit = codec_optional_text(codec, evidence->unit);
        evidence->bound = codec_unsigned(codec, evidence->bound) & JS_ESTIMATE;
        evidence->text = codec_optional_text(codec, evidence->text);
    }
}

/* It holds only integers, and a blob is read only by the build that wrote it. */
static void code_quality(struct codec *codec, struct js_quality *quality)
{
    uint32_t words[sizeof *quality / sizeof(uint32_t)];
    memcpy(words, quality, sizeof words);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = (uint32_t)codec_unsigned(codec, words[i]);
    memcpy(quality, words, sizeof words);
}

static void code_type(struct codec *codec, struct js_type_quality *type)
{
    type->type = codec_text(codec, type->type);
    type->n_counters = codec_unsigned(codec, type->n_counters);
    type->n_lower_bounds = codec_unsigned(codec, type->n_lower_bounds);
    type->lowest_coverage = codec_double(codec, type->lowest_coverage);
    code_corrections(codec, type->corrections);
}

static void code_summary(struct codec *codec, struct js_summary *summary)
{
    const struct js_archive *archive = summary->run->archive;
    for (size_t i = 0; js_archive_metric(archive, i); i++) {
        summary->metrics[i].definition = js_archive_metric(archive, i);
        code_metric(codec, &summary->metrics[i]);
    }
    code_quality(codec, &summary->quality);
    size_t n_findings = codec_count(codec, summary->findings.list.count),
           n_types = codec_count(codec, summary->types.count);
    if (!ARRAY_RESERVE(summary->findings.list, n_findings + 1) ||
        !ARRAY_RESERVE(summary->types, n_types + 1)) {
        codec->out_of_memory = true;
        return;
    }
    summary->findings.list.count = n_findings;
    summary->types.count = n_types;
    for (size_t i = 0; i < n_findings; i++)
        code_finding(codec, &summary->findings.list.items[i]);
    for (size_t i = 0; i < n_types; i++)
        code_type(codec, &summary->types.items[i]);
}

static const char *root_of(const struct js_run *run)
{
    return run->archive->path ? run->archive->path : "";
}

static int summarize(struct js_run *run, struct bytes *blob, struct js_error *error)
{
    struct js_summary *summary;
    int result = run->info.pruned ? figures_open(run, &summary, error)
                 : run_has_current_summary(run) && figures_open(run, &summary, NULL) == 0
                     ? 0
                     : js_run_summarize(run, &summary, error);
    if (result < 0)
        return result;
    struct codec codec = {0};
    code_summary(&codec, summary);
    /* The run's own come first, and are always at hand. */
    struct problems of_hosts = {.list.count =
                                    summary->problems.list.count - run->problems.list.count};
    if (of_hosts.list.count)
        of_hosts.list.items = summary->problems.list.items + run->problems.list.count;
    codec_problems(&codec, &of_hosts, root_of(run));
    codec_seal(&codec);
    js_summary_free(summary);
    *blob = codec.out;
    return codec_is_good(&codec) ? 0 : error_no_memory(error);
}

int brief_get(struct js_run *run, struct bytes *blob, struct js_error *error)
{
    uint64_t inputs = shelf_fingerprint(run);
    if (inputs && shelf_get(run, inputs, blob))
        return 0;
    int result = summarize(run, blob, error);
    if (!result && inputs)
        shelf_put(run, inputs, blob);
    return result;
}

int brief_open(struct js_run *run, const void *blob, size_t size, struct js_summary **summary,
               struct js_error *error)
{
    struct js_summary *made = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    made->run = run_ref(run);
    made->metrics =
        arena_alloc(&made->memory, run->archive->definitions->metrics.count, sizeof *made->metrics);
    struct codec codec = codec_read(blob, size, &made->memory);
    if (made->metrics)
        code_summary(&codec, made);
    problems_append(&made->problems, &run->problems);
    codec_problems(&codec, &made->problems, root_of(run));
    if (made->metrics && codec_is_good(&codec) && !made->problems.out_of_memory) {
        *summary = made;
        return 0;
    }
    bool damaged = made->metrics && codec.damaged;
    js_summary_free(made);
    return damaged
               ? error_set(error, EIO, "the index's summary of job %s makes no sense; rebuild it",
                           run->info.job)
               : error_no_memory(error);
}

int js_run_summarize_briefly(struct js_run *run, struct js_summary **summary,
                             struct js_error *error)
{
    if (run->info.pruned)
        return figures_open(run, summary, error);
    if (run->brief.size)
        return brief_open(run, run->brief.data, run->brief.size, summary, error);
    struct bytes blob = {0};
    int result = brief_get(run, &blob, error);
    if (!result)
        result = brief_open(run, blob.data, blob.size, summary, error);
    free(blob.data);
    return result;
}
