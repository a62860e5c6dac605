#include "reader/accounting/records.h"

#include <stdlib.h>

#include "base/text.h"
#include "record/catalog.h"

static bool copy_text(struct arena *memory, const char **text)
{
    return !*text || (*text = arena_strdup(memory, *text));
}

bool record_copy_text(struct accounting_record *record, struct arena *memory)
{
    bool good = copy_text(memory, &record->id) && copy_text(memory, &record->raw_id) &&
                copy_text(memory, &record->hosts);
    for (size_t i = 0; i < ACCOUNTING_N_FACTS && good; i++)
        good = copy_text(memory, &record->facts[i]);
    return good;
}

int accounting_records_add(void *context, const struct accounting_record *record,
                           struct js_error *error)
{
    struct accounting_records *records = context;
    struct accounting_record copy = *record;
    return record_copy_text(&copy, &records->memory) && ARRAY_PUSH(records->list, copy)
               ? 0
               : error_no_memory(error);
}

void accounting_records_free(struct accounting_records *records)
{
    free(records->list.items);
    problems_free(&records->problems);
    arena_free(&records->memory);
    *records = (struct accounting_records){0};
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? text_equal(a, b) : a == b;
}

bool record_equal(const struct accounting_record *a, const struct accounting_record *b)
{
    bool same = same_text(a->id, b->id) && a->start == b->start && a->end == b->end &&
                same_text(a->hosts, b->hosts);
    for (size_t i = 0; same && i < ACCOUNTING_N_FACTS; i++)
        same =
            i == ACCOUNTING_CLUSTER || i >= ACCOUNTING_STEPS || same_text(a->facts[i], b->facts[i]);
    return same;
}

bool record_is_same(const struct accounting_record *a, const struct accounting_record *b)
{
    return record_equal(a, b) && same_text(a->raw_id, b->raw_id) &&
           a->never_started == b->never_started &&
           same_text(a->facts[ACCOUNTING_STEPS], b->facts[ACCOUNTING_STEPS]) &&
           same_text(a->facts[ACCOUNTING_OWNER], b->facts[ACCOUNTING_OWNER]) &&
           same_text(a->facts[ACCOUNTING_CLUSTER], b->facts[ACCOUNTING_CLUSTER]);
}

bool record_is_in(const struct accounting_record *record, const char *states)
{
    const char *state = record->facts[ACCOUNTING_STATE];
    return state && catalog_matches(states, state);
}

int64_t record_time(const struct accounting_record *record, enum accounting_fact fact)
{
    uint64_t seconds;
    bool known = record->facts[fact] && text_to_u64(record->facts[fact], &seconds) &&
                 seconds <= REC_MAX_TIME / NS_PER_SECOND;
    return known ? (int64_t)seconds * NS_PER_SECOND : 0;
}

int64_t record_start(const struct accounting_record *record)
{
    if (record->never_started)
        return 0;
    int64_t elapsed = record_time(record, ACCOUNTING_ELAPSED);
    return record->start || record->end <= elapsed ? record->start : record->end - elapsed;
}

int64_t record_end(const struct accounting_record *record)
{
    int64_t start = record_start(record);
    if (!start)
        return 0;
    return record->end >= start ? record->end : start + record_time(record, ACCOUNTING_ELAPSED);
}

int64_t record_latest_end(const struct accounting_record *record)
{
    int64_t start = record_start(record), end = record_end(record),
            limit = record_time(record, ACCOUNTING_TIME_LIMIT);
    int64_t latest = start + (limit && limit < LONGEST_JOB ? limit : LONGEST_JOB);
    return record->end || !start || end > latest ? end : latest;
}
