#include "probes/profile/calls.h"

#include <stdlib.h>

#include "base/text.h"
#include "probes/profile/demangle.h"
#include "probes/profile/symbols.h"

#define IN_KERNEL 0x80000000U /* the rest of such a frame is an index of kernel_addresses */
#define KERNEL_FILE "[kernel]"
#define UNNAMED_IN_KERNEL KERNEL_FILE "_[k]"

enum {
    MOST_KERNEL_FRAMES = 256,
    MOST_FRAMES = 3 + UNWIND_MAX_DEPTH + MOST_KERNEL_FRAMES
};

struct call {
    uint32_t parent; /* its index + 1, or 0 */
    uint32_t frame;
    uint64_t count;
};

/* -ENOSPC if it would take a node past `most`. */
static int count_path(struct calls *calls, const uint32_t *frames, size_t count, size_t most)
{
    uint32_t node = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t child = lookup_get(&calls->children, node, frames[i]);
        if (!child) {
            if (calls->nodes.count + count - i > most)
                return -ENOSPC;
            uint32_t *place = lookup_place(&calls->children, node, frames[i]);
            if (!place || !ARRAY_PUSH(calls->nodes, (struct call){node, frames[i], 0}))
                return -ENOMEM;
            child = *place = (uint32_t)calls->nodes.count;
        }
        node = child;
    }
    calls->nodes.items[node - 1].count++;
    return 0;
}

static bool add_kernel_frame(struct calls *calls, uint64_t address, uint32_t *frame)
{
    uint32_t *number = lookup_place(&calls->kernel_frames, address, 0);
    if (!number || (!*number && !ARRAY_PUSH(calls->kernel_addresses, address)))
        return false;
    if (!*number)
        *number = (uint32_t)calls->kernel_addresses.count;
    *frame = IN_KERNEL | (*number - 1);
    return true;
}

static bool add_named_frame(struct code *code, const char *name, uint32_t *frame)
{
    int number = code_add_function(code, name, NULL);
    *frame = (uint32_t)number;
    return number >= 0;
}

/* Twice the limit leaves room for these short stacks; past that, one node takes all. */
static int count_without_callers(struct calls *calls, struct code *code, uint32_t program,
                                 uint32_t leaf)
{
    uint32_t frames[] = {program, 0, leaf};
    if (!add_named_frame(code, PROFILE_TOO_MANY_STACKS, &frames[1]))
        return -ENOMEM;
    calls->without_callers++;
    int result = count_path(calls, frames, COUNT_OF(frames), 2 * calls->most_nodes);
    return result == -ENOSPC ? count_path(calls, &frames[1], 1, SIZE_MAX) : result;
}

int calls_add(struct calls *calls, struct code *code, const char *part, const char *program,
              const struct backtrace *user, struct chain kernel)
{
    uint32_t frames[MOST_FRAMES];
    size_t count = 0;
    if (user->place.text) {
        uint32_t *samples = lookup_place(&calls->places, user->place.text, user->place.function);
        if (!samples)
            return -ENOMEM;
        ++*samples;
        calls->has_lines |= user->place.is_line;
    }
    if ((part && !add_named_frame(code, part, &frames[count++])) ||
        !add_named_frame(code, program, &frames[count++]) ||
        (!user->is_whole && !add_named_frame(code, PROFILE_TRUNCATED, &frames[count++])))
        return -ENOMEM;
    calls->truncated += !user->is_whole;
    for (size_t i = user->count; i--;)
        frames[count++] = user->functions[i];
    for (size_t i = kernel.count < MOST_KERNEL_FRAMES ? kernel.count : MOST_KERNEL_FRAMES; i--;)
        if (!add_kernel_frame(calls, kernel.addresses[i] - (i > 0), &frames[count++]))
            return -ENOMEM;
    int result = count_path(calls, frames, count, calls->most_nodes);
    return result == -ENOSPC ? count_without_callers(calls, code, frames[0], frames[count - 1])
                             : result;
}

/* Only now is /proc/kallsyms read, which takes a tenth of a second. */
static int name_kernel_frames(const struct calls *calls, const char **names, struct arena *memory)
{
    struct symbols symbols = {0};
    struct bytes text = {0};
    int result = 0;
    if (calls->kernel_addresses.count && proc_read(&text, "/proc/kallsyms") == 0)
        result = symbols_parse_kernel(&symbols, text.data);
    for (size_t i = 0; !result && i < calls->kernel_addresses.count; i++) {
        const char *name = symbols_find(&symbols, calls->kernel_addresses.items[i]);
        names[i] = name ? arena_printf(memory, "%s_[k]", name) : UNNAMED_IN_KERNEL;
        result = names[i] ? 0 : -ENOMEM;
    }
    free(text.data);
    symbols_free(&symbols);
    return result;
}

static int note_file(struct profile *profile, const char *name, const char *file)
{
    ssize_t frame = names_find(&profile->stacks.frames, name);
    if (frame < 0 || !file || profile->files.items[frame])
        return 0;
    return (profile->files.items[frame] = arena_strdup(&profile->memory, file)) ? 0 : -ENOMEM;
}

static int most_sampled_first(const void *left, const void *right)
{
    const struct profile_place *a = left, *b = right;
    return a->samples != b->samples ? ORDER(b->samples, a->samples) : strcmp(a->place, b->place);
}

static int export_places(const struct calls *calls, const struct code *code, const char **names,
                         struct profile *profile)
{
    for (size_t i = 0; i < calls->places.entries.count; i++) {
        const struct lookup_entry *entry = &calls->places.entries.items[i];
        struct profile_place place = {
            arena_strdup(&profile->memory, code->places.list.items[entry->a - 1]),
            arena_strdup(&profile->memory, names[entry->b]), entry->number};
        if (!place.place || !place.function || !ARRAY_PUSH(profile->places, place))
            return -ENOMEM;
    }
    ARRAY_SORT(profile->places, most_sampled_first);
    profile->has_lines = calls->has_lines;
    return 0;
}

/* `names` has those of the functions, then those of the kernel's addresses. */
static int export_named(const struct calls *calls, const struct code *code, const char **names,
                        struct profile *profile, struct js_error *error)
{
    size_t n_functions = code->functions.list.count;
    int result = 0;
    for (size_t i = 0; !result && i < calls->nodes.count; i++) {
        const char *frames[MOST_FRAMES], **first = frames + MOST_FRAMES;
        if (!calls->nodes.items[i].count)
            continue;
        for (size_t node = i + 1; node; node = calls->nodes.items[node - 1].parent) {
            uint32_t frame = calls->nodes.items[node - 1].frame;
            const char *name = names[frame & IN_KERNEL ? n_functions + (frame - IN_KERNEL) : frame];
            if (node == i + 1 || !text_equal(name, UNNAMED_IN_KERNEL) || !text_equal(name, *first))
                *--first = name;
        }
        result = stacks_add(&profile->stacks, first, (size_t)(frames + MOST_FRAMES - first),
                            calls->nodes.items[i].count, error);
    }
    if (result < 0)
        return result;
    profile->files.count = profile->stacks.frames.list.count;
    result = ARRAY_RESERVE(profile->files, profile->files.count + 1) ? 0 : -ENOMEM;
    for (size_t i = 0; !result && i < n_functions + calls->kernel_addresses.count; i++)
        result =
            note_file(profile, names[i], i < n_functions ? code->file_names.items[i] : KERNEL_FILE);
    return result < 0 || export_places(calls, code, names, profile) < 0 ? error_no_memory(error)
                                                                        : 0;
}

int calls_export(const struct calls *calls, const struct code *code, struct profile *profile,
                 struct js_error *error)
{
    struct arena memory = {0};
    size_t n_functions = code->functions.list.count;
    const char **names =
        arena_alloc(&memory, n_functions + calls->kernel_addresses.count + 1, sizeof *names);
    for (size_t i = 0; names && i < n_functions; i++)
        names[i] = code->functions.list.items[i];
    int result = !names || demangle_all(names, n_functions, &memory) < 0 ||
                         name_kernel_frames(calls, names + n_functions, &memory) < 0
                     ? error_no_memory(error)
                     : export_named(calls, code, names, profile, error);
    profile->truncated = calls->truncated;
    profile->without_callers = calls->without_callers;
    arena_free(&memory);
    return result;
}

void calls_free(struct calls *calls)
{
    free(calls->nodes.items);
    lookup_free(&calls->children);
    lookup_free(&calls->places);
    free(calls->kernel_addresses.items);
    lookup_free(&calls->kernel_frames);
}
