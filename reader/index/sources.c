#include "reader/index/sources.h"

#include <stdlib.h>
#include <string.h>

struct source_rank {
    uint64_t number, rank;
};

static void code_source(struct coder *coder, struct source_file *source)
{
    CODE_NUMBER(coder, source->kind);
    code_text(coder, &source->key);
    CODE_NUMBER(coder, source->number);
    CODE_NUMBER(coder, source->stamp);
    CODE_NUMBER(coder, source->inode);
    CODE_NUMBER(coder, source->first_chunk);
    CODE_NUMBER(coder, source->end_chunk);
    const uint8_t *resume = (const uint8_t *)&source->resume;
    size_t size = source->resume.size ? sizeof source->resume : 0;
    code_bytes(coder, &resume, &size);
    if (coder->codec.reading && size == sizeof source->resume)
        memcpy(&source->resume, resume, size);
    code_problems(coder, &source->problems, &source->n_problems);
    CODE_LIST(coder, source->answers);
    for (size_t i = 0; i < source->answers.count; i++) {
        code_text(coder, &source->answers.items[i].about);
        code_period(coder, &source->answers.items[i].asked.period);
        CODE_NUMBER(coder, source->answers.items[i].asked.has_unended);
    }
}

static void code_sources(struct coder *coder, struct source_files *all)
{
    CODE_NUMBER(coder, all->options);
    CODE_NUMBER(coder, all->summaries_stamp);
    CODE_LIST(coder, all->list);
    for (size_t i = 0; i < all->list.count && codec_is_good(&coder->codec); i++) {
        if (coder->codec.reading &&
            !(all->list.items[i] = arena_alloc(coder->memory, 1, sizeof **all->list.items)))
            coder->codec.out_of_memory = true;
        else
            code_source(coder, all->list.items[i]);
    }
}

struct source_files *sources_get(struct index *index)
{
    struct coder coder;
    if (!index->sources &&
        index_note_memory(
            index, (index->sources = arena_alloc(&index->lasting, 1, sizeof *index->sources))) &&
        index_read_state(index, STATE_SOURCES, &coder, &index->lasting)) {
        code_sources(&coder, index->sources);
        index_note_coder(index, &coder);
    }
    return index_is_good(index) ? index->sources : NULL;
}

void sources_store(struct index *index)
{
    struct coder coder;
    if (!index_is_good(index))
        return;
    coder_start(&coder, index->archive, NULL, 0, NULL);
    code_sources(&coder, index->sources);
    index_set_state(index, STATE_SOURCES, &coder);
}

static int by_number(const void *left, const void *right)
{
    return ORDER(((const struct source_rank *)left)->number,
                 ((const struct source_rank *)right)->number);
}

uint64_t sources_rank(struct index *index, uint64_t number)
{
    struct source_files *all = sources_get(index);
    if (all && !all->ranks &&
        index_note_memory(index, (all->ranks = arena_alloc(&index->lasting, all->list.count + 1,
                                                           sizeof *all->ranks)))) {
        for (size_t i = 0; i < all->list.count; i++)
            all->ranks[i] =
                (struct source_rank){all->list.items[i]->number,
                                     (uint64_t)all->list.items[i]->kind << RANK_KIND_SHIFT | i};
        qsort(all->ranks, all->list.count, sizeof *all->ranks, by_number);
    }
    const struct source_rank *found = all && all->ranks
                                          ? bsearch(&(struct source_rank){number, 0}, all->ranks,
                                                    all->list.count, sizeof *found, by_number)
                                          : NULL;
    return found ? found->rank : 0;
}

void sources_add_problems(struct index *index, struct problems *problems)
{
    const struct source_files *all = sources_get(index);
    for (size_t i = 0; all && i < all->list.count; i++)
        problems_add_all(problems, all->list.items[i]->problems, all->list.items[i]->n_problems);
    sources_add_sacct_failure(index, problems);
}

void sources_add_sacct_failure(struct index *index, struct problems *problems)
{
    const struct source_files *all = sources_get(index);
    if (all && all->sacct_failure.code)
        problems_add(problems, JS_PROBLEM_UNREADABLE, "sacct", "", "%s",
                     all->sacct_failure.message);
}
