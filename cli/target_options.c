#include "cli/target_options.h"

#include <limits.h>

#include "base/calendar.h"
#include "base/text.h"

static int read_time(const struct invocation *invocation, const char *name, double least,
                     int64_t *nanoseconds)
{
    const char *text = cli_option(invocation, name);
    double seconds = -1;
    int64_t whole;
    if (!text)
        return 0;
    if (!text_to_double(text, &seconds))
        seconds = calendar_parse_duration(text, &whole) ? (double)whole : -1;
    if (!(seconds >= least && seconds <= 366 * 86400))
        return cli_fail_usage(invocation, "--%s must be a time such as 0.5, 60 or 10m, not '%s'",
                              name, text);
    *nanoseconds = (int64_t)(seconds * 1e9);
    return 0;
}

int target_options_read(const struct invocation *invocation, struct target_options *options)
{
    const char *pid = cli_option(invocation, "pid");
    uint64_t number = 0;
    *options = (struct target_options){
        .job = cli_option(invocation, "job"),
        .command = invocation->n_arguments ? invocation->arguments : NULL,
        .config = cli_config_file(invocation),
    };
    if (!!options->job + !!pid + !!options->command != 1)
        return cli_fail_usage(invocation, "give one of --job ID, --pid PID and -- COMMAND");
    if (options->job && !*options->job)
        return cli_fail_usage(invocation, "--job needs a job's id");
    if (pid && (!text_to_u64(pid, &number) || !number || number > INT_MAX))
        return cli_fail_usage(invocation, "--pid must be a process's id, not '%s'", pid);
    options->pid = (pid_t)number;
    int status = read_time(invocation, "after", 0, &options->after);
    return status ? status : read_time(invocation, "for", 0.001, &options->duration);
}
