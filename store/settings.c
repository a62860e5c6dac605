#include "store/settings.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/array.h"
#include "base/config_file.h"
#include "base/text.h"

struct key {
    const char *name;
    const char **text;
    uint64_t *number, least, most;
    const char *aliases[2]; /* other programs' variables */
};

struct key_table {
    const struct key *keys;
    size_t n_keys;
    struct arena *memory;
};

static int set(const struct key *key, const char *value, struct arena *memory,
               struct js_error *error)
{
    if (key->text) {
        *key->text = NULL;
        return *value ? config_set_text(memory, key->text, value, error) : 0;
    }
    if (key->most == UINT64_MAX)
        return text_to_size(value, key->number)
                   ? 0
                   : error_set(error, EINVAL, "it must be a size, such as 500M or 2G");
    if (!text_to_u64(value, key->number) || *key->number < key->least || *key->number > key->most)
        return error_set(error, EINVAL, "it must be a whole number from %" PRIu64 " to %" PRIu64,
                         key->least, key->most);
    return 0;
}

static int take_entry(void *context, const struct ini_entry *entry, struct js_error *error)
{
    const struct key_table *table = context;
    if (!text_equal(entry->section, "store"))
        return 0;
    for (size_t i = 0; i < table->n_keys; i++)
        if (text_equal(entry->name, table->keys[i].name))
            return set(&table->keys[i], entry->value, table->memory, error);
    return error_set(error, EINVAL,
                     "unknown key; [store] has credentials, ca_file, endpoint, region, timeout, "
                     "retries, connections and cache_size");
}

static int take_variable(const struct key *key, struct arena *memory, struct js_error *error)
{
    char own[64];
    snprintf(own, sizeof own, "JOBSTATS_STORE_%s", key->name);
    for (char *c = own; *c; c++)
        *c = (char)(*c >= 'a' && *c <= 'z' ? *c - 'a' + 'A' : *c);
    const char *names[] = {own, key->aliases[0], key->aliases[1]};
    for (size_t i = 0; i < COUNT_OF(names) && names[i]; i++) {
        struct js_error cause;
        const char *value = config_variable(names[i]);
        if (value && set(key, value, memory, &cause) < 0)
            return error_set(error, cause.code, "$%s: %s", names[i], cause.message);
        if (value)
            break;
    }
    return 0;
}

int store_settings_read(struct store_settings *settings, const char *config, struct arena *memory,
                        struct js_error *error)
{
    *settings = (struct store_settings){
        .timeout = 30, .retries = 3, .connections = 8, .cache_size = UINT64_C(1) << 30};
    const struct key keys[] = {
        {"credentials", .text = &settings->credentials},
        {"ca_file", .text = &settings->ca_file, .aliases = {"AWS_CA_BUNDLE"}},
        {"endpoint", .text = &settings->endpoint,
         .aliases = {"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"}},
        {"region", .text = &settings->region, .aliases = {"AWS_REGION", "AWS_DEFAULT_REGION"}},
        {"timeout", .number = &settings->timeout, .least = 1, .most = 3600},
        {"retries", .number = &settings->retries, .most = 20},
        {"connections", .number = &settings->connections, .least = 1, .most = MOST_CONNECTIONS},
        {"cache_size", .number = &settings->cache_size, .most = UINT64_MAX},
    };
    int result = config_file_read(config, take_entry,
                                  &(struct key_table){keys, COUNT_OF(keys), memory}, error);
    if (result > 0 || result == -ENOENT ||
        (result == -EACCES && text_equal(config_file_path(config), CONFIG_DEFAULT_PATH)))
        result = 0;
    for (size_t i = 0; !result && i < COUNT_OF(keys); i++)
        result = take_variable(&keys[i], memory, error);
    if (!settings->ca_file && !(settings->ca_file = config_variable("CURL_CA_BUNDLE")))
        settings->ca_file = config_variable("SSL_CERT_FILE");
    if (!result && settings->ca_file &&
        !(settings->ca_file = arena_strdup(memory, settings->ca_file)))
        result = error_no_memory(error);
    return result;
}
