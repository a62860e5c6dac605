#include "ship/prometheus/plans.h"

#include <stdlib.h>

#include "base/text.h"
#include "record/rows.h"

enum {
    MOST_PARTS = 128
};

static enum plan_scope scope_named(const char *name)
{
    return !name                     ? PLAN_NODE
           : text_equal(name, "job") ? PLAN_JOB
           : text_equal(name, "cpu") ? PLAN_CPU
           : text_equal(name, "gpu") ? PLAN_GPU
                                     : PLAN_NODE;
}

static int timer_of(const struct rec_type *type, const struct rec_key *key, const char *fact)
{
    const char *name = rec_fact(key->facts, fact);
    return name ? rec_key_index(type, name) : -1;
}

static void add_part(struct plan *plan, const struct catalog_type *known,
                     const struct recipe_term *term, int index, double weight)
{
    const struct rec_type *type = plan->type;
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
                                            rec_fact(key->facts, "enabled"))},
                        .series = 0};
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

/* Finds the recipe's keys in the type. False if it does not have what it needs. */
static bool make_plan(const struct families *families, struct plan *plan)
{
    const struct family *family = &families->list.items[plan->family];
    const struct recipe *recipe = plan->recipe;
    const struct rec_type *type = plan->type;
    const struct catalog_type *known = catalog_type(&families->types, type->name);
    plan->scope = scope_named(known ? known->scope : rec_fact(type->facts, "scope"));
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

static bool add_plans(struct plans *plans, const struct families *families, size_t family,
                      const struct recipe *recipe, const struct rec_sample *sample)
{
    struct part parts[MOST_PARTS];
    for (size_t i = 0; i < sample->n_tables; i++) {
        struct plan plan = {family, recipe, i, sample->tables[i]->type, .parts = parts};
        if (catalog_matches(recipe->types, plan.type->name) && make_plan(families, &plan) &&
            (!(plan.parts = arena_copy(&plans->memory, parts, plan.n_parts, sizeof *parts)) ||
             !ARRAY_PUSH(plans->list, plan)))
            return false;
    }
    return true;
}

bool plans_make(struct plans *plans, const struct families *families,
                const struct rec_sample *sample)
{
    plans->list.count = 0;
    arena_reset(&plans->memory);
    for (size_t i = 0; i < families->list.count; i++) {
        const struct family *family = &families->list.items[i];
        for (size_t j = 0; !family->disabled && !family->builtin && j < family->recipes.count; j++)
            if (!add_plans(plans, families, i, &family->recipes.items[j], sample))
                return false;
    }
    return true;
}

void plans_free(struct plans *plans)
{
    free(plans->list.items);
    arena_free(&plans->memory);
}
