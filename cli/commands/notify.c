#include "mail/notify.h"

#include <signal.h>
#include <stdlib.h>

#include "cli/cli.h"

static int notify(const struct invocation *invocation)
{
    struct notify_options options = {.config_file = cli_option(invocation, "config"),
                                     .out = cli_option(invocation, "send") ? NULL : stdout,
                                     .rehearse_to = cli_option(invocation, "rehearse"),
                                     .messages = &cli_messages};
    struct js_archive *archive;
    struct js_error error;
    int status = cli_open_for_viewers(invocation, &archive);
    if (status)
        return status;
    signal(SIGCHLD, SIG_DFL); /* if it is ignored, children cannot be waited for */
    int result = notify_run(archive, &options, &error);
    js_archive_unref(archive);
    if (result == -EALREADY) {
        cli_warn("%s, so this one does nothing", error.message);
        return 0;
    }
    return result > 0 ? EXIT_FAILURE : cli_status(result, &error);
}

const struct command notify_command = {
    .name = "notify",
    .arguments = "",
    .summary = "Mail users about their largest waste, and about idle or hung jobs",
    .example = "jobstats notify",
    .page = "mail.md",
    .options =
        (const struct option_spec[]){
            {"send", 0, NULL, "send the mails that are due, and do not just print them"},
            {"rehearse", 0, "ADDRESS", "address every mail to these staff, and record nothing"},
            {0},
        },
    .run = notify,
};
