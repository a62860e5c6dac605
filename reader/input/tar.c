#include "reader/input/tar.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/libarchive.h"

enum {
    BLOCK = 512,
    MAGIC_AT = 257,
    CHUNK = 64 * 1024
};

static size_t inflate_start(unsigned char *data, size_t size, unsigned char *out)
{
    z_stream stream = {
        .next_in = data, .avail_in = (uInt)size, .next_out = out, .avail_out = BLOCK};
    if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK)
        return 0;
    inflate(&stream, Z_SYNC_FLUSH);
    inflateEnd(&stream);
    return BLOCK - stream.avail_out;
}

bool tar_recognise(const char *path)
{
    unsigned char start[4 * BLOCK], inflated[BLOCK];
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    ssize_t size = read(fd, start, sizeof start);
    close(fd);
    if (size > 2 && start[0] == 0x1f && start[1] == 0x8b)
        return inflate_start(start, (size_t)size, inflated) == BLOCK &&
               memcmp(inflated + MAGIC_AT, "ustar", 5) == 0;
    return size >= BLOCK && memcmp(start + MAGIC_AT, "ustar", 5) == 0;
}

const char *tar_member_folder(const char *name, char out[REC_MAX_NAME + 1])
{
    const char *end = strrchr(name, '/');
    if (!end)
        return NULL;
    const char *start = memrchr(name, '/', (size_t)(end - name));
    start = start ? start + 1 : name;
    snprintf(out, REC_MAX_NAME + 1, "%.*s", (int)(end - start), start);
    return *out && *out != '.' ? out : NULL;
}

/* zlib, and not libarchive, undoes the gzip: libarchive does not verify its checksum. */
struct tar_stream {
    gzFile file;
    struct libarchive library;
    char chunk[CHUNK];
};

static la_ssize_t read_chunk(struct archive *tar, void *context, const void **chunk)
{
    struct tar_stream *stream = context;
    int size = gzread(stream->file, stream->chunk, sizeof stream->chunk);
    if (size < 0)
        stream->library.set_error(tar, EIO, "corrupt gzip data");
    *chunk = stream->chunk;
    return size;
}

static int read_member(const struct tar_stream *stream, struct archive *tar, struct bytes *out)
{
    size_t size = 0;
    for (;;) {
        if (size > LARGEST_CONTENTS)
            return -EFBIG;
        if (bytes_reserve(out, size + CHUNK) < 0)
            return -ENOMEM;
        la_ssize_t got = stream->library.read_data(tar, out->data + size, CHUNK);
        if (got <= 0) {
            bytes_finish(out, size);
            return got ? -EBADMSG : 0;
        }
        size += (size_t)got;
    }
}

static void report(struct problems *problems, enum js_problem_kind kind, const char *path,
                   struct tar_stream *stream, const char *cause)
{
    char place[32];
    snprintf(place, sizeof place, "byte %lld", (long long)gzoffset(stream->file));
    problems_add(problems, kind, path, place, "%s", cause ? cause : "not a sound tar file");
}

static int take_members(const struct tar_stream *stream, struct archive *tar, struct loader *loader,
                        tar_member_fn *take, void *context)
{
    struct archive_entry *entry;
    for (size_t number = 1;; number++) {
        int status = stream->library.read_next_header(tar, &entry);
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return status == ARCHIVE_EOF ? 0 : -EBADMSG;
        const char *name = stream->library.entry_pathname(entry);
        if (stream->library.entry_filetype(entry) != AE_IFREG ||
            stream->library.entry_hardlink(entry) || !name)
            continue;
        int result = read_member(stream, tar, &loader->stored);
        if (!result)
            result = take(context, number, name, loader);
        if (result < 0)
            return result;
    }
}

static int read_stream(const char *path, struct tar_stream *stream, struct loader *loader,
                       tar_member_fn *take, void *context, struct problems *problems)
{
    struct archive *tar = stream->library.read_new();
    if (!tar)
        return -ENOMEM;
    stream->library.read_support_format_tar(tar);
    int result = stream->library.read_open(tar, stream, NULL, read_chunk, NULL) == ARCHIVE_OK
                     ? take_members(stream, tar, loader, take, context)
                     : -EBADMSG;
    int gzip_status = Z_OK;
    if (!result || result == -EBADMSG) {
        while (gzread(stream->file, stream->chunk, sizeof stream->chunk) > 0)
            continue;
        gzerror(stream->file, &gzip_status);
    }
    if (gzip_status == Z_DATA_ERROR) {
        report(problems, JS_PROBLEM_DAMAGED, path, stream,
               "the gzip data is corrupt, so none of it can be trusted");
        result = TAR_UNTRUSTED;
    } else if (result == -EFBIG) {
        report(problems, JS_PROBLEM_UNREADABLE, path, stream, "a member is over 2 GiB");
    } else if (gzip_status == Z_BUF_ERROR) {
        report(problems, JS_PROBLEM_CUT_SHORT, path, stream, "the gzip data is cut short");
    } else if (result == -EBADMSG) {
        report(problems, JS_PROBLEM_DAMAGED, path, stream, stream->library.error_string(tar));
    }
    stream->library.read_free(tar);
    return result == -EBADMSG || result == -EFBIG ? 0 : result;
}

int tar_each_in(int fd, const char *path, struct loader *loader, tar_member_fn *take, void *context,
                struct problems *problems)
{
    struct tar_stream stream;
    if (!(stream.file = gzdopen(fd, "rb"))) {
        close(fd);
        return -ENOMEM;
    }
    int result = 0;
    if (libarchive_load(&stream.library))
        result = read_stream(path, &stream, loader, take, context, problems);
    else
        problems_add(problems, JS_PROBLEM_UNREADABLE, path, "",
                     "reading tar files needs " LIBARCHIVE_NAME);
    gzclose(stream.file);
    return result;
}

int tar_each(const char *path, struct loader *loader, tar_member_fn *take, void *context,
             struct problems *problems)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        return tar_each_in(fd, path, loader, take, context, problems);
    problems_add(problems, JS_PROBLEM_UNREADABLE, path, "", "%m");
    return 0;
}
