/* Lists of steps, ranks and programs, which keep those that matter when there are too many. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/names.h"
#include "base/text.h"
#include "reader/core/stamp.h"
#include "reader/metrics/work.h"

bool work_is_real_step(const char *step)
{
    return !text_equal(step, "all") && !text_equal(step, "other");
}

double *work_figure(struct js_work *work, size_t index)
{
    double *const figures[N_WORK_FIGURES] = {
        &work->cpu_seconds, &work->cpu_wait_seconds, &work->io_wait_seconds,
        &work->processes,   &work->threads,          &work->cpus,
        &work->memory_peak, &work->read_bytes,       &work->write_bytes,
        &work->read_calls,  &work->write_calls};
    return figures[index];
}

static uint32_t *place_of(struct work_list *list, enum work_kind kind, const char *step,
                          const char *name, const char *host)
{
    return lookup_place(&list->places, names_hash(step),
                        hash_mix(names_hash(name), kind == WORK_RANK ? names_hash(host) : 0));
}

/* Sorting and trimming empty the lookup, and it is filled when it is next needed. */
static bool fill_places(struct work_list *list, enum work_kind kind)
{
    for (size_t i = list->places.entries.count; i < list->all.count; i++) {
        const struct work_item *item = &list->all.items[i];
        uint32_t *place = place_of(list, kind, item->step,
                                   kind == WORK_PROGRAM ? item->program : item->rank, item->host);
        if (!place)
            return false;
        *place = (uint32_t)i + 1;
    }
    return true;
}

struct work_item *work_find(struct work_totals *totals, enum work_kind kind, const char *step,
                            const char *name, const char *host)
{
    struct work_list *list = &totals->lists[kind];
    char own_step[WORK_NAME_SIZE] = "", own_name[WORK_NAME_SIZE] = "";
    memcpy(own_step, step, strnlen(step, WORK_NAME_SIZE - 1));
    memcpy(own_name, name, strnlen(name, WORK_NAME_SIZE - 1));
    uint32_t *place =
        fill_places(list, kind) ? place_of(list, kind, own_step, own_name, host) : NULL;
    if (!place || *place)
        return place ? &list->all.items[*place - 1] : NULL;
    struct work_item item = {.host = host,
                             .program_seconds = -1,
                             .busy_threads = NAN,
                             .first_cpu = NAN,
                             .seen_seconds = NAN,
                             .system_seconds = NAN,
                             .shared_memory = NAN,
                             .cpus = NAN,
                             .held_seconds = NAN,
                             .oom_kills = NAN,
                             .nodes = NAN,
                             .largest_task = NAN};
    memcpy(item.step, own_step, WORK_NAME_SIZE);
    memcpy(kind == WORK_PROGRAM ? item.program : item.rank, own_name, WORK_NAME_SIZE);
    for (size_t i = 0; i < N_WORK_FIGURES; i++)
        *work_figure(&item.work, i) = NAN;
    if (!ARRAY_PUSH(list->all, item))
        return NULL;
    *place = (uint32_t)list->all.count;
    list->n_seen++;
    uint64_t number; /* Slurm's own steps have the highest numbers of 32 bits */
    if (kind == WORK_STEP && text_to_u64(step, &number) && number < INT32_MAX &&
        number >= totals->n_numbered)
        totals->n_numbered = number + 1;
    return &list->all.items[list->all.count - 1];
}

static int by_names(const void *left, const void *right)
{
    const struct work_item *a = left, *b = right;
    int order = strverscmp(a->step, b->step);
    order = order ? order : strverscmp(a->rank, b->rank);
    order = order ? order : strcmp(a->program, b->program);
    return order || !a->host || !b->host ? order : strverscmp(a->host, b->host);
}

static double known(double figure)
{
    return isnan(figure) ? -1 : figure;
}

static int by_start(const void *left, const void *right)
{
    const struct work_item *a = left, *b = right;
    int order = ORDER(work_is_real_step(b->step), work_is_real_step(a->step));
    order = order ? order : ORDER(a->start, b->start);
    order = order ? order : ORDER(text_is_digit(*a->step), text_is_digit(*b->step));
    return order ? order : by_names(a, b);
}

static int busiest_first(const void *left, const void *right)
{
    const struct work_item *a = left, *b = right;
    int order = ORDER(known(b->work.cpu_seconds), known(a->work.cpu_seconds));
    return order ? order : by_names(a, b);
}

static int by_place(const void *left, const void *right)
{
    const struct work_item *a = left, *b = right;
    int order = ORDER(a->place, b->place);
    order = order || !*a->step ? order : ORDER(b->end - b->start, a->end - a->start);
    return order ? order : busiest_first(a, b);
}

static int by_step_and_figure(const void *left, const void *right, void *figure)
{
    struct work_item *a = (struct work_item *)left, *b = (struct work_item *)right;
    size_t index = *(size_t *)figure;
    int order = strcmp(a->step, b->step);
    order = order
                ? order
                : ORDER(known(*work_figure(&a->work, index)), known(*work_figure(&b->work, index)));
    return order ? order : by_names(a, b);
}

/* A rank's place is how near it comes to an end of its step's range in any figure. */
static void place_ranks(struct work_item *ranks, size_t count)
{
    size_t figures[] = {offsetof(struct js_work, cpu_seconds) / sizeof(double),
                        offsetof(struct js_work, cpu_wait_seconds) / sizeof(double),
                        offsetof(struct js_work, io_wait_seconds) / sizeof(double),
                        offsetof(struct js_work, memory_peak) / sizeof(double)};
    for (size_t figure = 0; figure < COUNT_OF(figures); figure++) {
        qsort_r(ranks, count, sizeof *ranks, by_step_and_figure, &figures[figure]);
        for (size_t first = 0, end = 0, i = 0; i < count; i++) {
            for (first = i == end ? i : first;
                 end < count && text_equal(ranks[end].step, ranks[i].step);)
                end++;
            size_t from_end = i - first < end - 1 - i ? i - first : end - 1 - i;
            size_t place = !figure && i == (first + end) / 2 ? 1 : 1 + from_end;
            if (!figure || place < ranks[i].place)
                ranks[i].place = place;
        }
    }
}

void work_trim(struct work_totals *totals, enum work_kind kind, size_t most, int64_t now)
{
    struct work_list *list = &totals->lists[kind];
    struct work_item *items = list->all.items;
    if (list->all.count <= most)
        return;
    if (kind == WORK_RANK)
        place_ranks(items, list->all.count);
    size_t n_going_on = 0;
    for (struct work_item *item = items; item < items + list->all.count; item++) {
        if (kind != WORK_RANK)
            item->place =
                kind == WORK_STEP && (item->oom_kills > 0 || !text_is_digit(*item->step)) ? 1 : 2;
        if (now && item->end == now && !item->has_ended) {
            item->place = 0;
            n_going_on++;
        }
    }
    ARRAY_SORT(list->all, by_place);
    most = most > n_going_on ? most : n_going_on;
    for (size_t i = most; kind == WORK_STEP && i < list->all.count; i++)
        if (items[i].end - items[i].start > totals->longest_left_out)
            totals->longest_left_out = items[i].end - items[i].start;
    list->all.count = most;
    lookup_free(&list->places);
}

void work_sort(struct work_totals *totals)
{
    ARRAY_SORT(totals->lists[WORK_STEP].all, by_start);
    ARRAY_SORT(totals->lists[WORK_RANK].all, by_names);
    ARRAY_SORT(totals->lists[WORK_PROGRAM].all, busiest_first);
    for (size_t kind = 0; kind < N_WORK_KINDS; kind++)
        lookup_free(&totals->lists[kind].places);
}

void work_free(struct work_totals *totals)
{
    for (size_t kind = 0; kind < N_WORK_KINDS; kind++) {
        free(totals->lists[kind].all.items);
        lookup_free(&totals->lists[kind].places);
    }
    *totals = (struct work_totals){0};
}
