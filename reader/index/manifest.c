#include "reader/index/manifest.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "reader/index/coder.h"

#define SIGNATURE "jobstats index "

/* Raise the number with any change to the index's items, or to what a scan or a match finds. */
#define VERSION_TEXT SIGNATURE PACKAGE_VERSION " 13"

enum {
    MOST_ITEMS = 1 << 26, /* in a layer */
    SQLITE_ID_AT = 68
};

/* The dead items, as the lengths of runs of live and dead ones in turn. */
static void code_dead(struct coder *coder, struct layer *layer)
{
    struct codec *codec = &coder->codec;
    if (codec->reading && layer->n_dead && !(layer->dead = calloc(layer->n_items / 8 + 1, 1)))
        codec->out_of_memory = true;
    bool is_live = true;
    for (size_t item = 1; layer->dead && item <= layer->n_items && codec_is_good(codec);
         is_live = !is_live) {
        size_t length = 0;
        while (!codec->reading && item + length <= layer->n_items &&
               layer_has_live(layer, (int64_t)(item + length)) == is_live)
            length++;
        CODE_NUMBER(coder, length);
        codec->damaged |= length > layer->n_items + 1 - item;
        for (size_t i = item; !is_live && codec->reading && !codec->damaged && i < item + length;
             i++)
            layer->dead[i / 8] |= (uint8_t)(1 << i % 8);
        item += length;
    }
}

static void code_layer(struct coder *coder, struct layer *layer)
{
    CODE_NUMBER(coder, layer->name);
    CODE_NUMBER(coder, layer->size);
    CODE_NUMBER(coder, layer->place);
    CODE_NUMBER(coder, layer->n_items);
    CODE_NUMBER(coder, layer->n_dead);
    CODE_NUMBER(coder, layer->n_runs);
    CODE_NUMBER(coder, layer->n_metrics);
    CODE_NUMBER(coder, layer->weight);
    CODE_NUMBER(coder, layer->dead_weight);
    for (struct item_range *range = layer->ranges; range < layer->ranges + N_ITEM_KINDS; range++) {
        if (!CODE_NUMBER(coder, range->n_live))
            continue;
        CODE_SIGNED(coder, range->lowest);
        CODE_SIGNED(coder, range->highest);
    }
    code_period(coder, &layer->times);
    code_period(coder, &layer->watch);
    CODE_SIGNED(coder, layer->first_with_files);
    code_flags(coder, (bool *[]){&layer->has_changing, &layer->wants_host_lists, NULL});
    coder->codec.damaged |= layer->n_items > MOST_ITEMS || !layer->size ||
                            (layer->place != IN_CACHE && layer->place != IN_SHARED);
    if (!coder->codec.damaged)
        code_dead(coder, layer);
}

static void code_lists(struct coder *coder, struct manifest *manifest)
{
    struct codec *codec = &coder->codec;
    bool reads = codec->reading, good = true;
    for (size_t i = 0, count = codec_count(codec, manifest->metrics.list.count); good && i < count;
         i++) {
        const char *name = codec_text(codec, reads ? NULL : manifest->metrics.list.items[i]);
        good = !reads || names_add(&manifest->metrics, name) >= 0;
    }
    for (size_t i = 0, count = codec_count(codec, manifest->layers.count); good && i < count; i++) {
        good = !reads || (ARRAY_PUSH(manifest->layers, NULL) &&
                          (manifest->layers.items[i] = calloc(1, sizeof(struct layer))));
        if (good)
            code_layer(coder, manifest->layers.items[i]);
    }
    for (size_t i = 0, count = codec_count(codec, manifest->retired.count); good && i < count;
         i++) {
        if (!(good = !reads || ARRAY_PUSH(manifest->retired, (struct retired_layer){0})))
            break;
        CODE_NUMBER(coder, manifest->retired.items[i].name);
        code_time(coder, &manifest->retired.items[i].since);
    }
    for (struct bytes *state = manifest->states; good && state < manifest->states + N_STATES;
         state++) {
        size_t size = state->size;
        const void *data = codec_bytes(codec, state->data, &size);
        if (reads && size && (good = bytes_reserve(state, size) == 0))
            memcpy(state->data, data, state->size = size);
    }
    codec->out_of_memory |= !good;
}

static void code_manifest(struct coder *coder, struct manifest *manifest)
{
    coder->codec.damaged |= !text_equal(codec_text(&coder->codec, VERSION_TEXT), VERSION_TEXT);
    CODE_NUMBER(coder, manifest->id);
    CODE_NUMBER(coder, manifest->base);
    code_time(coder, &manifest->written);
    CODE_NUMBER(coder, manifest->last_number);
    CODE_NUMBER(coder, manifest->closed);
    code_time(coder, &manifest->pruned_before);
    code_time(coder, &manifest->examined);
    code_time(coder, &manifest->indexed);
    code_lists(coder, manifest);
}

int manifest_read(const struct bytes *bytes, struct manifest *manifest)
{
    struct coder coder;
    coder_start(&coder, NULL, bytes->size ? bytes->data : "", bytes->size, NULL);
    code_manifest(&coder, manifest);
    return coder.codec.out_of_memory ? -ENOMEM : coder.codec.damaged ? -EBADMSG : 0;
}

bool manifest_write(struct manifest *manifest, struct bytes *out)
{
    struct coder coder;
    coder_start(&coder, NULL, NULL, 0, NULL);
    code_manifest(&coder, manifest);
    codec_seal(&coder.codec);
    *out = coder.codec.out;
    return codec_is_good(&coder.codec);
}

bool manifest_may_replace(const struct bytes *bytes)
{
    return !bytes->size || text_starts(bytes->data + 1, SIGNATURE) ||
           (bytes->size > SQLITE_ID_AT && text_starts(bytes->data + SQLITE_ID_AT, "JSIX"));
}

void manifest_free(struct manifest *manifest)
{
    for (size_t i = 0; i < manifest->layers.count; i++)
        layer_free(manifest->layers.items[i]);
    for (size_t i = 0; i < N_STATES; i++)
        free(manifest->states[i].data);
    free(manifest->layers.items);
    free(manifest->retired.items);
    names_free(&manifest->metrics);
    *manifest = (struct manifest){0};
}
