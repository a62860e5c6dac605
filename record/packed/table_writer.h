/* Collects one type's rows for a block, and writes them as chunks. */
#ifndef RECORD_PACKED_TABLE_WRITER_H
#define RECORD_PACKED_TABLE_WRITER_H

#include "base/names.h"
#include "record/packed/key_encoder.h"
#include "record/rows.h"

/* Start with {.type = TYPE}. */
struct table_writer {
    const struct rec_type *type;
    size_t type_number;
    struct names names;
    ARRAY(struct name_use) uses; /* by the number of the name */
    ARRAY(struct table_device) devices;
    ARRAY(uint32_t) members;       /* the devices of each lineup, end to end */
    ARRAY(size_t) lineup_ends;     /* in `members` */
    ARRAY(uint32_t) lineup_of_row; /* from 1; 0 where the type was not read */
    ARRAY(uint64_t) values;        /* the rows as they came */
    ARRAY(uint8_t) states;
};

/* At most how many cells its columns would have with one more row. */
size_t table_writer_cells_with(const struct table_writer *table, const struct rec_rows *rows);

/* False if memory ran out. */
bool table_writer_add(struct table_writer *table, const struct rec_rows *rows);

struct written_chunks {
    struct byte_writer out; /* each chunk ends in room for its checksum */
    ARRAY(size_t) ends;
};

/* Appends the chunks, and the table's part of the block's entry. False if memory ran out. */
bool table_writer_write(const struct table_writer *table, struct key_encoder *encoder,
                        struct written_chunks *chunks, struct byte_writer *entry);
void table_writer_free(struct table_writer *table);

#endif
