#include "reader/runs/scan_state.h"

#include <stdlib.h>

#include "base/names.h"

static void code_facts(struct codec *codec, struct rec_facts *facts)
{
    size_t count = codec_count(codec, facts->count);
    struct rec_fact *items =
        codec->reading ? arena_alloc(codec->memory, count, sizeof *items) : NULL;
    if (codec->reading) {
        codec->out_of_memory |= !items;
        *facts = (struct rec_facts){items, items ? count : 0};
    }
    for (size_t i = 0; i < facts->count; i++) {
        struct rec_fact fact = facts->items[i];
        fact.name = codec_text(codec, fact.name);
        fact.value = codec_text(codec, fact.value);
        if (items)
            items[i] = fact;
    }
}

static void code_job_section(struct codec *codec, struct job_section *job)
{
    job->job = codec_text(codec, job->job);
    codec_nearby_instant(codec, &job->first, job->section->first);
    codec_nearby_instant(codec, &job->last, job->section->last);
    codec_nearby_instant(codec, &job->begin, job->first);
    job->begun = codec_unsigned(codec, job->begun);
    job->carried = codec_unsigned(codec, job->carried);
    job->leads = codec_unsigned(codec, job->leads);
    job->first_row = codec_unsigned(codec, job->first_row);
    job->last_row = codec_unsigned(codec, job->last_row);
    job->offset = codec_unsigned(codec, job->offset);
    code_facts(codec, &job->facts);
}

static void code_section(struct codec *codec, struct file_section *section)
{
    section->full_name = codec_text(codec, section->full_name);
    section->cluster = codec_optional_text(codec, section->cluster);
    section->cpu_model = codec_optional_text(codec, section->cpu_model);
    section->n_cpus = codec_unsigned(codec, section->n_cpus);
    codec_nearby_instant(codec, &section->first, (struct instant){0});
    codec_nearby_instant(codec, &section->last, section->first);
    codec_nearby_instant(codec, &section->idle_until, section->first);
    section->starts_idle = codec_unsigned(codec, section->starts_idle);
    section->interval = codec_signed(codec, section->interval);
    section->n_samples = codec_unsigned(codec, section->n_samples);
    section->number = codec_unsigned(codec, section->number);
    section->offset = codec_unsigned(codec, section->offset);
    section->first_position = codec_unsigned(codec, section->first_position);
}

/* All but the open job sections. */
static void code_scan(struct codec *codec, struct scan *scan)
{
    struct source *source = scan->source;
    uint64_t origin =
        names_hash(PACKAGE_VERSION) + names_hash(source->folder ? source->folder : "");
    codec->damaged |= codec_unsigned(codec, origin) != origin;
    codec_problems(codec, &source->problems, source->path);
    scan->file.input.n_complaints = codec_unsigned(codec, scan->file.input.n_complaints);
    scan->stray_host = codec_optional_text(codec, scan->stray_host);
    scan->was_marked = codec_unsigned(codec, scan->was_marked);
    scan->has_jobs = codec_unsigned(codec, scan->has_jobs);
    scan->last_jobless = codec_signed(codec, scan->last_jobless);
    code_section(codec, scan->section);
}

/* An interval that the header does not state is inferred from all of the section's samples. */
int scan_save(struct scan *scan)
{
    if (!scan->section || !scan->section->interval)
        return 0;
    struct codec codec = {.out = scan->source->resume};
    live_save(&scan->file.input, &codec);
    code_scan(&codec, scan);
    codec_count(&codec, scan->open.count);
    for (size_t i = 0; i < scan->open.count; i++)
        code_job_section(&codec, &scan->section->job_sections.items[scan->open.items[i]]);
    codec_seal(&codec);
    scan->source->resume = codec.out;
    return codec.out_of_memory ? -ENOMEM : 0;
}

int scan_restore(struct scan *scan, struct codec *saved)
{
    struct source *source = scan->source;
    struct file_section *section = arena_alloc(&source->memory, 1, sizeof *section);
    if (!section || !ARRAY_PUSH(source->sections, section))
        return -ENOMEM;
    scan->section = section;
    section->source = source;
    saved->memory = &source->memory;
    code_scan(saved, scan);
    for (size_t i = 0, count = codec_count(saved, 0); i < count && codec_is_good(saved); i++) {
        struct job_section job = {.section = section};
        code_job_section(saved, &job);
        job.n_skipped = section->n_samples - 1 - job.last_row;
        saved->out_of_memory |=
            !ARRAY_PUSH(section->job_sections, job) || !ARRAY_PUSH(scan->open, i);
    }
    source->resumed = true;
    return saved->out_of_memory ? -ENOMEM : saved->damaged ? -ESTALE : 1;
}
