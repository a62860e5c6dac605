/* Functions that can fail return 0 or -errno, and describe the failure in a struct js_error. */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <errno.h>

/* Shared with the public header, which must stand alone. */
#ifndef JS_ERROR_DEFINED
#define JS_ERROR_DEFINED
struct js_error {
    int code;
    char message[1024];
};
#endif

/* Fills *error, which may be NULL. The arguments may point into its old message. */
void error_format(struct js_error *error, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* As error_format, and gives -code. A macro, so that analysers see that it is never 0. */
#define error_set(error, code, ...) (error_format(error, code, __VA_ARGS__), -(code))
#define error_no_memory(error) error_set(error, ENOMEM, "out of memory")

/* Sets the message "SUBJECT: what errno says", and returns -errno. */
static inline int error_from_errno(struct js_error *error, const char *subject)
{
    int code = errno;
    error_format(error, code, "%s: %m", subject);
    return code > 0 ? -code : -EIO;
}

#endif
