#include "probes/profile/unwind.h"

struct walk {
    const struct sample *sample;
    struct registers registers;
    bool is_interrupted; /* else the program counter is a return address */

    /* The kernel's chain reaches beyond the copy of the stack, but is only right as far as
     * functions keep frame pointers. It is trusted while it has agreed with every step. */
    bool chain_agrees, follows_chain;
    size_t next_in_chain;

    bool took_link;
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

/* Code with no rules, such as AArch64's stubs and vDSO, may have made no frame; then its frame
 * pointer would skip the caller, which the link register names. */
static bool step_by_link(struct walk *walk, const struct rules *rules)
{
    if (SLOT_LINK < 0 || rules->count || !walk->is_interrupted)
        return false;
    struct registers by_frame = walk->registers;
    uint64_t link = by_frame.slots[LINK_OR_PC] & ADDRESS_BITS;
    if (rules_apply(rules, &walk->sample->stack, true, &by_frame) &&
        by_frame.slots[SLOT_PC] == link)
        return false;
    walk->registers.slots[SLOT_PC] = link;
    walk->registers.stack_is_guess = SLOT_FRAME >= 0;
    return true;
}

static bool step(struct walk *walk, const struct rules *rules)
{
    const uint64_t *slots = walk->registers.slots;
    uint64_t stack = slots[SLOT_STACK], frame = slots[FRAME_OR_STACK];
    walk->took_link = step_by_link(walk, rules);
    if (walk->took_link)
        return true;
    if (walk->follows_chain ||
        !rules_apply(rules, &walk->sample->stack, walk->is_interrupted, &walk->registers))
        return step_by_chain(walk, rules);
    if (rules->has_frame_record || !rules->count) {
        walk->chain_agrees &= peek_chain(walk) == slots[SLOT_PC];
        walk->next_in_chain++;
    } else {
        walk->chain_agrees &= frame == slots[FRAME_OR_STACK];
    }
    /* A signal's handler may have a stack of its own. */
    return slots[SLOT_STACK] >= stack || rules->is_signal_frame;
}

static void add_frames(struct backtrace *out, const struct location *location, uint64_t address)
{
    if (!out->count)
        out->place = location->place;
    if (location->role == CODE_PYTHON_LOOP)
        out->python_loop = address;
    for (size_t i = location->n_inlined; i-- && out->count < UNWIND_MAX_DEPTH - 1;) {
        out->roles[out->count] = location->role == CODE_NATIVE ? CODE_NATIVE : CODE_PYTHON;
        out->functions[out->count++] = location->inlined[i];
    }
    out->roles[out->count] = (uint8_t)location->role;
    out->functions[out->count++] = location->function;
}

static int locate(struct code *code, const struct thread *thread, const struct mapping *mapping,
                  uint64_t address, struct location *out)
{
    const char *name = NULL;
    if (code_locate(code, mapping, address, thread->tid, out) < 0 ||
        (!mapping->file && thread_name_generated(thread, address, &name) < 0))
        return -ENOMEM;
    int number = name ? code_add_function(code, name, CODE_NO_FILE) : (int)out->function;
    out->function = (uint32_t)number;
    return number < 0 ? number : 0;
}

int unwind(struct code *code, const struct thread *thread, const struct sample *sample,
           struct backtrace *out)
{
    struct walk walk = {.sample = sample,
                        .registers = sample->registers,
                        .is_interrupted = true,
                        .chain_agrees = true,
                        .next_in_chain = 1};
    if (!sample->has_registers && sample->user.count)
        walk.registers.slots[SLOT_PC] = sample->user.addresses[0];
    out->count = out->python_loop = 0;
    out->place = (struct place){0};
    out->is_whole = !sample->has_registers && !sample->user.count;
    while (!out->is_whole && out->count < UNWIND_MAX_DEPTH) {
        /* A call may be its function's last instruction. */
        uint64_t address = walk.registers.slots[SLOT_PC] - !walk.is_interrupted;
        const struct mapping *mapping = process_mapping_at(thread->process, address);
        struct location location;
        if (!mapping)
            break;
        if (locate(code, thread, mapping, address, &location) < 0)
            return -ENOMEM;
        /* After a call, the link register points into the function itself. */
        if (!walk.took_link || location.function != out->functions[out->count - 1])
            add_frames(out, &location, address);
        out->is_whole = location.rules.is_outermost;
        if (out->is_whole || !sample->has_registers || !step(&walk, &location.rules))
            break;
        out->is_whole = location.rules.count && !walk.registers.slots[SLOT_PC];
        walk.is_interrupted = location.rules.is_signal_frame;
    }
    return 0;
}
