#include "daemon/control/host_rename.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "daemon/control/socket.h"
#include "daemon/sampling/host.h"
#include "daemon/sampling/state.h"

#define IDENTITY_FILE ".identity"

struct identity {
    char text[PATH_MAX + 128];
};

static void identify(const struct config *config, struct identity *identity)
{
    char boot_id[64];
    struct stat container = {0};
    stat("/proc/self/ns/pid", &container);
    snprintf(
        identity->text, sizeof identity->text, "%s %ju %s\n",
        host_read_line(config->root, "/proc/sys/kernel/random/boot_id", boot_id, sizeof boot_id),
        (uintmax_t)container.st_ino, config->file ? config->file : "");
}

static bool belongs_to(const struct spool *spool, const struct identity *identity)
{
    struct bytes file = {0};
    bool belongs = spool->folder >= 0 && spool_load(spool, IDENTITY_FILE, &file) == 0 &&
                   text_equal(file.data, identity->text);
    free(file.data);
    return belongs;
}

/* Opens the folder that is this host's under another name. Close it after any result. */
static bool open_former(const struct config *config, const struct identity *identity,
                        struct spool *former)
{
    struct config other = *config;
    DIR *hosts = opendir(config->spool);
    bool found = false;
    *former = (struct spool)SPOOL_CLOSED;
    for (const struct dirent *entry; hosts && !found && (entry = readdir(hosts));) {
        if (*entry->d_name == '.' || text_equal(entry->d_name, config->hostname))
            continue;
        other.hostname = entry->d_name;
        spool_close(former);
        found = spool_open(former, &other, false, NULL) == 0 && belongs_to(former, identity);
    }
    if (hosts)
        closedir(hosts);
    return found;
}

static int take_state(const struct spool *spool, struct spool *former, struct js_error *error)
{
    int result = spool_lock(former, error);
    if (result < 0)
        return result;
    if (renameat(former->folder, STATE_FILE, spool->folder, STATE_FILE) < 0 && errno != ENOENT)
        return error_set(error, EIO, "%s/" STATE_FILE ": cannot move it to %s: %m", former->path,
                         spool->path);
    unlinkat(former->folder, IDENTITY_FILE, 0);
    return 0;
}

int host_rename_lock_spool(struct spool *spool, const struct config *config, struct js_error *error)
{
    int result = spool_lock(spool, error);
    if (result < 0 || config->hostname_is_option)
        return result;
    struct identity identity;
    identify(config, &identity);
    if (belongs_to(spool, &identity))
        return 0;
    struct spool former;
    if (open_former(config, &identity, &former))
        result = take_state(spool, &former, error);
    spool_close(&former);
    if (!result) /* a full disk must not keep the daemon from starting */
        spool_save(spool, IDENTITY_FILE, identity.text, strlen(identity.text), NULL);
    return result;
}

int host_rename_connect(const struct spool *spool, const struct config *config, bool any_host)
{
    int fd = socket_connect(spool, any_host);
    if (fd != -ECONNREFUSED || config->hostname_is_option)
        return fd;
    struct identity identity;
    struct spool former = SPOOL_CLOSED;
    identify(config, &identity);
    if (!belongs_to(spool, &identity) && open_former(config, &identity, &former))
        fd = socket_connect(&former, false);
    spool_close(&former);
    return fd;
}
