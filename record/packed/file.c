/* Opens a packed file by its footer, or else by the heads of its blocks. */
#include <errno.h>
#include <stdlib.h>

#include "record/packed/index.h"

/* Kept apart from -errno, which a source may return. */
enum verdict {
    PARCEL_SOUND,
    PARCEL_CUT,
    PARCEL_BROKEN,
    PARCEL_NEWER
};

struct open_file {
    struct packed_file file; /* first: callers hold this */
    struct packed_index index;
    ARRAY(uint8_t *) buffers; /* that the index points into */
    size_t allowance;         /* bytes of index that may yet be read */
    uint64_t footer_offset;
    unsigned newer_version;
};

int packed_read(const struct packed_source *source, uint64_t offset, size_t size, void *out)
{
    if (source->read)
        return source->read(source->context, offset, size, out);
    memcpy(out, (const uint8_t *)source->context + offset, size);
    return 0;
}

static bool is_signature(const void *data)
{
    return memcmp(data, PACKED_SIGNATURE, SIGNATURE_SIZE) == 0;
}

bool packed_recognise(const void *data, size_t size)
{
    return size >= SIGNATURE_SIZE &&
           (is_signature(data) || is_signature((const char *)data + size - SIGNATURE_SIZE));
}

static uint8_t *new_buffer(struct open_file *open, size_t size)
{
    uint8_t *buffer = malloc(size + 1);
    if (buffer && ARRAY_PUSH(open->buffers, buffer))
        return buffer;
    free(buffer);
    return NULL;
}

static bool is_sealed(const uint8_t *parcel, size_t size, uint64_t offset)
{
    return load_u32(parcel) == checksum_at(offset, parcel + CHECKSUM_SIZE, size - CHECKSUM_SIZE);
}

static int inflate_body(struct open_file *open, const uint8_t **body, size_t size, size_t inflated)
{
    enum {
        BEST_RATIO = 1032
    };
    if (inflated / BEST_RATIO > size)
        return PARCEL_BROKEN;
    uint8_t *out = new_buffer(open, inflated);
    struct libdeflate_decompressor *decompressor = out ? libdeflate_alloc_decompressor() : NULL;
    if (!decompressor)
        return -ENOMEM;
    enum libdeflate_result result =
        libdeflate_deflate_decompress(decompressor, *body, size, out, inflated, NULL);
    libdeflate_free_decompressor(decompressor);
    *body = out;
    return result == LIBDEFLATE_SUCCESS ? PARCEL_SOUND : PARCEL_BROKEN;
}

/* Adds a sealed parcel's entries to the index. */
static int read_entries(struct open_file *open, const uint8_t *parcel, size_t size)
{
    const uint8_t *body = parcel + PARCEL_PREFIX;
    size_t inflated = load_u32(parcel + PARCEL_INFLATED_AT);
    if (inflated > open->allowance)
        return PARCEL_BROKEN;
    open->allowance -= inflated;
    int result = PARCEL_BROKEN;
    if (parcel[PARCEL_CODING_AT] == CODING_DEFLATE)
        result = inflate_body(open, &body, size - PARCEL_PREFIX, inflated);
    else if (parcel[PARCEL_CODING_AT] == CODING_STORED && inflated == size - PARCEL_PREFIX)
        result = PARCEL_SOUND;
    if (result == PARCEL_SOUND)
        result = index_read(&open->index, body, inflated);
    return result == -EBADMSG ? PARCEL_BROKEN : result;
}

static enum verdict judge(struct open_file *open, const uint8_t *parcel, size_t size,
                          uint64_t offset)
{
    if (load_u32(parcel + PARCEL_SIZE_AT) != size || !is_sealed(parcel, size, offset))
        return PARCEL_BROKEN;
    open->newer_version = parcel[PARCEL_MAJOR_AT];
    return open->newer_version && open->newer_version <= PACKED_MAJOR ? PARCEL_SOUND : PARCEL_NEWER;
}

static bool is_parcel_size(size_t size)
{
    return size >= PARCEL_PREFIX && size - PARCEL_PREFIX <= PACKED_MAX_INDEX;
}

/* Gives the last `size` bytes. Those that an earlier call gave, `known`, are not read again. */
static int read_tail(struct open_file *open, size_t size, const uint8_t **tail, size_t known)
{
    const struct packed_source *source = &open->file.source;
    if (!source->read) {
        *tail = (const uint8_t *)source->context + source->size - size;
        return 0;
    }
    if (size <= known) {
        *tail += known - size;
        return 0;
    }
    uint8_t *buffer = new_buffer(open, size);
    if (!buffer)
        return -ENOMEM;
    if (known)
        memcpy(buffer + size - known, *tail, known);
    *tail = buffer;
    return packed_read(source, source->size - size, size - known, buffer);
}

static int read_footer(struct open_file *open)
{
    uint64_t file_size = open->file.source.size;
    if (file_size < SIGNATURE_SIZE + PARCEL_PREFIX + TRAILER_SIZE)
        return PARCEL_CUT;
    size_t known = file_size < PACKED_FIRST_READ ? file_size : PACKED_FIRST_READ;
    const uint8_t *tail = NULL;
    int result = read_tail(open, known, &tail, 0);
    if (result < 0)
        return result;
    if (!is_signature(tail + known - SIGNATURE_SIZE))
        return PARCEL_CUT;
    size_t size = load_u32(tail + known - TRAILER_SIZE);
    if (!is_parcel_size(size) || size > file_size - SIGNATURE_SIZE - TRAILER_SIZE)
        return PARCEL_BROKEN;
    open->footer_offset = file_size - TRAILER_SIZE - size;
    if ((result = read_tail(open, size + TRAILER_SIZE, &tail, known)) < 0 ||
        (result = judge(open, tail, size, open->footer_offset)) != PARCEL_SOUND)
        return result;
    result = tail[PARCEL_KIND_AT] == PARCEL_FOOTER ? read_entries(open, tail, size) : PARCEL_BROKEN;
    return !result && open->index.offset != open->footer_offset ? PARCEL_BROKEN : result;
}

/* Fetches the parcel at `offset` into one of the file's buffers. */
static int fetch_parcel(struct open_file *open, uint64_t offset, uint8_t **parcel, size_t *size)
{
    const struct packed_source *source = &open->file.source;
    uint8_t prefix[PARCEL_PREFIX];
    if (offset + PARCEL_PREFIX > source->size)
        return PARCEL_CUT;
    int result = packed_read(source, offset, sizeof prefix, prefix);
    if (result < 0)
        return result;
    *size = load_u32(prefix + PARCEL_SIZE_AT);
    if (!is_parcel_size(*size))
        return PARCEL_BROKEN;
    if (*size > source->size - offset)
        return PARCEL_CUT;
    if (!(*parcel = new_buffer(open, *size)))
        return -ENOMEM;
    result = packed_read(source, offset, *size, *parcel);
    return result < 0 ? result : (int)judge(open, *parcel, *size, offset);
}

/* Of a block that the file ends in, only whole tables are kept. */
static void drop_lost_tables(struct packed_block *block, uint64_t end)
{
    struct packed_table *tables = (struct packed_table *)block->tables; /* the index's own */
    block->offset = block->offset < end ? block->offset : end;
    block->size = 0;
    for (size_t i = 0; i < block->n_tables; i++) {
        if (tables[i].offset + tables[i].size > end)
            tables[i] = (struct packed_table){.type = tables[i].type, .offset = end};
        block->size += tables[i].size;
    }
}

/* Stops at the footer, or at the first thing that is wrong, and gives that place. */
static int read_heads(struct open_file *open, uint64_t *offset)
{
    struct packed_index *index = &open->index;
    index_free(index);
    open->allowance = PACKED_MAX_INDEX;
    int result = PARCEL_SOUND;
    while (result == PARCEL_SOUND) {
        uint8_t *parcel;
        size_t size;
        *offset = index->offset;
        result = fetch_parcel(open, *offset, &parcel, &size);
        if (result != PARCEL_SOUND || parcel[PARCEL_KIND_AT] == PARCEL_FOOTER)
            break;
        index->offset += size;
        if (parcel[PARCEL_KIND_AT] == PARCEL_HEAD)
            result = read_entries(open, parcel, size);
    }
    for (size_t i = 0; i < index->blocks.count; i++)
        drop_lost_tables(&index->blocks.items[i], open->file.source.size);
    return result;
}

static int recover(struct open_file *open, enum verdict footer, struct rec_complaints *complaints)
{
    uint64_t offset, size = open->file.source.size;
    int result = read_heads(open, &offset);
    if (result < 0 || result == PARCEL_NEWER)
        return result;
    if (footer == PARCEL_CUT && (result == PARCEL_CUT || !result))
        rec_complain(complaints, REC_CUT_SHORT, size,
                     "the file does not end in its footer; %zu samples were found without it",
                     open->index.n_samples);
    else
        rec_complain(complaints, REC_DAMAGED, offset < size ? offset : size,
                     "the footer is damaged, or the index is over %d MiB; %zu samples were found",
                     PACKED_MAX_INDEX >> 20, open->index.n_samples);
    return 0;
}

int packed_open(struct packed_source source, struct rec_complaints complaints,
                struct packed_file **file)
{
    struct open_file *open = malloc(sizeof *open);
    if (!open)
        return -ENOMEM;
    *open = (struct open_file){.file = {.source = source},
                               .index = {.offset = SIGNATURE_SIZE},
                               .allowance = PACKED_MAX_INDEX};
    int result = read_footer(open);
    open->file.complete = result == PARCEL_SOUND;
    if (result == PARCEL_CUT || result == PARCEL_BROKEN)
        result = recover(open, (enum verdict)result, &complaints);
    if (result < 0) {
        packed_close(&open->file);
        return result;
    }
    if (result == PARCEL_NEWER)
        rec_complain(
            &complaints, REC_UNSUPPORTED, 0,
            "packed format version %u, but this jobstats reads up to version %d; upgrade it",
            open->newer_version, PACKED_MAJOR);
    const struct packed_index *index = &open->index;
    *file = &open->file;
    (*file)->origin = index->origin;
    (*file)->blocks = index->blocks.items;
    (*file)->n_blocks = index->blocks.count;
    (*file)->n_samples = index->n_samples;
    (*file)->jobs = index->jobs.items;
    (*file)->faults = index->faults.items;
    (*file)->n_faults = index->faults.count;
    return 0;
}

static void free_buffers(struct open_file *open)
{
    while (open->buffers.count)
        free(open->buffers.items[--open->buffers.count]);
    free(open->buffers.items);
}

void packed_close(struct packed_file *file)
{
    struct open_file *open = (struct open_file *)file;
    if (!open)
        return;
    free_buffers(open);
    index_free(&open->index);
    free(open);
}

/* The bytes between blocks' tables are parcels, end to end. */
static int check_gap(const struct packed_file *file, uint64_t offset, uint64_t end,
                     const struct rec_complaints *complaints)
{
    struct open_file scratch = {.file = {.source = file->source}};
    int result = PARCEL_SOUND;
    while (result == PARCEL_SOUND && offset < end) {
        uint8_t *parcel;
        size_t size = 0;
        result = fetch_parcel(&scratch, offset, &parcel, &size);
        offset += result == PARCEL_SOUND ? size : 0;
    }
    free_buffers(&scratch);
    if (result >= 0 && offset != end)
        rec_complain(complaints, REC_DAMAGED, offset,
                     "the spare copy of a block's index is damaged; no sample is lost");
    return result < 0 ? result : 0;
}

int packed_check_spares(const struct packed_file *file, struct rec_complaints complaints)
{
    uint8_t signature[SIGNATURE_SIZE];
    if (file->source.size < sizeof signature)
        return 0;
    int result = packed_read(&file->source, 0, sizeof signature, signature);
    if (!result && !is_signature(signature))
        rec_complain(&complaints, REC_DAMAGED, 0, "the signature is damaged; no sample is lost");
    uint64_t offset = SIGNATURE_SIZE;
    for (size_t i = 0; file->complete && i < file->n_blocks && !result; i++) {
        result = check_gap(file, offset, file->blocks[i].offset, &complaints);
        offset = file->blocks[i].offset + file->blocks[i].size;
    }
    if (result || !file->complete)
        return result;
    return check_gap(file, offset, ((const struct open_file *)file)->footer_offset, &complaints);
}
