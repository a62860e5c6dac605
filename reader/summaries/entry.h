/* One run's summary as a frame, in a day's file or in the index. See docs/formats.md. */
#ifndef READER_SUMMARIES_ENTRY_H
#define READER_SUMMARIES_ENTRY_H

#include "reader/runs/run.h"
#include "reader/summaries/maps.h"

struct summary_entry {
    struct js_run_info info;
    struct span *spans;
    struct accounting_record accounting; /* its id is NULL if there was none */
    const char **files;                  /* from the archive's root; it ends with NULL */
    int64_t made;
    uint64_t rules, samples; /* fingerprints */
    uint64_t n_samples, n_losses;
    bool records_pruning; /* whoever removes its samples would have recorded that */

    const uint8_t *frame; /* all of it, so that it is copied with what this version cannot read */
    size_t frame_size;
};

struct entries {
    ARRAY(const struct summary_entry *) list;
};

/* Appends a frame. It counts as made after `replaced`, whatever the clocks say. */
void entry_write(struct map_writer *out, const struct js_summary *summary, int64_t replaced);

/* The frame must be sound, and last as long as the entry. 0, -EBADMSG or -ENOMEM. */
int entry_read(const uint8_t *frame, size_t size, struct arena *memory,
               struct summary_entry *entry);

/* The id that the run also goes by, or else its own. */
static inline const char *entry_other_id(const struct summary_entry *entry)
{
    return entry->accounting.raw_id ? entry->accounting.raw_id : entry->info.job;
}

/* Whether it names the file, or what packing or shipping made of it. */
bool entry_names_file(const struct summary_entry *entry, const char *key);

/* Whether it is what the run's samples and accounting give now, if the rules are the same. */
bool entry_is_current(const struct summary_entry *entry, const struct run_record *run);

/* Whether two keys differ only in what packing and shipping change. */
bool keys_share_stem(const char *a, const char *b);

void put_accounting(struct map_writer *out, const char *name,
                    const struct accounting_record *record);
struct accounting_record get_accounting(struct unpack *in, struct fields map, const char *id);

/* ---- work.c: the member "work" of the figures ---- */

void work_write(struct map_writer *out, const struct js_summary *summary);
void work_read(struct unpack *in, struct fields map, struct js_summary *summary);

/* ---- figures.c ---- */

enum {
    SUMMARY_LARGEST_FIGURES = 16 << 20
};

/* Writes the members "figures" and "figures_size". */
void figures_write(struct map_writer *out, const struct js_summary *summary);

/* A summary with no history. */
int figures_open(struct js_run *run, const struct kept_summary *kept, struct js_summary **summary,
                 struct js_error *error);

/* The run's summary that can stand for its samples now, or NULL. For a running job it is the recent
 * one if that is asked for, or if there is no exact one. */
const struct kept_summary *run_usable_summary(const struct js_run *run, bool recent);

#endif
