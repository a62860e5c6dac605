#include "base/config_file.h"

#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"

const char *config_variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

static const char *named_path(const char *given)
{
    return !given ? config_variable("JOBSTATS_CONFIG") : *given ? given : NULL;
}

const char *config_file_path(const char *given)
{
    const char *path = named_path(given);
    return path ? path : CONFIG_DEFAULT_PATH;
}

int config_file_read(const char *given, ini_entry_fn *take, void *context, struct js_error *error)
{
    const char *path = config_file_path(given);
    if (text_equal(path, "/dev/null") ||
        (!named_path(given) && access(path, F_OK) < 0 && errno == ENOENT))
        return 0;
    int result = inifile_read(path, take, context, error);
    return result < 0 ? result : 1;
}

const char *config_file_folder(const char *given, struct arena *memory)
{
    char *path = arena_strdup(memory, config_file_path(given));
    return !path ? NULL : text_equal(path, "/dev/null") ? JS_CONFIG_DIR : dirname(path);
}

int config_set_key(const char *section, const struct config_key *keys, void *context,
                   const char *name, const char *value, struct js_error *error)
{
    for (const struct config_key *key = keys; key->name; key++)
        if (text_equal(name, key->name))
            return key->set(context, value, error);
    struct suggestions near = {.wanted = name};
    char hint[256];
    for (const struct config_key *key = keys; key->name; key++)
        suggestions_offer(&near, key->name);
    return error_set(error, EINVAL, "[%s] has no such key%s", section,
                     suggestions_format(&near, hint, sizeof hint));
}

int config_set_text(struct arena *memory, const char **field, const char *value,
                    struct js_error *error)
{
    return (*field = arena_strdup(memory, value)) ? 0 : error_no_memory(error);
}
