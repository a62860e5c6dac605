#include <math.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "cli/list_options.h"
#include "cli/progress.h"

enum {
    LINES_AROUND_ROWS = 6,
    DEFAULT_PERIOD = 10
};

static size_t rows_that_fit(void)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0 || size.ws_row <= LINES_AROUND_ROWS)
        return SIZE_MAX;
    return size.ws_row - LINES_AROUND_ROWS;
}

static int show_once(const struct invocation *invocation, struct js_archive *archive, bool redraws)
{
    static const char *const overrides[] = {"running", "yes", "summaries", "recent", NULL};
    struct top_options options = {(int64_t)time(NULL) * 1000000000,
                                  redraws ? rows_that_fit() : SIZE_MAX, redraws};
    struct overview overview = cli_overview(invocation);
    struct js_list *list = NULL;
    struct js_error error;
    int status = cli_list_runs(invocation, archive, overrides, &list);
    progress_start();
    if (!status)
        status = cli_status(top_write(&overview, archive, list, &options, &error), &error);
    js_list_free(list);
    return overview.n_unread ? EXIT_FAILURE : status;
}

static int top(const struct invocation *invocation)
{
    bool every = cli_option(invocation, "every");
    double period = DEFAULT_PERIOD;
    if (cli_duration(invocation, "every", 0.1, 86400, &period))
        return EXIT_USAGE;
    bool on_screen = invocation->format == FORMAT_TEXT && isatty(STDOUT_FILENO);
    bool repeats = !cli_option(invocation, "once") && (on_screen || every);
    for (;;) {
        /* Opened anew each time, to see new accounting as well as new samples. */
        struct js_archive *archive = NULL;
        int status = cli_open_archive(invocation, &archive);
        if (status)
            return status;
        status = show_once(invocation, archive, repeats && on_screen);
        js_archive_unref(archive);
        if (!repeats || status == EXIT_USAGE || fflush(stdout) != 0)
            return status;
        nanosleep(&(struct timespec){(time_t)period, (long)(fmod(period, 1) * 1e9)}, NULL);
    }
}

static const struct option_spec options[] = {
    {"every", 0, "DURATION",
     "how often to refresh (default: 10 on a terminal, and never elsewhere)"},
    {"once", 0, NULL, "print once, and end"},
    LIST_FILTER_OPTIONS,
    {0},
};

const struct command top_command = {
    .name = "top",
    .arguments = "",
    .summary = "Watch the running jobs, the worst first",
    .example = "jobstats top --partition gpu",
    .page = "finding-jobs.md",
    .options = options,
    .run = top,
};
