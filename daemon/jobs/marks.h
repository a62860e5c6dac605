/* Marks that wait for a sample. A zeroed list is empty. */
#ifndef DAEMON_JOBS_MARKS_H
#define DAEMON_JOBS_MARKS_H

#include "base/array.h"
#include "record/record.h"

struct waiting_mark {
    struct rec_mark mark;
    const bool *ready; /* it waits for a sample in which this is true; NULL for any */
    bool is_taken;     /* by the sample at hand */
};

struct marks {
    ARRAY(struct waiting_mark) waiting;
};

/* Copies the mark. False if there is no room. */
bool marks_add(struct marks *marks, struct rec_mark mark, const bool *ready);
void marks_note(struct marks *marks, const char *job, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Says why a job that is no longer open has no end mark. */
void marks_cut(struct marks *marks, const char *job, const char *why);

static inline bool mark_is_ready(const struct waiting_mark *waiting)
{
    return !waiting->ready || *waiting->ready;
}

/* After a sample. If it was lost, so are the marks that speak of its moment. */
void marks_after_sample(struct marks *marks, bool recorded);
void marks_free(struct marks *marks);

#endif
