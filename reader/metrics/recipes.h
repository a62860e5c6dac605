/* Follows the signals' recipes through a table's times. A gauge counts as the rate of something:
 * its total is its level times seconds. */
#ifndef READER_METRICS_RECIPES_H
#define READER_METRICS_RECIPES_H

#include "reader/metrics/totals.h"

/* The share of its devices' time that a counter must be known for. What is left is a lower bound,
 * but only if the recipe does not overstate too: such a mix says nothing. */
#define LEAST_FOR_A_BOUND 0.5
#define LEAST_FOR_AN_ESTIMATE 0.9

/* A table whose series have been added to a type's. */
struct table_match {
    struct host_totals *totals;
    struct type_totals *type;
    const struct js_table *table;
    size_t *keys, *devices; /* the type's, for each of the table's */
    struct grid grid;
    bool follows; /* the window before had the type too */
};

/* Adds the table to each of the type's recipes. False if memory ran out. */
bool recipes_follow(const struct table_match *match);

/* Whether the terms that have keys are all of one kind, and there are some. */
bool recipe_has_one_kind(const struct type_totals *type, const struct recipe_totals *sums,
                         bool *is_gauge);

/* Makes an entry for each of the type's devices. False if memory ran out. */
bool recipe_list_devices(const struct type_totals *type, struct recipe_totals *sums);

/* Adds a part to another, of a longer time. */
void signal_part_add(struct signal_part *into, const struct signal_part *part, double share,
                     bool takes_peak);

/* Writes one device's rates, between the table's times. 1, 0 if the recipe does not fit the
 * table, or -ENOMEM. */
int recipe_device_rates(const struct recipe *recipe, const struct js_table *table, size_t device,
                        double *rates);

/* Standard deviation over mean, from sums of weights, values and squares. 0 if all are 0. */
double spread_of(double count, double sum, double squares);

#endif
