/* Asking sacct, only for what it has not told already. */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/accounting/steps.h"
#include "reader/index/sources.h"

#define SHORTEST_PIECE NS_PER_DAY
#define WORTH_KEEPING (3600 * NS_PER_SECOND) /* for an answer with nothing new */

static bool was_too_much(int result)
{
    return result == -ETIMEDOUT || result == -EFBIG;
}

/* 0 or -errno. After one failure it is not asked again for the same question. */
static int call(struct index *index, struct sacct_query query, struct accounting_records *records,
                bool may_ask_for_less)
{
    struct source_files *all = index->archive->accounting.ask_sacct ? sources_get(index) : NULL;
    if (!all || all->sacct_failure.code)
        return -EIO;
    struct js_error failure;
    struct accounting_reader reader =
        accounting_reader_for(index->archive, accounting_records_add, records, &records->problems);
    query.timeout = index->archive->accounting.sacct_timeout;
    int result = accounting_call_sacct(&reader, &query, &failure);
    if (result == -ENOMEM)
        index_note(index, error_set(&index->cause, -result, "%s", failure.message));
    else if (result < 0 && !(was_too_much(result) && may_ask_for_less))
        all->sacct_failure = failure;
    for (size_t i = 0; query.without_steps && i < records->list.count; i++)
        records->list.items[i].facts[ACCOUNTING_STEPS] = STEPS_NOT_ASKED;
    return result;
}

static void ask_once(struct index *index, struct sacct_query query)
{
    struct accounting_records records = {0};
    if (call(index, query, &records, false) == 0)
        sources_add_records(index, FROM_SACCT, &records, NULL);
    accounting_records_free(&records);
}

void sacct_ask_job(struct index *index, const char *job, const char *cluster)
{
    ask_once(index, (struct sacct_query){.job = job, .cluster = cluster});
}

/* A list shows no steps, but an answer in the shared index takes the place of the writer's. */
void sacct_ask_array(struct index *index, const char *array, const char *cluster)
{
    ask_once(index,
             (struct sacct_query){array, .cluster = cluster, .without_steps = !index->publishes});
}

/* The first part of the period that no answer settles. Jobs that had not ended touch the end of
 * their answer, so the period grows to take that in. */
static struct period find_gap(struct index *index, struct period *period, const char *about)
{
    const struct source_files *all = index->asks_again ? NULL : sources_get(index);
    struct period gap = *period;
    int64_t furthest = period_pad(*period, LONGEST_JOB).until;
    for (bool moved = all; moved;) {
        moved = false;
        gap.until = period->until;
        for (size_t i = 0; i < all->list.count; i++) {
            for (size_t j = 0; j < all->list.items[i]->answers.count; j++) {
                struct sacct_answer answer = all->list.items[i]->answers.items[j];
                struct period settled = settled_part(answer.asked);
                if (*answer.about ? !text_equal(answer.about, about) : strchr(about, '\n') != NULL)
                    continue;
                if (settled.since > gap.since && settled.since <= gap.until &&
                    settled.since <= settled.until)
                    gap.until = settled.since;
                if (settled.since > gap.since || settled.until < gap.since ||
                    gap.since > period->until)
                    continue;
                gap.since = settled.until + 1;
                if (answer.asked.has_unended && answer.asked.period.until > period->until &&
                    settled.since < furthest)
                    period->until = answer.asked.period.until;
                moved = true;
            }
        }
    }
    return gap;
}

static struct asked_period describe(const struct index *index, struct period period,
                                    const struct accounting_records *records)
{
    struct asked_period asked = {period, period.until > index->now - GRACE};
    for (size_t i = 0; i < records->list.count; i++)
        asked.has_unended |= !records->list.items[i].end;
    return asked;
}

static bool is_kept(struct index *index, const struct accounting_record *record)
{
    const struct job *job = job_get(index, record->id);
    for (size_t i = 0; job && i < job->records.count; i++)
        if (sources_rank(index, job->records.items[i].source) >> RANK_KIND_SHIFT ==
                FROM_KEPT_ACCOUNTING &&
            record_is_same(&job->records.items[i].record, record))
            return true;
    return false;
}

/* What has not ended changes with every answer, so it stays in the index. False if the archive does
 * not take the rest. */
static bool keep_in_archive(struct index *index, const struct accounting_records *records,
                            struct asked_period asked)
{
    struct accounting_records ended = {0}, unended = {0};
    for (size_t i = 0; i < records->list.count; i++) {
        const struct accounting_record *record = &records->list.items[i];
        if (index_is_full(index))
            index_commit(index);
        if (!record->end)
            index_note_memory(index, ARRAY_PUSH(unended.list, *record));
        else if (!is_kept(index, record))
            index_note_memory(index, ARRAY_PUSH(ended.list, *record));
    }
    bool is_worth_it =
        ended.list.count ||
        (!index->asks_again && asked.period.until - asked.period.since > WORTH_KEEPING);
    /* The index may lie where files get another group. */
    mode_t mode = index->places[IN_SHARED].asked_for && index->permissions.mode != 0644
                      ? 0600
                      : index->permissions.mode;
    int result = is_worth_it && index_is_good(index)
                     ? kept_accounting_put(index->archive, &ended, asked, mode, &index->cause)
                     : 0;
    if (is_worth_it && !result)
        sources_refresh(index, false);
    if (unended.list.count && !result)
        sources_add_records(index, FROM_SACCT, &unended, NULL);
    free(ended.list.items);
    free(unended.list.items);
    return !result;
}

/* A writer takes a long period in pieces if sacct is slow, and each piece stays done. If the
 * shortest is still too much, it does without steps. */
static void ask(struct index *index, struct period period, struct sacct_query query, bool keeps)
{
    char about[4096];
    snprintf(about, sizeof about, "%s%s%s", query.users ? query.users : "",
             query.cluster ? "\n" : "", query.cluster ? query.cluster : "");
    period.until = period.until < index->now ? period.until : index->now;
    for (int64_t longest = INT64_MAX;
         index->archive->accounting.ask_sacct && index_is_good(index);) {
        struct period gap = find_gap(index, &period, about);
        if (gap.since > gap.until)
            return;
        gap.until = gap.until - gap.since > longest ? gap.since + longest : gap.until;
        struct accounting_records records = {0};
        query.since = gap.since;
        query.until = gap.until < index->now ? gap.until + 1 : 0;
        bool may_halve = keeps && gap.until - gap.since > SHORTEST_PIECE;
        bool may_ask_for_less = may_halve || (keeps && !query.without_steps);
        int result = call(index, query, &records, may_ask_for_less);
        struct sacct_answer answer = {about, describe(index, gap, &records)};
        if (!result && (!keeps || records.problems.list.count ||
                        !keep_in_archive(index, &records, answer.asked)))
            sources_add_records(
                index, FROM_SACCT, &records,
                records.problems.list.count || strlen(about) + 1 == sizeof about ? NULL : &answer);
        accounting_records_free(&records);
        if (was_too_much(result) && may_halve)
            longest = (gap.until - gap.since) / 2;
        else if (was_too_much(result) && may_ask_for_less)
            query.without_steps = true;
        else if (result < 0 || gap.until >= period.until)
            return;
        else
            period.since = gap.until - gap.since > 2 * GRACE ? settled_part(answer.asked).until + 1
                                                             : gap.until + 1;
    }
}

void sacct_ask_period(struct index *index, struct period period, const char *users,
                      const char *cluster)
{
    /* With no start of its own, a question goes back as far as the archive's writer did. */
    const struct source_files *all =
        period.since || !index->archive->accounting.ask_sacct ? NULL : sources_get(index);
    for (size_t i = 0; all && i < all->list.count; i++) {
        const struct source_file *source = all->list.items[i];
        for (size_t j = 0; source->kind == FROM_KEPT_ACCOUNTING && j < source->answers.count; j++) {
            int64_t since = source->answers.items[j].asked.period.since;
            period.since = since <= period.until && (!period.since || since < period.since)
                               ? since
                               : period.since;
        }
    }
    struct sacct_query query = {
        .users = users, .cluster = cluster, .without_steps = !index->publishes};
    ask(index, period, query, false);
}

void sacct_keep_period(struct index *index, struct period period)
{
    ask(index, period, (struct sacct_query){0}, index->archive->store && !index->keeps_no_answers);
}
