#include "reader/summaries/entry.h"

#include <stdlib.h>
#include <time.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/metrics/summary.h"
#include "reader/summaries/fingerprint.h"

static void write_hosts(struct map_writer *out, const struct js_run *run)
{
    put_array(out, "hosts", run->info.n_hosts);
    for (size_t i = 0; i < run->info.n_hosts; i++) {
        const struct js_host_info *host = &run->spans[i].info;
        put_map(out, NULL, 8);
        put_named_text(out, "name", host->name);
        put_named_text(out, "full_name",
                       text_equal(host->name, host->full_name) ? NULL : host->full_name);
        put_time(out, "start", host->start);
        put_time(out, "end", host->end);
        put_flag(out, "has_begin", host->has_begin);
        put_flag(out, "has_end", host->has_end);
        put_time(out, "interval", host->interval);
        int64_t covered = run->spans[i].covered;
        if (covered < 0)
            put_named_text(out, "covered", NULL);
        else
            put_time(out, "covered", covered);
    }
}

static void write_files(struct map_writer *out, const struct js_run *run)
{
    struct names files = {0};
    for (size_t i = 0; i < run->info.n_hosts; i++)
        for (size_t j = 0; j < run->spans[i].n_files; j++)
            if (names_add(&files, run->record.spans[i].files[j].path) < 0)
                out->failure = -ENOMEM;
    put_array(out, "files", files.list.count);
    for (size_t i = 0; i < files.list.count; i++)
        put_named_text(out, NULL, files.list.items[i]);
    names_free(&files);
}

/* Of each name, the value that js_run_fact takes from the samples. */
static void write_facts(struct map_writer *out, const struct js_run *run)
{
    ARRAY(struct rec_fact) all = {0};
    for (size_t i = 0; i < run->info.n_hosts; i++) {
        struct rec_facts facts = run->spans[i].facts;
        for (size_t j = 0; j < facts.count; j++)
            if (!rec_fact((struct rec_facts){all.items, all.count}, facts.items[j].name) &&
                !ARRAY_PUSH(all, facts.items[j]))
                out->failure = -ENOMEM;
    }
    put_named_facts(out, "facts", (struct rec_facts){all.items, all.count});
    free(all.items);
}

void put_accounting(struct map_writer *out, const char *name,
                    const struct accounting_record *record)
{
    if (!record->id) {
        put_named_text(out, name, NULL);
        return;
    }
    size_t n_facts = 0;
    for (size_t i = 0; i < ACCOUNTING_N_FACTS; i++)
        n_facts += record->facts[i] != NULL;
    put_map(out, name, 6 + n_facts);
    put_named_text(out, "job", record->id);
    put_named_text(out, "raw_id", record->raw_id);
    put_time(out, "start", record->start);
    put_time(out, "end", record->end);
    put_flag(out, "never_started", record->never_started);
    put_named_text(out, "node_list", record->hosts);
    for (size_t i = 0; i < ACCOUNTING_N_FACTS; i++)
        if (record->facts[i])
            put_named_text(out, accounting_fact_names[i], record->facts[i]);
}

void entry_write(struct map_writer *out, const struct js_summary *summary, int64_t replaced)
{
    const struct js_run *run = summary->run;
    int64_t now = clock_wall(), made = now > replaced ? now : replaced + 1;
    uint64_t rules = rules_fingerprint(run->archive);
    if (!rules)
        out->failure = -ENOMEM;
    size_t start = put_frame_start(out);
    put_map(out, NULL, 17);
    put_named_text(out, "job", run->info.job);
    put_time(out, "start", run->info.start);
    put_time(out, "end", run->info.end);
    put_time(out, "interval", run->info.interval);
    write_hosts(out, run);
    write_files(out, run);
    write_facts(out, run);
    put_accounting(out, "accounting", &run->record.accounting);
    put_named_text(out, "cluster", run->record.cluster);
    put_flag(out, "records_pruning", true);
    put_time(out, "made", made);
    put_count(out, "rules_fingerprint", rules);
    put_count(out, "samples_fingerprint", samples_fingerprint(&run->record));
    put_count(out, "samples", js_summary_quality(summary)->n_samples);
    put_count(out, "losses", run_count_losses(&run->record));
    figures_write(out, summary);
    put_frame_end(out, start);
}

static const char *get_name(struct unpack *in, struct fields map, const char *member)
{
    const char *name = get_words(in, map, member);
    unpack_require(in, *name && strlen(name) <= REC_MAX_NAME);
    return name;
}

static struct span read_span(struct unpack *in, struct fields host, const char *job)
{
    struct js_host_info info = {.name = get_name(in, host, "name"),
                                .full_name = get_named_text(in, host, "full_name"),
                                .start = get_time(in, host, "start"),
                                .end = get_time(in, host, "end"),
                                .has_begin = get_flag(in, host, "has_begin"),
                                .has_end = get_flag(in, host, "has_end"),
                                .interval = get_time(in, host, "interval")};
    info.full_name = info.full_name ? info.full_name : info.name;
    unpack_require(in, info.start <= info.end);
    return (struct span){.info = info,
                         .job = job,
                         .first.wall = info.start,
                         .last.wall = info.end,
                         .interval = info.interval};
}

static void read_hosts(struct unpack *in, struct fields run, struct summary_entry *entry)
{
    struct fields hosts = get_array(in, run, "hosts");
    unpack_require(in, hosts.left <= HOSTLIST_MAX_HOSTS);
    if (in->failure || !hosts.left)
        return;
    entry->spans = unpack_alloc(in, hosts.left, sizeof *entry->spans);

    for (size_t i = 0; entry->spans && hosts.left && !in->failure; i++) {
        struct fields host = unpack_map(in, &hosts);
        entry->spans[i] = read_span(in, host, entry->info.job);
        entry->spans[i].facts = i ? (struct rec_facts){0} : get_named_facts(in, run, "facts");
        entry->spans[i].covered =
            get_member(host, "covered").left ? get_time(in, host, "covered") : -1;
        unpack_require(in, entry->spans[i].covered <=
                               entry->spans[i].info.end - entry->spans[i].info.start);
        entry->info.n_hosts++;
    }
}

static void read_files(struct unpack *in, struct fields run, struct summary_entry *entry)
{
    struct fields files = get_array(in, run, "files");
    entry->files = unpack_alloc(in, files.left + 1, sizeof *entry->files);
    for (size_t i = 0; entry->files && files.left; i++)
        entry->files[i] = unpack_text(in, &files, PATH_MAX);
}

struct accounting_record get_accounting(struct unpack *in, struct fields map, const char *id)
{
    struct accounting_record record = {.id = id ? id : get_name(in, map, "job"),
                                       .raw_id = get_named_text(in, map, "raw_id"),
                                       .start = get_time(in, map, "start"),
                                       .end = get_time(in, map, "end"),
                                       .never_started = get_flag(in, map, "never_started"),
                                       .hosts = get_named_text(in, map, "node_list")};
    unpack_require(in, !record.hosts || hostlist_count(record.hosts, NULL) >= 0);
    for (size_t i = 0; i < ACCOUNTING_N_FACTS; i++)
        record.facts[i] = get_named_text(in, map, accounting_fact_names[i]);
    return record;
}

int entry_read(const uint8_t *frame, size_t size, struct arena *memory, struct summary_entry *entry)
{
    struct map_reader reader;
    map_open_frame(&reader, frame, size, memory);
    struct unpack *in = &reader.unpack;
    struct fields run = reader.root, figures = get_member(run, "figures");
    *entry = (struct summary_entry){.info = {.job = get_name(in, run, "job"),
                                             .start = get_time(in, run, "start"),
                                             .end = get_time(in, run, "end"),
                                             .interval = get_time(in, run, "interval"),
                                             .cluster = get_named_text(in, run, "cluster")},
                                    .records_pruning = get_flag(in, run, "records_pruning"),
                                    .made = get_time(in, run, "made"),
                                    .rules = get_count(in, run, "rules_fingerprint"),
                                    .samples = get_count(in, run, "samples_fingerprint"),
                                    .n_samples = get_count(in, run, "samples"),
                                    .n_losses = get_count(in, run, "losses"),
                                    .frame = frame,
                                    .frame_size = size};
    unpack_bin(in, &figures);
    unpack_require(in, entry->info.start <= entry->info.end &&
                           get_count(in, run, "figures_size") <= SUMMARY_LARGEST_FIGURES);
    read_hosts(in, run, entry);
    read_files(in, run, entry);
    if (get_member(run, "accounting").left)
        entry->accounting = get_accounting(in, get_map(in, run, "accounting"), entry->info.job);
    return map_close(&reader);
}

/* They change only what follows the first dot of a file's name. */
bool keys_share_stem(const char *a, const char *b)
{
    a += text_starts(a, "archive/") ? strlen("archive/") : 0;
    b += text_starts(b, "archive/") ? strlen("archive/") : 0;
    size_t length = (size_t)(basename(a) - a) + strcspn(basename(a), ".");
    return strncmp(a, b, length) == 0 && (!b[length] || b[length] == '.') &&
           !strchr(b + length, '/');
}

bool entry_names_file(const struct summary_entry *entry, const char *key)
{
    for (const char **own = entry->files; *own; own++)
        if (keys_share_stem(*own, key))
            return true;
    return false;
}

bool entry_is_current(const struct summary_entry *entry, const struct run_record *run)
{
    return entry->samples == samples_fingerprint(run) && entry->n_losses == run_count_losses(run) &&
           record_equal(&entry->accounting, &run->accounting);
}

const struct kept_summary *run_usable_summary(const struct js_run *run, bool recent)
{
    const struct kept_summary *all = run->record.summaries;
    if (run->info.pruned)
        return &all[SUMMARY_STORED];
    if (run->info.subject == JS_SUBJECT_ARRAY)
        return &all[SUMMARY_COMPUTED];
    enum summary_kind first = !run->info.running ? SUMMARY_STORED
                              : recent           ? SUMMARY_RECENT
                                                 : SUMMARY_RUNNING;
    enum summary_kind last = run->info.running ? SUMMARY_RECENT : SUMMARY_COMPUTED;
    for (enum summary_kind kind = first; kind <= last; kind++)
        if (all[kind].is_current && rules_are_current(run->archive, all[kind].rules))
            return &all[kind];
    return NULL;
}
