/* The archive that the environment and the config file name. */
#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/config_file.h"
#include "base/text.h"
#include "reader/api/service.h"
#include "reader/core/archive.h"
#include "store/store.h"

/* What [archive] says, and then the options for js_archive_open. */
struct settings {
    const char *path;
    const char *socket; /* of the service, which may stand in for that path; or NULL */
    ARRAY(const char *) options;
    struct arena memory;
};

static bool add_option(struct settings *settings, const char *name, const char *value)
{
    return !value || (ARRAY_PUSH(settings->options, name) && ARRAY_PUSH(settings->options, value));
}

/* The other sections are read where they are needed. */
static int take_setting(void *context, const struct ini_entry *entry, struct js_error *error)
{
    static const char *const keys[] = {"accounting",      "accounting_columns", "accounting_dates",
                                       "accounting_zone", "sacct_timeout",      "index"};
    struct settings *settings = context;
    if (text_equal(entry->section, "serve") && text_equal(entry->name, "socket") && *entry->value)
        return config_set_text(&settings->memory, &settings->socket, entry->value, error);
    if (!text_equal(entry->section, "archive"))
        return 0;
    const char *value = arena_strdup(&settings->memory, entry->value);
    if (!value)
        return error_no_memory(error);
    if (text_equal(entry->name, "path")) {
        settings->path = *value ? value : NULL;
        return 0;
    }
    if (text_equal(entry->name, "keep")) /* it is for jobstats upkeep */
        return 0;
    if (text_equal(entry->name, "cluster"))
        return add_option(settings, "default_cluster", value) ? 0 : error_no_memory(error);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (text_equal(entry->name, keys[i]))
            return !*value || add_option(settings, keys[i], value) ? 0 : error_no_memory(error);
    return error_set(error, EINVAL,
                     "unknown key; [archive] has path, accounting, accounting_columns, "
                     "accounting_dates, accounting_zone, sacct_timeout, cluster, index and keep");
}

static const char *find_option(const char *const *options, const char *name)
{
    const char *value = NULL;
    for (; options && options[0] && options[1]; options += 2)
        value = text_equal(options[0], name) ? options[1] : value;
    return value;
}

static bool is_same_place(const char *a, const char *b)
{
    char one_url[PATH_MAX], other_url[PATH_MAX];
    struct stat one, other;
    if (text_equal(a, b))
        return true;
    if (store_is_url(a))
        return text_equal(store_printable(one_url, sizeof one_url, a),
                          store_printable(other_url, sizeof other_url, b));
    return stat(a, &one) == 0 && stat(b, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

static int read_config(struct settings *settings, const char *config, const char *path,
                       struct js_error *error)
{
    int result = config_file_read(config, take_setting, settings, error);
    bool can_do_without = text_equal(config, CONFIG_DEFAULT_PATH) ? result == -ENOENT || path
                                                                  : result == -ENOENT && path;
    /* The configured accounting and index are of the configured archive, and of no other. */
    if (result < 0 || (path && settings->path && !is_same_place(path, settings->path)))
        settings->options.count = 0;
    if (path && !(settings->path && is_same_place(path, settings->path)))
        settings->socket = NULL;
    settings->path = path ? path : settings->path;
    return can_do_without || result > 0 ? 0 : result;
}

static bool add_given_options(struct settings *settings, const char *config,
                              const char *const *options)
{
    const char *folder = config_file_folder(config, &settings->memory);
    bool good = folder && add_option(settings, "config_dir", folder) &&
                add_option(settings, "index", config_variable("JOBSTATS_INDEX"));
    for (; good && options && *options; options++)
        good = ARRAY_PUSH(settings->options, *options);
    return good && ARRAY_PUSH(settings->options, NULL);
}

/* Whether the caller is kept from it, or from the first thing in it, and so on down to a file. */
static bool is_closed(const char *path, int depth)
{
    char inner[PATH_MAX] = "";
    if (access(path, R_OK) < 0)
        return errno == EACCES;
    DIR *folder = depth ? opendir(path) : NULL;
    for (const struct dirent *entry; folder && !*inner && (entry = readdir(folder));)
        if (*entry->d_name != '.' && !text_equal(entry->d_name, "lost+found"))
            snprintf(inner, sizeof inner, "%s/%s", path, entry->d_name);
    if (folder)
        closedir(folder);
    return *inner && is_closed(inner, depth - 1);
}

static bool has_service(const struct settings *settings, const char *const *options)
{
    const char *wanted = find_option(options, "service");
    struct stat status;
    return settings->socket && !find_option(options, "accounting") &&
           !(wanted && text_equal(wanted, "none")) && stat(settings->socket, &status) == 0 &&
           S_ISSOCK(status.st_mode);
}

static int open_with(struct settings *settings, const char *config, const char *const *options,
                     struct js_archive **archive, struct js_error *error)
{
    if (settings->path && text_starts(settings->path, SERVICE_PREFIX))
        settings->options.count = 0; /* the service has its own accounting */
    return add_given_options(settings, config, options)
               ? js_archive_open(settings->path, settings->options.items, archive, error)
               : error_no_memory(error);
}

int js_archive_open_configured(const char *path, const char *const *options,
                               struct js_archive **archive, struct js_error *error)
{
    struct settings settings = {.socket = JS_SERVE_SOCKET};
    const char *config = config_file_path(find_option(options, "config"));
    int result =
        read_config(&settings, config, path ? path : config_variable("JOBSTATS_ARCHIVE"), error);
    if (!result && !settings.path && !settings.options.count && !find_option(options, "accounting"))
        result = error_set(error, EDESTADDRREQ,
                           "no archive: give a path, set JOBSTATS_ARCHIVE, or set path under "
                           "[archive] in %s",
                           config);
    bool may_ask = has_service(&settings, options),
         is_url = settings.path && store_is_url(settings.path);
    bool asks = may_ask && (result == -EACCES || result == -EDESTADDRREQ ||
                            (!result && settings.path && !is_url && is_closed(settings.path, 3)));
    if (!result && !asks) {
        result = open_with(&settings, config, options, archive, error);
        asks = may_ask && is_url && result < 0; /* as for want of the server's secrets */
    }
    if (asks)
        result =
            (settings.path = arena_printf(&settings.memory, SERVICE_PREFIX "%s", settings.socket))
                ? open_with(&settings, config, options, archive, error)
                : error_no_memory(error);
    free(settings.options.items);
    arena_free(&settings.memory);
    return result;
}
