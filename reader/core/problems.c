#include "reader/core/problems.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const char *js_problem_kind_name(enum js_problem_kind kind)
{
    static const char *const names[] = {
        [JS_PROBLEM_DAMAGED] = "damaged",
        [JS_PROBLEM_CUT_SHORT] = "cut_short",
        [JS_PROBLEM_UNREADABLE] = "unreadable",
        [JS_PROBLEM_FOREIGN] = "foreign",
        [JS_PROBLEM_STRAY] = "stray",
        [JS_PROBLEM_GAP] = "gap",
        [JS_PROBLEM_ODD] = "odd",
    };
    return (size_t)kind < COUNT_OF(names) ? names[kind] : NULL;
}

static void add_copy(struct problems *problems, struct js_problem problem)
{
    problem.file = arena_strdup(&problems->text, problem.file);
    problem.place = arena_strdup(&problems->text, problem.place);
    problem.cause = arena_strdup(&problems->text, problem.cause);
    if (!problem.file || !problem.place || !problem.cause || !ARRAY_PUSH(problems->list, problem))
        problems->out_of_memory = true;
}

void problems_add(struct problems *problems, enum js_problem_kind kind, const char *file,
                  const char *place, const char *format, ...)
{
    char cause[600];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    add_copy(problems,
             (struct js_problem){kind, kind <= JS_PROBLEM_UNREADABLE, file, place, cause});
}

void problems_add_all(struct problems *problems, const struct js_problem *more, size_t count)
{
    for (size_t i = 0; i < count; i++)
        add_copy(problems, more[i]);
}

void problems_append(struct problems *problems, const struct problems *more)
{
    problems->out_of_memory |= more->out_of_memory;
    problems_add_all(problems, more->list.items, more->list.count);
}

const struct js_problem *problems_get(const struct problems *problems, size_t index)
{
    return index < problems->list.count ? &problems->list.items[index] : NULL;
}

bool problems_lose_data(const struct problems *problems)
{
    for (size_t i = 0; i < problems->list.count; i++)
        if (problems->list.items[i].loses_data)
            return true;
    return false;
}

void problems_free(struct problems *problems)
{
    free(problems->list.items);
    arena_free(&problems->text);
    *problems = (struct problems){0};
}

const struct js_problem *problems_copy(const struct js_problem *problems, size_t count,
                                       struct arena *memory)
{
    struct js_problem *copies = arena_alloc(memory, count + 1, sizeof *copies);
    for (size_t i = 0; copies && i < count; i++) {
        struct js_problem *one = &copies[i];
        *one = problems[i];
        if (!(one->file = arena_strdup(memory, one->file)) ||
            !(one->place = arena_strdup(memory, one->place)) ||
            !(one->cause = arena_strdup(memory, one->cause)))
            return NULL;
    }
    return copies;
}
