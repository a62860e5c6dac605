#include "ship/config.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/calendar.h"
#include "base/inifile.h"
#include "base/text.h"
#include "store/store.h"

#define DEFAULT_FILE JS_CONFIG_DIR "/jobstats.conf"

static int keep_text(struct ship_config *config, const char **field, const char *value,
                     struct js_error *error)
{
    return (*field = arena_strdup(&config->memory, value)) ? 0 : error_no_memory(error);
}

static int set_spool(struct ship_config *config, const char *value, struct js_error *error)
{
    if (!*value)
        return error_set(error, EINVAL, "it needs a folder");
    return keep_text(config, &config->spool, value, error);
}

/* A slip must not make a folder on this node pass for the archive. It may hold a password, so it is
 * not repeated. */
static int set_to(struct ship_config *config, const char *value, struct js_error *error)
{
    if (!store_is_url(value) && value[strcspn(value, ":/")] == ':')
        return error_set(error, EINVAL, "it is not a folder, http(s)://HOST/PATH or s3://BUCKET");
    return keep_text(config, &config->to, value, error);
}

static int set_keep(struct ship_config *config, const char *value, struct js_error *error)
{
    uint64_t bare;
    if (strcasecmp(value, "forever") == 0)
        config->keep = KEEP_FOREVER;
    else if (text_to_u64(value, &bare) && bare)
        return error_set(error, EINVAL, "'%s' needs a unit, as in %sd or %sh", value, value, value);
    else if (!calendar_parse_duration(value, &config->keep))
        return error_set(error, EINVAL, "'%s' is not a time such as 0, 12h, 7d or forever", value);
    return 0;
}

static int set_period(struct ship_config *config, const char *value, struct js_error *error)
{
    if (!calendar_parse_duration(value, &config->period) || config->period < 1 ||
        config->period > 86400)
        return error_set(error, EINVAL, "'%s' is not a time from 1s to 1d", value);
    return 0;
}

static int set_spread(struct ship_config *config, const char *value, struct js_error *error)
{
    if (!calendar_parse_duration(value, &config->spread) || config->spread > 12 * 3600)
        return error_set(error, EINVAL, "'%s' is not a time from 0 to 12h", value);
    return 0;
}

static const struct {
    const char *name;
    int (*set)(struct ship_config *config, const char *value, struct js_error *error);
} ship_keys[] = {
    {"to", set_to},
    {"keep", set_keep},
    {"period", set_period},
    {"spread", set_spread},
};

static int set_ship_key(struct ship_config *config, const char *name, const char *value,
                        struct js_error *error)
{
    struct suggestions near = {.wanted = name};
    char hint[256];
    for (size_t i = 0; i < COUNT_OF(ship_keys); i++) {
        if (text_equal(name, ship_keys[i].name))
            return ship_keys[i].set(config, value, error);
        suggestions_offer(&near, ship_keys[i].name);
    }
    return error_set(error, EINVAL, "[ship] has no such key%s",
                     suggestions_format(&near, hint, sizeof hint));
}

static int set_prometheus_key(struct ship_config *config, const char *name, const char *value,
                              struct js_error *error)
{
    if (text_equal(name, "textfile") && *value && *value != '/')
        return error_set(error, EINVAL, "it needs a folder's whole path");
    if (text_equal(name, "textfile"))
        return keep_text(config, &config->textfile, value, error);
    if (!text_equal(name, "push"))
        return error_set(error, EINVAL, "[prometheus] has only textfile and push");
    if (*value && !text_starts(value, "http://") && !text_starts(value, "https://"))
        return error_set(error, EINVAL, "it needs a URL such as http://victoria:8428");
    return keep_text(config, &config->push, value, error);
}

/* The rest of the file is for the other programs to judge. */
static int take_entry(void *context, const struct ini_entry *entry, struct js_error *error)
{
    if (text_equal(entry->section, "ship") && text_equal(entry->name, "to") && *entry->value &&
        *entry->value != '/' && !store_is_url(entry->value))
        return error_set(error, EINVAL, "it is neither a URL nor a path that starts with /");
    if (text_equal(entry->section, "ship"))
        return set_ship_key(context, entry->name, entry->value, error);
    if (text_equal(entry->section, "prometheus"))
        return set_prometheus_key(context, entry->name, entry->value, error);
    if (text_equal(entry->section, "daemon") && text_equal(entry->name, "spool"))
        return set_spool(context, entry->value, error);
    return 0;
}

static int read_file(struct ship_config *config, struct js_error *error)
{
    const char *path = config->file ? config->file : getenv("JOBSTATS_CONFIG");
    if (!path || !*path) {
        path = DEFAULT_FILE;
        if (access(path, F_OK) < 0 && errno == ENOENT)
            return 0;
    }
    return inifile_read(path, take_entry, config, error);
}

static int apply_options(struct ship_config *config, const struct ship_options *options,
                         struct js_error *error)
{
    for (size_t i = 0; i < options->overrides.count; i++) {
        struct rec_fact option = options->overrides.items[i];
        int result = text_equal(option.name, "spool")
                         ? set_spool(config, option.value, error)
                         : set_ship_key(config, option.name, option.value, error);
        if (result < 0)
            return error_set(error, -result, "--%s: %s", option.name, error->message);
    }
    return 0;
}

int ship_config_check_options(const struct ship_options *options, struct js_error *error)
{
    struct ship_config trial = {0};
    int result = apply_options(&trial, options, error);
    ship_config_free(&trial);
    return result;
}

int ship_config_load(struct ship_config *config, const struct ship_options *options,
                     struct js_error *error)
{
    *config = (struct ship_config){.file = options->file,
                                   .spool = JS_SPOOL_DIR,
                                   .to = "",
                                   .textfile = "",
                                   .push = "",
                                   .keep = 7 * 86400,
                                   .period = 120,
                                   .spread = 1800};
    int result = read_file(config, error);
    return result < 0 ? result : apply_options(config, options, error);
}

void ship_config_free(struct ship_config *config)
{
    arena_free(&config->memory);
}
