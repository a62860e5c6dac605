#include "serve/sockets.h"

#include <fcntl.h>
#include <grp.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/config_file.h"
#include "base/text.h"

enum {
    FIRST_PASSED = 3
};

static int take_one(int fd, bool is_proxy, struct sockets *sockets, struct js_error *error)
{
    struct sockaddr_un address = {0};
    socklen_t size = sizeof address - 1;
    struct stat status;
    if (getsockname(fd, (struct sockaddr *)&address, &size) < 0 || address.sun_family != AF_UNIX ||
        !*address.sun_path)
        return error_set(error, EINVAL, "the service listens only on Unix sockets with a path");
    if (sockets->fds[is_proxy] >= 0)
        return error_set(error, EINVAL, "%s: there is such a socket already", address.sun_path);
    if (is_proxy && (stat(address.sun_path, &status) < 0 || status.st_mode & S_IWOTH))
        return error_set(error, EINVAL,
                         "%s: only the proxy may be able to open it; set SocketMode=0660",
                         address.sun_path);
    sockets->fds[is_proxy] = fd;
    return fcntl(fd, F_SETFD, FD_CLOEXEC) < 0 || fcntl(fd, F_SETFL, O_NONBLOCK) < 0
               ? error_from_errno(error, address.sun_path)
               : 0;
}

/* As sd_listen_fds(3) has it. */
int sockets_take(struct sockets *sockets, struct js_error *error)
{
    const char *process = config_variable("LISTEN_PID"), *number = config_variable("LISTEN_FDS");
    const char *names = config_variable("LISTEN_FDNAMES");
    uint64_t pid, count;
    *sockets = (struct sockets){.fds = {-1, -1}};
    if (!process || !number || !text_to_u64(process, &pid) || pid != (uint64_t)getpid() ||
        !text_to_u64(number, &count))
        return 0;
    for (uint64_t i = 0; i < count; i++) {
        size_t length = names ? strcspn(names, ":") : 0;
        bool is_proxy = length == strlen("proxy") && text_starts(names, "proxy");
        int result = take_one(FIRST_PASSED + (int)i, is_proxy, sockets, error);
        if (result < 0)
            return result;
        names = names && names[length] ? names + length + 1 : NULL;
    }
    return (int)count;
}

/* A service that was killed leaves its socket behind. */
static void remove_if_dead(const struct sockaddr_un *address)
{
    struct stat status;
    if (lstat(address->sun_path, &status) < 0 || !S_ISSOCK(status.st_mode))
        return;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return;
    if (connect(fd, (const struct sockaddr *)address, sizeof *address) < 0 && errno == ECONNREFUSED)
        unlink(address->sun_path);
    close(fd);
}

/* Nobody can connect before it has its mode and its group. */
static int make_one(const char *path, mode_t mode, const char *group_name, int which,
                    struct sockets *sockets, struct js_error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const struct group *group = group_name ? getgrnam(group_name) : NULL;
    if (group_name && !group)
        return error_set(error, EINVAL, "[serve] proxy_group: there is no group '%s'", group_name);
    if (!*path || strlen(path) >= sizeof address.sun_path)
        return error_set(error, EINVAL, "%s: a socket's path has from 1 to %zu characters", path,
                         sizeof address.sun_path - 1);
    memcpy(address.sun_path, path, strlen(path));
    remove_if_dead(&address);
    int fd = sockets->fds[which] = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    mode_t old = umask(0777 & ~mode);
    bool is_bound = fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
    umask(old);
    sockets->made[which] = is_bound ? path : NULL;
    return is_bound && (!group || lchown(path, (uid_t)-1, group->gr_gid) == 0) &&
                   listen(fd, SOMAXCONN) == 0
               ? 0
               : error_from_errno(error, path);
}

int sockets_make(const struct serve_config *config, struct sockets *sockets, struct js_error *error)
{
    int result = 0;
    if (config->proxy_socket)
        result = make_one(config->proxy_socket, config->proxy_group ? 0660 : 0600,
                          config->proxy_group, SOCKET_PROXY, sockets, error);
    return result < 0 ? result : make_one(config->socket, 0666, NULL, SOCKET_USERS, sockets, error);
}

void sockets_close(struct sockets *sockets)
{
    for (size_t i = 0; i < N_SOCKETS; i++) {
        if (sockets->made[i])
            unlink(sockets->made[i]);
        if (sockets->fds[i] >= 0)
            close(sockets->fds[i]);
    }
}
