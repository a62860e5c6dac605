/* A list of problems found in files. A zeroed one is empty. */
#ifndef READER_CORE_PROBLEMS_H
#define READER_CORE_PROBLEMS_H

#include "base/arena.h"
#include "base/array.h"
#include "jobstats.h"

struct problems {
    ARRAY(struct js_problem) list;
    struct arena text;
    bool out_of_memory; /* sticky: a lost warning must fail the read */
};

/* These copy the text. */
void problems_add(struct problems *problems, enum js_problem_kind kind, const char *file,
                  const char *place, const char *format, ...) __attribute__((format(printf, 5, 6)));
void problems_add_all(struct problems *problems, const struct js_problem *more, size_t count);
void problems_append(struct problems *problems, const struct problems *more);

const struct js_problem *problems_get(const struct problems *problems, size_t index);
bool problems_lose_data(const struct problems *problems);
/* With their text. NULL if memory ran out. */
const struct js_problem *problems_copy(const struct js_problem *problems, size_t count,
                                       struct arena *memory);
void problems_free(struct problems *problems);

#endif
