/* Puts files in the index and takes them out, within a transaction. */
#ifndef READER_INDEX_STORE_H
#define READER_INDEX_STORE_H

#include "reader/index/database.h"
#include "reader/index/pieces.h"

/* The sources are those of one file. They replace what the index has of it. */
void store_sources(struct database *database, const char *key, const struct stored_file *file,
                   struct source *const *sources, size_t count);

/* Adds all that the ledger holds to a file that is in the index. */
void store_records(struct database *database, int64_t file, struct ledger *ledger,
                   const char *path);

/* It need not be there. If it is about to be stored anew, its jobs keep their summaries. */
void forget_file(struct database *database, enum file_kind kind, const char *key, bool comes_back);

/* Passes a codec's failure on, if it has one. */
void store_check(struct database *database, const struct codec *codec);

struct codec store_open_blob(sqlite3_stmt *statement, int column);

static inline int64_t day_of(int64_t time)
{
    return time / (86400 * NS_PER_SECOND);
}

/* Whether the job may go on after the job_section's section. */
bool job_section_is_left_open(const struct job_section *job_section);

/* Writes the name under which the index keeps a host. */
void store_host_key(char key[static REC_MAX_NAME + 1], const char *name);

#endif
