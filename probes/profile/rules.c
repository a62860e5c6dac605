#include "probes/profile/rules.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_OPERATIONS = 32,
    SLOT_CFA = N_SLOTS
};

/* DWARF's, but every constant is DW_OP_consts and every register DW_OP_bregx with a slot. */
struct operation {
    int64_t number;
    uint8_t atom, slot;
};

struct rule {
    const struct operation *operations;
    uint8_t count, slot;
    bool gives_value; /* else the address where the value is saved */
};

static struct operation simplify(const Dwarf_Op *op)
{
    uint8_t atom = op->atom;
    int64_t number = (int64_t)op->number;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        return (struct operation){atom - DW_OP_lit0, DW_OP_consts, 0};
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        return (struct operation){number, DW_OP_consts, 0};
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return (struct operation){number, DW_OP_bregx, (uint8_t)slot_of(atom - DW_OP_breg0)};
    if (atom == DW_OP_bregx || atom == DW_OP_regx)
        return (struct operation){atom == DW_OP_regx ? 0 : (int64_t)op->number2, DW_OP_bregx,
                                  (uint8_t)slot_of(op->number)};
    return (struct operation){number, atom, 0};
}

/* One that is too long gets no operations, and so fails when it is used. */
static bool compile(const Dwarf_Op *ops, size_t count, int slot, struct arena *memory,
                    struct rule *rule)
{
    bool is_marked = ops[count - 1].atom == DW_OP_stack_value;
    count = count > MOST_OPERATIONS ? 0 : count - is_marked;
    struct operation *operations = arena_alloc(memory, count + !count, sizeof *operations);
    for (size_t i = 0; operations && i < count; i++)
        operations[i] = simplify(&ops[i]);
    *rule = (struct rule){operations, (uint8_t)count, (uint8_t)slot,
                          slot == SLOT_CFA || is_marked || ops[0].atom == DW_OP_regx};
    return operations;
}

/* The offset from the frame's address at which a register is saved, or 1 if it is not. */
static int64_t saved_at(const struct rules *rules, int slot)
{
    for (const struct rule *rule = rules->list; rule < rules->list + rules->count; rule++) {
        const struct operation *ops = rule->operations;
        if (rule->slot == slot && !rule->gives_value && rule->count == 2 &&
            ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst)
            return ops[1].number;
    }
    return 1;
}

/* Where a call pushes the return address, any function may happen to push the frame pointer's
 * register next. One that keeps a frame pointer also finds its frame by it. */
static bool has_frame_record(const struct rules *rules)
{
    const struct rule *frame = rules->list;
    return (uint64_t)saved_at(rules, SLOT_FRAME) + 8 == (uint64_t)saved_at(rules, SLOT_PC) &&
           (SLOT_LINK >= 0 || (frame->count == 1 && frame->operations[0].atom == DW_OP_bregx &&
                               frame->operations[0].slot == FRAME_OR_STACK));
}

static int compile_frame(const struct libdw *dw, Dwarf_Frame *frame, struct arena *memory,
                         struct rules *rules)
{
    struct rule list[N_SLOTS + 1];
    Dwarf_Op room[3], *ops;
    size_t n_ops, count = 0;
    int return_column = dw->dwarf_frame_info(frame, NULL, NULL, &rules->is_signal_frame);
    if (return_column < 0 || dw->dwarf_frame_cfa(frame, &ops, &n_ops) < 0 || !n_ops)
        return 0;
    if (!compile(ops, n_ops, SLOT_CFA, memory, &list[count++]))
        return -ENOMEM;
    for (int slot = 0; slot < N_SLOTS; slot++) {
        int column = slot == SLOT_PC ? return_column : dwarf_number(slot);
        if (dw->dwarf_frame_register(frame, column, room, &ops, &n_ops) < 0)
            return 0;
        /* Any other register that is "undefined" is kept: libdw says so of x86-64's rbx. */
        rules->is_outermost |= slot == SLOT_PC && !n_ops && ops;
        if (n_ops && !compile(ops, n_ops, slot, memory, &list[count++]))
            return -ENOMEM;
    }
    if (!(rules->list = arena_copy(memory, list, count, sizeof *list)))
        return -ENOMEM;
    rules->count = (uint8_t)count;
    rules->has_frame_record = has_frame_record(rules);
    return 0;
}

int rules_find(const struct libdw *dw, Dwarf_CFI *cfi, uint64_t address, struct arena *memory,
               struct rules *rules)
{
    Dwarf_Frame *frame;
    *rules = (struct rules){0};
    if (!cfi || dw->dwarf_cfi_addrframe(cfi, address, &frame) < 0)
        return 0;
    int result = compile_frame(dw, frame, memory, rules);
    free(frame);
    return result;
}

static bool read_stack(const struct stack_copy *stack, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - stack->address;
    if (offset > stack->size || stack->size - offset < sizeof *value)
        return false;
    memcpy(value, stack->data + offset, sizeof *value);
    return true;
}

/* Those that compilers, linkers and C libraries use in call frame information. */
static bool combine(uint8_t atom, uint64_t *left, uint64_t right)
{
    switch (atom) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_minus:
        *left -= right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_or:
        *left |= right;
        return true;
    case DW_OP_shl:
        *left = right < 64 ? *left << right : 0;
        return true;
    case DW_OP_ge:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    default:
        return false;
    }
}

static bool evaluate(const struct rule *rule, const struct stack_copy *stack,
                     const struct registers *registers, uint64_t frame, uint64_t *value)
{
    uint64_t values[MOST_OPERATIONS];
    size_t depth = 0;
    for (size_t i = 0; i < rule->count; i++) {
        const struct operation *op = &rule->operations[i];
        bool is_good = true;
        if (op->atom == DW_OP_call_frame_cfa) {
            values[depth++] = frame;
        } else if (op->atom == DW_OP_plus_uconst && depth) {
            values[depth - 1] += (uint64_t)op->number;
        } else if (op->atom == DW_OP_bregx && op->slot < N_SLOTS) {
            values[depth++] = registers->slots[op->slot] + (uint64_t)op->number;
        } else if (op->atom == DW_OP_consts) {
            values[depth++] = (uint64_t)op->number;
        } else if (op->atom == DW_OP_deref && depth) {
            is_good = read_stack(stack, values[depth - 1], &values[depth - 1]);
        } else {
            is_good = op->atom == DW_OP_drop
                          ? depth >= 1
                          : depth >= 2 && combine(op->atom, &values[depth - 2], values[depth - 1]);
            depth -= is_good;
        }
        if (!is_good)
            return false;
    }
    if (depth && rule->gives_value)
        *value = values[depth - 1];
    return depth && (rule->gives_value || read_stack(stack, values[depth - 1], value));
}

/* On POWER the stack pointer always leads to the caller's, with the return address after it. */
static bool follow_frame_pointer(const struct stack_copy *stack, struct registers *registers)
{
    uint64_t record = registers->slots[FRAME_OR_STACK], next, pc;
    if (record < registers->slots[SLOT_STACK] || !read_stack(stack, record, &next) ||
        !read_stack(stack, SLOT_FRAME >= 0 ? record + 8 : next + 16, &pc))
        return false;
    registers->slots[SLOT_STACK] = record + 16;
    registers->stack_is_guess = SLOT_LINK >= 0 && SLOT_FRAME >= 0;
    registers->slots[FRAME_OR_STACK] = next;
    registers->slots[SLOT_PC] = pc & ADDRESS_BITS;
    return true;
}

bool rules_apply(const struct rules *rules, const struct stack_copy *stack, bool is_interrupted,
                 struct registers *registers)
{
    uint64_t frame;
    if (!rules->count)
        return follow_frame_pointer(stack, registers);
    if (registers->stack_is_guess && rules->has_frame_record)
        frame = registers->slots[FRAME_OR_STACK] - (uint64_t)saved_at(rules, SLOT_FRAME);
    else if (!evaluate(rules->list, stack, registers, 0, &frame))
        return false;
    struct registers caller = *registers;
    caller.stack_is_guess = false;
    bool has_pc = SLOT_LINK >= 0 && is_interrupted;
    caller.slots[SLOT_STACK] = frame;
    caller.slots[SLOT_PC] = registers->slots[LINK_OR_PC];
    for (const struct rule *rule = rules->list + 1; rule < rules->list + rules->count; rule++) {
        /* A register that an epilogue has popped is out of the copy's reach, and right as it is. */
        bool is_known = evaluate(rule, stack, registers, frame, &caller.slots[rule->slot]);
        if (rule->slot == SLOT_PC)
            has_pc = is_known;
    }
    caller.slots[SLOT_PC] &= ADDRESS_BITS;
    if (has_pc)
        *registers = caller;
    return has_pc;
}
