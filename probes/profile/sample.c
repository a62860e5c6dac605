#include "probes/profile/sample.h"

#include <string.h>

const struct stamp *record_stamp(const struct perf_event_header *record)
{
    size_t at =
        record->type == PERF_RECORD_SAMPLE ? sizeof *record : record->size - sizeof(struct stamp);
    return (const void *)((const char *)record + at);
}

struct words {
    const uint64_t *next;
    size_t left;
};

static const uint64_t *take(struct words *words, uint64_t count)
{
    if (count > words->left)
        return NULL;
    words->next += count;
    words->left -= count;
    return words->next - count;
}

static void split_chain(const uint64_t *addresses, size_t count, struct sample *sample)
{
    struct chain *chain = NULL;
    for (size_t i = 0; i < count; i++) {
        if (addresses[i] >= (uint64_t)PERF_CONTEXT_MAX) {
            chain = addresses[i] == (uint64_t)PERF_CONTEXT_KERNEL ? &sample->kernel
                    : addresses[i] == (uint64_t)PERF_CONTEXT_USER ? &sample->user
                                                                  : NULL;
            if (chain)
                *chain = (struct chain){addresses + i + 1, 0};
        } else if (chain) {
            chain->count++;
        }
    }
}

bool sample_parse(const struct perf_event_header *record, struct sample *sample)
{
    struct words words = {(const void *)record, record->size / sizeof(uint64_t)};
    const uint64_t *count, *items, *abi, *used;
    *sample = (struct sample){0};
    if (!take(&words, (sizeof *record + sizeof(struct stamp)) / sizeof(uint64_t)) ||
        !(count = take(&words, 1)) || !(items = take(&words, *count)))
        return false;
    split_chain(items, *count, sample);
    if (!(abi = take(&words, 1)))
        return false;
    if (*abi != PERF_SAMPLE_REGS_ABI_64)
        return true;
    if (!(items = take(&words, N_SLOTS)) || !(count = take(&words, 1)))
        return false;
    memcpy(sample->registers.slots, items, sizeof sample->registers.slots);
    sample->has_registers = true;
    sample->stack.address = sample->registers.slots[SLOT_STACK];
    if (!*count)
        return true;
    if (*count % 8 || !(items = take(&words, *count / 8)) || !(used = take(&words, 1)) ||
        *used > *count)
        return false;
    sample->stack.data = (const char *)items;
    sample->stack.size = *used;
    return true;
}
