/* Runs each loop for a few rounds, and prints its name and the work that it claims. The tests build
 * it for each processor, and count its instructions. It fails unless all of the memory
 * was updated once. */
#include <stdio.h>

#include "base/array.h"
#include "daemon/calibrate/loops.h"

enum {
    ROUNDS = 3
};

int main(void)
{
    static _Alignas(LOOP_STEP) double memory[ROUNDS * LOOP_STEP / sizeof(double)];
    struct loop loops[MOST_LOOPS];
    for (size_t i = 0, count = loops_list(loops); i < count; i++) {
        loops[i].run(memory, ROUNDS);
        printf("%s %u\n", loops[i].name, ROUNDS * loops[i].work);
    }
    for (size_t i = 0; i < COUNT_OF(memory); i++)
        if (memory[i] != 1)
            return 1;
    return 0;
}
