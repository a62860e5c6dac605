/* Whole files in memory, and folders. */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* Zero bytes that follow the contents, so that parsers may read a word past the end. */
enum {
    BYTES_PADDING = 32
};

/* A reusable buffer. A zeroed one is empty; free(data) releases it. */
struct bytes {
    char *data;
    size_t size, capacity;
};

/* Makes room for `size` bytes and the padding, keeping the contents. 0 or -ENOMEM. */
int bytes_reserve(struct bytes *bytes, size_t size);

/* Sets the size, which must have been reserved, and writes the padding. */
void bytes_finish(struct bytes *bytes, size_t size);

/* Reads a regular file. 0, -EFBIG if it is over `limit`, or another -errno. */
int file_read(const char *path, size_t limit, struct bytes *out);
int file_read_open(int fd, size_t limit, struct bytes *out);

/* Reads exactly `size` bytes. 0, -ESTALE if the file ends before them, or another -errno. */
int file_read_at(int fd, uint64_t offset, void *out, size_t size);

/* Reads text, which must hold no NUL byte. A failure's message names the file. */
int file_read_text(const char *path, size_t limit, struct bytes *out, struct js_error *error);

/* Writes all of it, through short writes and signals. 0 or -errno. */
int file_write_all(int fd, const void *data, size_t size);

/* A descriptor of a new file that has no name, or -errno. A NULL folder means $TMPDIR. */
int file_open_nameless(const char *folder, struct js_error *error);

/* Likewise, but it has a name, which the caller removes. */
int file_open_temporary(const char *folder, char path[PATH_MAX], struct js_error *error);

/* Whether it is a real folder, in which only `owner` can put things. */
bool file_is_folder_of(const char *path, uid_t owner);

/* As mkdir -p: only the last folder gets `mode`. 0, or -errno, which errno also holds. */
int file_make_folders(const char *path, mode_t mode);

/* Opens a relative path of folders below `top`, following no link. With `make`, it makes what is
 * missing. A descriptor, or -errno. */
int file_enter_folders(int top, const char *folders, bool make);

/* Puts a folder's names on disk. 0 or -errno. */
int file_sync_folder(int fd);

#endif
