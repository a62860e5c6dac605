#include "reader/summaries/match.h"

#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/summaries/inputs.h"

#define SLACK (120 * NS_PER_SECOND) /* between accounting's times and the samples' */

/* ---- Things that go by two ids ---- */

struct alias {
    const char *id;
    size_t index;
};

struct aliases {
    ARRAY(struct alias) list;
};

static bool add_aliases(struct aliases *aliases, const char *id, const char *other, size_t index)
{
    return ARRAY_PUSH(aliases->list, (struct alias){id, index}) &&
           (!other || text_equal(id, other) ||
            ARRAY_PUSH(aliases->list, (struct alias){other, index}));
}

static int by_id(const void *left, const void *right)
{
    const struct alias *a = left, *b = right;
    int order = strcmp(a->id, b->id);
    return order ? order : ORDER(a->index, b->index);
}

/* The aliases with this id are from *first up to the result. */
static size_t find_aliases(const struct aliases *aliases, const char *id, size_t *first)
{
    size_t end = aliases->list.count;
    for (*first = 0; *first < end;) {
        size_t middle = *first + (end - *first) / 2;
        if (strcmp(aliases->list.items[middle].id, id) < 0)
            *first = middle + 1;
        else
            end = middle;
    }
    while (end < aliases->list.count && text_equal(aliases->list.items[end].id, id))
        end++;
    return end;
}

/* A run that follows another at once touches it, so touching is not enough. */
static bool share_time(struct period a, struct period b)
{
    return (a.since < b.until && b.since < a.until) || a.since == b.since || a.until == b.until;
}

static struct period period_of(const struct js_run_info *run)
{
    return (struct period){run->start, run->end};
}

/* ---- Several summaries of one run ---- */

static bool supersedes(const struct summary_entry *a, const struct summary_entry *b)
{
    return a->n_samples != b->n_samples ? a->n_samples > b->n_samples : a->made >= b->made;
}

int entries_drop_superseded(struct entries *entries)
{
    const struct summary_entry **all = entries->list.items;
    struct aliases aliases = {0};
    bool good = true;
    for (size_t i = 0; good && i < entries->list.count; i++)
        good = add_aliases(&aliases, all[i]->info.job, entry_other_id(all[i]), i);
    ARRAY_SORT(aliases.list, by_id);
    const struct alias *list = aliases.list.items;
    for (size_t i = 0; good && i < aliases.list.count; i++) {
        for (size_t j = i + 1; j < aliases.list.count && text_equal(list[i].id, list[j].id); j++) {
            const struct summary_entry **a = &all[list[i].index], **b = &all[list[j].index];
            if (*a && *b && share_time(period_of(&(*a)->info), period_of(&(*b)->info)))
                *(supersedes(*a, *b) ? b : a) = NULL;
        }
    }
    free(aliases.list.items);
    size_t n_kept = 0;
    for (size_t i = 0; i < entries->list.count; i++)
        if (all[i])
            all[n_kept++] = all[i];
    entries->list.count = n_kept;
    return good ? 0 : -ENOMEM;
}

/* ---- Loading ---- */

static bool add_ids(struct names *ids, const char *id, const char *other)
{
    return names_add(ids, id) >= 0 && (!other || names_add(ids, other) >= 0);
}

static const char *raw_id_of(const struct outline *outline)
{
    return outline->booking ? outline->booking->raw_id : NULL;
}

static bool has_id(const struct names *ids, const char *id, const char *other)
{
    return names_find(ids, id) >= 0 || (other && names_find(ids, other) >= 0);
}

static bool choose_ids(const struct selection *selection, const struct outlines *outlines,
                       const struct entries *entries, struct names *ids)
{
    bool good = !selection->job || add_ids(ids, selection->job, NULL);
    for (size_t i = 0; good && i < outlines->list.count; i++) {
        const struct outline *run = &outlines->list.items[i];
        if (selection->job
                ? has_id(ids, run->info.job, raw_id_of(run))
                : run->info.running || periods_touch(period_of(&run->info), selection->period))
            good = add_ids(ids, run->info.job, raw_id_of(run));
    }
    for (size_t i = 0; good && i < entries->list.count; i++) {
        const struct summary_entry *entry = entries->list.items[i];
        if (periods_touch(period_of(&entry->info), selection->period))
            good = add_ids(ids, entry->info.job, entry_other_id(entry));
    }
    return good;
}

static int by_version(const void *left, const void *right)
{
    return strverscmp(*(const char *const *)left, *(const char *const *)right);
}

/* Those of the period, and then their jobs' other runs, by which runs are numbered. */
static int load(struct days *days, const struct selection *selection, struct inventory *inventory,
                const struct outlines *outlines, struct entries *entries, struct js_error *error)
{
    struct names ids = {0};
    int result = selection->job
                     ? 0
                     : days_load(days, &(struct wanted_blocks){.period = selection->period},
                                 &inventory->memory, entries, error);
    const char **sorted = NULL;
    if (!result && (!choose_ids(selection, outlines, entries, &ids) ||
                    (ids.list.count && !(sorted = arena_copy(&days->memory, ids.list.items,
                                                             ids.list.count, sizeof *sorted)))))
        result = error_no_memory(error);
    if (!result && sorted) {
        array_sort(sorted, ids.list.count, sizeof *sorted, by_version);
        result =
            days_load(days, &(struct wanted_blocks){{INT64_MAX, -1}, sorted, ids.list.count, NULL},
                      &inventory->memory, entries, error);
    }
    size_t n_kept = 0;
    for (size_t i = 0; i < entries->list.count; i++)
        if (has_id(&ids, entries->list.items[i]->info.job, entry_other_id(entries->list.items[i])))
            entries->list.items[n_kept++] = entries->list.items[i];
    entries->list.count = n_kept;
    names_free(&ids);
    return !result && entries_drop_superseded(entries) < 0 ? error_no_memory(error) : result;
}

/* ---- Joining ---- */

static bool is_booked_as(const struct accounting_record *booking, const struct summary_entry *entry)
{
    int64_t start = record_start(booking), start_then = record_start(&entry->booking);
    if (!start)
        return !booking->never_started;
    if (start == start_then)
        return true;
    if (start_then)
        return share_time((struct period){start, record_end(booking)},
                          (struct period){start_then, record_end(&entry->booking)});
    return llabs(start - entry->info.start) <= SLACK ||
           share_time((struct period){start + SLACK, record_end(booking) - SLACK},
                      period_of(&entry->info));
}

/* What pruning leaves of a run whose clock stepped may seem to lie after its end. But it opens a
 * file that the run went on into. */
static bool is_remnant(const struct inventory *inventory, const struct span *span,
                       const struct summary_entry *entry)
{
    if (span->info.has_begin || span->first.wall <= entry->info.start)
        return false;
    struct section_range sections = inventory_host(inventory, span->info.name);
    for (size_t i = 0; i < sections.count; i++) {
        const struct source *source = sections.items[i]->source;
        if (!source->member && source->sections.items[0]->first.wall == span->first.wall &&
            summary_names_file(entry, inventory->archive, source->path))
            return true;
    }
    return false;
}

static bool is_same_run(const struct inventory *inventory, const struct outline *outline,
                        const struct summary_entry *entry)
{
    const struct js_run_info *run = &outline->info;
    if (!run->n_hosts)
        return outline->booking && is_booked_as(outline->booking, entry);
    bool only_an_end = run->start == run->end && !outline->spans->info.has_begin;
    return share_time(period_of(run), period_of(&entry->info)) ||
           (only_an_end && llabs(run->end - entry->info.end) < GRACE) ||
           is_remnant(inventory, outline->spans, entry);
}

struct matches {
    ARRAY(struct outline *) list;
    const struct accounting_record *booking;
    size_t most_hosts;
};

static bool find_matches(const struct inventory *inventory, const struct aliases *aliases,
                         struct outlines *outlines, const struct summary_entry *entry,
                         struct matches *matches)
{
    const char *const ids[] = {entry->info.job, entry_other_id(entry)};
    matches->list.count = matches->most_hosts = 0;
    matches->booking = NULL;
    for (size_t n = 0; aliases->list.items && n < COUNT_OF(ids); n++) {
        for (size_t i, end = find_aliases(aliases, ids[n], &i); i < end; i++) {
            struct outline *outline = &outlines->list.items[aliases->list.items[i].index];
            if (outline->stored || !is_same_run(inventory, outline, entry))
                continue;
            outline->stored = entry;
            if (outline->booking && (!matches->booking || outline->info.n_hosts))
                matches->booking = outline->booking;
            if (outline->info.n_hosts > matches->most_hosts)
                matches->most_hosts = outline->info.n_hosts;
            if (!ARRAY_PUSH(matches->list, outline))
                return false;
        }
    }
    return true;
}

/* Without accounting, hosts whose samples carry no job id are as good as gone. */
static bool lacks_samples(const struct inventory *inventory, const struct summary_entry *entry,
                          const struct matches *matches)
{
    if (matches->most_hosts < (matches->booking ? 1 : entry->info.n_hosts))
        return true;
    for (size_t i = 0; i < entry->info.n_hosts; i++)
        if (span_covered(inventory, &entry->spans[i].info) < entry->covered[i])
            return true;
    return false;
}

/* Accounting may be gone by now, or not be at hand where the archive is read. */
static void lend_booking(struct outline *outline, const struct summary_entry *entry)
{
    if (!outline->booking && entry->booking.id)
        outline->booking = &entry->booking;
    if (outline->booking)
        outline->info.job = outline->booking->id;
}

/* The matches are marked for removal by having no job. */
static struct outline stand_in(const struct summary_entry *entry, const struct matches *matches)
{
    struct outline made = {
        .info = entry->info, .spans = entry->spans, .booking = matches->booking, .stored = entry};
    made.info.pruned = true;
    lend_booking(&made, entry);
    for (size_t i = 0; i < matches->list.count; i++) {
        struct js_run_info *left = &matches->list.items[i]->info;
        made.outgrew_summary |= left->n_hosts > entry->info.n_hosts ||
                                (left->n_hosts && left->end - entry->info.end > GRACE);
        left->job = NULL;
    }
    return made;
}

static bool join(const struct inventory *inventory, const struct entries *entries,
                 struct outlines *outlines)
{
    struct aliases aliases = {0};
    struct matches matches = {0};
    bool good = ARRAY_RESERVE(outlines->list, outlines->list.count + entries->list.count);
    for (size_t i = 0; good && i < outlines->list.count; i++)
        good = add_aliases(&aliases, outlines->list.items[i].info.job,
                           raw_id_of(&outlines->list.items[i]), i);
    ARRAY_SORT(aliases.list, by_id);
    for (size_t i = 0; good && i < entries->list.count; i++) {
        const struct summary_entry *entry = entries->list.items[i];
        good = find_matches(inventory, &aliases, outlines, entry, &matches);
        if (lacks_samples(inventory, entry, &matches))
            outlines->list.items[outlines->list.count++] = stand_in(entry, &matches);
        else if (matches.list.count == 1)
            lend_booking(matches.list.items[0], entry);
    }
    size_t n_kept = 0;
    for (size_t i = 0; i < outlines->list.count; i++)
        if (outlines->list.items[i].info.job)
            outlines->list.items[n_kept++] = outlines->list.items[i];
    outlines->list.count = n_kept;
    outlines_order(outlines);
    free(aliases.list.items);
    free(matches.list.items);
    return good;
}

int outlines_join_summaries(const struct selection *selection, struct inventory *inventory,
                            struct outlines *outlines, struct js_error *error)
{
    struct entries entries = {0};
    struct problems *problems = &inventory->ledger.problems;
    struct js_error failure;
    int result = -ESTALE;
    for (int attempt = 0; result == -ESTALE && attempt < DAYS_MOST_ATTEMPTS; attempt++) {
        struct days days = {0};
        entries.list.count = 0;
        result = days_open(inventory->archive, &days, &failure);
        if (!result && days.files.count)
            result = load(&days, selection, inventory, outlines, &entries, &failure);
        if (!result)
            problems_append(problems, &days.problems);
        for (size_t i = 0; !result && i < days.problems.list.count; i++)
            inventory->lacks_summaries |= days.problems.list.items[i].kind == JS_PROBLEM_UNREADABLE;
        days_close(&days);
    }
    if (result == -EACCES) {
        problems_add(problems, JS_PROBLEM_UNREADABLE, SUMMARIES_FOLDER, "", "%s", failure.message);
        inventory->lacks_summaries = true;
        entries.list.count = result = 0;
    }
    if (result < 0)
        result = error_set(error, -result, "%s", failure.message);
    else if (problems->out_of_memory ||
             (entries.list.count && !join(inventory, &entries, outlines)))
        result = error_no_memory(error);
    free(entries.list.items);
    return result;
}
