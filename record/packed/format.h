/* The constants of the packed format that its reader and writer share. See docs/formats.md. */
#ifndef RECORD_PACKED_FORMAT_H
#define RECORD_PACKED_FORMAT_H

#include <libdeflate.h>

#include "record/bytes.h"
#include "record/packed/file.h"

#define PACKED_SIGNATURE "\x89JSP\0\r\n\x1a"

enum {
    PACKED_MAJOR = 2, /* the newest; version 1 is still written until a sample is partial */
    PACKED_MINOR = 0,
    SIGNATURE_SIZE = 8,
    TRAILER_SIZE = 4 + SIGNATURE_SIZE,
    CHECKSUM_SIZE = 4,
};

/* Offsets in a parcel: a block's head, or the footer. */
enum {
    PARCEL_SIZE_AT = 4,
    PARCEL_MAJOR_AT = 8,
    PARCEL_MINOR_AT = 9,
    PARCEL_KIND_AT = 10,
    PARCEL_CODING_AT = 11,
    PARCEL_INFLATED_AT = 12,
    PARCEL_PREFIX = 16
};

enum parcel_kind {
    PARCEL_HEAD,
    PARCEL_FOOTER
};

enum parcel_coding {
    CODING_STORED,
    CODING_DEFLATE
};

enum entry_kind {
    ENTRY_ORIGIN,
    ENTRY_HEADER,
    ENTRY_TYPE,
    ENTRY_JOB,
    ENTRY_FAULT,
    ENTRY_BLOCK,
    ENTRY_GAP
};

enum {
    SAMPLE_HAS_MONOTONIC = 1,
    SAMPLE_HAS_JOBS = 2,
    SAMPLE_HAS_MARKS = 4,
    SAMPLE_IS_PARTIAL = 8
};

/* It starts from the offset, so that sound bytes in the wrong place are damage too. */
static inline uint32_t checksum_at(uint64_t offset, const void *data, size_t size)
{
    return libdeflate_crc32((uint32_t)offset, data, size);
}

int packed_read(const struct packed_source *source, uint64_t offset, size_t size, void *out);

#endif
