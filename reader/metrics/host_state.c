#include "reader/metrics/host_state.h"

#include <stdlib.h>

#include "base/names.h"
#include "reader/core/archive.h"
#include "reader/core/stamp.h"
#include "reader/metrics/totals_codec.h"

static uint64_t mix_text(uint64_t hash, const char *text)
{
    return hash_mix(hash, text ? names_hash(text) : 0);
}

static uint64_t mix_real(uint64_t hash, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return hash_mix(hash, bits);
}

static uint64_t mix_signal(uint64_t hash, const struct signal *signal)
{
    hash = hash_mix(hash, signal->highest_device + 2U * !signal->if_zero + 4U * signal->per_core);
    for (size_t i = 0; i < signal->recipes.count; i++) {
        const struct recipe *recipe = &signal->recipes.items[i];
        hash =
            mix_text(mix_text(mix_text(hash, recipe->types), recipe->devices), recipe->not_devices);
        for (size_t j = 0; j < recipe->n_terms; j++)
            hash = mix_real(mix_text(hash, recipe->terms[j].key), recipe->terms[j].weight);
    }
    return hash;
}

static uint64_t mix_catalog(uint64_t hash, const struct catalog *catalog)
{
    for (size_t i = 0; i < catalog->types.count; i++) {
        const struct catalog_type *type = &catalog->types.items[i];
        hash = mix_text(mix_text(mix_text(hash, type->name), type->scope), type->patterns);
        hash = hash_mix(mix_text(hash, type->like), 2U * type->counters + type->programmable);
        for (size_t j = 0; j < type->keys.count; j++) {
            const struct catalog_key *key = &type->keys.items[j];
            hash = mix_text(mix_text(mix_text(hash, key->key.name), key->words), key->was);
            hash = hash_mix(mix_real(mix_text(hash, key->into), key->max_rate), key->key.scale);
            hash = hash_mix(hash, 4U * key->key.width + 2U * key->saturates + key->zeroed);
        }
    }
    return hash;
}

uint64_t host_state_version(const struct js_archive *archive, const struct summary_plan *plan)
{
    uint64_t hash = mix_catalog(names_hash(PACKAGE_VERSION) ^ archive->applications->launchers_hash,
                                &archive->types);
    for (size_t i = 0; i < plan->definitions->signals.count; i++)
        hash = mix_signal(hash_mix(hash, plan->signals_over_time[i]),
                          &plan->definitions->signals.items[i]);
    return mix_catalog(hash, &archive->tacc_types);
}

static uint64_t identity_of(const struct span *span)
{
    uint64_t hash = hash_mix(names_hash(span->job), (uint64_t)span->first.wall);
    return hash_mix(hash, span->first.boot);
}

/* It changes if samples up to the instant arrive late, or if others are now the job's. Packing
 * changes no part of it. */
static uint64_t basis_of(const struct js_run *run, const struct span *span, struct instant until)
{
    static const char *const facts[] = {"cpus", "gpus", "process_tree"};
    uint64_t hash = hash_mix(1, (uint64_t)span->interval);
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        hash = mix_text(hash, rec_fact(span->facts, facts[i]));
    for (const struct span_file *file = span->files; file < span->files + span->n_files; file++) {
        if (instant_order(file->first, until) > 0)
            continue;
        struct instant last = instant_order(file->last, until) < 0 ? file->last : until;
        hash = hash_mix(hash_mix(hash, (uint64_t)file->first.wall), (uint64_t)last.wall);
    }
    for (size_t i = 0; i < run->problems.list.count; i++)
        if (run->problems.list.items[i].kind == JS_PROBLEM_DAMAGED)
            hash = mix_text(hash, run->problems.list.items[i].cause);
    return hash;
}

/* ---- A host ---- */

static void code_job(struct codec *codec, struct saved_job *job)
{
    job->identity = codec_unsigned(codec, job->identity);
    job->data = codec_bytes(codec, job->data, &job->size);
}

static void code_resume_point(struct codec *codec, struct resume_point *resume_point)
{
    codec_nearby_instant(codec, &resume_point->at, (struct instant){0});
    codec_live_place(codec, &resume_point->place);
}

bool host_state_read(struct host_state *state, uint64_t version)
{
    struct codec codec = codec_read(state->stored.data, state->stored.size, NULL);
    if (codec_unsigned(&codec, 0) != version)
        return true;
    size_t size = 0;
    const unsigned char *resume_point = codec_bytes(&codec, NULL, &size);
    if (size)
        code_resume_point(&(struct codec){.at = resume_point, resume_point + size, .reading = true},
                          &state->resume_point);
    for (size_t left = codec_count(&codec, 0); left-- && codec_is_good(&codec);) {
        struct saved_job job = {0};
        code_job(&codec, &job);
        uint32_t *place = lookup_place(&state->places, job.identity, 0);
        if (!place || !ARRAY_PUSH(state->jobs, job))
            return false;
        *place = (uint32_t)state->jobs.count;
    }
    return true;
}

bool host_state_write(const struct host_state *state, uint64_t version,
                      const struct saved_job *jobs, size_t n_jobs, struct bytes *out)
{
    struct resume_point resume_point = state->resume_point;
    struct codec codec = {0}, kept = {0};
    if (!resume_point.next.out.size && resume_point.place.state_size)
        code_resume_point(&kept, &resume_point);
    struct bytes chosen = kept.out.size ? kept.out : resume_point.next.out;
    codec_unsigned(&codec, version);
    codec_bytes(&codec, chosen.data, &chosen.size);
    codec_count(&codec, n_jobs);
    for (size_t i = 0; i < n_jobs; i++) {
        struct saved_job job = jobs[i];
        code_job(&codec, &job);
    }
    codec_seal(&codec);
    free(kept.out.data);
    *out = codec.out;
    return !codec.out_of_memory && !kept.out_of_memory && !resume_point.next.out_of_memory;
}

void host_state_free(struct host_state *state)
{
    free(state->stored.data);
    free(state->resume_point.next.out.data);
    free(state->jobs.items);
    lookup_free(&state->places);
}

struct saved_job host_state_find(const struct host_state *state, const struct span *span)
{
    uint32_t place = lookup_get(&state->places, identity_of(span), 0);
    return place ? state->jobs.items[place - 1] : (struct saved_job){.identity = identity_of(span)};
}

/* ---- A job ---- */

/* Where a saved digest stands. */
struct position {
    struct instant counted;
    struct instant from; /* the first sample to read again */
    uint64_t offset;
    uint64_t basis;
    struct js_run_info run; /* the start, end and interval that made its grid */
};

static void code_position(struct codec *codec, struct position *position, int64_t *first_time)
{
    codec_nearby_instant(codec, &position->counted, (struct instant){0});
    codec_nearby_instant(codec, &position->from, position->counted);
    *first_time = codec_time(codec, *first_time, position->from.wall);
    position->offset = codec_unsigned(codec, position->offset);
    position->basis = codec_unsigned(codec, position->basis);
    position->run.start = codec_time(codec, position->run.start, position->counted.wall);
    position->run.end = codec_time(codec, position->run.end, position->counted.wall);
    position->run.interval = codec_signed(codec, position->run.interval);
}

static void code_counts(struct codec *codec, struct sample_counts *counts)
{
    counts->n_samples = codec_unsigned(codec, counts->n_samples);
    counts->n_gaps = codec_unsigned(codec, counts->n_gaps);
    counts->n_reboots = codec_unsigned(codec, counts->n_reboots);
    counts->n_clock_steps = codec_unsigned(codec, counts->n_clock_steps);
    counts->shared = codec_unsigned(codec, counts->shared);
    counts->shares_gpus = codec_unsigned(codec, counts->shares_gpus);
    counts->node_cpus = codec_unsigned(codec, counts->node_cpus);
    counts->n_threads = codec_unsigned(codec, counts->n_threads);
    counts->own_cores = codec_unsigned(codec, counts->own_cores);
    counts->gap_time = codec_signed(codec, counts->gap_time);
    counts->first_time = codec_signed(codec, counts->first_time);
    counts->last_time = codec_time(codec, counts->last_time, counts->first_time);
}

static void code_timeline(struct codec *codec, struct timeline *timeline)
{
    codec->memory = &timeline->memory;
    code_counts(codec, &timeline->counts);
    for (size_t i = 0, count = CODE_ARRAY(codec, timeline->marks); i < count; i++) {
        struct js_mark *mark = &timeline->marks.items[i];
        mark->time = codec_time(codec, mark->time, timeline->counts.first_time);
        mark->host = timeline->span->info.name;
        mark->kind = codec_text(codec, mark->kind);
        mark->text = codec_text(codec, mark->text);
    }
    for (size_t i = 0, count = CODE_ARRAY(codec, timeline->missing); i < count; i++) {
        struct missing *missing = &timeline->missing.items[i];
        missing->type = codec_text(codec, missing->type);
        missing->fact.name = codec_text(codec, missing->fact.name);
        missing->fact.value = codec_text(codec, missing->fact.value);
    }
}

static const char *path_of(const struct js_run *run)
{
    return run->archive->path ? run->archive->path : "";
}

bool digest_save(struct digest *digest, size_t n_margin_rows, struct bytes *out)
{
    struct timeline *timeline = digest->timeline;
    size_t row = digest->boundary > n_margin_rows ? digest->boundary - n_margin_rows : 0;
    const struct kept_sample *from = timeline->samples.items[row];
    struct instant counted = timeline->samples.items[digest->boundary]->at;
    struct position position = {counted, from->at, from->chunk->offset,
                                basis_of(digest->run, timeline->span, counted), digest->run->info};
    struct codec codec = {.out = {out->data, 0, out->capacity}};
    code_position(&codec, &position, &timeline->times.items[row]);
    code_timeline(&codec, timeline);
    codec_problems(&codec, &timeline->problems, path_of(digest->run));
    codec_totals(&codec, &digest->totals);
    codec_work(&codec, &digest->work, timeline->span->info.name);
    *out = codec.out;
    return !codec.out_of_memory;
}

int digest_restore(struct digest *digest, struct saved_job saved, struct stream_job *job,
                   struct instant *counted)
{
    struct timeline *timeline = digest->timeline;
    const struct js_run_info *run = &digest->run->info;
    struct codec codec = {
        .at = saved.data, (const unsigned char *)saved.data + saved.size, .reading = true};
    struct position position = {0};
    code_position(&codec, &position, &timeline->first_time);
    if (position.basis != basis_of(digest->run, timeline->span, position.counted) ||
        position.run.start < run->start || position.run.end > run->end ||
        position.run.end < position.run.start || position.run.interval != run->interval ||
        instant_order(position.counted, timeline->span->last) > 0)
        return 0;
    code_timeline(&codec, timeline);
    codec_problems(&codec, &timeline->problems, path_of(digest->run));
    codec_totals(&codec, &digest->totals);
    codec_work(&codec, &digest->work, timeline->span->info.name);
    if (!codec_is_good(&codec))
        return codec.out_of_memory ? -ENOMEM : 0;
    int64_t times[MOST_RUNNING_TIMES];
    if (!totals_change_grid(&digest->totals, running_grid(&position.run, times), digest->grid))
        return -ENOMEM;
    job->wanted.first = position.from;
    job->wanted.offset = position.offset;
    job->wants_nothing = instant_order(position.counted, timeline->span->last) == 0;
    *counted = position.counted;
    return 1;
}
