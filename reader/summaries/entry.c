#include "reader/summaries/entry.h"

#include <stdlib.h>
#include <time.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/index/shelf.h"
#include "reader/index/visit.h"
#include "reader/summaries/inputs.h"
#include "record/frame.h"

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
        int64_t covered = span_covered(run->inventory, host);
        if (covered < 0)
            put_named_text(out, "covered", NULL);
        else
            put_time(out, "covered", covered);
    }
}

static void write_files(struct map_writer *out, const struct js_run *run)
{
    struct names files = {0};
    for (size_t i = 0; i < run->info.n_hosts; i++) {
        struct section_range sections = inventory_host(run->inventory, run->spans[i].info.name);
        for (size_t j = 0; j < sections.count; j++)
            if (span_overlaps(&run->spans[i], sections.items[j]) &&
                names_add(&files, visit_key(run->archive, sections.items[j]->source->path)) < 0)
                out->failure = -ENOMEM;
    }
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

static void write_booking(struct map_writer *out, const struct accounting_record *booking)
{
    if (!booking->id) {
        put_named_text(out, "accounting", NULL);
        return;
    }
    put_map(out, "accounting", 4 + ACCOUNTING_N_FACTS);
    put_named_text(out, "raw_id", booking->raw_id);
    put_time(out, "start", booking->start);
    put_time(out, "end", booking->end);
    put_named_text(out, "node_list", booking->hosts);
    for (size_t i = 0; i < ACCOUNTING_N_FACTS; i++)
        put_named_text(out, accounting_fact_names[i], booking->facts[i]);
}

void entry_write(struct map_writer *out, const struct js_run *run, const struct js_summary *summary)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t made = now.tv_sec * NS_PER_SECOND + now.tv_nsec;
    if (run->stored && made <= run->stored->made) /* by another machine's clock */
        made = run->stored->made + 1;
    size_t start = put_frame_start(out);
    put_map(out, NULL, 15);
    put_named_text(out, "job", run->info.job);
    put_time(out, "start", run->info.start);
    put_time(out, "end", run->info.end);
    put_time(out, "interval", run->info.interval);
    write_hosts(out, run);
    write_files(out, run);
    write_facts(out, run);
    write_booking(out, &run->booking);
    put_time(out, "made", made);
    put_count(out, "rules_fingerprint", shelf_rules(run->archive->shelf));
    put_count(out, "samples_fingerprint", run_samples_fingerprint(run));
    put_count(out, "samples", js_summary_quality(summary)->n_samples);
    put_count(out, "losses", run_count_losses(run));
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
    unpack_require(in, hosts.left && hosts.left <= HOSTLIST_MAX_HOSTS);
    if (in->failure)
        return;
    entry->spans = unpack_alloc(in, hosts.left, sizeof *entry->spans);
    entry->covered = unpack_alloc(in, hosts.left, sizeof *entry->covered);
    for (size_t i = 0; entry->spans && entry->covered && hosts.left && !in->failure; i++) {
        struct fields host = unpack_map(in, &hosts);
        entry->spans[i] = read_span(in, host, entry->info.job);
        entry->spans[i].facts = i ? (struct rec_facts){0} : get_named_facts(in, run, "facts");
        entry->covered[i] = get_member(host, "covered").left ? get_time(in, host, "covered") : -1;
        unpack_require(in,
                       entry->covered[i] <= entry->spans[i].info.end - entry->spans[i].info.start);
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

static void read_booking(struct unpack *in, struct fields map, struct summary_entry *entry)
{
    struct accounting_record *booking = &entry->booking;
    *booking = (struct accounting_record){.id = entry->info.job,
                                          .raw_id = get_named_text(in, map, "raw_id"),
                                          .start = get_time(in, map, "start"),
                                          .end = get_time(in, map, "end"),
                                          .hosts = get_named_text(in, map, "node_list")};
    unpack_require(in, !booking->hosts || hostlist_count(booking->hosts, NULL) >= 0);
    for (size_t i = 0; i < ACCOUNTING_N_FACTS; i++)
        booking->facts[i] = get_named_text(in, map, accounting_fact_names[i]);
}

int entry_read(const uint8_t *frame, size_t size, struct arena *memory, struct summary_entry *entry)
{
    struct map_reader reader;
    map_open(&reader, frame + FRAME_PREFIX, size - FRAME_PREFIX, memory);
    struct unpack *in = &reader.unpack;
    struct fields run = reader.root, figures = get_member(run, "figures");
    *entry = (struct summary_entry){.info = {.job = get_name(in, run, "job"),
                                             .start = get_time(in, run, "start"),
                                             .end = get_time(in, run, "end"),
                                             .interval = get_time(in, run, "interval")},
                                    .made = get_time(in, run, "made"),
                                    .rules = get_count(in, run, "rules_fingerprint"),
                                    .samples = get_count(in, run, "samples_fingerprint"),
                                    .n_samples = get_count(in, run, "samples"),
                                    .n_losses = get_count(in, run, "losses"),
                                    .frame = frame,
                                    .frame_size = size,
                                    .figures = unpack_bin(in, &figures),
                                    .figures_size = get_count(in, run, "figures_size")};
    unpack_require(in, entry->info.start <= entry->info.end &&
                           entry->figures_size <= SUMMARY_LARGEST_FIGURES);
    read_hosts(in, run, entry);
    read_files(in, run, entry);
    if (get_member(run, "accounting").left)
        read_booking(in, get_map(in, run, "accounting"), entry);
    return map_close(&reader);
}
