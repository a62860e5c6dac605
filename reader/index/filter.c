#include "reader/index/filter.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <ctype.h>
#include <pcre2.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#include "base/calendar.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "reader/accounting/cells.h"
#include "reader/runs/task_id.h"

struct name_pattern {
    pcre2_code *code;
    pcre2_match_data *match;
};

static const char *const set_names[FILTER_N_SETS] = {"user",  "account", "partition",
                                                     "state", "cluster", "host"};

/* ---- Times ---- */

static int64_t local_midnight(int64_t seconds, int days_later)
{
    time_t time = seconds;
    struct tm day;
    localtime_r(&time, &day);
    return mktime(&(struct tm){.tm_year = day.tm_year,
                               .tm_mon = day.tm_mon,
                               .tm_mday = day.tm_mday + days_later,
                               .tm_isdst = -1});
}

/* 2h, 2h ago, -2h or now-2h. A plain number, 14:00 or 1M could mean too many things. */
static bool parse_ago(const char *text, int64_t *seconds)
{
    char span[64];
    text += text_starts(text, "now-") ? strlen("now-") : *text == '-';
    size_t length = strlen(text) - (text_ends(text, " ago") ? strlen(" ago") : 0);
    if (!length || length >= sizeof span || !isalpha((unsigned char)text[length - 1]))
        return false;
    if (length > 1 && text[length - 1] == 'M' && !isalpha((unsigned char)text[length - 2]))
        return false;
    snprintf(span, sizeof span, "%.*s", (int)length, text);
    return calendar_parse_duration(span, seconds);
}

static int parse_moment(const char *text, int64_t now, struct moment *moment,
                        struct js_error *error)
{
    static const char *const days[] = {"yesterday", "today", "tomorrow"};
    int64_t ago = 0;
    tzset();
    for (int i = 0; i < (int)COUNT_OF(days); i++) {
        if (strcasecmp(text, days[i]) == 0) {
            *moment = (struct moment){.seconds = local_midnight(now, i - 1)};
            return 0;
        }
    }
    if (strcasecmp(text, "now") == 0 || parse_ago(text, &ago)) {
        *moment = (struct moment){.seconds = now - ago, .has_time = true};
        return 0;
    }
    int result = calendar_parse(text, calendar_order(text), moment, NULL);
    if (result == -EDOM)
        return error_set(error, EINVAL, "day and month could be either way; write YYYY-MM-DD");
    return result < 0 ? error_set(error, EINVAL,
                                  "it is not a time such as 2024-03-01, '2024-03-01 14:00', "
                                  "yesterday or 2h")
                      : 0;
}

static int64_t to_nanoseconds(int64_t seconds)
{
    return seconds < 0                              ? 0
           : seconds > REC_MAX_TIME / NS_PER_SECOND ? REC_MAX_TIME
                                                    : seconds * NS_PER_SECOND;
}

static int set_bound(struct filter *filter, bool is_since, const char *text, struct js_error *error)
{
    struct moment moment;
    int result = parse_moment(text, filter->now / NS_PER_SECOND, &moment, error);
    if (result < 0)
        return result;
    if (is_since)
        filter->period.since = to_nanoseconds(moment.seconds);
    else
        filter->period.until = to_nanoseconds(moment.seconds) - 1;
    return 0;
}

/* From a day until the same day can only mean that day. */
static int settle_period(struct period *period, struct js_error *error)
{
    int64_t since = period->since / NS_PER_SECOND;
    if (period->until == period->since - 1 && local_midnight(since, 0) == since)
        period->until = to_nanoseconds(local_midnight(since, 1)) - 1;
    return period->until < period->since - 1
               ? error_set(error, EINVAL, "since is later than until, so no job can pass")
               : 0;
}

/* ---- The rest ---- */

static int add_host(void *context, const char *host, struct js_error *error)
{
    return names_add(context, host) < 0 ? error_no_memory(error) : 0;
}

static char *next_word(char **rest)
{
    char *word = strsep(rest, ",");
    if (!word)
        return NULL;
    word += strspn(word, " ");
    for (size_t end = strlen(word); end && word[end - 1] == ' '; end--)
        word[end - 1] = '\0';
    return word;
}

static int add_to_set(struct filter *filter, enum filter_set set, char *text,
                      struct js_error *error)
{
    if (set == FILTER_HOST) {
        int result = hostlist_expand(text, add_host, &filter->sets[set], error);
        return result == -E2BIG ? -EINVAL : result;
    }
    for (char *word; (word = next_word(&text));) {
        for (char *letter = word; set == FILTER_STATE && *letter; letter++)
            if (*letter >= 'a' && *letter <= 'z')
                *letter = (char)(*letter - 'a' + 'A');
        char state[32]; /* for a code, its name */
        if (names_add(&filter->sets[set], word) < 0 ||
            (set == FILTER_STATE && cell_to_state(word, state, sizeof state) &&
             names_add(&filter->sets[set], state) < 0))
            return error_no_memory(error);
    }
    return 0;
}

static int add_pattern(struct filter *filter, const char *text, struct js_error *error)
{
    int code;
    PCRE2_SIZE offset;
    if (!ARRAY_PUSH(filter->patterns, (struct name_pattern){0}))
        return error_no_memory(error);
    struct name_pattern *pattern = &filter->patterns.items[filter->patterns.count - 1];
    pattern->code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, &code, &offset, NULL);
    if (!pattern->code && code == PCRE2_ERROR_HEAP_FAILED)
        return error_no_memory(error);
    if (!pattern->code) {
        PCRE2_UCHAR message[256];
        pcre2_get_error_message(code, message, sizeof message);
        return error_set(error, EINVAL, "%s, at character %zu", (const char *)message, offset + 1);
    }
    pattern->match = pcre2_match_data_create(1, NULL);
    return pattern->match ? 0 : error_no_memory(error);
}

static int add_condition(const struct js_archive *archive, struct filter *filter, const char *text,
                         struct js_error *error)
{
    struct formula both = {.kind = FORMULA_AND, .left = filter->where};
    int result = condition_parse(archive, text, &filter->memory, &both.right,
                                 &filter->where_needs_summary, error);
    if (result < 0)
        return result;
    filter->where = both.left ? arena_copy(&filter->memory, &both, 1, sizeof both) : both.right;
    return filter->where ? 0 : error_no_memory(error);
}

static int add_sort_keys(const struct js_archive *archive, struct filter *filter, char *text,
                         struct js_error *error)
{
    for (char *word; (word = next_word(&text));) {
        struct sort_key key = {field_find(archive, word + (*word == '-' || *word == '+'), error),
                               *word == '-'};
        if (key.field < 0)
            return key.field;
        filter->sort_needs_summary |= field_needs_summary(key.field);
        if (!ARRAY_PUSH(filter->sort, key))
            return error_no_memory(error);
    }
    return 0;
}

static int take_pair(const struct js_archive *archive, struct filter *filter, const char *name,
                     char *value, struct js_error *error)
{
    if (!value[strspn(value, " ,")] && !text_equal(name, "name"))
        return error_set(error, EINVAL, "it is empty");
    for (enum filter_set set = 0; set < FILTER_N_SETS; set++)
        if (text_equal(name, set_names[set]))
            return add_to_set(filter, set, value, error);
    if (text_equal(name, "since") || text_equal(name, "until"))
        return set_bound(filter, text_equal(name, "since"), value, error);
    if (text_equal(name, "name"))
        return add_pattern(filter, value, error);
    if (text_equal(name, "where"))
        return add_condition(archive, filter, value, error);
    if (text_equal(name, "array"))
        return filter->array ? error_set(error, EINVAL, "only one array can be given")
               : (filter->array = array_id_parse(value))
                   ? 0
                   : error_set(error, EINVAL, "it must be an array's id, such as 1835740");
    if (text_equal(name, "arrays")) {
        filter->joins_arrays = text_equal(value, "whole");
        return filter->joins_arrays || text_equal(value, "tasks")
                   ? 0
                   : error_set(error, EINVAL, "it must be whole or tasks");
    }
    if (text_equal(name, "sort"))
        return add_sort_keys(archive, filter, value, error);
    if (text_equal(name, "running")) {
        filter->hides_ended = text_equal(value, "yes");
        filter->hides_running = text_equal(value, "no");
        return filter->hides_ended || filter->hides_running
                   ? 0
                   : error_set(error, EINVAL, "it must be yes or no");
    }
    if (text_equal(name, "summaries")) {
        filter->wants_recent = text_equal(value, "recent");
        filter->wants_summaries = filter->wants_recent || text_equal(value, "brief");
        return filter->wants_summaries ? 0 : error_set(error, EINVAL, "it must be brief or recent");
    }
    if (!text_equal(name, "limit"))
        return error_set(error, EINVAL, "there is no such filter");
    uint64_t limit;
    if (!text_to_u64(value, &limit))
        return error_set(error, EINVAL, "it must be a whole number");
    filter->limit = limit;
    return 0;
}

int filter_parse(const struct js_archive *archive, const char *const *pairs, struct filter *filter,
                 struct js_error *error)
{
    /* The next second, so that `until now` takes in what began in this one. */
    filter->now = ((int64_t)time(NULL) + 1) * NS_PER_SECOND;
    filter->period = ALL_TIME;

    filter->limit = SIZE_MAX;
    for (; pairs && pairs[0]; pairs += 2) {
        if (!pairs[1])
            return error_set(error, EINVAL, "the filter '%s' has no value", pairs[0]);
        struct js_error cause;
        char *value = arena_strdup(&filter->memory, pairs[1]);
        int result =
            value ? take_pair(archive, filter, pairs[0], value, &cause) : error_no_memory(&cause);
        if (result < 0)
            return error_set(error, -result, "%s '%.200s': %s", pairs[0], pairs[1], cause.message);
    }
    return settle_period(&filter->period, error);
}

void filter_free(struct filter *filter)
{
    for (size_t i = 0; i < FILTER_N_SETS; i++)
        names_free(&filter->sets[i]);
    for (size_t i = 0; i < filter->patterns.count; i++) {
        pcre2_match_data_free(filter->patterns.items[i].match);
        pcre2_code_free(filter->patterns.items[i].code);
    }
    free(filter->patterns.items);
    free(filter->sort.items);
    arena_free(&filter->memory);
}

int filter_matches_name(const struct filter *filter, const char *name, const char *job,
                        struct js_error *error)
{
    for (size_t i = 0; name && i < filter->patterns.count; i++) {
        const struct name_pattern *pattern = &filter->patterns.items[i];
        int result = pcre2_match(pattern->code, (PCRE2_SPTR)name, PCRE2_ZERO_TERMINATED, 0, 0,
                                 pattern->match, NULL);
        if (result == PCRE2_ERROR_NOMEMORY)
            return error_no_memory(error);
        if (result < 0 && result != PCRE2_ERROR_NOMATCH)
            return error_set(error, E2BIG, "the pattern takes too long on the name of job %s", job);
        if (result >= 0)
            return 1;
    }
    return 0;
}
