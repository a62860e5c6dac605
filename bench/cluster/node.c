#include "bench/cluster/node.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "bench/cluster/hardware.h"
#include "bench/cluster/noise.h"

enum {
    MOST_TYPES = 32,
    FIRST_JOB = 1000,
    NAME_SIZE = 32
};

struct cell {
    const struct habit *habit;
    uint64_t value, mask;
};

struct part {
    struct rec_rows rows;
    ARRAY(const char *) devices;
    ARRAY(struct cell) cells;
    bool lacks_last_device;
};

struct node {
    const struct node_plan *plan;
    uint64_t *truths, random;
    size_t step, n_parts;
    double load;
    int64_t booted, in_use;
    struct part parts[MOST_TYPES];
    struct rec_rows *tables[MOST_TYPES];
    struct rec_header header;
    struct rec_job jobs[2];
    struct rec_mark marks[3];
    struct rec_sample sample;
    char name[NAME_SIZE], boot_id[NAME_SIZE], job_ids[2][NAME_SIZE];
    struct arena memory;
};

static bool add_device(struct node *node, struct part *part, const char *name)
{
    const struct rec_type *type = part->rows.type;
    if (!name || !ARRAY_PUSH(part->devices, name))
        return false;
    for (const struct rec_key *key = type->keys; key < type->keys + type->n_keys; key++) {
        struct cell cell = {hardware_habit(type->name, name, key->name), 0,
                            UINT64_MAX >> (64 - key->width)};
        double size = cell.habit->size;
        if (key->kind == REC_COUNTER) /* as after some days */
            size *= 2e5 * (1.5 + noise_wobble(&node->random));
        cell.value = (uint64_t)size & cell.mask;
        if (!ARRAY_PUSH(part->cells, cell))
            return false;
    }
    return true;
}

static bool fit(struct node *node, const struct fitting *fitting, const struct catalog *types)
{
    struct part *part = &node->parts[node->n_parts];
    node->tables[node->n_parts++] = &part->rows;
    bool good = (part->rows.type = hardware_schema(fitting->type, types, &node->memory));
    uint64_t count;
    if (text_to_u64(fitting->devices, &count)) {
        for (unsigned i = 0; good && i < count; i++)
            good = add_device(node, part, arena_printf(&node->memory, "%u", i));
        return good;
    }
    for (const char *name = fitting->devices; good && *name; name += strspn(name, " ")) {
        size_t length = strcspn(name, " ");
        good = add_device(node, part, arena_strndup(&node->memory, name, length));
        name += length;
    }
    return good;
}

static void boot(struct node *node, int64_t time)
{
    node->booted = time;
    snprintf(node->boot_id, sizeof node->boot_id, "%016llx",
             (unsigned long long)noise_draw(&node->random));
}

struct node *node_new(const struct node_plan *plan, const struct catalog *types, size_t number,
                      uint64_t truths[N_TRUTHS])
{
    static const struct rec_fact tacc_format = {"format", "tacc_stats"};
    struct node *node = calloc(1, sizeof *node);
    if (!node)
        return NULL;
    node->plan = plan;
    node->truths = truths;
    node->random = plan->seed << 32 ^ number;
    node->load = 0.8;
    snprintf(node->name, sizeof node->name, "n%zu", number);
    boot(node, plan->start - 3 * NS_PER_DAY);
    node->header = (struct rec_header){node->name, node->boot_id, plan->interval, {NULL, 0}};
    if (plan->like_tacc)
        node->header = (struct rec_header){node->name, "", 0, {&tacc_format, 1}};
    const struct fitting *fitting;
    for (size_t i = 0; (fitting = hardware_fitting(i, plan->like_tacc)); i++) {
        if (!fit(node, fitting, types)) {
            node_free(node);
            return NULL;
        }
    }
    return node;
}

void node_free(struct node *node)
{
    for (size_t i = 0; node && i < node->n_parts; i++) {
        rec_rows_free(&node->parts[i].rows);
        free(node->parts[i].devices.items);
        free(node->parts[i].cells.items);
    }
    if (node)
        arena_free(&node->memory);
    free(node);
}

static void move(struct node *node, struct cell *cell, double seconds)
{
    const struct habit *habit = cell->habit;
    if (habit->motion == STILL || (habit->motion == RARE && noise_draw(&node->random) % 8))
        return;
    double size = habit->size * (1 + habit->noise * noise_wobble(&node->random));
    if (habit->motion == LEVEL) {
        cell->value = (uint64_t)size;
        node->in_use += habit->weight * (int64_t)cell->value;
        return;
    }
    uint64_t rise = (uint64_t)(size * seconds * (habit->motion == BUSY ? node->load : 1));
    node->truths[habit->truth] += rise * (uint64_t)habit->weight;
    node->truths[TRUE_WRAPS] += rise > cell->mask - cell->value;
    cell->value = (cell->value + rise) & cell->mask;
}

static int read_part(struct node *node, struct part *part)
{
    size_t n_keys = part->rows.type->n_keys;
    rec_rows_begin(&part->rows);
    for (size_t device = 0; device + part->lacks_last_device < part->devices.count; device++) {
        const char *name = part->devices.items[device];
        struct rec_row row;
        int result = rec_rows_add(&part->rows, name, strlen(name), &row);
        if (result < 0)
            return result;
        for (size_t key = 0; key < n_keys; key++)
            rec_row_set(row, key, part->cells.items[device * n_keys + key].value);
    }
    rec_rows_end(&part->rows);
    node->truths[TRUE_VALUES] += rec_rows_cells(&part->rows);
    return 0;
}

static bool has_fault(struct node *node)
{
    return node->plan->faults && noise_draw(&node->random) % 1000 < node->plan->faults;
}

/* Something goes wrong with the values that were just read, or with those to come. */
static void spoil(struct node *node, struct part *part)
{
    struct rec_rows *rows = &part->rows;
    size_t n_keys = rows->type->n_keys, at = noise_draw(&node->random) % rec_rows_cells(rows);
    struct cell *cell = &part->cells.items[at];
    switch (noise_draw(&node->random) % 11) {
    case 0:
        rows->values.items[at] = 0;
        break;
    case 1:
        rows->values.items[at] = cell->mask;
        break;
    case 2:
        rows->values.items[at] -= rows->values.items[at] / 200;
        break;
    case 3:
        memset(rows->values.items + at / n_keys * n_keys, 0, n_keys * sizeof(uint64_t));
        break;
    case 4:
        rows->present.items[at] = 0;
        break;
    case 5:
        cell->value = 0;
        break;
    case 6:
        cell->value = (cell->value + (cell->mask >> 2)) & cell->mask;
        break;
    case 7: /* for a control word, this is its neighbour's event */
        cell->value = part->cells.items[at ? at - 1 : 0].value & cell->mask;
        break;
    case 8:
        part->lacks_last_device = !part->lacks_last_device && part->devices.count > 1;
        break;
    case 9:
        node->marks[node->sample.n_marks < 2 ? node->sample.n_marks++ : 2] = (struct rec_mark){
            REC_MARK_PROGRAMMED, node->plan->like_tacc ? "" : rows->type->name, ""};
        break;
    default:
        rows->read = false;
    }
}

static void reboot(struct node *node)
{
    boot(node, node->sample.wall - node->plan->interval / 2);
    for (struct part *part = node->parts; part < node->parts + node->n_parts; part++)
        for (size_t i = 0; i < part->cells.count; i++)
            if (part->rows.type->keys[i % part->rows.type->n_keys].kind == REC_COUNTER)
                part->cells.items[i].value = 0;
}

static void add_job(struct node *node, size_t number, const char *mark)
{
    char *id = node->job_ids[node->sample.n_jobs];
    snprintf(id, NAME_SIZE, "%zu", FIRST_JOB + number);
    node->jobs[node->sample.n_jobs++] = (struct rec_job){.id = id};
    if (mark)
        node->marks[node->sample.n_marks++] = (struct rec_mark){mark, id, ""};
}

/* Where two jobs meet, one sample ends the first and begins the second. */
static void name_jobs(struct node *node)
{
    size_t step = node->step, n_jobs = node->plan->n_jobs, n_intervals = node->plan->n_intervals;
    size_t next = step * n_jobs / n_intervals, last = step ? (step - 1) * n_jobs / n_intervals : 0;
    if (step)
        add_job(node, last, next != last ? REC_MARK_END : NULL);
    if (step < n_intervals && (!step || next != last))
        add_job(node, next, REC_MARK_BEGIN);
}

static int take_sample(struct node *node)
{
    const struct node_plan *plan = node->plan;
    struct rec_sample *sample = &node->sample;
    *sample = (struct rec_sample){.header = &node->header,
                                  .wall = plan->start + (int64_t)node->step * plan->interval,
                                  .jobs = node->jobs,
                                  .marks = node->marks,
                                  .tables = node->tables,
                                  .n_tables = node->n_parts};
    name_jobs(node);
    if (!plan->like_tacc && node->step && node->step < plan->n_intervals)
        sample->wall +=
            (int64_t)(noise_draw(&node->random) % 200000); /* a timer is a little late */
    if (node->step && has_fault(node) && noise_draw(&node->random) % 4 == 0)
        reboot(node);
    sample->monotonic = plan->like_tacc ? 0 : sample->wall - node->booted;
    node->load += (0.8 - node->load) / 4 + noise_wobble(&node->random) / 32;
    node->in_use = 0;
    for (struct part *part = node->parts; part < node->parts + node->n_parts; part++) {
        for (size_t i = 0; i < part->cells.count; i++)
            move(node, &part->cells.items[i], node->step ? (double)plan->interval / 1e9 : 0);
        int result = read_part(node, part);
        if (result < 0)
            return result;
        if (has_fault(node))
            spoil(node, part);
    }
    if ((uint64_t)node->in_use > node->truths[TRUE_MEMORY_PEAK])
        node->truths[TRUE_MEMORY_PEAK] = (uint64_t)node->in_use;
    node->step++;
    return 1;
}

int node_next(struct node *node, const struct rec_sample **sample)
{
    if (node->step > node->plan->n_intervals)
        return 0;
    int result = take_sample(node);
    while (result > 0 && !node->sample.n_marks && has_fault(node) &&
           noise_draw(&node->random) % 4 == 0)
        result = take_sample(node); /* the one before is lost */
    node->truths[TRUE_SAMPLES]++;
    *sample = &node->sample;
    return result;
}
