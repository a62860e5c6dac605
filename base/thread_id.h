/* glibc has gettid() only from 2.30. */
#ifndef BASE_THREAD_ID_H
#define BASE_THREAD_ID_H

#include <sys/syscall.h>
#include <unistd.h>

static inline pid_t thread_id(void)
{
    return (pid_t)syscall(SYS_gettid);
}

#endif
