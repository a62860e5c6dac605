/* libarchive, loaded only when a tar or zip file is read or written. Linking it, with the XML, ICU
 * and C++ libraries that it needs, would treble the time that every command takes to start. */
#ifndef BASE_LIBARCHIVE_H
#define BASE_LIBARCHIVE_H

#include <archive.h>
#include <archive_entry.h>
#include <stdbool.h>

#define LIBARCHIVE_NAME "libarchive.so.13"
#define LIBARCHIVE_FUNCTIONS(X)       \
    X(entry_filetype);                \
    X(entry_free);                    \
    X(entry_hardlink);                \
    X(entry_new);                     \
    X(entry_pathname);                \
    X(entry_set_mode);                \
    X(entry_set_mtime);               \
    X(entry_set_pathname);            \
    X(entry_set_size);                \
    X(error_string);                  \
    X(read_data);                     \
    X(read_free);                     \
    X(read_new);                      \
    X(read_next_header);              \
    X(read_open);                     \
    X(read_support_format_tar);       \
    X(set_error);                     \
    X(write_add_filter_gzip);         \
    X(write_close);                   \
    X(write_data);                    \
    X(write_free);                    \
    X(write_header);                  \
    X(write_new);                     \
    X(write_open);                    \
    X(write_set_bytes_in_last_block); \
    X(write_set_format_gnutar);       \
    X(write_set_format_option);       \
    X(write_set_format_zip)

/* archive_NAME is the member NAME. */
struct libarchive {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declaration */
#define DECLARE(name) __typeof__(archive_##name) *(name)
    LIBARCHIVE_FUNCTIONS(DECLARE);
#undef DECLARE
};

/* False if it is not installed. It stays loaded, so there is nothing to release. */
bool libarchive_load(struct libarchive *functions);

#endif
