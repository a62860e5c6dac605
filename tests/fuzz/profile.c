/* What a profiled user controls: a program's file, and the registers and stack that are unwound by
 * it. The same bytes are also read as a sample, a list of mappings and the kernel's symbols. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct code code = {0};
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
    free(copy);
    free(process.mappings.items);
    code_close(&code);
    return 0;
}
