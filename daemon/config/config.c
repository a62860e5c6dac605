#include "daemon/config/config.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/calendar.h"
#include "base/config_file.h"
#include "base/text.h"
#include "daemon/source_api/filter.h"

/* Sections of the same file that are the other programs'. */
static const char *const foreign_sections[] = {"archive", "mail", "prometheus",
                                               "serve",   "ship", "store"};

static int parse_size(const char *text, uint64_t *size, struct js_error *error)
{
    return text_to_size(text, size)
               ? 0
               : error_set(error, EINVAL, "'%s' is not a size such as 4096, 64M or 1.5G", text);
}

static int set_spool(void *context, const char *value, struct js_error *error)
{
    struct config *config = context;
    if (!*value)
        return error_set(error, EINVAL, "it needs a folder");
    return config_set_text(&config->memory, &config->spool, value, error);
}

static int set_root(void *context, const char *value, struct js_error *error)
{
    struct config *config = context;
    size_t length = strlen(value);
    while (length && value[length - 1] == '/')
        length--;
    config->root = arena_strndup(&config->memory, value, length);
    return config->root ? 0 : error_no_memory(error);
}

static int set_hostname(void *context, const char *value, struct js_error *error)
{
    struct config *config = context;
    char safe[REC_MAX_NAME + 1];
    if (!*value || *value == '.' || strpbrk(value, "/ ") ||
        !text_equal(value, text_printable(safe, sizeof safe, value)))
        return error_set(error, EINVAL, "'%s' is not a host name", value);
    config->states_hostname = true;
    return config_set_text(&config->memory, &config->hostname, value, error);
}

static int set_cluster(void *context, const char *value, struct js_error *error)
{
    struct config *config = context;
    char safe[REC_MAX_NAME + 1];
    if (strpbrk(value, "/, ") || !text_equal(value, text_printable(safe, sizeof safe, value)))
        return error_set(error, EINVAL, "'%s' is not one cluster's name", value);
    return config_set_text(&config->memory, &config->cluster, value, error);
}

static int set_interval(void *context, const char *value, struct js_error *error)
{
    struct config *config = context;
    double seconds;
    if (!calendar_parse_seconds(value, &seconds) || !(seconds >= 0.001 && seconds <= 86400))
        return error_set(error, EINVAL, "'%s' is not a duration from 0.001 seconds to 1d", value);
    config->interval = (int64_t)(seconds * 1e6 + 0.5) * 1000;
    return 0;
}

static int unknown_source(const char *name, struct js_error *error)
{
    struct suggestions near = {.wanted = name};
    char hint[256];
    for (size_t i = 0; i < N_SOURCES; i++)
        suggestions_offer(&near, source_classes[i]->name);
    return error_set(error, EINVAL, "there is no source '%s'%s", name,
                     suggestions_format(&near, hint, sizeof hint));
}

/* "cpu,mem" is those alone; "all,-nfs" and "-nfs" are all but one. */
static int set_sources(void *context, const char *value, struct js_error *error)
{
    struct config *config = context;
    static const char separators[] = ", \t";
    value += strspn(value, separators);
    if (!*value)
        return error_set(error, EINVAL, "it needs names of sources, or 'all'");
    for (size_t i = 0; i < N_SOURCES; i++)
        config->sources[i].enabled = *value == '-';
    while (*value) {
        bool enabled = *value != '-', found = false;
        value += !enabled;
        char name[64];
        size_t length = strcspn(value, separators);
        snprintf(name, sizeof name, "%.*s", (int)length, value);
        value += length + strspn(value + length, separators);
        for (size_t i = 0; i < N_SOURCES; i++) {
            if (text_equal(name, "all") || text_equal(name, source_classes[i]->name)) {
                config->sources[i].enabled = enabled;
                found = true;
            }
        }
        if (!found)
            return unknown_source(name, error);
    }
    return 0;
}

static int set_exclusive(void *context, const char *value, struct js_error *error)
{
    struct config *config = context;
    config->exclusive = strcasecmp(value, "yes") == 0 || strcasecmp(value, "true") == 0;
    if (config->exclusive || strcasecmp(value, "no") == 0 || strcasecmp(value, "false") == 0)
        return 0;
    return error_set(error, EINVAL, "'%s' is neither yes nor no", value);
}

static int set_rotate_size(void *context, const char *value, struct js_error *error)
{
    struct config *config = context;
    int result = parse_size(value, &config->limits.rotate_size, error);
    if (!result && config->limits.rotate_size < 4096)
        return error_set(error, EINVAL, "'%s' is under the least size, 4K", value);
    return result;
}

static int set_max_size(void *context, const char *value, struct js_error *error)
{
    struct config *config = context;
    int result = parse_size(value, &config->limits.max_size, error);
    if (!result && config->limits.max_size && config->limits.max_size < 16384)
        return error_set(error, EINVAL, "'%s' is under the least size, 16K; 0 means no cap", value);
    return result;
}

static int set_min_free(void *context, const char *value, struct js_error *error)
{
    struct config *config = context;
    uint64_t size = 0;
    int result = parse_size(value, &size, error);
    config->limits.min_free = (int64_t)size;
    return result;
}

static int set_when_full(void *context, const char *value, struct js_error *error)
{
    struct config *config = context;
    static const char *const names[] = {
        [WHEN_FULL_AUTO] = "auto", [WHEN_FULL_STOP] = "stop", [WHEN_FULL_DELETE] = "delete"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcasecmp(value, names[i]) == 0) {
            config->limits.when_full = (enum when_full)i;
            return 0;
        }
    }
    return error_set(error, EINVAL, "'%s' is none of auto, stop and delete", value);
}

static int set_mode(void *context, const char *value, struct js_error *error)
{
    struct config *config = context;
    char *end;
    unsigned long mode = strtoul(value, &end, 8);
    if (*end || (mode & ~044UL) != 0600)
        return error_set(error, EINVAL, "'%s' is none of 0600, 0640 and 0644", value);
    config->limits.mode = (mode_t)mode;
    return 0;
}

static const struct config_key daemon_keys[] = {
    {"spool", set_spool},
    {"interval", set_interval},
    {"sources", set_sources},
    {"root", set_root},
    {"hostname", set_hostname},
    {"cluster", set_cluster},
    {"exclusive", set_exclusive},
    {"rotate_size", set_rotate_size},
    {"max_size", set_max_size},
    {"when_full", set_when_full},
    {"min_free", set_min_free},
    {"mode", set_mode},
    {0},
};

static int set_pattern(struct config *config, const char **field, const char *value,
                       struct js_error *error)
{
    struct device_filter trial;
    int result = device_filter_init(&trial, value, NULL, error);
    device_filter_free(&trial);
    return result < 0 ? result : config_set_text(&config->memory, field, value, error);
}

static int set_source_key(struct config *config, size_t index, const struct ini_entry *entry,
                          struct js_error *error)
{
    const struct source_class *class = source_classes[index];
    struct source_config *own = &config->sources[index];
    if (text_equal(entry->name, "include"))
        return set_pattern(config, &own->include, entry->value, error);
    if (text_equal(entry->name, "exclude"))
        return set_pattern(config, &own->exclude, entry->value, error);
    if (!class->settings || !catalog_matches(class->settings, entry->name))
        return error_set(error, EINVAL, "[%s] has no such key; it takes: include exclude %s",
                         class->name, class->settings ? class->settings : "");
    int result = class->check_setting ? class->check_setting(entry->name, entry->value, error) : 0;
    if (result < 0)
        return result;
    struct rec_fact setting = {arena_strdup(&config->memory, entry->name),
                               arena_strdup(&config->memory, entry->value)};
    return setting.name && setting.value && ARRAY_PUSH(own->settings, setting)
               ? 0
               : error_no_memory(error);
}

static int take_entry(void *context, const struct ini_entry *entry, struct js_error *error)
{
    if (!*entry->section)
        return error_set(error, EINVAL, "it needs a section, such as [daemon], above it");
    if (text_equal(entry->section, "daemon"))
        return config_set_key("daemon", daemon_keys, context, entry->name, entry->value, error);
    if (text_equal(entry->section, "ship") && text_equal(entry->name, "to"))
        ((struct config *)context)->limits.is_shipped = *entry->value;

    struct suggestions near = {.wanted = entry->section};
    char hint[256];
    suggestions_offer(&near, "daemon");
    for (size_t i = 0; i < COUNT_OF(foreign_sections); i++) {
        if (text_equal(entry->section, foreign_sections[i]))
            return 0;
        suggestions_offer(&near, foreign_sections[i]);
    }
    for (size_t i = 0; i < N_SOURCES; i++) {
        if (text_equal(entry->section, source_classes[i]->name))
            return set_source_key(context, i, entry, error);
        suggestions_offer(&near, source_classes[i]->name);
    }
    return error_set(error, EINVAL, "there is no section [%s]%s", entry->section,
                     suggestions_format(&near, hint, sizeof hint));
}

static void set_defaults(struct config *config)
{
    *config = (struct config){
        .spool = JS_SPOOL_DIR,
        .root = "",
        .cluster = "",
        .interval = 30 * NS_PER_SECOND,
        .limits = {.rotate_size = 64 << 20,
                   .max_size = USUAL_MAX_SIZE,
                   .min_free = -1,
                   .mode = 0640},
    };
    for (size_t i = 0; i < N_SOURCES; i++)
        config->sources[i].enabled = true;
}

static int read_file(struct config *config, const char *given, ini_entry_fn *take,
                     struct js_error *error)
{
    const char *path = arena_strdup(&config->memory, config_file_path(given));
    if (!path || !(config->dir = config_file_folder(given, &config->memory)))
        return error_no_memory(error);
    int result = config_file_read(given, take, config, error);
    config->file = result ? path : NULL;
    return result < 0 ? result : 0;
}

static int apply_options(struct config *config, const struct config_options *options,
                         struct js_error *error)
{
    for (size_t i = 0; i < options->overrides.count; i++) {
        struct rec_fact option = options->overrides.items[i];
        int result =
            config_set_key("daemon", daemon_keys, config, option.name, option.value, error);
        config->hostname_is_option |= text_equal(option.name, "hostname");
        if (result < 0)
            return error_set(error, -result, "--%s: %s", option.name, error->message);
    }
    return 0;
}

int config_check_options(const struct config_options *options, struct js_error *error)
{
    struct config trial;
    set_defaults(&trial);
    int result = apply_options(&trial, options, error);
    config_free(&trial);
    return result;
}

static int complete(struct config *config, const struct config_options *options,
                    struct js_error *error)
{
    int result = apply_options(config, options, error);
    if (result < 0 || config->hostname)
        return result;

    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    result = set_hostname(config, name, error);
    config->states_hostname = false;
    return result;
}

int config_load(struct config *config, const struct config_options *options, struct js_error *error)
{
    set_defaults(config);
    int result = read_file(config, options->file, take_entry, error);
    return result < 0 ? result : complete(config, options, error);
}

static int take_sound_entry(void *context, const struct ini_entry *entry, struct js_error *error)
{
    take_entry(context, entry, error);
    return 0;
}

int config_locate(struct config *config, const struct config_options *options,
                  struct js_error *error)
{
    set_defaults(config);
    read_file(config, options->file, take_sound_entry, error);
    return complete(config, options, error);
}

void config_free(struct config *config)
{
    for (size_t i = 0; i < N_SOURCES; i++)
        free(config->sources[i].settings.items);
    arena_free(&config->memory);
    *config = (struct config){0};
}
