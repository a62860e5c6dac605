#include "daemon/jobs/marks.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

/* A mark for each CPU of the largest host fits; a disk that stays full cannot grow it further. */
enum {
    MOST_WAITING = 16384,
    MOST_NOTES = 4096,
    MOST_NOTES_OF_A_JOB = 64
};

bool marks_add(struct marks *marks, struct rec_mark mark, const bool *ready)
{
    if (marks->waiting.count >= MOST_WAITING ||
        !ARRAY_RESERVE(marks->waiting, marks->waiting.count + 1))
        return false;
    char *kind = malloc(strlen(mark.kind) + strlen(mark.subject) + strlen(mark.text) + 3);
    if (!kind)
        return false;
    char *subject = stpcpy(kind, mark.kind) + 1, *text = stpcpy(subject, mark.subject) + 1;
    stpcpy(text, mark.text);
    marks->waiting.items[marks->waiting.count++] =
        (struct waiting_mark){{kind, subject, text}, .ready = ready};
    return true;
}

void marks_note(struct marks *marks, const char *job, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    size_t notes = 0, own = 0;
    for (size_t i = 0; i < marks->waiting.count; i++) {
        const struct rec_mark *mark = &marks->waiting.items[i].mark;
        bool is_note = text_equal(mark->kind, REC_MARK_NOTE);
        notes += is_note;
        own += is_note && text_equal(mark->subject, job);
    }
    if (notes < MOST_NOTES && own < MOST_NOTES_OF_A_JOB)
        marks_add(marks, (struct rec_mark){REC_MARK_NOTE, job, text}, NULL);
}

void marks_cut(struct marks *marks, const char *job, const char *why)
{
    marks_add(marks, (struct rec_mark){REC_MARK_CUT, job, why}, NULL);
}

void marks_after_sample(struct marks *marks, bool recorded)
{
    size_t kept = 0;
    for (size_t i = 0; i < marks->waiting.count; i++) {
        struct waiting_mark waiting = marks->waiting.items[i];
        if (recorded ? waiting.is_taken : text_equal(waiting.mark.kind, REC_MARK_TEXT))
            free((char *)waiting.mark.kind);
        else
            marks->waiting.items[kept++] = waiting;
    }
    marks->waiting.count = kept;
}

void marks_free(struct marks *marks)
{
    for (size_t i = 0; i < marks->waiting.count; i++)
        free((char *)marks->waiting.items[i].mark.kind);
    free(marks->waiting.items);
    *marks = (struct marks){0};
}
