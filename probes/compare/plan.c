#include "probes/compare/plan.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/calendar.h"
#include "base/inifile.h"
#include "base/text.h"
#include "probes/compare/growth.h"
#include "probes/compare/words.h"

enum {
    MOST_COMMANDS = 256,
    LONGEST_TEXT = 16384,
    LONGEST_WORD = 131072 /* the kernel's limit */
};

static const char SEPARATORS[] = ", \t";

const char *const collector_names[] = {"time", "counters", "memory", "profile"};

struct plan plan_start(void)
{
    return (struct plan){.warmups = 1, .repeats = 10};
}

void plan_free(struct plan *plan)
{
    names_free(&plan->commands);
    names_free(&plan->workloads);
    free(plan->builds.items);
    arena_free(&plan->text);
}

static int add_text(struct names *set, size_t most, const char *text, struct js_error *error)
{
    uint32_t unused;
    if (strlen(text) > LONGEST_TEXT)
        return error_set(error, E2BIG, "it is over %d bytes long", LONGEST_TEXT);
    for (size_t at = 0, length; text[at]; at += length)
        if (!(length = text_decode(text + at, &unused)))
            return error_set(error, EINVAL, "'%s' is not UTF-8 text", text);
    if (set->list.count == most && names_find(set, text) < 0)
        return error_set(error, E2BIG, "there are over %zu of them", most);
    return names_add(set, text) < 0 ? error_no_memory(error) : 0;
}

int plan_add_command(struct plan *plan, char *const *words, struct js_error *error)
{
    struct arena arena = {0};
    const char *text = words_join(words, &arena);
    int result =
        text ? add_text(&plan->commands, MOST_COMMANDS, text, error) : error_no_memory(error);
    arena_free(&arena);
    return result;
}

static int set_command(struct plan *plan, const char *value, struct js_error *error)
{
    struct arena arena = {0};
    char **words;
    int result = words_split(value, &arena, &words, error);
    if (!result)
        result = plan_add_command(plan, words, error);
    arena_free(&arena);
    return result;
}

static int set_build(struct plan *plan, const char *value, struct js_error *error)
{
    char **words;
    int result = words_split(value, &plan->text, &words, error);
    if (result < 0)
        return result;
    const char *copy = arena_strdup(&plan->text, value);
    return copy && ARRAY_PUSH(plan->builds, copy) ? 0 : error_no_memory(error);
}

static int set_workload(struct plan *plan, const char *value, struct js_error *error)
{
    return *value ? add_text(&plan->workloads, MOST_WORKLOADS, value, error)
                  : error_set(error, EINVAL, "the workload is empty");
}

static int set_listed_workload(struct plan *plan, const char *item, struct js_error *error)
{
    if (strlen(item) == 3 && *item == '0' && strspn(item, "0123456789") == 3)
        return error_set(error, EINVAL, "'%s' looks like a part of a number; write 1000, not 1,000",
                         item);
    if (strpbrk(item, "'\";[]"))
        return error_set(error, EINVAL,
                         "'%s': commas or spaces alone separate the list; give other text as a "
                         "single workload",
                         item);
    return set_workload(plan, item, error);
}

static int set_collector(struct plan *plan, const char *item, struct js_error *error)
{
    for (size_t i = 0; i < N_COLLECTORS; i++) {
        if (strcasecmp(item, collector_names[i]) == 0) {
            plan->collects[i] = true;
            return 0;
        }
    }
    return error_set(error, EINVAL, "'%s' is not time, counters, memory or profile", item);
}

typedef int setter_fn(struct plan *plan, const char *value, struct js_error *error);

static int set_each(struct plan *plan, const char *list, setter_fn *set, struct js_error *error)
{
    struct arena arena = {0};
    char *copy = arena_strdup(&arena, list), *rest;
    char *item = copy ? strtok_r(copy, SEPARATORS, &rest) : NULL;
    int result = item   ? 0
                 : copy ? error_set(error, EINVAL, "the list is empty")
                        : error_no_memory(error);
    for (; item && !result; item = strtok_r(NULL, SEPARATORS, &rest))
        result = set(plan, item, error);
    arena_free(&arena);
    return result;
}

static int set_workloads(struct plan *plan, const char *value, struct js_error *error)
{
    return set_each(plan, value, set_listed_workload, error);
}

static int set_collectors(struct plan *plan, const char *value, struct js_error *error)
{
    return set_each(plan, value, set_collector, error);
}

static int set_count(size_t *count, size_t least, const char *value, struct js_error *error)
{
    uint64_t number;
    if (!text_to_u64(value, &number) || number < least || number > MOST_REPEATS)
        return error_set(error, EINVAL, "expected a whole number from %zu to %d, not '%s'", least,
                         MOST_REPEATS, value);
    *count = number;
    return 0;
}

static int set_warmups(struct plan *plan, const char *value, struct js_error *error)
{
    return set_count(&plan->warmups, 0, value, error);
}

static int set_repeats(struct plan *plan, const char *value, struct js_error *error)
{
    return set_count(&plan->repeats, 1, value, error);
}

static int set_timeout(struct plan *plan, const char *value, struct js_error *error)
{
    double seconds;
    if (!calendar_parse_seconds(value, &seconds) || !(seconds >= 0 && seconds <= 1e8))
        return error_set(error, EINVAL, "expected a duration such as 0.5, 90s or 10m, not '%s'",
                         value);
    plan->timeout = seconds;
    return 0;
}

int plan_set(struct plan *plan, const char *name, const char *value, struct js_error *error)
{
    static const struct {
        const char *name;
        setter_fn *set;
    } settings[] = {{"command", set_command},     {"workload", set_workload},
                    {"workloads", set_workloads}, {"collectors", set_collectors},
                    {"warmups", set_warmups},     {"repeats", set_repeats},
                    {"timeout", set_timeout},     {"build", set_build}};
    char nearest[256];
    struct suggestions suggestions = {.wanted = name};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (text_alike(name, settings[i].name))
            return settings[i].set(plan, value, error);
        suggestions_offer(&suggestions, settings[i].name);
    }
    return error_set(error, EINVAL, "unknown key%s",
                     suggestions_format(&suggestions, nearest, sizeof nearest));
}

static int take_entry(void *plan, const struct ini_entry *entry, struct js_error *error)
{
    if (*entry->section && !text_alike(entry->section, "matrix"))
        return error_set(error, EINVAL, "the only section is [matrix], not [%s]", entry->section);
    return plan_set(plan, entry->name, entry->value, error);
}

int plan_parse(struct plan *plan, const char *file, const char *text, struct js_error *error)
{
    return inifile_parse(file, text, take_entry, plan, error);
}

int plan_read(struct plan *plan, const char *path, struct js_error *error)
{
    return inifile_read(path, take_entry, plan, error);
}

/* Whether words[at] is what a shell would parse: the word after sh -c, bash -ec and the like. */
static bool is_script(char *const *words, size_t at)
{
    static const char *const shells[] = {"sh", "bash", "dash", "ash", "ksh", "zsh", "csh", "tcsh"};
    if (!at || words[at - 1][0] != '-' || !strchr(words[at - 1], 'c'))
        return false;
    for (size_t i = 0; i + 1 < at; i++)
        for (size_t shell = 0; shell < COUNT_OF(shells); shell++)
            if (text_equal(basename(words[i]), shells[shell]))
                return true;
    return false;
}

/* Gives the length of the filled word, and writes it unless `out` is NULL. {{}} is a plain {}. */
static size_t fill_word(const char *word, const char *workload, char *out, size_t *n_filled)
{
    size_t length = 0;
    while (*word) {
        bool plain = text_starts(word, "{{}}"), filled = text_starts(word, "{}");
        const char *part = plain ? "{}" : filled ? workload : word;
        size_t size = plain || filled ? strlen(part) : 1;
        if (out)
            stpncpy(out + length, part, size);
        length += size;
        word += plain ? 4 : filled ? 2 : 1;
        *n_filled += filled;
    }
    return length;
}

int plan_words(const char *command, const char *workload, struct arena *arena, char ***words,
               struct js_error *error)
{
    int result = words_split(command, arena, words, error);
    if (result)
        return result;
    size_t at = 0, n_filled = 0;
    for (char **word = *words; *word; word++, at++) {
        size_t here = 0, length = fill_word(*word, workload ? workload : "", NULL, &here);
        if (here && !workload)
            return error_set(error, EINVAL, "it holds {}, but there is no workload");
        if (here && is_script(*words, at) && !words_is_plain(workload))
            return error_set(error, EINVAL,
                             "the shell would parse the workload '%s'; use \"$1\" in the script, "
                             "as in sh -c 'SCRIPT' sh {}",
                             workload);
        if (length > LONGEST_WORD)
            return error_set(error, E2BIG, "a word is over %d bytes long", LONGEST_WORD);
        char *filled = arena_alloc(arena, length + 1, 1);
        if (!filled)
            return error_no_memory(error);
        fill_word(*word, workload ? workload : "", filled, &n_filled);
        *word = filled;
    }
    if (workload && !n_filled && !((*words)[at] = arena_strdup(arena, workload)))
        return error_no_memory(error);
    return 0;
}
