/* A TACC Stats archive, HOST/START for each host, as a tar file. */
#include <unistd.h>

#include "base/file.h"
#include "render/export/tacc_text.h"
#include "render/format/bundle.h"

struct tacc_archive {
    const struct export *export;
    struct bundle bundle;
};

static int copy_text(struct tacc_archive *archive, const struct export_host *host, FILE *text,
                     struct js_error *error)
{
    char name[300], block[1 << 16];
    if (!tacc_text_write(text, js_run_get_info(archive->export->run), host))
        return error_no_memory(error);
    off_t size = ftello(text);
    if (size >= 0 && fseeko(text, 0, SEEK_SET) == 0 && !ferror(text)) {
        tacc_file_name(host, name, sizeof name);
        bundle_add(&archive->bundle, name, (size_t)size);
        for (size_t got; (got = fread(block, 1, sizeof block, text)); size -= (off_t)got)
            bundle_write(&archive->bundle, block, got);
    }
    return size || ferror(text)
               ? error_set(error, EIO,
                           "cannot write %s by way of a temporary file (see TMPDIR): %m",
                           archive->export->output.name)
               : bundle_check(&archive->bundle, error);
}

/* A tar file needs a member's size before its text. */
static int add_member(void *context, const struct export_host *host, struct js_error *error)
{
    int fd = file_open_nameless(NULL, error);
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

int export_tacc(struct export *export, struct js_error *error)
{
    struct tacc_archive archive = {.export = export};
    bool plain = path_has_ending(export->output.name, ".tar");
    bundle_start(&archive.bundle, plain ? BUNDLE_TAR : BUNDLE_TAR_GZ, &export->output,
                 (int64_t)export_seconds(js_run_get_info(export->run)->end));
    int result = export_each_host(export, add_member, &archive, error);
    return bundle_finish(&archive.bundle, result, error);
}
