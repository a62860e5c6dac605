#include "daemon/source_api/filter.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>

/* Containers make and drop interfaces without end. */
enum {
    MOST_REMEMBERED = 4096
};

struct pattern {
    pcre2_code *code;
};

static int compile(struct pattern **out, const char *text, struct js_error *error)
{
    if (!text || !*text)
        return 0;
    if (!(*out = calloc(1, sizeof **out)))
        return error_no_memory(error);
    int code;
    PCRE2_SIZE offset;
    (*out)->code = pcre2_compile((PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, &code, &offset, NULL);
    if ((*out)->code)
        return 0;
    PCRE2_UCHAR cause[200];
    pcre2_get_error_message(code, cause, sizeof cause);
    return error_set(error, EINVAL, "bad pattern: %s, at character %zu", (char *)cause,
                     (size_t)offset);
}

int device_filter_init(struct device_filter *filter, const char *include, const char *exclude,
                       struct js_error *error)
{
    *filter = (struct device_filter){0};
    int result = compile(&filter->include, include, error);
    return result < 0 ? result : compile(&filter->exclude, exclude, error);
}

static void pattern_free(struct pattern *pattern)
{
    if (pattern)
        pcre2_code_free(pattern->code);
    free(pattern);
}

void device_filter_free(struct device_filter *filter)
{
    pattern_free(filter->include);
    pattern_free(filter->exclude);
    names_free(&filter->seen);
    free(filter->passes_by_device.items);
    *filter = (struct device_filter){0};
}

static bool matches(const struct pattern *pattern, const char *text)
{
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    bool found = match && pcre2_match(pattern->code, (PCRE2_SPTR)text, PCRE2_ZERO_TERMINATED, 0, 0,
                                      match, NULL) >= 0;
    pcre2_match_data_free(match);
    return found;
}

bool device_filter_passes(struct device_filter *filter, const char *device)
{
    if (!filter->include && !filter->exclude)
        return true;
    ssize_t known = names_find(&filter->seen, device);
    if (known >= 0)
        return filter->passes_by_device.items[known];

    bool passes = (!filter->include || matches(filter->include, device)) &&
                  !(filter->exclude && matches(filter->exclude, device));
    if (filter->seen.list.count >= MOST_REMEMBERED) {
        names_free(&filter->seen);
        filter->seen = (struct names){0};
    }
    if (ARRAY_RESERVE(filter->passes_by_device, filter->seen.list.count + 1) &&
        (known = names_add(&filter->seen, device)) >= 0)
        filter->passes_by_device.items[known] = passes;
    return passes;
}
