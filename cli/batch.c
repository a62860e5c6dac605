#include "cli/batch.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/cli.h"

void batch_quote(FILE *out, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./:,+";
    if (*word && !word[strspn(word, plain)]) {
        fprintf(out, " %s", word);
        return;
    }
    fputs(" '", out);
    for (; *word; word++) {
        if (*word == '\'')
            fputs("'\\''", out);
        else
            fputc(*word, out);
    }
    fputc('\'', out);
}

/* An errno value. */
static int start(const char *const *arguments, int output, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    int code = posix_spawn_file_actions_init(&actions);
    if (code)
        return code;
    code = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!code)
        code = posix_spawnp(child, *arguments, &actions, NULL, (char *const *)arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

/* A site's wrapper may print other lines. The id may be followed by ;CLUSTER. */
static bool read_job_id(FILE *answer, uint64_t *job)
{
    bool found = false;
    for (char line[256]; fgets(line, sizeof line, answer);) {
        line[strcspn(line, ";\n")] = '\0';
        found = found || text_to_u64(line, job);
    }
    return found;
}

int batch_submit(const char *const *arguments, uint64_t *job)
{
    int ends[2], status = 0;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return cli_fail("cannot run sbatch: %s", strerror(errno));
    pid_t child;
    int code = start(arguments, ends[1], &child);
    close(ends[1]);
    FILE *answer = code ? NULL : fdopen(ends[0], "r");
    bool has_id = answer && read_job_id(answer, job);
    if (answer)
        fclose(answer);
    else
        close(ends[0]);
    if (code)
        return cli_fail("cannot run sbatch: %s", strerror(code));
    while (waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    return status   ? cli_fail("sbatch refused the job")
           : has_id ? 0
                    : cli_fail("sbatch gave no job id");
}
