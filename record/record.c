#include "record/record.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"

void rec_complain(const struct rec_complaints *to, enum rec_fault fault, uint64_t position,
                  const char *format, ...)
{
    char cause[400];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    if (to->report)
        to->report(to->context, fault, position, cause);
}

const char *rec_fact(struct rec_facts facts, const char *name)
{
    for (size_t i = 0; i < facts.count; i++)
        if (text_equal(facts.items[i].name, name))
            return facts.items[i].value;
    return NULL;
}

int rec_key_index(const struct rec_type *type, const char *name)
{
    for (size_t i = 0; i < type->n_keys; i++)
        if (text_equal(type->keys[i].name, name))
            return (int)i;
    return -1;
}

bool rec_parse_unit(const char *text, struct rec_key *key)
{
    uint64_t scale = 0;
    const char *unit = text;
    for (; *unit >= '0' && *unit <= '9'; unit++) {
        scale = scale * 10 + (uint64_t)(*unit - '0');
        if (scale > UINT32_MAX)
            return false;
    }
    key->scale = unit == text ? 1 : scale;
    key->unit = unit;
    if (text_equal(unit, "KB") || text_equal(unit, "kB")) {
        key->scale *= 1024;
        key->unit = "B";
    }
    return key->scale != 0;
}

bool rec_facts_equal(struct rec_facts a, struct rec_facts b)
{
    if (a.count != b.count)
        return false;
    for (size_t i = 0; i < a.count; i++)
        if (!text_equal(a.items[i].name, b.items[i].name) ||
            !text_equal(a.items[i].value, b.items[i].value))
            return false;
    return true;
}

bool rec_header_equal(const struct rec_header *a, const struct rec_header *b)
{
    return text_equal(a->host, b->host) && text_equal(a->boot_id, b->boot_id) &&
           a->interval == b->interval && rec_facts_equal(a->facts, b->facts);
}

bool rec_job_equal(const struct rec_job *a, const struct rec_job *b)
{
    return text_equal(a->id, b->id) && rec_facts_equal(a->facts, b->facts);
}

bool rec_type_equal(const struct rec_type *a, const struct rec_type *b)
{
    if (!text_equal(a->name, b->name) || a->n_keys != b->n_keys ||
        !rec_facts_equal(a->facts, b->facts))
        return false;
    for (size_t i = 0; i < a->n_keys; i++) {
        const struct rec_key *x = &a->keys[i], *y = &b->keys[i];
        if (!text_equal(x->name, y->name) || x->kind != y->kind || x->width != y->width ||
            x->scale != y->scale || ((*x->unit || *y->unit) && !text_equal(x->unit, y->unit)) ||
            !rec_facts_equal(x->facts, y->facts))
            return false;
    }
    return true;
}

bool rec_facts_copy(struct arena *arena, struct rec_facts from, struct rec_facts *to)
{
    *to = (struct rec_facts){0};
    if (!from.count)
        return true;
    struct rec_fact *items = arena_alloc(arena, from.count, sizeof *items);
    if (!items)
        return false;
    for (size_t i = 0; i < from.count; i++) {
        items[i].name = arena_strdup(arena, from.items[i].name);
        items[i].value = arena_strdup(arena, from.items[i].value);
        if (!items[i].name || !items[i].value)
            return false;
    }
    *to = (struct rec_facts){items, from.count};
    return true;
}

struct rec_type *rec_type_copy(struct arena *arena, const struct rec_type *type)
{
    struct rec_type *copy = arena_copy(arena, type, 1, sizeof *type);
    struct rec_key *keys = arena_copy(arena, type->keys, type->n_keys, sizeof *keys);
    if (!copy || !keys || !rec_facts_copy(arena, type->facts, &copy->facts))
        return NULL;
    for (size_t i = 0; i < type->n_keys; i++) {
        keys[i].name = arena_strdup(arena, keys[i].name);
        keys[i].unit = *keys[i].unit ? arena_strdup(arena, keys[i].unit) : "";
        if (!keys[i].name || !keys[i].unit || !rec_facts_copy(arena, keys[i].facts, &keys[i].facts))
            return NULL;
    }
    copy->keys = keys;
    copy->name = arena_strdup(arena, type->name);
    return copy->name ? copy : NULL;
}
