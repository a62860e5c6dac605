/* rocminfo's output:
 *
 *   Runtime Version:         1.1
 *   Agent 2
 *     Name:                    gfx90a
 */
#include <stdlib.h>

#include "base/text.h"
#include "probes/gputrace/build.h"

static char *trim(char *text)
{
    text += strspn(text, " \t");
    for (size_t length = strlen(text); length && strchr(" \t", text[length - 1]);)
        text[--length] = '\0';
    return text;
}

int gpu_read_system(struct gpu_trace *trace, const char *text, struct js_error *error)
{
    char *copy = strdup(text), *rest = NULL;
    if (!copy)
        return error_no_memory(error);
    const char *agent = "";
    for (char *line = strtok_r(copy, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
        char *colon = strchr(line, ':'), name[256];
        if (!colon) {
            agent = text_starts(line, "Agent ") ? trim(line) : agent;
            continue;
        }
        *colon = '\0';
        snprintf(name, sizeof name, "%s%s%s", agent, *agent ? " " : "", trim(line));
        if (*trim(colon + 1))
            gpu_add_fact(trace, name, trim(colon + 1));
    }
    free(copy);
    return trace->out_of_memory ? error_no_memory(error) : 0;
}
