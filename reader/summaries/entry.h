/* One run's stored summary: a frame in a day's file. See docs/formats.md. */
#ifndef READER_SUMMARIES_ENTRY_H
#define READER_SUMMARIES_ENTRY_H

#include "reader/runs/run.h"
#include "reader/summaries/maps.h"

struct summary_entry {
    struct js_run_info info;
    struct span *spans;
    int64_t *covered;                 /* for each span, as span_covered gave it */
    struct accounting_record booking; /* its id is NULL if there was none */
    const char **files;               /* from the archive's root; it ends with NULL */

    int64_t made;
    uint64_t rules, samples; /* fingerprints */
    uint64_t n_samples, n_losses;

    const uint8_t *frame; /* all of it, so that it is copied with what this version cannot read */
    size_t frame_size;
    msgpack_object_bin figures; /* in the frame */
    uint64_t figures_size;      /* once inflated */
};

/* Appends a frame. */
void entry_write(struct map_writer *out, const struct js_run *run,
                 const struct js_summary *summary);

/* The frame must be sound, and last as long as the entry. 0, -EBADMSG or -ENOMEM. */
int entry_read(const uint8_t *frame, size_t size, struct arena *memory,
               struct summary_entry *entry);

/* The id that the run also goes by, or else its own. */
static inline const char *entry_other_id(const struct summary_entry *entry)
{
    return entry->booking.raw_id ? entry->booking.raw_id : entry->info.job;
}

/* ---- figures.c ---- */

enum {
    SUMMARY_LARGEST_FIGURES = 16 << 20
};

/* Writes the members "figures" and "figures_size". */
void figures_write(struct map_writer *out, const struct js_summary *summary);

/* A summary with no hosts and no history, from run->stored. */
int figures_open(struct js_run *run, struct js_summary **summary, struct js_error *error);

#endif
