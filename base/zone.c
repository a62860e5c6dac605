/* Zone files and TZ strings, as RFC 8536 describes them. */
#include "base/zone.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/file.h"
#include "base/text.h"

enum {
    HOUR = 3600,
    DAY = 86400,
    HEADER_SIZE = 44,
    TYPE_SIZE = 6,
    LARGEST_FILE = 1 << 20
};

/* When the clocks change each year: Mmonth.week.day, Jday (which skips 29 February), or day. */
struct yearly_change {
    char form;
    int month, week, day;
    int64_t time;
};

struct zone {
    bool has_rule, has_summer; /* the rule holds after the last transition */
    int64_t standard, summer;
    struct yearly_change to_summer, to_standard;
    size_t n_transitions;
    struct {
        int64_t time, offset;
    } transitions[]; /* the first is at the beginning of time */
};

static bool skip(const char **at, char expected)
{
    bool found = **at == expected;
    *at += found;
    return found;
}

static bool scan_number(const char **at, int least, int most, int *number)
{
    const char *start = *at;
    for (*number = 0; isdigit((unsigned char)**at) && *number <= most; ++*at)
        *number = *number * 10 + (**at - '0');
    return *at > start && *number >= least && *number <= most;
}

static bool scan_name(const char **at)
{
    const char *start = *at;
    bool quoted = skip(at, '<');
    while (isalpha((unsigned char)**at) || (quoted && **at && strchr("+-0123456789", **at)))
        ++*at;
    return *at - start >= 3 && (!quoted || skip(at, '>'));
}

static bool scan_clock(const char **at, int sign, int64_t *out)
{
    int hours, minutes = 0, seconds = 0;
    if (!skip(at, '+') && skip(at, '-'))
        sign = -sign;
    bool sound = scan_number(at, 0, 167, &hours) &&
                 (!skip(at, ':') || scan_number(at, 0, 59, &minutes)) &&
                 (!skip(at, ':') || scan_number(at, 0, 59, &seconds));
    *out = sign * ((int64_t)hours * HOUR + (int64_t)minutes * 60 + seconds);
    return sound;
}

static bool scan_change(const char **at, struct yearly_change *change)
{
    if (!skip(at, ','))
        return false;
    *change = (struct yearly_change){.form = **at, .time = 2 * HOUR};
    bool sound = skip(at, 'M') ? scan_number(at, 1, 12, &change->month) && skip(at, '.') &&
                                     scan_number(at, 1, 5, &change->week) && skip(at, '.') &&
                                     scan_number(at, 0, 6, &change->day)
                               : scan_number(at, skip(at, 'J'), 365, &change->day);
    return sound && (!skip(at, '/') || scan_clock(at, 1, &change->time));
}

static bool parse_rule(const char *at, struct zone *zone)
{
    zone->has_rule = true;
    if (!scan_name(&at) || !scan_clock(&at, -1, &zone->standard))
        return false;
    if (!*at)
        return true;
    zone->has_summer = true;
    zone->summer = zone->standard + HOUR;
    if (!scan_name(&at) || (*at && *at != ',' && !scan_clock(&at, -1, &zone->summer)))
        return false;
    at = *at ? at : ",M3.2.0,M11.1.0";
    return scan_change(&at, &zone->to_summer) && scan_change(&at, &zone->to_standard) && !*at;
}

static uint64_t big_endian(const char *at, size_t size)
{
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | (unsigned char)at[i];
    return value;
}

/* Where the block that starts at `start` ends, or 0 if it is not whole. */
static size_t block_end(const struct bytes *file, size_t start, size_t time_size)
{
    const size_t item_sizes[] = {1, 1, time_size + 4, time_size + 1, TYPE_SIZE, 1};
    uint64_t end = start + HEADER_SIZE;
    if (end > file->size || !text_starts(file->data + start, "TZif"))
        return 0;
    for (size_t i = 0; i < sizeof item_sizes / sizeof *item_sizes; i++)
        end += big_endian(file->data + start + 20 + 4 * i, 4) * item_sizes[i];
    return end < file->size ? (size_t)end : 0;
}

/* A block with 32-bit times comes first, then one with 64-bit times, and then a line: the rule. */
static int parse_file(struct bytes *file, struct zone **zone)
{
    size_t start = block_end(file, 0, 4), end = start ? block_end(file, start, 8) : 0;
    if (!end)
        return -EINVAL;
    const char *header = file->data + start, *times = header + HEADER_SIZE;
    size_t count = big_endian(header + 32, 4), n_types = big_endian(header + 36, 4);
    const char *choices = times + 8 * count, *types = choices + count;
    struct zone *made = *zone = calloc(1, sizeof *made + (count + 1) * sizeof *made->transitions);
    if (!made)
        return -ENOMEM;
    made->n_transitions = count + 1;
    for (size_t i = 0; i <= count; i++) {
        size_t type = i ? (unsigned char)choices[i - 1] : 0;
        if (type >= n_types)
            return -EINVAL;
        made->transitions[i].time = i ? (int64_t)big_endian(times + 8 * (i - 1), 8) : INT64_MIN;
        made->transitions[i].offset = (int32_t)big_endian(types + TYPE_SIZE * type, 4);
    }
    char *rule = file->data + end + 1;
    rule[strcspn(rule, "\n")] = '\0';
    return !*rule || parse_rule(rule, made) ? 0 : -EINVAL;
}

int zone_open(const char *name, struct zone **zone, struct js_error *error)
{
    const char *folder = getenv("TZDIR"), *bare = name + (*name == ':');
    char path[PATH_MAX];
    if (*bare == '/')
        snprintf(path, sizeof path, "%s", bare);
    else
        snprintf(path, sizeof path, "%s/%s", folder && *folder ? folder : "/usr/share/zoneinfo",
                 bare);
    struct bytes file = {0};
    struct zone *made = NULL;
    int result = file_read(path, LARGEST_FILE, &file);
    if (!result)
        result = parse_file(&file, &made);
    else if (result == -ENOMEM || !(made = calloc(1, sizeof *made)))
        result = -ENOMEM;
    else if (parse_rule(text_equal(bare, "UTC") ? "UTC0" : bare, made))
        result = 0;
    free(file.data);
    if (!result) {
        *zone = made;
        return 0;
    }
    free(made);
    if (result == -ENOMEM)
        return error_no_memory(error);
    return error_set(error, EINVAL, "'%.200s' is not a time zone such as Europe/Paris: %s: %s",
                     name, path, result == -EINVAL ? "not a zone file" : strerror(-result));
}

/* As the clocks show it just before. */
static int64_t time_of_change(const struct yearly_change *change, int tm_year)
{
    struct tm date = {.tm_year = tm_year, .tm_mday = change->day + 1};
    if (change->form == 'J') {
        date.tm_mon = change->day < 60 ? 0 : 2;
        date.tm_mday = change->day < 60 ? change->day : change->day - 59;
    } else if (change->form == 'M') {
        /* Week 5 is the month's last seven days. */
        date.tm_mon = change->month - (change->week < 5);
        date.tm_mday = change->week < 5 ? 7 * change->week - 6 : -6;
    }
    int64_t midnight = timegm(&date);
    int days_on = change->form == 'M' ? (change->day - date.tm_wday + 7) % 7 : 0;
    return midnight + (int64_t)days_on * DAY + change->time;
}

static int64_t offset_by_rule(const struct zone *zone, int64_t seconds)
{
    struct tm date;
    time_t local = seconds + zone->standard;
    if (!zone->has_summer || !gmtime_r(&local, &date))
        return zone->standard;
    int64_t start = time_of_change(&zone->to_summer, date.tm_year) - zone->standard;
    int64_t end = time_of_change(&zone->to_standard, date.tm_year) - zone->summer;
    bool is_summer =
        start < end ? seconds >= start && seconds < end : seconds >= start || seconds < end;
    return is_summer ? zone->summer : zone->standard;
}

int64_t zone_offset(const struct zone *zone, int64_t seconds)
{
    struct tm local;
    if (!zone)
        return localtime_r(&(time_t){seconds}, &local) ? local.tm_gmtoff : 0;
    size_t passed = 0;
    for (size_t limit = zone->n_transitions; passed < limit;) {
        size_t middle = (passed + limit) / 2;
        if (zone->transitions[middle].time <= seconds)
            passed = middle + 1;
        else
            limit = middle;
    }
    return zone->has_rule && passed == zone->n_transitions ? offset_by_rule(zone, seconds)
                                                           : zone->transitions[passed - 1].offset;
}
