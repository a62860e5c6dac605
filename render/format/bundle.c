#include "render/format/bundle.h"

#include <string.h>

static la_ssize_t write_block(struct archive *archive, void *context, const void *data, size_t size)
{
    const struct bundle *bundle = context;
    if (bundle->abandoned || fwrite(data, 1, size, bundle->output->stream) == size)
        return (la_ssize_t)size;
    bundle->library.set_error(archive, errno, "%s", strerror(errno));
    return -1;
}

static void note(struct bundle *bundle, bool succeeded)
{
    if (succeeded || bundle->result)
        return;
    const char *cause = bundle->archive ? bundle->library.error_string(bundle->archive) : NULL;
    bundle->result = error_set(&bundle->failure, EIO, "cannot write %s: %s", bundle->output->name,
                               cause ? cause : "out of memory");
}

void bundle_start(struct bundle *bundle, enum bundle_kind kind, const struct output *output,
                  int64_t time)
{
    *bundle = (struct bundle){.output = output, .time = time};
    if (!libarchive_load(&bundle->library)) {
        bundle->result =
            error_set(&bundle->failure, ENOSYS, "writing %s needs " LIBARCHIVE_NAME, output->name);
        return;
    }
    struct archive *archive = bundle->archive = bundle->library.write_new();
    note(bundle, archive);
    if (bundle->result)
        return;
    if (kind == BUNDLE_ZIP) {
        note(bundle, bundle->library.write_set_format_zip(archive) == ARCHIVE_OK);
        /* Higher levels take several times as long on counters, and save little. */
        bundle->library.write_set_format_option(archive, "zip", "compression-level", "1");
    } else {
        note(bundle, bundle->library.write_set_format_gnutar(archive) == ARCHIVE_OK);
    }
    if (kind == BUNDLE_TAR_GZ)
        note(bundle, bundle->library.write_add_filter_gzip(archive) == ARCHIVE_OK);
    bundle->library.write_set_bytes_in_last_block(archive, 1);
    note(bundle,
         bundle->library.write_open(archive, bundle, NULL, write_block, NULL) == ARCHIVE_OK);
}

void bundle_add(struct bundle *bundle, const char *name, size_t size)
{
    struct archive_entry *entry = bundle->result ? NULL : bundle->library.entry_new();
    if (entry) {
        bundle->library.entry_set_pathname(entry, name);
        bundle->library.entry_set_size(entry, (la_int64_t)size);
        bundle->library.entry_set_mode(entry, AE_IFREG | 0644);
        bundle->library.entry_set_mtime(entry, bundle->time, 0);
    }
    note(bundle, entry && bundle->library.write_header(bundle->archive, entry) >= ARCHIVE_WARN);
    if (entry)
        bundle->library.entry_free(entry);
}

void bundle_write(struct bundle *bundle, const void *data, size_t size)
{
    for (const char *next = data; size && !bundle->result;) {
        la_ssize_t written = bundle->library.write_data(bundle->archive, next, size);
        note(bundle, written > 0);
        next += written > 0 ? written : 0;
        size -= written > 0 ? (size_t)written : 0;
    }
}

int bundle_check(const struct bundle *bundle, struct js_error *error)
{
    if (bundle->result)
        *error = bundle->failure;
    return bundle->result;
}

int bundle_finish(struct bundle *bundle, int result, struct js_error *error)
{
    /* Closing writes the trailer, with which a pipe's reader would take a part for the whole. */
    bundle->abandoned = result < 0;
    if (bundle->archive) {
        note(bundle, bundle->library.write_close(bundle->archive) == ARCHIVE_OK);
        bundle->library.write_free(bundle->archive);
    }
    return result < 0 ? result : bundle_check(bundle, error);
}
