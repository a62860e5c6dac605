/* The accounting(5) file of Grid Engine: SGE, and UGE with its later fields and milliseconds. */
#ifndef READER_ACCOUNTING_GRID_ENGINE_H
#define READER_ACCOUNTING_GRID_ENGINE_H

#include "reader/accounting/fields.h"

/* 0, -EINVAL or -ENOMEM. One task of a parallel job comes out as a step. */
int grid_engine_parse(struct accounting_reading *reading, const struct fields *fields,
                      struct parsed_row *parsed, struct js_error *error);

#endif
