#include "mail/message.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/spawn.h"
#include "base/text.h"
#include "render/format/spell.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum {
    LONGEST_ADDRESS = 254,
    MOST_ADDRESSES = 32,
    LONGEST_SUBJECT = 900, /* a header's line holds 998 bytes */
    LONGEST_WORD = 48,     /* of an encoded subject, before its last character */
    LONGEST_LINE = 72,
    STATUS_TIMED_OUT = 124,
    STATUS_SIGNAL = 128
};

bool address_is_plain(const char *address)
{
    const char *at = strchr(address, '@');
    size_t length = strspn(address, LETTERS "._+-='@");
    return !address[length] && length <= LONGEST_ADDRESS && strspn(address, LETTERS "_") &&
           (!at || (at[1] && !strchr(at + 1, '@')));
}

void message_print(FILE *out, const struct message *message)
{
    fputs("To: ", out);
    print_safely(out, message->to);
    fputs("\nSubject: ", out);
    print_safely(out, message->subject);
    fprintf(out, "\n\n%s\n", message->body);
}

/* RFC 2047. A word must not end inside a character. */
static void write_subject(FILE *out, const char *subject)
{
    char safe[LONGEST_SUBJECT];
    text_printable(safe, sizeof safe, subject);
    if (!safe[text_plain_length(safe)] && !strstr(safe, "=?")) {
        fprintf(out, "Subject: %s\n", safe);
        return;
    }
    fputs("Subject:", out);
    for (const unsigned char *at = (unsigned char *)safe; *at;) {
        fputs(" =?UTF-8?Q?", out);
        for (int length = 0; *at && (length < LONGEST_WORD - 6 || (*at & 0xc0) == 0x80); at++)
            length += strchr(LETTERS, *at) ? fprintf(out, "%c", *at) : fprintf(out, "=%02X", *at);
        fputs("?=\n", out);
    }
}

/* Quoted-printable, so that no line is too long, or is a dot that would end the mail. */
static void write_body(FILE *out, const char *body)
{
    int column = 0;
    for (const unsigned char *at = (const unsigned char *)body; *at; at++) {
        if (*at != '\n' && column >= LONGEST_LINE) {
            fputs("=\n", out);
            column = 0;
        }
        bool is_plain = *at == '\n' || (*at > ' ' && *at <= '~' && *at != '=') ||
                        (*at == ' ' && at[1] && at[1] != '\n');
        if (is_plain && (column || *at != '.'))
            fputc(*at, out);
        else
            column += fprintf(out, "=%02X", *at) - 1;
        column = *at == '\n' ? 0 : column + 1;
    }
    fputs(column ? "\n" : "", out);
}

static void write_message(FILE *out, const char *from, const char *const *addresses,
                          const struct message *message)
{
    char date[64];
    struct tm parts;
    strftime(date, sizeof date, "%a, %d %b %Y %T %z", localtime_r(&(time_t){time(NULL)}, &parts));
    if (from)
        fprintf(out, "From: %s\n", from);
    for (size_t i = 0; addresses[i]; i++)
        fprintf(out, "%s %s%s\n", i ? "" : "To:", addresses[i], addresses[i + 1] ? "," : "");
    write_subject(out, message->subject);
    fprintf(out,
            "Date: %s\nAuto-Submitted: auto-generated\nMIME-Version: 1.0\n"
            "Content-Type: text/plain; charset=UTF-8\n"
            "Content-Transfer-Encoding: quoted-printable\n\n",
            date);
    write_body(out, message->body);
}

static int split_addresses(const char *list, const char *domain, struct arena *memory,
                           const char **addresses, struct js_error *error)
{
    size_t count = 0;
    char *rest = arena_strdup(memory, list);
    if (!rest)
        return error_no_memory(error);
    for (const char *one; (one = strtok_r(NULL, ", ", &rest));) {
        if (domain && !strchr(one, '@') && !(one = arena_printf(memory, "%s@%s", one, domain)))
            return error_no_memory(error);
        if (!address_is_plain(one) || count == MOST_ADDRESSES)
            return error_set(error, EDESTADDRREQ, "'%.300s' is not a plain address", list);
        addresses[count++] = one;
    }
    return count ? 0 : error_set(error, EDESTADDRREQ, "there is no address");
}

static int run_sendmail(const char *sendmail, const char *const *words, int input,
                        struct js_error *error)
{
    struct spawn_result answer = {0};
    int result = spawn_run(words, (struct spawn_options){.input = input}, &answer, error);
    free(answer.output.data);
    if (result == -ENOEXEC || (result >= 0 && !answer.status))
        return result;
    if (result < 0)
        return -EINPROGRESS;
    if (answer.status == STATUS_TIMED_OUT || answer.status > STATUS_SIGNAL)
        return error_set(error, EINPROGRESS, "%s was killed, or did not end in time", sendmail);
    return error_set(error, EIO, "%s failed with status %d: %.*s", sendmail, answer.status,
                     (int)strcspn(answer.messages, "\n"), answer.messages);
}

/* sendmail reads a file that is whole, so our death cannot cut a mail short. */
int message_send(const struct mail_config *config, const struct message *message,
                 struct js_error *error)
{
    const char *words[MOST_ADDRESSES + 10] = {"timeout", "-k5", "120", config->sendmail, "-oi"};
    const char **next = words + 5;
    if (config->from) {
        *next++ = "-f";
        *next++ = config->from;
    }
    *next++ = "--";
    struct arena memory = {0};
    int fd = memfd_create("mail", MFD_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w+");
    int result = file ? split_addresses(message->to, config->domain, &memory, next, error)
                      : error_from_errno(error, "a mail's draft");
    if (!result) {
        write_message(file, config->from, next, message);
        result = fflush(file) != 0 || ferror(file) || lseek(fd, 0, SEEK_SET) < 0
                     ? error_from_errno(error, "a mail's draft")
                     : run_sendmail(config->sendmail, words, fd, error);
    }
    if (file)
        fclose(file);
    else if (fd >= 0)
        close(fd);
    arena_free(&memory);
    return result;
}
