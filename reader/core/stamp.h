/* Telling whether a file has changed. */
#ifndef READER_CORE_STAMP_H
#define READER_CORE_STAMP_H

#include "base/hash_table.h"
#include "store/folder.h"

/* A number that changes when the file does. 0, which equals nothing, if it could not be examined,
 * or changed so lately that the next change might leave its times as they are. */
uint64_t file_stamp(const struct stored_file *file);

#endif
