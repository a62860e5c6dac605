#include "ship/config.h"

#include <strings.h>

#include "base/calendar.h"
#include "base/config_file.h"
#include "base/text.h"
#include "store/store.h"

static int set_spool(struct ship_config *config, const char *value, struct js_error *error)
{
    if (!*value)
        return error_set(error, EINVAL, "it needs a folder");
    return config_set_text(&config->memory, &config->spool, value, error);
}

/* A slip must not make a folder on this node pass for the archive. It may hold a password, so it is
 * not repeated. */
static int set_to(void *context, const char *value, struct js_error *error)
{
    struct ship_config *config = context;
    if (!store_is_url(value) && value[strcspn(value, ":/")] == ':')
        return error_set(error, EINVAL, "it is not a folder, http(s)://HOST/PATH or s3://BUCKET");
    return config_set_text(&config->memory, &config->to, value, error);
}

static int set_keep(void *context, const char *value, struct js_error *error)
{
    struct ship_config *config = context;
    uint64_t bare;
    if (strcasecmp(value, "forever") == 0)
        config->keep = KEEP_FOREVER;
    else if (text_to_u64(value, &bare) && bare)
        return error_set(error, EINVAL, "'%s' needs a unit, as in %sd or %sh", value, value, value);
    else if (!calendar_parse_duration(value, &config->keep))
        return error_set(error, EINVAL, "'%s' is not a time such as 0, 12h, 7d or forever", value);
    return 0;
}

static int set_period(void *context, const char *value, struct js_error *error)
{
    struct ship_config *config = context;
    if (!calendar_parse_duration(value, &config->period) || config->period < 1 ||
        config->period > 86400)
        return error_set(error, EINVAL, "'%s' is not a time from 1s to 1d", value);
    return 0;
}

static int set_spread(void *context, const char *value, struct js_error *error)
{
    struct ship_config *config = context;
    if (!calendar_parse_duration(value, &config->spread) || config->spread > 12 * 3600)
        return error_set(error, EINVAL, "'%s' is not a time from 0 to 12h", value);
    return 0;
}

static int set_ship_key(struct ship_config *config, const char *name, const char *value,
                        struct js_error *error)
{
    static const struct config_key keys[] = {
        {"to", set_to}, {"keep", set_keep}, {"period", set_period}, {"spread", set_spread}, {0}};
    return config_set_key("ship", keys, config, name, value, error);
}

static int set_prometheus_key(struct ship_config *config, const char *name, const char *value,
                              struct js_error *error)
{
    if (text_equal(name, "textfile") && *value && *value != '/')
        return error_set(error, EINVAL, "it needs a folder's whole path");
    if (text_equal(name, "textfile"))
        return config_set_text(&config->memory, &config->textfile, value, error);
    if (!text_equal(name, "push"))
        return error_set(error, EINVAL, "[prometheus] has only textfile and push");
    if (*value && !text_starts(value, "http://") && !text_starts(value, "https://"))
        return error_set(error, EINVAL, "it needs a URL such as http://victoria:8428");
    return config_set_text(&config->memory, &config->push, value, error);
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
    int result = config_file_read(config->file, take_entry, config, error);
    return result < 0 ? result : apply_options(config, options, error);
}

void ship_config_free(struct ship_config *config)
{
    arena_free(&config->memory);
}
