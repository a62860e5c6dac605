/* TACC Stats' lists of a job's hosts: YYYY/MM/DD/hostlist.JOBID or prolog_hostfile.JOBID.* */
#ifndef READER_ACCOUNTING_HOST_FILES_H
#define READER_ACCOUNTING_HOST_FILES_H

#include "base/file.h"
#include "base/names.h"
#include "reader/accounting/accounting.h"

/* Each day's folder is listed once. A zeroed one is ready. */
struct host_files {
    struct names days;         /* that have been listed */
    struct names jobs;         /* DAY/JOBID */
    ARRAY(const char *) paths; /* one for each job */
    struct arena memory;
    struct bytes contents;
};

/* Sets record->hosts, if the job has a list from about the day that it started. */
int host_files_find(struct host_files *files, const struct accounting_reader *reader,
                    struct accounting_record *record, struct arena *memory, struct js_error *error);
void host_files_free(struct host_files *files);

/* Copies the job's id out of the path of such a file. False if it is another kind of file. */
bool host_file_job(const char *path, char *id, size_t size);

/* The list without its repeats. 0, -ENOMEM, or what hostlist_count gives. */
int hosts_distinct(const char *list, struct arena *memory, const char **distinct,
                   struct js_error *error);

#endif
