#include "mail/state.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/memory_stream.h"
#include "base/text.h"
#include "mail/config.h"

#define FILE_NAME "sent"
#define FORMAT_NAME "jobstats-notify "
#define HEADER FORMAT_NAME "1\n"
#define LINE "%c %" PRId64 " %s\n"
#define KEPT_FOR (INT64_C(86400) * 2 * MAIL_LONGEST_DAYS)
#define LARGEST_FILE ((size_t)1 << 30)

static int fail(const struct mail_state *state, int code, struct js_error *error)
{
    return error_set(error, code, "%s/" FILE_NAME ": %s", state->path, strerror(code));
}

static bool apply(struct mail_state *state, enum state_step step, int64_t time, const char *key)
{
    ssize_t number = names_add(&state->keys, key);
    if (number < 0 || !ARRAY_RESERVE(state->entries, (size_t)number + 1))
        return false;
    struct state_entry *entry = &state->entries.items[number];
    entry->told = step == STEP_SENT ? time : entry->told;
    entry->sending = step == STEP_SENDING ? time : 0;
    return true;
}

/* A last line without its end was being written at a crash, and nothing has come of it. */
static int parse(struct mail_state *state, char *text, size_t size, struct js_error *error)
{
    if (!text_starts(text, HEADER))
        return error_set(error, EINVAL, "%s/" FILE_NAME ": %s", state->path,
                         text_starts(text, FORMAT_NAME) ? "a newer jobstats wrote it"
                                                        : "it is not the state of notify");
    char *line = text + strlen(HEADER), *end;
    for (size_t number = 2; (end = memchr(line, '\n', size - (size_t)(line - text))); number++) {
        uint64_t time;
        *end = '\0';
        const char *step = strsep(&line, " "), *when = strsep(&line, " ");
        if (!line || strlen(step) != 1 || !strchr("?+-", *step) || !text_to_u64(when, &time) ||
            time > INT64_MAX / 1000000000)
            return error_set(error, EINVAL, "%s/" FILE_NAME ", line %zu: it is damaged; remove it",
                             state->path, number);
        if (!apply(state, (enum state_step)step[0], (int64_t)time, line))
            return error_no_memory(error);
        line = end + 1;
    }
    return 0;
}

static int load(struct mail_state *state, struct js_error *error)
{
    char path[PATH_MAX + sizeof FILE_NAME];
    struct bytes file = {0};
    snprintf(path, sizeof path, "%s/" FILE_NAME, state->path);
    int result = file_read(path, LARGEST_FILE, &file);
    if (result >= 0)
        result = parse(state, file.data, file.size, error);
    else
        result = result == -ENOENT ? 0 : fail(state, -result, error);
    free(file.data);
    return result;
}

/* With one line a key, and none that is too old to matter. */
static int rewrite(struct mail_state *state, int64_t now, struct js_error *error)
{
    const struct atomic_options options = {.draft = ".draft",
                                           .is_only_writer = true,
                                           .syncs = true,
                                           .permissions = permissions_of_mode(0640)};
    char *text = NULL;
    size_t size;
    FILE *out = memory_stream_open(&text, &size);
    if (!out)
        return error_no_memory(error);
    fputs(HEADER, out);
    for (size_t i = 0; i < state->keys.list.count; i++) {
        struct state_entry *entry = &state->entries.items[i];
        state->n_doubtful += entry->sending != 0;
        *entry = (struct state_entry){.told = entry->sending ? entry->sending : entry->told};
        if (entry->told > now - KEPT_FOR)
            fprintf(out, LINE, STEP_SENT, entry->told, state->keys.list.items[i]);
    }
    int result =
        fclose(out) ? -ENOMEM : atomic_file_write(state->folder, FILE_NAME, text, size, &options);
    free(text);
    if (!result &&
        (state->journal = openat(state->folder, FILE_NAME, O_WRONLY | O_APPEND | O_CLOEXEC)) < 0)
        result = -errno;
    return result < 0 ? fail(state, -result, error) : 0;
}

/* On NFS only a file that is open for writing can be locked. */
static int lock(struct mail_state *state, struct js_error *error)
{
    if (file_make_folders(state->path, 0750) < 0 ||
        (state->folder = open(state->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        (state->lock = openat(state->folder, "lock", O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0 ||
        flock(state->lock, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK ? error_set(error, EALREADY, "another notify is running")
                                    : error_from_errno(error, state->path);
    return 0;
}

int state_open(struct mail_state *state, const char *folder, bool writes, int64_t now,
               struct js_error *error)
{
    *state = (struct mail_state){folder, .folder = -1, .lock = -1, .journal = -1};
    int result = writes ? lock(state, error) : 0;
    if (!result)
        result = load(state, error);
    return !result && writes ? rewrite(state, now, error) : result;
}

void state_close(struct mail_state *state)
{
    const int fds[] = {state->journal, state->lock, state->folder};
    for (size_t i = 0; state->path && i < COUNT_OF(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    names_free(&state->keys);
    free(state->entries.items);
}

int64_t state_told(const struct mail_state *state, const char *key)
{
    ssize_t number = names_find(&state->keys, key);
    struct state_entry entry = number < 0 ? (struct state_entry){0} : state->entries.items[number];
    return entry.sending ? entry.sending : entry.told;
}

int state_enter(struct mail_state *state, enum state_step step, int64_t time,
                const struct names *keys, struct js_error *error)
{
    char *text = NULL;
    size_t size;
    FILE *out = memory_stream_open(&text, &size);
    bool good = out;
    for (size_t i = 0; good && i < keys->list.count; i++) {
        fprintf(out, LINE, step, time, keys->list.items[i]);
        good = apply(state, step, time, keys->list.items[i]);
    }
    int result =
        (out && fclose(out)) || !good ? -ENOMEM : file_write_all(state->journal, text, size);
    if (!result && fdatasync(state->journal) < 0)
        result = -errno;
    free(text);
    return result < 0 ? fail(state, -result, error) : 0;
}
