#include "probes/sched/events.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"

static const char *const usual_names[EVENT_OTHER] = {"EXEC",
                                                     "EXIT",
                                                     "WAKEUP",
                                                     "WAKEUP_NEW",
                                                     "BLOCK",
                                                     "BLOCK_IO",
                                                     "FORK",
                                                     "WAIT_PID",
                                                     "TICK",
                                                     "CTX_SWITCH",
                                                     "MIGRATE",
                                                     "RQ_SIZE",
                                                     "IDL_BLN_FAIR_BEG",
                                                     "IDL_BLN_FAIR_END",
                                                     "PER_BLN_FAIR_BEG",
                                                     "PER_BLN_FAIR_END",
                                                     "WAIT_FUTEX",
                                                     "WAKE_FUTEX",
                                                     "WAKER_FUTEX",
                                                     "LOST"};

int sched_log_start(struct sched_log *log, struct js_error *error)
{
    *log = (struct sched_log){.n_event_names = EVENT_OTHER};
    memcpy(log->event_names, usual_names, sizeof usual_names);
    for (size_t i = 0; i < SCHED_MAX_EVENT_NUMBERS; i++)
        log->kinds[i] = (uint8_t)(i < EVENT_OTHER ? i : EVENT_OTHER);
    return (int)sched_log_name(log, "", error);
}

ssize_t sched_log_name(struct sched_log *log, const char *name, struct js_error *error)
{
    ssize_t number = names_add(&log->names, name);
    if (number >= SCHED_MAX_ITEMS)
        return error_set(error, E2BIG, "past the limit of %d names of programs", SCHED_MAX_ITEMS);
    return number < 0 ? error_no_memory(error) : number;
}

void sched_log_free(struct sched_log *log)
{
    for (size_t i = 0; i < log->cpus.count; i++)
        if (log->cpus.items[i].file)
            fclose(log->cpus.items[i].file);
    free(log->cpus.items);
    free(log->members.items);
    names_free(&log->names);
    lookup_free(&log->processes);
    lookup_free(&log->local_ids);
    arena_free(&log->memory);
}

int sched_open_scratch(const char *folder, FILE **file, struct js_error *error)
{
    int fd = file_open_nameless(folder, error);
    if (fd < 0)
        return fd;
    if ((*file = fdopen(fd, "w+")))
        return 0;
    int result = error_no_memory(error);
    close(fd);
    return result;
}

void sched_allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}
