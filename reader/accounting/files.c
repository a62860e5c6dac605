#include "reader/accounting/files.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/core/archive.h"
#include "reader/input/files.h"

static bool add_file(struct accounting_files *files, struct stored_file stored, bool asked_for)
{
    for (size_t i = 0; asked_for && i < files->list.count; i++) {
        struct accounting_file *known = &files->list.items[i];
        if (stored.inode
                ? known->stored.inode == stored.inode && known->stored.device == stored.device
                : text_equal(known->stored.path, stored.path)) {
            known->asked_for = true;
            return true;
        }
    }
    stored.path = arena_strdup(&files->memory, stored.path);
    stored.folder = NULL;
    return stored.path && ARRAY_PUSH(files->list, (struct accounting_file){stored, asked_for});
}

static int add_found_file(void *context, const char *path, struct js_error *error)
{
    struct accounting_files *files = context;
    return add_file(files, archive_examine(files->archive, path), false) ? 0
                                                                         : error_no_memory(error);
}

static int add_beside_archive(const struct js_archive *archive, const char *path,
                              struct accounting_files *files, struct js_error *error)
{
    return store_is_url(path) ? accounting_each_url(archive, path, add_found_file, files, error)
                              : accounting_each_file(path, add_found_file, files, error);
}

static int add_named_path(const struct js_archive *archive, struct accounting_files *files,
                          const char *path, struct js_error *error)
{
    if (archive_holds_archive(archive, path))
        return add_beside_archive(archive, path, files, error);
    struct listing listing = {0};
    int result = archive_list(archive, path, &listing, error);
    for (size_t i = 0; !result && i < listing.files.count; i++)
        if (!add_file(files, listing.files.items[i], text_equal(listing.files.items[i].path, path)))
            result = error_no_memory(error);
    listing_free(&listing);
    return result;
}

int accounting_files_list(const struct js_archive *archive, struct accounting_files *files,
                          struct js_error *error)
{
    files->archive = archive;
    int result =
        archive->holds_archive ? add_beside_archive(archive, archive->path, files, error) : 0;
    for (size_t i = 0; !result && i < archive->accounting.paths.count; i++)
        result = add_named_path(archive, files, archive->accounting.paths.items[i], error);
    return result;
}

void accounting_files_free(struct accounting_files *files)
{
    free(files->list.items);
    arena_free(&files->memory);
}

struct accounting_reader accounting_reader_for(const struct js_archive *archive,
                                               accounting_record_fn *take, void *context,
                                               struct problems *problems)
{
    return (struct accounting_reader){.take = take,
                                      .context = context,
                                      .problems = problems,
                                      .archive = archive,
                                      .columns = archive->accounting.columns,
                                      .dates = archive->accounting.dates,
                                      .zone = archive->accounting.zone};
}

int accounting_file_read(const struct accounting_reader *reader, const struct accounting_file *file,
                         struct accounting_resume *resume, struct js_error *error)
{
    const char *path = file->stored.path;
    struct js_error failure;
    int result = accounting_read_file(reader, path, resume, &failure);
    /* To callers, -EINVAL means a bad filter. */
    if (result < 0 && (file->asked_for || result == -ENOMEM || result == -EREMOTEIO))
        return error_set(error, result == -EINVAL ? EBADMSG : -result, "%s", failure.message);
    if (result < 0) {
        const char *cause =
            failure.message + (text_starts(failure.message, path) ? strlen(path) : 0);
        problems_add(reader->problems, JS_PROBLEM_UNREADABLE, path, "", "%s",
                     cause + strspn(cause, ": "));
    }
    return reader->problems->out_of_memory ? error_no_memory(error) : result >= 0;
}
