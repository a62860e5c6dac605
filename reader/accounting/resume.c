#include "reader/accounting/resume.h"

#include <libdeflate.h>
#include <string.h>

#include "reader/input/files.h"

enum {
    CHECKED_WHOLE = 256 << 10,
    JOIN_SIZE = 8 << 10,
    LARGEST_LAYOUT = 8 << 10
};

/* The join is the end of what was read. It must be unchanged. */
static size_t join_size(uint64_t size)
{
    return size < CHECKED_WHOLE ? (size_t)size : JOIN_SIZE;
}

uint64_t resume_join_checksum(const char *end, uint64_t size)
{
    return libdeflate_crc32(0, end - join_size(size), join_size(size));
}

static uint64_t count_lines(const char *at, const char *end)
{
    uint64_t count = 0;
    for (; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        count++;
    return count;
}

/* The layout's lines, the join and the new bytes, one after the other. */
static int load_parts(const struct accounting_resume *last, const struct archive_file *file,
                      struct bytes *buffer)
{
    uint64_t size = file->stored.size, join_start = last->size - join_size(last->size);
    bool was_edited = size == last->size && join_start && file->stored.modified != last->modified;
    if (size < last->size || was_edited || size - last->size > LARGEST_CONTENTS ||
        last->layout_size > LARGEST_LAYOUT)
        return -ESTALE;
    size_t total = last->layout_size + (size - join_start);
    if (bytes_reserve(buffer, total) < 0)
        return -ENOMEM;
    bytes_finish(buffer, total);
    const struct store_range ranges[] = {
        {NULL, last->layout_start, last->layout_size, buffer->data},
        {NULL, join_start, size - join_start, buffer->data + last->layout_size},
    };
    return archive_file_read(file, ranges, COUNT_OF(ranges), NULL);
}

int resume_load(const struct accounting_resume *last, struct accounting_reading *reading,
                struct bytes *buffer, struct accounting_resume *next, struct js_error *error)
{
    struct archive_file file;
    int result = archive_file_open(reading->reader->archive, reading->name, &file, NULL);
    if (!result)
        result = load_parts(last, &file, buffer);
    archive_file_close(&file);
    if (result < 0)
        return result == -ENOMEM ? error_no_memory(error) : 0;
    char *added = buffer->data + last->layout_size + join_size(last->size);
    if (libdeflate_crc32(0, buffer->data, last->layout_size) != last->layout_checksum ||
        resume_join_checksum(added, last->size) != last->join_checksum)
        return 0;

    struct accounting_reading resumed = *reading;
    resumed.end = buffer->data + buffer->size;
    next->join_checksum = resume_join_checksum(resumed.end, file.stored.size);
    resumed.text = memmove(added - last->layout_size, buffer->data, last->layout_size);
    resumed.resume = added;
    resumed.lines_left_out = last->n_lines - count_lines(resumed.text, added);
    resumed.state = last->state;
    resumed.state.latest_job[sizeof resumed.state.latest_job - 1] = '\0';
    /* The new rows may put the form, or the order of the old rows' dates, in doubt. */
    reading_note_orders(&resumed);
    if (pbs_log_recognise(&resumed) != (bool)last->state.is_pbs_log ||
        (last->state.needs_order && resumed.state.orders_seen != last->state.orders_seen))
        return 0;
    *reading = resumed;
    return 1;
}

void resume_note(const struct accounting_resume *last, const struct accounting_reading *reading,
                 struct accounting_resume *next)
{
    const struct accounting_line *layout = &reading->layout_lines;
    if (!layout->start || layout->next - layout->start > LARGEST_LAYOUT || reading->is_unfinished ||
        reading->end[-1] != '\n')
        return;
    next->size = last->size + (uint64_t)(reading->end - reading->resume);
    next->n_lines = last->n_lines + count_lines(reading->resume, reading->end);
    next->layout_start = layout->start < reading->resume
                             ? last->layout_start
                             : last->size + (uint64_t)(layout->start - reading->resume);
    next->layout_size = (uint64_t)(layout->next - layout->start);
    next->layout_checksum = libdeflate_crc32(0, layout->start, next->layout_size);
    next->state = reading->state;
}
