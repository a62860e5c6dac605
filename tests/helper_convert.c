/* Usage: helper-convert IN OUT. Writes any readable file as a live file, and prints how many values
 * and bytes that has. */
#include <stdio.h>
#include <stdlib.h>

#include "reader/input/input.h"
#include "record/writer.h"

static size_t count_values(const struct rec_sample *sample)
{
    size_t count = 0;
    for (size_t i = 0; i < sample->n_tables; i++)
        count += sample->tables[i]->read ? rec_rows_cells(sample->tables[i]) : 0;
    return count;
}

static bool convert(struct input *input, struct rec_writer *writer, FILE *out)
{
    size_t n_values = 0, n_bytes = 0, size;
    unsigned generation = 0;
    const void *bytes;
    int result;
    while ((result = input_next(input)) > 0) {
        if (input->generation != generation)
            rec_writer_restart(writer);
        generation = input->generation;
        if (input_values(input, NULL, NULL) < 0 ||
            rec_writer_encode(writer, input->sample, &bytes, &size) < 0)
            return false;
        n_values += count_values(input->sample);
        n_bytes += fwrite(bytes, 1, size, out);
    }
    printf("%zu %zu\n", n_values, n_bytes);
    return result == 0;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    struct loader loader = {0};
    struct problems problems = {0};
    struct contents contents;
    struct input input = {0};
    struct rec_writer *writer = rec_writer_new();
    FILE *out = fopen(argv[2], "wbe");
    bool good = writer && out && file_read(argv[1], LARGEST_CONTENTS, &loader.stored) == 0 &&
                loader_unwrap(&loader, argv[1], &contents, &problems) == 0 &&
                input_open(&input, &contents, &problems) == 1 && convert(&input, writer, out) &&
                !problems.list.count;
    good &= out && fclose(out) == 0;
    input_close(&input);
    rec_writer_free(writer);
    problems_free(&problems);
    loader_free(&loader);
    return good ? 0 : 1;
}
