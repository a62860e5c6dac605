/* How to get the caller's registers at one instruction. libdw reads the call frame information;
 * its answer is kept in this form, because asking again costs a hundred times more. */
#ifndef PROBES_PROFILE_RULES_H
#define PROBES_PROFILE_RULES_H

#include "base/arena.h"
#include "probes/profile/libdw.h"
#include "probes/profile/machine.h"

struct registers {
    uint64_t slots[N_SLOTS];
    bool stack_is_guess; /* on AArch64 a frame pointer does not tell where its frame ends */
};

/* The top of a thread's stack, as a sample holds it. */
struct stack_copy {
    uint64_t address;
    const char *data;
    size_t size;
};

struct rules {
    const struct rule *list; /* the first gives the frame's address */
    uint8_t count;           /* 0 if nothing is known */
    bool is_outermost;
    bool is_signal_frame;  /* the caller was interrupted, and made no call */
    bool has_frame_record; /* the frame pointer leads to the return address */
};

/* Leaves *rules empty if `cfi`, which may be NULL, does not cover the address. 0 or -ENOMEM. */
int rules_find(const struct libdw *dw, Dwarf_CFI *cfi, uint64_t address, struct arena *memory,
               struct rules *rules);

/* Turns the registers into the caller's; with no rules, by the frame pointer. False, changing
 * nothing, if the return address cannot be had. `is_interrupted`: this frame made no call. */
bool rules_apply(const struct rules *rules, const struct stack_copy *stack, bool is_interrupted,
                 struct registers *registers);

#endif
