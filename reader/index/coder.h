/* The index's items and manifest as bytes. One function describes a struct for both directions. */
#ifndef READER_INDEX_CODER_H
#define READER_INDEX_CODER_H

#include "reader/core/archive.h"
#include "reader/core/codec.h"
#include "reader/runs/run_record.h"

enum {
    CODER_WORDS = 120
};

/* Text that is read is borrowed from the bytes. What repeats is stored once. */
struct coder {
    struct codec codec;
    const struct js_archive *archive;
    struct arena *memory; /* for lists that are read */
    struct instant near;  /* times are stored as steps */
    const char *words[CODER_WORDS];
    size_t n_words;
};

/* Each writes its member, or reads into it. */
#define CODE_NUMBER(coder, member) ((member) = codec_unsigned(&(coder)->codec, (uint64_t)(member)))
#define CODE_SIGNED(coder, member) ((member) = codec_signed(&(coder)->codec, member))
#define CODE_COUNT(coder, items, count) \
    ((items) = code_count(coder, items, &(count), sizeof *(items)))
#define CODE_LIST(coder, list) \
    (CODE_COUNT(coder, (list).items, (list).count), (list).capacity = (list).count)

/* A list that lies in an arena. False if memory ran out. */
#define LIST_PUSH(memory, list, ...)                                                             \
    (((list).items =                                                                             \
          list_grow(memory, (list).items, (list).count, &(list).capacity, sizeof *(list).items), \
      (list).count < (list).capacity) &&                                                         \
     ((list).items[(list).count] = (__VA_ARGS__), (list).count++, true))

void *list_grow(struct arena *memory, void *items, size_t count, size_t *capacity, size_t size);

/* `data` is NULL for writing. */
void coder_start(struct coder *coder, const struct js_archive *archive, const void *data,
                 size_t size, struct arena *memory);

void *code_count(struct coder *coder, const void *items, size_t *count, size_t size);
void code_text(struct coder *coder, const char **text); /* never NULL */
void code_optional_text(struct coder *coder, const char **text);
void code_bytes(struct coder *coder, const uint8_t **data, size_t *size);
void code_flags(struct coder *coder, bool *const *flags); /* ending with NULL */
void code_time(struct coder *coder, int64_t *time);
void code_period(struct coder *coder, struct period *period); /* which may be endless */
void code_instant(struct coder *coder, struct instant *at);
void code_facts(struct coder *coder, struct rec_facts *facts);
void code_section_id(struct coder *coder, struct section_id *id);
void code_record(struct coder *coder, struct accounting_record *record);

/* Files in the archive are stored by their keys. */
void code_problems(struct coder *coder, const struct js_problem **problems, size_t *count);

#endif
