/* The meter's series, and their text. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/names.h"
#include "base/text.h"
#include "ship/prometheus/meter.h"

enum {
    USUAL_LINE = 80 /* bytes, without labels */
};

void labels_add(struct labels *labels, const char *name, const char *value)
{
    char plain[METER_LONGEST_LABEL + sizeof "~01234567"], escaped[2 * sizeof plain],
        *next = escaped;
    text_printable(plain, METER_LONGEST_LABEL + 1, value);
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

/* Samples nearly always come to the series, and their dials, in the same order. */
static struct series *find_series(struct meter *meter, size_t family, const char *labels)
{
    for (size_t n = 0; n < meter->series.count; n++) {
        size_t index = (meter->next_series + n) % meter->series.count;
        struct series *series = &meter->series.items[index];
        if (series->family == family && text_equal(series->labels, labels)) {
            meter->next_series = index;
            return series;
        }
    }
    if (meter->series.count >= METER_MOST_SERIES) {
        meter->n_left_out++;
        return NULL;
    }
    struct series fresh = {.family = family, .labels = strdup(labels), .is_new = true};
    if (fresh.labels && ARRAY_PUSH(meter->series, fresh))
        return &meter->series.items[meter->next_series = meter->series.count - 1];
    free(fresh.labels);
    meter->out_of_memory = true;
    return NULL;
}

struct series *meter_series(struct meter *meter, size_t family, const struct labels *labels,
                            uint64_t job)
{
    struct series *series = find_series(meter, family, labels->text);
    if (series) {
        series->state.turn = (uint32_t)meter->state.turn;
        series->state.job = job;
    }
    return series;
}

struct dial *series_dial(struct meter *meter, struct series *series, uint64_t id, bool make)
{
    for (size_t n = 0; n < series->dials.count; n++) {
        size_t index = (series->next_dial + n) % series->dials.count;
        if (series->dials.items[index].id == id)
            return &series->dials.items[series->next_dial = index];
    }
    if (make && ARRAY_PUSH(series->dials, (struct dial){.id = id}))
        return &series->dials.items[series->dials.count - 1];
    meter->out_of_memory |= make;
    return NULL;
}

static void settle(struct series *series, const struct family *family, uint32_t turn)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < series->dials.count; i++)
        if (turn - series->dials.items[i].turn <= DIAL_PATIENCE)
            series->dials.items[n_kept++] = series->dials.items[i];
    series->dials.count = n_kept;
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

void meter_settle(struct meter *meter)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < meter->series.count; i++) {
        struct series series = meter->series.items[i];
        settle(&series, &meter->families->list.items[series.family], (uint32_t)meter->state.turn);
        if (series.state.shown || series.dials.count) {
            meter->series.items[n_kept++] = series;
        } else {
            free(series.labels);
            free(series.dials.items);
        }
    }
    meter->series.count = n_kept;
}

void meter_free(struct meter *meter)
{
    for (size_t i = 0; i < meter->series.count; i++) {
        free(meter->series.items[i].labels);
        free(meter->series.items[i].dials.items);
    }
    free(meter->series.items);
    *meter = (struct meter){.families = meter->families, .host = meter->host};
}

static void write_value(const struct meter *meter, const struct series *series,
                        const struct labels *host, FILE *out)
{
    fprintf(out, "%s{%s%s} %.15g", meter->families->list.items[series->family].name, host->text + 1,
            series->labels, series->state.value);
}

size_t meter_write_points(const struct meter *meter, FILE *out)
{
    struct labels host = {""};
    labels_add(&host, "host", meter->host);
    size_t size = 0;
    for (size_t i = 0; i < meter->series.count; i++) {
        if (!meter->series.items[i].state.shown)
            continue;
        write_value(meter, &meter->series.items[i], &host, out);
        fprintf(out, " %" PRId64 "\n", meter->state.milliseconds);
        size += USUAL_LINE + strlen(meter->series.items[i].labels);
    }
    return size;
}

static void write_heading(const struct family *family, FILE *out)
{
    char help[1024];
    fprintf(out, "# HELP %s ", family->name);
    for (const char *c = text_printable(help, sizeof help, family->help); *c; c++)
        fprintf(out, *c == '\\' ? "\\%c" : "%c", *c);
    fprintf(out, "\n# TYPE %s %s\n", family->name, family->is_counter ? "counter" : "gauge");
}

void meter_write_page(const struct meter *meter, bool stale, FILE *out)
{
    struct labels host = {""};
    labels_add(&host, "host", meter->host);
    for (size_t index = 0; index < meter->families->list.count; index++) {
        const struct family *family = &meter->families->list.items[index];
        for (size_t i = 0, n_written = 0; i < meter->series.count; i++) {
            const struct series *series = &meter->series.items[i];
            if (series->family != index || !series->state.shown ||
                (stale && family->builtin != BUILTIN_TIME))
                continue;
            if (!n_written++)
                write_heading(family, out);
            write_value(meter, series, &host, out);
            fputc('\n', out);
        }
    }
}
