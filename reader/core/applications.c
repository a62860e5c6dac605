#include "reader/core/applications.h"

#include <fnmatch.h>
#include <stdlib.h>

#include "base/names.h"
#include "base/text.h"
#include "reader/core/stamp.h"
#include "record/schema_files.h"

#define SEPARATORS " \t,"

enum {
    KERNEL_NAME_LENGTH = 15 /* to which it cuts a program's name */
};

static int take_entry(void *context, const struct ini_entry *entry, struct js_error *error)
{
    struct applications *all = context;
    const char *application = schema_section_name(entry, "application");
    if (!application && !text_equal(entry->section, "launchers"))
        return error_set(error, EINVAL, "it must be under [application NAME] or [launchers]");
    if (!text_equal(entry->name, "programs"))
        return error_set(error, EINVAL, "the only key here is 'programs'");
    if (strchr(entry->value, '/'))
        return error_set(error, EINVAL, "give a program's name without its folder");
    if (strstr(entry->value, "\u00a0"))
        return error_set(error, EINVAL, "it has a no-break space; separate names with plain ones");
    if (!application)
        all->launchers_hash = hash_mix(all->launchers_hash + 1, names_hash(entry->value));
    char *rest = arena_strdup(&all->memory, entry->value);
    if (!rest || (application && !(application = arena_strdup(&all->memory, application))))
        return error_no_memory(error);
    for (char *pattern; (pattern = strtok_r(rest, SEPARATORS, &rest));)
        if (!ARRAY_PUSH(all->patterns, (struct program_pattern){pattern, application}))
            return error_no_memory(error);
    return 0;
}

int applications_load(struct applications *applications, const char *config_dir,
                      struct js_error *error)
{
    return schema_files_read("programs", config_dir, take_entry, applications, error);
}

void applications_free(struct applications *applications)
{
    free(applications->patterns.items);
    arena_free(&applications->memory);
}

static const struct program_pattern *find_pattern(const struct applications *all,
                                                  const char *program)
{
    bool may_be_cut = strlen(program) == KERNEL_NAME_LENGTH;
    for (size_t i = all->patterns.count; i-- > 0;) {
        const char *pattern = all->patterns.items[i].pattern;
        if ((*pattern == *program || *pattern == '*' || *pattern == '?' || *pattern == '[') &&
            (fnmatch(pattern, program, 0) == 0 || (may_be_cut && text_starts(pattern, program))))
            return &all->patterns.items[i];
    }
    return NULL;
}

bool program_is_launcher(const struct applications *applications, const char *program)
{
    const struct program_pattern *found = find_pattern(applications, program);
    return found && !found->application;
}

const char *program_application(const struct applications *applications, const char *program)
{
    const struct program_pattern *found = program ? find_pattern(applications, program) : NULL;
    return found && found->application ? found->application : program;
}
