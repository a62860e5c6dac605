/* The file has NAME=VALUE lines with the variables' names, so it may be an EnvironmentFile of
 * systemd or AWS's credentials file. inih cannot read it: tokens are longer than its lines. */
#include "store/credentials.h"

#include <fcntl.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/config_file.h"
#include "base/file.h"
#include "base/text.h"

#define BLANKS " \t\r"

enum {
    LARGEST_FILE = 1 << 20,
    LONGEST_SECRET = 16 << 10
};

static const char *const variables[2][3] = {
    {"JOBSTATS_HTTP_USER", "JOBSTATS_HTTP_PASSWORD", "JOBSTATS_HTTP_TOKEN"},
    {"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"},
};

struct credentials_search {
    struct credentials *found;
    const char *location, *profile;
    const char *const *names;
    size_t found_fit; /* how well their section fits */
    struct arena *memory;
};

static bool has_any(const struct credentials *credentials)
{
    return credentials->user || credentials->password || credentials->token;
}

static bool keep(struct credentials_search *search, size_t which, const char *value)
{
    const char **fields[] = {&search->found->user, &search->found->password, &search->found->token};
    return (*fields[which] = arena_strdup(search->memory, value));
}

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t n = strlen(text); n && strchr(BLANKS, text[n - 1]); n--)
        text[n - 1] = '\0';
    return text;
}

/* 0: not at all. The profile fits better than no section, and a longer URL better still. */
static size_t section_fit(const struct credentials_search *search, const char *section)
{
    size_t length = strlen(section) - text_ends(section, "/");
    if (!strstr(section, "://"))
        return text_equal(section, search->profile) ? 2 : 0;
    bool holds = strncmp(search->location, section, length) == 0 &&
                 (!search->location[length] || search->location[length] == '/');
    return holds ? length : 0;
}

static int take_line(struct credentials_search *search, char *line, size_t *fit)
{
    if (!*line || *line == '#' || *line == ';')
        return 0;
    if (*line == '[' && text_ends(line, "]")) {
        line[strlen(line) - 1] = '\0';
        *fit = section_fit(search, trim(line + 1));
        return 0;
    }
    char *value = strchr(line, '=');
    if (!value)
        return -EINVAL;
    *value = '\0';
    const char *name = trim(line + (text_starts(line, "export ") ? strlen("export ") : 0));
    value = trim(value + 1);
    size_t length = strlen(value);
    if (length >= 2 && strchr("\"'", *value) && value[length - 1] == *value) {
        value[length - 1] = '\0';
        value++;
    }
    for (size_t i = 0; i < COUNT_OF(variables[0]); i++) {
        if (!*value || !*fit || *fit < search->found_fit || strcasecmp(name, search->names[i]) != 0)
            continue;
        if (*fit > search->found_fit)
            *search->found = (struct credentials){0};
        search->found_fit = *fit;
        return keep(search, i, value) ? 0 : -ENOMEM;
    }
    return 0;
}

static int parse(struct credentials_search *search, const char *path, struct bytes *contents,
                 struct js_error *error)
{
    char *text = contents->data;
    size_t fit = 1;
    if (strlen(text) != contents->size)
        return error_set(error, EINVAL, "%s: it is not plain text; save it as UTF-8", path);
    text += text_starts(text, "\xef\xbb\xbf") ? 3 : 0;
    const char *ends = strchr(text, '\n') ? "\n" : "\r";
    for (int number = 1; text; number++) {
        int result = take_line(search, trim(strsep(&text, ends)), &fit);
        if (result == -EINVAL)
            return error_set(error, EINVAL, "%s: line %d: expected NAME=VALUE or [SECTION]", path,
                             number);
        if (result < 0)
            return error_no_memory(error);
    }
    return 0;
}

static int load_protected(int fd, const char *path, struct bytes *contents, struct js_error *error)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return error_from_errno(error, path);
    if (!S_ISREG(status.st_mode) || status.st_size > LARGEST_FILE)
        return error_set(error, EINVAL, "%s: credentials must be a file of at most 1 MiB", path);
    if (status.st_mode & (S_IROTH | S_IWOTH | S_IWGRP))
        return error_set(error, EPERM,
                         "%s: other users can read or change these credentials (mode %04o); "
                         "chmod 600 it",
                         path, (unsigned)status.st_mode & 07777);
    size_t size = (size_t)status.st_size;
    if (bytes_reserve(contents, size) < 0)
        return error_no_memory(error);
    bytes_finish(contents, size);
    errno = -file_read_at(fd, 0, contents->data, size);
    return errno ? error_from_errno(error, path) : 0;
}

/* The configured file may be for the shipper alone, while users bring their own. */
static int search_file(struct credentials_search *search, const char *path, bool must_exist,
                       struct js_error *error)
{
    struct credentials *found = search->found;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 && must_exist && errno == EACCES)
        found->origin = arena_printf(search->memory, "you may not read %s", path);
    else if (fd < 0 && must_exist)
        return error_set(error, EINVAL, "%s: cannot read the credentials: %m", path);
    if (fd < 0)
        return 0;
    struct bytes contents = {0};
    int result = load_protected(fd, path, &contents, error);
    close(fd);
    if (!result && contents.data)
        result = parse(search, path, &contents, error);
    if (contents.data)
        explicit_bzero(contents.data, contents.size);
    free(contents.data);
    if (has_any(found))
        found->origin = arena_strdup(search->memory, path);
    else if (must_exist)
        found->origin = arena_printf(search->memory, "%s has none for this location", path);
    return result;
}

static int search_home(struct credentials_search *search, const char *variable,
                       const char *in_variable, const char *in_home, struct js_error *error)
{
    const char *given = config_variable(variable), *base = given ? given : config_variable("HOME");
    if (!base || has_any(search->found))
        return 0;
    const char *path = arena_printf(search->memory, "%s%s", base, given ? in_variable : in_home);
    return path ? search_file(search, path, false, error) : error_no_memory(error);
}

int credentials_find(struct credentials *credentials, const char *location, bool for_s3,
                     const char *file, struct arena *memory, struct js_error *error)
{
    const char *profile = for_s3 ? config_variable("AWS_PROFILE") : NULL;
    struct credentials_search search = {.found = credentials,
                                        .location = location,
                                        .profile = profile ? profile : "default",
                                        .names = variables[for_s3],
                                        .memory = memory};
    for (size_t i = 0; i < COUNT_OF(variables[0]); i++) {
        const char *value = config_variable(search.names[i]);
        if (value && !keep(&search, i, value))
            return error_no_memory(error);
    }
    if (has_any(credentials)) {
        credentials->origin = "the environment";
        return 0;
    }
    int result = file ? search_file(&search, file, true, error) : 0;
    if (!result)
        result = search_home(&search, "XDG_CONFIG_HOME", "/jobstats/credentials",
                             "/.config/jobstats/credentials", error);
    if (!result && for_s3)
        result =
            search_home(&search, "AWS_SHARED_CREDENTIALS_FILE", "", "/.aws/credentials", error);
    return result;
}

int credentials_check(const struct credentials *credentials, bool for_s3, struct js_error *error)
{
    const char *const *names = variables[for_s3];
    const char *values[] = {credentials->user, credentials->password, credentials->token};
    const char *origin = credentials->origin ? credentials->origin : "the credentials";
    for (size_t i = 0; i < COUNT_OF(values); i++)
        for (const char *c = values[i]; c && *c; c++)
            if ((unsigned char)*c < ' ' || c - values[i] >= LONGEST_SECRET)
                return error_set(error, EINVAL, "%s: %s has a control character, or is over 16 KiB",
                                 origin, names[i]);
    if (!values[0] != !values[1] || (for_s3 && values[2] && !values[0]))
        return error_set(error, EINVAL, "%s: %s is missing", origin, names[values[0] != NULL]);
    return 0;
}
