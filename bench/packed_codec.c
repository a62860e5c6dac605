/* For each file: the size that it packs to, and the CPU time of packing, opening and decoding it.
 * make bench/packed-codec && bench/packed-codec FILE... */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "reader/pack/feed.h"
#include "record/packed/kernel.h"

enum {
    ROUNDS = 200
};

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int decode_block(struct packed_decoder *decoder, const struct packed_file *file,
                        const struct packed_block *block)
{
    int result = 0;
    for (size_t i = 0; i < block->n_tables && !result; i++) {
        const struct packed_table *table = &block->tables[i];
        const struct packed_layout *layout;
        const struct packed_column *columns;
        if (!table->n_chunks)
            continue;
        result = packed_decode_table(decoder, file, block, table, true, (struct rec_complaints){0},
                                     &layout);
        for (size_t key = 0; key < table->type->n_keys && !result; key++)
            result = packed_decode_key(decoder, key, &columns);
    }
    return result;
}

/* The best of many rounds, of opening alone if `kernel` is NULL. Negative after a failure. */
static double time_reading(const struct bytes *packed, column_kernel *kernel)
{
    struct packed_decoder *decoder = packed_decoder_new();
    double best = 1e9;
    int result = decoder ? 0 : -ENOMEM;
    if (decoder)
        packed_decoder_use(decoder, kernel);
    for (int round = 0; round < ROUNDS && !result; round++) {
        struct packed_file *file = NULL;
        double start = cpu_seconds();
        result = packed_open((struct packed_source){NULL, packed->data, packed->size},
                             (struct rec_complaints){0}, &file);
        for (size_t i = 0; kernel && !result && i < file->n_blocks; i++)
            result = decode_block(decoder, file, &file->blocks[i]);
        packed_close(file);
        double spent = cpu_seconds() - start;
        best = spent < best ? spent : best;
    }
    packed_decoder_free(decoder);
    return result ? -1 : best;
}

static int measure(const char *path, struct loader *loader, struct bytes *packed)
{
    struct pack_source source = {0};
    struct packed_outcome outcome = {0};
    struct js_error error = {.message = "it cannot be read"};
    int result = file_read(path, LARGEST_CONTENTS, &loader->stored);
    if (!result)
        result = pack_source_open(&source, loader, path) > 0 ? 0 : -EINVAL;
    double start = cpu_seconds();
    if (!result)
        result = packed_make(&source.feed, packed, &outcome, &error);
    double packing = cpu_seconds() - start;
    problems_free(&source.problems);
    if (result < 0)
        return fprintf(stderr, "%s: %s\n", path, error.message);
    double n_values = (double)outcome.n_values;
    printf("%8.0f %8.3f %8.3f %9.0f %9.1f %9.2f %9.2f  %s\n", n_values,
           (double)loader->stored.size / n_values, (double)packed->size / n_values,
           packing * 1e9 / n_values, time_reading(packed, NULL) * 1e6,
           time_reading(packed, kernel_best()) * 1e9 / n_values,
           time_reading(packed, kernel_portable) * 1e9 / n_values, path);
    return 0;
}

int main(int argc, char **argv)
{
    struct loader loader = {0};
    struct bytes packed = {0};
    int failed = 0;
    puts("           bytes a value   ns a value        us  ns a value, decoding\n"
         "  values   source   packed   packing   opening      best  portable");
    for (int i = 1; i < argc; i++)
        failed |= measure(argv[i], &loader, &packed);
    free(packed.data);
    loader_free(&loader);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
