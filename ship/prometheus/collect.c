/* Adds a sample to the registry, by the families' recipes. */
#include <math.h>
#include <stdlib.h>

#include "base/cpulist.h"
#include "base/names.h"
#include "base/text.h"
#include "record/rows.h"
#include "ship/prometheus/registry.h"

/* The node, or one of its jobs. */
struct subject {
    const struct rec_sample *sample;
    const struct rec_job *job;
    uint64_t hash;
    bool is_alone, has_cpus;
    struct cpulist cpus;
    size_t n_words; /* of those, up to the last that is not 0 */
    struct labels labels;
};

/* The length of the next of some words, to which *list is moved. */
static size_t next_word(const char **list, const char *separators)
{
    *list += strspn(*list, separators);
    return strcspn(*list, separators);
}

/* Where jobs share a node and it is not known how, no device is any one's. */
static bool owns_device(const struct subject *subject, enum plan_scope scope, const char *device)
{
    if (!subject->job)
        return true;
    const char *gpus = scope == PLAN_GPU ? rec_fact(subject->job->facts, "gpus") : NULL;
    if (!gpus)
        return scope != PLAN_NODE && subject->is_alone;
    for (size_t length; (length = next_word(&gpus, ",")); gpus += length)
        if (length == strlen(device) && text_starts(gpus, device))
            return true;
    return false;
}

static bool has_mark(const struct rec_sample *sample, const char *kind, const char *subject,
                     const char *device)
{
    for (const struct rec_mark *mark = sample->marks; mark < sample->marks + sample->n_marks;
         mark++)
        if (text_equal(mark->kind, kind) && text_equal(mark->subject, subject) &&
            (!device || !*mark->text || text_equal(mark->text, device)))
            return true;
    return false;
}

static bool has_value(const struct part *part, struct rec_row row)
{
    return part->key < 0 ||
           (row.present[part->key] &&
            (part->enabled < 0 || (row.present[part->enabled] && row.present[part->running])));
}

static struct rec_row row_of(const struct rec_rows *rows, size_t device)
{
    size_t first = device * rows->type->n_keys;
    return (struct rec_row){rows->values.items + first, rows->present.items + first};
}

static bool has_any_value(const struct plan *plan, struct rec_row row)
{
    for (size_t i = 0; i < plan->n_parts; i++)
        if (has_value(&plan->parts[i], row))
            return true;
    return false;
}

/* What one device adds to a series. */
struct device_row {
    struct series *series;
    struct rec_row row;
    uint64_t device; /* a hash */
    bool restarted;
};

static void count(struct registry *registry, const struct device_row *source,
                  const struct part *part)
{
    struct series *series = source->series;
    bool present = has_value(part, source->row);
    struct counter_state *counter =
        series_counter(registry, series, source->device + part->name, present);
    if (counter && counter->time && source->restarted) {
        counter_state_restart(counter);
        registry->state.corrections[KIND_RESET]++;
    }
    series->lacks_value |= counter && !present;
    if (!counter || !present)
        return;
    struct counter_sample now = part->sample;
    now.time = registry->state.clock;
    now.interval = registry->state.interval;
    now.value = source->row.values[part->key];
    now.enabled = part->enabled < 0 ? 0 : source->row.values[part->enabled];
    now.running = part->enabled < 0 ? 0 : source->row.values[part->running];
    double counted;
    enum correction_kind kind = counter_state_advance(counter, &now, &counted);
    counter->sample_number = (uint32_t)registry->state.sample_number;
    if (kind == KIND_FIRST && series->is_new)
        return;
    if (kind != KIND_NONE)
        registry->state.corrections[kind == KIND_FIRST ? KIND_UNKNOWN : kind]++;
    if (isnan(counted))
        series->lacks_value = true;
    else
        series->sum += counted * part->weight;
}

static struct series *series_of(struct registry *registry, const struct plan *plan,
                                const struct subject *subject, const char *device, const char *key)
{
    const struct family *family = &registry->families->list.items[plan->family];
    struct labels labels;
    memcpy(labels.text, subject->labels.text, strlen(subject->labels.text) + 1);
    if (family->device_label)
        labels_add(&labels, family->device_label, device);
    if (family->key_label)
        labels_add(&labels, family->key_label, key);
    labels_add(&labels, "bound", plan->bound);
    struct series *series = registry_series(registry, plan->family, &labels, subject->hash);
    uint32_t recipe = (uint32_t)(plan->recipe - family->recipes.items);
    if (series && series->state.recipe != recipe)
        series->counters.count = 0;
    if (series)
        series->state.recipe = recipe;
    return series;
}

static void take_device(struct registry *registry, const struct plan *plan,
                        const struct subject *subject, size_t device)
{
    const struct family *family = &registry->families->list.items[plan->family];
    const struct rec_rows *rows = subject->sample->tables[plan->table];
    const char *name = rows->devices.items[device];
    struct device_row source = {
        NULL, row_of(rows, device), hash_more(names_hash(name), NULL),
        has_mark(subject->sample, REC_MARK_PROGRAMMED, plan->type->name, name)};
    bool has_any = has_any_value(plan, source.row);
    for (struct part *part = plan->parts; part < plan->parts + plan->n_parts; part++) {
        if (part->series)
            source.series = &registry->series.items[part->series - 1];
        else if (!source.series || family->key_label)
            source.series = series_of(registry, plan, subject, name, part->term->key);
        if (!source.series)
            return;
        if (!family->device_label)
            part->series = (size_t)(source.series - registry->series.items) + 1;
        bool present = has_value(part, source.row);
        source.series->has_value |= present;
        source.series->lacks_value |=
            !present && (has_any ? !part->term->optional : family->all_devices);
        if (family->is_counter && part->key >= 0)
            count(registry, &source, part);
        else if (present)
            source.series->sum +=
                part->weight * (part->key < 0 ? 1 : (double)source.row.values[part->key]);
    }
}

/* Counts it in *n_devices if the recipe takes it. */
static void offer_device(struct registry *registry, const struct plan *plan,
                         const struct subject *subject, size_t device, size_t *n_devices)
{
    const struct rec_rows *rows = subject->sample->tables[plan->table];
    if (!recipe_takes_device(plan->recipe, rows->devices.items[device]))
        return;
    if (++*n_devices > REGISTRY_MOST_DEVICES &&
        registry->families->list.items[plan->family].device_label)
        registry->n_left_out++;
    else
        take_device(registry, plan, subject, device);
}

/* The table's devices by their CPUs' numbers, or by the hashes of their names. */
static const struct hash_table *index_of(struct registry *registry, const struct plan *plan,
                                         const struct rec_rows *rows)
{
    struct device_index *index = &registry->indexes.items[plan->table];
    if (index->clock == registry->state.clock)
        return &index->table;
    index->clock = registry->state.clock;
    hash_table_clear(&index->table);
    for (size_t i = 0; i < rows->devices.count; i++) {
        const char *name = rows->devices.items[i];
        uint64_t key = names_hash(name);
        if (plan->scope == PLAN_JOB || text_to_u64(name, &key))
            registry->out_of_memory |= !hash_table_add(&index->table, key, i + 1);
    }
    return &index->table;
}

static void offer_own_devices(struct registry *registry, const struct plan *plan,
                              const struct subject *subject, size_t *n_devices)
{
    const struct rec_rows *rows = subject->sample->tables[plan->table];
    const struct hash_table *index = index_of(registry, plan, rows);
    for (size_t step = 0, number;
         plan->scope == PLAN_JOB && (number = hash_table_next(index, subject->hash, &step));)
        if (text_equal(rows->devices.items[number - 1], subject->job->id))
            offer_device(registry, plan, subject, number - 1, n_devices);
    for (size_t word = 0; plan->scope == PLAN_CPU && word < subject->n_words; word++) {
        for (uint64_t bits = subject->cpus.words[word]; bits; bits &= bits - 1) {
            uint64_t cpu = word * 64 + (uint64_t)__builtin_ctzll(bits), found;
            for (size_t step = 0, number; (number = hash_table_next(index, cpu, &step));)
                if (text_to_u64(rows->devices.items[number - 1], &found) && found == cpu)
                    offer_device(registry, plan, subject, number - 1, n_devices);
        }
    }
}

/* False if the subject has no device of the type, so that another recipe may be tried. */
static bool take_table(struct registry *registry, const struct plan *plan,
                       const struct subject *subject)
{
    const struct rec_rows *rows = subject->sample->tables[plan->table];
    size_t n_devices = 0;
    if (!rows->read)
        return true;
    for (size_t i = 0; i < plan->n_parts; i++)
        plan->parts[i].series = 0;
    if (subject->job && (plan->scope == PLAN_JOB || (plan->scope == PLAN_CPU && subject->has_cpus)))
        offer_own_devices(registry, plan, subject, &n_devices);
    else
        for (size_t i = 0; i < rows->devices.count; i++)
            if (owns_device(subject, plan->scope, rows->devices.items[i]))
                offer_device(registry, plan, subject, i, &n_devices);
    return n_devices;
}

static void set(struct registry *registry, size_t family, const struct labels *labels, uint64_t job,
                double value)
{
    struct series *series = registry_series(registry, family, labels, job);
    if (series) {
        series->sum = value;
        series->has_value = true;
    }
}

static void take_info(struct registry *registry, size_t family, const struct subject *subject)
{
    struct labels labels = subject->labels;
    const char *facts = registry->families->list.items[family].facts;
    for (size_t length; facts && (length = next_word(&facts, " \t")); facts += length) {
        char name[REC_MAX_NAME + 1];
        *(char *)mempcpy(name, facts, length < sizeof name ? length : sizeof name - 1) = '\0';
        const char *value = rec_fact(subject->job->facts, name);
        if (value)
            labels_add(&labels, name, value);
    }
    set(registry, family, &labels, subject->hash, 1);
}

static void take_subject(struct registry *registry, const struct subject *subject)
{
    const struct family *families = registry->families->list.items;
    for (size_t i = 0;
         subject->job && !registry->skips_gauges && i < registry->families->list.count; i++)
        if (families[i].builtin == BUILTIN_INFO && families[i].per_job && !families[i].disabled)
            take_info(registry, i, subject);
    size_t done = SIZE_MAX;
    for (size_t i = 0; subject->sample->n_tables && i < registry->plans.list.count; i++) {
        const struct plan *plan = &registry->plans.list.items[i];
        if (plan->family != done && families[plan->family].per_job == (subject->job != NULL) &&
            (families[plan->family].is_counter || !registry->skips_gauges) &&
            take_table(registry, plan, subject) &&
            !(families[plan->family].all_recipes && families[plan->family].device_label))
            done = plan->family;
    }
}

static void forget_counters(struct registry *registry, const uint64_t *job)
{
    for (size_t i = 0; i < registry->series.count; i++)
        if (!job || registry->series.items[i].state.job == *job)
            registry->series.items[i].counters.count = 0;
}

static void take_jobs(struct registry *registry, const struct rec_sample *sample)
{
    for (size_t i = 0; i < sample->n_jobs && i < REGISTRY_MOST_JOBS; i++) {
        const struct rec_job *job = &sample->jobs[i];
        struct subject subject = {sample, job, names_hash(job->id),
                                  .is_alone = sample->n_jobs == 1 && !sample->is_partial};
        const char *cpus = rec_fact(job->facts, "cpus");
        subject.has_cpus = cpus && cpulist_parse(&subject.cpus, cpus);
        for (subject.n_words = COUNT_OF(subject.cpus.words);
             subject.n_words && !subject.cpus.words[subject.n_words - 1];)
            subject.n_words--;
        labels_add(&subject.labels, "jobid", job->id);
        take_subject(registry, &subject);
        if (has_mark(sample, REC_MARK_END, job->id, NULL))
            forget_counters(registry, &subject.hash);
    }
    registry->n_left_out +=
        sample->n_jobs > REGISTRY_MOST_JOBS ? sample->n_jobs - REGISTRY_MOST_JOBS : 0;
}

static void take_builtins(struct registry *registry)
{
    static const char *const kinds[N_CORRECTION_KINDS] = {"wrap",    "reset",       "dip",
                                                          "dropout", "multiplexed", "unknown"};
    const struct labels none = {""};
    for (size_t i = 0; i < registry->families->list.count; i++) {
        const struct family *family = &registry->families->list.items[i];
        enum builtin builtin = family->disabled ? BUILTIN_NONE : family->builtin;
        if (builtin == BUILTIN_TIME)
            set(registry, i, &none, 0, (double)registry->state.wall / 1e9);
        if (builtin == BUILTIN_LEFT_OUT)
            set(registry, i, &none, 0, (double)registry->n_left_out);
        for (size_t kind = 0; builtin == BUILTIN_CORRECTIONS && kind < COUNT_OF(kinds); kind++) {
            struct labels labels = none;
            labels_add(&labels, "kind", kinds[kind]);
            set(registry, i, &labels, 0, (double)registry->state.corrections[kind]);
        }
    }
}

/* Whether the sample's time has not been told of yet. */
static bool advance_clock(struct registry *registry, const struct rec_sample *sample)
{
    struct registry_state *state = &registry->state;
    uint64_t boot = *sample->header->boot_id ? names_hash(sample->header->boot_id) : 0;
    bool is_steady = boot && boot == state->boot && sample->monotonic >= state->monotonic &&
                     state->monotonic > 0;
    int64_t by_wall = state->sample_number ? sample->wall - state->wall : 1;
    int64_t elapsed = is_steady ? sample->monotonic - state->monotonic : by_wall;
    bool rebooted = boot && state->boot && boot != state->boot;
    state->corrections[KIND_RESET] += rebooted;
    for (size_t i = 0; rebooted && i < registry->series.count; i++)
        for (size_t j = 0; j < registry->series.items[i].counters.count; j++)
            counter_state_restart(&registry->series.items[i].counters.items[j]);
    /* A query divides by the wall's time, so after a step its rate would be wrong. */
    int64_t milliseconds = sample->wall / 1000000;
    bool is_new = milliseconds > state->milliseconds - 1000;
    if (!is_new || (elapsed < REC_MAX_TIME && llabs(by_wall - elapsed) > NS_PER_SECOND))
        forget_counters(registry, NULL);
    if (is_new)
        state->milliseconds =
            milliseconds > state->milliseconds ? milliseconds : state->milliseconds + 1;
    state->clock += elapsed > 0 && elapsed < REC_MAX_TIME - state->clock ? elapsed : 1;
    state->wall = sample->wall;
    state->monotonic = sample->monotonic;
    state->interval = sample->header->interval;
    state->boot = boot;
    state->sample_number += !sample->is_partial || !state->sample_number;
    return is_new;
}

int registry_collect(struct registry *registry, const struct rec_sample *sample, bool has_new_types)
{
    /* After damage a sample has no tables, until there is a new header. */
    if (has_new_types && (!plans_make(&registry->plans, registry->families, sample) ||
                          !ARRAY_RESERVE(registry->indexes, sample->n_tables)))
        return -ENOMEM;
    bool is_new = advance_clock(registry, sample);
    registry->n_left_out = registry->touched.count = 0;
    registry->is_partial = sample->is_partial;
    if (!sample->is_partial)
        take_subject(registry, &(struct subject){.sample = sample});
    take_jobs(registry, sample);
    if (!sample->is_partial)
        take_builtins(registry);
    registry_finish_sample(registry);
    return registry->out_of_memory ? -ENOMEM : is_new;
}
