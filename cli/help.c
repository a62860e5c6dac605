#include "cli/help.h"

#include <stdio.h>

#include "base/array.h"
#include "base/text.h"
#include "cli/list_options.h"
#include "cli/options.h"
#include "cli/program_names.h"

enum {
    WIDTH = 80,
    COMMAND_COLUMN = 13,
    OPTION_COLUMN = 27
};

enum group {
    OWN,
    FILTERS,
    READING,
    N_GROUPS,
    UNUSED = N_GROUPS
};

static const char *const headings[N_GROUPS] = {"Options", "Which jobs", "Where to read"};

static const char *const glossary[][2] = {
    {"TIME", "now, today, yesterday, 2h (ago), 2024-03-01 (at its start), '2024-03-01 14:00', or "
             "epoch seconds"},
    {"DURATION", "seconds, or such as 90s, 10m, 2h or 7d"},
    {"SIZE", "bytes, or such as 64K, 500M or 2G"},
};

/* Goes on from the column `at`, and ends the line. */
static void print_wrapped(const char *text, int at, int indent)
{
    for (bool first = true; *text; first = false) {
        int length = (int)strcspn(text, " ");
        if (!first && at + 1 + length > WIDTH)
            at = printf("\n%*s", indent, "") - 1;
        else if (!first)
            at += printf(" ");
        at += printf("%.*s", length, text);
        text += length + (text[length] == ' ');
    }
    putchar('\n');
}

static void print_entry(const char *term, const char *text, int column)
{
    int at = printf("  %s", term);
    if (at + 2 > column) {
        putchar('\n');
        at = 0;
    }
    printf("%*s", column - at, "");
    print_wrapped(text, column, column);
}

static void print_option(const struct option_spec *spec)
{
    char letter[8] = "    ", term[128];
    if (spec->letter)
        snprintf(letter, sizeof letter, "-%c, ", spec->letter);
    snprintf(term, sizeof term, "%s--%s%s%s", letter, spec->name, spec->argument ? " " : "",
             spec->argument ? spec->argument : "");
    print_entry(term, spec->help, OPTION_COLUMN);
}

static bool is_filter(const struct option_spec *spec)
{
    static const struct option_spec filters[] = {LIST_FILTER_OPTIONS};
    for (size_t i = 0; i < COUNT_OF(filters); i++)
        if (text_equal(spec->help, filters[i].help))
            return true;
    return false;
}

static bool is_shared(const struct option_spec *spec)
{
    for (const struct option_spec *shared = shared_options; shared->name; shared++)
        if (shared == spec)
            return true;
    return false;
}

static enum group group_of(const struct option_spec *spec, enum reads reads)
{
    if (!is_shared(spec))
        return is_filter(spec) ? FILTERS : OWN;
    if (text_equal(spec->name, "format") || text_equal(spec->name, "help"))
        return OWN;
    if (reads == READS_ARCHIVE)
        return READING;
    if (text_equal(spec->name, "config"))
        return reads == READS_NOTHING ? UNUSED : OWN;
    return text_equal(spec->name, "threads") && reads == READS_NAMED_FILES ? OWN : UNUSED;
}

static void print_group(const struct option_table *table, enum reads reads, enum group group)
{
    size_t n_printed = 0;
    for (size_t i = 0; i < table->count; i++) {
        if (group_of(table->specs[i], reads) != group)
            continue;
        if (!n_printed++)
            printf("\n%s:\n", headings[group]);
        print_option(table->specs[i]);
    }
}

static bool takes(const struct option_table *table, const char *argument)
{
    for (size_t i = 0; i < table->count; i++)
        if (table->specs[i]->argument && text_equal(table->specs[i]->argument, argument))
            return true;
    return false;
}

/* With no table, all of it. */
static void print_glossary(const struct option_table *table)
{
    size_t n_printed = 0;
    for (size_t i = 0; i < COUNT_OF(glossary); i++) {
        if (table && !takes(table, glossary[i][0]))
            continue;
        if (!n_printed++)
            puts("\nValues:");
        print_entry(glossary[i][0], glossary[i][1], COMMAND_COLUMN);
    }
}

/* Under the name that the command was installed as. */
static void print_example(const char *example)
{
    const char *name = strstr(example, "jobstats");
    printf("\nExample:\n  %.*s" JS_COMMAND_NAME "%s\n", (int)(name - example), example,
           name + strlen("jobstats"));
}

void help_print(const struct command *command)
{
    struct option_table table = options_of(command);
    char summary[256];
    printf("usage: " JS_COMMAND_NAME " %s [OPTION...]%s%s\n\n", command->name,
           *command->arguments ? " " : "", command->arguments);
    snprintf(summary, sizeof summary, "%s.", command->summary);
    print_wrapped(summary, 0, 0);
    for (enum group group = OWN; group < N_GROUPS; group++)
        print_group(&table, command->reads, group);
    print_glossary(&table);
    print_example(command->example);
    printf("\nManual:\n  %s\n", command->page);
}

void help_print_overview(const struct command *const *commands, size_t n_commands)
{
    puts("usage: " JS_COMMAND_NAME " [OPTION...] JOB...\n"
         "       " JS_COMMAND_NAME " COMMAND [OPTION...] [ARGUMENT...]\n\n"
         "Says what jobs did to the hardware, and whether that was a good use of it.\n"
         "With no command it is show. " JS_COMMAND_NAME " COMMAND --help says more.\n\n"
         "Commands:");
    for (size_t i = 0; i < n_commands; i++)
        print_entry(commands[i]->name, commands[i]->summary, COMMAND_COLUMN);
    struct option_table table = options_of(&(struct command){0});
    print_group(&table, READS_ARCHIVE, OWN);
    print_option(&(struct option_spec){"version", 0, NULL, "print the version"});
    print_group(&table, READS_ARCHIVE, READING);
    print_glossary(NULL);
    print_example("jobstats 1835740");
}
