#include "reader/runs/task_id.h"

#include <stdlib.h>

#include "base/text.h"

enum {
    MOST_DIGITS = 15
};

/* -1 if there is no number there. */
static int64_t take_number(const char **text)
{
    size_t length = strspn(*text, "0123456789");
    if (!length || length > MOST_DIGITS)
        return -1;
    int64_t number = strtoll(*text, NULL, 10);
    *text += length;
    return number;
}

static bool take(const char **text, const char *prefix)
{
    bool starts = text_starts(*text, prefix);
    *text += starts ? strlen(prefix) : 0;
    return starts;
}

struct task_id task_id_parse(const char *job)
{
    int64_t array = take_number(&job);
    if (array > 0 && take(&job, "_["))
        return (struct task_id){array, -1, job};
    bool in_brackets = take(&job, "[");
    int64_t index = in_brackets || take(&job, "_") || take(&job, ".") ? take_number(&job) : -1;
    bool is_whole = in_brackets ? take(&job, "].") || text_equal(job, "]") : !*job;
    return array > 0 && index >= 0 && is_whole ? (struct task_id){array, index, NULL}
                                               : (struct task_id){0};
}

int64_t array_id_parse(const char *text)
{
    take(&text, "array:");
    int64_t array = take_number(&text);
    return array > 0 && (!*text || text_equal(text, "[]") || text_starts(text, "[].")) ? array : 0;
}

bool task_range_next(const char **range, struct index_range *part)
{
    part->first = take_number(range);
    part->last = take(range, "-") ? take_number(range) : part->first;
    part->step = take(range, ":") ? take_number(range) : 1;
    return part->first >= 0 && part->last >= part->first && part->step > 0 &&
           (take(range, ",") || **range == '%' || **range == ']');
}
