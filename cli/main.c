#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/text.h"
#include "cli/help.h"
#include "cli/options.h"
#include "cli/program_names.h"

#define COMMAND(name) extern const struct command name##_command;
#include "cli/commands/commands.def"
#undef COMMAND

static const struct command *const commands[] = {
#define COMMAND(name) &name##_command,
#include "cli/commands/commands.def"
#undef COMMAND
};

static const struct command *command_named(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(commands); i++)
        if (text_equal(commands[i]->name, name))
            return commands[i];
    return NULL;
}

static int first_word(int argc, char **argv)
{
    int at = 1;
    while (at < argc && argv[at][0] == '-' && !text_equal(argv[at], "--"))
        at += options_take_next_word(argv[at]) ? 2 : 1;
    return at < argc ? at : argc;
}

static int invoke(const struct command *command, int argc, char **argv)
{
    struct invocation invocation = {.command = command};
    int status = options_parse(&invocation, argc, argv);
    if (!status && cli_option(&invocation, "help"))
        help_print(command);
    else if (!status)
        status = command->run(&invocation);
    free(invocation.given);
    return status;
}

static int dispatch(int argc, char **argv)
{
    if (argc == 1) {
        fprintf(stderr, "usage: %s JOB..., or %s COMMAND. See %s --help.\n", JS_COMMAND_NAME,
                JS_COMMAND_NAME, JS_COMMAND_NAME);
        return EXIT_USAGE;
    }
    if (text_equal(argv[1], "--version")) {
        printf("jobstats %s\n", js_version());
        return EXIT_SUCCESS;
    }
    if (text_equal(argv[1], "--help") || text_equal(argv[1], "-h") || text_equal(argv[1], "help")) {
        if (command_named(argv[2]))
            help_print(command_named(argv[2]));
        else
            help_print_overview(commands, COUNT_OF(commands));
        return EXIT_SUCCESS;
    }
    int word = first_word(argc, argv);
    const struct command *command = command_named(argv[word]);
    if (!command)
        return invoke(&show_command, argc, argv);
    memmove(argv + word, argv + word + 1, (size_t)(argc - word) * sizeof *argv);
    return invoke(command, argc - 1, argv);
}

int main(int argc, char **argv)
{
    /* Each host's arrays are freed just before the next one's are made. Giving them back to the
     * kernel in between would cost a page fault for every 512 values. */
    mallopt(M_MMAP_THRESHOLD, 32 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);

    int status = dispatch(argc, argv);
    /* stdio goes on after a write has failed. A stream of our own cannot take its place, since
     * puts in Enterprise Linux 8 would not use it. */
    if (fflush(stdout) != 0 || ferror(stdout))
        return cli_fail("cannot write the output: %m");
    return status;
}
