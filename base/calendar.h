/* Dates and durations, as schedulers, spreadsheets and people spell them. */
#ifndef BASE_CALENDAR_H
#define BASE_CALENDAR_H

#include <stdbool.h>
#include <stdint.h>

#include "base/zone.h"

/* What 01/02/2024 means. */
enum date_order {
    DATE_ORDER_UNKNOWN,
    DATE_DAY_FIRST,
    DATE_MONTH_FIRST
};

struct moment {
    int64_t seconds; /* since the epoch */
    int64_t later;   /* the same, but in the hour that repeats when daylight saving ends */
    bool has_time;   /* else it is the start of a day */
};

/*
 * Reads epoch seconds or milliseconds, or a date with an optional time and zone:
 * 2024-11-13T11:08:00, 2024/11/13 11:08 +01:00, 13.11.2024, 11/13/24 1:08 PM, 13 Nov 2024.
 * With no zone it is local time. 0; -EDOM if it needs an `order`; else -EINVAL.
 */
int calendar_parse(const char *text, enum date_order order, struct moment *moment,
                   struct js_error *error);

/* The same, but local time is that of `zone`, unless it is NULL. */
int calendar_parse_in(const struct zone *zone, const char *text, enum date_order order,
                      struct moment *moment, struct js_error *error);

/* The order that a date proves, as 13/01/2024 does. */
enum date_order calendar_order(const char *text);

/* Reads [DAYS-]HH:MM:SS, MM:SS, DAYS-HH[:MM], plain seconds, or 90s, 1.5h, 2d 12h, 1w, 1y. */
bool calendar_parse_duration(const char *text, int64_t *seconds);

/* The same, but it keeps the fraction of 0.5 and 0.5s. */
bool calendar_parse_seconds(const char *text, double *seconds);

#endif
