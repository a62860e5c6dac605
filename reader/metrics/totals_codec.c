#include "reader/metrics/totals_codec.h"

#include <stdlib.h>
#include <string.h>

#include "reader/metrics/recipes.h"

/* In a series' flags, above its bound. */
enum {
    HAS_VALUES = 1 << 2,
    ENDS_PRESENT = 1 << 3,
    OTHER_SECONDS = 1 << 4, /* or corrections, than the series before */
    OTHER_TIMING = 1 << 5,
    MOST_SERIES = 1 << 24
};

size_t codec_array(struct codec *codec, void *address_of_items, size_t *count, size_t *capacity,
                   size_t item_size)
{
    size_t coded = codec_count(codec, *count);
    if (codec->reading && coded > *capacity &&
        !array_grow(address_of_items, capacity, coded, item_size))
        codec->out_of_memory = true;
    if (codec->reading)
        *count = codec_is_good(codec) ? coded : 0;
    return codec_is_good(codec) ? coded : 0;
}

static uint64_t code_near(struct codec *codec, uint64_t value, uint64_t near)
{
    return (uint64_t)codec_time(codec, (int64_t)value, (int64_t)near);
}

static void code_series(struct codec *codec, struct series_total *series,
                        const struct series_total *before, bool needs_total)
{
    bool other_seconds =
        series->seconds != before->seconds || series->corrections != before->corrections;
    bool other_timing = memcmp(&series->timing, &before->timing, sizeof before->timing) != 0;
    uint64_t flags = codec_unsigned(codec, series->bound | (series->has_values ? HAS_VALUES : 0) |
                                               (series->ends_present ? ENDS_PRESENT : 0) |
                                               (other_seconds ? OTHER_SECONDS : 0) |
                                               (other_timing ? OTHER_TIMING : 0));
    series->bound = flags & JS_ESTIMATE;
    series->has_values = flags & HAS_VALUES;
    series->ends_present = flags & ENDS_PRESENT;
    series->seconds =
        flags & OTHER_SECONDS ? codec_double(codec, series->seconds) : before->seconds;
    series->corrections = flags & OTHER_SECONDS
                              ? (uint32_t)codec_unsigned(codec, series->corrections)
                              : before->corrections;
    struct timing *timing = &series->timing;
    if (flags & OTHER_TIMING) {
        timing->wanted = code_near(codec, timing->wanted, before->timing.wanted);
        timing->ran = code_near(codec, timing->ran, timing->wanted);
    } else {
        *timing = before->timing;
    }
    if (needs_total)
        series->total = codec_unsigned(codec, series->total);
}

static void code_part(struct codec *codec, struct signal_part *part)
{
    if ((part->seconds = codec_double(codec, part->seconds)) == 0)
        return;
    part->total = codec_double(codec, part->total);
    part->peak = codec_double(codec, part->peak);
    part->device_spread = codec_double(codec, part->device_spread);
}

static void code_recipe(struct codec *codec, const struct type_totals *type,
                        struct recipe_totals *sums, bool per_core, bool *is_used)
{
    for (size_t i = 0; i < sums->recipe->n_terms; i++) {
        int64_t key = codec_signed(codec, sums->keys[i]);
        sums->keys[i] = key >= 0 && key < (int64_t)type->keys.count ? (int)key : -1;
        if (sums->keys[i] >= 0)
            is_used[key] = true;
    }
    bool is_gauge;
    if (!recipe_has_one_kind(type, sums, &is_gauge))
        return;
    codec->damaged |= CODE_ARRAY(codec, sums->devices) != type->devices.count;
    for (size_t i = 0; i < sums->devices.count; i++) {
        struct recipe_device *device = &sums->devices.items[i];
        device->is_taken = codec_unsigned(codec, device->is_taken);
        device->is_sibling = per_core && codec_unsigned(codec, device->is_sibling);
        device->total = is_gauge || per_core ? codec_double(codec, device->total) : 0;
    }
    sums->n_levels = codec_unsigned(codec, sums->n_levels);
    if (!(sums->n_devices = codec_unsigned(codec, sums->n_devices)))
        return;
    sums->seconds = codec_double(codec, sums->seconds);
    sums->total = codec_double(codec, sums->total);
    sums->squares = codec_double(codec, sums->squares);
    sums->still_seconds = codec_double(codec, sums->still_seconds);
    sums->still_total = codec_double(codec, sums->still_total);
    sums->peak = codec_double(codec, sums->peak);
    sums->n_intervals = codec_unsigned(codec, sums->n_intervals);
    sums->starts_known = codec_unsigned(codec, sums->starts_known);
    sums->ends_known = codec_unsigned(codec, sums->ends_known);
    sums->is_ever_positive = codec_unsigned(codec, sums->is_ever_positive);
    sums->lacks_rates = codec_unsigned(codec, sums->lacks_rates);
    code_part(codec, &sums->recent);
    code_part(codec, &sums->latest);
    for (size_t i = 0, count = CODE_ARRAY(codec, sums->intervals); i < count; i++)
        code_part(codec, &sums->intervals.items[i]);
}

/* Only totals that a recipe uses are kept. A key's first values bind it to its recipes. */
static void code_values(struct codec *codec, const struct signal *signals, struct type_totals *type)
{
    static const struct series_total none;
    size_t n_keys = type->keys.count, n_series = type->devices.count * n_keys;
    codec->damaged |= n_series > MOST_SERIES;
    bool *is_used = calloc(n_keys + 1, sizeof *is_used);
    if (codec->reading && codec_is_good(codec))
        type->series = calloc(n_series + 1, sizeof *type->series);
    codec->out_of_memory |= !is_used || (!codec->damaged && !type->series);
    for (size_t i = 0; is_used && codec_is_good(codec) && i < type->recipes.count; i++)
        code_recipe(codec, type, &type->recipes.items[i],
                    signals[type->recipes.items[i].signal].per_core, is_used);
    for (size_t i = 0; is_used && type->series && codec_is_good(codec) && i < n_series; i++)
        code_series(codec, &type->series[i], i ? &type->series[i - 1] : &none, is_used[i % n_keys]);
    free(is_used);
}

static void code_carry(struct codec *codec, struct carry *carry)
{
    size_t count = 0;
    for (size_t i = 0; i < carry->list.count; i++)
        count += carry->list.items[i].reading.time != 0;
    count = codec->reading ? CODE_ARRAY(codec, carry->list) : codec_count(codec, count);
    for (struct carried_counter *counter = carry->list.items; count; counter++) {
        if (!codec->reading && !counter->reading.time)
            continue;
        count--;
        counter->device = codec_unsigned(codec, counter->device);
        counter->key = codec_unsigned(codec, counter->key);
        counter->reading.value = codec_unsigned(codec, counter->reading.value);
        counter->reading.time = codec_time(codec, counter->reading.time, 0);
        counter->reading.events = (uint8_t)codec_unsigned(codec, counter->reading.events);
    }
    codec->out_of_memory |= codec->reading && !carry_index(carry);
}

static void code_type(struct codec *codec, const struct host_totals *totals,
                      struct type_totals *type)
{
    type->has_table = codec_unsigned(codec, type->has_table);
    type->per_cpu = codec_unsigned(codec, type->per_cpu);
    type->shared = codec_unsigned(codec, type->shared);
    type->includes_others = codec_unsigned(codec, type->includes_others);
    type->until = codec_time(codec, type->until, totals->last);
    for (size_t kind = 0; js_correction_name((enum js_correction)kind); kind++)
        type->corrections[kind] = codec_unsigned(codec, type->corrections[kind]);
    if (!codec_unsigned(codec, type->series != NULL))
        return;
    for (size_t i = 0, count = CODE_ARRAY(codec, type->devices); i < count; i++)
        type->devices.items[i] = codec_text(codec, type->devices.items[i]);
    for (size_t i = 0, count = CODE_ARRAY(codec, type->keys); i < count; i++) {
        struct key_total *key = &type->keys.items[i];
        key->identity = codec_unsigned(codec, key->identity);
        key->is_gauge = codec_unsigned(codec, key->is_gauge);
    }
    code_values(codec, totals->plan->definitions->signals.items, type);
    code_carry(codec, &type->carry);
}

static void code_memory(struct codec *codec, struct memory_totals *memory, int64_t near)
{
    double *amounts[] = {&memory->last.used,    &memory->last.cache, &memory->last.peak,
                         &memory->last.limit,   &memory->proved,     &memory->needed,
                         &memory->most_in_gaps, &memory->at_first};
    for (size_t i = 0; i < COUNT_OF(amounts); i++)
        *amounts[i] = codec_double(codec, *amounts[i]);
    memory->last_time = codec_time(codec, memory->last_time, near);
    memory->counts_huge_pages = codec_unsigned(codec, memory->counts_huge_pages);
}

void codec_totals(struct codec *codec, struct host_totals *totals)
{
    codec->memory = &totals->memory;
    totals->first = codec_signed(codec, totals->first);
    totals->second = codec_time(codec, totals->second, totals->first);
    totals->last = codec_time(codec, totals->last, totals->first);
    totals->before_last = codec_time(codec, totals->before_last, totals->last);
    code_memory(codec, &totals->memory_totals, totals->last);
    size_t count = codec_count(codec, totals->types.count);
    for (size_t i = 0; i < count && codec_is_good(codec); i++) {
        struct type_totals *type = totals_type(
            totals, codec_text(codec, codec->reading ? NULL : totals->types.items[i]->name));
        codec->out_of_memory |= !type;
        codec->damaged |= type && codec->reading && totals->types.count != i + 1;
        if (type && codec_is_good(codec))
            code_type(codec, totals, type);
    }
}

static bool change_grid(struct recipe_totals *sums, struct grid old, struct grid new)
{
    struct signal_part *parts = calloc(new.n_intervals + 1, sizeof *parts);
    if (!parts)
        return false;
    for (size_t i = 0, into = 0; i < old.n_intervals && i < sums->intervals.count; i++) {
        while (into + 1 < new.n_intervals &&new.times[into + 1] <= old.times[i])
            into++;
        if (sums->intervals.items[i].seconds > 0)
            signal_part_add(&parts[into], &sums->intervals.items[i], 1, true);
    }
    free(sums->intervals.items);
    sums->intervals.items = parts;
    sums->intervals.count = sums->intervals.capacity = new.n_intervals;
    return true;
}

bool totals_change_grid(struct host_totals *totals, struct grid old, struct grid new)
{
    const bool *is_kept = totals->plan->signals_over_time;
    for (size_t i = 0; i < totals->types.count; i++) {
        const struct type_totals *type = totals->types.items[i];
        for (size_t j = 0; j < type->recipes.count; j++) {
            struct recipe_totals *sums = &type->recipes.items[j];
            if (sums->n_devices && is_kept[sums->signal] && !change_grid(sums, old, new))
                return false;
        }
    }
    return true;
}
