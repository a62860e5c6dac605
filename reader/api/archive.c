#include "reader/core/archive.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/calendar.h"
#include "base/text.h"
#include "reader/accounting/files.h"
#include "reader/api/service.h"
#include "reader/core/allowed.h"
#include "reader/core/applications.h"
#include "reader/index/slow_days.h"
#include "reader/index/summaries.h"
#include "reader/input/chunk_cache.h"
#include "reader/input/files.h"
#include "reader/input/pool.h"
#include "reader/input/remote.h"
#include "reader/metrics/rules.h"
#include "reader/series/schema_cache.h"
#include "reader/summaries/fingerprint.h"
#include "store/store.h"

const char *js_version(void)
{
    return PACKAGE_VERSION;
}

static int set_option(struct js_archive *archive, const char *name, const char *value,
                      struct js_error *error)
{
    uint64_t count;
    if (text_equal(name, "threads")) {
        if (!text_to_u64(value, &count) || count < 1 || count > POOL_MOST_THREADS)
            return error_set(error, EINVAL, "threads must be from 1 to %d, not '%s'",
                             POOL_MOST_THREADS, value);
        archive->n_threads = count;
        archive->threads_chosen = true;
    } else if (text_equal(name, "config")) {
        archive->config = value;
    } else if (text_equal(name, "config_dir")) {
        archive->config_dir = value;
    } else if (text_equal(name, "index")) {
        archive->index = value;
    } else if (text_equal(name, "accounting_columns")) {
        archive->accounting.columns = value;
    } else if (text_equal(name, "accounting_dates")) {
        if (!text_equal(value, "dmy") && !text_equal(value, "mdy"))
            return error_set(error, EINVAL, "the order of dates is dmy or mdy, not '%s'", value);
        archive->accounting.dates = value;
    } else if (text_equal(name, "accounting_zone")) {
        archive->accounting.zone = value;
        return accounting_check_zone(value, error);
    } else if (text_equal(name, "sacct_timeout")) {
        int64_t seconds;
        if (!calendar_parse_duration(value, &seconds) || seconds < 1 || seconds > 86400)
            return error_set(error, EINVAL,
                             "sacct_timeout must be from 1 to 86400 seconds, not '%s'", value);
        archive->accounting.sacct_timeout = (int)seconds;
    } else if (text_equal(name, "cluster")) {
        archive->view.cluster = *value ? value : NULL;
    } else if (text_equal(name, "default_cluster")) {
        archive->cluster = *value ? value : NULL;
    } else if (text_equal(name, "owners")) {
        archive->view.needs_proof = text_equal(value, "proven");
        if (!archive->view.needs_proof && !text_equal(value, "any"))
            return error_set(error, EINVAL, "owners is proven or any, not '%s'", value);
    } else if (text_equal(name, "service")) {
        return 0; /* it is for js_archive_open_configured */
    } else if (!text_equal(name, "accounting")) {
        return error_set(error, EINVAL, "there is no option '%s'", name);
    } else if (text_equal(value, "sacct")) {
        archive->accounting.ask_sacct = true;
    } else if (!ARRAY_PUSH(archive->accounting.paths,
                           text_equal(value, "-") ? "/dev/stdin" : value)) {
        return error_no_memory(error);
    }
    return 0;
}

static int read_options(struct js_archive *archive, const char *const *options,
                        struct js_error *error)
{
    int result = 0;
    for (; !result && options && options[0]; options += 2) {
        if (!options[1])
            return error_set(error, EINVAL, "the option '%s' has no value", options[0]);
        const char *value = arena_strdup(&archive->memory, options[1]);
        result = value ? set_option(archive, options[0], value, error) : error_no_memory(error);
    }
    return result;
}

/* Replaces the URL with its path. */
static int add_remote(struct js_archive *archive, const char **url, struct js_error *error)
{
    struct remote *remote;
    int result = ARRAY_RESERVE(archive->remotes, archive->remotes.count + 1)
                     ? remote_open(*url, archive->config, &remote, error)
                     : error_no_memory(error);
    if (result < 0)
        return result;
    archive->remotes.items[archive->remotes.count++] = remote;
    *url = remote->path;
    return 0;
}

/* Threads mostly wait for a server, so there are as many as it may have connections. */
static int open_url(struct js_archive *archive, const char *url, struct js_error *error)
{
    int result = add_remote(archive, &url, error);
    if (result < 0)
        return result;
    const struct remote *remote = archive->remotes.items[0];
    size_t n_connections = store_settings(remote->store)->connections;
    archive->path = url;
    archive->store = remote->is_file ? NULL : remote->store;
    if (!archive->threads_chosen && archive->n_threads < n_connections)
        archive->n_threads = n_connections;
    archive->threads_chosen = true;
    return 0;
}

static int open_path(struct js_archive *archive, const char *path, struct js_error *error)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return error_from_errno(error, path);
    if (!(archive->path = arena_strdup(&archive->memory, path)))
        return error_no_memory(error);
    return S_ISDIR(status.st_mode) ? store_open(path, NULL, &archive->store, error) : 0;
}

static int open_places(struct js_archive *archive, const char *path, struct js_error *error)
{
    int result = !path ? 0 : (store_is_url(path) ? open_url : open_path)(archive, path, error);
    archive->holds_archive = !result && path && archive_holds_archive(archive, archive->path);
    for (size_t i = 0; !result && i < archive->accounting.paths.count; i++)
        if (store_is_url(archive->accounting.paths.items[i]))
            result = add_remote(archive, &archive->accounting.paths.items[i], error);
    return result;
}

const char *js_archive_path(const struct js_archive *archive)
{
    return archive->path;
}

static int read_pipe(struct js_archive *archive, const struct accounting_file *file,
                     struct js_error *error)
{
    struct accounting_records **piped = &archive->accounting.piped;
    if (!*piped && !(*piped = arena_alloc(&archive->memory, 1, sizeof **piped)))
        return error_no_memory(error);
    struct accounting_reader reader =
        accounting_reader_for(archive, accounting_records_add, *piped, &(*piped)->problems);
    return accounting_file_read(&reader, file, NULL, error);
}

/* Takes them out of the paths, which are read anew whenever they change. */
static int read_piped_accounting(struct js_archive *archive, struct js_error *error)
{
    size_t n_kept = 0;
    for (size_t i = 0; i < archive->accounting.paths.count; i++) {
        struct accounting_file file = {
            {.path = archive->accounting.paths.items[i], .mode = S_IFREG}, true};
        if (!store_is_url(file.stored.path))
            file.stored = stored_file_examine(file.stored.path);
        errno = file.stored.failure;
        if (errno)
            return error_from_errno(error, file.stored.path);
        bool lasts = (S_ISREG(file.stored.mode) || S_ISDIR(file.stored.mode)) &&
                     !text_equal(file.stored.path, "/dev/stdin") &&
                     !text_starts(file.stored.path, "/dev/fd/");
        int result = lasts ? 0 : read_pipe(archive, &file, error);
        if (result < 0)
            return result;
        if (lasts)
            archive->accounting.paths.items[n_kept++] = file.stored.path;
    }
    archive->accounting.paths.count = n_kept;
    return 0;
}

static bool describe_types(struct js_archive *archive)
{
    for (size_t i = 0; i < archive->types.types.count; i++) {
        const struct catalog_type *type = &archive->types.types.items[i];
        struct described_type described = {
            {type->name, type->about, type->device_about, 0},
            arena_alloc(&archive->memory, type->keys.count, sizeof *described.keys)};
        if (!described.keys)
            return false;
        for (size_t j = 0; j < type->keys.count; j++) {
            const struct catalog_key *key = &type->keys.items[j];
            if (key->key.kind != REC_CONTROL)
                described.keys[described.type.n_keys++] = (struct js_key){
                    key->key.name, key->key.kind == REC_COUNTER ? JS_COUNTER : JS_GAUGE,
                    key->key.unit, key->about, key->key.width};
        }
        if (!ARRAY_PUSH(archive->described, described))
            return false;
    }
    return true;
}

static int fill_archive(struct js_archive *archive, const char *path, const char *const *options,
                        struct js_error *error)
{
    archive->config_dir = JS_CONFIG_DIR;
    archive->index = "auto";
    archive->accounting.sacct_timeout = 60;
    archive->definitions = arena_alloc(&archive->memory, 1, sizeof *archive->definitions);
    archive->rules = arena_alloc(&archive->memory, 1, sizeof *archive->rules);
    archive->applications = arena_alloc(&archive->memory, 1, sizeof *archive->applications);
    if (!archive->definitions || !archive->rules || !archive->applications)
        return error_no_memory(error);
    int result = read_options(archive, options, error);
    const char *config_dir = archive->config_dir;
    if (!result && path && text_starts(path, SERVICE_PREFIX))
        return service_open(archive, path, error);
    if (!result)
        result = open_places(archive, path, error);
    if (!result &&
        (!(archive->queue = summary_queue_new()) || !(archive->slow_days = slow_days_new())))
        result = error_no_memory(error);
    if (!result)
        result = read_piped_accounting(archive, error);
    if (!result)
        result = catalog_load(&archive->types, "types", config_dir, error);
    if (!result)
        result = catalog_load(&archive->tacc_types, "tacc", config_dir, error);
    if (!result &&
        !(archive->schema_cache = schema_cache_new(&archive->types, &archive->tacc_types)))
        result = error_no_memory(error);
    if (!result && !(archive->chunk_cache = chunk_cache_new()))
        result = error_no_memory(error);
    if (!result)
        result = definitions_load(archive->definitions, config_dir, error);
    if (!result)
        result = rules_load(archive->rules, archive->definitions, config_dir, error);
    if (!result)
        result = applications_load(archive->applications, config_dir, error);
    if (!result)
        result = rules_fingerprint_new(config_dir, &archive->fingerprint, error);
    if (!result)
        result = allowed_load(config_dir, &archive->memory, &archive->allowed, error);
    if (!result && !describe_types(archive))
        result = error_no_memory(error);
    return result;
}

static void destroy(struct js_archive *archive)
{
    archive->references = 1; /* the index takes one, and gives it back */
    summary_queue_flush(archive);
    summary_queue_free(archive->queue);
    slow_days_free(archive->slow_days);
    free(archive->fingerprint);

    schema_cache_free(archive->schema_cache);
    chunk_cache_free(archive->chunk_cache);
    if (!archive_is_remote(archive))
        store_close(archive->store);
    for (size_t i = 0; i < archive->remotes.count; i++)
        remote_close(archive->remotes.items[i]);
    free(archive->remotes.items);
    catalog_free(&archive->types);
    catalog_free(&archive->tacc_types);
    if (archive->definitions && archive->rules) {
        rules_free(archive->rules);
        definitions_free(archive->definitions);
    }
    if (archive->applications)
        applications_free(archive->applications);
    free(archive->described.items);
    free(archive->accounting.paths.items);
    if (archive->accounting.piped)
        accounting_records_free(archive->accounting.piped);
    arena_free(&archive->memory);
    free(archive);
}

static void destroy_narrowed(struct js_archive *archive)
{
    js_archive_unref(archive->source);
    arena_free(&archive->memory);
    free(archive);
}

/* A handle that shares all but its view. NULL if memory ran out. */
static struct js_archive *new_view(struct js_archive *archive)
{
    struct js_archive *made = malloc(sizeof *made);
    if (!made)
        return NULL;
    size_t first = offsetof(struct js_archive, view); /* other threads may be counting references */
    memcpy((char *)made + first, (char *)archive + first, sizeof *made - first);
    made->references = 1;
    made->destroy = destroy_narrowed;
    made->source = archive_ref(archive);
    made->parent = archive->parent ? archive->parent : archive;
    made->memory = (struct arena){0};
    return made;
}

int js_archive_open(const char *path, const char *const *options, struct js_archive **archive,
                    struct js_error *error)
{
    struct js_archive *made = calloc(1, sizeof *made), *whole = made;
    if (!made)
        return error_no_memory(error);
    made->references = 1;
    made->destroy = destroy;
    made->n_threads = pool_default_threads();
    int result = fill_archive(made, path, options, error);
    /* The index is of all clusters, so it needs a handle that sees all. */
    if (!result && made->view.cluster && !(made = new_view(whole)))
        result = error_no_memory(error);
    whole->view.cluster = NULL;
    if (!result)
        *archive = made;
    if (result < 0 || made != whole)
        js_archive_unref(whole);
    return result;
}

int js_archive_narrow(struct js_archive *archive, const char *user, const char *const *accounts,
                      struct js_archive **narrowed, struct js_error *error)
{
    size_t count = 0;
    while (accounts && accounts[count])
        count++;
    if (!user || !*user || count % 2)
        return error_set(error, EINVAL, "a viewer needs a name, and a cluster for each account");
    int result = archive_require_whole(archive, "choosing another viewer", error);
    if (result < 0)
        return result;
    struct js_archive *made = new_view(archive);
    const char **copies = made ? arena_alloc(&made->memory, count + 1, sizeof *copies) : NULL;
    bool good = copies && (made->view.user = arena_strdup(&made->memory, user));
    for (size_t i = 0; good && i < count; i++)
        good = (copies[i] = arena_strdup(&made->memory, accounts[i]));
    if (!good) {
        js_archive_unref(made);
        return error_no_memory(error);
    }
    made->view.accounts = copies;
    *narrowed = made;
    return 0;
}

static int set_limit(struct js_archive *archive, const char *name, const char *value,
                     struct js_error *error)
{
    uint64_t count = 0;
    bool is_count = value && text_to_u64(value, &count) && count <= INT32_MAX;
    const char *cluster = archive->view.cluster;
    if (is_count && text_equal(name, "milliseconds"))
        archive->deadline = clock_steady() + (int64_t)count * NS_PER_MS;
    else if (is_count && text_equal(name, "runs"))
        archive->most_runs = count;
    else if (!value || !text_equal(name, "cluster") ||
             (cluster && *value && !text_equal(cluster, value)))
        return error_set(error, EINVAL, "the limit '%s' cannot be '%s'", name, value ? value : "");
    else if (*value && !(archive->view.cluster = arena_strdup(&archive->memory, value)))
        return error_no_memory(error);
    return 0;
}

int js_archive_limit(struct js_archive *archive, const char *const *options,
                     struct js_archive **limited, struct js_error *error)
{
    struct js_archive *made = new_view(archive);
    int result = made ? 0 : error_no_memory(error);
    for (; !result && options && *options; options += 2)
        result = set_limit(made, options[0], options[1], error);
    if (result < 0)
        js_archive_unref(made);
    else
        *limited = made;
    return result;
}

const struct js_type *js_archive_type(const struct js_archive *archive, size_t index)
{
    return index < archive->described.count ? &archive->described.items[index].type : NULL;
}

const struct js_key *js_archive_key(const struct js_archive *archive, size_t type, size_t index)
{
    if (type >= archive->described.count || index >= archive->described.items[type].type.n_keys)
        return NULL;
    return &archive->described.items[type].keys[index];
}

const struct js_metric_definition *js_archive_metric(const struct js_archive *archive, size_t index)
{
    const struct definitions *definitions = archive->definitions;
    return index < definitions->metrics.count ? &definitions->metrics.items[index].public : NULL;
}

const struct js_rule *js_archive_rule(const struct js_archive *archive, size_t index)
{
    return index < archive->rules->list.count ? &archive->rules->list.items[index].public : NULL;
}

const struct js_metric_definition *js_archive_rule_figure(const struct js_archive *archive,
                                                          size_t index)
{
    return index < archive->rules->figures.count ? &archive->rules->figures.items[index].public
                                                 : NULL;
}

int js_archive_find_metric(const struct js_archive *archive, const char *name,
                           struct js_error *error)
{
    struct suggestions suggestions = {.wanted = name};
    char nearest[700];
    int index = metric_index(archive->definitions, name);
    if (index >= 0)
        return index;
    for (size_t i = 0; error && js_archive_metric(archive, i); i++)
        suggestions_offer(&suggestions, js_archive_metric(archive, i)->name);
    return error_set(error, ENOENT, "there is no metric '%s'%s", name,
                     suggestions_format(&suggestions, nearest, sizeof nearest));
}
