#include "record/message.h"

#include <inttypes.h>
#include <msgpack.h>
#include <msgpack/fbuffer.h>

#include "base/text.h"

struct message_writer message_begin(FILE *out, int version)
{
    struct message_writer writer = {out, version};
    if (version > 1)
        message_put_number(writer, (uint64_t)version);
    return writer;
}

void message_put_text(struct message_writer writer, const char *text)
{
    msgpack_packer packer = {writer.out, msgpack_fbuffer_write};
    if (writer.version > 1)
        msgpack_pack_str(&packer, strlen(text));
    fwrite(text, 1, strlen(text) + (writer.version == 1), writer.out);
}

void message_put_number(struct message_writer writer, uint64_t number)
{
    if (writer.version == 1)
        fprintf(writer.out, "%" PRIu64 "%c", number, '\0');
    else
        msgpack_pack_uint64(&(msgpack_packer){writer.out, msgpack_fbuffer_write}, number);
}

struct message message_open(char *data, size_t size)
{
    if (size && *data == MESSAGE_VERSION)
        return (struct message){data + 1, data + size, MESSAGE_VERSION, false};
    return (struct message){data, data + size, 1, false};
}

/* Any user can send a request, and msgpack-c allocates whatever length an array or a map claims. */
static bool starts_array_or_map(unsigned char first)
{
    return (first >= 0x80 && first <= 0x9f) || (first >= 0xdc && first <= 0xdf);
}

static bool unpack(struct message *message, msgpack_object_type type, msgpack_object *object)
{
    msgpack_zone unused = {0};
    size_t used = 0, left = (size_t)(message->end - message->next);
    message->broken =
        message->broken || !left || starts_array_or_map((unsigned char)*message->next) ||
        msgpack_unpack(message->next, left, &used, &unused, object) <= 0 || object->type != type;
    if (!message->broken)
        message->next += used;
    return !message->broken;
}

const char *message_get_text(struct message *message)
{
    char *text = message->next;
    if (message->version == 1) {
        char *nul = message->broken ? NULL : memchr(text, '\0', (size_t)(message->end - text));
        message->broken = !nul;
        message->next = nul ? nul + 1 : text;
        return nul ? text : "";
    }
    msgpack_object object;
    if (!unpack(message, MSGPACK_OBJECT_STR, &object))
        return "";
    /* Moving it over its own header makes room for the NUL. */
    memmove(text, message->next - object.via.str.size, object.via.str.size);
    text[object.via.str.size] = '\0';
    return text;
}

uint64_t message_get_number(struct message *message, uint64_t most)
{
    msgpack_object object;
    bool found = message->version == 1 ? text_to_u64(message_get_text(message), &object.via.u64)
                                       : unpack(message, MSGPACK_OBJECT_POSITIVE_INTEGER, &object);
    if (found && object.via.u64 <= most)
        return object.via.u64;
    message->broken = true;
    return 0;
}
