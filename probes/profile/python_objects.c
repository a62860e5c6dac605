#include "probes/profile/python_objects.h"

#include <iconv.h>
#include <string.h>
#include <sys/uio.h>
#include <wchar.h>

enum {
    MOST_THREADS = 4096,
    MOST_LINE_BYTES = 65536,
    OWNED_BY_C_STACK = 3,
    LAST_CODE_POINT = 0x10ffff,

    /* These are the same in every version. */
    TYPE_AT = 8,
    TYPE_NAME_AT = 24,
    LENGTH_AT = 16,
    TEXT_HASH_AT = 24,
    TEXT_STATE_AT = 32,
    BYTES_AT = 32,
};

/* The bits of a string's state. */
struct text_state {
    unsigned interned : 2, width : 3, compact : 1, ascii : 1;
};

static bool read_memory(struct python_reader *reader, uint64_t address, void *out, size_t size)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is another process's */
    struct iovec ours = {out, size}, theirs = {(void *)address, size};
    ssize_t got = address ? process_vm_readv(reader->tid, &ours, 1, &theirs, 1, 0) : 0;
    reader->was_refused |= got < 0 && (errno == EPERM || errno == ENOSYS);
    return got == (ssize_t)size;
}

uint64_t python_word(struct python_reader *reader, uint64_t address)
{
    uint64_t word;
    return read_memory(reader, address, &word, sizeof word) ? word : 0;
}

bool python_has_type(struct python_reader *reader, uint64_t address, const char *type)
{
    char name[8];
    size_t size = strlen(type) + 1;
    uint64_t at = python_word(reader, python_word(reader, address + TYPE_AT) + TYPE_NAME_AT);
    return size <= sizeof name && read_memory(reader, at, name, size) && !memcmp(name, type, size);
}

struct object {
    unsigned char bytes[PYTHON_MAX_OFFSET + 8];
};

/* As far as the words at both offsets. */
static bool read_object(struct python_reader *reader, uint64_t address, unsigned a, unsigned b,
                        struct object *object)
{
    return read_memory(reader, address, object->bytes, (a > b ? a : b) + 8);
}

static uint64_t word_at(const struct object *object, unsigned offset)
{
    uint64_t word;
    memcpy(&word, object->bytes + offset, sizeof word);
    return word;
}

static int32_t int_at(const struct object *object, unsigned offset)
{
    int32_t number;
    memcpy(&number, object->bytes + offset, sizeof number);
    return number;
}

/* A thread's id is its pthread_t, which points to the top of its stack. That holds in a PID
 * namespace too, and before 3.11, which first kept the kernel's id. The main thread's stack lies
 * above all of those, and its state is the last in the list. */
uint64_t python_find_thread(struct python_reader *reader, uint64_t runtime, uint64_t stack,
                            uint64_t *id)
{
    const struct python_layout *layout = reader->layout;
    uint64_t offset = layout->runtime_threads_offset
                          ? python_word(reader, runtime + layout->runtime_threads_offset)
                          : layout->interpreter_threads;
    uint64_t interpreter = python_word(reader, runtime + layout->runtime_interpreter);
    uint64_t at = interpreter ? python_word(reader, interpreter + offset) : 0, found = 0;
    struct object state;
    *id = 0;
    for (size_t i = 0; i < MOST_THREADS && read_object(reader, at, layout->thread_id, 0, &state);
         i++, at = word_at(&state, layout->thread_next)) {
        uint64_t own = word_at(&state, layout->thread_id);
        if (*id < stack || (own >= stack && own < *id)) {
            *id = own;
            found = at;
        }
    }
    return found;
}

bool python_read_stack(struct python_reader *reader, uint64_t thread, uint64_t id,
                       struct python_stack *stack)
{
    const struct python_layout *layout = reader->layout;
    struct object object;
    if (!read_object(reader, thread, layout->thread_id, 0, &object) ||
        word_at(&object, layout->thread_id) != id)
        return false;
    uint64_t at =
        layout->thread_c_frame
            ? python_word(reader, word_at(&object, layout->thread_c_frame) + layout->thread_frame)
            : word_at(&object, layout->thread_frame);
    unsigned flag_at = layout->frame_is_entry ? layout->frame_is_entry : layout->frame_owner;
    stack->count = 0;
    for (size_t i = 0; at && i < PYTHON_MAX_FRAMES; i++) {
        if (!read_object(reader, at, layout->frame_instruction, flag_at, &object))
            return false;
        at = word_at(&object, layout->frame_caller);
        if (layout->frame_owner && object.bytes[flag_at] == OWNED_BY_C_STACK) {
            if (stack->count)
                stack->frames[stack->count - 1].is_entry = true;
            continue;
        }
        stack->frames[stack->count++] = (struct python_frame){
            word_at(&object, layout->frame_code),
            layout->code_instructions ? word_at(&object, layout->frame_instruction)
                                      : (uint64_t)int_at(&object, layout->frame_instruction),
            !flag_at || (layout->frame_is_entry && object.bytes[flag_at])};
    }
    stack->is_whole = !at;
    return stack->count;
}

bool python_read_code(struct python_reader *reader, uint64_t address, struct python_code *code)
{
    const struct python_layout *layout = reader->layout;
    struct object object;
    if (!read_object(reader, address, layout->code_lines, 0, &object))
        return false;
    *code = (struct python_code){
        word_at(&object, layout->code_name), word_at(&object, layout->code_file),
        word_at(&object, layout->code_lines), int_at(&object, layout->code_first_line)};
    return true;
}

uint64_t python_text_hash(struct python_reader *reader, uint64_t address)
{
    return python_word(reader, address + TEXT_HASH_AT);
}

static bool widen_to_utf8(const void *units, size_t width, size_t length, char *out)
{
    wchar_t wide[PYTHON_MAX_TEXT];
    for (size_t i = 0; i < length; i++) {
        wide[i] = width == 1   ? ((const uint8_t *)units)[i]
                  : width == 2 ? ((const uint16_t *)units)[i]
                               : ((const wchar_t *)units)[i];
        if (!wide[i] || (uint32_t)wide[i] > LAST_CODE_POINT) /* iconv would take either */
            return false;
    }
    char *in = (char *)wide;
    size_t in_left = length * sizeof *wide, out_left = PYTHON_MAX_TEXT - 1;
    iconv_t converter = iconv_open("UTF-8//IGNORE", "WCHAR_T");
    if ((intptr_t)converter == -1)
        return false;
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
    *out = '\0';
    return true;
}

bool python_read_text(struct python_reader *reader, uint64_t address, char out[PYTHON_MAX_TEXT])
{
    struct object head;
    struct text_state state;
    wchar_t units[PYTHON_MAX_TEXT] = {0};
    if (!read_object(reader, address, TEXT_STATE_AT, 0, &head))
        return false;
    memcpy(&state, head.bytes + TEXT_STATE_AT, sizeof state);
    uint64_t length = word_at(&head, LENGTH_AT);
    address += state.ascii ? reader->layout->ascii_text : reader->layout->wide_text;
    return state.compact && (state.width == 1 || state.width == 2 || state.width == 4) && length &&
           length < PYTHON_MAX_TEXT && read_memory(reader, address, units, length * state.width) &&
           widen_to_utf8(units, state.width, length, out) && *out;
}

/* ---- The tables of lines: see CPython's Objects/lnotab_notes.txt and locations.md ---- */

/* Pairs of bytes of code and a change of line. In 3.9 the change comes after those bytes. */
static int64_t line_in_pairs(const uint8_t *at, const uint8_t *end, int64_t offset, bool is_after)
{
    int64_t line = 0;
    for (; at + 1 < end && offset >= (is_after ? at[0] : 0); at += 2) {
        offset -= at[0];
        line += !is_after && at[1] == 0x80 ? 0 : (int8_t)at[1];
    }
    return line;
}

static int64_t signed_varint(const uint8_t *at, const uint8_t *end)
{
    int64_t value = 0;
    for (int shift = 0; at < end && shift < 36; shift += 6) {
        value |= (int64_t)(*at & 63) << shift;
        if (!(*at++ & 64))
            break;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

/* Only an entry's first byte has the top bit. It also has a form, and a count of instructions. */
static int64_t line_in_entries(const uint8_t *at, const uint8_t *end, int64_t offset)
{
    int64_t line = 0;
    for (; at < end && offset >= 0; at++) {
        if (!(*at & 0x80))
            continue;
        int form = *at >> 3 & 15;
        line += form == 13 || form == 14   ? signed_varint(at + 1, end)
                : form >= 10 && form <= 12 ? form - 10
                                           : 0;
        offset -= 2 * (int64_t)((*at & 7) + 1);
    }
    return line;
}

int64_t python_line(struct python_reader *reader, const struct python_frame *frame,
                    const struct python_code *code)
{
    const struct python_layout *layout = reader->layout;
    uint8_t table[MOST_LINE_BYTES];
    uint64_t size = python_word(reader, code->lines + LENGTH_AT);
    if (size > sizeof table || !read_memory(reader, code->lines + BYTES_AT, table, size))
        return code->first_line;
    int64_t offset = (int64_t)(layout->code_instructions
                                   ? frame->instruction - frame->code - layout->code_instructions
                                   : frame->instruction * (layout->minor == 9 ? 1 : 2));
    return code->first_line +
           (layout->code_instructions
                ? line_in_entries(table, table + size, offset)
                : line_in_pairs(table, table + size, offset, layout->minor == 9));
}
