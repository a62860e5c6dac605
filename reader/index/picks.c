/* Choosing runs: each layer gives its first few, and the first of all those are kept. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/index/query.h"
#include "reader/index/summaries.h"

enum {
    SMALLEST_BATCH = 512, /* unless the day or the runs end */
    LARGEST_BATCH = 1 << 14,
    SLICED_FROM = 2000, /* runs in a layer */
    FIRST_SLICE = 64,   /* the part of its time */
    SLICE_GROWTH = 8
};

struct sort_value {
    double number;    /* NaN if it is text, or unknown */
    const char *text; /* NULL if it is a number, or unknown */
};

enum column {
    PICK_JOB,
    PICK_NUMBER,
    PICK_TIME,
    PICK_END,
    PICK_HOST,
    PICK_IS_RUNNING,
    PICK_IS_PRUNED,
    PICK_PASSES,
    PICK_LACKS_FIGURES,
    PICK_FIRST_KEY
};

struct choice {
    struct query query;
    size_t limit;
    bool is_ordered;
    bool takes_unknown;    /* also the runs that may pass once they are summarized */
    bool only_lacking;     /* figures */
    const char *condition; /* or NULL */
    struct picks *picks;
};

void picks_free(struct picks *picks)
{
    for (size_t i = 0; i < picks->list.count; i++)
        js_run_unref(picks->list.items[i].array);
    free(picks->list.items);
    arena_free(&picks->memory);
    *picks = (struct picks){0};
}

static int by_keys(const void *left, const void *right, void *context)
{
    const struct pick *a = left, *b = right;
    const struct filter *filter = context;
    for (size_t i = 0; i < filter->sort.count; i++) {
        struct sort_value one = a->keys[i], other = b->keys[i];
        int order = ORDER(!one.text && isnan(one.number), !other.text && isnan(other.number));
        if (order)
            return order;
        order = one.text && other.text ? strverscmp(one.text, other.text)
                                       : ORDER(one.number, other.number);
        if (order)
            return filter->sort.items[i].descending ? ORDER(0, order) : order;
    }
    int order = ORDER(a->time, b->time);
    order = order ? order : strverscmp(a->job, b->job);
    return order ? order : ORDER(a->number, b->number);
}

/* Whether it must be summarized before it can be listed. */
static void add_lack(struct choice *choice)
{
    struct query *query = &choice->query;
    const struct filter *filter = query->filter;
    if (filter->wants_recent) {
        query_add(query, "CASE WHEN running_until > :now THEN hosts AND recent_rules IS NOT :rules "
                         "ELSE " LACKS_FIGURES " END");
    } else if (filter->wants_summaries || filter->sort_needs_summary) {
        query_add(query, LACKS_FIGURES);
    } else {
        query_add(query, "0");
    }
    if (filter->where_needs_summary) {
        query_add(query, " OR " LACKS_FIGURES " AND ");
        query_add_where(query);
        query_add(query, " ISNULL");
    }
}

static void write_choice(struct choice *choice, struct period slice)
{
    struct query *query = &choice->query;
    const struct filter *filter = query->filter;
    size_t n_keys = choice->is_ordered ? filter->sort.count : 0;
    query_add(query, "job, number, time, time + length, host, running_until > :now, pruned, ");
    query_add_where(query);
    query_add(query, " AS is_chosen, (");
    add_lack(choice);
    query_add(query, ") AS lacks");
    for (size_t i = 0; i < n_keys; i++) {
        query_add(query, ", ");
        query_add_field(query, filter->sort.items[i].field);
        sqlite3_str_appendf(query->sql, " AS key%d", (int)i);
    }
    query_add_from(query);
    query_add(query, choice->takes_unknown ? " AND (is_chosen OR is_chosen ISNULL AND lacks)"
                                           : " AND is_chosen");
    query_add(query, choice->only_lacking ? " AND lacks" : "");
    if (choice->condition)
        sqlite3_str_appendf(query->sql, " AND (%s)", choice->condition);
    if (slice.since > query->layer->times.since)
        sqlite3_str_appendf(query->sql, " AND time >= %lld", (long long)slice.since);
    if (slice.until < query->layer->times.until)
        sqlite3_str_appendf(query->sql, " AND time <= %lld", (long long)slice.until);
    if (choice->limit >= query->layer->n_runs)
        return;
    query_add(query, " ORDER BY ");
    for (size_t i = 0; i < n_keys; i++)
        sqlite3_str_appendf(query->sql, "key%d ISNULL, key%d COLLATE version%s, ", (int)i, (int)i,
                            filter->sort.items[i].descending ? " DESC" : "");
    sqlite3_str_appendf(query->sql, "time, job COLLATE version, number LIMIT %lld",
                        (long long)choice->limit);
}

static const char *copy_text(struct choice *choice, sqlite3_stmt *row, int column)
{
    const char *text = index_text(choice->query.index, row, column);
    const char *copy = text ? arena_strdup(&choice->picks->memory, text) : NULL;
    index_note_memory(choice->query.index, copy || !text);
    return copy;
}

static void take_row(struct choice *choice, sqlite3_stmt *row)
{
    size_t n_keys = (size_t)sqlite3_column_count(row) - PICK_FIRST_KEY;
    struct sort_value *keys =
        n_keys ? arena_alloc(&choice->picks->memory, n_keys, sizeof *keys) : NULL;
    struct pick pick = {.job = copy_text(choice, row, PICK_JOB),
                        .number = (size_t)sqlite3_column_int64(row, PICK_NUMBER),
                        .time = sqlite3_column_int64(row, PICK_TIME),
                        .end_day = day_of(sqlite3_column_int64(row, PICK_END)),
                        .is_running = sqlite3_column_int(row, PICK_IS_RUNNING),
                        .is_pruned = sqlite3_column_int(row, PICK_IS_PRUNED),
                        .passes = sqlite3_column_int(row, PICK_PASSES),
                        .lacks_figures = sqlite3_column_int(row, PICK_LACKS_FIGURES),
                        .keys = keys};
    if (pick.lacks_figures || !choice->is_ordered)
        pick.host = copy_text(choice, row, PICK_HOST);
    for (size_t i = 0; keys && i < n_keys; i++) {
        int column = PICK_FIRST_KEY + (int)i, type = sqlite3_column_type(row, column);
        keys[i].text = type == SQLITE_TEXT ? copy_text(choice, row, column) : NULL;
        keys[i].number =
            type == SQLITE_TEXT || type == SQLITE_NULL ? NAN : sqlite3_column_double(row, column);
    }
    index_note_memory(choice->query.index,
                      pick.job && (keys || !n_keys) && ARRAY_PUSH(choice->picks->list, pick));
}

static void keep_first(struct choice *choice)
{
    struct picks *picks = choice->picks;
    if (picks->list.count && choice->is_ordered)
        qsort_r(picks->list.items, picks->list.count, sizeof *picks->list.items, by_keys,
                (void *)choice->query.filter);
    picks->list.count = picks->list.count < choice->limit ? picks->list.count : choice->limit;
}

static bool has_latest_first(const struct filter *filter)
{
    return filter->sort.count && filter->sort.items->field == FIELD_START &&
           filter->sort.items->descending;
}

/* In order of time, times that lie beyond the last of enough runs need not be read. */
static bool is_beyond(const struct choice *choice, struct period times)
{
    const struct filter *filter = choice->query.filter;
    if (choice->picks->list.count < choice->limit || !choice->limit)
        return !choice->limit;
    const struct pick *last = &choice->picks->list.items[choice->limit - 1];
    if (filter->sort.count &&
        (filter->sort.items->field != FIELD_START || isnan(last->keys->number)))
        return false;
    return has_latest_first(filter) ? times.until < last->time - NS_PER_SECOND
                                    : times.since > last->time + NS_PER_SECOND;
}

static int by_time(const void *left, const void *right, void *context)
{
    const struct layer *a = *(struct layer *const *)left, *b = *(struct layer *const *)right;
    return has_latest_first(context) ? ORDER(b->times.until, a->times.until)
                                     : ORDER(a->times.since, b->times.since);
}

/* For the latest few, a large layer is read from its end in growing slices. Otherwise all that a
 * busy user has in it would be sorted. */
static void choose_in(struct choice *choice, struct layer *layer, bool slices)
{
    struct period times = layer->times, slice = times;
    for (int part = slices ? FIRST_SLICE : 1; part && !is_beyond(choice, slice);
         part /= SLICE_GROWTH) {
        slice.since = part > 1 ? times.until - (times.until - times.since) / part : times.since;
        if (!query_start(&choice->query, layer))
            return;
        write_choice(choice, slice);
        sqlite3_stmt *row = query_prepare(&choice->query, layer);
        while (index_step(choice->query.index, row))
            take_row(choice, row);
        sqlite3_finalize(row);
        index_release_layer(layer);
        if (choice->picks->list.count >= choice->limit)
            keep_first(choice);
        slice.until = slice.since - 1;
    }
}

static void choose(struct choice *choice)
{
    struct index *index = choice->query.index;
    size_t count = index->manifest.layers.count;
    picks_free(choice->picks);
    struct layer **layers = count ? arena_copy(&choice->picks->memory, index->manifest.layers.items,
                                               count, sizeof(struct layer *))
                                  : NULL;
    if (!count || !index_note_memory(index, layers))
        return;
    qsort_r(layers, count, sizeof(struct layer *), by_time, (void *)choice->query.filter);
    bool may_slice = choice->is_ordered && has_latest_first(choice->query.filter);
    for (size_t i = 0; i < count; i++) {
        bool is_pruned = choice->condition && text_equal(choice->condition, HAS_FILES) &&
                         layers[i]->first_with_files > choice->query.filter->period.until;
        bool slices = may_slice && layers[i]->n_runs >= SLICED_FROM &&
                      choice->limit < layers[i]->n_runs / FIRST_SLICE;
        if (!is_pruned)
            choose_in(choice, layers[i], slices);
        may_slice &= !slices || choice->picks->list.count; /* it does not pay for sparse runs */
    }
    keep_first(choice);
}

void picks_summarize_all(struct index *index, const struct filter *filter, const struct view *view,
                         struct problems *problems)
{
    struct picks lacking = {0};
    choose(&(struct choice){.query = {index, filter, view},
                            .limit = SIZE_MAX,
                            .takes_unknown = true,
                            .only_lacking = true,
                            .picks = &lacking});
    index_summarize(index, &lacking, filter->wants_recent, problems);
    picks_free(&lacking);
}

/* Summarizes the first runs that may pass, and then ever more, until enough are sure to. */
static void summarize_first(struct index *index, const struct filter *filter,
                            const struct view *view, struct problems *problems)
{
    struct picks first = {0};
    struct names tried = {0};
    for (size_t reach = filter->limit; index_is_good(index); reach *= 2) {
        choose(&(struct choice){.query = {index, filter, view},
                                .limit = reach,
                                .is_ordered = true,
                                .takes_unknown = true,
                                .picks = &first});
        size_t n_sure = 0, n_lacking = 0, count = first.list.count;
        for (size_t i = 0; i < count && n_sure < filter->limit; i++) {
            struct pick pick = first.list.items[i];
            char name[REC_MAX_NAME + 32];
            snprintf(name, sizeof name, "%zu %s", pick.number, pick.job);
            n_sure += pick.passes;
            if (pick.lacks_figures && names_find(&tried, name) < 0 &&
                index_note_memory(index, names_add(&tried, name) >= 0))
                first.list.items[n_lacking++] = pick;
        }
        first.list.count = n_lacking;
        index_summarize(index, &first, filter->wants_recent, problems);
        if (!n_lacking && (n_sure >= filter->limit || count < reach))
            break;
    }
    names_free(&tried);
    picks_free(&first);
}

void picks_choose(struct index *index, const struct filter *filter, const struct view *view,
                  struct picks *picks, struct problems *problems)
{
    /* A caller who only wants the summaries learns of a failure on asking for that one. */
    struct problems ignored = {0};
    problems = filter->sort_needs_summary || filter->where_needs_summary ? problems : &ignored;
    if (filter->sort_needs_summary ||
        ((filter->wants_summaries || filter->where_needs_summary) && filter->limit > INT32_MAX))
        picks_summarize_all(index, filter, view, problems);
    else if (filter->wants_summaries || filter->where_needs_summary)
        summarize_first(index, filter, view, problems);
    problems_free(&ignored);
    choose(&(struct choice){.query = {index, filter, view},
                            .limit = filter->limit,
                            .is_ordered = true,
                            .picks = picks});
}

void picks_find_sampled(struct index *index, struct period period, const char *condition,
                        struct picks *picks)
{
    struct filter filter = {
        .now = index->now + NS_PER_SECOND, .period = period, .hides_ended = !condition};
    choose(&(struct choice){.query = {index, &filter, &index->archive->view},
                            .limit = SIZE_MAX,
                            .condition = condition ? condition : "hosts",
                            .picks = picks});
}

static int by_day_and_host(const void *left, const void *right)
{
    const struct pick *a = left, *b = right;
    int order = ORDER(a->end_day, b->end_day);
    order = order ? order : strcmp(a->host ? a->host : "", b->host ? b->host : "");
    order = order ? order : ORDER(a->time, b->time);
    order = order ? order : strcmp(a->job, b->job);
    return order ? order : ORDER(a->number, b->number);
}

void picks_sort_for_reading(struct picks *picks)
{
    ARRAY_SORT(picks->list, by_day_and_host);
}

size_t picks_batch_end(const struct picks *picks, size_t first)
{
    const struct pick *all = picks->list.items;
    size_t end = first + 1;
    while (end < picks->list.count && all[end].end_day == all[first].end_day &&
           end - first < LARGEST_BATCH &&
           (end - first < SMALLEST_BATCH ||
            (all[end].host && all[end - 1].host && text_equal(all[end].host, all[end - 1].host))))
        end++;
    return end;
}
