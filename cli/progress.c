#include "cli/progress.h"

#include <stdarg.h>
#include <unistd.h>

#include "render/format/spell.h"

struct progress progress_start(void)
{
    return (struct progress){.wanted = isatty(STDERR_FILENO), .last = time(NULL) + 1};
}

void progress_erase(struct progress *progress)
{
    if (progress->shown)
        fputs("\r\033[K", stderr);
    progress->shown = false;
}

void progress_show(struct progress *progress, const char *format, ...)
{
    if (!progress->wanted || time(NULL) <= progress->last)
        return;
    char line[80];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    progress_erase(progress);
    print_safely(stderr, line);
    progress->last = time(NULL);
    progress->shown = true;
}
