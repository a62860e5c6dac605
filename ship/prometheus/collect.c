/* Adds a sample to the registry, by the families' recipes. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/cpulist.h"
#include "base/names.h"
#include "base/text.h"
#include "record/rows.h"
#include "ship/prometheus/registry.h"

enum {
    MOST_PARTS = 128
};

/* A key that a term stands for. A sum such as FLOPS has several. */
struct part {
    const struct recipe_term *term;
    int key, enabled, running; /* or -1 */
    double weight;
    uint64_t name;
    struct counter_sample sample; /* but for its values and times */
};

/* One recipe of one family, as it is in the sample at hand. */
struct plan {
    size_t family;
    const struct recipe *recipe;
    const struct rec_rows *rows;
    const char *scope, *bound;
    struct part parts[MOST_PARTS];
    size_t n_parts;
};

/* The node, or one of its jobs. */
struct subject {
    const struct rec_sample *sample;
    const struct rec_job *job;
    uint64_t hash;
    bool is_alone, has_cpus;
    struct cpulist cpus;
    struct labels labels;
};

static uint64_t hash_more(uint64_t hash, const char *text)
{
    return (hash ^ hash >> 29) * UINT64_C(0x9e3779b97f4a7c15) + (text ? names_hash(text) : 0);
}

/* The length of the next of some words, to which *list is moved. */
static size_t next_word(const char **list, const char *separators)
{
    *list += strspn(*list, separators);
    return strcspn(*list, separators);
}

static int timer_of(const struct rec_type *type, const struct rec_key *key, const char *fact)
{
    const char *name = rec_fact(key->facts, fact);
    return name ? rec_key_index(type, name) : -1;
}

static void add_part(struct plan *plan, const struct catalog_type *known,
                     const struct recipe_term *term, int index, double weight)
{
    const struct rec_type *type = plan->rows->type;
    const struct rec_key *key = &type->keys[index];
    const struct catalog_key *entry = known ? catalog_key(known, key->name) : NULL;
    struct part part = {term,
                        index,
                        timer_of(type, key, "enabled"),
                        timer_of(type, key, "running"),
                        term->weight * weight * (double)key->scale,
                        names_hash(key->name),
                        {.rules = {.width = key->width && key->width < 64 ? key->width : 64,
                                   .max_rate = catalog_max_rate(entry, key),
                                   .saturates = entry && entry->saturates},
                         .event = hash_more(hash_more(key->scale, rec_fact(key->facts, "event")),
                                            rec_fact(key->facts, "enabled"))}};
    if (part.running < 0)
        part.enabled = -1;
    if (!text_equal(plan->recipe->types, type->name)) /* another type may have the same keys */
        part.name += names_hash(type->name);
    if (rec_fact(key->facts, "bound"))
        plan->bound = rec_fact(key->facts, "bound");
    plan->parts[plan->n_parts++] = part;
}

/* -1 if there is none, as for a sum. A key whose name is only alike comes last. */
static int find_key(const struct rec_type *type, const char *name)
{
    int exact = rec_key_index(type, name), alike = -1;
    for (int i = 0; exact < 0 && i < (int)type->n_keys; i++) {
        if (sum_weight(type->keys[i].facts, name))
            return -1;
        if (alike < 0 && text_alike(type->keys[i].name, name))
            alike = i;
    }
    return exact < 0 ? alike : exact;
}

/* Finds the recipe's keys in the rows. False if they do not have what it needs. */
static bool make_plan(const struct families *families, struct plan *plan)
{
    const struct family *family = &families->list.items[plan->family];
    const struct recipe *recipe = plan->recipe;
    const struct rec_type *type = plan->rows->type;
    const struct catalog_type *known = catalog_type(&families->types, type->name);
    plan->scope = known ? known->scope : rec_fact(type->facts, "scope");
    plan->bound = recipe_bound_names[recipe->bound];
    plan->n_parts = 0;
    for (const struct recipe_term *term = recipe->terms; term < recipe->terms + recipe->n_terms;
         term++) {
        size_t before = plan->n_parts;
        int own = find_key(type, term->key);
        if (text_equal(term->key, TERM_DEVICES) && plan->n_parts < MOST_PARTS)
            plan->parts[plan->n_parts++] = (struct part){term, .key = -1, .weight = term->weight};
        for (int i = 0; i < (int)type->n_keys; i++) {
            double weight = own < 0 ? sum_weight(type->keys[i].facts, term->key) : i == own;
            if (weight && plan->n_parts == MOST_PARTS)
                return false;
            if (weight && family->is_counter == (type->keys[i].kind == REC_COUNTER))
                add_part(plan, known, term, i, weight);
        }
        if (plan->n_parts == before && !term->optional && !family->key_label)
            return false;
    }
    return plan->n_parts;
}

/* Where jobs share a node and it is not known how, no device is any one's. */
static bool owns_device(const struct subject *subject, const char *scope, const char *device)
{
    if (!subject->job || !scope)
        return !subject->job;
    if (text_equal(scope, "job"))
        return text_equal(device, subject->job->id);
    uint64_t cpu;
    if (text_equal(scope, "cpu"))
        return subject->has_cpus ? text_to_u64(device, &cpu) && cpulist_has(&subject->cpus, cpu)
                                 : subject->is_alone;
    const char *gpus = rec_fact(subject->job->facts, "gpus");
    if (!text_equal(scope, "gpu") || !gpus)
        return text_equal(scope, "gpu") && subject->is_alone;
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
    const char *name = plan->rows->devices.items[device];
    struct device_row source = {
        NULL, row_of(plan->rows, device), hash_more(names_hash(name), NULL),
        has_mark(subject->sample, REC_MARK_PROGRAMMED, plan->rows->type->name, name)};
    bool has_any = has_any_value(plan, source.row);
    for (const struct part *part = plan->parts; part < plan->parts + plan->n_parts; part++) {
        if (!source.series || family->key_label)
            source.series = series_of(registry, plan, subject, name, part->term->key);
        if (!source.series)
            return;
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

/* False if the subject has no device of the type, so that another recipe may be tried. */
static bool take_table(struct registry *registry, const struct plan *plan,
                       const struct subject *subject)
{
    const struct family *family = &registry->families->list.items[plan->family];
    size_t n_devices = 0;
    for (size_t i = 0; plan->rows->read && i < plan->rows->devices.count; i++) {
        const char *name = plan->rows->devices.items[i];
        if (!owns_device(subject, plan->scope, name) || !recipe_takes_device(plan->recipe, name))
            continue;
        if (++n_devices > REGISTRY_MOST_DEVICES && family->device_label)
            registry->n_left_out++;
        else
            take_device(registry, plan, subject, i);
    }
    return n_devices || !plan->rows->read;
}

static void take_best_recipe(struct registry *registry, struct plan *plan,
                             const struct subject *subject)
{
    const struct family *family = &registry->families->list.items[plan->family];
    for (size_t i = 0; i < family->recipes.count; i++) {
        plan->recipe = &family->recipes.items[i];
        for (size_t j = 0; j < subject->sample->n_tables; j++) {
            plan->rows = subject->sample->tables[j];
            if (catalog_matches(plan->recipe->types, plan->rows->type->name) &&
                make_plan(registry->families, plan) && take_table(registry, plan, subject) &&
                !(family->all_recipes && family->device_label))
                return;
        }
    }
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
        snprintf(name, sizeof name, "%.*s", (int)length, facts);
        if (rec_fact(subject->job->facts, name))
            labels_add(&labels, name, rec_fact(subject->job->facts, name));
    }
    set(registry, family, &labels, subject->hash, 1);
}

static void take_subject(struct registry *registry, const struct subject *subject)
{
    struct plan plan;
    for (plan.family = 0; plan.family < registry->families->list.count; plan.family++) {
        const struct family *family = &registry->families->list.items[plan.family];
        if (family->disabled || family->per_job != (subject->job != NULL))
            continue;
        if (family->builtin == BUILTIN_INFO && subject->job)
            take_info(registry, plan.family, subject);
        if (!family->builtin)
            take_best_recipe(registry, &plan, subject);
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
                                  .is_alone = sample->n_jobs == 1};
        const char *cpus = rec_fact(job->facts, "cpus");
        subject.has_cpus = cpus && cpulist_parse(&subject.cpus, cpus);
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
    state->sample_number++;
    return is_new;
}

int registry_collect(struct registry *registry, const struct rec_sample *sample)
{
    bool is_new = advance_clock(registry, sample);
    registry->n_left_out = 0;
    take_subject(registry, &(struct subject){.sample = sample});
    take_jobs(registry, sample);
    take_builtins(registry);
    registry_finish_sample(registry);
    return registry->out_of_memory ? -ENOMEM : is_new;
}
