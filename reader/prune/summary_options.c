#include "reader/prune/summary_options.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/index/filter.h"
#include "store/store.h"

static bool parse_shard_count(const char *text, size_t *count)
{
    uint64_t number = 0;
    bool good = text_to_u64(text, &number) && number && number <= JS_MAX_SHARDS;
    *count = number;
    return good;
}

static int parse_shard(const char *text, struct summary_options *chosen, struct js_error *error)
{
    const char *slash = strchr(text, '/');
    char first[32];
    snprintf(first, sizeof first, "%.*s", slash ? (int)(slash - text) : 0, text);
    if (slash && parse_shard_count(first, &chosen->shard) &&
        parse_shard_count(slash + 1, &chosen->n_shards) && chosen->shard <= chosen->n_shards)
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
                        struct summary_options *chosen, struct js_error *error)
{
    if (text_equal(name, "shard"))
        return parse_shard(value, chosen, error);
    if (text_equal(name, "force"))
        return parse_flag(name, value, &chosen->force, error);
    if (text_equal(name, "dry_run"))
        return parse_flag(name, value, &chosen->dry_run, error);
    if (text_equal(name, "ended_before")) {
        struct period from = {0};
        int result = parse_period(archive, value, NULL, &from, NULL);
        chosen->ended_before = from.since;
        return result < 0 ? error_set(error, EINVAL, "'%s' is not a time", value) : 0;
    }
    if (!text_equal(name, "merge"))
        return error_set(error, EINVAL, "there is no option '%s'", name);
    chosen->merges = true;
    return parse_shard_count(value, &chosen->n_shards)
               ? 0
               : error_set(error, EINVAL, "the number of shards is from 1 to %d, not '%s'",
                           JS_MAX_SHARDS, value);
}

int summary_options_parse(const struct js_archive *archive, const char *const *options,
                          struct summary_options *chosen, struct js_error *error)
{
    int64_t now = clock_wall() / NS_PER_SECOND * NS_PER_SECOND;
    *chosen = (struct summary_options){.now = now, .ended_before = INT64_MAX};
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
            result = parse_option(archive, options[0], options[1], chosen, error);
    }
    if (!result && chosen->merges && (chosen->shard || chosen->force))
        result =
            error_set(error, EINVAL, "a merge computes nothing, so it takes no shard or force");
    if (!result)
        result = parse_period(archive, since, until, &chosen->period, error);
    if (chosen->period.until >= chosen->now + NS_PER_SECOND)
        chosen->period.until = chosen->now + NS_PER_SECOND - 1;
    return result;
}
