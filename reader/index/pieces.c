#include "reader/index/pieces.h"

#include <string.h>

static int64_t code_time(struct codec *codec, int64_t time, int64_t near)
{
    time = codec_time(codec, time, near);
    if (codec->reading && (time < -REC_MAX_TIME || time > REC_MAX_TIME)) {
        codec->damaged = true;
        return 0;
    }
    return time;
}

static void code_instant(struct codec *codec, struct instant *at, struct instant near)
{
    at->wall = code_time(codec, at->wall, near.wall);
    at->monotonic = codec_time(codec, at->monotonic, near.monotonic);
    at->boot = codec_unsigned(codec, at->boot ^ near.boot) ^ near.boot;
    at->booted = codec_time(codec, at->booted, near.booted);
}

static void code_flags(struct codec *codec, bool *const *flags, size_t count)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= (uint64_t)*flags[i] << i;
    bits = codec_unsigned(codec, bits);
    for (size_t i = 0; i < count; i++)
        *flags[i] = bits >> i & 1;
}

/* When reading with no `memory`, they are passed over. */
static void code_facts(struct codec *codec, struct rec_facts *facts)
{
    size_t count = codec_count(codec, facts->count);
    struct rec_fact *read = NULL;
    if (codec->reading && codec->memory && count) {
        read = arena_alloc(codec->memory, count, sizeof *read);
        codec->out_of_memory |= !read;
        *facts = (struct rec_facts){read, read ? count : 0};
    }
    for (size_t i = 0; i < count; i++) {
        struct rec_fact fact =
            codec->reading || !facts->items ? (struct rec_fact){0} : facts->items[i];
        fact.name = codec_text(codec, fact.name);
        fact.value = codec_text(codec, fact.value);
        if (read)
            read[i] = fact;
    }
}

/* All but its job. */
static void code_job_section(struct codec *codec, struct job_section *job_section)
{
    bool *flags[] = {&job_section->begun, &job_section->ended, &job_section->carried,
                     &job_section->leads};
    code_flags(codec, flags, COUNT_OF(flags));
    code_instant(codec, &job_section->first, job_section->section->first);
    code_instant(codec, &job_section->last, job_section->first);
    if (job_section->begun)
        code_instant(codec, &job_section->begin, job_section->first);
    code_facts(codec, &job_section->facts);
}

static void code_section_head(struct codec *codec, struct file_section *section)
{
    section->full_name = codec_text(codec, section->full_name);
    code_instant(codec, &section->first, (struct instant){0});
    code_instant(codec, &section->last, section->first);
    section->starts_idle = codec_unsigned(codec, section->starts_idle);
    if (section->starts_idle)
        code_instant(codec, &section->idle_until, section->first);
    section->interval = codec_signed(codec, section->interval);
    section->n_samples = codec_unsigned(codec, section->n_samples);
}

static void code_jobless(struct codec *codec, struct file_section *section, bool keep)
{
    size_t count = codec_count(codec, section->jobless.count);
    int64_t time = section->first.wall;
    for (size_t i = 0; i < count; i++) {
        time = code_time(codec, codec->reading ? 0 : section->jobless.items[i],
                         (int64_t)((uint64_t)time + (uint64_t)section->interval));
        if (keep && !ARRAY_PUSH(section->jobless, time))
            codec->out_of_memory = true;
    }
}

void piece_write_source(struct codec *codec, struct source *source)
{
    codec_unsigned(codec, source->member);
    codec_text(codec, source->name + strlen(source->path));
    codec_optional_text(codec, source->folder);
    codec_problems(codec, &source->problems, source->path);
    codec_count(codec, source->sections.count);
    for (size_t i = 0; i < source->sections.count; i++) {
        struct file_section *section = source->sections.items[i];
        code_section_head(codec, section);
        codec_count(codec, section->job_sections.count);
        for (size_t j = 0; j < section->job_sections.count; j++) {
            codec_text(codec, section->job_sections.items[j].job);
            code_job_section(codec, &section->job_sections.items[j]);
        }
        code_jobless(codec, section, false);
    }
    codec_seal(codec);
}

static void read_job_sections(struct codec *codec, struct file_section *section,
                              const struct names *jobs)
{
    struct arena *memory = codec->memory;
    for (size_t left = codec_count(codec, 0); left && codec_is_good(codec); left--) {
        codec->memory = NULL;
        struct job_section job_section = {.job = codec_text(codec, NULL), .section = section};
        bool keep = !jobs || names_find(jobs, job_section.job) >= 0 ||
                    (left == 1 && !section->job_sections.count);
        codec->memory = keep ? memory : NULL;
        code_job_section(codec, &job_section);
        if (keep && (!(job_section.job = arena_strdup(memory, job_section.job)) ||
                     !ARRAY_PUSH(section->job_sections, job_section)))
            codec->out_of_memory = true;
    }
    codec->memory = memory;
}

struct source *piece_read_source(struct codec *codec, const char *path,
                                 const struct piece_needs *needs)
{
    struct source *source = source_new(path, NULL, codec_unsigned(codec, 0), NULL);
    if (!source) {
        codec->out_of_memory = true;
        return NULL;
    }
    codec->memory = &source->memory;
    const char *suffix = codec_text(codec, NULL);
    if (*suffix && !(source->name = arena_printf(codec->memory, "%s%s", path, suffix)))
        codec->out_of_memory = true;
    source->folder = codec_optional_text(codec, NULL);
    codec_problems(codec, &source->problems, path);
    for (size_t left = codec_count(codec, 0); left && codec_is_good(codec); left--) {
        struct file_section *section = arena_alloc(codec->memory, 1, sizeof *section);
        if (!section || !ARRAY_PUSH(source->sections, section)) {
            codec->out_of_memory = true;
            break;
        }
        section->source = source;
        code_section_head(codec, section);
        read_job_sections(codec, section, needs ? needs->jobs : NULL);
        code_jobless(codec, section, !needs || needs->jobless);
    }
    if (codec_is_good(codec))
        return source;
    source_free(source);
    return NULL;
}

static void code_record(struct codec *codec, struct accounting_record *record, int64_t *near)
{
    record->id = codec_text(codec, record->id);
    record->raw_id = codec_optional_text(codec, record->raw_id);
    record->hosts = codec_optional_text(codec, record->hosts);
    record->start = *near = code_time(codec, record->start, *near);
    record->end = code_time(codec, record->end, record->start);
    record->never_started = codec_unsigned(codec, record->never_started);
    for (size_t i = 0; i < ACCOUNTING_N_FACTS; i++)
        record->facts[i] = codec_optional_text(codec, record->facts[i]);
}

void piece_write_records(struct codec *codec, const struct ledger_entry *entries, size_t count,
                         struct problems *problems, const char *path)
{
    int64_t near = 0;
    codec_problems(codec, problems, path);
    codec_count(codec, count);
    for (size_t i = 0; i < count; i++) {
        struct accounting_record record = entries[i].record;
        code_record(codec, &record, &near);
    }
    codec_seal(codec);
}

void piece_read_records(struct codec *codec, struct ledger *ledger, const char *path, size_t file,
                        size_t first_row)
{
    int64_t near = 0;
    codec->memory = &ledger->memory;
    codec_problems(codec, &ledger->problems, path);
    for (size_t i = 0, count = codec_count(codec, 0); i < count && codec_is_good(codec); i++) {
        struct ledger_entry entry = {.file = file, .row = first_row + i};
        code_record(codec, &entry.record, &near);
        codec->out_of_memory |= !ARRAY_PUSH(ledger->entries, entry);
    }
}
