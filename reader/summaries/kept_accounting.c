#include "reader/summaries/kept_accounting.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/summaries/entry.h"

#define FORMAT "jobstats accounting"

enum {
    RECORDS_IN_A_FRAME = 1000
};

/* Only the last frame has the period, so that a file which lost its end is asked for again. */
int kept_accounting_put(const struct js_archive *archive, const struct accounting_records *records,
                        struct asked_period asked, mode_t mode, struct js_error *error)
{
    struct map_writer out = {0};
    for (size_t done = 0, total = records->list.count; !done || done < total;
         done += RECORDS_IN_A_FRAME) {
        bool is_last = total - done <= RECORDS_IN_A_FRAME;
        size_t count = is_last ? total - done : RECORDS_IN_A_FRAME, start = put_frame_start(&out);
        put_format(&out, FORMAT, 0, is_last ? 4 : 1);
        put_array(&out, "records", count);
        for (size_t i = 0; i < count; i++)
            put_accounting(&out, NULL, &records->list.items[done + i]);
        if (is_last) {
            put_time(&out, "since", asked.period.since);
            put_time(&out, "until", asked.period.until);
            put_flag(&out, "has_unended", asked.has_unended);
        }
        put_frame_end(&out, start);
    }
    /* Names sort as the files were written, and a later record is believed over an earlier. */
    char name[64];
    int64_t now = clock_wall();
    snprintf(name, sizeof name, "%s.t%019" PRId64, day_name(now).text, now);
    int result = summaries_put(archive, name, KEPT_ACCOUNTING_SUFFIX, &out, mode, NULL, error);
    free(out.bytes.data);
    return result;
}

struct kept_reader {
    const struct accounting_reader *reader;
    struct asked_periods *asked;
    struct arena memory;
};

static int read_frame(void *context, const uint8_t *frame, size_t size, struct js_error *error)
{
    struct kept_reader *kept = context;
    struct map_reader map;
    struct unpack *in = &map.unpack;
    arena_reset(&kept->memory);
    map_open_frame(&map, frame, size, &kept->memory);
    get_format(&map, FORMAT, error);
    for (struct fields all = get_array(in, map.root, "records"); all.left && !in->failure;) {
        struct accounting_record record = get_accounting(in, unpack_map(in, &all), NULL);
        /* Only our own calls of sacct are kept, so even an older file proves the owner. */
        record.facts[ACCOUNTING_OWNER] = record.facts[ACCOUNTING_USER];
        record.facts[ACCOUNTING_OWNER_ACCOUNT] = record.facts[ACCOUNTING_ACCOUNT];
        if (!in->failure && kept->reader->take)
            in->failure = kept->reader->take(kept->reader->context, &record, error);
    }
    struct asked_period asked = {{get_time(in, map.root, "since"), get_time(in, map.root, "until")},
                                 get_flag(in, map.root, "has_unended")};
    if (!in->failure && asked.period.until && kept->asked && !ARRAY_PUSH(kept->asked->list, asked))
        in->failure = -ENOMEM;
    return map_close(&map);
}

static int read_file(const struct accounting_reader *reader, const char *key,
                     struct bytes *contents, struct asked_periods *asked, struct js_error *error)
{
    struct kept_reader kept = {reader, asked, {0}};
    int result =
        summaries_read(reader->archive, key, contents, read_frame, &kept, reader->problems, error);
    arena_free(&kept.memory);
    return result;
}

int kept_accounting_read(const struct accounting_reader *reader, const char *key,
                         struct asked_periods *asked, struct js_error *error)
{
    struct bytes contents = {0};
    size_t n_before = asked->list.count;
    int result = read_file(reader, key, &contents, asked, error);
    if (result <= 0)
        asked->list.count = n_before;
    free(contents.data);
    return result;
}

/* Such files can be joined end to end. */
static int gather_day(const struct js_archive *archive, const char *day, struct js_error *error)
{
    if (strcmp(day, day_name(clock_wall()).text) >= 0)
        return 0;
    struct problems problems = {0};
    struct accounting_reader reader = {.archive = archive, .problems = &problems};
    struct listing listing = {0};
    struct map_writer out = {0};
    struct bytes contents = {0};
    size_t n_sound = 0;
    int result = summaries_list(archive, &listing, error);
    for (size_t i = 0; result >= 0 && i < listing.files.count; i++) {
        struct stored_file file = listing.files.items[i];
        if (text_starts(basename(file.path), day) &&
            is_day_file(file.path, KEPT_ACCOUNTING_SUFFIX) &&
            (result = read_file(&reader, file.path, &contents, NULL, error)) > 0) {
            put_raw(&out, contents.data, contents.size);
            listing.files.items[n_sound++] = file;
        }
    }
    listing.files.count = n_sound;
    if (result >= 0 && n_sound > 1)
        result = summaries_put(archive, day, KEPT_ACCOUNTING_SUFFIX, &out, 0644, &listing, error);
    free(contents.data);
    free(out.bytes.data);
    listing_free(&listing);
    problems_free(&problems);
    return result < 0 ? result : 0;
}

int kept_accounting_gather(const struct js_archive *archive, struct js_error *error)
{
    return summaries_each_split_day(archive, KEPT_ACCOUNTING_SUFFIX, gather_day, error);
}
