#include "cli/list_options.h"

#include <errno.h>
#include <pwd.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/error.h"
#include "base/text.h"

struct pairs {
    ARRAY(const char *) words;
};

static bool add_pair(struct pairs *pairs, const char *name, const char *value)
{
    return ARRAY_PUSH(pairs->words, name) && ARRAY_PUSH(pairs->words, value);
}

static bool is_overridden(const char *const *overrides, const char *name)
{
    for (; overrides && *overrides; overrides += 2)
        if (text_equal(*overrides, name))
            return true;
    return false;
}

/* A user who has no name goes by number, as in sacct. */
static const char *own_name(void)
{
    static char name[256];
    const struct passwd *entry = getpwuid(geteuid());
    if (entry)
        snprintf(name, sizeof name, "%s", entry->pw_name);
    else
        snprintf(name, sizeof name, "%u", (unsigned)geteuid());
    return name;
}

static bool make_filter(const struct invocation *invocation, const char *const *overrides,
                        struct pairs *pairs)
{
    static const struct option_spec options[] = {LIST_FILTER_OPTIONS, LIST_ORDER_OPTIONS};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        const char *name = options[i].name, *value;
        for (size_t n = 0; (value = cli_option_at(invocation, name, n)); n++)
            if (!is_overridden(overrides, name) &&
                !(text_equal(name, "me")
                      ? add_pair(pairs, "user", own_name())
                      : add_pair(pairs, name, options[i].argument ? value : "yes")))
                return false;
    }
    for (; overrides && *overrides; overrides += 2)
        if (overrides[1] && !add_pair(pairs, overrides[0], overrides[1]))
            return false;
    return add_pair(pairs, NULL, NULL);
}

static int report(const struct invocation *invocation, int result, const struct js_error *error)
{
    return !result             ? 0
           : result == -EINVAL ? cli_fail_usage(invocation, "%s", error->message)
                               : cli_fail("%s", error->message);
}

int cli_list_runs(const struct invocation *invocation, struct js_archive *archive,
                  const char *const *overrides, struct js_list **list)
{
    struct pairs pairs = {0};
    struct js_error error;
    int result = make_filter(invocation, overrides, &pairs)
                     ? js_archive_list(archive, pairs.words.items, list, &error)
                     : error_no_memory(&error);
    free(pairs.words.items);
    for (size_t i = 0; !result && js_list_problem(*list, i); i++)
        cli_warn_problem(js_list_problem(*list, i));
    return report(invocation, result, &error);
}

int cli_add_up_runs(const struct invocation *invocation, struct js_archive *archive,
                    const char *const *overrides, const char *by, struct js_usage **usage)
{
    struct pairs pairs = {0};
    struct js_error error;
    int result = make_filter(invocation, overrides, &pairs)
                     ? js_archive_usage(archive, pairs.words.items, by, usage, &error)
                     : error_no_memory(&error);
    free(pairs.words.items);
    for (size_t i = 0; !result && js_usage_problem(*usage, i); i++)
        cli_warn_problem(js_usage_problem(*usage, i));
    return report(invocation, result, &error);
}

int cli_usage_status(const struct js_usage *usage)
{
    return js_usage_total(usage)->n_failed ? EXIT_FAILURE : 0;
}
