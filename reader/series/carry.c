#include "reader/series/carry.h"

#include <stdlib.h>

#include "base/names.h"

struct last_reading carry_get(const struct carry *carry, const char *device, const char *key)
{
    uint32_t place =
        carry->list.count ? lookup_get(&carry->places, names_hash(device), names_hash(key)) : 0;
    return place ? carry->list.items[place - 1].reading : (struct last_reading){0};
}

bool carry_set(struct carry *carry, const char *device, const char *key,
               struct last_reading reading)
{
    struct carried_counter counter = {names_hash(device), names_hash(key), reading};
    uint32_t *place = lookup_place(&carry->places, counter.device, counter.key);
    if (!place || (!*place && !ARRAY_PUSH(carry->list, counter)))
        return false;
    *place = *place ? *place : (uint32_t)carry->list.count;
    carry->list.items[*place - 1] = counter;
    return true;
}

bool carry_index(struct carry *carry)
{
    for (size_t i = 0; i < carry->list.count; i++) {
        uint32_t *place =
            lookup_place(&carry->places, carry->list.items[i].device, carry->list.items[i].key);
        if (!place)
            return false;
        *place = (uint32_t)i + 1;
    }
    return true;
}

void carry_restart(struct carry *carry, const char *device, int64_t time)
{
    uint64_t hash = names_hash(device);
    for (size_t i = 0; i < carry->list.count; i++)
        if (carry->list.items[i].reading.time < time &&
            (!*device || carry->list.items[i].device == hash))
            carry->list.items[i].reading.events |= RAW_RESTARTED;
}

void carry_free(struct carry *carry)
{
    free(carry->list.items);
    lookup_free(&carry->places);
    *carry = (struct carry){0};
}

double carried_seconds(const struct js_table *table, const struct js_series *series, size_t *next)
{
    int64_t time = table->carried_from ? table->carried_from[series - table->series] : 0;
    if (!time || series->states[0] == JS_ABSENT)
        return 0;
    for (*next = 1; *next < table->info.n_times; ++*next)
        if (series->states[*next] != JS_ABSENT)
            return (double)(table->info.times[0] - time) / 1e9;
    return 0;
}
