#include "probes/perf/ring.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "probes/target/proc.h"

int perf_open(struct perf_event_attr *attr, pid_t pid, int cpu)
{
    attr->size = sizeof *attr;
    long fd = syscall(SYS_perf_event_open, attr, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
    return fd < 0 ? -errno : (int)fd;
}

int perf_explain(int result, const char *what, int paranoid, struct js_error *error)
{
    struct bytes text = {0};
    bool has_perf = proc_read(&text, "/proc/sys/kernel/perf_event_paranoid") == 0;
    long level = has_perf ? strtol(text.data, NULL, 10) : 0;
    free(text.data);
    bool refused = result == -EACCES || result == -EPERM;
    if (refused && level > paranoid && geteuid() != 0)
        error_format(error, -result,
                     "cannot %s: kernel.perf_event_paranoid is %ld; it takes %d or less, or root",
                     what, level, paranoid);
    else if (refused)
        error_format(error, -result,
                     "cannot %s: permission denied; only root may watch another user's process or "
                     "a set-user-ID one, and a container may forbid perf_event_open",
                     what);
    else if (result == -ENOSYS)
        error_format(error, -result, "cannot %s: there are no perf events here", what);
    else if (result == -EMFILE)
        error_format(error, -result, "cannot %s: too many open files; raise ulimit -Hn", what);
    else
        error_format(error, -result, "cannot %s: %s", what, strerror(-result));
    return result;
}

int perf_online_cpus(struct cpulist *cpus, struct js_error *error)
{
    static const char path[] = "/sys/devices/system/cpu/online";
    struct bytes text = {0};
    *cpus = (struct cpulist){0};
    int result = proc_read(&text, path);
    if (!result) {
        text.data[strcspn(text.data, "\n")] = '\0';
        result = cpulist_parse(cpus, text.data) && cpulist_count(cpus) ? 0 : -EINVAL;
    }
    free(text.data);
    if (result < 0)
        error_format(error, -result, "%s: %s", path, strerror(-result));
    return result;
}

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

int ring_open(struct ring *ring, int fd, size_t size, struct js_error *error)
{
    *ring = (struct ring){.fd = fd, .size = size, .scratch = malloc(UINT16_MAX)};
    void *map = ring->scratch
                    ? mmap(NULL, page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                    : MAP_FAILED;
    if (map != MAP_FAILED) {
        ring->control = map;
        return 0;
    }
    int result = errno == EPERM
                     ? error_set(error, EPERM,
                                 "cannot lock %zu KiB for each CPU's buffer; raise ulimit -l or "
                                 "kernel.perf_event_mlock_kb, or end your other profilers",
                                 size / 1024)
                     : error_from_errno(error, "cannot map a buffer for perf events");
    free(ring->scratch);
    close(fd);
    *ring = (struct ring){0};
    return result;
}

void ring_close(struct ring *ring)
{
    if (!ring->control)
        return;
    munmap(ring->control, page_size() + ring->size);
    close(ring->fd);
    free(ring->scratch);
    *ring = (struct ring){0};
}

int ring_attach(const struct ring *ring, int fd)
{
    return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0 ? -errno : 0;
}

void ring_refresh(struct ring *ring)
{
    ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

static const char *data_of(const struct ring *ring)
{
    return (const char *)ring->control + ring->control->data_offset;
}

/* Records are multiples of 8 bytes, so a header never wraps. */
static const struct perf_event_header *oldest(const struct ring *ring)
{
    return (const void *)(data_of(ring) + (ring->tail & (ring->size - 1)));
}

const struct perf_event_header *ring_peek(struct ring *ring)
{
    for (; ring->tail < ring->head; ring_pop(ring)) {
        const struct perf_event_header *record = oldest(ring);
        size_t to_end = ring->size - (ring->tail & (ring->size - 1));
        if (record->size > to_end) {
            memcpy(ring->scratch, record, to_end);
            memcpy((char *)ring->scratch + to_end, data_of(ring), record->size - to_end);
            record = ring->scratch;
        }
        const uint64_t *words = (const void *)(record + 1);
        if (record->type == PERF_RECORD_LOST)
            ring->lost += words[1];
        else if (record->type == PERF_RECORD_LOST_SAMPLES)
            ring->lost += words[0];
        else if (record->type == PERF_RECORD_THROTTLE)
            ring->throttled++;
        else if (record->type != PERF_RECORD_UNTHROTTLE)
            return record;
    }
    return NULL;
}

void ring_pop(struct ring *ring)
{
    ring->tail += oldest(ring)->size;
    __atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}
