#include "daemon/control/socket.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_NAME ".socket"
#define SOCKET_TYPE (SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC)

/* By way of a descriptor, since sun_path holds only 107 bytes. */
static struct sockaddr_un address_of(int fd, const char *suffix)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d%s", fd, suffix);
    return address;
}

int socket_listen(const struct spool *spool, struct js_error *error)
{
    struct sockaddr_un address = address_of(spool->folder, "/" SOCKET_NAME);
    unlinkat(spool->folder, SOCKET_NAME, 0);
    int fd = socket(AF_UNIX, SOCKET_TYPE, 0);
    /* Anyone may connect; what they may ask depends on who they are. */
    mode_t mask = umask(0111);
    bool listens = fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
                   listen(fd, SOMAXCONN) == 0;
    int code = errno;
    umask(mask);
    if (!listens) {
        if (fd >= 0)
            close(fd);
        error_format(error, code, "%s/" SOCKET_NAME ": %s", spool->path, strerror(code));
        return code > 0 ? -code : -EIO;
    }
    /* A second name, for verbs that were not told the daemon's --hostname. It can do without. */
    unlinkat(spool->top, SOCKET_NAME, 0);
    (void)!linkat(spool->folder, SOCKET_NAME, spool->top, SOCKET_NAME, 0);
    return fd;
}

void socket_remove(const struct spool *spool)
{
    struct stat own, second;
    if (fstatat(spool->folder, SOCKET_NAME, &own, AT_SYMLINK_NOFOLLOW) == 0 &&
        fstatat(spool->top, SOCKET_NAME, &second, AT_SYMLINK_NOFOLLOW) == 0 &&
        own.st_ino == second.st_ino)
        unlinkat(spool->top, SOCKET_NAME, 0);
    unlinkat(spool->folder, SOCKET_NAME, 0);
}

static int connect_in(int folder)
{
    if (folder < 0)
        return -ECONNREFUSED;
    int place = openat(folder, SOCKET_NAME, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (place < 0)
        return errno == ENOENT ? -ECONNREFUSED : -errno;
    struct stat status;
    struct sockaddr_un address = address_of(place, "");
    int fd = -ECONNREFUSED;
    if (fstat(place, &status) == 0 && S_ISSOCK(status.st_mode) &&
        ((fd = socket(AF_UNIX, SOCKET_TYPE, 0)) < 0 ||
         connect(fd, (struct sockaddr *)&address, sizeof address) < 0)) {
        int code = errno;
        if (fd >= 0)
            close(fd);
        fd = -code;
    }
    close(place);
    return fd;
}

int socket_connect(const struct spool *spool, bool any_host)
{
    int fd = connect_in(spool->folder);
    return fd == -ECONNREFUSED && any_host ? connect_in(spool->top) : fd;
}
