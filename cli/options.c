#include "cli/options.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/calendar.h"
#include "base/config_file.h"
#include "base/quantity.h"
#include "base/text.h"

enum {
    FIRST_CODE = 256
};

struct given_option {
    const struct option_spec *spec;
    const char *value;
};

const struct option_spec shared_options[] = {
    {"archive", 'a', "PATH|URL",
     "where the records are (default: $JOBSTATS_ARCHIVE, else the config's)"},
    {"accounting", 0, "PATH", "add accounting: a file, a folder, or the word sacct; repeatable"},
    {"accounting-columns", 0, "A,B", "the accounting's columns, if it has no header"},
    {"accounting-dates", 0, "dmy|mdy", "the order of its dates, if they leave it open"},
    {"accounting-zone", 0, "ZONE",
     "the time zone of its times (default: the config's, else yours)"},
    {"cluster", 'M', "NAME", "see only this cluster's jobs"},
    {"index", 0, "FILE|none", "the index (default: $JOBSTATS_INDEX, else the config's)"},
    {"threads", 0, "N", "how many threads to use (default: up to one for each CPU)"},
    {"config", 0, "FILE",
     "the config file (default: $JOBSTATS_CONFIG, else " CONFIG_DEFAULT_PATH ")"},
    {"format", 0, "text|csv|json", "how to print (default: text)"},
    {"help", 'h', NULL, "print this help"},
    {0},
};

static bool has_option(const struct option_spec *specs, const char *name)
{
    for (; specs && specs->name; specs++)
        if (text_equal(specs->name, name))
            return true;
    return false;
}

struct option_table options_of(const struct command *command)
{
    struct option_table table = {0};
    for (const struct option_spec *spec = command->options; spec && spec->name; spec++)
        table.specs[table.count++] = spec;
    for (const struct option_spec *spec = shared_options; spec->name; spec++)
        if (!has_option(command->options, spec->name))
            table.specs[table.count++] = spec;
    return table;
}

bool options_take_next_word(const char *word)
{
    for (const struct option_spec *spec = shared_options; spec->name; spec++)
        if (spec->argument &&
            ((text_starts(word, "--") && text_equal(word + 2, spec->name)) ||
             (spec->letter && word[0] == '-' && word[1] == spec->letter && !word[2])))
            return true;
    return false;
}

static const struct option_spec *spec_of(const struct option_table *table, int code)
{
    for (size_t i = 0; i < table->count && code; i++)
        if (code == table->specs[i]->letter || code == FIRST_CODE + (int)i)
            return table->specs[i];
    return NULL;
}

static int refuse_option(const struct invocation *invocation, const struct option_table *table,
                         int code, const char *word)
{
    const struct option_spec *spec = spec_of(table, optopt);
    if (spec)
        return cli_fail_usage(
            invocation, code == ':' ? "--%s needs a value" : "--%s takes no value", spec->name);
    if (optopt)
        return cli_fail_usage(invocation, "unknown option -%c", optopt);
    char nearest[256];
    struct suggestions suggestions = {.wanted = word + strspn(word, "-")};
    for (size_t i = 0; i < table->count; i++)
        suggestions_offer(&suggestions, table->specs[i]->name);
    return cli_fail_usage(invocation, "unknown option %s%s", word,
                          suggestions_format(&suggestions, nearest, sizeof nearest));
}

static int read_options(struct invocation *invocation, int argc, char **argv)
{
    struct option_table table = options_of(invocation->command);
    struct option longs[MOST_OPTIONS + 1] = {0};
    char letters[2 * MOST_OPTIONS + 3] = "";
    char *next = stpcpy(letters, invocation->command->options_come_first ? "+:" : ":");
    for (size_t i = 0; i < table.count; i++) {
        const struct option_spec *spec = table.specs[i];
        longs[i] = (struct option){spec->name, spec->argument ? required_argument : no_argument,
                                   NULL, FIRST_CODE + (int)i};
        if (spec->letter)
            next += sprintf(next, "%c%s", spec->letter, spec->argument ? ":" : "");
    }
    for (int code; (code = getopt_long(argc, argv, letters, longs, NULL)) != -1;) {
        const struct option_spec *spec = spec_of(&table, code);
        if (!spec)
            return refuse_option(invocation, &table, code, argv[optind - 1]);
        struct given_option *given =
            reallocarray(invocation->given, invocation->n_given + 1, sizeof *given);
        if (!given)
            return cli_fail("out of memory");
        invocation->given = given;
        given[invocation->n_given++] = (struct given_option){spec, spec->argument ? optarg : ""};
    }
    invocation->arguments = argv + optind;
    invocation->n_arguments = (size_t)(argc - optind);
    return 0;
}

/* Filters and accounting add up, so one may well expect these to. A URL may hold a password. */
static void warn_of_replaced(const struct invocation *invocation, const char *name)
{
    const char *value;
    for (size_t n = 0; (value = cli_option_at(invocation, name, n)); n++)
        if (!text_equal(value, cli_option(invocation, name))) {
            cli_warn("--%s is given more than once; only the last is read", name);
            return;
        }
}

int options_parse(struct invocation *invocation, int argc, char **argv)
{
    static const char *const formats[] = {"text", "csv", "json", NULL};
    const struct command *command = invocation->command;
    int status = read_options(invocation, argc, argv);
    if (status || cli_option(invocation, "help"))
        return status;
    warn_of_replaced(invocation, "archive");
    warn_of_replaced(invocation, "config");
    int format = has_option(command->options, "format") ? FORMAT_TEXT
                                                        : cli_choice(invocation, "format", formats);
    if (format < 0)
        return EXIT_USAGE;
    invocation->format = (enum format)format;
    if (invocation->n_arguments < command->fewest_arguments)
        return cli_fail_usage(invocation, "%s needs %s", command->name, command->arguments);
    if (invocation->n_arguments > command->most_arguments)
        return cli_fail_usage(invocation, "unexpected argument '%s'",
                              invocation->arguments[command->most_arguments]);
    return 0;
}

const char *cli_option_at(const struct invocation *invocation, const char *name, size_t n)
{
    for (size_t i = 0; i < invocation->n_given; i++)
        if (text_equal(invocation->given[i].spec->name, name) && !n--)
            return invocation->given[i].value;
    return NULL;
}

const char **cli_option_values(const struct invocation *invocation, const char *name)
{
    const char **values = calloc(invocation->n_given + 1, sizeof *values);
    for (size_t n = 0; values && n < invocation->n_given; n++)
        values[n] = cli_option_at(invocation, name, n);
    return values;
}

const char *cli_option(const struct invocation *invocation, const char *name)
{
    for (size_t i = invocation->n_given; i-- > 0;)
        if (text_equal(invocation->given[i].spec->name, name))
            return invocation->given[i].value;
    return NULL;
}

int cli_choice(const struct invocation *invocation, const char *name, const char *const *choices)
{
    const char *value = cli_option(invocation, name);
    char list[512] = "";
    for (int i = 0; choices[i]; i++) {
        if (!value || text_equal(value, choices[i]))
            return i;
        size_t used = strlen(list);
        snprintf(list + used, sizeof list - used, "%s%s",
                 !i               ? ""
                 : choices[i + 1] ? ", "
                                  : " or ",
                 choices[i]);
    }
    cli_fail_usage(invocation, "--%s must be %s, not '%s'", name, list, value);
    return -1;
}

int cli_number(const struct invocation *invocation, const char *name, unsigned least, unsigned most,
               unsigned *number)
{
    const char *text = cli_option(invocation, name);
    uint64_t value = *number;
    if (text && (!text_to_u64(text, &value) || value < least || value > most))
        return cli_fail_usage(invocation, "--%s must be a whole number from %u to %u, not '%s'",
                              name, least, most, text);
    *number = (unsigned)value;
    return 0;
}

int cli_duration(const struct invocation *invocation, const char *name, double least, double most,
                 double *seconds)
{
    const char *text = cli_option(invocation, name);
    if (!text || (calendar_parse_seconds(text, seconds) && *seconds >= least && *seconds <= most))
        return 0;
    return cli_fail_usage(invocation,
                          "--%s must be a duration from %g to %.0f seconds, such as 90 or 10m, "
                          "not '%s'",
                          name, least, most, text);
}

int cli_size(const struct invocation *invocation, const char *name, uint64_t least, uint64_t most,
             uint64_t *bytes)
{
    const char *text = cli_option(invocation, name);
    if (!text || (text_to_size(text, bytes) && *bytes >= least && *bytes <= most))
        return 0;
    return cli_fail_usage(invocation, "--%s must be a size from %s to %s, not '%s'", name,
                          spell_quantity((double)least, "B").text,
                          spell_quantity((double)most, "B").text, text);
}
