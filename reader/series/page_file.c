#include "reader/series/page_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

enum {
    REGION_UNIT = 256 << 20,
    ALIGNMENT = 8
};

/* A mapping of part of the file. */
struct region {
    char *start;
    size_t size, used;
    uint64_t offset;
};

struct page_file {
    int fd;
    uint64_t size;
    ARRAY(struct region) regions;
    struct bytes image; /* of a chunk's columns */
};

int page_file_new(struct page_file **page_file, struct js_error *error)
{
    if (!(*page_file = calloc(1, sizeof **page_file)))
        return error_no_memory(error);
    (*page_file)->fd = file_open_nameless(NULL, error);
    return (*page_file)->fd < 0 ? (*page_file)->fd : 0;
}

void page_file_free(struct page_file *page_file)
{
    if (!page_file)
        return;
    for (size_t i = 0; i < page_file->regions.count; i++)
        munmap(page_file->regions.items[i].start, page_file->regions.items[i].size);
    if (page_file->fd >= 0)
        close(page_file->fd);
    free(page_file->regions.items);
    free(page_file->image.data);
    free(page_file);
}

static int fail(struct js_error *error)
{
    return error_from_errno(error,
                            "cannot keep a long job's values in a temporary file (see TMPDIR)");
}

static size_t aligned(size_t size)
{
    return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

int page_file_reserve(struct page_file *page_file, size_t size, void **address,
                      struct js_error *error)
{
    size_t count = page_file->regions.count;
    size = aligned(size);
    if (!count ||
        page_file->regions.items[count - 1].size - page_file->regions.items[count - 1].used <
            size) {
        struct region region = {.size = (size / REGION_UNIT + 1) * REGION_UNIT,
                                .offset = page_file->size};
        if (!ARRAY_RESERVE(page_file->regions, count + 1))
            return error_no_memory(error);
        region.start =
            mmap(NULL, region.size, PROT_READ, MAP_SHARED, page_file->fd, (off_t)page_file->size);
        if (region.start == MAP_FAILED)
            return fail(error);
        page_file->size += region.size;
        page_file->regions.items[page_file->regions.count++] = region;
    }
    struct region *last = &page_file->regions.items[page_file->regions.count - 1];
    *address = last->start + last->used;
    last->used += size;
    return 0;
}

/* Not through the mapping, where a full disk would be a signal. */
int page_file_write(struct page_file *page_file, void *address, const void *data, size_t size,
                    struct js_error *error)
{
    const struct region *region = page_file->regions.items;
    while ((uintptr_t)address - (uintptr_t)region->start >= region->size)
        region++;
    uint64_t offset = region->offset + (uint64_t)((char *)address - region->start);
    if (lseek(page_file->fd, (off_t)offset, SEEK_SET) < 0 ||
        (errno = -file_write_all(page_file->fd, data, size)))
        return fail(error);
    return 0;
}

/* Copies to the image's end, and gives the address that the bytes will have. */
static const void *add_to_image(struct bytes *image, char *address, const void *data, size_t size)
{
    if (!data)
        return NULL;
    memcpy(image->data + image->size, data, size);
    image->size += aligned(size);
    return address + image->size - aligned(size);
}

int page_file_take_columns(struct page_file *page_file, struct chunk *chunk, struct js_error *error)
{
    struct bytes *image = &page_file->image;
    size_t n_rows = chunk->samples.count, size = 0;
    for (size_t i = 0; i < chunk->blocks.count; i++) {
        const struct block *block = &chunk->blocks.items[i];
        for (size_t cell = 0; cell < block->n_devices * block->type->n_keys; cell++)
            size += sizeof *block->columns + (block->columns[cell].present ? aligned(n_rows) : 0) +
                    (block->columns[cell].values ? n_rows * sizeof(uint64_t) : 0);
    }
    void *address = NULL;
    int result = bytes_reserve(image, size) < 0
                     ? error_no_memory(error)
                     : page_file_reserve(page_file, size + 1, &address, error);
    image->size = 0;
    for (size_t i = 0; !result && i < chunk->blocks.count; i++) {
        struct block *block = &chunk->blocks.items[i];
        size_t n_cells = block->n_devices * block->type->n_keys;
        struct packed_column *columns = (struct packed_column *)(image->data + image->size);
        block->columns = add_to_image(image, address, block->columns, n_cells * sizeof *columns);
        for (struct packed_column *column = columns; column < columns + n_cells; column++) {
            column->values =
                add_to_image(image, address, column->values, n_rows * sizeof(uint64_t));
            column->present = add_to_image(image, address, column->present, n_rows);
        }
    }
    if (result < 0)
        return result;
    arena_free(&chunk->columns);
    return page_file_write(page_file, address, image->data, image->size, error);
}

void page_file_release_pages(const struct page_file *page_file)
{
    for (size_t i = 0; page_file && i < page_file->regions.count; i++)
        madvise(page_file->regions.items[i].start, page_file->regions.items[i].size, MADV_DONTNEED);
}
