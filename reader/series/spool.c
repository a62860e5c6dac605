#include "reader/series/spool.h"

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

struct spool {
    int fd;
    uint64_t size;
    ARRAY(struct region) regions;
    struct bytes image; /* of a chunk's columns */
};

int spool_new(struct spool **spool, struct js_error *error)
{
    if (!(*spool = calloc(1, sizeof **spool)))
        return error_no_memory(error);
    (*spool)->fd = file_open_nameless(error);
    return (*spool)->fd < 0 ? (*spool)->fd : 0;
}

void spool_free(struct spool *spool)
{
    if (!spool)
        return;
    for (size_t i = 0; i < spool->regions.count; i++)
        munmap(spool->regions.items[i].start, spool->regions.items[i].size);
    if (spool->fd >= 0)
        close(spool->fd);
    free(spool->regions.items);
    free(spool->image.data);
    free(spool);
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

int spool_reserve(struct spool *spool, size_t size, void **address, struct js_error *error)
{
    size_t count = spool->regions.count;
    size = aligned(size);
    if (!count ||
        spool->regions.items[count - 1].size - spool->regions.items[count - 1].used < size) {
        struct region region = {.size = (size / REGION_UNIT + 1) * REGION_UNIT,
                                .offset = spool->size};
        if (!ARRAY_RESERVE(spool->regions, count + 1))
            return error_no_memory(error);
        region.start =
            mmap(NULL, region.size, PROT_READ, MAP_SHARED, spool->fd, (off_t)spool->size);
        if (region.start == MAP_FAILED)
            return fail(error);
        spool->size += region.size;
        spool->regions.items[spool->regions.count++] = region;
    }
    struct region *last = &spool->regions.items[spool->regions.count - 1];
    *address = last->start + last->used;
    last->used += size;
    return 0;
}

/* Not through the mapping, where a full disk would be a signal. */
int spool_write(struct spool *spool, void *address, const void *data, size_t size,
                struct js_error *error)
{
    const struct region *region = spool->regions.items;
    while ((uintptr_t)address - (uintptr_t)region->start >= region->size)
        region++;
    uint64_t offset = region->offset + (uint64_t)((char *)address - region->start);
    if (lseek(spool->fd, (off_t)offset, SEEK_SET) < 0 ||
        (errno = -file_write_all(spool->fd, data, size)))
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

int spool_take_columns(struct spool *spool, struct chunk *chunk, struct js_error *error)
{
    struct bytes *image = &spool->image;
    size_t n_rows = chunk->samples.count, size = 0;
    for (size_t i = 0; i < chunk->blocks.count; i++) {
        const struct block *block = &chunk->blocks.items[i];
        for (size_t cell = 0; cell < block->n_devices * block->type->n_keys; cell++)
            size += sizeof *block->columns + (block->columns[cell].present ? aligned(n_rows) : 0) +
                    (block->columns[cell].values ? n_rows * sizeof(uint64_t) : 0);
    }
    void *address = NULL;
    int result = bytes_reserve(image, size) < 0 ? error_no_memory(error)
                                                : spool_reserve(spool, size + 1, &address, error);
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
    return spool_write(spool, address, image->data, image->size, error);
}

void spool_release_pages(const struct spool *spool)
{
    for (size_t i = 0; spool && i < spool->regions.count; i++)
        madvise(spool->regions.items[i].start, spool->regions.items[i].size, MADV_DONTNEED);
}
