#include "probes/profile/unwind.h"

struct walk {
    const struct sample *sample;
    struct registers registers;
    bool is_interrupted; /* else the program counter is a return address */

    /* The kernel's chain reaches beyond the copy of the stack, but is only right as far as
     * functions keep frame pointers. It is trusted while it has agreed with every step. */
    bool chain_agrees, follows_chain;
    size_t next_in_chain;
};

static uint64_t peek_chain(const struct walk *walk)
{
    const struct chain *chain = &walk->sample->user;
    return walk->next_in_chain < chain->count ? chain->addresses[walk->next_in_chain] & ADDRESS_BITS
                                              : 0;
}

static bool step_by_chain(struct walk *walk, const struct rules *rules)
{
    uint64_t pc = peek_chain(walk);
    walk->follows_chain = true;
    walk->next_in_chain++;
    walk->registers.slots[SLOT_PC] = pc;
    return walk->chain_agrees && rules->has_frame_record && pc;
}

static bool step(struct walk *walk, const struct rules *rules)
{
    const uint64_t *slots = walk->registers.slots;
    int frame_slot = SLOT_FRAME >= 0 ? SLOT_FRAME : SLOT_STACK;
    uint64_t stack = slots[SLOT_STACK], frame = slots[frame_slot];
    if (walk->follows_chain ||
        !rules_apply(rules, &walk->sample->stack, walk->is_interrupted, &walk->registers))
        return step_by_chain(walk, rules);
    if (rules->has_frame_record || !rules->count) {
        walk->chain_agrees &= peek_chain(walk) == slots[SLOT_PC];
        walk->next_in_chain++;
    } else {
        walk->chain_agrees &= frame == slots[frame_slot];
    }
    /* A signal's handler may have a stack of its own. */
    return slots[SLOT_STACK] >= stack || rules->is_signal_frame;
}

int unwind(struct code *code, const struct thread *thread, const struct sample *sample,
           struct backtrace *out)
{
    struct walk walk = {sample, sample->registers, true, true, false, 1};
    if (!sample->has_registers && sample->user.count)
        walk.registers.slots[SLOT_PC] = sample->user.addresses[0];
    out->count = 0;
    out->is_whole = !sample->has_registers && !sample->user.count;
    while (!out->is_whole && out->count < UNWIND_MAX_DEPTH) {
        /* A call may be its function's last instruction. */
        uint64_t address = walk.registers.slots[SLOT_PC] - !walk.is_interrupted;
        const struct mapping *mapping = process_mapping_at(thread->process, address);
        struct location location;
        if (!mapping)
            break;
        if (code_locate(code, mapping, address, thread->tid, &location) < 0)
            return -ENOMEM;
        out->functions[out->count++] = location.function;
        out->is_whole = location.rules.is_outermost;
        if (out->is_whole || !sample->has_registers || !step(&walk, &location.rules))
            break;
        out->is_whole = location.rules.count && !walk.registers.slots[SLOT_PC];
        walk.is_interrupted = location.rules.is_signal_frame;
    }
    return 0;
}
