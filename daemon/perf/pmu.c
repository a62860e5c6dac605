/* A PMU's folder holds its `type`, named events, and where each field lies:
 *
 *   events/cas_count_read   event=0x04,umask=0x03
 *   format/event            config:0-7,32-35
 */
#include "daemon/perf/pmu.h"

#include <stdio.h>

#include "base/text.h"
#include "daemon/common/scan.h"

enum {
    TERMS_SIZE = 256
};

static const char *const config_names[] = {"config", "config1", "config2"};

static uint64_t *config_named(struct perf_code *code, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(config_names); i++)
        if (text_equal(name, config_names[i]))
            return &code->config[i];
    return NULL;
}

/* The value's bits fill the listed ranges, lowest first. */
static bool spread_bits(const char *format, uint64_t value, struct perf_code *code)
{
    char name[16];
    uint64_t *config;
    if (!scan_word(&format, ':', name, sizeof name) || !(config = config_named(code, name)))
        return false;
    while (scan_literal(&format, ":") || scan_literal(&format, ",")) {
        uint64_t first, last;
        if (!scan_u64(&format, &first))
            return false;
        last = first;
        if ((scan_literal(&format, "-") && !scan_u64(&format, &last)) || last > 63)
            return false;
        for (uint64_t bit = first; bit <= last; bit++, value >>= 1)
            *config = (*config & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
    }
    return value == 0;
}

static int set_field(struct source *source, const char *pmu, char *term, struct perf_code *code)
{
    uint64_t value = 1, *whole;
    const char *name = strsep(&term, "=");
    if (term && !perf_parse_number(term, &value))
        return source_fail(source, EINVAL, "%s: '%s' is not a number", name, term);
    if ((whole = config_named(code, name))) {
        *whole = value;
        return 0;
    }
    const char *format = source_read(source, PMU_FOLDER "/%s/format/%s", pmu, name);
    if (!format)
        return source_fail(source, ENOENT, "the PMU %s has no event or field '%s'", pmu, name);
    if (!spread_bits(format, value, code))
        return source_fail(source, EINVAL, "the value does not fit the field %s of %s", name, pmu);
    return 0;
}

static int set_fields(struct source *source, const char *pmu, const char *terms,
                      struct perf_code *code)
{
    char copy[TERMS_SIZE], *rest = copy;
    if (snprintf(copy, sizeof copy, "%.*s", (int)strcspn(terms, "\n"), terms) >= TERMS_SIZE)
        return source_fail(source, E2BIG, "an event of the PMU %s is too long", pmu);
    int result = 0;
    while (rest && result == 0)
        result = set_field(source, pmu, strsep(&rest, ","), code);
    return result;
}

int pmu_encode(struct source *source, const char *pmu, const char *terms, struct perf_code *code)
{
    uint64_t type;
    if (!source_read_u64(source, &type, PMU_FOLDER "/%s/type", pmu))
        return source_fail(source, ENOENT, "the kernel has no PMU named %s", pmu);
    *code = (struct perf_code){.type = (uint32_t)type};
    const char *meaning = source_read(source, PMU_FOLDER "/%s/events/%s", pmu, terms);
    return set_fields(source, pmu, meaning ? meaning : terms, code);
}

bool pmu_wanted_by(const struct source_job *job)
{
    const char *counters = rec_fact(job->facts, "counters");
    return counters && text_equal(counters, "off") && !job->ends;
}
