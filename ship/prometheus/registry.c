#include "ship/prometheus/registry.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/names.h"
#include "base/text.h"

void labels_add(struct labels *labels, const char *name, const char *value)
{
    char plain[REGISTRY_LONGEST_LABEL + sizeof "~01234567"], escaped[2 * sizeof plain],
        *next = escaped;
    if (!*value)
        return;
    text_printable(plain, REGISTRY_LONGEST_LABEL + 1, value);
    /* Values that were cut or changed must not become equal. */
    if (!text_equal(plain, value))
        sprintf(plain + strlen(plain), "~%08" PRIx32, (uint32_t)names_hash(value));
    for (const char *c = plain; *c; c++) {
        if (*c == '\\' || *c == '"')
            *next++ = '\\';
        *next++ = *c;
    }
    *next = '\0';
    size_t used = strlen(labels->text);
    if (used + strlen(name) + (size_t)(next - escaped) + sizeof ",=\"\"" <= sizeof labels->text)
        stpcpy(stpcpy(stpcpy(stpcpy(stpcpy(labels->text + used, ","), name), "=\""), escaped),
               "\"");
}

static bool is_series(const struct series *series, size_t family, const char *labels)
{
    return series->family == family && text_equal(series->labels, labels);
}

static uint64_t series_hash(size_t family, const char *labels)
{
    return hash_mix(names_hash(labels), family);
}

/* Its number from 1, or 0. */
static size_t look_up(struct registry *registry, size_t family, const char *labels)
{
    struct hash_table *table = &registry->by_labels;
    while (table->count < registry->series.count && !registry->out_of_memory) {
        struct series *series = &registry->series.items[table->count];
        series->hash = series->hash ? series->hash : series_hash(series->family, series->labels);
        registry->out_of_memory = !hash_table_add(table, series->hash, table->count + 1);
    }
    uint64_t hash = series_hash(family, labels);
    size_t step = 0, number;
    while ((number = hash_table_next(table, hash, &step)) &&
           !is_series(&registry->series.items[number - 1], family, labels))
        continue;
    return number;
}

/* Samples nearly always come to the series, and their counters, in the same order. */
static struct series *find_series(struct registry *registry, size_t family, const char *labels)
{
    size_t number = registry->next_series + 2;
    if (number > registry->series.count ||
        !is_series(&registry->series.items[number - 1], family, labels))
        number = look_up(registry, family, labels);
    if (number)
        return &registry->series.items[registry->next_series = number - 1];
    if (registry->series.count >= REGISTRY_MOST_SERIES) {
        registry->n_left_out++;
        return NULL;
    }
    struct series fresh = {.family = family, .labels = strdup(labels), .is_new = true};
    if (fresh.labels && ARRAY_PUSH(registry->series, fresh))
        return &registry->series.items[registry->next_series = registry->series.count - 1];
    free(fresh.labels);
    registry->out_of_memory = true;
    return NULL;
}

struct series *registry_series(struct registry *registry, size_t family,
                               const struct labels *labels, uint64_t job)
{
    struct series *series = find_series(registry, family, labels->text);
    if (series) {
        series->state.sample_number = (uint32_t)registry->state.sample_number;
        series->state.job = job;
        if (registry->is_partial && !series->is_touched)
            registry->out_of_memory |= !ARRAY_PUSH(registry->touched, registry->next_series);
        series->is_touched = true;
    }
    return series;
}

struct counter_state *series_counter(struct registry *registry, struct series *series, uint64_t id,
                                     bool make)
{
    for (size_t n = 0; n < series->counters.count; n++) {
        size_t index = (series->next_counter + n) % series->counters.count;
        if (series->counters.items[index].id == id)
            return &series->counters.items[series->next_counter = index];
    }
    if (make && ARRAY_PUSH(series->counters, (struct counter_state){.id = id}))
        return &series->counters.items[series->counters.count - 1];
    registry->out_of_memory |= make;
    return NULL;
}

static void finish_series(struct series *series, const struct family *family,
                          uint32_t sample_number)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < series->counters.count; i++)
        if (sample_number - series->counters.items[i].sample_number <= LONGEST_DROPOUT)
            series->counters.items[n_kept++] = series->counters.items[i];
    series->counters.count = n_kept;
    /* With negative weights, multiplexing can make an interval come out below 0. */
    if (family->is_counter && !family->builtin)
        series->state.value += series->sum > 0 ? series->sum : 0;
    else
        series->state.value = series->sum;
    series->state.shown =
        series->has_value && !series->lacks_value && isfinite(series->state.value);
    series->sum = 0;
    series->has_value = series->lacks_value = series->is_new = series->is_touched = false;
}

static size_t count_in_sample(const struct registry *registry)
{
    return registry->is_partial ? registry->touched.count : registry->series.count;
}

static struct series *series_in_sample(const struct registry *registry, size_t index)
{
    return &registry->series.items[registry->is_partial ? registry->touched.items[index] : index];
}

void registry_finish_sample(struct registry *registry)
{
    for (size_t i = 0; i < count_in_sample(registry); i++) {
        struct series *series = series_in_sample(registry, i);
        finish_series(series, &registry->families->list.items[series->family],
                      (uint32_t)registry->state.sample_number);
    }
    if (registry->is_partial)
        return;
    size_t n_kept = 0;
    for (size_t i = 0; i < registry->series.count; i++) {
        struct series series = registry->series.items[i];
        if (series.state.shown || series.counters.count) {
            registry->series.items[n_kept++] = series;
        } else {
            free(series.labels);
            free(series.counters.items);
        }
    }
    if (n_kept < registry->series.count)
        hash_table_clear(&registry->by_labels);
    registry->series.count = n_kept;
}

void registry_free(struct registry *registry)
{
    for (size_t i = 0; i < registry->series.count; i++) {
        free(registry->series.items[i].labels);
        free(registry->series.items[i].counters.items);
    }
    for (size_t i = 0; i < registry->indexes.capacity; i++)
        hash_table_free(&registry->indexes.items[i].table);
    free(registry->indexes.items);
    free(registry->touched.items);
    plans_free(&registry->plans);
    hash_table_free(&registry->by_labels);
    free(registry->series.items);
    *registry = (struct registry){.families = registry->families, .host = registry->host};
}

/* Up to a NULL. */
static void put_texts(struct byte_writer *out, const char *const *texts)
{
    for (; *texts; texts++)
        put_bytes(out, *texts, strlen(*texts));
}

static void write_value(const struct registry *registry, const struct series *series,
                        const struct labels *host, const char *time, struct byte_writer *out)
{
    char value[32];
    snprintf(value, sizeof value, "%.15g", series->state.value);
    put_texts(out, (const char *[]){registry->families->list.items[series->family].name, "{",
                                    host->text + 1, series->labels, "} ", value, time, "\n", NULL});
}

void registry_write_points(const struct registry *registry, struct byte_writer *out)
{
    struct labels host = {""};
    labels_add(&host, "host", registry->host);
    char time[32];
    snprintf(time, sizeof time, " %" PRId64, registry->state.milliseconds);
    for (size_t i = 0; i < count_in_sample(registry); i++)
        if (series_in_sample(registry, i)->state.shown)
            write_value(registry, series_in_sample(registry, i), &host, time, out);
}

static void write_heading(const struct family *family, struct byte_writer *out)
{
    char help[1024];
    put_texts(out, (const char *[]){"# HELP ", family->name, " ", NULL});
    for (const char *c = text_printable(help, sizeof help, family->help); *c; c++)
        put_bytes(out, (char[]){*c, *c}, *c == '\\' ? 2 : 1);
    put_texts(out, (const char *[]){"\n# TYPE ", family->name,
                                    family->is_counter ? " counter\n" : " gauge\n", NULL});
}

void registry_write_page(const struct registry *registry, bool stale, struct byte_writer *out)
{
    struct labels host = {""};
    labels_add(&host, "host", registry->host);
    for (size_t index = 0; index < registry->families->list.count; index++) {
        const struct family *family = &registry->families->list.items[index];
        for (size_t i = 0, n_written = 0; i < registry->series.count; i++) {
            const struct series *series = &registry->series.items[i];
            if (series->family != index || !series->state.shown ||
                (stale && family->builtin != BUILTIN_TIME))
                continue;
            if (!n_written++)
                write_heading(family, out);
            write_value(registry, series, &host, "", out);
        }
    }
}
