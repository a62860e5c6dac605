#include "base/quantity.h"

#include <inttypes.h>
#include <math.h>

#include "base/array.h"
#include "base/text.h"

struct spelt spell_duration(int64_t nanoseconds)
{
    struct spelt spelt;
    int64_t seconds = (nanoseconds + 500000000) / 1000000000;
    if (seconds < 60)
        return spell("%.3gs", (double)(nanoseconds - nanoseconds % 1000000) / 1e9);
    if (seconds < 3600)
        return seconds % 60 ? spell("%dm %02ds", (int)(seconds / 60), (int)(seconds % 60))
                            : spell("%dm", (int)(seconds / 60));
    if (seconds < 86400)
        return spell("%dh %02dm %02ds", (int)(seconds / 3600), (int)(seconds / 60 % 60),
                     (int)(seconds % 60));
    return spell("%" PRId64 "d %02dh %02dm", seconds / 86400, (int)(seconds / 3600 % 24),
                 (int)(seconds / 60 % 60));
}

struct spelt spell_nanoseconds(uint64_t count)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    struct spelt spelt;
    double value = (double)count;
    size_t power = 0;
    for (; value >= 999.5 && power + 1 < COUNT_OF(units); power++)
        value /= 1000;
    return value >= 999.5 ? spell("%.0f s", value) : spell("%.3g %s", value, units[power]);
}

struct spelt spell_quantity(double value, const char *unit)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    struct spelt spelt;
    if (text_equal(unit, "ratio"))
        return spell("%.1f%%", 100 * value);
    if (!*unit && fabs(value) < 1e15 && (value == floor(value) || fabs(value) >= 999.5))
        return spell("%.0f", value);
    if (fabs(value) < 0.001)
        value = 0;
    /* Memory is asked for in powers of two, and speeds are quoted in powers of ten. */
    bool binary = text_equal(unit, "B");
    size_t power = 0;
    for (; fabs(value) >= (binary ? 1023.5 : 999.5) && power + 1 < COUNT_OF(prefixes); power++)
        value /= binary ? 1024 : 1000;
    int digits = binary && fabs(value) >= 999.5 ? 4 : 3;
    if (binary && power)
        return spell("%.*g %siB", digits, value, power == 1 ? "K" : prefixes[power]);
    return spell("%.*g%s%s%s", digits, value, *unit || power ? " " : "", prefixes[power], unit);
}
