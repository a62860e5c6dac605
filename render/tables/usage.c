/* Who uses the machine, and how well. */
#include <math.h>

#include "base/text.h"
#include "render/format/spell.h"
#include "render/tables/overviews.h"

enum column {
    KEY,
    SECOND_KEY,
    JOBS,
    CORE_HOURS,
    SHARE,
    GPU_HOURS,
    CPU_USAGE,
    MEASURED_CORE_HOURS,
    FLAGGED_JOBS,
    WASTED_CORE_HOURS,
    WASTED_GPU_HOURS, /* this and the rest are not in the CSV of the first release */
    ENERGY_KWH,
    METERED_CORE_HOURS,
    MACHINE_CORE_HOURS,
    MACHINE_ALLOCATED,
    MACHINE_USED,
    N_COLUMNS
};

static bool has_first_shape(const struct js_usage_info *info)
{
    static const char *const keys[] = {"user", "account", "partition", "program", "cluster"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (text_equal(info->key, keys[i]))
            return !info->second_key && !info->clipped;
    return false;
}

/* Text leaves out what no row has, to stay narrow. */
static bool is_shown(enum column column, enum format format, const struct js_usage *usage)
{
    const struct js_usage_info *info = js_usage_get_info(usage);
    const struct js_usage_row *total = js_usage_total(usage);
    if (column == SECOND_KEY)
        return info->second_key;
    if (format != FORMAT_TEXT)
        return format == FORMAT_JSON || column < WASTED_GPU_HOURS || !has_first_shape(info);
    switch (column) {
    case GPU_HOURS:
    case WASTED_GPU_HOURS:
        return total->gpu_hours > 0;
    case MEASURED_CORE_HOURS:
        return total->measured_core_hours < 0.995 * total->core_hours;
    case ENERGY_KWH:
        return !isnan(total->energy);
    case METERED_CORE_HOURS:
    case MACHINE_CORE_HOURS:
        return false;
    case MACHINE_ALLOCATED:
    case MACHINE_USED:
        return !isnan(total->machine_core_hours);
    default:
        return true;
    }
}

static void add_row(struct table *table, const struct js_usage *usage,
                    const struct js_usage_row *row)
{
    const struct js_usage_row *total = js_usage_total(usage);
    const char *unknown = table->format != FORMAT_TEXT ? NULL : row == total ? "" : "(unknown)";
    double core_hours = row->n_uncounted && row->core_hours == 0 ? NAN : row->core_hours,
           measured = row->measured_core_hours, machine = row->machine_core_hours;
    struct cell cells[N_COLUMNS] = {
        [KEY] = cell_text(row == total ? "(all)"
                          : row->name  ? row->name
                                       : unknown),
        [SECOND_KEY] = cell_text(row->second_name ? row->second_name : unknown),
        [JOBS] = cell_count(row->n_runs),
        [CORE_HOURS] = cell_quantity(core_hours, ""),
        [SHARE] = cell_quantity(core_hours / total->core_hours, "ratio"),
        [GPU_HOURS] = cell_quantity(row->gpu_hours, ""),
        [CPU_USAGE] = cell_quantity(row->used_core_hours / measured, "ratio"),
        [MEASURED_CORE_HOURS] = cell_quantity(measured, ""),
        [FLAGGED_JOBS] = cell_count(row->n_flagged),
        [WASTED_CORE_HOURS] = cell_quantity(row->wasted_core_hours, ""),
        [WASTED_GPU_HOURS] = cell_quantity(row->wasted_gpu_hours, ""),
        [ENERGY_KWH] = cell_quantity(row->energy / 3.6e6, ""),
        [METERED_CORE_HOURS] = cell_quantity(row->metered_core_hours, ""),
        [MACHINE_CORE_HOURS] = cell_quantity(machine, ""),
        [MACHINE_ALLOCATED] = cell_quantity(row->machine_allocated_hours / machine, "ratio"),
        [MACHINE_USED] = cell_quantity(
            measured > 0 || core_hours == 0 ? row->machine_used_hours / machine : NAN, "ratio"),
    };
    size_t count = 0;
    for (enum column column = 0; column < N_COLUMNS; column++)
        if (is_shown(column, table->format, usage))
            cells[count++] = cells[column];
    table_add(table, cells);
}

static void write_caveats(FILE *out, const struct js_usage *usage)
{
    const struct js_usage_row *total = js_usage_total(usage);
    if (!isnan(total->energy) && total->metered_core_hours < 0.995 * total->core_hours)
        fprintf(out, "The energy is that of the %s of core-hours for which it was recorded.\n",
                spell_quantity(total->metered_core_hours / total->core_hours, "ratio").text);
    if (!isnan(total->machine_core_hours) && is_shown(MEASURED_CORE_HOURS, FORMAT_TEXT, usage))
        fputs("MACHINE_USED counts only the measured core-hours, so it is a lower bound.\n", out);
}

void usage_write(const struct overview *overview, const struct js_usage *usage)
{
    const struct js_usage_info *info = js_usage_get_info(usage);
    const char *columns[N_COLUMNS + 1] = {info->key,
                                          info->second_key,
                                          "jobs",
                                          "core_hours",
                                          "share",
                                          "gpu_hours",
                                          "cpu_usage",
                                          "measured_core_hours",
                                          "flagged_jobs",
                                          "wasted_core_hours",
                                          "wasted_gpu_hours",
                                          "energy_kwh",
                                          "metered_core_hours",
                                          "machine_core_hours",
                                          "machine_allocated",
                                          "machine_used"};
    size_t count = 0;
    for (enum column column = 0; column < N_COLUMNS; column++)
        if (is_shown(column, overview->format, usage))
            columns[count++] = columns[column];
    columns[count] = NULL;

    struct table table = table_start(overview->out, overview->format, columns);
    const struct js_usage_row *row, *total = js_usage_total(usage);
    for (size_t i = 0; (row = js_usage_row(usage, i)); i++)
        add_row(&table, usage, row);
    if (overview->format == FORMAT_TEXT && info->n_rows > 1)
        add_row(&table, usage, total);
    table_finish(&table);
    if (overview->format == FORMAT_TEXT)
        write_caveats(overview->out, usage);
    if (total->n_uncounted)
        messages_warn(overview->messages,
                      "jobs whose number of cores or time is not known add no core-hours: %zu",
                      total->n_uncounted);
}
