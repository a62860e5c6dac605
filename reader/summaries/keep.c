/* Writes to _summaries/. */
#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/runs/files.h"
#include "reader/summaries/days.h"

enum {
    DAY_LENGTH = sizeof "2024-03-01" - 1,
    NAME_SIZE = 128
};

static int put(const struct days *days, const char *name, const struct map_writer *out, mode_t mode,
               struct js_error *error)
{
    char path[2 * NAME_SIZE];
    snprintf(path, sizeof path, "%s%s", days->folder, name);
    if (out->failure == -E2BIG)
        return error_set(error, E2BIG, "%s would be past a limit of the format", path);
    return out->failure
               ? error_no_memory(error)
               : store_put(days->store, path, out->bytes.data, out->bytes.size, mode, error);
}

/* The name follows from the contents, so that two writers never give one name to different files.
 */
static int put_day(const struct days *days, const char *day, struct entries *entries, mode_t mode,
                   char name[static NAME_SIZE], struct js_error *error)
{
    struct map_writer out = {0};
    struct extent whole = {0};
    day_write(&out, entries->list.items, entries->list.count, &whole);
    uint64_t hash = out.bytes.size;
    for (size_t at = 0; !out.failure && at < out.bytes.size; at += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, out.bytes.data + at, out.bytes.size - at < 8 ? out.bytes.size - at : 8);
        hash = hash_mix(hash, word);
    }
    snprintf(name, NAME_SIZE, "%s.%016" PRIx64 SUMMARIES_SUFFIX, day, hash);
    int result = put(days, name, &out, mode, error);
    free(out.bytes.data);
    return result;
}

static bool can_be_replaced(const struct day_file *file, const char *day)
{
    return text_starts(file->name, day) && file->loaded && !file->troubled;
}

static int gather(struct days *days, const char *day, const struct entries *fresh, mode_t mode,
                  struct js_error *error)
{
    struct entries all = {0};
    char name[NAME_SIZE];
    int result = days_load(days, &(struct wanted_blocks){.period = ALL_TIME, .day = day},
                           &days->memory, &all, error);
    for (size_t i = 0; !result && i < fresh->list.count; i++)
        if (!ARRAY_PUSH(all.list, fresh->list.items[i]))
            result = error_no_memory(error);
    if (!result && entries_drop_superseded(&all) < 0)
        result = error_no_memory(error);
    for (size_t i = 0; !store_is_url(store_location(days->store)) && i < days->files.count; i++)
        if (text_starts(days->files.items[i].name, day))
            mode &= days->files.items[i].stored.mode;
    if (!result && all.list.count)
        result = put_day(days, day, &all, mode, name, error);
    for (size_t i = 0; !result && all.list.count && i < days->files.count; i++) {
        const struct day_file *file = &days->files.items[i];
        if (can_be_replaced(file, day) && !text_equal(file->name, name))
            result = store_remove(days->store, file->stored.path, error);
        /* Where nothing may be removed, the older summaries only take up room. */
        result = result == -EACCES || result == -ENOTSUP || result == -EPERM ? 0 : result;
    }
    free(all.list.items);
    return result;
}

int day_keep(const struct js_archive *archive, const char *day, struct entries *entries,
             mode_t mode, bool gathers, struct js_error *error)
{
    int result = -ESTALE;
    for (int attempt = 0; result == -ESTALE && attempt < DAYS_MOST_ATTEMPTS; attempt++) {
        struct days days = {0};
        char name[NAME_SIZE];
        result = days_open(archive, &days, error);
        if (!result)
            result = gathers ? gather(&days, day, entries, mode, error)
                             : put_day(&days, day, entries, mode, name, error);
        days_close(&days);
    }
    return result;
}

static int gather_all(const struct js_archive *archive, struct js_error *error)
{
    struct days days = {0};
    char day[DAY_LENGTH + 1] = "";
    int result = days_open(archive, &days, error);
    for (size_t i = 1; !result && i < days.files.count; i++) {
        const char *name = days.files.items[i].name;
        if (strlen(name) <= DAY_LENGTH || !strncmp(name, day, DAY_LENGTH) ||
            strncmp(name, days.files.items[i - 1].name, DAY_LENGTH + 1) != 0)
            continue;
        memcpy(day, name, DAY_LENGTH);
        result = day_keep(archive, day, &(struct entries){0}, 0644, true, error);
    }
    days_close(&days);
    return result;
}

static bool add_completion(struct summary_catalog *catalog, struct completion latest)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < catalog->complete.count; i++) {
        struct completion old = catalog->complete.items[i];
        if (old.period.since < latest.period.since || old.period.until > latest.period.until ||
            old.listed > latest.listed)
            catalog->complete.items[n_kept++] = old;
    }
    catalog->complete.count = n_kept;
    return ARRAY_PUSH(catalog->complete, latest);
}

static int write_catalog(struct days *days, const struct completion *completion,
                         struct js_error *error)
{
    /* Wanting nothing reads just the heads that the old catalog lacks. */
    struct entries unwanted = {0};
    int result = days_load(days, &(struct wanted_blocks){.period = {INT64_MAX, -1}}, &days->memory,
                           &unwanted, error);
    free(unwanted.list.items);
    struct summary_catalog *catalog = &days->catalog;
    catalog->files.list.count = 0;
    for (size_t i = 0; !result && i < days->files.count; i++) {
        const struct day_file *file = &days->files.items[i];
        if (file->whole.lowest && !ARRAY_PUSH(catalog->files.list, file->whole))
            result = error_no_memory(error);
    }
    if (!result && completion && !add_completion(catalog, *completion))
        result = error_no_memory(error);
    struct map_writer out = {0};
    summary_catalog_write(&out, catalog);
    if (!result && days->files.count)
        result = put(days, SUMMARIES_CATALOG, &out, 0644, error);
    free(out.bytes.data);
    return result;
}

int days_tidy(const struct js_archive *archive, const struct completion *completion,
              struct js_error *error)
{
    int result = gather_all(archive, error);
    if (result < 0)
        return result;
    result = -ESTALE;
    for (int attempt = 0; result == -ESTALE && attempt < DAYS_MOST_ATTEMPTS; attempt++) {
        struct days days = {0};
        result = days_open(archive, &days, error);
        if (!result)
            result = write_catalog(&days, completion, error);
        days_close(&days);
    }
    return result;
}
