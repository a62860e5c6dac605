#include "mail/template.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory_stream.h"
#include "base/text.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SUBJECT "Subject:"

enum {
    LARGEST_TEMPLATE = 1 << 20
};

static const char *const placeholders[N_PLACEHOLDERS] = {"{user}",  "{details}", "{count}",
                                                         "{waste}", "{since}",   "{until}"};

static const struct {
    const char *name;
    struct mail_template text;
} built_in[N_MAIL_KINDS] = {
    {"digest",
     {"Your jobs could have saved {waste}",
      "Hello {user},\n\n"
      "From {since} to {until}, your jobs could have saved about\n{waste}.\n\n"
      "Jobs that ask only for what they need often start sooner. These have the most\n"
      "to gain:\n\n"
      "{details}\n"
      "For a job's whole report, run `jobstats JOB` on a login node.\n"}},
    {"warning",
     {"Please check your running jobs",
      "Hello {user},\n\n"
      "These jobs are still running, but seem not to use what they hold:\n\n"
      "{details}\n"
      "Nothing has been cancelled. If a job is of no more use, end it with scancel.\n"
      "For a job's whole report, run `jobstats JOB` on a login node.\n"}},
    {"coordinator",
     {"Your accounts' use of the cluster up to {until}",
      "Hello {user},\n\n"
      "This is what the accounts that you coordinate used from {since} to\n"
      "{until}. They could have saved about {waste}.\n\n"
      "{details}\n"
      "To see the jobs, run `jobstats audit --account ACCOUNT --since 7d`.\n"}},
};

static int placeholder_at(const char *text)
{
    for (int i = 0; i < N_PLACEHOLDERS; i++)
        if (text_starts(text, placeholders[i]))
            return i;
    return -1;
}

/* Gives its lines Unix's endings, in place. */
static int check(const char *path, char *text, struct js_error *error)
{
    char *to = text;
    int line = 1;
    for (const char *at = text; *at;) {
        uint32_t code;
        size_t length = text_starts(at, "{{") ? 2 : text_decode(at, &code);
        if (!length || ((unsigned char)*at < ' ' && !strchr("\t\r\n", *at)))
            return error_set(error, EINVAL, "%s, line %d: save it as plain text in UTF-8", path,
                             line);
        if (*at == '{' && length == 1 && placeholder_at(at) < 0)
            return error_set(error, EINVAL,
                             "%s, line %d: '%.*s' is not one of {user}, {details}, {count}, "
                             "{waste}, {since} and {until}; write {{ for a brace",
                             path, line, (int)strcspn(at, "} \r\n") + (strchr(at, '}') != NULL),
                             at);
        if (*at == '\r' || *at == '\n') {
            at += text_starts(at, "\r\n") ? 2 : 1;
            *to++ = '\n';
            line++;
            continue;
        }
        while (length--)
            *to++ = *at++;
    }
    *to = '\0';
    return 0;
}

static int parse(const char *path, char *text, struct mail_template *template,
                 struct js_error *error)
{
    text += text_starts(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    int result = check(path, text, error);
    if (result < 0)
        return result;
    text += strspn(text, " \t\n");
    char *subject = strsep(&text, "\n");
    if (strncasecmp(subject, SUBJECT, strlen(SUBJECT)) != 0)
        return error_set(error, EINVAL, "%s: its first line must start with '" SUBJECT "'", path);
    subject += strlen(SUBJECT);
    subject += strspn(subject, " \t");
    for (char *end = strchr(subject, '\0'); end > subject && strchr(" \t", end[-1]);)
        *--end = '\0';
    size_t blank = text ? strspn(text, " \t") : 0;
    if (!text || text[blank] != '\n' || !text[strspn(text, " \t\n")] || !*subject)
        return error_set(error, EINVAL, "%s: it needs a subject, an empty line, and a body", path);
    *template = (struct mail_template){subject, text + blank + 1};
    return 0;
}

int template_load(const char *folder, enum mail_kind kind, struct arena *memory,
                  struct mail_template *template, struct js_error *error)
{
    const char *path = arena_printf(memory, "%s/mail/%s.txt", folder, built_in[kind].name);
    *template = built_in[kind].text;
    if (!path)
        return error_no_memory(error);
    if (access(path, F_OK) < 0 && errno == ENOENT)
        return 0;
    struct bytes file = {0};
    int result = file_read_text(path, LARGEST_TEMPLATE, &file, error);
    char *text = result < 0 ? NULL : arena_strdup(memory, file.data);
    free(file.data);
    return result < 0 ? result : text ? parse(path, text, template, error) : error_no_memory(error);
}

char *template_fill(const char *text, const char *const values[N_PLACEHOLDERS])
{
    char *filled = NULL;
    size_t size;
    FILE *out = memory_stream_open(&filled, &size);
    if (!out)
        return NULL;
    while (*text) {
        int which = placeholder_at(text);
        if (which < 0)
            fputc(*text, out);
        else
            fputs(values[which], out);
        text += which >= 0 ? strlen(placeholders[which]) : text_starts(text, "{{") ? 2 : 1;
    }
    if (fclose(out) == 0)
        return filled;
    free(filled);
    return NULL;
}
