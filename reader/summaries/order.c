#include "reader/summaries/order.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/input/files.h"
#include "reader/runs/filter.h"
#include "store/store.h"

static bool parse_shard_count(const char *text, size_t *count)
{
    uint64_t number = 0;
    bool good = text_to_u64(text, &number) && number && number <= JS_MAX_SHARDS;
    *count = number;
    return good;
}

static int parse_shard(const char *text, struct summary_order *order, struct js_error *error)
{
    const char *slash = strchr(text, '/');
    char first[32];
    snprintf(first, sizeof first, "%.*s", slash ? (int)(slash - text) : 0, text);
    if (slash && parse_shard_count(first, &order->shard) &&
        parse_shard_count(slash + 1, &order->n_shards) && order->shard <= order->n_shards)
        return 0;
    return error_set(error, EINVAL, "a shard is K/N, with 1 <= K <= N <= %d, not '%s'",
                     JS_MAX_SHARDS, text);
}

static int parse_period(const struct js_archive *archive, const char *since, const char *until,
                        struct period *period, struct js_error *error)
{
    const char *pairs[5] = {0}, **next = pairs;
    if (since) {
        *next++ = "since";
        *next++ = since;
    }
    if (until) {
        *next++ = "until";
        *next = until;
    }
    struct filter filter = {0};
    int result = filter_parse(archive, pairs, &filter, error);
    *period = filter.period;
    filter_free(&filter);
    return result;
}

static int parse_flag(const char *name, const char *value, bool *flag, struct js_error *error)
{
    *flag = text_equal(value, "yes");
    return *flag || text_equal(value, "no")
               ? 0
               : error_set(error, EINVAL, "%s is yes or no, not '%s'", name, value);
}

static int parse_option(const struct js_archive *archive, const char *name, const char *value,
                        struct summary_order *order, struct js_error *error)
{
    if (text_equal(name, "shard"))
        return parse_shard(value, order, error);
    if (text_equal(name, "force"))
        return parse_flag(name, value, &order->force, error);
    if (text_equal(name, "dry_run"))
        return parse_flag(name, value, &order->dry_run, error);
    if (text_equal(name, "ended_before")) {
        struct period from = {0};
        int result = parse_period(archive, value, NULL, &from, NULL);
        order->ended_before = from.since;
        return result < 0 ? error_set(error, EINVAL, "'%s' is not a time", value) : 0;
    }
    if (!text_equal(name, "merge"))
        return error_set(error, EINVAL, "there is no option '%s'", name);
    order->merges = true;
    return parse_shard_count(value, &order->n_shards)
               ? 0
               : error_set(error, EINVAL, "the number of shards is from 1 to %d, not '%s'",
                           JS_MAX_SHARDS, value);
}

int summary_order_parse(const struct js_archive *archive, const char *const *options,
                        struct summary_order *order, struct js_error *error)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    *order = (struct summary_order){.now = now.tv_sec * NS_PER_SECOND, .ended_before = INT64_MAX};
    const char *since = NULL, *until = NULL;
    int result = 0;
    for (; !result && options && options[0]; options += 2) {
        if (!options[1])
            result = error_set(error, EINVAL, "the option '%s' has no value", options[0]);
        else if (text_equal(options[0], "since"))
            since = options[1];
        else if (text_equal(options[0], "until"))
            until = options[1];
        else
            result = parse_option(archive, options[0], options[1], order, error);
    }
    if (!result && order->merges && (order->shard || order->force))
        result =
            error_set(error, EINVAL, "a merge computes nothing, so it takes no shard or force");
    if (!result)
        result = parse_period(archive, since, until, &order->period, error);
    if (order->period.until >= order->now + NS_PER_SECOND)
        order->period.until = order->now + NS_PER_SECOND - 1;
    return result;
}

static void limit_by(struct exposure *exposure, struct stored_file file)
{
    if (!file.failure && !(file.mode & S_IROTH))
        exposure->mode &= (file.mode & S_IRGRP) && file.group == exposure->group ? 0640 : 0600;
}

static struct stored_file examine(const struct js_archive *archive, const char *key)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", archive->path, key);
    struct stored_file file = archive_examine(archive, path);
    file.path = NULL;
    return file;
}

int exposure_start(struct exposure *exposure, const struct js_archive *archive,
                   struct js_error *error)
{
    *exposure = (struct exposure){0644, getegid()};
    if (store_is_url(archive->path))
        return 0;
    struct stored_file folder =
        examine(archive, archive->holds_archive ? "archive/" SUMMARIES_FOLDER : SUMMARIES_FOLDER);
    if (folder.failure)
        folder = examine(archive, archive->holds_archive ? "archive" : ".");
    if (folder.mode & S_ISGID)
        exposure->group = folder.group;
    struct ledger_files files = {0};
    int result = ledger_list_files(archive, &files, error);
    for (size_t i = 0; i < files.list.count; i++)
        limit_by(exposure, files.list.items[i].stored);
    ledger_files_free(&files);
    return result < 0 ? result : 0;
}

void exposure_limit(struct exposure *exposure, const struct js_archive *archive,
                    const char *const *keys)
{
    for (; *keys && !store_is_url(archive->path); keys++) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%.*s", (int)(basename(*keys) - *keys), *keys);
        limit_by(exposure, examine(archive, *keys));
        if (*folder)
            limit_by(exposure, examine(archive, folder));
    }
}
