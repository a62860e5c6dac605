#include <jansson.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"
#include "probes/compare/result.h"

enum {
    LARGEST_FILE = 64 << 20
};

static const char FORMAT[] = "jobstats result";
static const double LARGEST_VALUE = 1e30, LATEST_TIME = 9e9;

struct parse {
    struct arena *arena;
    struct js_error *error;
    json_error_t mismatch;
};

#define refuse(parse, ...) error_set((parse)->error, EINVAL, __VA_ARGS__)

/* Moves texts, which may be NULL, from jansson's memory to the arena. */
static int keep(struct parse *parse, const char **const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (*texts[i] && !(*texts[i] = arena_strdup(parse->arena, *texts[i])))
            return error_no_memory(parse->error);
    return 0;
}

static int read_figure(struct parse *parse, json_t *object, struct figure *figure)
{
    json_t *values = NULL;
    if (json_unpack_ex(object, &parse->mismatch, 0, "{s:s, s:s, s?s, s?o}", "name", &figure->name,
                       "unit", &figure->unit, "reason", &figure->reason, "values", &values) < 0)
        return refuse(parse, "a metric: %s", parse->mismatch.text);
    figure->count = json_array_size(values);
    if (!figure->count == !figure->reason || figure->count > MOST_REPEATS)
        return refuse(parse, "%s: expected either a reason or 1 to %d values", figure->name,
                      MOST_REPEATS);
    if (!(figure->values = arena_alloc(parse->arena, figure->count + 1, sizeof(double))))
        return error_no_memory(parse->error);
    for (size_t i = 0; i < figure->count; i++) {
        const json_t *value = json_array_get(values, i);
        figure->values[i] = json_number_value(value);
        if (!json_is_number(value) || figure->values[i] < 0 || figure->values[i] > LARGEST_VALUE)
            return refuse(parse, "%s: value %zu is not a number from 0 to %g", figure->name, i + 1,
                          LARGEST_VALUE);
    }
    return keep(parse, (const char **[]){&figure->name, &figure->unit, &figure->reason}, 3);
}

static int read_measurement(struct parse *parse, json_t *object, struct measurement *out)
{
    json_t *figures;
    if (json_unpack_ex(object, &parse->mismatch, 0, "{s?s, s:s, s?F, s:o}", "workload",
                       &out->workload, "collector", &out->collector, "stack_seconds",
                       &out->stack_seconds, "metrics", &figures) < 0)
        return refuse(parse, "%s", parse->mismatch.text);
    if (out->stack_seconds < 0 || out->stack_seconds > 1e6)
        return refuse(parse, "stack_seconds is out of range");
    out->n_figures = json_array_size(figures);
    if (!out->n_figures || out->n_figures > MOST_FIGURES)
        return refuse(parse, "expected 1 to %d metrics", MOST_FIGURES);
    if (!(out->figures = arena_alloc(parse->arena, out->n_figures, sizeof *out->figures)))
        return error_no_memory(parse->error);
    int status = keep(parse, (const char **[]){&out->workload, &out->collector}, 2);
    for (size_t i = 0; i < out->n_figures && !status; i++) {
        status = read_figure(parse, json_array_get(figures, i), &out->figures[i]);
        if (!status && measurement_figure(out, out->figures[i].name) != &out->figures[i])
            return refuse(parse, "%s is there twice", out->figures[i].name);
    }
    return status;
}

static int read_measurements(struct parse *parse, json_t *array, struct result *result)
{
    size_t count = result->n_measurements = json_array_size(array);
    if (!count || count > MOST_MEASUREMENTS)
        return refuse(parse, "expected 1 to %d measurements", MOST_MEASUREMENTS);
    if (!(result->measurements = arena_alloc(parse->arena, count, sizeof(struct measurement))))
        return error_no_memory(parse->error);
    for (size_t i = 0; i < count; i++) {
        result->measurements[i].result = result;
        int status = read_measurement(parse, json_array_get(array, i), &result->measurements[i]);
        if (status)
            return error_set(parse->error, -status, "measurement %zu: %s", i + 1,
                             parse->error->message);
    }
    return 0;
}

static int read_result(struct parse *parse, json_t *root, struct result *result)
{
    const char *format;
    json_int_t version, warmups = 0;
    if (json_unpack(root, "{s:s, s:I}", "format", &format, "version", &version) < 0 ||
        !text_equal(format, FORMAT) || version < 1)
        return refuse(parse, "not a result of jobstats matrix");
    if (version > RESULT_VERSION)
        return refuse(parse, "its format is version %lld, and this jobstats reads up to %d",
                      (long long)version, RESULT_VERSION);
    json_t *machine, *measurements;
    int dirty = 0;
    result->folder = "";
    if (json_unpack_ex(
            root, &parse->mismatch, 0, "{s:s, s:F, s:s, s?s, s?s, s?b, s?F, s?I, s:o, s:o}", "id",
            &result->id, "time", &result->time, "command", &result->command, "folder",
            &result->folder, "commit", &result->commit, "dirty", &dirty, "load", &result->load,
            "warmups", &warmups, "machine", &machine, "measurements", &measurements) < 0)
        return refuse(parse, "%s", parse->mismatch.text);
    if (result->time < 0 || result->time > LATEST_TIME || warmups < 0)
        return refuse(parse, "time or warmups is out of range");
    result->dirty = dirty;
    result->warmups = (size_t)warmups;
    const char **texts[5 + N_MACHINE_FACTS] = {&result->id, &result->path, &result->command,
                                               &result->folder, &result->commit};
    for (size_t i = 0; i < N_MACHINE_FACTS; i++) {
        result->machine[i] = json_string_value(json_object_get(machine, machine_facts[i]));
        texts[5 + i] = &result->machine[i];
    }
    int status = keep(parse, texts, COUNT_OF(texts));
    return status ? status : read_measurements(parse, measurements, result);
}

int result_parse(const char *path, const char *text, struct arena *arena, struct result *result,
                 struct js_error *error)
{
    struct js_error cause;
    struct parse parse = {.arena = arena, .error = &cause};
    *result = (struct result){.path = path};
    text += text_starts(text, "\xef\xbb\xbf") ? 3 : 0;
    json_t *root = json_loads(text, JSON_REJECT_DUPLICATES, &parse.mismatch);
    if (!root)
        return error_set(error, EINVAL, "%s:%d: %s", path, parse.mismatch.line,
                         parse.mismatch.text);
    int status = read_result(&parse, root, result);
    json_decref(root);
    return status ? error_set(error, -status, "%s: %s", path, cause.message) : 0;
}

int result_read(const char *path, struct arena *arena, struct result *result,
                struct js_error *error)
{
    struct bytes text = {0};
    int status = file_read_text(path, LARGEST_FILE, &text, error);
    if (!status)
        status = result_parse(path, text.data, arena, result, error);
    free(text.data);
    return status;
}

/* Gives the array, or releases it and gives NULL. */
static json_t *append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

static json_t *figure_object(const struct figure *figure)
{
    if (figure->reason)
        return json_pack("{s:s, s:s, s:s}", "name", figure->name, "unit", figure->unit, "reason",
                         figure->reason);
    json_t *values = json_array();
    for (size_t i = 0; i < figure->count; i++)
        values = append(values, json_real(figure->values[i]));
    return json_pack("{s:s, s:s, s:o}", "name", figure->name, "unit", figure->unit, "values",
                     values);
}

static json_t *measurement_object(const struct measurement *measurement)
{
    json_t *figures = json_array();
    for (size_t i = 0; i < measurement->n_figures; i++)
        figures = append(figures, figure_object(&measurement->figures[i]));
    return json_pack("{s:s*, s:s, s:f, s:o}", "workload", measurement->workload, "collector",
                     measurement->collector, "stack_seconds", measurement->stack_seconds, "metrics",
                     figures);
}

int result_write(FILE *out, const struct result *result, struct js_error *error)
{
    json_t *machine = json_object(), *measurements = json_array();
    bool whole = true;
    for (size_t i = 0; i < N_MACHINE_FACTS; i++)
        if (result->machine[i])
            whole &=
                !json_object_set_new(machine, machine_facts[i], json_string(result->machine[i]));
    for (size_t i = 0; i < result->n_measurements; i++)
        measurements = append(measurements, measurement_object(&result->measurements[i]));
    json_t *root =
        json_pack("{s:s, s:i, s:s, s:f, s:s, s:s, s:s*, s:b, s:f, s:I, s:o, s:o}", "format", FORMAT,
                  "version", RESULT_VERSION, "id", result->id, "time", result->time, "command",
                  result->command, "folder", result->folder, "commit", result->commit, "dirty",
                  result->dirty, "load", result->load, "warmups", (json_int_t)result->warmups,
                  "machine", machine, "measurements", measurements);
    /* json_dumps would leave out a key, and succeed, if its buffer could not grow. */
    whole = whole && root && json_dumpf(root, out, JSON_INDENT(1) | JSON_REAL_PRECISION(15)) == 0;
    json_decref(root);
    putc('\n', out);
    return whole || ferror(out) ? 0 : error_no_memory(error);
}
