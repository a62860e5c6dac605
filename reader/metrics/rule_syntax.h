/* Parses rules' formulas and phrases, and gives the names in them their meanings. */
#ifndef READER_METRICS_RULE_SYNTAX_H
#define READER_METRICS_RULE_SYNTAX_H

#include "reader/metrics/rules.h"

enum value_type {
    NUMBER,
    CONDITION,
    TEXT
};

struct binding {
    const struct rules *rules;
    size_t n_figures; /* that may be used */
    bool on_host;
    struct js_error *error;
};

/* Or -1. */
int figure_index(const struct rules *rules, const char *name);

int rule_read_formula(struct rules *rules, const char *text, enum value_type type,
                      struct binding binding, const struct formula **formula);
int rule_read_phrases(struct rules *rules, const char *value, struct binding binding,
                      const struct phrase **first);

#endif
