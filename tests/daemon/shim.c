/* For LD_PRELOAD. SHIM_CLOCK moves the wall clock by so many seconds. SHIM_ALLOCATIONS names a
 * file of eight bytes, in which calls of the allocator are counted. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

static long clock_shift;
static atomic_ullong *allocations;

__attribute__((constructor)) static void start(void)
{
    const char *shift = getenv("SHIM_CLOCK"), *path = getenv("SHIM_ALLOCATIONS");
    clock_shift = shift ? strtol(shift, NULL, 10) : 0;
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd >= 0)
        allocations = mmap(NULL, sizeof *allocations, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    tp->tv_sec += clock_id == CLOCK_REALTIME ? clock_shift : 0;
    return result;
}

int timerfd_settime(int fd, int flags, const struct itimerspec *utmr, struct itimerspec *otmr)
{
    struct itimerspec real = *utmr;
    real.it_value.tv_sec -= flags & TFD_TIMER_ABSTIME ? clock_shift : 0;
    return (int)syscall(SYS_timerfd_settime, fd, flags, &real, otmr);
}

#ifndef __SANITIZE_ADDRESS__
void *glibc_malloc(size_t size) __asm__("__libc_malloc");
void *glibc_calloc(size_t nmemb, size_t size) __asm__("__libc_calloc");
void *glibc_realloc(void *ptr, size_t size) __asm__("__libc_realloc");

static void *counted(void *memory)
{
    if (allocations)
        atomic_fetch_add(allocations, 1);
    return memory;
}

void *malloc(size_t size)
{
    return counted(glibc_malloc(size));
}

void *calloc(size_t nmemb, size_t size)
{
    return counted(glibc_calloc(nmemb, size));
}

void *realloc(void *ptr, size_t size)
{
    return counted(glibc_realloc(ptr, size));
}
#endif
