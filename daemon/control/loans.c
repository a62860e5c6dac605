#include "daemon/control/loans.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    MOST_LOANS = 2048,
    MOST_LOANS_OF_A_USER = 256
};

bool job_borrows(const struct job *job)
{
    const char *fact = job_fact(job, JOB_FACT_BORROWS);
    return fact && *fact;
}

int loans_add(struct loans *loans, struct jobs *jobs, struct job *job, int fd, uid_t uid,
              struct js_error *error)
{
    size_t own = 0;
    for (size_t i = 0; i < loans->open.count; i++)
        own += loans->open.items[i].uid == uid;
    if (own >= MOST_LOANS_OF_A_USER || loans->open.count >= MOST_LOANS)
        return error_set(error, EAGAIN, "too many commands borrow the counters");
    struct loan loan = {fcntl(fd, F_DUPFD_CLOEXEC, 0), uid, job->serial};
    if (loan.fd < 0)
        return error_from_errno(error, "cannot keep the connection");
    if (!ARRAY_RESERVE(loans->open, loans->open.count + 1) ||
        !jobs_set_fact(jobs, job, JOB_FACT_BORROWS, "yes")) {
        close(loan.fd);
        return error_no_memory(error);
    }
    loans->open.items[loans->open.count++] = loan;
    return 0;
}

static bool has_loan(const struct loans *loans, const struct job *job)
{
    for (size_t i = 0; i < loans->open.count; i++)
        if (loans->open.items[i].job == job->serial)
            return true;
    return false;
}

bool loans_update_jobs(const struct loans *loans, struct jobs *jobs)
{
    bool changed = false;
    for (size_t i = 0; i < jobs->open.count; i++) {
        struct job *job = &jobs->open.items[i];
        if (job_borrows(job) && !has_loan(loans, job) &&
            jobs_set_fact(jobs, job, JOB_FACT_BORROWS, "")) {
            jobs_mark(jobs, job);
            changed = true;
        }
    }
    return changed;
}

/* A borrower has nothing more to say, so one that speaks is done too. */
bool loans_end_closed(struct loans *loans, struct jobs *jobs)
{
    size_t before = loans->open.count;
    for (size_t i = before; i--;) {
        char byte;
        if (recv(loans->open.items[i].fd, &byte, 1, 0) < 0 && errno == EAGAIN)
            continue;
        close(loans->open.items[i].fd);
        loans->open.items[i] = loans->open.items[--loans->open.count];
    }
    return loans->open.count < before && loans_update_jobs(loans, jobs);
}

void loans_free(struct loans *loans)
{
    while (loans->open.count)
        close(loans->open.items[--loans->open.count].fd);
    free(loans->open.items);
}
