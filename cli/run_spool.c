#include "cli/run_spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/permissions.h"
#include "cli/cli.h"

int run_spool_make(const char *output, char spool[PATH_MAX])
{
    const char *temporary = getenv("TMPDIR");
    const char *parent = output ? output : temporary && *temporary ? temporary : "/tmp";
    snprintf(spool, PATH_MAX, "%s/%sjobstats-run-XXXXXX", parent, output ? "." : "");
    if ((output && file_make_folders(output, 0777) < 0) || !mkdtemp(spool))
        return cli_fail("cannot write in %s: %m", parent);
    return 0;
}

/* A name that another run took in the same second is passed over. */
static int keep_file(int from, const char *name, int to, mode_t mode)
{
    char *suffix, wanted[NAME_MAX + 1];
    for (uint64_t start = strtoull(name, &suffix, 10);; start++) {
        snprintf(wanted, sizeof wanted, "%" PRIu64 "%.20s", start, suffix);
        int claim = openat(to, wanted, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (claim < 0 && errno == EEXIST)
            continue;
        if (claim < 0)
            return -1;
        close(claim);
        fchmodat(from, name, mode, 0);
        return renameat(from, name, to, wanted);
    }
}

static int is_shown(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static bool keep_host(const char *spool, const char *host, const char *output)
{
    char from_path[PATH_MAX + NAME_MAX + 1], to_path[PATH_MAX + NAME_MAX + 1];
    snprintf(from_path, sizeof from_path, "%s/%s", spool, host);
    snprintf(to_path, sizeof to_path, "%s/%s", output, host);
    mode_t mode = permissions_less_umask(0666);
    mkdir(to_path, 0777);
    int from = open(from_path, O_PATH | O_CLOEXEC), to = open(to_path, O_PATH | O_CLOEXEC);
    struct dirent **files;
    int count = scandir(from_path, &files, is_shown, versionsort);
    bool kept = count >= 0;
    for (int i = 0; i < count; i++) {
        kept = kept && keep_file(from, files[i]->d_name, to, mode) == 0;
        free(files[i]);
    }
    if (count >= 0)
        free(files);
    if (!kept)
        cli_warn("cannot move the records to %s: %m; they stay in %s", to_path, spool);
    close(from);
    close(to);
    return kept;
}

bool run_spool_keep(const char *spool, const char *output)
{
    struct dirent **hosts;
    int count = scandir(spool, &hosts, is_shown, NULL);
    bool kept = count >= 0;
    for (int i = 0; i < count; i++) {
        kept = keep_host(spool, hosts[i]->d_name, output) && kept;
        free(hosts[i]);
    }
    if (count >= 0)
        free(hosts);
    return kept;
}
