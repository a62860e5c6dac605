/* Which booking is of which run. An id alone does not say: jobs are requeued, and ids reused. */
#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "base/text.h"
#include "reader/runs/outline.h"

#define SLACK (120 * NS_PER_SECOND) /* for prologs, epilogs and clocks that are off */
#define ZONE_STEP (900 * NS_PER_SECOND)
#define WIDEST_ZONE (14 * 3600 * NS_PER_SECOND)
#define NO_FIT INT64_MIN

/* The sampled runs that go by either of a booking's ids. */
struct candidates {
    struct outline *items[2];
    size_t count[2];
};

static size_t runs_of(const struct outlines *outlines, const char *job, struct outline **first)
{
    size_t low = 0, high = outlines->list.count, count = 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(outlines->list.items[middle].info.job, job) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    while (low + count < outlines->list.count &&
           text_equal(outlines->list.items[low + count].info.job, job))
        count++;
    *first = count ? outlines->list.items + low : NULL;
    return count;
}

static struct candidates candidates_of(const struct outlines *outlines,
                                       const struct accounting_record *booking)
{
    struct candidates found = {0};
    found.count[0] = runs_of(outlines, booking->id, &found.items[0]);
    if (booking->raw_id)
        found.count[1] = runs_of(outlines, booking->raw_id, &found.items[1]);
    return found;
}

static struct outline *candidate(const struct candidates *found, size_t index)
{
    if (index < found->count[0])
        return &found->items[0][index];
    index -= found->count[0];
    return index < found->count[1] ? &found->items[1][index] : NULL;
}

static int64_t overlap(const struct js_run_info *run, const struct accounting_record *booking)
{
    int64_t start = record_start(booking), end = record_end(booking);
    return (run->end < end ? run->end : end) - (run->start > start ? run->start : start);
}

/* A run that follows another at once touches its booking, so touching is not enough. */
static void claim_overlapping(const struct candidates *found,
                              const struct accounting_record *booking)
{
    struct outline *outline;
    for (size_t i = 0; record_start(booking) && (outline = candidate(found, i)); i++) {
        int64_t booked = record_end(booking) - record_start(booking),
                sampled = outline->info.end - outline->info.start,
                shared = overlap(&outline->info, booking);
        if (shared >= (booked < sampled ? booked : sampled) / 2 &&
            (!outline->booking || shared >= overlap(&outline->info, outline->booking)))
            outline->booking = booking;
    }
}

/* Accounting that was written in one time zone and is read in another. 0 if it is not that. */
static int64_t zone_shift(const struct js_run_info *run, const struct accounting_record *booking)
{
    int64_t offset = record_start(booking) - run->start;
    int64_t shift = (offset + (offset < 0 ? -ZONE_STEP : ZONE_STEP) / 2) / ZONE_STEP * ZONE_STEP;
    bool fits = booking->end && llabs(shift) <= WIDEST_ZONE && llabs(offset - shift) <= SLACK &&
                llabs(booking->end - run->end - shift) <= SLACK;
    return fits ? shift : 0;
}

/* Then what follows it is the job's next run. */
static bool was_cut_off(const struct accounting_record *booking)
{
    const char *state = booking->facts[ACCOUNTING_STATE];
    return state && (text_equal(state, "REQUEUED") || text_equal(state, "PREEMPTED") ||
                     text_equal(state, "NODE_FAIL"));
}

/* Higher is better. */
static int64_t loose_fit(const struct js_run_info *run, const struct accounting_record *booking)
{
    int64_t start = record_start(booking), submit = record_time(booking, ACCOUNTING_SUBMIT);
    if (!start && booking->never_started && booking->end)
        return NO_FIT;
    if (!start && submit)
        return run->end >= submit - WIDEST_ZONE && run->start - submit < LONGEST_JOB ? run->start
                                                                                     : NO_FIT;
    if (!start)
        return run->start;
    int64_t distance = llabs(run->start - start);
    bool still_running = !booking->end && run->end >= start && distance < LONGEST_JOB;
    bool sampled_late =
        run->start >= start && run->start - booking->end <= SLACK && !was_cut_off(booking);
    bool fits = distance <= SLACK || overlap(run, booking) > SLACK || still_running ||
                sampled_late || zone_shift(run, booking);
    return fits ? -distance : NO_FIT;
}

/* Whether the booking has a run in the end. */
static bool claim_leftover(const struct candidates *found, struct accounting_record *booking)
{
    struct outline *outline, *best = NULL;
    int64_t best_fit = NO_FIT;
    for (size_t i = 0; (outline = candidate(found, i)); i++) {
        if (outline->booking == booking)
            return true;
        int64_t fit = outline->booking ? NO_FIT : loose_fit(&outline->info, booking);
        if (fit > best_fit) {
            best = outline;
            best_fit = fit;
        }
    }
    if (!best)
        return false;
    best->booking = booking;
    if (booking->never_started) /* it has since, so this was written before */
        booking->facts[ACCOUNTING_STATE] = booking->facts[ACCOUNTING_ELAPSED] =
            booking->facts[ACCOUNTING_EXIT_CODE] = NULL;
    return true;
}

/* The prolog may know a job by one id and the cgroup by the other. The second is left empty. */
static int merge_ids(const struct candidates *found, const struct accounting_record *booking,
                     struct arena *memory)
{
    struct outline *kept = NULL, *other;
    for (size_t i = 0; (other = candidate(found, i)); i++) {
        if (other->booking != booking || !other->info.n_hosts)
            continue;
        if (i < found->count[0] || !kept || text_equal(kept->info.job, other->info.job)) {
            kept = other;
            continue;
        }
        size_t count = kept->info.n_hosts + other->info.n_hosts;
        struct span *spans = arena_alloc(memory, count, sizeof *spans);
        if (!spans)
            return -ENOMEM;
        memcpy(spans, kept->spans, kept->info.n_hosts * sizeof *spans);
        memcpy(spans + kept->info.n_hosts, other->spans, other->info.n_hosts * sizeof *spans);
        kept->spans = spans;
        kept->info.n_hosts = count;
        other->info.n_hosts = 0;
        outline_settle(kept);
    }
    return 0;
}

/* Accounting that was saved long ago still says RUNNING. */
static bool could_be_running(const struct accounting_record *booking)
{
    const char *state = booking->facts[ACCOUNTING_STATE];
    return !booking->end && state && text_equal(state, "RUNNING") &&
           (int64_t)time(NULL) * NS_PER_SECOND - GRACE < record_latest_end(booking);
}

static int apply_booking(struct inventory *inventory, struct outline *outline, struct arena *memory)
{
    const struct accounting_record *booking = outline->booking;
    outline->info.job = booking->id;
    if (outline->info.n_hosts)
        outline->shift = zone_shift(&outline->info, booking);
    if (outline_add_unlabelled_hosts(inventory, outline, memory) < 0)
        return -ENOMEM;
    if (booking->end) {
        outline->info.running = false;
    } else if (!outline->info.n_hosts) {
        outline->info.running = could_be_running(booking);
    }
    return 0;
}

int outlines_join_bookings(struct inventory *inventory, struct outlines *outlines)
{
    struct accounting_record *bookings = outlines->bookings.list.items;
    size_t n_bookings = outlines->bookings.list.count, n_kept = 0;
    for (size_t i = 0; i < n_bookings; i++) {
        struct candidates found = candidates_of(outlines, &bookings[i]);
        claim_overlapping(&found, &bookings[i]);
    }
    ARRAY(const struct accounting_record *) unsampled = {0};
    bool good = true;
    for (size_t i = 0; i < n_bookings && good; i++) {
        struct candidates found = candidates_of(outlines, &bookings[i]);
        good = claim_leftover(&found, &bookings[i])
                   ? merge_ids(&found, &bookings[i], &outlines->memory) == 0
                   : ARRAY_PUSH(unsampled, &bookings[i]);
    }
    for (size_t i = 0; i < outlines->list.count; i++)
        if (outlines->list.items[i].info.n_hosts)
            outlines->list.items[n_kept++] = outlines->list.items[i];
    outlines->list.count = n_kept;
    for (size_t i = 0; i < unsampled.count && good; i++) {
        const struct accounting_record *booking = unsampled.items[i];
        struct outline outline = {
            .info = {.start = record_start(booking), .end = record_end(booking)},
            .booking = booking};
        good = ARRAY_PUSH(outlines->list, outline);
    }
    free(unsampled.items);
    for (size_t i = 0; i < outlines->list.count && good; i++)
        if (outlines->list.items[i].booking)
            good = apply_booking(inventory, &outlines->list.items[i], &outlines->memory) == 0;
    return good ? 0 : -ENOMEM;
}
