#include "probes/sched/tracepoints.h"

#include <fcntl.h>
#include <linux/mount.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"
#include "probes/target/proc.h"

static const struct {
    const char *name;
    enum sched_kind kind;
    const char *fields[N_FIELDS];
} wanted[N_TRACEPOINTS] = {
    {"sched_switch",
     EVENT_SWITCH,
     {"common_pid", "prev_pid", "next_pid", "prev_state", "prev_comm", "next_comm"}},
    {"sched_wakeup", EVENT_WAKEUP, {"common_pid", "pid", "target_cpu", NULL, "comm"}},
    {"sched_wakeup_new", EVENT_WAKEUP_NEW, {"common_pid", "pid", "target_cpu", NULL, "comm"}},
    {"sched_migrate_task", EVENT_MIGRATE, {"common_pid", "pid", "orig_cpu", "dest_cpu", "comm"}},
    {"sched_process_fork",
     EVENT_FORK,
     {"common_pid", "child_pid", "parent_pid", NULL, "child_comm"}},
    {"sched_process_exec", EVENT_EXEC, {"common_pid", "pid", NULL, NULL, "filename"}},
    {"sched_process_exit", EVENT_EXIT, {"common_pid", "pid", NULL, NULL, "comm"}},
};

static bool number_after(const char *text, const char *label, size_t *number)
{
    const char *at = strstr(text, label);
    *number = at ? strtoul(at + strlen(label), NULL, 10) : 0;
    return at && *number <= UINT16_MAX;
}

/* field:char prev_comm[16];	offset:8;	size:16;	signed:0;
 * field:__data_loc char[] filename;	offset:8;	size:4;	signed:0; */
static bool find_field(const char *format, const char *name, struct tracepoint_place *place)
{
    for (const char *at = format; (at = strstr(at, "field:")); at++) {
        char line[256];
        snprintf(line, sizeof line, "%.*s", (int)strcspn(at, "\n"), at);
        char *rest = line, *declaration = strsep(&rest, ";"), *word = strrchr(declaration, ' ');
        if (!rest || !word)
            continue;
        word[strcspn(word, "[")] = '\0';
        if (!text_equal(word + 1, name))
            continue;
        place->is_indirect = strstr(declaration, "__data_loc");
        return number_after(rest, "offset:", &place->offset) &&
               number_after(rest, "size:", &place->size);
    }
    return false;
}

int tracepoint_parse(struct tracepoint *tracepoint, size_t place, const char *format,
                     struct js_error *error)
{
    size_t id;
    if (!number_after(format, "\nID:", &id))
        return error_set(error, EINVAL, "the format of the tracepoint %s has no id",
                         wanted[place].name);
    *tracepoint = (struct tracepoint){.kind = wanted[place].kind, .id = id};
    for (enum tracepoint_field i = 0; i < N_FIELDS; i++) {
        struct tracepoint_place *field = &tracepoint->fields[i];
        const char *name = wanted[place].fields[i];
        if (name &&
            !(find_field(format, name, field) &&
              (field->size == 4 ||
               (!field->is_indirect && (i >= FIELD_NAME ? field->size > 0 : field->size == 8)))))
            return error_set(error, EINVAL, "the tracepoint %s has no usable field %s",
                             wanted[place].name, name);
    }
    return 0;
}

static int mount_detached(void)
{
    int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC), root = -1;
    if (context < 0)
        return -1;
    if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        root = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
    close(context);
    return root;
}

static int open_tracefs(struct js_error *error)
{
    static const char *const places[] = {"/sys/kernel/tracing", "/sys/kernel/debug/tracing"};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        int root = open(places[i], O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (root >= 0 && faccessat(root, "events", X_OK, AT_EACCESS) == 0)
            return root;
        if (root >= 0)
            close(root);
    }
    int root = mount_detached();
    if (root >= 0)
        return root;
    return error_set(error, EACCES,
                     "cannot read the scheduler's tracepoints: that takes root, or tracefs mounted "
                     "readable on %s",
                     places[0]);
}

int tracepoints_read(struct tracepoint tracepoints[N_TRACEPOINTS], struct js_error *error)
{
    int root = open_tracefs(error), result = root < 0 ? root : 0;
    struct bytes format = {0};
    for (size_t i = 0; !result && i < N_TRACEPOINTS; i++) {
        result =
            proc_read(&format, "/proc/self/fd/%d/events/sched/%s/format", root, wanted[i].name);
        if (result < 0)
            error_format(error, -result, "cannot read the format of the tracepoint %s: %s",
                         wanted[i].name, strerror(-result));
        else
            result = tracepoint_parse(&tracepoints[i], i, format.data, error);
    }
    free(format.data);
    if (root >= 0)
        close(root);
    return result;
}

static int32_t read_number(const char *data, struct tracepoint_place place)
{
    int32_t narrow = 0;
    int64_t wide = 0;
    if (place.size == sizeof wide)
        memcpy(&wide, data + place.offset, sizeof wide);
    else if (place.size)
        memcpy(&narrow, data + place.offset, sizeof narrow);
    return narrow | (int32_t)wide;
}

/* A program is named after the last part of its file's path. */
static void read_name(const char *data, size_t size, struct tracepoint_place place, bool is_path,
                      char out[TASK_NAME_SIZE])
{
    if (place.is_indirect) {
        uint32_t both = (uint32_t)read_number(data, place);
        place = (struct tracepoint_place){both & UINT16_MAX, both >> 16, false};
    }
    if (place.offset + place.size > size)
        return;
    const char *text = data + place.offset, *end = text + strnlen(text, place.size);
    const char *slash = is_path ? memrchr(text, '/', (size_t)(end - text)) : NULL;
    text = slash ? slash + 1 : text;
    memcpy(out, text, end - text < TASK_NAME_SIZE ? (size_t)(end - text) : TASK_NAME_SIZE - 1);
}

bool tracepoints_decode(const struct tracepoint tracepoints[N_TRACEPOINTS], const char *data,
                        size_t size, struct tracepoint_hit *hit)
{
    uint16_t id;
    if (size < sizeof id)
        return false;
    memcpy(&id, data, sizeof id);
    const struct tracepoint *point = tracepoints;
    while (point->id != id)
        if (++point == tracepoints + N_TRACEPOINTS)
            return false;
    for (size_t i = 0; i < N_FIELDS; i++)
        if (point->fields[i].offset + point->fields[i].size > size)
            return false;
    *hit = (struct tracepoint_hit){.kind = point->kind};
    for (size_t i = 0; i < FIELD_NAME; i++)
        hit->numbers[i] = read_number(data, point->fields[i]);
    read_name(data, size, point->fields[FIELD_NAME], point->kind == EVENT_EXEC, hit->name);
    read_name(data, size, point->fields[FIELD_NEXT_NAME], false, hit->next_name);
    return true;
}
