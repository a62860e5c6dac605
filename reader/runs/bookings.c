#include "reader/runs/bookings.h"

#include <stdlib.h>

#include "base/text.h"
#include "record/record.h"

/* A spreadsheet may have dropped a time's seconds. */
#define MINUTE (60 * NS_PER_SECOND)

/* Those that started come first. */
static int by_job_and_time(const void *left, const void *right)
{
    const struct ledger_entry *a = *(const struct ledger_entry *const *)left,
                              *b = *(const struct ledger_entry *const *)right;
    int order = strcmp(a->record.id, b->record.id);
    if (order)
        return order;
    uint64_t a_start = (uint64_t)record_start(&a->record) - 1,
             b_start = (uint64_t)record_start(&b->record) - 1;
    if (a_start != b_start)
        return ORDER(a_start, b_start);
    return a->file != b->file ? ORDER(a->file, b->file) : ORDER(a->row, b->row);
}

static void fill_gaps(struct accounting_record *record, const struct accounting_record *other)
{
    record->raw_id = record->raw_id ? record->raw_id : other->raw_id;
    record->hosts = record->hosts ? record->hosts : other->hosts;
    for (size_t i = 0; i < ACCOUNTING_N_FACTS; i++)
        record->facts[i] = record->facts[i] ? record->facts[i] : other->facts[i];
}

/* What is said after the end beats what was said before it. */
static void merge(struct accounting_record *booking, const struct accounting_record *later)
{
    struct accounting_record earlier = *booking;
    if (booking->end && !later->end) {
        fill_gaps(booking, later);
        return;
    }
    *booking = *later;
    if (later->end && !earlier.end)
        earlier.facts[ACCOUNTING_ELAPSED] = earlier.facts[ACCOUNTING_STATE] =
            earlier.facts[ACCOUNTING_EXIT_CODE] = NULL;
    fill_gaps(booking, &earlier);
}

static bool is_same_run(const struct accounting_record *booking,
                        const struct accounting_record *record)
{
    int64_t start = record_start(booking), other = record_start(record);
    bool rounded = start % MINUTE == 0 && other - start < MINUTE && record_end(booking) > other;
    return start == other || (start && other && rounded);
}

static bool has_waited_for(const struct accounting_record *waiting,
                           const struct accounting_record *booking)
{
    int64_t submit = record_time(waiting, ACCOUNTING_SUBMIT);
    return !submit || llabs(record_start(booking) - submit) < LONGEST_JOB;
}

/* The job's bookings are those from `first` on. */
static bool take_record(struct bookings *bookings, size_t first,
                        const struct accounting_record *record)
{
    size_t count = bookings->list.count;
    struct accounting_record *last = count > first ? &bookings->list.items[count - 1] : NULL;
    if (last && is_same_run(last, record)) {
        if (last->never_started || !record->never_started)
            merge(last, record);
        return true;
    }
    if (last && !record_start(record) && !record->never_started) {
        fill_gaps(last, record);
        return true;
    }
    for (size_t i = first; record->never_started && i < count; i++)
        if (has_waited_for(record, &bookings->list.items[i]))
            return true;
    return ARRAY_PUSH(bookings->list, *record);
}

int bookings_find(const struct ledger *ledger, const struct names *jobs, struct bookings *bookings)
{
    ARRAY(const struct ledger_entry *) entries = {0};
    bool good = true;
    for (size_t i = 0; i < ledger->entries.count && good; i++)
        if (!jobs || names_find(jobs, ledger->entries.items[i].record.id) >= 0)
            good = ARRAY_PUSH(entries, &ledger->entries.items[i]);
    ARRAY_SORT(entries, by_job_and_time);
    for (size_t i = 0, first = 0; i < entries.count && good; i++) {
        if (i && !text_equal(entries.items[i]->record.id, entries.items[i - 1]->record.id))
            first = bookings->list.count;
        good = take_record(bookings, first, &entries.items[i]->record);
    }
    free(entries.items);
    return good ? 0 : -ENOMEM;
}
