/* C++ names, as short as a table or a picture needs them. */
#ifndef PROBES_STACKS_SHORT_NAME_H
#define PROBES_STACKS_SHORT_NAME_H

enum {
    SHORT_NAME_LENGTH = 72
};

struct short_name {
    char text[SHORT_NAME_LENGTH + 1];
};

/* The name itself if it fits. Else it loses what lies deepest in its brackets, then its return
 * type, and last its middle; and the result is in *out. */
const char *short_name(const char *name, struct short_name *out);

#endif
