/* helper-store LOCATION list PREFIX | shallow PREFIX [AFTER] | examine|get|put|remove NAME |
 * read NAME OFFSET SIZE... A failure is printed with the name of its errno. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "store/store.h"

enum {
    LARGEST = 64 << 20,
    MOST_RANGES = 64
};

static int list(struct store *store, const char *prefix, const char *after, enum store_depth depth,
                struct js_error *error)
{
    struct listing listing = {0};
    int result = after ? store_list_after(store, prefix, after, &listing, error)
                       : store_list(store, prefix, depth, &listing, error);
    for (size_t i = 0; !result && i < listing.folders.count; i++)
        printf("%s/\n", listing.folders.items[i].path);
    for (size_t i = 0; !result && i < listing.files.count; i++)
        printf("%s %" PRIu64 "\n", listing.files.items[i].path, listing.files.items[i].size);
    listing_free(&listing);
    return result;
}

static int read_ranges(struct store *store, char **words, struct bytes *out, struct js_error *error)
{
    struct stored_file file;
    struct store_range ranges[MOST_RANGES];
    size_t count = 0;
    int result = store_examine(store, *words++, &file, error);
    if (result < 0 || bytes_reserve(out, LARGEST) < 0)
        return result ? result : error_no_memory(error);
    for (; words[0] && words[1] && count < MOST_RANGES; words += 2) {
        ranges[count] = (struct store_range){&file, strtoull(words[0], NULL, 10),
                                             strtoul(words[1], NULL, 10), out->data + out->size};
        out->size += ranges[count++].size;
    }
    return store_read(store, ranges, count, error);
}

static int act(struct store *store, char **words, struct bytes *out, struct js_error *error)
{
    const char *verb = words[0], *name = words[1];
    struct stored_file file;
    if (text_equal(verb, "list") || text_equal(verb, "shallow"))
        return list(store, name, words[2], text_equal(verb, "list") ? STORE_DEEP : STORE_SHALLOW,
                    error);
    if (text_equal(verb, "get"))
        return store_get(store, name, LARGEST, out, error);
    if (text_equal(verb, "read"))
        return read_ranges(store, words + 1, out, error);
    if (text_equal(verb, "remove"))
        return store_remove(store, name, error);
    if (text_equal(verb, "put"))
        return bytes_reserve(out, LARGEST) < 0
                   ? error_no_memory(error)
                   : store_put(store, name, out->data, fread(out->data, 1, LARGEST, stdin), 0640,
                               error);
    int result = store_examine(store, name, &file, error);
    if (!result)
        printf("%" PRIu64 "\n", file.size);
    return result;
}

int main(int argc, char **argv)
{
    struct store *store = NULL;
    struct bytes out = {0};
    struct js_error error;
    if (argc < 4)
        return 2;
    int result = store_open(argv[1], NULL, &store, &error);
    if (!result)
        result = act(store, argv + 2, &out, &error);
    if (result < 0)
        fprintf(stderr, "%s %s\n", strerrorname_np(-result), error.message);
    else if (out.size)
        fwrite(out.data, 1, out.size, stdout);
    free(out.data);
    store_close(store);
    return result < 0;
}
