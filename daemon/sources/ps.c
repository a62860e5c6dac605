/* The lines "ctxt 38014093" and "processes 26442" of /proc/stat, and /proc/loadavg:
 *
 *   0.21 0.37 0.39 1/719 19737
 */
#include "daemon/common/scan.h"
#include "daemon/sources/sources.h"

enum {
    CTXT,
    PROCESSES,
    LOAD_1,
    NR_RUNNING = LOAD_1 + 3,
    NR_THREADS
};

static const char *const keys[] = {"ctxt",    "processes",  "load_1",    "load_5",
                                   "load_15", "nr_running", "nr_threads"};

struct ps {
    struct rec_rows *table;
    struct source_file *loadavg;
};

static int ps_open(struct source *source, void *state)
{
    struct ps *ps = state;
    ps->table = source_table(source, "ps", keys, COUNT_OF(keys));
    ps->loadavg = source_file(source, SOURCE_FILE_WHOLE, "/proc/loadavg");
    return ps->table && ps->loadavg ? 0 : -EINVAL;
}

static void take_stat(const char *at, struct rec_row row)
{
    for (; *at && !(row.present[CTXT] && row.present[PROCESSES]); at = scan_next_line(at)) {
        if (scan_literal(&at, "ctxt "))
            scan_columns(&at, row, CTXT, 1);
        else if (scan_literal(&at, "processes "))
            scan_columns(&at, row, PROCESSES, 1);
    }
}

static void take_loadavg(const char *at, struct rec_row row)
{
    for (size_t key = LOAD_1; key < NR_RUNNING; key++) {
        uint64_t whole, hundredths;
        if (!scan_u64(&at, &whole) || !scan_literal(&at, ".") || !scan_u64(&at, &hundredths))
            return;
        rec_row_set(row, key, 100 * whole + hundredths);
    }
    if (scan_columns(&at, row, NR_RUNNING, 1) && scan_literal(&at, "/"))
        scan_columns(&at, row, NR_THREADS, 1);
}

static int ps_read(struct source *source, void *state)
{
    struct ps *ps = state;
    struct rec_row row;
    if (!source_row(source, ps->table, "-", &row))
        return 0;
    const char *stat = source_proc_stat(source);
    if (stat)
        take_stat(stat, row);
    else if (errno != ENOENT)
        return -errno;
    const char *loadavg = source_file_read(ps->loadavg);
    if (loadavg)
        take_loadavg(loadavg, row);
    return loadavg || (stat && errno == ENOENT) ? 0 : -errno;
}

const struct source_class ps_source = {
    .name = "ps",
    .about = "context switches, new processes and load",
    .state_size = sizeof(struct ps),
    .open = ps_open,
    .read = ps_read,
};
