/* For LD_PRELOAD: an allocator that counts, and fails on request.
 *
 * SHIM_ALLOCATIONS names a file of eight bytes, in which calls are counted. With SHIM_FAIL=N, the
 * Nth call fails. With SHIM_NO_FSYNC, fsync does nothing. */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#define REAL(name) __asm__("__interceptor_" name)
#else
#define REAL(name) __asm__("__libc_" name)
#endif

/* These run before a sanitizer is ready. */
#define UNWATCHED __attribute__((no_sanitize("address", "undefined")))

static atomic_ullong *calls;
static unsigned long long failing_call;

__attribute__((constructor)) static void start(void)
{
    const char *path = getenv("SHIM_ALLOCATIONS"), *fail = getenv("SHIM_FAIL");
    failing_call = fail ? strtoull(fail, NULL, 10) : 0;
    int fd = path ? open(path, O_RDWR | O_CLOEXEC) : -1;
    if (fd >= 0)
        calls = mmap(NULL, sizeof *calls, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

/* A program is run once for each of its allocations, and would mostly wait for the disk. */
int fsync(int fd)
{
    return getenv("SHIM_NO_FSYNC") ? 0 : (int)syscall(SYS_fsync, fd);
}

#ifndef __SANITIZE_THREAD__
void *real_malloc(size_t size) REAL("malloc");
void *real_calloc(size_t nmemb, size_t size) REAL("calloc");
void *real_realloc(void *ptr, size_t size) REAL("realloc");

UNWATCHED static bool fails(void)
{
    if (!calls || atomic_fetch_add(calls, 1) + 1 != failing_call)
        return false;
    errno = ENOMEM;
    return true;
}

UNWATCHED void *malloc(size_t size)
{
    return fails() ? NULL : real_malloc(size);
}

UNWATCHED void *calloc(size_t nmemb, size_t size)
{
    return fails() ? NULL : real_calloc(nmemb, size);
}

UNWATCHED void *realloc(void *ptr, size_t size)
{
    return fails() ? NULL : real_realloc(ptr, size);
}
#endif
