#include "render/format/json.h"
#include "render/export/document.h"

static void open_items(void *json, const char *key, char bracket, size_t n_items)
{
    (void)n_items;
    json_open(json, key, bracket);
}

static void close_items(void *json, char bracket)
{
    json_close(json, bracket);
}

static void write_text(void *json, const char *key, const char *text)
{
    json_text(json, key, text);
}

static void write_count(void *json, const char *key, uint64_t count)
{
    json_count(json, key, count);
}

static void write_number(void *json, const char *key, double number)
{
    json_number(json, key, number);
}

static void write_time(void *json, const char *key, int64_t nanoseconds)
{
    json_time(json, key, nanoseconds);
}

static void write_flag(void *json, const char *key, bool value)
{
    json_bool(json, key, value);
}

static struct encoder encoder_of(struct json *json)
{
    return (struct encoder){json,        open_items,   close_items, write_text,
                            write_count, write_number, write_time,  write_flag};
}

void export_json_identity(const struct export *export, FILE *out)
{
    struct json json = {.out = out};
    struct encoder encoder = encoder_of(&json);
    json_open(&json, NULL, '{');
    export_identity(export, &encoder);
    json_close(&json, '}');
}

int export_json(struct export *export, struct js_error *error)
{
    struct json json = {.out = export->output.stream};
    return export_document(export, encoder_of(&json), error);
}
