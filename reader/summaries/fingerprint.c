#include "reader/summaries/fingerprint.h"

#include <stdlib.h>

#include "reader/core/applications.h"
#include "reader/core/stamp.h"
#include "record/schema_files.h"

static const char *const groups[] = {"types", "tacc", "metrics", "rules"};

/* The built-in schemas are hashed only when a summary is met. */
struct rules_fingerprint {
    uint64_t site_entries;
    _Atomic uint64_t whole;
};

static uint64_t mix_text(uint64_t hash, const char *text)
{
    return hash_mix(hash, names_hash(text));
}

static int mix_entry(void *context, const struct ini_entry *entry, struct js_error *error)
{
    (void)error;
    uint64_t *hash = context;
    if (!catalog_matches("about label caveat device minor resources", entry->name))
        *hash = mix_text(mix_text(mix_text(*hash + 1, entry->section), entry->name), entry->value);
    return 0;
}

int rules_fingerprint_new(const char *config_dir, struct rules_fingerprint **fingerprint,
                          struct js_error *error)
{
    struct rules_fingerprint *made = *fingerprint = calloc(1, sizeof *made);
    if (!made)
        return error_no_memory(error);
    int result = 0;
    for (size_t i = 0; !result && i < COUNT_OF(groups); i++)
        result =
            schema_site_files_read(groups[i], config_dir, mix_entry, &made->site_entries, error);
    return result;
}

uint64_t rules_fingerprint(const struct js_archive *archive)
{
    struct rules_fingerprint *own = archive->fingerprint;
    uint64_t hash = hash_mix(hash_mix(ARITHMETIC_DIGEST, own->site_entries),
                             archive->applications->launchers_hash);
    for (size_t i = 0; !own->whole && i < COUNT_OF(groups); i++) {
        struct js_error error;
        if (schema_files_read(groups[i], NULL, mix_entry, &hash, &error) < 0)
            return 0;
        if (i + 1 == COUNT_OF(groups))
            own->whole = hash | 1;
    }
    return own->whole;
}

bool rules_are_current(const struct js_archive *archive, uint64_t fingerprint)
{
    return fingerprint && fingerprint == rules_fingerprint(archive);
}

uint64_t samples_fingerprint(const struct run_record *run)
{
    uint64_t hash = 1;
    for (size_t n = 0; n < run->info.n_hosts; n++) {
        const struct span *span = &run->spans[n];
        const uint64_t parts[] = {names_hash(span->info.name), (uint64_t)span->first.wall,
                                  (uint64_t)span->last.wall,   (uint64_t)span->interval,
                                  span->info.has_begin,        span->info.has_end,
                                  (uint64_t)span->covered,     span->n_closed_samples};
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            hash = hash_mix(hash, parts[i]);
        for (size_t i = 0; i < span->facts.count; i++)
            hash = mix_text(mix_text(hash, span->facts.items[i].name), span->facts.items[i].value);
    }
    return hash;
}
