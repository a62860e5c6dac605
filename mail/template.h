/* The words around a mail's figures: a line `Subject: ...`, and then the body, with {names}. */
#ifndef MAIL_TEMPLATE_H
#define MAIL_TEMPLATE_H

#include "base/arena.h"
#include "base/error.h"

enum mail_kind {
    MAIL_DIGEST,
    MAIL_WARNING,
    MAIL_COORDINATOR,
    N_MAIL_KINDS
};

enum placeholder {
    FILL_USER,
    FILL_DETAILS,
    FILL_COUNT,
    FILL_WASTE,
    FILL_SINCE,
    FILL_UNTIL,
    N_PLACEHOLDERS
};

struct mail_template {
    const char *subject, *body;
};

/* FOLDER/mail/KIND.txt, or the built-in one if that is not there. */
int template_load(const char *folder, enum mail_kind kind, struct arena *memory,
                  struct mail_template *template, struct js_error *error);

/* Fills in a loaded template's subject or body. NULL if memory ran out; the caller frees it. */
char *template_fill(const char *text, const char *const values[N_PLACEHOLDERS]);

#endif
