/* Arithmetic with names and one-argument functions: sum(total(cycles)) / 2. */
#ifndef READER_METRICS_FORMULA_H
#define READER_METRICS_FORMULA_H

#include "base/arena.h"
#include "base/error.h"

enum formula_kind {
    FORMULA_NUMBER,
    FORMULA_NAME,
    FORMULA_CALL, /* name(left) */
    FORMULA_ADD,
    FORMULA_SUBTRACT,
    FORMULA_MULTIPLY,
    FORMULA_DIVIDE,
};

struct formula {
    enum formula_kind kind;
    double number;
    const char *name;
    struct formula *left, *right;
    int meaning; /* of the name: for the user of the formula to fill in */
};

int formula_parse(const char *text, struct arena *arena, struct formula **formula,
                  struct js_error *error);

#endif
