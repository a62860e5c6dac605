#include "reader/metrics/memory.h"

#include "base/text.h"
#include "reader/metrics/figures.h"

enum key {
    KEY_USED,
    KEY_CACHE,
    KEY_PEAK,
    KEY_LIMIT,
    KEY_NEEDED,
    KEY_HUGETLB,
    N_KEYS
};

static const char *const keys[N_KEYS] = {"used_max", "cache", "peak", "limit", "needed", "hugetlb"};

bool memory_needs_key(const char *name)
{
    for (size_t key = 0; key < N_KEYS; key++)
        if (text_equal(name, keys[key]))
            return true;
    return false;
}

static double level(const struct js_series *series, size_t row)
{
    return series && series->states[row] != JS_ABSENT ? (double)series->values[row] : NAN;
}

void memory_follow(struct memory_totals *totals, const struct js_table *table, int64_t interval)
{
    const struct js_series *series[N_KEYS] = {0};
    for (size_t key = 0; table->info.n_devices && key < N_KEYS; key++) {
        int column = table_column(table, keys[key]);
        series[key] = column < 0 ? NULL : js_table_series(table, 0, (size_t)column);
        series[key] = series[key] && series[key]->has_values ? series[key] : NULL;
    }
    if (!table->margins.has_earlier)
        totals->at_first = fmax(fmax(level(series[KEY_USED], 0), level(series[KEY_PEAK], 0)), 0);
    totals->counts_huge_pages |= series[KEY_HUGETLB] != NULL;
    for (size_t row = 0; row < table->info.n_times; row++) {
        struct memory_reading now = {level(series[KEY_USED], row), level(series[KEY_CACHE], row),
                                     level(series[KEY_PEAK], row),
                                     fmax(level(series[KEY_LIMIT], row), 0)};
        if (!row_counts(table->margins, table->info.n_times, row) ||
            isnan(now.used + now.cache + now.peak))
            continue;
        struct memory_between between = memory_between(totals->last, now);
        int64_t time = table->info.times[row];
        double needed = level(series[KEY_NEEDED], row);
        if (!series[KEY_NEEDED] && between.used > now.used)
            totals->proved = fmax(totals->proved, between.used);
        totals->needed = fmax(totals->needed, series[KEY_NEEDED] ? needed : between.needed);
        if (spacing_is_gap(time - (totals->last_time ? totals->last_time : table->info.times[0]),
                           interval))
            totals->most_in_gaps = fmax(totals->most_in_gaps, between.most);
        totals->last = now;
        totals->last_time = time;
    }
}

/* The kernel's peak speaks for a gap in the samples, but not for the time after its last reading.
 */
static void judge_gaps(struct host_figures *figures, const struct host_totals *totals,
                       const struct timeline *timeline, struct signal_reading *memory)
{
    const struct memory_totals *kernel = &totals->memory_totals;
    const struct signal_reading *cpu_time = figures_reading(figures, totals, "cpu_time");
    bool has_holes = memory->missed_seconds > 0, has_end = timeline->span->info.has_end;
    if (kernel->last_time)
        has_holes = kernel->most_in_gaps > 1.05 * fmax(memory->whole.peak, kernel->proved) ||
                    spacing_is_gap(totals->last - kernel->last_time, totals->interval) ||
                    ((has_holes || kernel->last_time < totals->last) && cpu_time->bound) ||
                    timeline->counts.n_reboots;
    if (has_holes || figures->coverage.unseen > 0 || (!has_end && figures->coverage.is_partial)) {
        reading_weaken(memory, JS_LOWER_BOUND, "part of the job was not recorded");
    } else if (kernel->last_time && !memory->has_other_doubts) {
        memory->bound = JS_EXACT;
        memory->note = NULL;
    }
}

/* Only the sampler of `jobstats run` knows how well it could follow the command's memory. */
static void take_stated_bound(const struct span *span, struct signal_reading *memory)
{
    const char *bound = rec_fact(span->facts, "memory_bound");
    if (bound && text_equal(bound, "lower"))
        reading_weaken(memory, JS_LOWER_BOUND,
                       "processes took and freed memory between two readings");
    else if (bound)
        reading_weaken(memory, JS_ESTIMATE,
                       "it is the kernel's peak, which may include mapped files");
}

/* A cgroup seldom counts huge pages. Those of a node that has no other job are this one's. */
static void add_huge_pages(const struct signal_reading *huge, struct signal_reading *memory)
{
    if (!huge->known || !(huge->whole.peak > 0))
        return;
    if (huge->shared) {
        reading_weaken(memory, JS_LOWER_BOUND, "some of the node's huge pages may be the job's");
        return;
    }
    memory->whole.peak += huge->whole.peak;
    reading_weaken(memory, JS_ESTIMATE, "all huge pages in use on the node are counted");
}

static bool was_killed_at_limit(struct host_figures *figures, const struct host_totals *totals,
                                const struct js_run *run)
{
    const struct memory_reading *last = &totals->memory_totals.last;
    const struct signal_reading *kills = figures_reading(figures, totals, "oom_kills");
    const char *state = js_run_fact(run, "state");
    return last->limit > 0 && last->peak >= 0.98 * last->limit &&
           ((kills->known && kills->whole.total > 0) ||
            (state && text_equal(state, "OUT_OF_MEMORY")));
}

void memory_conclude(struct host_figures *figures, const struct host_totals *totals,
                     const struct js_run *run, const struct timeline *timeline)
{
    const struct memory_totals *kernel = &totals->memory_totals;
    struct signal_reading *memory = figures_reading(figures, totals, "memory");
    const struct signal_reading *swap = figures_reading(figures, totals, "job_swap");
    figures->memory_needed = NAN;
    if (!memory->known)
        return;
    judge_gaps(figures, totals, timeline, memory);
    take_stated_bound(timeline->span, memory);
    if (memory->is_own && !kernel->counts_huge_pages)
        add_huge_pages(figures_reading(figures, totals, "huge_pages"), memory);
    bool is_inferred = kernel->proved > memory->whole.peak;
    memory->whole.peak = fmax(memory->whole.peak, kernel->proved);
    if (was_killed_at_limit(figures, totals, run)) {
        memory->whole.peak = fmax(memory->whole.peak, kernel->last.limit);
        is_inferred = false;
    }
    /* Files with no topology are of whole nodes, where no limit is enforced. */
    if (!memory->bound && !memory->shared &&
        (kernel->last_time || !timeline->counts.node_cpus || memory->whole.peak == 0))
        figures->memory_needed =
            fmax(memory->whole.peak, kernel->needed) + (swap->known ? swap->whole.peak : 0);
    if (kernel->needed > 1.02 * memory->whole.peak && !memory->bound)
        reading_weaken(memory, JS_LOWER_BOUND,
                       "it may have had a short peak while its file cache changed");
    if (is_inferred && !memory->bound)
        reading_weaken(memory, JS_ESTIMATE, "it is the kernel's own peak, less the caches");
    if (!memory->is_own && figures->held.cpus < figures->held.node_cpus) {
        /* Part of the time of a whole node is no bound either way. */
        memory->shared |= memory->bound == JS_LOWER_BOUND;
        reading_weaken(memory, JS_UPPER_BOUND, "it is that of the whole node");
        if (figures->held.memory_bound)
            figures->held.memory = NAN;
    }
}
