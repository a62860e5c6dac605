/* One line of progress on standard error, if that is a terminal and the work takes a while. */
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

#include <stdbool.h>
#include <time.h>

struct progress {
    bool wanted, shown;
    time_t last;
};

struct progress progress_start(void);

/* Does nothing but once a second. */
void progress_show(struct progress *progress, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Call it before anything else is printed. */
void progress_erase(struct progress *progress);

#endif
