/* The arithmetic is in assembly, so that no compiler can change its amount. A round has one
 * instruction for each of several registers, enough to keep every unit busy. Without FMA, half of
 * them add and half multiply. All start at 1, so no value is ever slow to compute with. */
#include "daemon/calibrate/loops.h"

#include <sys/auxv.h>

/* Both precisions, without FMA and with it. `bits` is 0 for scalars. */
#define LIST(name, bits, has_fma)                                                      \
    add_arithmetic(&list, #name "_single", name##_single, bits, false, 1);             \
    add_arithmetic(&list, #name "_double", name##_double, bits, true, 1);              \
    if (has_fma) {                                                                     \
        add_arithmetic(&list, #name "_single_fma", name##_single_fma, bits, false, 2); \
        add_arithmetic(&list, #name "_double_fma", name##_double_fma, bits, true, 2);  \
    }

struct loop_list {
    struct loop *items;
    size_t count;
};

/* clang-format off */
#if defined(__x86_64__)

#define N_REGISTERS 14
#define EVEN(text) ".irp r,0,2,4,6,8,10,12\n" text "\n.endr\n"
#define ODD(text) ".irp r,1,3,5,7,9,11,13\n" text "\n.endr\n"
#define ALL(text) ".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14\n" text "\n.endr\n"

#define LOOP(name, type, start, even, odd, end) \
    static void name(void *data, uint64_t rounds) \
    { \
        static const type ones[16] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}; \
        (void)data; \
        __asm__ volatile(ALL(start) ".p2align 5\n1:\n" EVEN(even) ODD(odd) "dec %0\njnz 1b\n" end \
                         : "+r"(rounds) : "r"(ones) \
                         : "cc", "memory", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", \
                           "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14"); \
    }

#define VEX_LOOP(name, type, even, odd, reg) \
    LOOP(name, type, "vmovups (%1),%%" reg "\\r", even " %%" reg "14,%%" reg "\\r,%%" reg "\\r", \
         odd " %%" reg "14,%%" reg "\\r,%%" reg "\\r", "vzeroupper")
#define FMA_LOOP(name, type, form, reg) \
    VEX_LOOP(name##_fma, type, "vfmadd213" form, "vfmadd213" form, reg)
#define SSE(name, type, form) \
    LOOP(name, type, "movups (%1),%%xmm\\r", "add" form " %%xmm14,%%xmm\\r", \
         "mul" form " %%xmm14,%%xmm\\r", "") \
    FMA_LOOP(name, type, form, "xmm")
#define AVX(name, type, form, reg) \
    VEX_LOOP(name, type, "vadd" form, "vmul" form, reg) \
    FMA_LOOP(name, type, form, reg)

SSE(scalar_single, float, "ss")
SSE(scalar_double, double, "sd")
SSE(sse_single, float, "ps")
SSE(sse_double, double, "pd")
AVX(avx_single, float, "ps", "ymm")
AVX(avx_double, double, "pd", "ymm")
AVX(avx512_single, float, "ps", "zmm")
AVX(avx512_double, double, "pd", "zmm")

#elif defined(__aarch64__)

#define N_REGISTERS 24
#define EVEN(text) ".irp r,0,2,4,6,8,10,12,14,16,18,20,22\n" text "\n.endr\n"
#define ODD(text) ".irp r,1,3,5,7,9,11,13,15,17,19,21,23\n" text "\n.endr\n"
#define ALL(text) ".irp r,24,25\n" text "\n.endr\n" EVEN(text) ODD(text)

#define LOOP(name, setup, start, even, odd) \
    static void name(void *data, uint64_t rounds) \
    { \
        (void)data; \
        __asm__ volatile(setup ALL(start) "1:\n" EVEN(even) ODD(odd) "subs %0,%0,1\nb.ne 1b" \
                         : "+r"(rounds) : \
                         : "cc", "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", \
                           "v10", "v11", "v12", "v13", "v14", "v15", "v16", "v17", "v18", "v19", \
                           "v20", "v21", "v22", "v23", "v24", "v25"); \
    }

/* A register is `reg`, its number, and `form`. */
#define PAIR(name, setup, reg, form, fma) \
    LOOP(name, setup, "fmov " reg "\\r\\()" form ",1.0", \
         "fadd " reg "\\r\\()" form "," reg "\\r\\()" form "," reg "24" form, \
         "fmul " reg "\\r\\()" form "," reg "\\r\\()" form "," reg "24" form) \
    LOOP(name##_fma, setup, "fmov " reg "\\r\\()" form ",1.0", fma, fma)
#define WITH_SVE ".arch_extension sve\n"

PAIR(scalar_single, "", "s", "", "fmadd s\\r,s24,s25,s\\r")
PAIR(scalar_double, "", "d", "", "fmadd d\\r,d24,d25,d\\r")
PAIR(neon_single, "", "v", ".4s", "fmla v\\r\\().4s,v24.4s,v25.4s")
PAIR(neon_double, "", "v", ".2d", "fmla v\\r\\().2d,v24.2d,v25.2d")
PAIR(sve_single, WITH_SVE "ptrue p0.b\n", "z", ".s", "fmla z\\r\\().s,p0/m,z24.s,z25.s")
PAIR(sve_double, WITH_SVE "ptrue p0.b\n", "z", ".d", "fmla z\\r\\().d,p0/m,z24.d,z25.d")

static unsigned sve_bits(void)
{
    uint64_t bytes;
    __asm__ volatile(WITH_SVE "cntb %0" : "=r"(bytes));
    return 8 * (unsigned)bytes;
}

#endif
/* clang-format on */

#ifdef N_REGISTERS
static void add_arithmetic(struct loop_list *list, const char *name, void (*run)(void *, uint64_t),
                           unsigned bits, bool is_double, unsigned operations)
{
    unsigned lanes = bits ? bits / (is_double ? 64 : 32) : 1;
    list->items[list->count++] = (struct loop){name, run, bits ? LOOP_VECTOR : LOOP_SCALAR,
                                               is_double, N_REGISTERS * lanes * operations};
}
#endif

/* To update a line is to read it and write it back, whatever the CPU does about lines that are only
 * written. The values change, since some CPUs skip the writing of zeros over zeros. */
#define MEMORY_LOOPS(name, bytes, attributes)                                              \
    typedef volatile double name##_vector __attribute__((vector_size(bytes)));             \
    static void attributes name##_read(void *data, uint64_t rounds)                        \
    {                                                                                      \
        for (name##_vector *at = data, *end = at + rounds * LOOP_STEP / (bytes); at < end; \
             at += 4)                                                                      \
            (void)at[0], (void)at[1], (void)at[2], (void)at[3];                            \
    }                                                                                      \
    static void attributes name##_update(void *data, uint64_t rounds)                      \
    {                                                                                      \
        for (name##_vector *at = data, *end = at + rounds * LOOP_STEP / (bytes); at < end; \
             at += 4)                                                                      \
            at[0] += 1, at[1] += 1, at[2] += 1, at[3] += 1;                                \
    }

MEMORY_LOOPS(memory, 16, )
#if defined(__x86_64__)
MEMORY_LOOPS(avx_memory, 32, __attribute__((target("avx"))))
#endif

size_t loops_list(struct loop loops[MOST_LOOPS])
{
    struct loop_list list = {loops, 0};
    struct loop reading = {"memory_read", memory_read, LOOP_MEMORY, .work = LOOP_STEP};
    struct loop updating = {"memory_update", memory_update, LOOP_MEMORY, .work = 2 * LOOP_STEP};
#if defined(__x86_64__)
    bool has_fma = __builtin_cpu_supports("fma");
    LIST(scalar, 0, has_fma)
    LIST(sse, 128, has_fma)
    if (__builtin_cpu_supports("avx")) {
        LIST(avx, 256, has_fma)
        reading.run = avx_memory_read;
        updating.run = avx_memory_update;
    }
    if (__builtin_cpu_supports("avx512f")) {
        LIST(avx512, 512, true)
    }
#elif defined(__aarch64__)
    LIST(scalar, 0, true)
    LIST(neon, 128, true)
    if (getauxval(AT_HWCAP) & HWCAP_SVE) {
        LIST(sve, sve_bits(), true)
    }
#endif
    loops[list.count++] = reading;
    loops[list.count++] = updating;
    return list.count;
}
