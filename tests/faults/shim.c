/* For LD_PRELOAD: clocks that a test can set.
 *
 * SHIM_CLOCK moves the wall clock by so many seconds. SHIM_CLOCKS names a file of 64-bit numbers,
 * which may be changed while the program runs: the seconds to add to the wall clock, those to add
 * to the time since boot, and a time since boot at which that clock stands still, or 0. A fourth
 * number is a time in nanoseconds at which the wall clock stands still. Then no timer fires, and
 * the time since boot has the same fraction of a second.
 * SHIM_HOSTNAME is the host's name. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

static struct shifts {
    int64_t wall, boot, frozen, frozen_wall;
} fixed;
static const volatile struct shifts *shifts = &fixed;

__attribute__((constructor)) static void start(void)
{
    const char *shift = getenv("SHIM_CLOCK"), *path = getenv("SHIM_CLOCKS");
    fixed.wall = shift ? strtol(shift, NULL, 10) : 0;
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd >= 0)
        shifts = mmap(NULL, sizeof *shifts, PROT_READ, MAP_SHARED, fd, 0);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    if (clock_id == CLOCK_BOOTTIME && shifts->frozen)
        *tp = (struct timespec){shifts->frozen, shifts->frozen_wall % 1000000000};
    if (clock_id == CLOCK_REALTIME && shifts->frozen_wall)
        *tp = (struct timespec){shifts->frozen_wall / 1000000000, shifts->frozen_wall % 1000000000};
    tp->tv_sec += clock_id == CLOCK_REALTIME   ? shifts->wall
                  : clock_id == CLOCK_BOOTTIME ? shifts->boot
                                               : 0;
    return result;
}

int timerfd_settime(int fd, int flags, const struct itimerspec *utmr, struct itimerspec *otmr)
{
    if (shifts->frozen_wall)
        return 0;
    struct itimerspec real = *utmr;
    real.it_value.tv_sec -= flags & TFD_TIMER_ABSTIME ? shifts->wall : 0;
    return (int)syscall(SYS_timerfd_settime, fd, flags, &real, otmr);
}

int gethostname(char *name, size_t len)
{
    struct utsname real = {0};
    const char *chosen = getenv("SHIM_HOSTNAME");
    int result = uname(&real);
    snprintf(name, len, "%s", chosen ? chosen : real.nodename);
    return result;
}
