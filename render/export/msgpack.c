#include <msgpack.h>

#include "base/text.h"
#include "render/export/document.h"

static const char replacement[] = "\ufffd";

static int write_bytes(void *out, const char *data, size_t size)
{
    return fwrite_unlocked(data, 1, size, out) == size ? 0 : -1;
}

/* Parsers refuse a string that is not UTF-8, so broken bytes are replaced. */
static void pack_string(msgpack_packer *packer, const char *text)
{
    uint32_t c;
    size_t size = 0, length;
    for (const char *at = text; *at; at += length ? length : 1)
        size += (length = text_decode(at, &c)) ? length : strlen(replacement);
    msgpack_pack_str(packer, size);
    for (const char *at = text; *at; at += length ? length : 1) {
        length = text_decode(at, &c);
        msgpack_pack_str_body(packer, length ? at : replacement,
                              length ? length : strlen(replacement));
    }
}

static msgpack_packer *after_key(void *packer, const char *key)
{
    if (key)
        pack_string(packer, key);
    return packer;
}

static void open_items(void *packer, const char *key, char bracket, size_t n_items)
{
    if (bracket == '{')
        msgpack_pack_map(after_key(packer, key), n_items);
    else
        msgpack_pack_array(after_key(packer, key), n_items);
}

static void close_items(void *packer, char bracket)
{
    (void)packer;
    (void)bracket;
}

static void write_text(void *packer, const char *key, const char *text)
{
    if (text)
        pack_string(after_key(packer, key), text);
    else
        msgpack_pack_nil(after_key(packer, key));
}

static void write_count(void *packer, const char *key, uint64_t count)
{
    msgpack_pack_uint64(after_key(packer, key), count);
}

static void write_number(void *packer, const char *key, double number)
{
    msgpack_pack_double(after_key(packer, key), number);
}

static void write_time(void *packer, const char *key, int64_t nanoseconds)
{
    write_number(packer, key, export_seconds(nanoseconds));
}

static void write_flag(void *packer, const char *key, bool value)
{
    if (value)
        msgpack_pack_true(after_key(packer, key));
    else
        msgpack_pack_false(after_key(packer, key));
}

int export_msgpack(struct export *export, struct js_error *error)
{
    msgpack_packer packer;
    msgpack_packer_init(&packer, export->output.stream, write_bytes);
    struct encoder encoder = {&packer,     open_items,   close_items, write_text,
                              write_count, write_number, write_time,  write_flag};
    return export_document(export, encoder, error);
}
