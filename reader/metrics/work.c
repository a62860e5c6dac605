/* Adds up a host's steps, ranks and programs. Their rows come and go, and count from their own
 * start, so they are read as they are stored and not as tables. */
#include "reader/metrics/work.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/metrics/totals_codec.h"

static const size_t most_kept[N_WORK_KINDS] = {512, 2048, 32};

/* The first are those of the work_kinds. */
enum {
    TYPE_STEP_PROGRAM = N_WORK_KINDS,
    TYPE_OOM_KILL,
    N_TYPES
};

static const char *const types[N_TYPES] = {"step", "rank", "procs", "step_program", "oom_kill"};

/* The first are in the order of a js_work. */
enum key {
    KEY_CPU_TIME,
    KEY_THREAD_CPUS = 5,
    KEY_RESIDENT,
    KEY_USER = N_WORK_FIGURES,
    KEY_SYSTEM,
    KEY_USED_MAX,
    KEY_SHMEM,
    KEY_CPUS,
    KEY_BUSY_THREADS,
    KEY_FIRST_CPU,
    KEY_OOM_KILLS,
    KEY_AGE,
    KEY_ENDED,
    KEY_UNSEEN,
    KEY_AGO,
    N_KEYS
};

static const char *const key_names[N_KEYS] = {
    "cpu_time",  "cpu_wait",   "io_wait",     "processes",  "threads",      "thread_cpus",
    "resident",  "read_chars", "write_chars", "read_calls", "write_calls",  "user",
    "system",    "used_max",   "shmem",       "cpus",       "busy_threads", "first_cpu",
    "oom_kills", "age",        "ended",       "unseen",     "ago"};

bool work_has_type(const char *type)
{
    for (size_t i = 0; i < N_TYPES; i++)
        if (i != WORK_PROGRAM && text_equal(type, types[i]))
            return true;
    return false;
}

/* The job's part of one type in a chunk. */
struct work_block {
    const struct block *block;
    int keys[N_KEYS];      /* among the block's, or -1 */
    double scales[N_KEYS]; /* to seconds, for times */
    ARRAY(size_t) devices;
};

static bool open_block(struct work_block *own, const struct chunk *chunk, const char *type,
                       const struct owner *owner)
{
    const struct block *block = NULL;
    for (size_t i = 0; i < chunk->blocks.count; i++)
        if (chunk->blocks.items[i].scope == SCOPE_JOB &&
            text_equal(chunk->blocks.items[i].type->name, type))
            block = &chunk->blocks.items[i];
    own->block = block;
    own->devices.count = 0;
    for (size_t i = 0; block && i < block->n_devices; i++)
        if (owner_has(owner, SCOPE_JOB, block->devices[i].name, block->devices[i].tag) &&
            block->devices[i].name[strlen(owner->job)] && !ARRAY_PUSH(own->devices, i))
            return false;
    for (size_t key = 0; own->devices.count && key < N_KEYS; key++) {
        own->keys[key] = -1;
        for (size_t i = 0; own->keys[key] < 0 && i < block->type->n_keys; i++) {
            const struct rec_key *stored = &block->type->keys[i];
            if (!text_equal(stored->name, key_names[key]))
                continue;
            own->keys[key] = (int)i;
            own->scales[key] = (double)stored->scale / (text_equal(stored->unit, "us") ? 1e6 : 1);
        }
    }
    return true;
}

static void read_values(const struct work_block *own, size_t device, size_t row, double *values)
{
    for (size_t key = 0; key < N_KEYS; key++) {
        size_t cell = device * own->block->type->n_keys + (size_t)own->keys[key];
        values[key] = own->keys[key] >= 0 && block_presence(own->block, cell, row)
                          ? (double)block_value(own->block, cell, row) * own->scales[key]
                          : NAN;
    }
}

static int64_t time_before(int64_t time, double seconds)
{
    return seconds < (double)time / 1e9 ? time - llround(seconds * 1e6) * 1000 : time;
}

static bool same_figure(double a, double b)
{
    return a == b || (isnan(a) && isnan(b));
}

/* Threads start unpinned and few, so the layout that counts is the one in which most of the work
 * was done. This is the majority vote of Boyer and Moore. */
static void vote_on_layout(struct work_item *item, const double *values, double seconds)
{
    if (isnan(values[KEY_THREAD_CPUS]))
        return;
    bool is_same = item->work.cpus == values[KEY_THREAD_CPUS] &&
                   same_figure(item->busy_threads, values[KEY_BUSY_THREADS]) &&
                   same_figure(item->first_cpu, values[KEY_FIRST_CPU]);
    item->lead += is_same ? seconds : -seconds;
    if (item->lead > 0)
        return;
    item->lead = -item->lead;
    item->work.cpus = values[KEY_THREAD_CPUS];
    item->busy_threads = values[KEY_BUSY_THREADS];
    item->first_cpu = values[KEY_FIRST_CPU];
}

static void take_values(struct work_item *item, enum work_kind kind, double *values, int64_t time)
{
    if (kind == WORK_STEP) {
        values[KEY_CPU_TIME] = values[KEY_USER] + values[KEY_SYSTEM];
        values[KEY_RESIDENT] = values[KEY_USED_MAX];
    }
    if (!item->start)
        item->start = time_before(time, values[KEY_AGE]);
    item->has_ended = !isnan(values[KEY_ENDED]);
    item->end = time_before(time, values[KEY_ENDED]);
    item->end = item->end > item->start ? item->end : item->start;
    item->seen_seconds =
        fmax(0, (double)(item->end - item->start) / 1e9 - fmax(values[KEY_UNSEEN], 0));
    double rise = fmax(0, values[KEY_CPU_TIME] - item->last_cpu);
    if (!isnan(values[KEY_CPU_TIME])) {
        item->last_cpu = values[KEY_CPU_TIME];
        /* A program's falls when the sampler starts again, or loses sight of it. */
        item->work.cpu_seconds = kind == WORK_PROGRAM
                                     ? fmax(item->work.cpu_seconds, 0) + rise
                                     : fmax(item->work.cpu_seconds, item->last_cpu);
    }
    for (size_t i = KEY_CPU_TIME + 1; i < N_WORK_FIGURES; i++)
        if (i != KEY_THREAD_CPUS)
            *work_figure(&item->work, i) = fmax(*work_figure(&item->work, i), values[i]);
    vote_on_layout(item, values, rise);
    double *cpus = kind == WORK_PROGRAM ? &item->work.cpus : &item->cpus;
    *cpus = fmax(*cpus, values[KEY_CPUS]);
    item->oom_kills = fmax(item->oom_kills, values[KEY_OOM_KILLS]);
    item->system_seconds = fmax(item->system_seconds, values[KEY_SYSTEM]);
    item->shared_memory = fmax(item->shared_memory, values[KEY_SHMEM]);
}

struct following {
    struct work_totals *totals;
    const struct timeline *timeline;
    const struct applications *applications;
    struct work_block blocks[N_TYPES];
};

/* Copies a device's name up to the next slash, and gives what follows that. */
static const char *take_part(const char *name, char *part)
{
    size_t length = strcspn(name, "/");
    *(char *)mempcpy(part, name, length < WORK_NAME_SIZE ? length : WORK_NAME_SIZE - 1) = '\0';
    return name + length + (name[length] == '/');
}

/* A step, or one of its ranks. */
static struct work_item *find_item(const struct following *following, const char *step,
                                   const char *rank)
{
    const char *host = following->timeline->span->info.name;
    struct work_item *item =
        work_find(following->totals, *rank ? WORK_RANK : WORK_STEP, step, rank, host);
    if (!item || !*rank || item->n_ranks)
        return item;
    struct work_item *of = work_find(following->totals, WORK_STEP, step, "", host);
    if (!of)
        return NULL;
    of->n_ranks += item->n_ranks = 1;
    return item;
}

static bool take_program(const struct following *following, const char *name, double *values,
                         int64_t time)
{
    struct work_item *item =
        work_find(following->totals, WORK_PROGRAM, "", name, following->timeline->span->info.name);
    if (item)
        take_values(item, WORK_PROGRAM, values, time);
    return item;
}

/* `name` follows the job's id: it is a program's, or STEP[/RANK[/PROGRAM]]. */
static bool take_row(const struct following *following, size_t type, const char *name,
                     double *values, int64_t time)
{
    const struct span *span = following->timeline->span;
    if (type == WORK_PROGRAM)
        return take_program(following, name, values, time);
    struct work_kill of = {time_before(time, values[KEY_AGO]), .host = span->info.name,
                           .resident = values[KEY_RESIDENT]};
    const char *program = take_part(take_part(name, of.step), of.rank);
    snprintf(of.program, sizeof of.program, "%s", type < N_WORK_KINDS ? "" : program);
    struct work_kill *first = &following->totals->first_kill;
    if (type == TYPE_OOM_KILL && (!first->time || of.time < first->time))
        *first = of;
    if (type == TYPE_OOM_KILL || !*of.step || (type == WORK_RANK && !*of.rank))
        return true;
    struct work_item *item = find_item(following, of.step, type == WORK_STEP ? "" : of.rank);
    if (!item)
        return false;
    if (type != TYPE_STEP_PROGRAM) {
        take_values(item, (enum work_kind)type, values, time);
        return true;
    }
    if (values[KEY_CPU_TIME] > item->program_seconds &&
        (text_equal(item->program, of.program) ||
         !program_is_launcher(following->applications, program))) {
        memcpy(item->program, of.program, WORK_NAME_SIZE);
        item->program_seconds = values[KEY_CPU_TIME];
    }
    return !span->step || *of.rank || take_program(following, program, values, time);
}

static bool follow_row(const struct following *following, size_t index)
{
    const struct timeline *timeline = following->timeline;
    int64_t time = timeline->times.items[index];
    size_t row = timeline->samples.items[index]->row, n_skipped = strlen(timeline->owner.job) + 1;
    for (size_t type = 0; type < N_TYPES; type++) {
        const struct work_block *own = &following->blocks[type];
        for (size_t i = 0; i < own->devices.count && any_row_set(own->block->read, row, 1); i++) {
            const struct block_device *device = &own->block->devices[own->devices.items[i]];
            if (!any_row_set(device->listed, row, 1))
                continue;
            double values[N_KEYS];
            read_values(own, own->devices.items[i], row, values);
            if (!take_row(following, type, device->name + n_skipped, values, time))
                return false;
        }
    }
    for (enum work_kind kind = 0; kind < N_WORK_KINDS; kind++)
        if (following->totals->lists[kind].all.count > 2 * most_kept[kind])
            work_trim(following->totals, kind, most_kept[kind], time);
    return true;
}

bool work_follow(struct work_totals *totals, const struct timeline *timeline, size_t first,
                 size_t end, const struct applications *applications)
{
    struct following following = {totals, timeline, .applications = applications};
    const struct kept_sample *const *samples = timeline->samples.items;
    bool good = true;
    for (size_t row = first; good && row < end; row++) {
        if (row == first || samples[row]->chunk != samples[row - 1]->chunk)
            for (size_t type = 0; good && type < N_TYPES; type++)
                good = open_block(&following.blocks[type], samples[row]->chunk, types[type],
                                  &timeline->owner);
        good = good && follow_row(&following, row);
    }
    for (size_t type = 0; type < N_TYPES; type++)
        free(following.blocks[type].devices.items);
    return good;
}

static void code_name(struct codec *codec, char *name)
{
    const char *coded = codec_text(codec, name);
    if (codec->reading)
        snprintf(name, WORK_NAME_SIZE, "%s", coded);
}

static void code_item(struct codec *codec, struct work_item *item)
{
    code_name(codec, item->step);
    code_name(codec, item->rank);
    code_name(codec, item->program);
    item->start = codec_signed(codec, item->start);
    item->end = codec_time(codec, item->end, item->start);
    item->has_ended = codec_unsigned(codec, item->has_ended);
    item->n_ranks = codec_unsigned(codec, item->n_ranks);
    for (size_t i = 0; i < N_WORK_FIGURES; i++)
        *work_figure(&item->work, i) = codec_double(codec, *work_figure(&item->work, i));
    double *figures[] = {&item->first_cpu,
                         &item->cpus,
                         &item->oom_kills,
                         &item->last_cpu,
                         &item->program_seconds,
                         &item->held_seconds,
                         &item->nodes,
                         &item->largest_task,
                         &item->busy_threads,
                         &item->seen_seconds,
                         &item->system_seconds,
                         &item->shared_memory,
                         &item->lead};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        *figures[i] = codec_double(codec, *figures[i]);
}

void codec_work(struct codec *codec, struct work_totals *totals, const char *host)
{
    totals->n_numbered = codec_unsigned(codec, totals->n_numbered);
    totals->longest_left_out = codec_signed(codec, totals->longest_left_out);
    struct work_kill *kill = &totals->first_kill;
    if ((kill->time = codec_signed(codec, kill->time))) {
        code_name(codec, kill->step);
        code_name(codec, kill->rank);
        code_name(codec, kill->program);
        kill->host = host;
        kill->resident = codec_double(codec, kill->resident);
    }
    for (struct work_list *list = totals->lists; list < totals->lists + N_WORK_KINDS; list++) {
        list->n_seen = codec_unsigned(codec, list->n_seen);
        for (size_t i = 0, count = CODE_ARRAY(codec, list->all); i < count; i++) {
            code_item(codec, &list->all.items[i]);
            list->all.items[i].host = host;
        }
    }
}
