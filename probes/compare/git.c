#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/spawn.h"
#include "base/text.h"
#include "probes/compare/origin.h"

enum {
    LARGEST_ANSWER = 256 << 20
};

/* The answer is without its last line break. */
static int ask_git(const char *const *words, struct arena *arena, char **answer,
                   struct js_error *error)
{
    struct spawn_result git = {0};
    struct spawn_options options = {.largest_output = LARGEST_ANSWER};
    *answer = NULL;
    int result = spawn_run(words, options, &git, error) < 0 ? -EIO : 0;
    if (!result && git.status == 1) /* it ran, and the answer is no */
        result = error_set(error, ENOENT, "git found nothing");
    else if (!result && git.status)
        result = error_set(error, EIO, "git: %.*s", (int)strcspn(git.messages, "\n"), git.messages);
    else if (!result &&
             !(*answer = arena_strndup(arena, git.output.data,
                                       git.output.size - text_ends(git.output.data, "\n"))))
        result = error_no_memory(error);
    free(git.output.data);
    return result;
}

#define GIT(...) ((const char *[]){"git", "--no-optional-locks", __VA_ARGS__, NULL})

/* Git's own complaint is worded by locale, so it cannot tell no repository from a refused one. */
static const char *folder_with_git(struct arena *arena)
{
    char path[PATH_MAX + sizeof "/.git"];
    if (!getcwd(path, PATH_MAX))
        return NULL;
    for (char *end = strchr(path, '\0'); end && end > path; end = strrchr(path, '/')) {
        memcpy(end, "/.git", sizeof "/.git");
        bool found = access(path, F_OK) == 0;
        *end = '\0';
        if (found)
            return arena_strdup(arena, path);
    }
    return NULL;
}

int git_find_top(struct arena *arena, const char **top, struct js_error *error)
{
    char *answer;
    int result = ask_git(GIT("rev-parse", "--show-toplevel"), arena, &answer, error);
    *top = result ? folder_with_git(arena) : answer;
    return *top ? result : 0;
}

int git_resolve(const char *name, struct arena *arena, const char **commit, struct js_error *error)
{
    char *answer, *wanted = arena_printf(arena, "%s^{commit}", name);
    *commit = NULL;
    if (!wanted)
        return error_no_memory(error);
    if (*name == '-' || *name == '^')
        return 0;
    int result = ask_git(GIT("rev-parse", "--verify", "--quiet", wanted), arena, &answer, error);
    *commit = result ? NULL : answer;
    return result == -ENOENT ? 0 : result;
}

int git_describe(const char *top, const char *results, struct arena *arena, struct result *result,
                 struct js_error *error)
{
    char *changes, *folder, whole[PATH_MAX], printable[PATH_MAX];
    size_t length = strlen(top);
    bool inside = realpath(results, whole) && text_starts(whole, top) && whole[length] == '/';
    char *not_results =
        arena_printf(arena, ":(top,exclude,literal)%s", inside ? whole + length + 1 : ".jobstats");
    if (!not_results)
        return error_no_memory(error);
    int status = ask_git(GIT("status", "--porcelain", "--untracked-files=no", "--", ":/",
                             ":(top,exclude).jobstats", not_results),
                         arena, &changes, error);
    if (status || (status = ask_git(GIT("rev-parse", "--show-prefix"), arena, &folder, error)))
        return status;
    if ((status = git_resolve("HEAD", arena, &result->commit, error)))
        return status;
    result->dirty = result->commit && *changes;
    result->folder = arena_strdup(arena, text_printable(printable, sizeof printable, folder));
    return result->folder ? 0 : error_no_memory(error);
}

int git_ancestors(const char *commit, struct arena *arena, char **lines, struct js_error *error)
{
    if (!*commit || commit[strspn(commit, "0123456789abcdef")])
        return error_set(error, EINVAL, "'%s' is not the id of a commit", commit);
    return ask_git(GIT("rev-list", "--date-order", "--max-count=1000000", commit, "--"), arena,
                   lines, error);
}
