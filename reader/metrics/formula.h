/* Arithmetic and conditions, with names and functions:
 *
 *     sum(total(cycles)) / 2
 *     cpu_usage < 0.2 and not (nodes <= 4 or state == "FAILED")
 *
 * From loosest to tightest: or, and, not, comparisons, + and -, * and /, a sign. The words may be
 * in any letter case; = means ==, and <> means !=. A number may have a unit: 20%, 2h, 8GiB. */
#ifndef READER_METRICS_FORMULA_H
#define READER_METRICS_FORMULA_H

#include <stdbool.h>

#include "base/arena.h"
#include "base/error.h"

enum formula_kind {
    FORMULA_NUMBER,
    FORMULA_NAME,
    FORMULA_CALL, /* name(left) or name(left, right) */
    FORMULA_ADD,
    FORMULA_SUBTRACT,
    FORMULA_MULTIPLY,
    FORMULA_DIVIDE,
    FORMULA_TEXT, /* in single or double quotes; `name` holds it */
    FORMULA_LESS, /* from here on, conditions */
    FORMULA_LESS_OR_EQUAL,
    FORMULA_GREATER,
    FORMULA_GREATER_OR_EQUAL,
    FORMULA_EQUAL,
    FORMULA_UNEQUAL,
    FORMULA_AND,
    FORMULA_OR,
    FORMULA_NOT, /* not left */
};

struct formula {
    enum formula_kind kind;
    double number;
    const char *name;
    struct formula *left, *right;
    int meaning, index; /* of the name: for the user of the formula to fill in */
};

static inline bool formula_is_condition(const struct formula *node)
{
    return node->kind >= FORMULA_LESS;
}

/* Whether a formula could use the text as a name. */
bool formula_is_name(const char *text);

/* The operands of and, or and not are always conditions, and those of other operators never are.
 * -x is read as 0 - x. */
int formula_parse(const char *text, struct arena *arena, struct formula **formula,
                  struct js_error *error);

#endif
