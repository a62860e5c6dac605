#include "cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "cli/cli.h"

static const int fatal_signals[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE, SIGXCPU, SIGXFSZ};

static const char *volatile drafts_to_remove[OUTPUT_MAX_OPEN];

static void remove_drafts(void)
{
    for (size_t i = 0; i < COUNT_OF(drafts_to_remove); i++) {
        const char *draft = drafts_to_remove[i];
        if (draft)
            unlink(draft);
    }
}

static void remove_drafts_and_die(int signal_number)
{
    remove_drafts();
    raise(signal_number);
}

static void replace_draft(const char *old, const char *new)
{
    for (size_t i = 0; i < COUNT_OF(drafts_to_remove); i++)
        if (drafts_to_remove[i] == old) {
            drafts_to_remove[i] = new;
            return;
        }
}

static void remove_on_signal(const char *draft)
{
    static bool at_exit_too; /* libarchive exits when it runs out of memory */
    at_exit_too = at_exit_too || atexit(remove_drafts) == 0;
    replace_draft(NULL, draft);
    struct sigaction action = {.sa_handler = remove_drafts_and_die, .sa_flags = SA_RESETHAND}, old;
    for (size_t i = 0; i < COUNT_OF(fatal_signals); i++)
        if (sigaction(fatal_signals[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(fatal_signals[i], &action, NULL);
}

static mode_t usual_mode(void)
{
    mode_t mask = umask(0);
    umask(mask);
    return 0666 & ~mask;
}

/* The draft lies beside the target, since a rename cannot cross file systems. */
static FILE *open_draft(struct output_file *file, const struct stat *replaced)
{
    file->target = replaced ? realpath(file->path, NULL) : strdup(file->path);
    if (!file->target || (replaced && access(file->target, W_OK) < 0))
        return NULL;
    const char *slash = strrchr(file->target, '/');
    int folder_length = slash ? (int)(slash + 1 - file->target) : 0;
    char *draft;
    if (asprintf(&draft, "%.*s.jobstats-XXXXXX", folder_length, file->target) < 0)
        return NULL;
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0) {
        free(draft);
        return NULL;
    }
    file->draft = draft;
    remove_on_signal(draft);
    fchmod(fd, replaced ? replaced->st_mode & 0777 : usual_mode()); /* not all file systems can */
    FILE *stream = fdopen(fd, "w");
    if (!stream)
        close(fd);
    return stream;
}

int output_file_open(struct output_file *file, const char *path)
{
    *file = (struct output_file){.stream = stdout, .path = "standard output"};
    if (!path || text_equal(path, "-") || text_equal(path, "/dev/stdout"))
        return 0;
    file->path = path;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        file->stream = fopen(path, "we");
    else
        file->stream = open_draft(file, exists ? &status : NULL);
    return file->stream ? 0 : output_file_close(file, cli_fail("cannot write %s: %m", path));
}

static bool write_out(const struct output_file *file)
{
    errno = EIO; /* for a failure that only the stream remembers */
    return fflush(file->stream) == 0 && !ferror(file->stream) &&
           (!file->draft || fsync(fileno(file->stream)) == 0);
}

static int close_stream(struct output_file *file, int status)
{
    if (file->stream && file->stream != stdout) { /* main checks standard output */
        if (!status && !write_out(file))
            status = cli_fail("cannot write %s: %m", file->path);
        if (fclose(file->stream) != 0 && !status)
            status = cli_fail("cannot write %s: %m", file->path);
    }
    return status;
}

static int settle(struct output_file *file, int status)
{
    if (file->draft && !status && rename(file->draft, file->target) < 0)
        status = cli_fail("cannot write %s: %m", file->path);
    if (file->draft && status)
        unlink(file->draft);
    replace_draft(file->draft, NULL);
    free(file->draft);
    free(file->target);
    *file = (struct output_file){0};
    return status;
}

int output_files_close(struct output_file *files, size_t count, int status)
{
    for (size_t i = 0; i < count; i++)
        status = close_stream(&files[i], status);
    for (size_t i = 0; i < count; i++)
        status = settle(&files[i], status);
    return status;
}

int output_file_close(struct output_file *file, int status)
{
    return output_files_close(file, 1, status);
}
