/* Telling whether a file, or anything else, has changed. */
#ifndef READER_CORE_STAMP_H
#define READER_CORE_STAMP_H

#include "store/folder.h"

static inline uint64_t hash_mix(uint64_t hash, uint64_t more)
{
    hash = (hash ^ more) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

/* A number that changes when the file does. 0, which equals nothing, if it could not be examined,
 * or changed so lately that the next change might leave its times as they are. */
uint64_t file_stamp(const struct stored_file *file);

#endif
