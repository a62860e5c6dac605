/* This processor's registers. A register's slot is its place in a sample; DWARF numbers them
 * otherwise. */
#ifndef PROBES_PROFILE_MACHINE_H
#define PROBES_PROFILE_MACHINE_H

#include <stdbool.h>
#include <stdint.h>

/* SLOT_LINK holds the return address on entry, where a register does. SLOT_FRAME points to the
 * caller's own frame pointer and the return address, in code that keeps frame pointers. */
#if defined(__x86_64__)

#define SAMPLED_REGISTERS 0xff01ffULL /* ax bx cx dx si di bp sp ip, r8 to r15 */
#define ADDRESS_BITS UINT64_MAX
enum {
    SLOT_FRAME = 6,
    SLOT_STACK = 7,
    SLOT_PC = 8,
    N_SLOTS = 17,
    SLOT_LINK = -1
};

static inline int dwarf_number(int slot)
{
    static const uint8_t numbers[N_SLOTS] = {0, 3, 2,  1,  4,  5,  6,  7, 16,
                                             8, 9, 10, 11, 12, 13, 14, 15};
    return numbers[slot];
}

#elif defined(__aarch64__)

#define SAMPLED_REGISTERS 0x1ffffffffULL /* x0 to x30, sp, pc */
#define ADDRESS_BITS 0xffffffffffffULL   /* above them, a return address may be signed */
enum {
    SLOT_FRAME = 29,
    SLOT_LINK = 30,
    SLOT_STACK = 31,
    SLOT_PC = 32,
    N_SLOTS = 33
};

static inline int dwarf_number(int slot)
{
    return slot;
}

#elif defined(__powerpc64__)

#define SAMPLED_REGISTERS 0x11ffffffffULL /* r0 to r31, nip, link */
#define ADDRESS_BITS UINT64_MAX
enum {
    SLOT_STACK = 1,
    SLOT_PC = 32,
    SLOT_LINK = 33,
    N_SLOTS = 34,
    SLOT_FRAME = -1
};

static inline int dwarf_number(int slot)
{
    return slot == SLOT_LINK ? 65 : slot == SLOT_PC ? 67 : slot;
}

#else

#define SAMPLED_REGISTERS 0 /* the profiler refuses to start */
#define ADDRESS_BITS UINT64_MAX
enum {
    SLOT_STACK,
    SLOT_PC,
    N_SLOTS,
    SLOT_FRAME = -1,
    SLOT_LINK = -1
};

static inline int dwarf_number(int slot)
{
    return slot;
}

#endif

/* Slots that every processor has. */
enum {
    FRAME_OR_STACK = SLOT_FRAME >= 0 ? SLOT_FRAME : SLOT_STACK,
    LINK_OR_PC = SLOT_LINK >= 0 ? SLOT_LINK : SLOT_PC
};

/* N_SLOTS if it is not sampled. */
static inline int slot_of(uint64_t number)
{
    int slot = 0;
    while (slot < N_SLOTS && (uint64_t)dwarf_number(slot) != number)
        slot++;
    return slot;
}

#endif
