#include "reader/index/coder.h"

#include "base/text.h"

enum {
    NO_TEXT,
    NEW_TEXT,
    FIRST_WORD
};

void *list_grow(struct arena *memory, void *items, size_t count, size_t *capacity, size_t size)
{
    void *more = count < *capacity ? NULL : arena_alloc(memory, 2 * count + 1, size);
    if (!more)
        return items;
    *capacity = 2 * count + 1;
    return count ? memcpy(more, items, count * size) : more;
}

void coder_start(struct coder *coder, const struct js_archive *archive, const void *data,
                 size_t size, struct arena *memory)
{
    static const char *const common[] = {"",     "user",    "uid",      "account", "partition",
                                         "name", "program", "cpus",     "cluster", "exit_code",
                                         "0:0",  "1",       "COMPLETED"};
    coder->codec = data ? codec_read(data, size, NULL) : (struct codec){0};
    coder->archive = archive;
    coder->memory = memory;
    coder->near = (struct instant){0};
    coder->n_words = COUNT_OF(common);
    memcpy(coder->words, common, sizeof common);
}

void *code_count(struct coder *coder, const void *items, size_t *count, size_t size)
{
    size_t stored = codec_count(&coder->codec, *count);
    if (!coder->codec.reading)
        return (void *)items;
    void *room = stored ? arena_alloc(coder->memory, stored, size) : NULL;
    coder->codec.out_of_memory |= stored && !room;
    *count = room ? stored : 0;
    return room;
}

void code_optional_text(struct coder *coder, const char **text)
{
    struct codec *codec = &coder->codec;
    uint64_t word = *text ? NEW_TEXT : NO_TEXT;
    const char *own = codec->reading ? NULL : *text;
    for (size_t i = coder->n_words; own && word == NEW_TEXT && i-- > 0;) {
        const char *known = coder->words[i];
        if (known == own || (*known == *own && text_equal(known, own)))
            word = FIRST_WORD + i;
    }
    CODE_NUMBER(coder, word);
    codec->damaged |= word >= FIRST_WORD + coder->n_words;
    const char *found = word == NEW_TEXT                    ? codec_text(codec, *text)
                        : word == NO_TEXT || codec->damaged ? NULL
                                                            : coder->words[word - FIRST_WORD];
    if (word == NEW_TEXT && coder->n_words < CODER_WORDS)
        coder->words[coder->n_words++] = found;
    if (codec->reading)
        *text = found;
}

void code_text(struct coder *coder, const char **text)
{
    code_optional_text(coder, text);
    coder->codec.damaged |= !*text;
    *text = *text ? *text : "";
}

void code_bytes(struct coder *coder, const uint8_t **data, size_t *size)
{
    *data = codec_bytes(&coder->codec, *data, size);
}

void code_flags(struct coder *coder, bool *const *flags)
{
    uint64_t bits = 0;
    for (size_t i = 0; flags[i]; i++)
        bits |= (uint64_t)*flags[i] << i;
    CODE_NUMBER(coder, bits);
    for (size_t i = 0; flags[i]; i++)
        *flags[i] = bits >> i & 1;
}

/* Most times are whole seconds from the one before, or none. */
void code_time(struct coder *coder, int64_t *time)
{
    int64_t step = (int64_t)((uint64_t)*time - (uint64_t)coder->near.wall);
    uint64_t form = !*time ? 0 : !step ? 1 : step % NS_PER_SECOND ? 2 : 3;
    CODE_NUMBER(coder, form);
    int64_t unit = form == 3 ? NS_PER_SECOND : 1;
    step = form < 2 ? 0 : codec_signed(&coder->codec, step / unit);
    *time = form ? (int64_t)((uint64_t)coder->near.wall + (uint64_t)step * (uint64_t)unit) : 0;
    if (coder->codec.reading && (*time < -REC_MAX_TIME || *time > 2 * REC_MAX_TIME)) {
        coder->codec.damaged = true;
        *time = 0;
    }
    coder->near.wall = *time ? *time : coder->near.wall;
}

void code_period(struct coder *coder, struct period *period)
{
    CODE_SIGNED(coder, period->since);
    period->until = codec_time(&coder->codec, period->until, period->since);
}

void code_instant(struct coder *coder, struct instant *at)
{
    struct instant *near = &coder->near;
    code_time(coder, &at->wall);
    near->boot = at->boot = codec_unsigned(&coder->codec, at->boot ^ near->boot) ^ near->boot;
    near->booted = at->booted = codec_time(&coder->codec, at->booted, near->booted);
    at->monotonic =
        codec_time(&coder->codec, at->monotonic,
                   at->booted ? (int64_t)((uint64_t)at->wall - (uint64_t)at->booted) : 0);
    if (coder->codec.reading && !instant_is_in_range(*at)) {
        coder->codec.damaged = true;
        *at = (struct instant){0};
    }
}

void code_facts(struct coder *coder, struct rec_facts *facts)
{
    CODE_COUNT(coder, facts->items, facts->count);
    for (size_t i = 0; i < facts->count; i++) {
        code_text(coder, &((struct rec_fact *)facts->items)[i].name);
        code_text(coder, &((struct rec_fact *)facts->items)[i].value);
    }
}

void code_section_id(struct coder *coder, struct section_id *id)
{
    CODE_NUMBER(coder, id->file);
    CODE_NUMBER(coder, id->member);
    CODE_NUMBER(coder, id->number);
}

void code_record(struct coder *coder, struct accounting_record *record)
{
    code_optional_text(coder, &record->id);
    if (!record->id)
        return;
    code_optional_text(coder, &record->raw_id);
    code_optional_text(coder, &record->hosts);
    code_time(coder, &record->start);
    code_time(coder, &record->end);
    CODE_NUMBER(coder, record->never_started);
    uint64_t known = 0;
    for (size_t i = 0; i < ACCOUNTING_N_FACTS; i++)
        known |= (uint64_t)(record->facts[i] != NULL) << i;
    CODE_NUMBER(coder, known);
    for (size_t i = 0; i < ACCOUNTING_N_FACTS; i++)
        if (known >> i & 1)
            code_text(coder, &record->facts[i]);
}

void code_problems(struct coder *coder, const struct js_problem **problems, size_t *count)
{
    CODE_COUNT(coder, *problems, *count);
    for (size_t i = 0; i < *count; i++) {
        struct js_problem one = (*problems)[i];
        const char *key = one.file ? archive_key(coder->archive, one.file) : NULL;
        bool is_inside = key != one.file;
        code_flags(coder, (bool *[]){&is_inside, &one.loses_data, NULL});
        CODE_NUMBER(coder, one.kind);
        code_text(coder, &key);
        code_text(coder, &one.place);
        code_text(coder, &one.cause);
        if (!coder->codec.reading)
            continue;
        one.file = is_inside ? archive_path(coder->archive, key, coder->memory) : key;
        coder->codec.out_of_memory |= !one.file;
        coder->codec.damaged |= !js_problem_kind_name(one.kind);
        ((struct js_problem *)*problems)[i] = one;
    }
}
