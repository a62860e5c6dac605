#include "reader/summaries/inputs.h"

#include <stdio.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/index/shelf.h"
#include "reader/index/visit.h"
#include "reader/runs/files.h"
#include "reader/summaries/entry.h"
#include "store/store.h"

struct coverage {
    int64_t covered;
    size_t n_samples; /* of the sections that end within the span, which can grow no more */
};

/* A section that lies within another is a copy. The step between two is covered unless it is a
 * gap, so it hardly matters how the samples are divided among files. */
static struct coverage cover(const struct inventory *inventory, const struct js_host_info *host)
{
    struct section_range sections = inventory_host(inventory, host->name);
    struct coverage coverage = {.covered = -1};
    int64_t reached = host->start, interval = host->interval ? host->interval : USUAL_INTERVAL;
    for (size_t i = 0; i < sections.count; i++) {
        const struct file_section *section = sections.items[i];
        int64_t first = section->first.wall, last = section->last.wall;
        int64_t set_back = instant_elapsed(section->first, section->last) - (last - first);
        if (set_back > NS_PER_SECOND && set_back < REC_MAX_TIME) {
            first -= set_back;
            last += set_back;
        }
        bool is_first = coverage.covered < 0;
        if (first > host->end || last < host->start || (!is_first && last <= reached))
            continue;
        if (first > reached && (is_first || spacing_is_gap(first - reached, interval)))
            reached = first;
        int64_t end = last < host->end ? last : host->end;
        coverage.covered += is_first + (end > reached ? end - reached : 0);
        coverage.n_samples += last < host->end ? section->n_samples : 0;
        reached = last;
    }
    return coverage;
}

int64_t span_covered(const struct inventory *inventory, const struct js_host_info *host)
{
    return cover(inventory, host).covered;
}

static uint64_t mix_span(uint64_t hash, const struct js_run *run, const struct span *span)
{
    struct coverage coverage = cover(run->inventory, &span->info);
    const uint64_t parts[] = {names_hash(span->info.name), (uint64_t)span->first.wall,
                              (uint64_t)span->last.wall,   (uint64_t)span->interval,
                              span->info.has_begin,        span->info.has_end,
                              (uint64_t)coverage.covered,  coverage.n_samples};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        hash = hash_mix(hash, parts[i]);
    for (size_t i = 0; i < span->facts.count; i++)
        hash = hash_mix(hash_mix(hash, names_hash(span->facts.items[i].name)),
                        names_hash(span->facts.items[i].value));
    return hash;
}

uint64_t run_samples_fingerprint(const struct js_run *run)
{
    uint64_t hash = 1;
    for (size_t i = 0; i < run->info.n_hosts; i++)
        hash = mix_span(hash, run, &run->spans[i]);
    return hash;
}

size_t run_count_losses(const struct js_run *run)
{
    size_t count = 0;
    for (size_t i = 0; i < run->problems.list.count; i++)
        count += run->problems.list.items[i].loses_data;
    return count;
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? text_equal(a, b) : a == b;
}

static bool same_booking(const struct accounting_record *a, const struct accounting_record *b)
{
    bool same = same_text(a->id, b->id) && a->start == b->start && a->end == b->end &&
                same_text(a->hosts, b->hosts);
    for (size_t i = 0; same && i < ACCOUNTING_N_FACTS; i++)
        same = same_text(a->facts[i], b->facts[i]);
    return same;
}

bool summary_has_other_rules(const struct js_run *run)
{
    return !run->stored->rules || run->stored->rules != shelf_rules(run->archive->shelf);
}

bool summary_has_other_accounting(const struct js_run *run)
{
    return !same_booking(&run->stored->booking, &run->booking);
}

bool run_has_current_summary(const struct js_run *run)
{
    const struct summary_entry *entry = run->stored;
    return entry && !run->info.running && !run->info.pruned && !summary_has_other_rules(run) &&
           !summary_has_other_accounting(run) && entry->n_losses == run_count_losses(run) &&
           entry->samples == run_samples_fingerprint(run);
}

/* Packing and shipping change only what follows the first dot of a file's name. */
static const char *stem_of(const char *key, char stem[static STORE_LONGEST_NAME])
{
    key += text_starts(key, "archive/") ? strlen("archive/") : 0;
    const char *name = basename(key);
    snprintf(stem, STORE_LONGEST_NAME, "%.*s", (int)(name - key + (int)strcspn(name, ".")), key);
    return stem;
}

bool stems_add(struct names *stems, const struct summary_entry *entry)
{
    char stem[STORE_LONGEST_NAME];
    for (const char **key = entry->files; *key; key++)
        if (names_add(stems, stem_of(*key, stem)) < 0)
            return false;
    return true;
}

bool stems_have(const struct names *stems, const struct js_archive *archive, const char *path)
{
    char stem[STORE_LONGEST_NAME];
    return names_find(stems, stem_of(visit_key(archive, path), stem)) >= 0;
}

bool summary_names_file(const struct summary_entry *entry, const struct js_archive *archive,
                        const char *path)
{
    char wanted[STORE_LONGEST_NAME], stem[STORE_LONGEST_NAME];
    stem_of(visit_key(archive, path), wanted);
    for (const char **key = entry->files; *key; key++)
        if (text_equal(stem_of(*key, stem), wanted))
            return true;
    return false;
}

/* Or else a copy of it is. */
static bool is_named(const struct js_run *run, const struct names *stems,
                     struct section_range sections, const struct file_section *section)
{
    for (size_t i = 0; i < sections.count; i++) {
        const struct file_section *other = sections.items[i];
        if ((other == section || (other->first.wall <= section->first.wall &&
                                  other->last.wall >= section->last.wall)) &&
            stems_have(stems, run->archive, other->source->path))
            return true;
    }
    return false;
}

bool summary_names_all_files(const struct js_run *run)
{
    struct names stems = {0};
    bool does = stems_add(&stems, run->stored);
    for (size_t i = 0; does && i < run->info.n_hosts; i++) {
        struct section_range sections = inventory_host(run->inventory, run->spans[i].info.name);
        for (size_t j = 0; does && j < sections.count; j++)
            does = !span_overlaps(&run->spans[i], sections.items[j]) ||
                   is_named(run, &stems, sections, sections.items[j]);
    }
    names_free(&stems);
    return does;
}
