/* SQLite reads a layer through a file system of ours, so that it takes no locks, works over HTTP,
 * and meets no damage: each page is followed by a checksum. */
#include "reader/index/layer.h"

#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "reader/core/applications.h"

enum {
    PAGE = 16384, /* large, so that a server is asked for few */
    STORED_PAGE = PAGE + sizeof(uint32_t)
};

struct open_file {
    sqlite3_file base;
    struct layer_file *file;
};

static struct layer_file *file_of(sqlite3_file *handle)
{
    return ((struct open_file *)handle)->file;
}

static uint32_t checksum(const struct layer *layer, uint64_t number, const void *page)
{
    return htole32(libdeflate_crc32((uint32_t)(layer->name + number), page, PAGE));
}

static int read_page(sqlite3_file *handle, void *out, int size, sqlite3_int64 offset)
{
    struct layer_file *file = file_of(handle);
    const struct layer *layer = file->layer;
    uint64_t number = (uint64_t)offset / PAGE, start = number * STORED_PAGE;
    if (start + STORED_PAGE > layer->size || offset % PAGE + size > PAGE) {
        memset(out, 0, (size_t)size);
        return SQLITE_IOERR_SHORT_READ;
    }
    const char *page = layer->place == IN_MEMORY ? layer->image.data + start : file->page.data;
    if (layer->place != IN_MEMORY && (!page || file->page_number != number)) {
        file->page_number = UINT64_MAX;
        if (bytes_reserve(&file->page, STORED_PAGE) < 0)
            return SQLITE_IOERR_NOMEM;
        page = file->page.data;
        if (file->read(file->read_context, file, start, STORED_PAGE, file->page.data) < 0)
            return SQLITE_IOERR_READ;
        uint32_t right = checksum(layer, number, page);
        if (memcmp(page + PAGE, &right, sizeof right) != 0)
            return SQLITE_CORRUPT;
        file->page_number = number;
    }
    memcpy(out, page + offset % PAGE, (size_t)size);
    return SQLITE_OK;
}

static int write_page(sqlite3_file *handle, const void *data, int size, sqlite3_int64 offset)
{
    struct layer *layer = file_of(handle)->layer;
    uint64_t number = (uint64_t)offset / PAGE, end = (number + 1) * STORED_PAGE;
    if (!file_of(handle)->is_new || size != PAGE || offset % PAGE)
        return SQLITE_IOERR_WRITE;
    if (end + BYTES_PADDING > layer->image.capacity &&
        bytes_reserve(&layer->image, end + end / 2 + 8 * STORED_PAGE) < 0)
        return SQLITE_IOERR_NOMEM;
    if (end > layer->size) {
        memset(layer->image.data + layer->size, 0, end - STORED_PAGE - layer->size);
        layer->size = end;
    }
    uint32_t sum = checksum(layer, number, data);
    memcpy(mempcpy(layer->image.data + end - STORED_PAGE, data, PAGE), &sum, sizeof sum);
    return SQLITE_OK;
}

static int tell_size(sqlite3_file *handle, sqlite3_int64 *size)
{
    *size = (sqlite3_int64)file_of(handle)->layer->size / STORED_PAGE * PAGE;
    return SQLITE_OK;
}

static int truncate_pages(sqlite3_file *handle, sqlite3_int64 size)
{
    struct layer *layer = file_of(handle)->layer;
    if (file_of(handle)->is_new && (uint64_t)size / PAGE * STORED_PAGE < layer->size)
        layer->size = (uint64_t)size / PAGE * STORED_PAGE;
    return SQLITE_OK;
}

static int do_nothing(sqlite3_file *handle)
{
    (void)handle;
    return SQLITE_OK;
}

static int ignore(sqlite3_file *handle, int level)
{
    (void)handle, (void)level;
    return SQLITE_OK;
}

static int is_reserved(sqlite3_file *handle, int *answer)
{
    (void)handle;
    return *answer = 0;
}

static int control(sqlite3_file *handle, int operation, void *argument)
{
    (void)handle, (void)operation, (void)argument;
    return SQLITE_NOTFOUND;
}

static int describe(sqlite3_file *handle)
{
    return file_of(handle)->is_new ? 0 : SQLITE_IOCAP_IMMUTABLE;
}

/* Temporary files, as for sorting, are SQLite's own. */
static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *handle, int flags,
                     int *flags_out)
{
    static const sqlite3_io_methods methods = {.iVersion = 1,
                                               .xClose = do_nothing,
                                               .xRead = read_page,
                                               .xWrite = write_page,
                                               .xTruncate = truncate_pages,
                                               .xSync = ignore,
                                               .xFileSize = tell_size,
                                               .xLock = ignore,
                                               .xUnlock = ignore,
                                               .xCheckReservedLock = is_reserved,
                                               .xFileControl = control,
                                               .xSectorSize = do_nothing,
                                               .xDeviceCharacteristics = describe};
    struct layer_file *file = (struct layer_file *)vfs;
    if (!(flags & SQLITE_OPEN_MAIN_DB))
        return name ? SQLITE_CANTOPEN
                    : file->usual->xOpen(file->usual, name, handle, flags, flags_out);
    *(struct open_file *)handle = (struct open_file){{&methods}, file};
    if (flags_out)
        *flags_out = flags;
    return SQLITE_OK;
}

static int find_no_file(sqlite3_vfs *vfs, const char *name, int flags, int *answer)
{
    (void)vfs, (void)name, (void)flags;
    return *answer = 0;
}

static int keep_name(sqlite3_vfs *vfs, const char *name, int size, char *out)
{
    (void)vfs;
    snprintf(out, (size_t)size, "%s", name);
    return SQLITE_OK;
}

static void tell_if_live(sqlite3_context *context, int n_arguments, sqlite3_value **arguments)
{
    (void)n_arguments;
    const struct layer_file *file = sqlite3_user_data(context);
    sqlite3_result_int(context, layer_has_live(file->layer, sqlite3_value_int64(arguments[0])));
}

static void tell_if_passes(sqlite3_context *context, int n_arguments, sqlite3_value **arguments)
{
    const struct layer_file *file = sqlite3_user_data(context);
    const char *texts[3] = {NULL};
    for (int i = 1; i < n_arguments; i++) {
        if (sqlite3_value_type(arguments[i]) != SQLITE_NULL &&
            !(texts[i] = (const char *)sqlite3_value_text(arguments[i]))) {
            sqlite3_result_error_nomem(context);
            return;
        }
    }
    sqlite3_result_int(context,
                       file->test && file->test(file->test_context, sqlite3_value_int(arguments[0]),
                                                texts[1], texts[2]));
}

/* The index holds programs, so that a changed map also applies to old runs. */
static void tell_application(sqlite3_context *context, int n_arguments, sqlite3_value **arguments)
{
    (void)n_arguments;
    const struct layer_file *file = sqlite3_user_data(context);
    const char *program = (const char *)sqlite3_value_text(arguments[0]);
    if (!program && sqlite3_value_type(arguments[0]) != SQLITE_NULL)
        sqlite3_result_error_nomem(context);
    else
        sqlite3_result_text(context, program_application(file->applications, program), -1,
                            SQLITE_TRANSIENT);
}

static int order_as_versions(void *context, int a_size, const void *a, int b_size, const void *b)
{
    (void)context;
    char one[1024], other[sizeof one];
    size_t a_length = (size_t)a_size < sizeof one ? (size_t)a_size : sizeof one - 1;
    size_t b_length = (size_t)b_size < sizeof one ? (size_t)b_size : sizeof one - 1;
    *(char *)mempcpy(one, a_size ? a : "", a_length) =
        *(char *)mempcpy(other, b_size ? b : "", b_length) = '\0';
    int order = strverscmp(one, other);
    return order || a_size != b_size || !a_size ? order ? order : a_size - b_size
                                                : memcmp(a, b, (size_t)a_size);
}

int add_version_order(sqlite3 *database)
{
    return sqlite3_create_collation(database, "version", SQLITE_UTF8, NULL, order_as_versions);
}

int layer_open(struct layer *layer, layer_read_fn *read, void *context)
{
    sqlite3_vfs *usual = sqlite3_vfs_find(NULL);
    struct layer_file *file = layer->file = usual ? malloc(sizeof *file) : NULL;
    if (!file)
        return SQLITE_NOMEM;
    *file = (struct layer_file){.vfs = *usual,
                                .usual = usual,
                                .layer = layer,
                                .is_new = !layer->size,
                                .read = read,
                                .read_context = context,
                                .fd = -1};
    snprintf(file->vfs_name, sizeof file->vfs_name, "jobstats-%p", (void *)file);
    file->vfs.zName = file->vfs_name;
    file->vfs.xOpen = open_file;
    file->vfs.xAccess = find_no_file;
    file->vfs.xFullPathname = keep_name;
    int code = sqlite3_vfs_register(&file->vfs, 0);
    if (!code)
        code = sqlite3_open_v2("layer", &file->database,
                               SQLITE_OPEN_NOMUTEX |
                                   (file->is_new ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY),
                               file->vfs_name);
    if (!code)
        code =
            sqlite3_exec(file->database,
                         file->is_new ? "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF"
                                      : "PRAGMA trusted_schema = OFF; PRAGMA cell_size_check = ON",
                         NULL, NULL, NULL);
    if (!code)
        code = sqlite3_create_function(file->database, "live", 1, SQLITE_UTF8, file, tell_if_live,
                                       NULL, NULL);
    if (!code)
        code = sqlite3_create_function(file->database, "passes", 3, SQLITE_UTF8, file,
                                       tell_if_passes, NULL, NULL);
    if (!code)
        code = sqlite3_create_function(file->database, "application", 1, SQLITE_UTF8, file,
                                       tell_application, NULL, NULL);
    return code ? code : add_version_order(file->database);
}

void layer_close(struct layer *layer)
{
    struct layer_file *file = layer->file;
    if (!file)
        return;
    for (size_t i = 0; i < LAYER_STATEMENTS; i++)
        sqlite3_finalize(file->statements[i]);
    sqlite3_close(file->database);
    sqlite3_vfs_unregister(&file->vfs);
    if (file->fd >= 0)
        close(file->fd);
    free(file->page.data);
    free(file->ahead.data);
    free(file);
    layer->file = NULL;
}

void layer_free(struct layer *layer)
{
    if (!layer)
        return;
    layer_close(layer);
    free(layer->dead);
    free(layer->image.data);
    free(layer);
}
