/* A live file that lies in pieces, START.OFFSET.jsl, is known to the reader as START.*.jsl. */
#ifndef READER_INPUT_SEGMENTS_H
#define READER_INPUT_SEGMENTS_H

#include "reader/core/problems.h"
#include "record/packed/file.h"
#include "store/store.h"

#define JOINED_SUFFIX "*.jsl"

enum group_role {
    ROLE_OTHER,
    ROLE_LIVE,
    ROLE_SEGMENT,
    ROLE_JOINED,
    ROLE_PACKED
};

/* What a path says. Those with the same stem, FOLDER/START., are one file group. */
struct group_member {
    enum group_role role;
    size_t stem_length;
    uint64_t offset;
};

struct group_member group_member_of(const char *path);

struct file_group {
    ARRAY(struct stored_file) parts; /* the segments and the live file, by offset */
    bool has_segments;
    uint64_t end;                   /* of the live file, as far as the parts go */
    const struct stored_file *last; /* the part that goes that far */
    const struct stored_file *packed;
};

/* Collects the file group of `path` from these files, in place of the last. False without memory.
 */
bool file_group_gather(struct file_group *group, const char *path, const struct stored_file *files,
                       size_t n_files);

/* The parts as one file, whose stamp changes with any of theirs. */
struct stored_file file_group_describe(const struct file_group *group, const char *joined_path);

/* Where each part's bytes go in `out`, which gets their size; those of an overlap go once.
 * `ranges` has room for all. Returns how many were needed, -EFBIG or -ENOMEM. */
ssize_t parts_plan(const struct stored_file *parts, size_t n_parts, struct bytes *out,
                   struct store_range *ranges);

/* Sets the range's file, offset and size to the rest of the part that holds the byte at `offset`,
 * counted as parts_plan lays them out. Past the end it sets nothing. Gives the size of all. */
uint64_t parts_locate(const struct stored_file *parts, size_t n_parts, uint64_t offset,
                      struct store_range *range);

/* Whether bytes are missing between the parts. `problems` may be NULL. */
bool parts_report_holes(const struct stored_file *parts, size_t n_parts, const char *path,
                        struct problems *problems);

/* Whether the packed file has the last sample among these bytes of a live file, if there is one. */
bool tail_is_within(const uint8_t *tail, size_t size, const struct packed_file *packed);

#endif
