/* For LD_PRELOAD: hands the hardware's perf events to tests/e2e/modelled_pmu.py.
 *
 * PMU_MODEL names a folder. An event is a connection to the socket there, so the model sees it
 * close. The folder also holds the files in which the kernel describes the CPU and its PMUs. */
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    MOST_FDS = 4096
};

/* A descriptor is an event for as long as it has this inode, which is also the event's name. */
static _Atomic ino_t inodes[MOST_FDS];
static long (*real_syscall)(long, ...);

static long kernel(long number, long a, long b, long c, long d, long e, long f)
{
    if (!real_syscall)
        real_syscall = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return real_syscall(number, a, b, c, d, e, f);
}

static ino_t inode_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_ino : 0;
}

static int is_event(int fd)
{
    return fd >= 0 && fd < MOST_FDS && inodes[fd] && inodes[fd] == inode_of(fd);
}

/* The answer is a result or -errno, and then what a read gives. */
static long ask(int fd, const char *question, void *data, size_t size)
{
    long result = -EIO;
    struct iovec parts[] = {{&result, sizeof result}, {data, size}};
    send(fd, question, strlen(question), MSG_NOSIGNAL);
    while (recvmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0) < 0 &&
           errno == EINTR)
        continue;
    if (result < 0)
        errno = (int)-result;
    return result < 0 ? -1 : result;
}

static long open_event(const struct perf_event_attr *attr, int cpu, int leader)
{
    char question[256];
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", getenv("PMU_MODEL"));
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0 || fd >= MOST_FDS || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        abort();
    snprintf(question, sizeof question, "open %lu %lu %u %llu %d %d %d %d",
             (unsigned long)inode_of(fd), (unsigned long)(leader < 0 ? 0 : inode_of(leader)),
             attr->type, attr->config, cpu, (int)attr->pinned,
             !attr->disabled || attr->enable_on_exec, !!(attr->read_format & PERF_FORMAT_GROUP));
    if (ask(fd, question, NULL, 0) == 0) {
        inodes[fd] = inode_of(fd);
        return fd;
    }
    int code = errno;
    close(fd);
    errno = code;
    return -1;
}

/* Samples must come from the real kernel: from its clock if a counter is free, and else none. */
static struct perf_event_attr stand_in(struct perf_event_attr attr)
{
    int fd = (int)open_event(&(struct perf_event_attr){.type = attr.type}, -1, -1);
    uint64_t totals[3] = {0};
    ask(fd, "read", totals, sizeof totals);
    close(fd);
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = totals[2] ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_DUMMY;
    return attr;
}

/* It takes six arguments, however many were given. */
__attribute__((no_sanitize_address)) long syscall(long sysno, ...)
{
    va_list list;
    va_start(list, sysno);
    struct perf_event_attr *first = va_arg(list, struct perf_event_attr *), other;
    long rest[5];
    for (int i = 0; i < 5; i++)
        rest[i] = va_arg(list, long);
    va_end(list);
    if (sysno == SYS_perf_event_open && first->type != PERF_TYPE_SOFTWARE) {
        if (!first->sample_period)
            return open_event(first, (int)rest[1], (int)rest[2]);
        other = stand_in(*first);
        first = &other;
    }
    return kernel(sysno, (long)first, rest[0], rest[1], rest[2], rest[3], rest[4]);
}

ssize_t read(int fd, void *buf, size_t nbytes)
{
    return is_event(fd) ? ask(fd, "read", buf, nbytes)
                        : kernel(SYS_read, fd, (long)buf, (long)nbytes, 0, 0, 0);
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list list;
    va_start(list, request);
    long argument = va_arg(list, long);
    va_end(list);
    if (is_event(fd))
        return (int)ask(fd, request == PERF_EVENT_IOC_DISABLE ? "disable" : "enable", NULL, 0);
    return (int)kernel(SYS_ioctl, fd, (long)request, argument, 0, 0, 0);
}

static int open_modelled(int folder, const char *path, int flags, va_list list)
{
    static const char *const modelled[] = {"/proc/cpuinfo", "/sys/bus/event_source/devices",
                                           "/sys/devices/system/cpu/online"};
    char moved[PATH_MAX];
    const char *real = path;
    for (size_t i = 0; i < sizeof modelled / sizeof *modelled; i++) {
        if (strncmp(path, modelled[i], strlen(modelled[i])) == 0) {
            snprintf(moved, sizeof moved, "%s%s", getenv("PMU_MODEL"), path);
            real = moved;
        }
    }
    long mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(list, int) : 0;
    return (int)kernel(SYS_openat, folder, (long)real, flags, mode, 0, 0);
}

int open(const char *file, int oflag, ...)
{
    va_list list;
    va_start(list, oflag);
    int result = open_modelled(AT_FDCWD, file, oflag, list);
    va_end(list);
    return result;
}

int openat(int fd, const char *file, int oflag, ...)
{
    va_list list;
    va_start(list, oflag);
    int result = open_modelled(fd, file, oflag, list);
    va_end(list);
    return result;
}
