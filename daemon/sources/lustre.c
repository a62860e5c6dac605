/* A Lustre client's llite, osc and mdc. Each mount, and each of its targets, has a `stats` file:
 *
 *   snapshot_time   1510950459.787092770 secs.nsecs
 *   req_waittime    18215581 samples [usec] 69 1348857 110282569237 8342874290406023
 *   write_bytes     18210280 samples [bytes] 4096 4194304 65298098221056
 *   open            136 samples [regs]
 *
 * After the count come the least, the most and the sum. A line is left out while its count is 0. */
#include <stdio.h>
#include <stdlib.h>

#include "base/names.h"
#include "base/text.h"
#include "daemon/common/scan.h"
#include "daemon/sources/sources.h"

/* Versions differ in which part they keep where. */
#define DEBUG_FOLDER "/sys/kernel/debug/lustre"
#define PROC_FOLDER "/proc/fs/lustre"

struct lustre {
    const char *part;
    struct rec_rows *table;
    struct source_paths in_debug, in_proc;
    struct names mounts;
    ARRAY(size_t) mount_of; /* for each stats file */
};

static const struct source_paths *stats_files(const struct lustre *lustre)
{
    return lustre->in_debug.count ? &lustre->in_debug : &lustre->in_proc;
}

/* The mount of .../work-ffff8810/stats and of .../work-OST002a-osc-ffff8810/stats is work-ffff8810.
 * The name alone would not do: a sum over two mounts falls when one goes. */
static ssize_t add_mount(struct names *mounts, const char *path)
{
    const char *end = strrchr(path, '/');
    const char *name = (const char *)memrchr(path, '/', (size_t)(end - path)) + 1;
    const char *instance = memrchr(name, '-', (size_t)(end - name));
    const char *target = strstr(name, "-OST") ? strstr(name, "-OST") : strstr(name, "-MDT");
    char mount[REC_MAX_NAME + 1];
    if (!target)
        target = instance = end;
    snprintf(mount, sizeof mount, "%.*s%.*s", (int)(target - name), name, (int)(end - instance),
             instance);
    return names_add(mounts, mount);
}

static int find_files(struct source *source, struct lustre *lustre)
{
    int in_debug = source_glob(source, &lustre->in_debug, DEBUG_FOLDER "/%s/*/stats", lustre->part);
    int in_proc = source_glob(source, &lustre->in_proc, PROC_FOLDER "/%s/*/stats", lustre->part);
    const struct source_paths *files = stats_files(lustre);
    if (!in_debug && !in_proc)
        return 0;
    names_free(&lustre->mounts);
    lustre->mount_of.count = 0;
    for (size_t i = 0; i < files->count; i++) {
        ssize_t mount = add_mount(&lustre->mounts, files->items[i]);
        if (mount < 0 || !ARRAY_PUSH(lustre->mount_of, (size_t)mount))
            return source_no_memory(source);
    }
    return in_debug < 0 || in_proc < 0 ? source_no_memory(source) : 0;
}

static int explain_absence(struct source *source, const char *part)
{
    struct source_paths in_sys = {0}, in_proc = {0};
    source_glob(source, &in_sys, "/sys/fs/lustre/%s/*-*", part);
    source_glob(source, &in_proc, PROC_FOLDER "/%s/*-*", part);
    if (!in_sys.count && !in_proc.count)
        return source_absent(source, "no Lustre file system is mounted");
    return source_fail(source, source_command_pid(source) ? SOURCE_ABSENT : EACCES,
                       "Lustre is mounted, but " DEBUG_FOLDER "/%s cannot be read; that needs "
                       "root, and debugfs to be mounted",
                       part);
}

static int lustre_open(struct source *source, struct lustre *lustre, const char *part)
{
    lustre->part = part;
    int result = find_files(source, lustre);
    if (result < 0)
        return result;
    if (!stats_files(lustre)->count)
        return explain_absence(source, part);
    lustre->table = source_table(source, part, NULL, 0);
    return lustre->table ? 0 : -EINVAL;
}

/* Lustre prints unsigned numbers as signed, so a large sum looks negative. */
static bool scan_wrapped(const char **at, uint64_t *value)
{
    *at = scan_blanks(*at);
    bool negative = scan_literal(at, "-");
    if (!scan_u64(at, value))
        return false;
    *value = negative ? -*value : *value;
    return true;
}

static void add_to(const struct rec_type *type, struct rec_row row, const char *name, bool is_known,
                   uint64_t value)
{
    int key = rec_key_index(type, name);
    if (key >= 0) {
        row.values[key] += value;
        row.present[key] &= is_known;
    }
}

static void add_line(const struct rec_type *type, struct rec_row row, const char *at)
{
    char name[64], unit[32];
    uint64_t count = 0, sum = 0;
    if (!scan_word(&at, ' ', name, sizeof name))
        return;
    bool has_count = scan_u64(&at, &count) && scan_literal(&at, " samples");
    bool has_sum = has_count && scan_word(&at, ' ', unit, sizeof unit);
    for (int column = 0; column < 3; column++)
        has_sum = has_sum && scan_wrapped(&at, &sum);
    has_sum |= has_count && !count;
    if (text_equal(name, "req_waittime")) {
        add_to(type, row, "reqs", has_count, count);
        add_to(type, row, "wait", has_sum, sum);
    } else if (text_ends(name, "_bytes")) {
        add_to(type, row, name, has_sum, sum);
    } else {
        add_to(type, row, name, has_count, count);
    }
}

/* The files are not kept open: there can be thousands, and an open one can hold up an unmount. */
static bool read_mount(struct source *source, const struct lustre *lustre, size_t mount,
                       struct rec_row row)
{
    const struct rec_type *type = lustre->table->type;
    for (size_t key = 0; key < type->n_keys; key++)
        rec_row_set(row, key, 0);
    for (size_t i = 0; i < lustre->mount_of.count; i++) {
        if (lustre->mount_of.items[i] != mount)
            continue;
        const char *path = stats_files(lustre)->items[i], *at = source_read(source, "%s", path);
        if (!at || !strstr(at, "snapshot_time")) {
            if (at)
                error_format(source_error(source), EBADMSG, "%s holds no statistics", path);
            memset(row.present, 0, type->n_keys);
            return false;
        }
        for (; *at; at = scan_next_line(at))
            add_line(type, row, at);
    }
    return true;
}

static int lustre_read(struct source *source, void *state)
{
    struct lustre *lustre = state;
    int result = source_should_rescan(source) ? find_files(source, lustre) : 0;
    for (size_t mount = 0; result == 0 && mount < lustre->mounts.list.count; mount++) {
        struct rec_row row;
        if (source_row(source, lustre->table, lustre->mounts.list.items[mount], &row) &&
            !read_mount(source, lustre, mount, row) && source_error(source)->code != ENOENT)
            source_warn(source, "%s", source_error(source)->message);
    }
    return result;
}

static void lustre_close(struct source *source, void *state)
{
    (void)source;
    struct lustre *lustre = state;
    names_free(&lustre->mounts);
    free(lustre->mount_of.items);
}

static int llite_open(struct source *source, void *state)
{
    return lustre_open(source, state, "llite");
}

static int osc_open(struct source *source, void *state)
{
    return lustre_open(source, state, "osc");
}

static int mdc_open(struct source *source, void *state)
{
    return lustre_open(source, state, "mdc");
}

#define LUSTRE_SOURCE                                                            \
    .state_size = sizeof(struct lustre), .may_block = true, .read = lustre_read, \
    .close = lustre_close

const struct source_class llite_source = {
    .name = "llite", .about = "calls to Lustre file systems", .open = llite_open, LUSTRE_SOURCE};
const struct source_class osc_source = {
    .name = "osc", .about = "requests to Lustre's object servers", .open = osc_open, LUSTRE_SOURCE};
const struct source_class mdc_source = {.name = "mdc",
                                        .about = "requests to Lustre's metadata servers",
                                        .open = mdc_open,
                                        LUSTRE_SOURCE};
