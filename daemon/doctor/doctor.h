/* Checks that a node is fit to be monitored. `jobstats doctor` shows what this prints: a line for
 * each check, with its name, verdict (ok, warning or fault), finding and remedy between tabs. */
#ifndef DAEMON_DOCTOR_DOCTOR_H
#define DAEMON_DOCTOR_DOCTOR_H

#include "daemon/config/config.h"

/* Returns the exit status: 1 if there is a fault. It changes nothing. */
int doctor_run(const struct config_options *options);

enum verdict {
    VERDICT_OK,
    VERDICT_WARNING,
    VERDICT_FAULT
};

struct doctor {
    struct config config;
    bool found_fault;
};

void doctor_say(struct doctor *doctor, const char *check, enum verdict verdict, const char *remedy,
                const char *format, ...) PRINTF_LIKE(5);

/* Whether a file that fits the pattern, and that access(2) grants `mode` to, holds the word. */
bool doctor_finds_text(const struct doctor *doctor, const char *pattern, int mode,
                       const char *word);

/* The checks of cgroups and hooks. */
void doctor_check_scheduler(struct doctor *doctor);

#endif
