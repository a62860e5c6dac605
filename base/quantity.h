/* Figures as people read them. The result lasts to the end of the statement: spell_x(...).text. */
#ifndef BASE_QUANTITY_H
#define BASE_QUANTITY_H

#include <stdint.h>
#include <stdio.h>

struct spelt {
    char text[96];
};

/* Fills and gives the function's own `struct spelt spelt`. */
#define spell(...) (snprintf(spelt.text, sizeof spelt.text, __VA_ARGS__), spelt)

struct spelt spell_duration(int64_t nanoseconds);            /* 2h 17m 37s */
struct spelt spell_nanoseconds(uint64_t count);              /* 5.57 us */
struct spelt spell_quantity(double value, const char *unit); /* 46.6 GB/s; 99.8% for "ratio" */

#endif
