#include "serve/config.h"

#include <stdlib.h>

#include "base/calendar.h"
#include "base/config_file.h"
#include "base/text.h"

#define SEPARATORS " \t,"

bool coordinators_add(struct coordinators *coordinators, struct coordinator one)
{
    struct arena *text = &coordinators->text;
    return (one.user = arena_strdup(text, one.user)) &&
           (one.cluster = arena_strdup(text, one.cluster)) &&
           (one.account = arena_strdup(text, one.account)) && ARRAY_PUSH(coordinators->list, one);
}

void coordinators_free(struct coordinators *coordinators)
{
    free(coordinators->list.items);
    arena_free(&coordinators->text);
    *coordinators = (struct coordinators){0};
}

int setting_read_text(void *field, char *value, struct js_error *error)
{
    (void)error;
    if (*value)
        *(const char **)field = value;
    return 0;
}

int setting_read_names(void *field, char *value, struct js_error *error)
{
    for (char *word; (word = strtok_r(NULL, SEPARATORS, &value));)
        if (names_add(field, word) < 0)
            return error_no_memory(error);
    return 0;
}

static int read_coordinator(void *field, char *value, struct js_error *error)
{
    const char *user = strtok_r(NULL, SEPARATORS, &value);
    bool good = !user;
    for (char *cluster; user && (cluster = strtok_r(NULL, SEPARATORS, &value));) {
        const char *account = strsep(&cluster, "@");
        if (!(good = *account && (!cluster || *cluster)))
            break;
        if (!coordinators_add(field, (struct coordinator){user, cluster ? cluster : "", account}))
            return error_no_memory(error);
    }
    return good ? 0 : error_set(error, EINVAL, "give a user and accounts: ann bio geo@cluster2");
}

int setting_read_switch(void *field, char *value, struct js_error *error)
{
    *(bool *)field = text_equal(value, "yes");
    return *(bool *)field || text_equal(value, "no")
               ? 0
               : error_set(error, EINVAL, "'%s' is not yes or no", value);
}

static int read_count(void *field, char *value, struct js_error *error)
{
    uint64_t *count = field;
    return text_to_u64(value, count) && *count >= 1 && *count <= 1000000000
               ? 0
               : error_set(error, EINVAL, "'%s' is not a number from 1 to 1000000000", value);
}

static int read_seconds(void *field, char *value, struct js_error *error)
{
    int64_t seconds;
    if (!calendar_parse_duration(value, &seconds) || seconds < 1 || seconds > 600)
        return error_set(error, EINVAL, "'%s' is not a time from 1s to 10m", value);
    *(uint64_t *)field = (uint64_t)seconds;
    return 0;
}

static int read_size(void *field, char *value, struct js_error *error)
{
    return text_to_size(value, field) && *(uint64_t *)field >= 1 << 10
               ? 0
               : error_set(error, EINVAL, "'%s' is not a size of 1K or more", value);
}

static const struct setting keys[] = {
    {"socket", offsetof(struct serve_config, socket), setting_read_text},
    {"proxy_socket", offsetof(struct serve_config, proxy_socket), setting_read_text},
    {"proxy_group", offsetof(struct serve_config, proxy_group), setting_read_text},
    {"user_header", offsetof(struct serve_config, user_header), setting_read_text},
    {"notice", offsetof(struct serve_config, notice), setting_read_text},
    {"staff_group", offsetof(struct serve_config, staff_groups), setting_read_names},
    {"staff_users", offsetof(struct serve_config, staff_users), setting_read_names},
    {"coordinator", offsetof(struct serve_config, coordinators), read_coordinator},
    {"slurm_coordinators", offsetof(struct serve_config, slurm_coordinators), setting_read_switch},
    {"trust_accounting", offsetof(struct serve_config, trust_accounting), setting_read_switch},
    {"workers", offsetof(struct serve_config, workers), read_count},
    {"timeout", offsetof(struct serve_config, timeout), read_seconds},
    {"max_rows", offsetof(struct serve_config, max_rows), read_count},
    {"max_answer", offsetof(struct serve_config, max_answer), read_size},
    {"user_workers", offsetof(struct serve_config, user_workers), read_count},
    {"user_requests", offsetof(struct serve_config, user_requests), read_count},
    {"user_rate", offsetof(struct serve_config, user_rate), read_count},
    {0},
};

int setting_take(const struct setting *settings, void *config, struct arena *memory,
                 const struct ini_entry *entry, struct js_error *error)
{
    struct suggestions near = {.wanted = entry->name};
    char hint[256], *value = arena_strdup(memory, entry->value);
    if (!value)
        return error_no_memory(error);
    for (const struct setting *one = settings; one->name; one++) {
        if (text_equal(entry->name, one->name))
            return one->read((char *)config + one->offset, value, error);
        suggestions_offer(&near, one->name);
    }
    return error_set(error, EINVAL, "[%s] has no such key%s", entry->section,
                     suggestions_format(&near, hint, sizeof hint));
}

static int take_setting(void *context, const struct ini_entry *entry, struct js_error *error)
{
    struct serve_config *config = context;
    return text_equal(entry->section, "serve")
               ? setting_take(keys, config, &config->memory, entry, error)
               : 0;
}

int serve_config_read(struct serve_config *config, const char *file, struct js_error *error)
{
    *config = (struct serve_config){.socket = JS_SERVE_SOCKET,
                                    .user_header = "X-Remote-User",
                                    .slurm_coordinators = true,
                                    .workers = 6,
                                    .timeout = 60,
                                    .max_rows = 100000,
                                    .max_answer = 512 << 20,
                                    .user_workers = 2,
                                    .user_requests = 32,
                                    .user_rate = 100};
    int result = config_file_read(file, take_setting, config, error);
    if (result >= 0 && (config->workers > 256 || config->user_workers >= config->workers))
        return error_set(error, EINVAL,
                         "%s: [serve] workers must be at most 256, and more than user_workers",
                         config_file_path(file));
    return result < 0 ? result : 0;
}

void serve_config_free(struct serve_config *config)
{
    names_free(&config->staff_users);
    names_free(&config->staff_groups);
    coordinators_free(&config->coordinators);
    arena_free(&config->memory);
}
