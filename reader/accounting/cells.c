#include "reader/accounting/cells.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/array.h"
#include "base/calendar.h"
#include "base/text.h"

#define LARGEST_SIZE 0x1p62

enum {
    DAY = 86400
};

bool cell_is_blank(const char *cell)
{
    static const char *const words[] = {"Unknown",   "None",     "None assigned",
                                        "UNLIMITED", "INFINITE", "Partition_Limit",
                                        "INVALID",   "N/A",      "#N/A",
                                        "NA",        "NULL",     "(null)",
                                        "NaN",       "NaT",      "-"};
    if (!cell || !*cell)
        return true;
    for (size_t i = 0; !isdigit((unsigned char)*cell) && i < COUNT_OF(words); i++)
        if (strcasecmp(cell, words[i]) == 0)
            return true;
    return false;
}

size_t cell_job_id_length(const char *cell)
{
    size_t length = strspn(cell, DIGITS);
    const char *rest = cell + length;
    if (!length || length > 20)
        return 0;
    if ((*rest == '_' || *rest == '+') && isdigit((unsigned char)rest[1]))
        return length + 1 + strspn(rest + 1, DIGITS);
    if (text_starts(rest, "_[")) {
        size_t tasks = strspn(rest + 2, DIGITS ",-:%.");
        return rest[2 + tasks] == ']' ? length + tasks + 3 : length;
    }
    return length;
}

bool cell_is_step_suffix(const char *suffix)
{
    static const char *const names[] = {"batch", "extern", "interactive", "TBD"};
    if (*suffix++ != '.' || !*suffix)
        return false;
    size_t length = strcspn(suffix, "+");
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strncasecmp(suffix, names[i], length) == 0)
            return true;
    return !suffix[strspn(suffix, DIGITS "+")];
}

const char *cell_scan_size(const char *cell, double bare_unit, double *size)
{
    static const char prefixes[] = "kmgtp";
    const char *at = cell && isdigit((unsigned char)*cell) ? text_scan_double(cell, size) : NULL;
    if (!at)
        return NULL;
    at += *at == ' ';
    const char *prefix = *at ? strchr(prefixes, tolower((unsigned char)*at)) : NULL;
    if (prefix)
        at += at[1] == 'i' ? 2 : 1;
    bool in_bytes = tolower((unsigned char)*at) == 'b';
    *size *= prefix ? pow(KIB, (double)(prefix - prefixes + 1)) : in_bytes ? 1 : bare_unit;
    return *size < LARGEST_SIZE ? at + in_bytes : NULL;
}

/* 1,024 and 1.024 are both a thousand and more, since a count has no fraction. */
static bool grouped_count(const char *cell, double *count)
{
    size_t digits = strspn(cell, DIGITS);
    for (*count = 0; digits && digits <= 3;) {
        for (; digits; digits--)
            *count = *count * 10 + (*cell++ - '0');
        if (!*cell)
            return *count < LARGEST_SIZE;
        if (!strchr(",.' ", *cell++) || (digits = strspn(cell, DIGITS)) != 3)
            break;
    }
    return false;
}

bool cell_to_count(const char *cell, double *count)
{
    if (!cell)
        return false;
    if (grouped_count(cell, count))
        return true;
    const char *end = cell_scan_size(cell, 1, count);
    if (end && *end == ',' && end[1] == '0')
        end += 1 + strspn(end + 1, "0");
    if (!end || *end || (isdigit((unsigned char)end[-1]) && *count != floor(*count)))
        return false;
    *count = round(*count);
    return true;
}

/* A spreadsheet takes a duration of under a day for a time of day: 12:30:00 AM, or 0.0208333. */
static bool from_time_of_day(const char *cell, int64_t *seconds)
{
    char text[64];
    double days;
    struct moment moment;
    if (strlen(cell) > 32 || !*cell)
        return false;
    if (*cell == '0' && cell[1] && strchr(".,", cell[1])) {
        snprintf(text, sizeof text, "0.%s", cell + 2);
        *seconds = text_to_double(text, &days) && days < 1 ? llround(days * DAY) : -1;
        return *seconds >= 0;
    }
    snprintf(text, sizeof text, "1970-01-01 %s UTC", cell);
    bool read = strchr(cell, ':') && strpbrk(cell, "mM") &&
                calendar_parse(text, DATE_ORDER_UNKNOWN, &moment, NULL) == 0;
    *seconds = read ? moment.seconds : -1;
    return read;
}

/* As pandas and Python write it: "0 days 01:00:00", "1 day, 2:00:00". */
static bool from_days_and_clock(const char *cell, int64_t *seconds)
{
    size_t digits = strspn(cell, DIGITS);
    const char *clock = strrchr(cell, ' ');
    if (!digits || digits > 6 || !text_starts(cell + digits, " day") || !strchr(clock, ':') ||
        !calendar_parse_duration(clock + 1, seconds))
        return false;
    *seconds += strtol(cell, NULL, 10) * DAY;
    return true;
}

bool cell_to_duration(const char *cell, int bare_unit, int64_t *seconds)
{
    double count;
    if (from_time_of_day(cell, seconds) || from_days_and_clock(cell, seconds))
        return true;
    if (cell[strspn(cell, DIGITS ".,' ")] || !cell_to_count(cell, &count) || count >= 1e12)
        return calendar_parse_duration(cell, seconds);
    *seconds = (int64_t)count * bare_unit;
    return true;
}

bool cell_is_short_clock(const char *cell)
{
    size_t digits = cell ? strspn(cell, DIGITS) : 0;
    return digits && cell[digits] == ':' && strspn(cell + digits + 1, DIGITS) == 2 &&
           !cell[digits + 3];
}

bool cell_to_state(const char *cell, char *state, size_t size)
{
    static const struct {
        const char *code, *name;
    } states[] = {
        {"BF", "BOOT_FAIL"}, {"CA", "CANCELLED"}, {"CD", "COMPLETED"},      {"DL", "DEADLINE"},
        {"F", "FAILED"},     {"NF", "NODE_FAIL"}, {"OOM", "OUT_OF_MEMORY"}, {"PD", "PENDING"},
        {"PR", "PREEMPTED"}, {"R", "RUNNING"},    {"RQ", "REQUEUED"},       {"RS", "RESIZING"},
        {"RV", "REVOKED"},   {"S", "SUSPENDED"},  {"TO", "TIMEOUT"},
    };
    size_t length = 0;
    for (; length + 1 < size && (isalpha((unsigned char)cell[length]) || cell[length] == '_');
         length++)
        state[length] = (char)toupper((unsigned char)cell[length]);
    state[length] = '\0';
    if (!length || !strchr(" +,", cell[length]))
        return false;
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (text_equal(state, states[i].code) ||
            (cell[length] == '+' && text_starts(states[i].name, state))) {
            snprintf(state, size, "%s", states[i].name);
            break;
        }
    return true;
}

double cell_resource(const char *cell, const char *name)
{
    size_t length = strlen(name);
    double of_named_types = 0;
    for (const char *at = cell; at && *at; at += strcspn(at, ","), at += *at == ',') {
        if (strncasecmp(at, name, length) != 0 || (at[length] != '=' && at[length] != ':'))
            continue;
        const char *equals = at + strcspn(at, "=,");
        double amount;
        if (*equals != '=' ||
            !cell_scan_size(equals + 1, text_equal(name, "mem") ? MIB : 1, &amount))
            continue;
        if (at[length] == '=')
            return amount;
        of_named_types += amount;
    }
    return of_named_types;
}
