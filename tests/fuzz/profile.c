/* What a profiled user controls: a program's file, and the registers and stack that are unwound by
 * it. The same bytes are also read as a sample, a list of mappings, lists of symbols, and Python's
 * objects. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "probes/profile/python_objects.h"
#include "probes/profile/symbols.h"
#include "probes/profile/unwind.h"
#include "tests/fuzz/fuzz.h"

enum {
    BASE = 0x10000,
    STACK_WORDS = 64,
    MOST_PLACES = 300
};

/* libelf 0.188 leaks the section names of some damaged files. */
/* NOLINTBEGIN(bugprone-reserved-identifier): LeakSanitizer's hook */
const char *__lsan_default_suppressions(void);
const char *__lsan_default_suppressions(void)
{
    return "leak:libelf.so";
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void unwind_everywhere(struct code *code, struct thread *thread, size_t size)
{
    uint64_t words[STACK_WORDS], top = 1ULL << 40;
    struct sample sample = {.user = {words, STACK_WORDS},
                            .has_registers = true,
                            .stack = {top, (const char *)words, sizeof words}};
    struct backtrace backtrace;
    for (size_t i = 0; i < STACK_WORDS; i++)
        words[i] = i % 2 ? BASE + i * 37 % size : top + 8 * (i + 2);
    for (size_t slot = 0; slot < N_SLOTS; slot++)
        sample.registers.slots[slot] = slot == SLOT_STACK ? top : top + 8 * slot;
    for (size_t at = 0; at < size; at += 1 + size / MOST_PLACES) {
        sample.registers.slots[SLOT_PC] = BASE + at;
        if (unwind(code, thread, &sample, &backtrace) < 0 || !backtrace.count)
            abort();
    }
}

static void read_as_sample(struct code *code, struct thread *thread, char *copy, size_t size)
{
    struct perf_event_header *record = (void *)copy;
    struct sample sample;
    struct backtrace backtrace;
    if (size < sizeof *record || size > UINT16_MAX)
        return;
    record->size = (uint16_t)size;
    if (sample_parse(record, &sample))
        unwind(code, thread, &sample, &backtrace);
}

/* Every other word becomes a pointer to one of them, or nothing would lead anywhere. */
static void read_as_python(uint64_t *words, size_t count)
{
    struct python_layout layout;
    struct python_reader reader = {&layout, getpid(), false};
    struct python_stack stack = {0};
    struct python_code code;
    char text[PYTHON_MAX_TEXT];
    uint64_t id;
    if (!count || python_layout_find(9 + words[0] % 5, &layout) < 0)
        return;
    for (size_t i = 0; i < count; i++)
        words[i] = words[i] & 1 ? (uintptr_t)&words[words[i] / 2 % count] : words[i] / 2;
    uint64_t thread = python_find_thread(&reader, (uintptr_t)words, words[0], &id);
    python_read_stack(&reader, thread, id, &stack);
    for (size_t i = 0; i < count && i < MOST_PLACES; i++) {
        uint64_t address = (uintptr_t)&words[i];
        uint32_t point;
        if (python_read_text(&reader, address, text))
            for (size_t at = 0, length; text[at]; at += length)
                if (!(length = text_decode(text + at, &point)))
                    abort();
        python_has_type(&reader, address, "code");
        if (python_read_code(&reader, address, &code))
            python_line(&reader, &(struct python_frame){address, words[i], false}, &code);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct code code = {.wants_lines = true};
    struct process process = {0};
    struct thread thread = {.tid = getpid(), .process = &process};
    struct symbols symbols = {0};
    struct stat status;
    const char *path = fuzz_write("program", data, size);
    if (code_open(&code, NULL, NULL) < 0 || stat(path, &status) < 0)
        abort();
    int file = code_add_file(&code, status.st_dev, status.st_ino, path);
    process_map(&process, (struct mapping){BASE, BASE + size, 0, (uint32_t)file});
    if (size)
        unwind_everywhere(&code, &thread, size);

    char *copy = fuzz_copy(data, size);
    read_as_sample(&code, &thread, copy, size);
    memcpy(copy, data, size);
    process_parse_maps(&process, &code, copy);
    symbols_parse_kernel(&symbols, copy);
    symbols_free(&symbols);
    symbols_parse_perf_map(&symbols, copy);
    symbols_free(&symbols);
    read_as_python((uint64_t *)copy, size / sizeof(uint64_t));
    symbols_free(&process.generated);
    free(copy);
    free(process.mappings.items);
    code_close(&code);
    return 0;
}
