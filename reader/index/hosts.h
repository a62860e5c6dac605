/* The index's items about hosts: their file sections, and the files that have problems. */
#ifndef READER_INDEX_HOSTS_H
#define READER_INDEX_HOSTS_H

#include "reader/index/index.h"

/* Adds a copy, or replaces the section with its id. If `grows`, its jobless times are only the
 * new ones. Either way the runs that it bears on will be matched again. */
void hosts_add_section(struct index *index, const struct host_section *section, bool grows,
                       bool is_changing);

/* Removes the file's sections that start on that day. */
void hosts_remove_file(struct index *index, const char *host, int64_t day, uint64_t file);

/* NULL only after a failure. */
const struct problem_files *hosts_problem_files(struct index *index);

/* Replaces what is known of the file's problems with copies of these. For runs that ended before
 * `since` it makes no difference. */
void hosts_set_problem_files(struct index *index, uint64_t file, const struct problem_file *fresh,
                             size_t count, int64_t since);

/* Those that could bear on any run, since the files have neither samples nor a time. */
void hosts_add_general_problems(struct index *index, struct problems *problems);

/* From the first sample of a short name to its last, or NO_TIME. */
struct period hosts_sampled_period(struct index *index, const char *name);

/* For the matcher. */
struct hosts hosts_for_matching(struct index *index);

/* Encodes what has changed. */
void hosts_store(struct index *index);

#endif
