/* The least that a sampler can cost: once a second, it reads the files that the sources
 * cpu,mem,numa,vm,block,net,ps read, already open, and does nothing with them.
 *   read-files NANOSECONDS_PAST_THE_SECOND */
#include <fcntl.h>
#include <glob.h>
#include <stdbool.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/array.h"

static const struct {
    const char *pattern;
    bool paged; /* only a read of nothing shows that it has ended */
} files[] = {
    {"/proc/stat", false},
    {"/sys/devices/system/node/node*/meminfo", false},
    {"/sys/devices/system/node/node*/numastat", false},
    {"/proc/vmstat", true},
    {"/proc/diskstats", true},
    {"/proc/net/dev", true},
    {"/proc/loadavg", false},
};

int main(int argc, char **argv)
{
    static char text[1 << 20];
    static struct {
        int fd;
        bool paged;
    } open_files[1024];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        glob_t found = {0};
        glob(files[i].pattern, 0, NULL, &found);
        for (size_t j = 0; j < found.gl_pathc && count < COUNT_OF(open_files); j++) {
            open_files[count].fd = open(found.gl_pathv[j], O_RDONLY);
            open_files[count++].paged = files[i].paged;
        }
        globfree(&found);
    }
    struct timespec next = {time(NULL), argc > 1 ? strtol(argv[1], NULL, 10) : 0};
    for (;;) {
        next.tv_sec++;
        clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &next, NULL);
        for (size_t i = 0; i < count; i++) {
            ssize_t got, at = 0;
            while ((got = pread(open_files[i].fd, text, sizeof text, at)) > 0 &&
                   open_files[i].paged)
                at += got;
        }
    }
}
