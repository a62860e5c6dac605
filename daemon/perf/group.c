#include "daemon/perf/group.h"

#include <ctype.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/text.h"

static int open_event(const struct perf_code *code, struct perf_target target, int leader,
                      bool pinned)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = code->type,
        .config = code->config[0],
        .config1 = code->config[1],
        .config2 = code->config[2],
        .read_format =
            PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = leader < 0, /* events that join a running group can stay at 0 */
        .pinned = pinned && leader < 0,
        .inherit = target.cpu < 0,
        .exclude_user = code->exclude_user,
        .exclude_kernel = code->exclude_kernel || target.user_only,
        .exclude_hv = target.user_only,
    };
    long fd = syscall(SYS_perf_event_open, &attr, target.cpu < 0 ? target.pid : -1, target.cpu,
                      leader, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

static int open_group(struct perf_group *group, const struct perf_code *codes, size_t count,
                      struct perf_target target, bool pinned)
{
    int result = count && count <= PERF_GROUP_MAX ? 0 : -E2BIG;
    for (group->count = 0; result >= 0 && group->count < count;) {
        result =
            open_event(&codes[group->count], target, group->count ? group->fds[0] : -1, pinned);
        if (result >= 0)
            group->fds[group->count++] = result;
    }
    if (result >= 0)
        result = ioctl(group->fds[0], PERF_EVENT_IOC_ENABLE, 0) < 0 ? -errno : 0;
    if (result < 0)
        perf_group_close(group);
    return result;
}

int perf_group_open(struct perf_group *group, const struct perf_code *codes, size_t count,
                    struct perf_target target)
{
    return open_group(group, codes, count, target, false);
}

void perf_group_close(struct perf_group *group)
{
    while (group->count)
        close(group->fds[--group->count]);
}

int perf_group_read(const struct perf_group *group, struct perf_counts *counts)
{
    ssize_t size = read(group->fds[0], counts, sizeof *counts);
    if (size <= 0)
        return size < 0 ? -errno : -EBUSY;
    /* The kernel takes a group apart when its CPU goes offline. */
    return counts->count == group->count ? 0 : -ENODEV;
}

/* A pinned group goes before all that take turns, so the answer is immediate: it either runs, or
 * reads as an empty file. */
int perf_group_try(const struct perf_code *codes, size_t count, struct perf_target target)
{
    struct perf_group group;
    struct perf_counts counts;
    target.pid = 0; /* the process may be asleep, but this thread is not */
    int result = open_group(&group, codes, count, target, true);
    if (result == 0)
        result = perf_group_read(&group, &counts);
    perf_group_close(&group);
    return result;
}

const char *perf_explain(int code)
{
    switch (code) {
    case ENOENT:
    case EOPNOTSUPP:
        return "the kernel has no PMU that counts it, as is usual in a virtual machine";
    case EACCES:
    case EPERM:
        return "no permission for perf_event_open; it needs CAP_PERFMON, and CAP_SYS_ADMIN where "
               "kernel.perf_event_paranoid is over 2";
    case ENOSYS:
        return "the kernel has no perf_event_open";
    case EINVAL:
        return "the kernel does not accept the event";
    case EBUSY:
        return "something else holds the counters";
    default:
        return strerror(code);
    }
}

bool perf_parse_number(const char *text, uint64_t *out)
{
    if (!text_starts(text, "0x"))
        return text_to_u64(text, out);
    char *end;
    errno = 0;
    *out = strtoull(text, &end, 16);
    return isxdigit((unsigned char)text[2]) && !*end && !errno;
}
