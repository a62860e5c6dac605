#include "ship/mount.h"

#include <stdio.h>

#include "base/text.h"
#include "store/store.h"

static bool has_sent_files(const struct ship_state *state)
{
    for (size_t i = 0; i < state->files.count; i++)
        if (state->files.items[i].sent || state->files.items[i].confirmed)
            return true;
    return false;
}

static const char *spell(char *out, size_t size, const char *location)
{
    char printable[PATH_MAX];
    return text_printable(out, size, store_printable(printable, sizeof printable, location));
}

void mount_note_use(struct host *host, const char *to)
{
    if (has_sent_files(&host->state))
        spell(host->state.sent_to, sizeof host->state.sent_to, to);
}

/* Without the mount a link leads nowhere, so the path counts both as given and as resolved. */
static bool was_sent_to(const struct ship_state *state, const char *to, const char *destination)
{
    char name[sizeof state->sent_to];
    return (*to == '/' && text_equal(state->sent_to, spell(name, sizeof name, to))) ||
           (text_equal(state->destination, spell(name, sizeof name, destination)) &&
            (*state->sent_to || has_sent_files(state)));
}

/* Looks for our own first, since an archive may have thousands. */
static int has_hosts(const char *to, const struct names *ours)
{
    struct folder archive;
    struct names theirs = {0};
    struct stat status;
    int result = folder_open(&archive, NULL, to, NULL);
    for (size_t i = 0; !result && i < ours->list.count; i++)
        result = fstatat(archive.fd, ours->list.items[i], &status, 0) == 0;
    if (!result && !(result = host_names(&archive, &theirs, NULL)))
        result = theirs.list.count > 0;
    names_free(&theirs);
    folder_close(&archive);
    return result;
}

static int check_host(const struct folder *spool, const char *name, const char *to,
                      const char *destination, const char *cause, struct js_error *error)
{
    struct host host;
    int result = host_open(&host, spool, name, "", NULL);
    bool was_sent = was_sent_to(&host.state, to, destination);
    bool lacks_memory = result == -ENOMEM || host.state_error.code == ENOMEM;
    host_close(&host);
    if (was_sent)
        return error_set(error, ENOMEDIUM,
                         "%s: %s, though files were shipped there; is its file system mounted? If "
                         "the archive was emptied on purpose, make the folder %s/%s",
                         to, cause, to, name);
    return lacks_memory ? error_no_memory(error) : 0;
}

int mount_check(const struct folder *spool, const char *to, const char *destination,
                struct js_error *error)
{
    struct names hosts = {0};
    int found = host_names(spool, &hosts, NULL);
    if (found != -ENOMEM)
        found = has_hosts(to, &hosts);
    int result = found == -ENOMEM ? error_no_memory(error) : 0;
    for (size_t i = 0; !result && (!found || found == -ENOENT) && i < hosts.list.count; i++)
        result = check_host(spool, hosts.list.items[i], to, destination,
                            found ? strerror(ENOENT) : "it is empty", error);
    names_free(&hosts);
    return result;
}
