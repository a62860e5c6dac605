#include "ship/prometheus/meter.h"

#include <stdlib.h>

#include "base/cpulist.h"
#include "base/names.h"
#include "base/text.h"
#include "record/rows.h"

enum {
    MOST_PARTS = 128
};

/* A key that a term stands for. A sum such as FLOPS has several. */
struct part {
    const struct term *term;
    int key, enabled, running; /* or -1 */
    double weight;
    uint64_t name;
    struct dial_reading rules;
};

/* One origin of one family, as it is in the sample at hand. */
struct plan {
    size_t family;
    uint32_t origin;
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

/* From the key's fact `adds`, which is like "FLOPS*4 VECTOR_FLOPS*4". */
static double weight_in_sum(const struct rec_key *key, const char *sum)
{
    const char *adds = rec_fact(key->facts, "adds");
    size_t length, wanted = strlen(sum);
    for (; adds && (length = next_word(&adds, " ")); adds += length)
        if (text_starts(adds, sum) && (length == wanted || adds[wanted] == '*'))
            return length == wanted ? 1 : (double)strtol(adds + wanted + 1, NULL, 10);
    return 0;
}

static int timer_of(const struct rec_type *type, const struct rec_key *key, const char *fact)
{
    const char *name = rec_fact(key->facts, fact);
    return name ? rec_key_index(type, name) : -1;
}

static void add_part(struct plan *plan, const struct catalog_type *known, const struct term *term,
                     int index, double weight)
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
                        {.event = hash_more(hash_more(key->scale, rec_fact(key->facts, "event")),
                                            rec_fact(key->facts, "enabled")),
                         .width = key->width && key->width < 64 ? key->width : 64,
                         .max_rate = entry ? entry->max_rate : 0,
                         .saturates = entry && entry->saturates}};
    part.rules.timed = part.enabled >= 0 && part.running >= 0;
    if (rec_fact(key->facts, "bound"))
        plan->bound = rec_fact(key->facts, "bound");
    plan->parts[plan->n_parts++] = part;
}

/* False if the sample's schemas do not have what it needs. */
static bool make_plan(const struct families *families, const struct rec_sample *sample,
                      struct plan *plan)
{
    const struct family *family = &families->list.items[plan->family];
    const struct origin *origin = &family->origins.items[plan->origin];
    plan->rows = NULL;
    for (size_t i = 0; i < sample->n_tables && !plan->rows; i++)
        if (text_equal(sample->tables[i]->type->name, origin->type))
            plan->rows = sample->tables[i];
    if (!plan->rows)
        return false;
    const struct rec_type *type = plan->rows->type;
    const struct catalog_type *known = catalog_type(&families->types, type->name);
    plan->scope = known ? known->scope : rec_fact(type->facts, "scope");
    plan->bound = NULL;
    plan->n_parts = 0;
    for (const struct term *term = origin->terms; term < origin->terms + origin->n_terms; term++) {
        size_t before = plan->n_parts;
        int own = rec_key_index(type, term->key);
        if (text_equal(term->key, TERM_DEVICES) && plan->n_parts < MOST_PARTS)
            plan->parts[plan->n_parts++] = (struct part){term, .key = -1, .weight = term->weight};
        for (int i = 0; i < (int)type->n_keys; i++) {
            double weight = own < 0 ? weight_in_sum(&type->keys[i], term->key) : i == own;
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
static bool is_subjects(const struct subject *subject, const char *scope, const char *device)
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
            (!part->rules.timed || (row.present[part->enabled] && row.present[part->running])));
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
struct visit {
    struct series *series;
    struct rec_row row;
    uint64_t device; /* a hash */
    bool restarted;
};

static void count(struct meter *meter, const struct visit *visit, const struct part *part)
{
    struct series *series = visit->series;
    bool present = has_value(part, visit->row);
    struct dial *dial = series_dial(meter, series, visit->device + part->name, present);
    if (dial && dial->time && visit->restarted) {
        dial_restart(dial);
        meter->state.corrections[DIAL_RESET]++;
    }
    series->lacks_value |= dial && !present;
    if (!dial || !present)
        return;
    struct dial_reading now = part->rules;
    now.time = meter->state.clock;
    now.value = visit->row.values[part->key];
    now.enabled = now.timed ? visit->row.values[part->enabled] : 0;
    now.running = now.timed ? visit->row.values[part->running] : 0;
    double counted;
    enum dial_verdict verdict = dial_advance(dial, &now, &counted);
    dial->turn = (uint32_t)meter->state.turn;
    if (verdict == DIAL_FIRST && !series->is_new)
        verdict = DIAL_UNKNOWN;
    if (verdict < DIAL_N_CORRECTIONS)
        meter->state.corrections[verdict]++;
    series->lacks_value |= verdict == DIAL_DROPOUT || verdict == DIAL_UNKNOWN;
    series->sum += counted * part->weight;
}

static struct series *series_of(struct meter *meter, const struct plan *plan,
                                const struct subject *subject, const char *device, const char *key)
{
    const struct family *family = &meter->families->list.items[plan->family];
    struct labels labels;
    memcpy(labels.text, subject->labels.text, strlen(subject->labels.text) + 1);
    if (family->device_label)
        labels_add(&labels, family->device_label, device);
    if (family->key_label)
        labels_add(&labels, family->key_label, key);
    if (plan->bound)
        labels_add(&labels, "bound", plan->bound);
    struct series *series = meter_series(meter, plan->family, &labels, subject->hash);
    if (series && series->state.origin != plan->origin)
        series->dials.count = 0;
    if (series)
        series->state.origin = plan->origin;
    return series;
}

static void take_device(struct meter *meter, const struct plan *plan, const struct subject *subject,
                        size_t device)
{
    const struct family *family = &meter->families->list.items[plan->family];
    const char *name = plan->rows->devices.items[device];
    struct visit visit = {
        NULL, row_of(plan->rows, device), hash_more(names_hash(name), NULL),
        has_mark(subject->sample, REC_MARK_PROGRAMMED, plan->rows->type->name, name)};
    bool has_any = has_any_value(plan, visit.row);
    for (const struct part *part = plan->parts; part < plan->parts + plan->n_parts; part++) {
        if (!visit.series || family->key_label)
            visit.series = series_of(meter, plan, subject, name, part->term->key);
        if (!visit.series)
            return;
        bool present = has_value(part, visit.row);
        visit.series->has_value |= present;
        visit.series->lacks_value |=
            !present && (has_any ? !part->term->optional : family->all_devices);
        if (family->is_counter && part->key >= 0)
            count(meter, &visit, part);
        else if (present)
            visit.series->sum +=
                part->weight * (part->key < 0 ? 1 : (double)visit.row.values[part->key]);
    }
}

/* False if the subject has no device of the type, so that another origin may be tried. */
static bool take_origin(struct meter *meter, const struct plan *plan, const struct subject *subject)
{
    const struct family *family = &meter->families->list.items[plan->family];
    size_t n_devices = 0;
    for (size_t i = 0; plan->rows->read && i < plan->rows->devices.count; i++) {
        const char *name = plan->rows->devices.items[i];
        if (!is_subjects(subject, plan->scope, name) ||
            (family->except && catalog_matches(family->except, name)))
            continue;
        if (++n_devices > METER_MOST_DEVICES && family->device_label)
            meter->n_left_out++;
        else
            take_device(meter, plan, subject, i);
    }
    return n_devices || !plan->rows->read;
}

static void set(struct meter *meter, size_t family, const struct labels *labels, uint64_t job,
                double value)
{
    struct series *series = meter_series(meter, family, labels, job);
    if (series) {
        series->sum = value;
        series->has_value = true;
    }
}

static void take_info(struct meter *meter, size_t family, const struct subject *subject)
{
    struct labels labels = subject->labels;
    const char *facts = meter->families->list.items[family].facts;
    for (size_t length; facts && (length = next_word(&facts, " \t")); facts += length) {
        char name[REC_MAX_NAME + 1];
        snprintf(name, sizeof name, "%.*s", (int)length, facts);
        if (rec_fact(subject->job->facts, name))
            labels_add(&labels, name, rec_fact(subject->job->facts, name));
    }
    set(meter, family, &labels, subject->hash, 1);
}

static void take_subject(struct meter *meter, const struct subject *subject)
{
    struct plan plan;
    for (plan.family = 0; plan.family < meter->families->list.count; plan.family++) {
        const struct family *family = &meter->families->list.items[plan.family];
        if (family->disabled || family->per_job != (subject->job != NULL))
            continue;
        if (family->builtin == BUILTIN_INFO && subject->job)
            take_info(meter, plan.family, subject);
        for (plan.origin = 0; !family->builtin && plan.origin < family->origins.count;
             plan.origin++)
            if (make_plan(meter->families, subject->sample, &plan) &&
                take_origin(meter, &plan, subject))
                break;
    }
}

static void forget_dials(struct meter *meter, const uint64_t *job)
{
    for (size_t i = 0; i < meter->series.count; i++)
        if (!job || meter->series.items[i].state.job == *job)
            meter->series.items[i].dials.count = 0;
}

static void take_jobs(struct meter *meter, const struct rec_sample *sample)
{
    for (size_t i = 0; i < sample->n_jobs && i < METER_MOST_JOBS; i++) {
        const struct rec_job *job = &sample->jobs[i];
        struct subject subject = {sample, job, names_hash(job->id),
                                  .is_alone = sample->n_jobs == 1};
        const char *cpus = rec_fact(job->facts, "cpus");
        subject.has_cpus = cpus && cpulist_parse(&subject.cpus, cpus);
        labels_add(&subject.labels, "jobid", job->id);
        take_subject(meter, &subject);
        if (has_mark(sample, REC_MARK_END, job->id, NULL))
            forget_dials(meter, &subject.hash);
    }
    meter->n_left_out += sample->n_jobs > METER_MOST_JOBS ? sample->n_jobs - METER_MOST_JOBS : 0;
}

static void take_builtins(struct meter *meter)
{
    static const char *const kinds[DIAL_N_CORRECTIONS] = {"wrap",    "reset",       "dip",
                                                          "dropout", "multiplexed", "unknown"};
    const struct labels none = {""};
    for (size_t i = 0; i < meter->families->list.count; i++) {
        const struct family *family = &meter->families->list.items[i];
        enum builtin builtin = family->disabled ? BUILTIN_NONE : family->builtin;
        if (builtin == BUILTIN_TIME)
            set(meter, i, &none, 0, (double)meter->state.wall / 1e9);
        if (builtin == BUILTIN_LEFT_OUT)
            set(meter, i, &none, 0, (double)meter->n_left_out);
        for (size_t kind = 0; builtin == BUILTIN_CORRECTIONS && kind < COUNT_OF(kinds); kind++) {
            struct labels labels = none;
            labels_add(&labels, "kind", kinds[kind]);
            set(meter, i, &labels, 0, (double)meter->state.corrections[kind]);
        }
    }
}

/* Whether the sample's time has not been told of yet. */
static bool advance_clock(struct meter *meter, const struct rec_sample *sample)
{
    struct meter_state *state = &meter->state;
    uint64_t boot = *sample->header->boot_id ? names_hash(sample->header->boot_id) : 0;
    bool is_steady = boot && boot == state->boot && sample->monotonic >= state->monotonic &&
                     state->monotonic > 0;
    int64_t by_wall = state->turn ? sample->wall - state->wall : 1;
    int64_t elapsed = is_steady ? sample->monotonic - state->monotonic : by_wall;
    bool rebooted = boot && state->boot && boot != state->boot;
    state->corrections[DIAL_RESET] += rebooted;
    for (size_t i = 0; rebooted && i < meter->series.count; i++)
        for (size_t j = 0; j < meter->series.items[i].dials.count; j++)
            dial_restart(&meter->series.items[i].dials.items[j]);
    /* A query divides by the wall's time, so after a step its rate would be wrong. */
    int64_t milliseconds = sample->wall / 1000000;
    bool is_new = milliseconds > state->milliseconds - 1000;
    if (!is_new || (elapsed < REC_MAX_TIME && llabs(by_wall - elapsed) > NS_PER_SECOND))
        forget_dials(meter, NULL);
    if (is_new)
        state->milliseconds =
            milliseconds > state->milliseconds ? milliseconds : state->milliseconds + 1;
    state->clock += elapsed > 0 && elapsed < REC_MAX_TIME - state->clock ? elapsed : 1;
    state->wall = sample->wall;
    state->monotonic = sample->monotonic;
    state->interval = sample->header->interval;
    state->boot = boot;
    state->turn++;
    return is_new;
}

int meter_take(struct meter *meter, const struct rec_sample *sample)
{
    bool is_new = advance_clock(meter, sample);
    meter->n_left_out = 0;
    take_subject(meter, &(struct subject){.sample = sample});
    take_jobs(meter, sample);
    take_builtins(meter);
    meter_settle(meter);
    return meter->out_of_memory ? -ENOMEM : is_new;
}
