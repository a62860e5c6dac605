#include "reader/input/sample_file.h"

#include "reader/input/remote.h"

static int open_whole(struct sample_file *file, const char *path, struct js_error *error)
{
    int result = file->is_loaded ? 0
                                 : archive_read(file->archive, path, &file->loader->stored,
                                                file->problems, error);
    if (!result && loader_unwrap(file->loader, file->name, &file->contents, file->problems) < 0)
        result = error_no_memory(error);
    file->too_large = result == -ENOMEM || result == -EFBIG;
    file->contents.needs = file->needs;
    return result < 0 ? result : input_open(&file->input, &file->contents, file->problems);
}

static int open_live(struct sample_file *file)
{
    input_close(&file->input);
    file->contents =
        (struct contents){.name = file->name, .pieces = &file->pieces, .needs = file->needs};
    return input_open(&file->input, &file->contents, file->problems);
}

static int move_on(struct sample_file *file, const struct live_place *place, uint64_t offset)
{
    int result = 0;
    if (place && (result = open_live(file)) > 0)
        result = live_go_to_place(&file->input, place);
    if (!result && offset && (result = open_live(file)) > 0)
        result = live_go_to_header(&file->input, offset);
    file->moved = result > 0;
    if (!result)
        input_close(&file->input);
    return result;
}

/* 0 if it is no live file, whatever its name says. */
static int open_pieces(struct sample_file *file, const struct live_place *place, uint64_t offset)
{
    struct pieces *pieces = &file->pieces;
    int result = move_on(file, place, offset);
    if (!result && (result = pieces_advance(pieces, 0)) == 0) {
        struct contents start = {file->name, pieces->buffer->data, .size = pieces->buffer->size};
        if (!loader_is_gzip(start.data, start.size) &&
            input_recognise(&start, NULL) == &live_format)
            result = open_live(file);
    }
    if (result > 0 && pieces->has_holes)
        parts_report_holes(pieces->parts.items, pieces->parts.count, file->path, file->problems);
    return result;
}

int sample_file_open(struct sample_file *file, const struct live_place *place, uint64_t offset,
                     struct js_error *error)
{
    const char *path = file->path;
    file->contents = (struct contents){0};
    file->moved = false;
    if (file->is_loaded)
        return open_whole(file, path, error);
    file->is_open = true;
    file->ranges.source.context = NULL;
    /* A server cannot give pieces of one version of a file that grows all the time. */
    bool afresh = file->n_openings++, is_last = file->n_openings == MOST_OPENINGS;
    int result = pieces_open(&file->pieces, file->archive, path, afresh, &file->loader->stored);
    if (result > 0)
        result = is_last && file->pieces.is_plain ? 0 : open_pieces(file, place, offset);
    if (file->pieces.parts.packed)
        path = file->pieces.parts.packed;
    if (result || file->reads_all_bytes)
        return result ? result : open_whole(file, path, error);
    if ((result = ranges_open(&file->ranges, file->archive, path)) <= 0)
        return result ? result : open_whole(file, path, error);
    file->contents = (struct contents){.name = file->name, .parts = &file->ranges.source};
    return input_open(&file->input, &file->contents, file->problems);
}

int sample_file_close(struct sample_file *file, int result, struct js_error *error)
{
    input_close(&file->input);
    if (result == -ENOMEM)
        result = error_no_memory(error);
    if (!file->is_open)
        return result;
    file->is_open = false;
    if (file->ranges.source.context)
        result = ranges_close(&file->ranges, result, error);
    if (file->pieces.failure)
        result = error_set(error, -file->pieces.failure, "%s", file->pieces.error.message);
    pieces_close(&file->pieces);
    bool is_servers = file->pieces.failure && store_is_url(file->path);
    return is_servers && !sample_file_should_reopen(file, result) ? remote_failure(result, error)
                                                                  : result;
}

bool sample_file_should_reopen(const struct sample_file *file, int result)
{
    return (result == -ESTALE || result == -ENOENT) && !file->is_loaded &&
           file->n_openings < MOST_OPENINGS;
}
