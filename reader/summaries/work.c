/* The steps, ranks and programs of a stored summary. What accounting says of steps is joined to
 * them on reading. Each is an array and not a map, since every job has some. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "reader/metrics/summary.h"
#include "reader/summaries/entry.h"

static const char *const members[N_WORK_KINDS] = {"steps", "ranks", "programs"};
static const size_t most_stored[N_WORK_KINDS] = {100, 64, 8};

enum {
    N_NUMBERS = 8 + N_WORK_FIGURES
};

static void write_item(struct map_writer *out, struct work_item item, int64_t start)
{
    put_array(out, NULL, 4 + N_NUMBERS);
    put_named_text(out, NULL, item.step);
    put_named_text(out, NULL, item.rank);
    put_named_text(out, NULL, item.program);
    put_named_text(out, NULL, item.host);
    double numbers[N_NUMBERS] = {(double)(item.start - start),
                                 (double)(item.end - item.start),
                                 item.has_ended,
                                 (double)item.n_hosts,
                                 (double)item.n_ranks,
                                 item.cpus,
                                 item.held_seconds,
                                 item.oom_kills};
    for (size_t i = 0; i < N_WORK_FIGURES; i++)
        numbers[N_NUMBERS - N_WORK_FIGURES + i] = *work_figure(&item.work, i);
    for (size_t i = 0; i < N_NUMBERS; i++)
        if (numbers[i] >= 0 && numbers[i] < 0x1p63 && numbers[i] == floor(numbers[i]))
            put_count(out, NULL, (uint64_t)numbers[i]);
        else
            put_number(out, NULL, numbers[i]);
}

void work_write(struct map_writer *out, const struct js_summary *summary)
{
    const struct work_totals *all = &summary->work.totals;
    struct work_totals kept = {0};
    for (enum work_kind kind = 0; kind < N_WORK_KINDS; kind++) {
        for (size_t i = 0; i < all->lists[kind].all.count; i++)
            if (all->lists[kind].all.items[i].n_hosts &&
                !ARRAY_PUSH(kept.lists[kind].all, all->lists[kind].all.items[i]))
                out->failure = -ENOMEM;
        work_trim(&kept, kind, most_stored[kind], 0);
    }
    put_map(out, "work", N_WORK_KINDS + 2);
    put_count(out, "numbered_steps", all->n_numbered);
    put_count(out, "all_ranks", all->lists[WORK_RANK].n_seen);
    for (enum work_kind kind = 0; kind < N_WORK_KINDS; kind++) {
        put_array(out, members[kind], kept.lists[kind].all.count);
        for (size_t i = 0; i < kept.lists[kind].all.count; i++)
            write_item(out, kept.lists[kind].all.items[i], summary->run->info.start);
    }
    work_free(&kept);
}

static int64_t take_whole(struct unpack *in, struct fields *items, double least)
{
    double number = take_number(in, items);
    bool is_sound = number >= least && number <= (double)REC_MAX_TIME / 2;
    unpack_require(in, is_sound);
    return is_sound ? (int64_t)number : 0;
}

static struct work_item read_item(struct unpack *in, struct fields items, int64_t start)
{
    struct work_item item = {.first_cpu = NAN, .nodes = NAN, .largest_task = NAN};
    char *names[] = {item.step, item.rank, item.program};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        snprintf(names[i], WORK_NAME_SIZE, "%s", unpack_text(in, &items, REC_MAX_NAME));
    item.host = unpack_text(in, &items, REC_MAX_NAME);
    item.start = start + take_whole(in, &items, -(double)start);
    item.end = item.start + take_whole(in, &items, 0);
    item.has_ended = take_whole(in, &items, 0);
    item.n_hosts = (size_t)take_whole(in, &items, 0);
    item.n_ranks = (size_t)take_whole(in, &items, 0);
    item.cpus = take_number(in, &items);
    item.held_seconds = take_number(in, &items);
    item.oom_kills = take_number(in, &items);
    for (size_t i = 0; i < N_WORK_FIGURES; i++)
        *work_figure(&item.work, i) = take_number(in, &items);
    return item;
}

void work_read(struct unpack *in, struct fields map, struct js_summary *summary)
{
    struct work_totals *totals = &summary->work.totals;
    totals->n_numbered = get_count(in, map, "numbered_steps");
    totals->lists[WORK_RANK].n_seen = get_count(in, map, "all_ranks");
    for (enum work_kind kind = 0; kind < N_WORK_KINDS; kind++)
        for (struct fields all = get_array(in, map, members[kind]); all.left && !in->failure;) {
            struct work_item item =
                read_item(in, unpack_array(in, &all, UINT16_MAX), summary->run->info.start);
            if (!ARRAY_PUSH(totals->lists[kind].all, item))
                in->failure = -ENOMEM;
        }
    if (!in->failure && !work_conclude(summary))
        in->failure = -ENOMEM;
}
