#include "probes/profile/demangle.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/shared_library.h"
#include "base/spawn.h"
#include "base/text.h"
#include "probes/stacks/stacks.h"

static bool is_mangled(const char *name)
{
    return text_starts(name, "_Z");
}

/* Writes a name, with its zero byte, for each that is mangled. */
static _Noreturn void run_demangler(const char *const *names, size_t count, int out)
{
    setrlimit(RLIMIT_CPU, &(struct rlimit){DEMANGLE_CPU_SECONDS, DEMANGLE_CPU_SECONDS});
    struct shared_library library = shared_library_open("libstdc++.so.6", LIBRARY_STAYS);
    char *(*demangle)(const char *, char *, size_t *, int *) =
        shared_library_find(&library, "__cxa_demangle");
    for (size_t i = 0; demangle && i < count; i++) {
        if (!is_mangled(names[i]))
            continue;
        int status;
        char *plain = demangle(names[i], NULL, NULL, &status);
        const char *name = plain && strlen(plain) < STACKS_MAX_NAME ? plain : names[i];
        file_write_all(out, name, strlen(name) + 1);
        free(plain);
    }
    _exit(EXIT_SUCCESS);
}

static int take_names(FILE *in, const char **names, size_t count, struct arena *memory)
{
    char *name = NULL;
    size_t capacity = 0;
    int result = 0;
    for (size_t i = 0; !result && i < count; i++) {
        if (!is_mangled(names[i]))
            continue;
        ssize_t size = getdelim(&name, &capacity, '\0', in);
        if (size <= 0 || name[size - 1])
            break;
        result = (names[i] = arena_strdup(memory, name)) ? 0 : -ENOMEM;
    }
    free(name);
    return result;
}

/* If no process can be started, the names stay as they are. */
int demangle_all(const char **names, size_t count, struct arena *memory)
{
    int channel;
    size_t first = 0;
    while (first < count && !is_mangled(names[first]))
        first++;
    pid_t child = first < count ? spawn_fork(SOCK_STREAM, &channel) : -1;
    if (child < 0)
        return 0;
    if (child == 0)
        run_demangler(names, count, channel);
    FILE *in = fdopen(channel, "r");
    int result = in ? take_names(in, names, count, memory) : -ENOMEM;
    if (in)
        fclose(in);
    else
        close(channel);
    waitpid(child, NULL, 0);
    return result;
}
