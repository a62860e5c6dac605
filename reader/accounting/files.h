/* The files of accounting that an archive was given, or holds. */
#ifndef READER_ACCOUNTING_FILES_H
#define READER_ACCOUNTING_FILES_H

#include "reader/accounting/accounting.h"
#include "store/folder.h"

struct accounting_file {
    struct stored_file stored;
    bool asked_for; /* if so, failing to read it is an error and not a problem */
};

struct accounting_files {
    const struct js_archive *archive;
    ARRAY(struct accounting_file) list; /* a later one is believed over an earlier */
    struct arena memory;
};

/* Fills a zeroed list, which must be freed even after a failure. */
int accounting_files_list(const struct js_archive *archive, struct accounting_files *files,
                          struct js_error *error);
void accounting_files_free(struct accounting_files *files);

/* With the archive's options. */
struct accounting_reader accounting_reader_for(const struct js_archive *archive,
                                               accounting_record_fn *take, void *context,
                                               struct problems *problems);

/* As accounting_read_file. 1: it was read. 0: it could not be, and that is among the problems. */
int accounting_file_read(const struct accounting_reader *reader, const struct accounting_file *file,
                         struct accounting_resume *resume, struct js_error *error);

#endif
