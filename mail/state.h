/* Who has been told what: a journal, which docs/mail.md describes. A mail is entered before it
 * goes to sendmail, so that it is never sent twice, whenever the program dies. */
#ifndef MAIL_STATE_H
#define MAIL_STATE_H

#include "base/error.h"
#include "base/names.h"

enum state_step {
    STEP_SENDING = '?',
    STEP_SENT = '+',
    STEP_REFUSED = '-'
};

struct state_entry {
    int64_t told;    /* epoch seconds, or 0 */
    int64_t sending; /* likewise, of a mail whose outcome is not entered */
};

struct mail_state {
    const char *path;
    int folder, lock, journal; /* -1 if it is only read */
    struct names keys;
    ARRAY(struct state_entry) entries;
    size_t n_doubtful; /* keys that an earlier run was sending when it died */
};

/* To write, it makes and locks the folder, and gives -EALREADY if another has the lock. Close it
 * after any result. */
int state_open(struct mail_state *state, const char *folder, bool writes, int64_t now,
               struct js_error *error);
void state_close(struct mail_state *state);

/* When it was told, or may have been; else 0. */
int64_t state_told(const struct mail_state *state, const char *key);

/* It is on disk when this returns. Keys are printable text. */
int state_enter(struct mail_state *state, enum state_step step, int64_t time,
                const struct names *keys, struct js_error *error);

#endif
