/* /proc/stat has the sum of all CPUs, and then a line for each one that is online:
 *
 *   cpu  301854 612 111922 8979004 3552 2 3944 0 0 0
 *   cpu0 44490 19 21045 1087069 220 1 3410 0 0 0
 */
#include "daemon/common/scan.h"
#include "daemon/sources/sources.h"

static const char *const columns[] = {"user",   "nice", "system",  "idle",
                                      "iowait", "irq",  "softirq", "steal"};

struct cpu {
    struct rec_rows *table;
};

static int cpu_open(struct source *source, void *state)
{
    struct cpu *cpu = state;
    cpu->table = source_table(source, "cpu", columns, COUNT_OF(columns));
    return cpu->table ? 0 : -EINVAL;
}

static int cpu_read(struct source *source, void *state)
{
    struct cpu *cpu = state;
    const char *at = source_proc_stat(source);
    if (!at)
        return -errno;
    bool any = false;
    for (; scan_literal(&at, "cpu"); at = scan_next_line(at)) {
        char number[16];
        struct rec_row row;
        if (*at < '0' || *at > '9' || !scan_word(&at, ' ', number, sizeof number))
            continue;
        any = true;
        if (source_row(source, cpu->table, number, &row))
            scan_columns(&at, row, 0, COUNT_OF(columns));
    }
    return any ? 0 : source_fail(source, EBADMSG, "/proc/stat lists no CPU");
}

const struct source_class cpu_source = {
    .name = "cpu",
    .about = "time of each CPU",
    .state_size = sizeof(struct cpu),
    .open = cpu_open,
    .read = cpu_read,
};
