#include "base/calendar.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#include "base/array.h"
#include "base/text.h"

enum {
    MINUTE = 60,
    HOUR = 3600,
    DAY = 86400,
    LAST_YEAR = 2199 /* nanoseconds fit in 63 bits until 2262 */
};

#define LAST_SECOND 7258118399 /* of LAST_YEAR */

/* A date taken apart, before it is known which number is which. */
struct spelling {
    int numbers[3], digits[3], n_numbers;
    char separator;
    int named_month; /* from 1, or 0 */
    int hour, minute, second, offset;
    bool has_time, has_zone;
};

static int scan_digits(const char **at, int most, int *number)
{
    int digits = 0;
    for (*number = 0; digits < most && isdigit((unsigned char)**at); digits++, ++*at)
        *number = *number * 10 + (**at - '0');
    return digits;
}

static bool skip(const char **at, const char *word)
{
    if (strncasecmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    return true;
}

static void skip_spaces(const char **at)
{
    /* Spreadsheets put no-break spaces before AM and PM. */
    while (skip(at, " ") || skip(at, "\u00a0") || skip(at, "\u202f"))
        continue;
}

/* 14:05, 14:05:09.5, 2:05 PM, and then Z, UTC or +01:00. */
static bool scan_time(const char **at, struct spelling *date)
{
    date->has_time = true;
    if (!scan_digits(at, 2, &date->hour) || !skip(at, ":") ||
        scan_digits(at, 2, &date->minute) != 2 ||
        (skip(at, ":") && scan_digits(at, 2, &date->second) != 2))
        return false;
    if (skip(at, ".") || skip(at, ","))
        *at += strspn(*at, "0123456789");
    skip_spaces(at);
    bool afternoon = skip(at, "pm") || skip(at, "p.m.");
    if (afternoon || skip(at, "am") || skip(at, "a.m.")) {
        if (date->hour < 1 || date->hour > 12)
            return false;
        date->hour = date->hour % 12 + (afternoon ? 12 : 0);
    }
    skip_spaces(at);
    date->has_zone = skip(at, "z") || skip(at, "utc") || skip(at, "gmt");
    bool west = skip(at, "-");
    if (west || skip(at, "+")) {
        int hours, minutes;
        int digits = scan_digits(at, 2, &hours);
        skip(at, ":");
        if (!digits || scan_digits(at, 2, &minutes) == 1 || hours > 14 || minutes > 59)
            return false;
        date->offset = (west ? -1 : 1) * (hours * HOUR + minutes * MINUTE);
        date->has_zone = true;
    }
    return date->hour < 24 && date->minute < 60 && date->second <= 60;
}

static bool scan_word(const char **at, struct spelling *date)
{
    static const char *const names[] = {
        "january",   "february",  "march",   "april",    "may",      "june",   "july",
        "august",    "september", "october", "november", "december", "monday", "tuesday",
        "wednesday", "thursday",  "friday",  "saturday", "sunday"};
    const char *word = *at;
    while (isalpha((unsigned char)**at))
        ++*at;
    size_t length = (size_t)(*at - word);
    for (int i = 0; length >= 3 && i < (int)COUNT_OF(names); i++)
        if (strncasecmp(word, names[i], length) == 0) {
            if (i < 12 && date->named_month)
                return false;
            date->named_month = i < 12 ? i + 1 : date->named_month;
            return true;
        }
    return length == 1 && toupper((unsigned char)*word) == 'T';
}

static bool take_apart(const char *at, struct spelling *date)
{
    *date = (struct spelling){0};
    for (skip_spaces(&at); *at; skip_spaces(&at)) {
        size_t digits = strspn(at, "0123456789");
        if (digits && at[digits] == ':') {
            if (date->has_time || !scan_time(&at, date))
                return false;
        } else if (digits) {
            int n = date->n_numbers++;
            if (n == 3 || digits > 4)
                return false;
            date->digits[n] = scan_digits(&at, 4, &date->numbers[n]);
            if (n == 0)
                date->separator = *at;
        } else if (strchr("-/.,", *at)) {
            at++;
        } else if (!scan_word(&at, date)) {
            return false;
        }
    }
    return date->n_numbers == (date->named_month ? 2 : 3);
}

static bool year_comes_first(const struct spelling *date)
{
    return date->digits[0] == 4;
}

static enum date_order order_of(const struct spelling *date)
{
    if (date->named_month || year_comes_first(date))
        return DATE_ORDER_UNKNOWN;
    if (date->numbers[0] > 12 || date->separator == '.')
        return date->numbers[1] > 12 ? DATE_ORDER_UNKNOWN : DATE_DAY_FIRST;
    return date->numbers[1] > 12 ? DATE_MONTH_FIRST : DATE_ORDER_UNKNOWN;
}

enum date_order calendar_order(const char *text)
{
    struct spelling date;
    return take_apart(text, &date) ? order_of(&date) : DATE_ORDER_UNKNOWN;
}

static int arrange(const struct spelling *date, enum date_order order, struct tm *fields)
{
    const int *numbers = date->numbers;
    int last = date->n_numbers - 1;
    int year = numbers[last], month = date->named_month, day = numbers[0];
    if (year_comes_first(date)) {
        year = numbers[0];
        month = month ? month : numbers[1];
        day = numbers[last];
    } else if (!month) {
        order = order ? order : order_of(date);
        if (!order && numbers[0] != numbers[1] && numbers[0] <= 12 && numbers[1] <= 12)
            return -EDOM;
        month = numbers[order == DATE_DAY_FIRST];
        day = numbers[order != DATE_DAY_FIRST];
    }
    if (year < 100)
        year += year < 70 ? 2000 : 1900;
    *fields = (struct tm){.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    timegm(fields); /* which turns 30 February into March */
    bool exists = fields->tm_mon == month - 1 && fields->tm_mday == day;
    return exists && year >= 1970 && year <= LAST_YEAR ? 0 : -EINVAL;
}

/* Tries the zone's offsets of the day before and the day after; unlike mktime, it thereby sees
 * both readings of a repeated hour. False if the clocks skipped this time. */
static bool from_local(const struct zone *zone, int64_t on_the_clock, struct moment *moment)
{
    int64_t before = zone_offset(zone, on_the_clock - DAY),
            after = zone_offset(zone, on_the_clock + DAY);
    bool before_fits = before == after || zone_offset(zone, on_the_clock - before) == before;
    bool after_fits = before == after || zone_offset(zone, on_the_clock - after) == after;
    moment->seconds = on_the_clock - (before_fits || !after_fits ? before : after);
    moment->later = on_the_clock - (after_fits ? after : before);
    return before_fits || after_fits;
}

static bool from_epoch(const char *text, struct moment *moment)
{
    size_t digits = strspn(text, "0123456789");
    const char *rest = text + digits;
    if (*rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    if (*rest || digits < 9 || digits > 13)
        return false;
    int64_t seconds = strtoll(text, NULL, 10) / (digits >= 12 ? 1000 : 1);
    *moment = (struct moment){seconds, seconds, true};
    return seconds <= LAST_SECOND;
}

int calendar_parse_in(const struct zone *zone, const char *text, enum date_order order,
                      struct moment *moment, struct js_error *error)
{
    if (from_epoch(text, moment))
        return 0;
    struct spelling date;
    struct tm fields;
    int result = take_apart(text, &date) ? arrange(&date, order, &fields) : -EINVAL;
    if (result == -EDOM)
        return error_set(error, EDOM, "'%.60s' could have the day or the month first", text);
    if (result < 0)
        return error_set(error, EINVAL, "'%.60s' is not a date such as 2024-11-13T11:08:00", text);
    int64_t seconds =
        timegm(&fields) + date.hour * HOUR + date.minute * MINUTE + date.second - date.offset;
    *moment = (struct moment){seconds, seconds, date.has_time};
    if (!date.has_zone && !from_local(zone, seconds, moment) && date.has_time)
        return error_set(error, EINVAL,
                         "'%.60s' was skipped by daylight saving in this time zone; set %s to "
                         "the zone that it was written in",
                         text, zone ? "accounting_zone" : "TZ");
    return 0;
}

int calendar_parse(const char *text, enum date_order order, struct moment *moment,
                   struct js_error *error)
{
    return calendar_parse_in(NULL, text, order, moment, error);
}

static bool parse_clock_duration(const char *at, int64_t *seconds)
{
    int days = 0, parts[3] = {0}, n_parts = 0;
    bool has_days = at[strspn(at, "0123456789")] == '-';
    if (has_days && !(scan_digits(&at, 6, &days) && skip(&at, "-")))
        return false;
    do {
        if (n_parts == 3 || !scan_digits(&at, 9, &parts[n_parts]) ||
            (n_parts && parts[n_parts] > 59))
            return false;
        n_parts++;
    } while (skip(&at, ":"));
    if (skip(&at, "."))
        at += strspn(at, "0123456789");
    if (has_days || n_parts == 3)
        *seconds = (int64_t)days * DAY + (int64_t)parts[0] * HOUR + parts[1] * MINUTE + parts[2];
    else
        *seconds = n_parts == 2 ? (int64_t)parts[0] * MINUTE + parts[1] : parts[0];
    return !*at;
}

static int scan_unit(const char **at)
{
    static const struct {
        const char *name;
        int seconds;
    } units[] = {{"seconds", 1},   {"secs", 1},        {"minutes", MINUTE},
                 {"mins", MINUTE}, {"hours", HOUR},    {"hrs", HOUR},
                 {"days", DAY},    {"weeks", 7 * DAY}, {"years", 365 * DAY}};
    const char *word = *at;
    while (isalpha((unsigned char)**at))
        ++*at;
    for (size_t i = 0; *at > word && i < COUNT_OF(units); i++)
        if (strncasecmp(word, units[i].name, (size_t)(*at - word)) == 0)
            return units[i].seconds;
    return 0;
}

bool calendar_parse_duration(const char *text, int64_t *seconds)
{
    if (parse_clock_duration(text, seconds))
        return true;
    double total = 0;
    do {
        double count;
        text = text_scan_double(text, &count);
        if (!text || !(count >= 0))
            return false;
        skip_spaces(&text);
        int unit = scan_unit(&text);
        total += count * unit;
        if (!unit || total > LAST_SECOND)
            return false;
        skip_spaces(&text);
    } while (*text);
    *seconds = (int64_t)total;
    return true;
}

bool calendar_parse_seconds(const char *text, double *seconds)
{
    int64_t whole;
    const char *end = text_scan_double(text, seconds);
    if (end && (!*end || text_equal(end, "s")))
        return true;
    if (!calendar_parse_duration(text, &whole))
        return false;
    *seconds = (double)whole;
    return true;
}
