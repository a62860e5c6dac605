#include "cli/progress.h"

#include <stdbool.h>
#include <time.h>
#include <unistd.h>

#include "render/format/spell.h"

static bool is_wanted, is_shown;
static time_t last_shown;

void progress_start(void)
{
    is_wanted = isatty(STDERR_FILENO);
    last_shown = time(NULL) + 1;
}

void progress_erase(void)
{
    if (is_shown)
        fputs("\r\033[K", stderr);
    is_shown = false;
}

void progress_show(const char *line)
{
    if (!is_wanted || time(NULL) <= last_shown)
        return;
    progress_erase();
    print_safely(stderr, line);
    last_shown = time(NULL);
    is_shown = true;
}
