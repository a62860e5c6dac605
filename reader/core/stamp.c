#include "reader/core/stamp.h"

#include <stdlib.h>

#include "record/record.h"

/* The device is left out: a shared file system has another on each host. */
uint64_t file_stamp(const struct stored_file *file)
{
    int64_t tick = file->changed % NS_PER_SECOND ? NS_PER_SECOND / 100 : 2 * NS_PER_SECOND;
    if (file->failure || llabs(file->examined - file->changed) <= tick)
        return 0;
    uint64_t stamp = hash_mix(hash_mix(1, file->size), file->inode ^ file->version);
    stamp = hash_mix(hash_mix(stamp, (uint64_t)file->modified), (uint64_t)file->changed);
    return stamp ? stamp : 1;
}
