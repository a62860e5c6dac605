/* A TACC Stats archive, HOST/START for each host: a folder, or a tar file of one. */
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "render/export/tacc_text.h"
#include "render/format/bundle.h"

static const int interruptions[] = {SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

struct tacc_archive {
    const struct export *export;
    struct bundle bundle;
    char draft[PATH_MAX]; /* the folder, until it is whole */
};

bool export_tacc_makes_folder(const char *path)
{
    struct stat status;
    if (path && stat(path, &status) == 0)
        return S_ISDIR(status.st_mode);
    return path && !export_has_ending(path, ".tar") && !export_has_ending(path, ".gz") &&
           !export_has_ending(path, ".tgz");
}

/* A host's name comes from a file, and must not lead out of the folder. */
static void name_file(const struct export_host *host, char *out, size_t size)
{
    int length = snprintf(out, size, "%.255s", host->info->full_name);
    for (char *at = out; *at; at++)
        if (*at == '/' || (*at == '.' && at == out))
            *at = '_';
    snprintf(out + length, size - (size_t)length, "/%" PRId64, host->times[0] / 1000000000);
}

static int copy_text(struct tacc_archive *archive, const struct export_host *host, FILE *text,
                     struct js_error *error)
{
    char name[300], block[1 << 16];
    if (!tacc_text_write(text, js_run_get_info(archive->export->run), host))
        return error_no_memory(error);
    off_t size = ftello(text);
    if (size >= 0 && fseeko(text, 0, SEEK_SET) == 0 && !ferror(text)) {
        name_file(host, name, sizeof name);
        bundle_add(&archive->bundle, name, (size_t)size);
        for (size_t got; (got = fread(block, 1, sizeof block, text)); size -= (off_t)got)
            bundle_write(&archive->bundle, block, got);
    }
    return size || ferror(text)
               ? error_set(error, EIO,
                           "cannot write %s by way of a temporary file (see TMPDIR): %m",
                           archive->export->file.path)
               : bundle_check(&archive->bundle, error);
}

/* A tar file needs a member's size before its text. */
static int add_member(void *context, const struct export_host *host, struct js_error *error)
{
    int fd = file_open_nameless(error);
    if (fd < 0)
        return fd;
    FILE *text = fdopen(fd, "w+");
    int result = text ? copy_text(context, host, text, error) : error_no_memory(error);
    if (text)
        fclose(text);
    else
        close(fd);
    return result;
}

static int cannot_write(const struct tacc_archive *archive, struct js_error *error)
{
    return error_set(error, EIO, "cannot write %s: %m", archive->export->path);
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
    const struct tacc_archive *archive = context;
    if (is_interrupted())
        return error_set(error, EINTR, "interrupted");
    char name[300], path[sizeof archive->draft + sizeof name];
    name_file(host, name, sizeof name);
    snprintf(path, sizeof path, "%s/%.*s", archive->draft, (int)strcspn(name, "/"), name);
    if (mkdir(path, 0777) < 0)
        return cannot_write(archive, error);
    snprintf(path, sizeof path, "%s/%s", archive->draft, name);
    FILE *out = fopen(path, "wxe");
    if (!out)
        return cannot_write(archive, error);
    int result = !tacc_text_write(out, js_run_get_info(archive->export->run), host)
                     ? error_no_memory(error)
                 : fflush(out) != 0 || ferror(out) ? cannot_write(archive, error)
                                                   : 0;
    return fclose(out) != 0 && !result ? cannot_write(archive, error) : result;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static int fill_folder(struct export *export, struct tacc_archive *archive, struct js_error *error)
{
    size_t length = strlen(export->path);
    while (length > 1 && export->path[length - 1] == '/')
        length--;
    snprintf(archive->draft, sizeof archive->draft, "%.*s.part-XXXXXX", (int)length, export->path);
    if (!mkdtemp(archive->draft))
        return cannot_write(archive, error);
    mode_t mask = umask(0);
    umask(mask);
    chmod(archive->draft, 0777 & ~mask);
    int result = export_each_host(export, add_file, archive, error);
    if (!result && rename(archive->draft, export->path) < 0)
        result = errno == ENOTEMPTY || errno == EEXIST
                     ? error_set(error, EEXIST, "%s is not empty; name a new folder", export->path)
                     : cannot_write(archive, error);
    if (result < 0)
        nftw(archive->draft, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    return result;
}

/* A signal handler could not remove a folder, so signals wait until the next host. */
static int write_folder(struct export *export, struct tacc_archive *archive, struct js_error *error)
{
    sigset_t held, before;
    sigemptyset(&held);
    for (size_t i = 0; i < COUNT_OF(interruptions); i++)
        sigaddset(&held, interruptions[i]);
    pthread_sigmask(SIG_BLOCK, &held, &before);
    int result = fill_folder(export, archive, error);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

int export_tacc(struct export *export, struct js_error *error)
{
    struct tacc_archive archive = {.export = export};
    if (!export->file.stream)
        return write_folder(export, &archive, error);
    bool plain = export->path && export_has_ending(export->path, ".tar");
    bundle_start(&archive.bundle, plain ? BUNDLE_TAR : BUNDLE_TAR_GZ, &export->file,
                 (int64_t)export_seconds(js_run_get_info(export->run)->end));
    int result = export_each_host(export, add_member, &archive, error);
    return bundle_finish(&archive.bundle, result, error);
}
