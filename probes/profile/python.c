#include "probes/profile/python.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "probes/profile/python_objects.h"

/* By then the thread is likely to be doing something else. */
#define TOO_LATE (50 * NS_PER_MS)

enum {
    MOST_TRIES = 3,
    MOST_REMEMBERED = 1000000
};

struct interpreter {
    struct python_layout layout;
    uint64_t runtime; /* from the start of the file's image; 0 if this Python is unknown */
};

/* Py_Version is new in 3.11. The file's name tells an older one. */
static unsigned minor_version(struct code *code, struct python_reader *reader,
                              const struct mapping *mapping, uint64_t base)
{
    uint64_t symbol = code_find_variable(code, mapping, "Py_Version");
    if (symbol)
        return python_word(reader, base + symbol) >> 16 & 0xff;
    const char *name = strstr(code_file_name(code, mapping), "python3.");
    return name ? (unsigned)strtoul(name + strlen("python3."), NULL, 10) : 0;
}

/* Leaves *out NULL if the process cannot be read. 0 or -ENOMEM. */
static int find_interpreter(struct pythons *pythons, struct code *code,
                            struct python_reader *reader, const struct mapping *mapping,
                            struct interpreter **out)
{
    if ((*out = lookup_get_pointer(&pythons->interpreters, mapping->file, 0)))
        return 0;
    struct interpreter found = {.runtime = code_find_variable(code, mapping, "_PyRuntime")};
    uint64_t base = code_base(code, mapping);
    unsigned minor = minor_version(code, reader, mapping, base);
    int result = python_layout_find(minor, &found.layout);
    if (result == -ENOMEM)
        return result;
    unsigned no_gil_at = found.layout.runtime_free_threaded;
    bool has_no_gil = no_gil_at && python_word(reader, base + found.runtime + no_gil_at);
    if (!python_word(reader, mapping->start) && !python_word(reader, base))
        return 0;
    if (result < 0 || has_no_gil || !found.runtime) {
        char *unknown = pythons->outcome.unknown;
        if (minor)
            snprintf(unknown, sizeof pythons->outcome.unknown, "Python 3.%u%s", minor,
                     has_no_gil ? " without the GIL" : "");
        else
            snprintf(unknown, sizeof pythons->outcome.unknown, "the Python in %s",
                     code_file_name(code, mapping));
        found.runtime = 0;
    }
    *out = arena_copy(&pythons->memory, &found, 1, sizeof found);
    return *out && lookup_put_pointer(&pythons->interpreters, mapping->file, 0, *out) ? 0 : -ENOMEM;
}

/* Every package has an __init__.py. */
static const char *short_path(const char *path)
{
    const char *name = basename(path);
    if (name > path && strcmp(name, "__init__.py") == 0)
        for (name--; name > path && name[-1] != '/';)
            name--;
    return name;
}

/* Its number, -ENOENT or -ENOMEM. Code that is made and dropped in a loop gets the same addresses
 * each time, so those alone do not tell which it is. */
static int name_function(struct pythons *pythons, struct code *code, struct python_reader *reader,
                         pid_t pid, uint64_t address, struct python_code *object)
{
    char name[PYTHON_MAX_TEXT], path[PYTHON_MAX_TEXT], both[2 * PYTHON_MAX_TEXT + 4];
    if (!python_read_code(reader, address, object))
        return -ENOENT;
    uint64_t a = address ^ object->file << 24;
    uint64_t b = object->name ^ python_text_hash(reader, object->name) ^ (uint64_t)pid << 42;
    uint32_t known = lookup_get(&pythons->functions, a, b);
    if (known)
        return (int)known - 1;
    /* The frame may have returned, and its memory be anything by now. */
    if (!python_read_text(reader, object->name, name) ||
        !python_read_text(reader, object->file, path) ||
        !python_has_type(reader, address, "code") ||
        !python_has_type(reader, object->name, "str") ||
        !python_has_type(reader, object->file, "str"))
        return -ENOENT;
    if (pythons->functions.entries.count == MOST_REMEMBERED)
        lookup_free(&pythons->functions);
    snprintf(both, sizeof both, "%s (%s)", name, short_path(path));
    ssize_t file = names_add(&pythons->files, short_path(path));
    int number =
        file < 0 ? -ENOMEM : code_add_function(code, both, pythons->files.list.items[file]);
    uint32_t *place = number < 0 ? NULL : lookup_place(&pythons->functions, a, b);
    if (!place)
        return -ENOMEM;
    *place = (uint32_t)number + 1;
    return number;
}

struct named_stack {
    struct python_stack read;
    uint32_t functions[PYTHON_MAX_FRAMES];
    bool is_shim[PYTHON_MAX_FRAMES];
    struct python_code innermost;
};

/* 0, -ENOENT or -ENOMEM. */
static int read_named(struct pythons *pythons, struct code *code, struct python_reader *reader,
                      const struct thread *thread, struct named_stack *stack)
{
    if (!python_read_stack(reader, thread->python_state, thread->python_id, &stack->read))
        return -ENOENT;
    for (size_t i = stack->read.count; i--;) {
        int number = name_function(pythons, code, reader, thread->process->pid,
                                   stack->read.frames[i].code, &stack->innermost);
        if (number < 0)
            return number;
        stack->functions[i] = (uint32_t)number;
        /* 3.13 puts a frame of its own around an __init__, with that word for name and file. */
        stack->is_shim[i] = stack->innermost.name == stack->innermost.file;
    }
    return stack->is_shim[0] ? -ENOENT : 0; /* it has no line, and is about to return */
}

static void push(struct backtrace *stack, uint32_t function)
{
    if (stack->count < UNWIND_MAX_DEPTH)
        stack->functions[stack->count++] = function;
    else
        stack->is_whole = false;
}

/* Each call of the interpreter's loop gives way to the frames that it runs. They are paired from
 * the outside, which changes least between the sample and the reading; or from the inside, if the
 * outside of either is missing. */
static void merge(const struct named_stack *python, struct backtrace *stack)
{
    const struct backtrace native = *stack;
    ptrdiff_t surplus = 0;
    size_t next = 0;
    if (native.is_whole && python->read.is_whole) {
        for (size_t i = 0; i < python->read.count; i++)
            surplus += python->read.frames[i].is_entry;
        for (size_t i = 0; i < native.count; i++)
            surplus -= native.roles[i] == CODE_PYTHON_LOOP;
    }
    stack->count = 0;
    stack->is_whole &= python->read.is_whole;
    for (size_t i = 0; i < native.count; i++) {
        if (native.roles[i] == CODE_NATIVE)
            push(stack, native.functions[i]);
        if (native.roles[i] != CODE_PYTHON_LOOP)
            continue;
        for (surplus++; surplus > 0 && next < python->read.count; next++) {
            if (!python->is_shim[next])
                push(stack, python->functions[next]);
            surplus -= python->read.frames[next].is_entry;
        }
    }
    for (; next < python->read.count; next++)
        if (!python->is_shim[next])
            push(stack, python->functions[next]);
}

static int take_line(struct code *code, struct python_reader *reader,
                     const struct named_stack *python, struct backtrace *stack)
{
    if (stack->roles[0] == CODE_NATIVE && stack->place.is_line)
        return 0;
    uint32_t function = python->functions[0];
    stack->place = (struct place){.function = function, .is_line = true};
    return code_add_place(code, &stack->place, "%s:%" PRId64, code->file_names.items[function],
                          python_line(reader, &python->read.frames[0], &python->innermost));
}

static int add_frames(struct pythons *pythons, struct code *code, struct python_reader *reader,
                      struct thread *thread, uint64_t runtime, uint64_t top,
                      struct backtrace *stack)
{
    struct named_stack python;
    int result = -ENOENT;
    /* A frame may return while it is read, and a thread may get a new state. */
    for (int i = 0; result == -ENOENT && i < MOST_TRIES && !reader->was_refused; i++) {
        if (i || !thread->python_state)
            thread->python_state = python_find_thread(reader, runtime, top, &thread->python_id);
        result = read_named(pythons, code, reader, thread, &python);
    }
    if (!result && code->wants_lines)
        result = take_line(code, reader, &python, stack);
    else if (!result && stack->roles[0] != CODE_NATIVE)
        stack->place = (struct place){0};
    if (!result)
        merge(&python, stack);
    return result;
}

int pythons_add_frames(struct pythons *pythons, struct code *code, struct thread *thread,
                       const struct sample *sample, int64_t age, struct backtrace *stack)
{
    /* A library with large frames may hide the interpreter, but the thread is known by then. */
    if (stack->python_loop)
        thread->python_loop = stack->python_loop;
    else if (stack->is_whole || !stack->count)
        return 0;
    const struct mapping *mapping = process_mapping_at(thread->process, thread->python_loop);
    if (!mapping || !sample->has_registers)
        return 0;
    struct python_reader reader = {.tid = thread->tid};
    struct interpreter *interpreter;
    int result = find_interpreter(pythons, code, &reader, mapping, &interpreter);
    if (result < 0 || (interpreter && !interpreter->runtime))
        return result;
    result = -ENOENT;
    if (interpreter && age < TOO_LATE) {
        reader.layout = &interpreter->layout;
        result = add_frames(pythons, code, &reader, thread,
                            code_base(code, mapping) + interpreter->runtime,
                            sample->registers.slots[SLOT_STACK], stack);
    }
    pythons->outcome.read += !result;
    pythons->outcome.refused += reader.was_refused;
    pythons->outcome.missed += result == -ENOENT && !reader.was_refused;
    return result == -ENOMEM ? result : 0;
}

void pythons_free(struct pythons *pythons)
{
    lookup_free(&pythons->interpreters);
    lookup_free(&pythons->functions);
    names_free(&pythons->files);
    arena_free(&pythons->memory);
}
