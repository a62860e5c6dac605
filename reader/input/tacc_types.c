#include "reader/input/tacc_types.h"

#include <endian.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

#define refuse(types, ...) (snprintf((types)->fault, sizeof(types)->fault, __VA_ARGS__), -EBADMSG)

#define NOT_READ UINT64_MAX /* stands for a sentinel */

static const struct rec_fact slow = {"sampled", "slow"};

/*     CTR0,E,W=48,U=64B */
static bool parse_key(char *text, struct rec_key *key)
{
    *key = (struct rec_key){.name = strsep(&text, ","), .width = 64, .scale = 1, .unit = ""};
    for (const char *option; (option = strsep(&text, ","));) {
        uint64_t width;
        if (text_equal(option, "E")) {
            key->kind = REC_COUNTER;
        } else if (text_equal(option, "C")) {
            key->kind = REC_CONTROL;
        } else if (text_equal(option, "R=S")) {
            key->facts = (struct rec_facts){&slow, 1};
        } else if (text_starts(option, "W=")) {
            if (!text_to_u64(option + 2, &width) || width < 1 || width > 64)
                return false;
            key->width = (unsigned)width;
        } else if (text_starts(option, "U=") && !rec_parse_unit(option + 2, key)) {
            return false;
        }
    }
    return *key->name && strlen(key->name) <= REC_MAX_NAME;
}

static void apply_bounds(const char *bounds, struct rec_key *keys, size_t n_keys)
{
    static const struct rec_fact facts[] = {
        {"bound", "lower"}, {"bound", "upper"}, {"bound", "estimate"}};
    for (size_t key = 0; key < n_keys && bounds[key] > ' '; key++)
        for (size_t i = 0; i < COUNT_OF(facts); i++)
            if (bounds[key] == *facts[i].value)
                keys[key].facts = (struct rec_facts){&facts[i], 1};
}

static int install(struct tacc_types *types, const struct rec_type *type)
{
    ssize_t number = names_find(&types->names, type->name);
    if (number >= 0 && rec_type_equal(types->tables.items[number]->type, type))
        return 0;
    if (number < 0 && types->tables.count == REC_MAX_TYPES)
        return refuse(types, "there are over %d types", REC_MAX_TYPES);
    struct rec_rows *rows = arena_alloc(&types->memory, 1, sizeof *rows);
    if (!rows || !ARRAY_RESERVE(types->numbers, type->n_keys) ||
        !ARRAY_RESERVE(types->tables, types->tables.count + 1))
        return -ENOMEM;
    rows->type = rec_type_copy(&types->memory, type);
    if (!rows->type || (number < 0 && names_add(&types->names, type->name) < 0))
        return -ENOMEM;
    if (number < 0)
        number = (ssize_t)types->tables.count++;
    else
        rec_rows_free(types->tables.items[number]);
    types->tables.items[number] = rows;
    return 0;
}

int tacc_types_declare(struct tacc_types *types, const char *start, const char *end,
                       const char *bounds)
{
    size_t most_keys = 0;
    for (const char *at = start; (at = memchr(at, ' ', (size_t)(end - at))); at++)
        most_keys++;
    if (most_keys > 2 * REC_MAX_KEYS)
        return refuse(types, "a schema has over %d keys", REC_MAX_KEYS);
    arena_reset(&types->scratch);
    char *text = arena_strndup(&types->scratch, start, (size_t)(end - start)), *rest;
    struct rec_key *keys = arena_alloc(&types->scratch, most_keys, sizeof *keys);
    if (!text || !keys)
        return -ENOMEM;
    struct rec_type type = {.name = strtok_r(text, " ", &rest), .keys = keys};
    if (!type.name || strlen(type.name) > REC_MAX_NAME)
        return refuse(types, "a schema has no usable name");
    for (char *word; (word = strtok_r(NULL, " ", &rest)); type.n_keys++) {
        if (type.n_keys == REC_MAX_KEYS || !parse_key(word, &keys[type.n_keys])) {
            size_t bad_key = type.n_keys + 1;
            type.n_keys = 0; /* so that an earlier schema is not applied to the lines that follow */
            int result = install(types, &type);
            if (result < 0)
                return result;
            return bad_key > REC_MAX_KEYS
                       ? refuse(types, "a schema has over %d keys", REC_MAX_KEYS)
                       : refuse(types, "key %zu of %s is malformed", bad_key, type.name);
        }
    }
    apply_bounds(bounds, keys, type.n_keys);
    return install(types, &type);
}

/* Eight digits at a time. Returns the number's end, or NULL if there is none or it overflows. */
static inline const char *parse_number(const char *at, uint64_t *number)
{
    static const uint32_t powers[] = {1,      10,      100,      1000,     10000,
                                      100000, 1000000, 10000000, 100000000};
    const uint64_t ones = 0x0101010101010101;
    const char *start = at;
    uint64_t value = 0;
    for (unsigned count = 8; count == 8; at += count) {
        uint64_t word;
        memcpy(&word, at, sizeof word);
        word = le64toh(word) ^ '0' * ones;
        uint64_t not_digits = ((word + 0x76 * ones) | word) & 0x80 * ones;
        count = not_digits ? (unsigned)__builtin_ctzll(not_digits) / 8 : 8;
        if (!count)
            break;
        word <<= 64 - 8 * count;
        word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
        word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
        word = (word * 10000 + (word >> 32)) & 0xffffffff;
        if (__builtin_mul_overflow(value, powers[count], &value) ||
            __builtin_add_overflow(value, word, &value))
            return NULL;
    }
    *number = value;
    return at == start ? NULL : at;
}

/* Whether exactly `count` numbers, each after a space, fill the text. */
static bool parse_numbers(struct tacc_types *types, const char *at, const char *end, size_t count)
{
    uint64_t *numbers = types->numbers.items;
    for (size_t i = 0; i < count; i++) {
        if (at >= end || *at != ' ')
            return false;
        while (*++at == ' ')
            continue;
        if (*at == '0' && at[1] == ' ') { /* by far the commonest value */
            numbers[i] = 0;
            at++;
            continue;
        }
        bool is_sentinel = *at == '-' && types->has_sentinels;
        at = parse_number(at + is_sentinel, &numbers[i]);
        if (!at)
            return false;
        if (is_sentinel)
            numbers[i] = NOT_READ;
    }
    return at == end;
}

static struct rec_rows *find_table(struct tacc_types *types, const char *name, size_t length)
{
    char copy[REC_MAX_NAME + 1];
    if (!types->tables.count || length > REC_MAX_NAME)
        return NULL;
    const char *last = types->names.list.items[types->last_table];
    if (strlen(last) != length || memcmp(last, name, length) != 0) {
        memcpy(copy, name, length);
        copy[length] = '\0';
        ssize_t number = names_find(&types->names, copy);
        if (number < 0)
            return NULL;
        types->last_table = (size_t)number;
    }
    return types->tables.items[types->last_table];
}

/* Reads what follows the device: an optional tag, then the values. */
static bool parse_values(struct tacc_types *types, const struct rec_type *type, const char *at,
                         const char *end, bool *fast)
{
    size_t count = type->n_keys;
    *fast = end - at >= 6 && memcmp(at, " @fast", 6) == 0;
    if (*fast || (end - at >= 6 && memcmp(at, " @full", 6) == 0))
        at += 6;
    for (size_t i = 0; *fast && i < type->n_keys; i++)
        count -= type->keys[i].facts.count;
    return parse_numbers(types, at, end, count);
}

/* A process's name may hold spaces. The device then ends with the last word that is neither a
 * number nor a tag. */
static const char *end_of_spaced_device(const char *device, const char *end)
{
    for (const char *space; (space = memrchr(device, ' ', (size_t)(end - device))); end = space)
        if (space[1] != '@' && space + 1 + strspn(space + 1, "-0123456789") < end)
            break;
    return end;
}

int tacc_types_add_row(struct tacc_types *types, const char *start, const char *end,
                       const char *states)
{
    const char *device = memchr(start, ' ', (size_t)(end - start));
    struct rec_rows *rows = device ? find_table(types, start, (size_t)(device - start)) : NULL;
    if (!rows)
        return refuse(types, "the line does not start with a type that has a schema");
    const struct rec_type *type = rows->type;
    const char *device_end = ++device;
    while (device_end < end && *device_end != ' ')
        device_end++;
    bool fast;
    if (!parse_values(types, type, device_end, end, &fast)) {
        device_end = end_of_spaced_device(device, end);
        /* Else a number that is one too many, with another that is corrupt, would shift values. */
        bool plausible = memchr(device, '/', (size_t)(device_end - device));
        if (!plausible || !parse_values(types, type, device_end, end, &fast))
            return refuse(types, "expected a device and %zu numbers for %s", type->n_keys,
                          type->name);
    }
    struct rec_row row;
    int result = rec_rows_add(rows, device, (size_t)(device_end - device), &row);
    if (result < 0)
        return result == -ENOMEM
                   ? result
                   : refuse(types,
                            "%.99s is past a limit: %d devices, %d values, %d bytes in a name",
                            type->name, REC_MAX_DEVICES, REC_MAX_CELLS, REC_MAX_NAME);
    if (!fast) {
        memcpy(row.values, types->numbers.items, type->n_keys * sizeof *row.values);
        memset(row.present, 1, type->n_keys);
    }
    for (size_t key = 0, next = 0; fast && key < type->n_keys; key++)
        if (!type->keys[key].facts.count)
            rec_row_set(row, key, types->numbers.items[next++]);
    for (size_t key = 0; types->has_sentinels && key < type->n_keys; key++)
        if (row.present[key] && row.values[key] == NOT_READ)
            row.values[key] = row.present[key] = 0;
    for (size_t key = 0; key < type->n_keys && states[key] >= '0' && states[key] <= '2'; key++)
        row.present[key] = row.present[key] ? (uint8_t)(states[key] - '0') : 0;
    return 0;
}

static int refuse_repeated_device(struct tacc_types *types, const struct rec_rows *rows)
{
    struct names seen = {0};
    int result = 0;
    for (size_t i = 0; i < rows->devices.count && !result; i++) {
        ssize_t number = names_add(&seen, rows->devices.items[i]);
        if (number != (ssize_t)i)
            result = number < 0
                         ? -ENOMEM
                         : refuse(types, "this record has %.99s %.99s twice; the first is used",
                                  rows->type->name, rows->devices.items[i]);
    }
    names_free(&seen);
    return result;
}

int tacc_types_end_record(struct tacc_types *types)
{
    int result = ARRAY_RESERVE(types->checked, types->tables.count) ? 0 : -ENOMEM;
    for (size_t i = 0; i < types->tables.count; i++) {
        struct rec_rows *rows = types->tables.items[i];
        if (!rows->filled)
            continue;
        rec_rows_end(rows);
        if (!result && rows->devices.count > 1 && types->checked.items[i] != rows->revision) {
            types->checked.items[i] = rows->revision;
            result = refuse_repeated_device(types, rows);
        }
    }
    return result;
}

void tacc_types_free(struct tacc_types *types)
{
    for (size_t i = 0; i < types->tables.count; i++)
        rec_rows_free(types->tables.items[i]);
    free(types->tables.items);
    free(types->checked.items);
    free(types->numbers.items);
    names_free(&types->names);
    arena_free(&types->memory);
    arena_free(&types->scratch);
}
