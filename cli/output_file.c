#include "cli/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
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

static FILE *open_draft(struct output_file *file, const struct stat *replaced)
{
    static const struct atomic_options options = {.draft = ".jobstats-"};
    struct atomic_file *atomic = &file->atomic;
    file->target = replaced ? realpath(file->output.name, NULL) : strdup(file->output.name);
    if (!file->target || (replaced && access(file->target, W_OK) < 0) ||
        (errno = -atomic_file_open(atomic, AT_FDCWD, file->target, &options)))
        return NULL;
    file->output.path = atomic->draft;
    remove_on_signal(atomic->draft);
    /* Not all file systems can. */
    fchmod(atomic->fd, replaced ? replaced->st_mode & 0777 : permissions_less_umask(0666));
    FILE *stream = fdopen(atomic->fd, "w");
    if (stream)
        atomic->fd = -1;
    return stream;
}

int output_file_open(struct output_file *file, const char *path)
{
    *file = (struct output_file){.output = {.stream = stdout, .name = "standard output"}};
    if (!path || text_equal(path, "-") || text_equal(path, "/dev/stdout"))
        return 0;
    file->output.name = path;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        file->output.stream = fopen(path, "we");
    else
        file->output.stream = open_draft(file, exists ? &status : NULL);
    return file->output.stream ? 0 : output_file_close(file, cli_fail("cannot write %s: %m", path));
}

static bool write_out(const struct output_file *file)
{
    errno = EIO; /* for a failure that only the stream remembers */
    return fflush(file->output.stream) == 0 && !ferror(file->output.stream) &&
           (!file->output.path || fsync(fileno(file->output.stream)) == 0);
}

static int close_stream(struct output_file *file, int status)
{
    if (file->output.stream && file->output.stream != stdout) { /* main checks standard output */
        if (!status && !write_out(file))
            status = cli_fail("cannot write %s: %m", file->output.name);
        if (fclose(file->output.stream) != 0 && !status)
            status = cli_fail("cannot write %s: %m", file->output.name);
    }
    return status;
}

static int publish(struct output_file *file, int status)
{
    if (file->output.path) {
        if (!status && (errno = -atomic_file_publish(&file->atomic)))
            status = cli_fail("cannot write %s: %m", file->output.name);
        atomic_file_discard(&file->atomic);
        replace_draft(file->output.path, NULL);
    }
    free(file->target);
    *file = (struct output_file){0};
    return status;
}

int output_files_close(struct output_file *files, size_t count, int status)
{
    for (size_t i = 0; i < count; i++)
        status = close_stream(&files[i], status);
    for (size_t i = 0; i < count; i++)
        status = publish(&files[i], status);
    return status;
}

int output_file_close(struct output_file *file, int status)
{
    return output_files_close(file, 1, status);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

void output_remove_folder(const char *path)
{
    nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}
