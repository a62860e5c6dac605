/* The folders and files of samples that the index knows. Names start with a time, so a folder's
 * older files lie before some name. Those are only counted in the manifest, and listed in an item.
 */
#ifndef READER_INDEX_FOLDERS_H
#define READER_INDEX_FOLDERS_H

#include "reader/index/index.h"

struct file_day {
    const char *host;
    int64_t day; /* on which one of its sections starts */
};

struct known_file {
    const char *name; /* "" if it is the folder, which cannot be read, or the whole archive */
    uint64_t number;  /* 0 until it is scanned */
    uint64_t stamp;   /* 0 until then, or if it must be examined again */
    uint64_t size;
    int64_t modified;
    int64_t first;       /* the time of its first sample, or 0 */
    struct instant last; /* as if the clock had not been set back since the first */
    ARRAY(struct file_day) days;
    uint64_t problems_hash; /* a hash of its problems, or 0 */
    bool is_foreign;        /* or unreadable */
    bool has_resume;

    bool is_gone;
};

/* Of a folder's entries as they are stored, before segments are joined. */
struct name_totals {
    uint64_t hash;
    uint64_t n_ours, bytes_ours; /* with names that we give, which may be pruned */
};

struct listed_name {
    const char *name;
    struct name_totals totals;
};

struct known_folder {
    const char *key;
    uint64_t stamp;
    const char *first_recent; /* names before this are old */
    struct name_totals old, recent;
    size_t n_old;          /* files */
    int64_t oldest, first; /* as folder_oldest and folder_first, of those */
    bool has_old_problems;
    ARRAY(struct known_file *) files; /* by name; the recent ones, or all if `has_old` */

    bool has_old, has_old_changes, is_gone;
    bool is_listed, limits_permissions;
    ARRAY(struct listed_name) names; /* if so, those from first_recent on */
};

/* A zeroed one is empty. */
struct known_folders {
    ARRAY(struct known_folder *) list;
    struct names keys; /* in the same order */
    struct arena memory;
};

void folders_load(struct index *index, struct known_folders *all);
void folders_store(struct index *index, struct known_folders *all);
void folders_free(struct known_folders *all);
size_t folders_count_files(const struct known_folders *all);

/* Adds it if it is new. NULL only after a failure. */
struct known_folder *folders_find(struct index *index, struct known_folders *all, const char *key);

void folder_load_old(struct index *index, struct known_folders *all, struct known_folder *folder);
const char *folder_file_key(struct index *index, struct known_folders *all,
                            const struct known_folder *folder, const char *name);

/* Whether no later START follows it. */
bool folder_ends_with(const struct known_folder *folder, const struct known_file *file);

/* The earliest time at which one of our files ends; 0 if one gave no samples; else INT64_MAX. */
int64_t folder_oldest(const struct js_archive *archive, const struct known_folder *folder);

/* The time of its first sample, or INT64_MAX. */
int64_t folder_first(const struct known_folder *folder);

/* For a name that we give in a host's folder, the length of "START." or "START-N."; else 0. */
size_t own_stem_length(const struct js_archive *archive, const struct known_folder *folder,
                       const char *name);

#endif
