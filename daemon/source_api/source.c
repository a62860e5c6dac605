#include "daemon/source_api/instance.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/hash_table.h"
#include "base/names.h"
#include "base/text.h"

struct js_error *source_error(struct source *source)
{
    return &source->error;
}

void source_warn(struct source *source, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(source->warning, sizeof source->warning, format, arguments);
    va_end(arguments);
    source->warning_changed = true;
}

void source_counts_with(struct source *source, const uint64_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        source->events_digest = hash_mix(source->events_digest + 1, words[i]);
}

struct rec_facts source_settings(const struct source *source)
{
    return source->settings;
}

const char *source_setting(const struct source *source, const char *name, const char *otherwise)
{
    for (size_t i = source->settings.count; i--;)
        if (text_equal(source->settings.items[i].name, name))
            return source->settings.items[i].value;
    return otherwise;
}

const char *source_config_dir(const struct source *source)
{
    return source->shared->config_dir;
}

const struct catalog *source_catalog(const struct source *source)
{
    return &source->shared->catalog;
}

struct arena *source_arena(struct source *source)
{
    return &source->memory;
}

const char *source_node_name(const struct source *source)
{
    return source->shared->node;
}

bool source_node_is_named(const struct source *source)
{
    return source->shared->node_is_named;
}

bool source_is_live(const struct source *source)
{
    return !*source->shared->root;
}

bool source_is_one_shot(const struct source *source)
{
    return source->shared->one_shot;
}

pid_t source_command_pid(const struct source *source)
{
    return source->shared->command_pid;
}

bool source_should_rescan(const struct source *source)
{
    return source->rescan;
}

void source_poll_every(struct source *source, int64_t period)
{
    source->poll_period = period;
}

void source_watch(struct source *source, int fd)
{
    source->watched = fd;
}

void source_ask_sample(struct source *source)
{
    source->wants_sample |= !source->in_read;
}

/* ---- Tables ---- */

static void free_table(struct source_table *table)
{
    if (!table)
        return;
    rec_rows_free(&table->rows);
    arena_free(&table->memory);
    free(table);
}

struct rec_rows *source_table_of(struct source *source, const struct rec_type *type)
{
    struct source_table *table = calloc(1, sizeof *table);
    if (!table || !(table->rows.type = rec_type_copy(&table->memory, type)) ||
        !ARRAY_PUSH(source->tables, table)) {
        free_table(table);
        error_format(&source->error, ENOMEM, "out of memory");
        return NULL;
    }
    const struct catalog_type *known = catalog_type(source_catalog(source), type->name);
    table->is_per_cpu = known && text_equal(known->scope, "cpu");
    source->types_changed = true;
    return &table->rows;
}

static struct rec_type *pick_keys(struct source *source, const struct catalog_type *known,
                                  const char *const *names, size_t count, struct arena *arena)
{
    struct rec_type *type = arena_alloc(arena, 1, sizeof *type);
    struct rec_key *keys = arena_alloc(arena, count, sizeof *keys);
    if (!type || !keys)
        return NULL;
    for (size_t i = 0; i < count; i++) {
        const struct catalog_key *key = catalog_key(known, names[i]);
        if (!key) {
            error_format(&source->error, EINVAL, "the schemas give type %s no key %s", known->name,
                         names[i]);
            return NULL;
        }
        keys[i] = key->key;
        keys[i].name = names[i];
    }
    *type = (struct rec_type){.keys = keys, .n_keys = count};
    return type;
}

struct rec_rows *source_table(struct source *source, const char *type, const char *const *keys,
                              size_t n_keys)
{
    const struct catalog_type *known = catalog_type(source_catalog(source), type);
    if (!known) {
        error_format(&source->error, EINVAL, "the schemas have no type %s", type);
        return NULL;
    }
    struct arena scratch = {0};
    struct rec_type *schema =
        keys ? pick_keys(source, known, keys, n_keys, &scratch) : catalog_schema(known, &scratch);
    if (schema)
        schema->name = type;
    struct rec_rows *table = schema ? source_table_of(source, schema) : NULL;
    arena_free(&scratch);
    return table;
}

void source_table_drop(struct source *source, struct rec_rows *table)
{
    size_t kept = 0;
    for (size_t i = 0; i < source->tables.count; i++) {
        if (&source->tables.items[i]->rows == table)
            free_table(source->tables.items[i]);
        else
            source->tables.items[kept++] = source->tables.items[i];
    }
    source->types_changed |= kept != source->tables.count;
    source->tables.count = kept;
}

bool source_wants(struct source *source, const char *device)
{
    return device_filter_passes(&source->filter, device);
}

static bool is_others_cpu(const struct source *source, const struct rec_rows *table,
                          const char *device)
{
    uint64_t cpu;
    return source->is_partial && source->jobs && ((const struct source_table *)table)->is_per_cpu &&
           text_to_u64(device, &cpu) && cpulist_has(&source->jobs->others_cpus, cpu);
}

bool source_row(struct source *source, struct rec_rows *table, const char *device,
                struct rec_row *row)
{
    /* A user can make a mount point with any name, which must not cost the other devices. */
    size_t length = strlen(device);
    if (length > REC_MAX_NAME || is_others_cpu(source, table, device) ||
        !source_wants(source, device))
        return false;
    int result = rec_rows_add(table, device, length, row);
    if (result < 0)
        source->row_failure = result;
    return result == 0;
}

/* ---- Jobs and marks ---- */

struct source_jobs source_jobs(const struct source *source)
{
    return source->jobs ? source->jobs->view : (struct source_jobs){0};
}

bool source_sample_is_partial(const struct source *source)
{
    return source->is_partial;
}

bool source_samples_job(const struct source *source, const struct source_job *job)
{
    return !source->is_partial || job->begins || job->ends || job->is_marked;
}

const struct source_job *source_job_named(const struct source *source, const char *id)
{
    const struct job_snapshot *jobs = source->jobs;
    uint64_t hash = names_hash(id);
    for (size_t step = 0, number; jobs && (number = hash_table_next(&jobs->by_id, hash, &step));)
        if (text_equal(jobs->view.items[number - 1].id, id))
            return &jobs->view.items[number - 1];
    return NULL;
}

static void add_request(struct source *source, struct source_request request)
{
    struct arena *arena = &source->request_memory;
    request.subject = arena_strdup(arena, request.subject);
    request.name = arena_strdup(arena, request.name ? request.name : "");
    request.text = arena_strdup(arena, request.text ? request.text : "");
    if (request.n_pids)
        request.pids = arena_copy(arena, request.pids, request.n_pids, sizeof(pid_t));
    if (!request.subject || !request.name || !request.text || (request.n_pids && !request.pids) ||
        !ARRAY_PUSH(source->requests, request))
        source->row_failure = -ENOMEM;
}

/* The job as it will be when the next request is carried out, if that is known. */
static const struct source_job *unchanged_job(const struct source *source, const char *id)
{
    for (size_t i = source->requests.count; i--;)
        if (text_equal(source->requests.items[i].subject, id))
            return NULL;
    return source_job_named(source, id);
}

void source_mark(struct source *source, const char *kind, const char *subject, const char *format,
                 ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    add_request(source, (struct source_request){SOURCE_REQUEST_MARK, .subject = subject,
                                                .name = kind, .text = text});
}

void source_job_missed_end(struct source *source, const char *id)
{
    source_mark(source, REC_MARK_CUT, id, "the job ended while jobstatsd was not running");
    source_ask_sample(source);
}

/* Of a job that a hook is ending, the source knows no better: it must not begin it again. */
void source_job_begin(struct source *source, const char *id, enum job_origin origin)
{
    if (!unchanged_job(source, id))
        add_request(source,
                    (struct source_request){SOURCE_REQUEST_BEGIN, .subject = id, .origin = origin});
}

void source_job_end(struct source *source, const char *id)
{
    add_request(source, (struct source_request){SOURCE_REQUEST_END, .subject = id});
}

void source_job_fact(struct source *source, const char *id, const char *name, const char *value)
{
    const struct source_job *job = unchanged_job(source, id);
    const char *before = job ? rec_fact(job->facts, name) : NULL;
    if (!before || !text_equal(before, value))
        add_request(source, (struct source_request){SOURCE_REQUEST_FACT, .subject = id,
                                                    .name = name, .text = value});
}

void source_job_pids(struct source *source, const char *id, const pid_t *pids, size_t count)
{
    const struct source_job *job = unchanged_job(source, id);
    if (!job || job->n_pids != count ||
        (count && memcmp(job->pids, pids, count * sizeof *pids) != 0))
        add_request(source, (struct source_request){SOURCE_REQUEST_PIDS, .subject = id,
                                                    .pids = pids, .n_pids = count});
}

void source_forget_leftover(struct source *source, const char *leftover)
{
    add_request(source,
                (struct source_request){SOURCE_REQUEST_FORGET, .subject = "", .text = leftover});
}

/* ---- Tasks ---- */

static void perform_close(struct source *source)
{
    if (source->state && source->class->close)
        source->class->close(source, source->state);
    while (source->tables.count)
        source_table_drop(source, &source->tables.items[0]->rows);
    source_files_release(source);
    source_listings_release(source);
    device_filter_free(&source->filter);
    arena_free(&source->memory);
    free(source->text.data);
    free(source->found.data);
    free(source->state);
    source->text = source->found = (struct bytes){0};
    source->state = NULL;
    source->is_open = false;
    source->poll_period = 0;
    source->events_digest = 0;
    source_watch(source, -1);
}

static int perform_open(struct source *source)
{
    source->warning[0] = '\0';
    source->warning_changed = true;
    source->reads_other_files = false;
    int result =
        device_filter_init(&source->filter, source->include, source->exclude, &source->error);
    if (!result && !(source->state = calloc(1, source->class->state_size + 1)))
        result = source_no_memory(source);
    if (!result)
        result = source->class->open(source, source->state);
    source->is_open = result >= 0;
    if (!source->is_open) {
        struct js_error cause = source->error;
        perform_close(source);
        source->error = cause;
    }
    return result;
}

static int perform_read(struct source *source)
{
    for (size_t i = 0; i < source->tables.count; i++)
        rec_rows_begin(&source->tables.items[i]->rows);
    source->in_read = true;
    int result = source->class->read(source, source->state);
    source->in_read = false;
    if (result >= 0 && source->row_failure)
        result = source->row_failure == -E2BIG ? source_fail(source, E2BIG, "too many devices")
                                               : source_no_memory(source);
    for (size_t i = 0; i < source->tables.count && result >= 0; i++)
        rec_rows_end(&source->tables.items[i]->rows);
    return result;
}

int source_perform(struct source *source, unsigned tasks)
{
    int result = 0;
    source->error.message[0] = '\0';
    source->row_failure = 0;
    if (tasks & TASK_CLOSE)
        perform_close(source);
    if (tasks & TASK_OPEN)
        result = perform_open(source);
    if (tasks & TASK_POLL && source->is_open && source->class->poll)
        result = source->class->poll(source, source->state);
    if (tasks & TASK_READ && source->is_open)
        result = perform_read(source);
    if (result < 0 && !source->error.message[0])
        error_format(&source->error, -result, "%s", strerror(-result));
    return result < 0 ? result : 0;
}

void source_destroy(struct source *source)
{
    job_snapshot_release(source->jobs);
    free(source->tables.items);
    free(source->files.items);
    free(source->requests.items);
    arena_free(&source->request_memory);
    arena_free(&source->config_memory);
}
