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
    size_t used = strlen(labels->text), room = sizeof labels->text - used;
    if (*value && (size_t)snprintf(labels->text + used, room, ",%s=\"%s\"", name, escaped) >= room)
        labels->text[used] = '\0';
}

/* Samples nearly always come to the series, and their counters, in the same order. */
static struct series *find_series(struct registry *registry, size_t family, const char *labels)
{
    for (size_t n = 0; n < registry->series.count; n++) {
        size_t index = (registry->next_series + n) % registry->series.count;
        struct series *series = &registry->series.items[index];
        if (series->family == family && text_equal(series->labels, labels)) {
            registry->next_series = index;
            return series;
        }
    }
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
    series->has_value = series->lacks_value = series->is_new = false;
}

void registry_finish_sample(struct registry *registry)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < registry->series.count; i++) {
        struct series series = registry->series.items[i];
        finish_series(&series, &registry->families->list.items[series.family],
                      (uint32_t)registry->state.sample_number);
        if (series.state.shown || series.counters.count) {
            registry->series.items[n_kept++] = series;
        } else {
            free(series.labels);
            free(series.counters.items);
        }
    }
    registry->series.count = n_kept;
}

void registry_free(struct registry *registry)
{
    for (size_t i = 0; i < registry->series.count; i++) {
        free(registry->series.items[i].labels);
        free(registry->series.items[i].counters.items);
    }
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
    for (size_t i = 0; i < registry->series.count; i++)
        if (registry->series.items[i].state.shown)
            write_value(registry, &registry->series.items[i], &host, time, out);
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
