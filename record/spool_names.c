#include "record/spool_names.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "record/record.h"

struct spool_name spool_record_name(uint64_t start, bool packed)
{
    struct spool_name name;
    snprintf(name.text, sizeof name.text, "%" PRIu64 "%s", start,
             packed ? REC_PACKED_SUFFIX : REC_LIVE_SUFFIX);
    return name;
}

struct spool_name spool_receipt_name(uint64_t start, bool packed)
{
    struct spool_name name;
    snprintf(name.text, sizeof name.text, ".%.32s.shipped", spool_record_name(start, packed).text);
    return name;
}

bool spool_parse_name(const char *name, uint64_t *start, bool *packed)
{
    *start = strtoull(name, NULL, 10);
    *packed = text_ends(name, REC_PACKED_SUFFIX);
    return *start <= REC_MAX_TIME / NS_PER_SECOND &&
           text_equal(name, spool_record_name(*start, *packed).text);
}

bool spool_parse_receipt_name(const char *name, uint64_t *start, bool *packed)
{
    *start = *name ? strtoull(name + 1, NULL, 10) : 0;
    *packed = strstr(name, REC_PACKED_SUFFIX) != NULL;
    return text_equal(name, spool_receipt_name(*start, *packed).text);
}

bool spool_parse_namesake(const char *name, uint64_t *start)
{
    char *rest;
    *start = strtoull(name, &rest, 10);
    if (!text_is_digit(*name) || *rest != '-' || !text_is_digit(rest[1]))
        return false;
    return *start <= REC_MAX_TIME / NS_PER_SECOND &&
           text_equal(rest + 1 + strspn(rest + 1, "0123456789"), REC_PACKED_SUFFIX);
}
