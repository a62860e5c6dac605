/* Saves a host's totals, and takes them up again. */
#ifndef READER_METRICS_TOTALS_CODEC_H
#define READER_METRICS_TOTALS_CODEC_H

#include "reader/core/codec.h"
#include "reader/metrics/totals.h"

/* Codes an array's length and gives it. When reading, the array gets so many zeroed items. */
#define CODE_ARRAY(codec, array) \
    codec_array(codec, &(array).items, &(array).count, &(array).capacity, sizeof *(array).items)

size_t codec_array(struct codec *codec, void *address_of_items, size_t *count, size_t *capacity,
                   size_t item_size);

/* When reading, the totals must be new, with the plan that they had. */
void codec_totals(struct codec *codec, struct host_totals *totals);

/* Each interval of the old grid must lie in one of the new. False if memory ran out. */
bool totals_change_grid(struct host_totals *totals, struct grid old, struct grid new);

#endif
