#include "cli/export_files.h"

#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/permissions.h"
#include "cli/output_file.h"
#include "render/export/tacc_text.h"

/* A TACC Stats archive as a folder. */
struct tacc_folder {
    struct export *export;
    const char *path;
    char draft[PATH_MAX]; /* its name until it is whole */
};

static const int interruptions[] = {SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

static bool names_a_folder(const char *path)
{
    struct stat status;
    if (path && stat(path, &status) == 0)
        return S_ISDIR(status.st_mode);
    return path && !path_has_ending(path, ".tar") && !path_has_ending(path, ".gz") &&
           !path_has_ending(path, ".tgz");
}

static int cannot_write(const struct tacc_folder *folder, struct js_error *error)
{
    return error_set(error, EIO, "cannot write %s: %m", folder->path);
}

static bool is_interrupted(void)
{
    sigset_t pending;
    struct sigaction action;
    sigpending(&pending);
    for (size_t i = 0; i < COUNT_OF(interruptions); i++)
        if (sigismember(&pending, interruptions[i]) &&
            sigaction(interruptions[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            return true;
    return false;
}

static int add_file(void *context, const struct export_host *host, struct js_error *error)
{
    const struct tacc_folder *folder = context;
    if (is_interrupted())
        return error_set(error, EINTR, "interrupted");
    char name[300], path[sizeof folder->draft + sizeof name];
    tacc_file_name(host, name, sizeof name);
    snprintf(path, sizeof path, "%s/%.*s", folder->draft, (int)strcspn(name, "/"), name);
    if (mkdir(path, 0777) < 0)
        return cannot_write(folder, error);
    snprintf(path, sizeof path, "%s/%s", folder->draft, name);
    FILE *out = fopen(path, "wxe");
    if (!out)
        return cannot_write(folder, error);
    int result = !tacc_text_write(out, js_run_get_info(folder->export->run), host)
                     ? error_no_memory(error)
                 : fflush(out) != 0 || ferror(out) ? cannot_write(folder, error)
                                                   : 0;
    return fclose(out) != 0 && !result ? cannot_write(folder, error) : result;
}

static int fill_folder(struct tacc_folder *folder, struct js_error *error)
{
    size_t length = strlen(folder->path);
    while (length > 1 && folder->path[length - 1] == '/')
        length--;
    snprintf(folder->draft, sizeof folder->draft, "%.*s.part-XXXXXX", (int)length, folder->path);
    if (!mkdtemp(folder->draft))
        return cannot_write(folder, error);
    chmod(folder->draft, permissions_less_umask(0777));
    int result = export_each_host(folder->export, add_file, folder, error);
    if (!result && rename(folder->draft, folder->path) < 0)
        result = errno == ENOTEMPTY || errno == EEXIST
                     ? error_set(error, EEXIST, "%s is not empty; name a new folder", folder->path)
                     : cannot_write(folder, error);
    if (result < 0)
        output_remove_folder(folder->draft);
    return result;
}

/* A signal handler could not remove a folder, so signals wait until the next host. */
static int write_folder(struct tacc_folder *folder, struct js_error *error)
{
    sigset_t held, before;
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT_OF(interruptions); i++)
        sigaddset(&held, interruptions[i]);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    int result = fill_folder(folder, error);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

int export_to_path(struct export *export, export_fn *write, const char *path)
{
    struct js_error error;
    struct output_file file;
    if (write != export_js1 /* which needs no samples */ && export_check(export, &error) < 0)
        return cli_fail("%s", error.message);
    if (write == export_tacc && names_a_folder(path))
        return cli_status(write_folder(&(struct tacc_folder){export, .path = path}, &error),
                          &error);
    if (output_file_open(&file, path))
        return EXIT_FAILURE;
    export->output = file.output;
    int result = write(export, &error);
    export->output = (struct output){0};
    return output_file_close(&file, cli_status(result, &error));
}
