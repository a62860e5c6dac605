#include "reader/summaries/match.h"

#include <stdlib.h>

#include "base/text.h"
#include "reader/summaries/fingerprint.h"

struct joining {
    const struct js_archive *archive;
    struct matching *matching;
    const struct summary_entry **chosen; /* for each run */
    struct sections sections;
};

static bool has_id(const struct summary_entry *entry, const char *id)
{
    return id && (text_equal(entry->info.job, id) || text_equal(entry_other_id(entry), id));
}

/* ---- Accounting ---- */

static int64_t shift_from(const struct summary_entry *entry, const struct accounting_record *record)
{
    const struct accounting_record *then = &entry->accounting;
    return then->end
               ? zone_shift((struct period){record_start(then), then->end}, record, 0)
               : zone_shift((struct period){entry->info.start, entry->info.end}, record, SLACK);
}

static bool lists_a_host(const struct accounting_record *record, const struct summary_entry *entry)
{
    const char *then = entry->accounting.hosts;
    bool lists = !record->hosts || (then && text_equal(then, record->hosts));
    for (size_t i = 0; !lists && i < entry->info.n_hosts; i++)
        lists = host_is_listed(record->hosts, entry->spans[i].info.full_name) > 0;
    return lists;
}

static bool is_recorded_as(const struct accounting_record *record,
                           const struct summary_entry *entry)
{
    int64_t start = record_start(record), start_then = record_start(&entry->accounting);
    if ((!has_id(entry, record->id) && !has_id(entry, record->raw_id)) ||
        clusters_differ(record->facts[ACCOUNTING_CLUSTER], entry->info.cluster) ||
        (entry->accounting.hosts && !lists_a_host(record, entry)))
        return false;
    if (!start)
        return !record->never_started;
    struct js_run_info now = {.start = start, .end = record_end(record)},
                       then = {.start = start_then, .end = record_end(&entry->accounting)},
                       inner = {.start = start + SLACK, .end = now.end - SLACK};
    return shift_from(entry, record) || (start_then ? runs_share_time(&now, &then)
                                                    : llabs(start - entry->info.start) <= SLACK ||
                                                          runs_share_time(&inner, &entry->info));
}

/* A record that is read in another time zone than it was for the summary is put back, unless it
 * fits the samples better now. */
static void undo_shift(struct accounting_record *record, const struct summary_entry *entry)
{
    int64_t shift = entry->accounting.end ? shift_from(entry, record) : 0,
            off = record_start(record) - entry->info.start;
    if (!shift || llabs(off - shift) >= llabs(off))
        return;
    record->start = entry->accounting.start;
    record->end = entry->accounting.end;
    record->facts[ACCOUNTING_SUBMIT] = entry->accounting.facts[ACCOUNTING_SUBMIT];
}

/* Accounting may be gone by now, or not be at hand where the archive is read. */
static bool lend_accounting(struct accounting_runs *all, const struct summary_entry *entry)
{
    for (size_t i = 0; i < all->list.count; i++) {
        if (is_recorded_as(&all->list.items[i].record, entry)) {
            undo_shift(&all->list.items[i].record, entry);
            return true;
        }
    }
    return !entry->accounting.id ||
           ARRAY_PUSH(all->list, (struct accounting_run){.record = entry->accounting});
}

/* ---- Which summary is a run's ---- */

/* What pruning leaves of a run whose clock stepped may seem to lie after its end. But it opens a
 * file that the run went on into. */
static bool is_leftover(const struct span *span, const struct summary_entry *entry)
{
    return !span->info.has_begin && span->n_files && !span->files->member &&
           span->first.wall != entry->info.start && span->files->first.wall == span->first.wall &&
           entry_names_file(entry, span->files->path);
}

/* The job's next file on a host, which came after those before it were pruned. */
static bool goes_on_from(const struct run_record *run, const struct summary_entry *entry)
{
    if (!run->info.n_hosts || !has_id(entry, run->info.job) ||
        clusters_differ(run->cluster, entry->info.cluster))
        return false;
    const struct span *span = run->spans,
                      *then = run_span(entry->spans, entry->info.n_hosts, span->info.name);
    return then && !then->info.has_end && !span->info.has_begin &&
           span->info.start >= then->info.end &&
           (span->info.start - then->info.end < NS_PER_DAY ||
            (run->accounting.id && is_recorded_as(&run->accounting, entry)));
}

static bool users_differ(const struct run_record *run, const struct summary_entry *entry)
{
    const char *user = rec_fact(run->spans->facts, "user"),
               *then = rec_fact(entry->spans->facts, "user");
    return user && then && !text_equal(user, then);
}

/* 0 if it is another run's; else higher is surer. A late host shares no host with the summary. */
static int fit(const struct run_record *run, const struct summary_entry *entry)
{
    const struct js_run_info *info = &run->info;
    const struct accounting_record *record = &run->accounting;
    if (!info->n_hosts)
        return is_recorded_as(record, entry) ? 1 + lists_a_host(record, entry) : 0;
    bool only_an_end = info->start == info->end && !run->spans->info.has_begin;
    if ((!has_id(entry, info->job) && !has_id(entry, record->raw_id)) ||
        clusters_differ(run->cluster, entry->info.cluster) ||
        !(runs_share_time(info, &entry->info) ||
          (only_an_end && llabs(info->end - entry->info.end) < GRACE) ||
          is_leftover(run->spans, entry)))
        return 0;
    if (spans_share_host(run->spans, info->n_hosts, entry->spans, entry->info.n_hosts))
        return 2;
    return !users_differ(run, entry) &&
           (!record->id || !entry->accounting.id || is_recorded_as(record, entry));
}

/* ---- What is left of a summary's samples ---- */

static void find_sections(struct joining *joining, const struct span *span)
{
    const struct hosts *hosts = joining->matching->hosts;
    hosts->find(hosts->context, short_name(span->info.full_name).text,
                period_pad((struct period){span->info.start, span->info.end}, NS_PER_DAY), false,
                &joining->sections);
}

static bool is_covered(struct joining *joining, const struct summary_entry *entry,
                       const struct span *then)
{
    const struct run_records *runs = &joining->matching->runs;
    bool has_span = false;
    for (size_t i = 0; i < runs->list.count; i++) {
        const struct run_record *run = &runs->list.items[i];
        const struct span *now = joining->chosen[i] == entry
                                     ? run_span(run->spans, run->info.n_hosts, then->info.name)
                                     : NULL;
        if (now && now->info.start == then->info.start && now->info.end == then->info.end)
            return now->covered >= then->covered;
        has_span |= now != NULL;
    }
    struct span probe = *then;
    if (has_span) {
        find_sections(joining, then);
        span_cover(&probe, &joining->sections);
    }
    return has_span && probe.covered >= then->covered;
}

/* Whether every file that it names is there, whatever it holds now. -1 if memory ran out. */
static int has_all_files(struct joining *joining, const struct summary_entry *entry)
{
    const struct problem_files *problem_files = &joining->matching->hosts->problem_files;
    ARRAY(const char *) keys = {0};
    bool good = true;
    for (size_t i = 0; good && i < entry->info.n_hosts; i++) {
        find_sections(joining, &entry->spans[i]);
        for (size_t j = 0; good && j < joining->sections.list.count; j++)
            good = ARRAY_PUSH(keys, joining->sections.list.items[j]->key);
    }
    const struct run_records *runs = &joining->matching->runs;
    for (size_t i = 0; i < runs->list.count; i++) /* a host may have had another name */
        for (size_t j = 0; j < runs->list.items[i].info.n_hosts; j++)
            for (size_t k = 0; good && k < runs->list.items[i].spans[j].n_files; k++)
                good = ARRAY_PUSH(keys, runs->list.items[i].spans[j].files[k].path);
    for (size_t i = 0; good && i < problem_files->list.count && !*problem_files->list.items[i].host;
         i++)
        good = ARRAY_PUSH(keys, problem_files->list.items[i].key);
    size_t found = 0;
    for (const char **key = entry->files;
         good && *key && (key == entry->files || found < keys.count); key++)
        for (found = 0; found < keys.count && !keys_share_stem(*key, keys.items[found]);)
            found++;
    free(keys.items);
    return good ? *entry->files && found < keys.count : -1;
}

/* A file that was cut between two samples looks sound, and only the summary knows better. */
static bool name_loss(const struct joining *joining, struct run_record *run,
                      const struct summary_entry *entry, const struct span *then)
{
    struct arena *memory = joining->matching->memory;
    const char *key = entry->files[0];
    for (const char **other = entry->files; *other; other++) {
        const char *folder = *other + (text_starts(*other, "archive/") ? strlen("archive/") : 0);
        if (text_starts(folder, then->info.name) && strchr("./", folder[strlen(then->info.name)]))
            key = *other;
    }
    for (size_t i = 0; i < run->n_problems; i++)
        if (run->problems[i].loses_data &&
            keys_share_stem(key, archive_key(joining->archive, run->problems[i].file)))
            return true;
    struct js_problem problem = {
        JS_PROBLEM_DAMAGED, true, archive_path(joining->archive, key, memory), "",
        arena_printf(memory, "%s's files hold fewer samples of job %s than when it was summarized",
                     then->info.name, entry->info.job)};
    return problem.file && problem.cause && run_add_problem(run, problem, memory);
}

static struct kept_summary keep(const struct summary_entry *entry, bool is_current)
{
    return (struct kept_summary){entry->frame, entry->frame_size, entry->rules, is_current};
}

static bool outgrew(const struct run_record *left, const struct summary_entry *entry)
{
    for (const struct span *span = left->spans; span && span < left->spans + left->info.n_hosts;
         span++) {
        const struct span *then = run_span(entry->spans, entry->info.n_hosts, span->info.name);
        bool is_late = !then || span->info.end - then->info.end > GRACE ||
                       then->info.start - span->info.start > GRACE;
        bool has_gap = then && then->covered < then->info.end - then->info.start;
        for (size_t i = 0; (is_late || has_gap) && i < span->n_files; i++)
            if (!entry_names_file(entry, span->files[i].path) ||
                (is_late && !(then && then->info.has_end && is_leftover(span, entry))))
                return true;
    }
    return false;
}

/* The stand-in's first span gets the files that are left, for pruning to find. */
static bool take_remains(struct run_record *made, const struct run_record *left,
                         struct arena *memory)
{
    struct span *holder = made->spans;
    size_t count = holder->n_files;
    for (size_t i = 0; i < left->info.n_hosts; i++)
        count += left->spans[i].n_files;
    struct span_file *files = arena_alloc(memory, count + 1, sizeof *files);
    if (!files)
        return false;
    if (holder->n_files)
        memcpy(files, holder->files, holder->n_files * sizeof *files);
    holder->files = files;
    for (size_t i = 0; i < left->info.n_hosts; i++)
        for (size_t j = 0; j < left->spans[i].n_files; j++)
            files[holder->n_files++] = left->spans[i].files[j];
    period_widen(&made->watch, left->watch);
    return true;
}

/* The runs whose place it takes are left with no job. */
static bool add_stand_in(struct joining *joining, const struct summary_entry *entry)
{
    struct run_records *runs = &joining->matching->runs;
    struct arena *memory = joining->matching->memory;
    struct run_record made = {
        .info = entry->info,
        .spans = arena_copy(memory, entry->spans, entry->info.n_hosts, sizeof *entry->spans),
        .cluster = entry->info.cluster,
        .summaries[SUMMARY_STORED] = keep(entry, true),
        .watch = period_pad((struct period){entry->info.start, entry->info.end}, GRACE)};
    made.info.pruned = true;
    made.info.lost = entry->records_pruning;
    for (size_t i = 0; made.spans && i < runs->list.count; i++) {
        struct run_record *left = &runs->list.items[i];
        if (joining->chosen[i] != entry)
            continue;
        if (left->accounting.id && (!made.accounting.id || left->info.n_hosts))
            made.accounting = left->accounting;
        made.cluster = made.cluster ? made.cluster : left->cluster;
        made.outgrew_summary |= outgrew(left, entry);
        left->info.job = NULL;
        if (!take_remains(&made, left, memory))
            return false;
    }
    made.accounting = made.accounting.id ? made.accounting : entry->accounting;
    made.info.job = made.accounting.id ? made.accounting.id : made.info.job;
    const char *change = made.outgrew_summary ? "some of its samples arrived"
                         : record_equal(&made.accounting, &entry->accounting)
                             ? NULL
                             : "its accounting changed";
    if (change &&
        !run_warn(&made, SUMMARIES_FOLDER, summary_too_old(made.info.job, change, memory), memory))
        return false;
    joining->chosen[runs->list.count] = NULL;
    return made.spans && ARRAY_PUSH(runs->list, made);
}

static bool join_entry(struct joining *joining, const struct summary_entry *entry)
{
    struct run_records *runs = &joining->matching->runs;
    struct run_record *sampled = NULL;
    for (size_t i = runs->list.count; i-- > 0;)
        if (joining->chosen[i] == entry && runs->list.items[i].info.n_hosts)
            sampled = &runs->list.items[i];
    for (size_t i = 0; !sampled && i < runs->list.count; i++)
        if (!joining->chosen[i] && runs->list.items[i].info.job &&
            !runs->list.items[i].info.pruned && goes_on_from(&runs->list.items[i], entry))
            joining->chosen[i] = entry;
    int has_files = sampled ? 2 : 0; /* 2 until it matters */
    for (size_t i = 0; has_files > 0 && i < entry->info.n_hosts; i++) {
        if (is_covered(joining, entry, &entry->spans[i]))
            continue;
        has_files = has_files == 2 ? has_all_files(joining, entry) : has_files;
        if (has_files > 0 && !name_loss(joining, sampled, entry, &entry->spans[i]))
            return false;
    }
    if (has_files <= 0)
        return !has_files && add_stand_in(joining, entry);
    for (size_t i = 0; i < runs->list.count; i++) {
        struct run_record *run = &runs->list.items[i];
        if (joining->chosen[i] != entry)
            continue;
        run->summaries[SUMMARY_STORED] = keep(entry, entry_is_current(entry, run));
        period_widen(&run->watch, (struct period){entry->info.start, entry->info.end});
    }
    return true;
}

static bool join_entries(struct joining *joining, const struct entries *entries)
{
    struct run_records *runs = &joining->matching->runs;
    joining->chosen =
        arena_alloc(joining->matching->memory, runs->list.count + entries->list.count + 1,
                    sizeof *joining->chosen);
    for (size_t i = 0; joining->chosen && i < runs->list.count; i++) {
        int best = 0;
        for (size_t j = 0; j < entries->list.count; j++) {
            int score = fit(&runs->list.items[i], entries->list.items[j]);
            joining->chosen[i] = score > best ? entries->list.items[j] : joining->chosen[i];
            best = score > best ? score : best;
        }
    }
    bool good = joining->chosen;
    for (size_t i = 0; good && i < entries->list.count; i++)
        good = join_entry(joining, entries->list.items[i]);
    size_t n_kept = 0;
    for (size_t i = 0; i < runs->list.count; i++)
        if (runs->list.items[i].info.job)
            runs->list.items[n_kept++] = runs->list.items[i];
    runs->list.count = n_kept;
    return good;
}

bool runs_match_with_summaries(const struct js_archive *archive, struct matching *matching,
                               struct entries *entries)
{
    bool good = accounting_runs_merge(&matching->accounting, matching->memory) &&
                entries_drop_superseded(entries);
    for (size_t i = 0; good && i < entries->list.count; i++)
        good = lend_accounting(&matching->accounting, entries->list.items[i]);
    good = good && runs_match(matching);
    for (size_t i = 0; good && i < matching->runs.list.count; i++)
        good = run_find_problems(matching->hosts, &matching->runs.list.items[i], matching->memory);
    struct joining joining = {.archive = archive, .matching = matching};
    good = good && (!entries->list.count || join_entries(&joining, entries));
    free(joining.sections.list.items);
    if (good)
        run_records_order(&matching->runs);
    return good;
}

const char *summary_too_old(const char *job, const char *change, struct arena *memory)
{
    return arena_printf(memory, "job %s's summary was made before %s, and cannot be made again",
                        job, change);
}
