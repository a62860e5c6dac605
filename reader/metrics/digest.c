#include "reader/metrics/digest.h"

#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/series/gather.h"

enum {
    LONGEST_WINDOW = 2 * WINDOW_ROWS,
    FEWEST_SETTLED = 5 /* samples; zeros among fewer may yet turn out to be dropouts */
};

struct window {
    struct margins margins, aligned;
    struct alignment alignment;
    int64_t *times;
    struct type_names types;
};

struct digest *digest_new(const struct summary_plan *plan, const struct js_run *run,
                          struct timeline *timeline, struct grid grid)
{
    struct digest *digest = malloc(sizeof *digest);
    if (!digest) {
        timeline_free(timeline);
        return NULL;
    }
    *digest = (struct digest){run, timeline, .totals = {plan, .interval = timeline->span->interval},
                              .grid = grid, .follows_samples = !grid.times && !plan->is_running};
    if (!plan->is_running)
        return digest;
    if (!ARRAY_RESERVE(digest->times, MOST_RUNNING_TIMES)) {
        digest_free(digest);
        return NULL;
    }
    digest->grid = running_grid(&run->info, digest->times.items);
    return digest;
}

void digest_free(struct digest *digest)
{
    if (!digest)
        return;
    timeline_free(digest->timeline);
    totals_free(&digest->totals);
    work_free(&digest->work);
    arena_free(&digest->share.memory);
    free(digest->times.items);
    free(digest->figures.readings);
    free(digest->types.items);
    free(digest);
}

static bool extend_grid(struct digest *digest, const struct window *window)
{
    struct margins margins = window->aligned;
    size_t n_times = window->alignment.n_times, n_samples = digest->timeline->span->n_samples;
    if (!margins.has_earlier) {
        size_t expected = margins.has_later && n_samples > n_times ? n_samples : n_times;
        digest->step = expected > 1 ? (expected - 2) / digest->totals.plan->most_intervals + 1 : 1;
    }
    for (size_t row = margins.before + margins.has_earlier; row + margins.after < n_times; row++) {
        if (digest->n_times && (digest->n_times - 1) % digest->step)
            digest->times.count--; /* it was there only as the last */
        if (!ARRAY_PUSH(digest->times, window->times[row]))
            return false;
        digest->n_times++;
    }
    digest->grid = (struct grid){digest->times.items, digest->times.count - 1};
    return true;
}

static bool open_window(struct digest *digest, size_t n_rows, struct window *window)
{
    struct timeline *timeline = digest->timeline;
    struct margins margins = window->margins;
    if (!timeline_set_rows(timeline, n_rows) ||
        !timeline_count(timeline, margins.before + margins.has_earlier, n_rows - margins.after,
                        MOST_MARKS) ||
        !work_follow(&digest->work, timeline, margins.before + margins.has_earlier,
                     n_rows - margins.after, digest->run->archive->applications) ||
        !(window->times = calloc(n_rows, sizeof *window->times)))
        return false;
    size_t n_times = timeline_distinct_times(timeline, window->times);
    if (alignment_plan(timeline, window->times, n_times, false, &window->alignment) < 0)
        return false;
    window->aligned = align_margins(margins, timeline->times.items, n_rows, &window->alignment);
    totals_start_window(&digest->totals, window->times, n_times, window->aligned,
                        &timeline->samples.items[0]->chunk->topology);
    return (!digest->follows_samples || extend_grid(digest, window)) &&
           gather_types(digest->run->archive, timeline, &window->types);
}

static int add_type(struct digest *digest, const struct window *window, const char *name,
                    struct js_error *error)
{
    struct type_totals *type = totals_type(&digest->totals, name);
    if (!type)
        return error_no_memory(error);
    if ((!digest->totals.plan->assesses || work_has_type(name)) && !totals_use_type(type))
        return 0;
    struct table_request request = {digest->run->archive,
                                    digest->timeline,
                                    {name, NULL},
                                    window->margins,
                                    &window->alignment,
                                    &type->carry,
                                    {totals_need_key, type, digest->totals.plan->assesses}};
    struct js_table *table = NULL;
    int result = gather_table(&request, &table, error);
    if (result < 0)
        return result == -E2BIG && !totals_use_type(type) ? 0 : result;
    result = totals_add_table(&digest->totals, type, table, digest->grid);
    table_free(table);
    digest->is_settled &= result > 0;
    return result < 0 ? error_no_memory(error) : 0;
}

static void carry_restarts(struct type_totals *type, const struct timeline *timeline, size_t last)
{
    const struct kept_sample *const *samples = timeline->samples.items;
    for (size_t i = 0; i < timeline->restarts.count && timeline->restarts.items[i] <= last; i++) {
        size_t row = timeline->restarts.items[i];
        int64_t time = timeline->times.items[row];
        if (instant_rebooted(samples[row - 1]->at, samples[row]->at))
            carry_restart(&type->carry, "", time);
        for (size_t j = 0; j < samples[row]->n_marks; j++) {
            const struct rec_mark *mark = &samples[row]->marks[j];
            if (text_equal(mark->kind, REC_MARK_PROGRAMMED) &&
                text_equal(mark->subject, type->name))
                carry_restart(&type->carry, mark->text, time);
        }
    }
}

/* A gap is judged by the intervals on both sides of it. */
static bool ends_plainly(const struct timeline *timeline)
{
    if (timeline->n_rows < 2 || timeline->counts.n_samples < FEWEST_SETTLED)
        return false;
    const int64_t *last = timeline->times.items + timeline->n_rows - 1;
    return last[0] - last[-1] >= SAME_TIME &&
           !spacing_is_gap(last[0] - last[-1], timeline->span->interval);
}

/* Counts up to the row `last`, with `n_after` more to judge by. */
static int take_window(struct digest *digest, size_t last, size_t n_after, struct js_error *error)
{
    struct timeline *timeline = digest->timeline;
    struct window window = {.margins = {digest->boundary, n_after, timeline->counts.n_samples > 0,
                                        n_after || digest->totals.plan->is_running}};
    int result = open_window(digest, last + 1 + n_after, &window) ? 0 : error_no_memory(error);
    digest->is_settled = !result && ends_plainly(timeline);
    for (int round = 0; round < 2;
         round++) /* the job's own time says when the others' is its own */
        for (size_t i = 0; !result && i < window.types.list.count; i++)
            if (text_equal(window.types.list.items[i], "job") == !round)
                result = add_type(digest, &window, window.types.list.items[i], error);
    free(window.times);
    free(window.alignment.rows);
    free(window.types.list.items);
    digest->has_windows = true;
    digest->boundary = last < MARGIN_ROWS ? last : MARGIN_ROWS;
    if (result < 0)
        return result;
    for (size_t i = 0; i < digest->totals.types.count; i++)
        if (digest->totals.types.items[i]->carry.list.count)
            carry_restarts(digest->totals.types.items[i], timeline, last);
    timeline_drop(timeline, last - digest->boundary);
    return 0;
}

static bool has_own_time(const struct timeline *timeline, size_t row)
{
    const struct kept_sample *const *samples = timeline->samples.items;
    return instant_elapsed(samples[row]->at, samples[row + 1]->at) >= SAME_TIME;
}

/* A window should end where no type is lacking. 0 if that takes more samples. */
static size_t choose_end(const struct digest *digest, size_t n_samples)
{
    const struct timeline *timeline = digest->timeline;
    uint32_t most_types = 0;
    for (size_t row = digest->boundary; row + MARGIN_ROWS < n_samples; row++) {
        uint32_t n_types = timeline->samples.items[row]->n_types;
        size_t length = row - digest->boundary;
        most_types = n_types > most_types ? n_types : most_types;
        if (length == LONGEST_WINDOW ||
            (length >= WINDOW_ROWS && n_types == most_types && has_own_time(timeline, row)))
            return row;
    }
    return 0;
}

int digest_advance(struct digest *digest, size_t n_samples, struct js_error *error)
{
    size_t n_unsettled = digest->timeline->samples.count - n_samples;
    int result = 0;
    for (size_t last;
         !result && (last = choose_end(digest, digest->timeline->samples.count - n_unsettled));)
        result = take_window(digest, last, MARGIN_ROWS, error);
    return result;
}

int digest_catch_up(struct digest *digest, struct js_error *error)
{
    const struct timeline *timeline = digest->timeline;
    for (size_t end = timeline->samples.count; end > digest->boundary + 2 * (size_t)MARGIN_ROWS;
         end--)
        if (has_own_time(timeline, end - 1 - MARGIN_ROWS))
            return take_window(digest, end - 1 - MARGIN_ROWS, MARGIN_ROWS, error);
    return 0;
}

int digest_take_rest(struct digest *digest, struct js_error *error)
{
    size_t count = digest->timeline->samples.count;
    return count ? take_window(digest, count - 1, 0, error) : 0;
}

bool digest_conclude(struct digest *digest)
{
    struct host_totals *totals = &digest->totals;
    struct timeline *timeline = digest->timeline;
    timeline_clear(timeline);
    bool good = figures_read(&digest->figures, totals, digest->run, timeline, digest->grid) &&
                history_weigh_host(totals->plan, &digest->figures, digest->grid.n_intervals,
                                   &digest->share);
    for (size_t i = 0; good && i < totals->types.count; i++) {
        if (!totals->plan->assesses || !totals->types.items[i]->has_table)
            continue;
        struct js_type_quality quality = totals_assess(totals, totals->types.items[i]);
        good = (quality.type = arena_strdup(&timeline->memory, quality.type)) &&
               ARRAY_PUSH(digest->types, quality);
    }
    for (size_t i = 0; good && i < totals->plan->definitions->signals.count; i++)
        digest->figures.readings[i].intervals = NULL;
    totals_free(totals);
    return good;
}
