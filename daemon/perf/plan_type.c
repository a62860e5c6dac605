/* The hw_core type for a plan: its keys, their facts, and why the keys that it lacks are missing.
 */
#include "base/text.h"
#include "daemon/perf/plan.h"

struct builder {
    const struct plan *plan;
    const struct layout *layout;
    struct arena *arena;
    bool failed; /* memory ran out */
};

struct fact_list {
    struct rec_fact *items;
    size_t count;
};

static void *checked(struct builder *builder, void *memory)
{
    builder->failed |= !memory;
    return memory;
}

static struct fact_list new_facts(struct builder *builder, size_t most)
{
    return (struct fact_list){
        checked(builder, arena_alloc(builder->arena, most, sizeof(struct rec_fact))), 0};
}

static void add_fact(struct fact_list *list, const char *name, const char *value)
{
    if (list->items && name && value)
        list->items[list->count++] = (struct rec_fact){name, value};
}

static const char *problem_of_sum(const struct builder *builder, const char *sum)
{
    const struct event *lacking = plan_lacking_part(builder->plan, builder->layout, sum);
    if (!lacking)
        return NULL;
    return lacking->problem ? lacking->problem
                            : "no counter was free for it; kernel.nmi_watchdog=0 may free one";
}

/* A sum that lacks one of its events would be too low, so no event adds to it. */
static const char *whole_terms(struct builder *builder, const struct event *event)
{
    const char *kept = NULL;
    for (const char *term = event->adds; term && *term; term = event_next_term(term))
        if (!problem_of_sum(builder, term))
            kept = checked(builder, arena_printf(builder->arena, "%s%s%.*s", kept ? kept : "",
                                                 kept ? " " : "", (int)strcspn(term, " "), term));
    return kept;
}

static struct rec_key counter(const char *name, const char *unit)
{
    return (struct rec_key){
        .name = name, .kind = REC_COUNTER, .width = 64, .scale = 1, .unit = unit};
}

static struct rec_key event_key(struct builder *builder, const struct event *event,
                                const struct catalog_type *described, const struct rec_key times[2])
{
    struct fact_list facts = new_facts(builder, 5);
    add_fact(&facts, "event",
             checked(builder, arena_printf(builder->arena, "%s%s", event->name,
                                           builder->plan->user_only ? ":u" : "")));
    add_fact(&facts, "enabled", times[0].name);
    add_fact(&facts, "running", times[1].name);
    add_fact(&facts, "adds", whole_terms(builder, event));
    add_fact(&facts, "bound", event->bound);
    const struct catalog_key *known = catalog_key(described, event->key);
    struct rec_key key = counter(event->key, known ? known->key.unit : "");
    key.facts = (struct rec_facts){facts.items, facts.count};
    return key;
}

/* NULL if the key is given, or is itself an event, whose problem is told with it. */
static const char *why_missing(struct builder *builder, const char *key)
{
    const struct event_table *table = builder->plan->chosen;
    for (size_t i = 0; i < table->events.count; i++) {
        if (text_equal(table->events.items[i].key, key))
            return NULL;
        if (event_adds_to(&table->events.items[i], key))
            return problem_of_sum(builder, key);
    }
    if (builder->plan->no_hardware)
        return builder->plan->no_hardware;
    for (size_t i = table->missing.count; i-- > 0;)
        if (text_equal(table->missing.items[i].name, key))
            return table->missing.items[i].value;
    return checked(builder, arena_printf(builder->arena, "no event is known for it on the CPU %s",
                                         builder->plan->cpu_id));
}

static void add_missing(struct builder *builder, struct fact_list *facts, const char *key,
                        const char *why)
{
    if (why)
        add_fact(facts, checked(builder, arena_printf(builder->arena, "missing.%s", key)), why);
}

static struct rec_facts type_facts(struct builder *builder)
{
    static const char *const expected[] = {"CYCLES", "INSTRUCTIONS", "FLOPS", "VECTOR_FLOPS",
                                           "CACHE_FILLS"};
    const struct event_table *table = builder->plan->chosen;
    struct fact_list facts = new_facts(builder, 2 + COUNT_OF(expected) + table->events.count);
    add_fact(&facts, "events", table->name);
    add_fact(&facts, "missing", builder->plan->no_hardware);
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        add_missing(builder, &facts, expected[i], why_missing(builder, expected[i]));
    for (size_t i = 0; i < table->events.count; i++)
        add_missing(builder, &facts, table->events.items[i].key, table->events.items[i].problem);
    return (struct rec_facts){facts.items, facts.count};
}

struct rec_type *plan_type(const struct plan *plan, const struct layout *layout,
                           const struct catalog_type *described, struct arena *arena)
{
    struct builder builder = {plan, layout, arena, false};
    size_t n_events = plan->chosen->events.count;
    struct rec_type *type = arena_alloc(arena, 1, sizeof *type);
    struct rec_key *keys = arena_alloc(arena, n_events + 2 * layout->n_groups, sizeof *keys);
    if (!type || !keys)
        return NULL;
    *type = (struct rec_type){.name = described->name, .keys = keys, .facts = type_facts(&builder)};
    for (size_t group = 0; group < layout->n_groups; group++) {
        const struct rec_key times[2] = {
            counter(checked(&builder, arena_printf(arena, "enabled_%zu", group)), "ns"),
            counter(checked(&builder, arena_printf(arena, "running_%zu", group)), "ns")};
        for (size_t i = 0; i < n_events; i++)
            if (layout->group_of[i] == (int)group)
                keys[type->n_keys++] =
                    event_key(&builder, &plan->chosen->events.items[i], described, times);
        keys[type->n_keys++] = times[0];
        keys[type->n_keys++] = times[1];
    }
    return builder.failed ? NULL : type;
}
