/* RecordSchedLog's dumps: copies of /sys/kernel/debug/sched_log/tracer/raw/CPU. */
#include <dirent.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cpulist.h"
#include "base/file.h"
#include "base/text.h"
#include "probes/sched/events.h"

enum {
    LARGEST_EVENT_TABLE = 1 << 20,
    LONGEST_EVENT_NAME = 63
};

static uint8_t kind_of(const char *const *usual, const char *name)
{
    uint8_t kind = 0;
    while (kind < EVENT_LOST && !text_equal(usual[kind], name))
        kind++;
    return kind < EVENT_LOST ? kind : EVENT_OTHER;
}

/* 9 CTX_SWITCH */
static int parse_event_table(struct sched_log *log, const char *path, char *text,
                             struct js_error *error)
{
    const char *usual[EVENT_LOST];
    memcpy(usual, log->event_names, sizeof usual);
    memset(log->event_names, 0, sizeof log->event_names);
    memset(log->kinds, EVENT_OTHER, sizeof log->kinds);
    log->n_event_names = 0;
    text += text_starts(text, "\xef\xbb\xbf") ? 3 : 0;
    for (int line = 1; text; line++) {
        char *rest = NULL, *digits = strtok_r(strsep(&text, "\n"), " \t\r", &rest);
        if (!digits)
            continue;
        const char *name = strtok_r(NULL, " \t\r", &rest);
        uint64_t number;
        if (!name || strtok_r(NULL, " \t\r", &rest) || strlen(name) > LONGEST_EVENT_NAME ||
            !text_to_u64(digits, &number) || number >= SCHED_MAX_EVENT_NUMBERS)
            return error_set(
                error, EINVAL,
                "%s:%d: expected a number under %d, and an event's name of up to %d bytes", path,
                line, SCHED_MAX_EVENT_NUMBERS, LONGEST_EVENT_NAME);
        if (!(log->event_names[number] = arena_strdup(&log->memory, name)))
            return error_no_memory(error);
        log->kinds[number] = kind_of(usual, name);
        log->n_event_names = number < log->n_event_names ? log->n_event_names : number + 1;
    }
    return log->n_event_names ? 0 : error_set(error, EINVAL, "%s: it names no events", path);
}

static int read_event_table(struct sched_log *log, const char *path, struct js_error *error)
{
    struct bytes text = {0};
    int result = file_read(path, LARGEST_EVENT_TABLE, &text);
    if (result == -EFBIG)
        error_format(error, EFBIG, "%s: larger than the limit of %d bytes", path,
                     LARGEST_EVENT_TABLE);
    else if (result < 0)
        error_format(error, -result, "%s: %s", path, strerror(-result));
    else
        result = parse_event_table(log, path, text.data, error);
    log->has_event_table = !result;
    free(text.data);
    return result;
}

static int find_event_table(struct sched_log *log, const char *folder, struct js_error *error)
{
    static const char *const places[] = {"", "/..", "/../.."}, *const endings[] = {"", ".start"};
    for (size_t i = 0; i < COUNT_OF(places) * COUNT_OF(endings); i++) {
        char path[PATH_MAX + 64];
        snprintf(path, sizeof path, "%s%s/sched_log_traced_events%s", folder,
                 places[i / COUNT_OF(endings)], endings[i % COUNT_OF(endings)]);
        if (access(path, F_OK) == 0)
            return read_event_table(log, path, error);
    }
    log->kinds[EVENT_LOST] = EVENT_OTHER;
    log->event_names[--log->n_event_names] = NULL;
    return 0;
}

/* A ring that overwrote records begins with a line of text: "Dropped 12 events!!!!". */
static long read_loss(struct sched_cpu *cpu)
{
    char start[64] = "", digits[24];
    int length = 0;
    if (fread(start, 1, sizeof start - 1, cpu->file) &&
        sscanf(start, "Dropped %20[0-9] events%*[!]%n", digits, &length) == 1 &&
        start[length] == '\n')
        cpu->knows_loss = text_to_u64(digits, &cpu->lost) && cpu->lost <= INT64_MAX / CPULIST_MAX;
    cpu->lost *= cpu->knows_loss;
    return cpu->knows_loss ? length + 1 : 0;
}

static int open_cpu(struct sched_cpu *cpu, bool salvages, struct js_error *error)
{
    struct stat status;
    if (stat(cpu->path, &status) < 0)
        return error_from_errno(error, cpu->path);
    if (!S_ISREG(status.st_mode))
        return error_set(error, EINVAL, "%s: not a regular file", cpu->path);
    if (!(cpu->file = fopen(cpu->path, "re")))
        return error_from_errno(error, cpu->path);
    long start = read_loss(cpu);
    if (ferror(cpu->file) || fseek(cpu->file, start, SEEK_SET) < 0)
        return error_from_errno(error, cpu->path);
    if ((status.st_size - start) % SCHED_DUMP_RECORD && !salvages)
        return error_set(error, EINVAL,
                         "%s: cut short, or no dump: its %jd bytes are not whole records of "
                         "%d" SCHED_SALVAGE_HINT,
                         cpu->path, (intmax_t)(status.st_size - start), SCHED_DUMP_RECORD);
    return 0;
}

static int add_cpu(struct sched_log *log, const char *folder, const char *name,
                   struct js_error *error)
{
    uint64_t number;
    if (!*name || name[strspn(name, "0123456789")])
        return 0;
    if (!text_to_u64(name, &number) || number >= CPULIST_MAX || log->cpus.count >= CPULIST_MAX)
        return error_set(error, E2BIG, "%s/%s: past the limit of %d CPUs", folder, name,
                         CPULIST_MAX);
    struct sched_cpu cpu = {.number = (uint32_t)number,
                            .path = arena_printf(&log->memory, "%s/%s", folder, name)};
    return cpu.path && ARRAY_PUSH(log->cpus, cpu) ? 0 : error_no_memory(error);
}

static int by_number(const void *left, const void *right)
{
    const struct sched_cpu *a = left, *b = right;
    return ORDER(a->number, b->number);
}

int sched_open_dump(struct sched_log *log, const char *folder, const char *event_table,
                    struct js_error *error)
{
    log->is_dump = true;
    DIR *listing = opendir(folder);
    if (!listing)
        return error_from_errno(error, folder);
    int result = 0;
    for (struct dirent *entry; !result && (errno = 0, entry = readdir(listing));)
        result = add_cpu(log, folder, entry->d_name, error);
    if (!result && errno)
        result = error_from_errno(error, folder);
    closedir(listing);
    if (!result && !log->cpus.count)
        result = error_set(error, ENOENT, "%s: it has no files named by CPU number", folder);
    ARRAY_SORT(log->cpus, by_number);
    for (size_t i = 0; !result && i < log->cpus.count; i++) {
        struct sched_cpu *cpu = &log->cpus.items[i];
        if (i && cpu->number == cpu[-1].number)
            return error_set(error, EINVAL, "%s and %s are of one CPU", cpu[-1].path, cpu->path);
        result = open_cpu(cpu, log->salvages, error);
    }
    if (result < 0)
        return result;
    return event_table ? read_event_table(log, event_table, error)
                       : find_event_table(log, folder, error);
}
