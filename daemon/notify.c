#include "daemon/notify.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

static uint64_t number_in(const char *variable, uint64_t otherwise)
{
    const char *text = getenv(variable);
    uint64_t number;
    return text && text_to_u64(text, &number) ? number : otherwise;
}

void notify_open(struct notify *notify)
{
    *notify = (struct notify){.fd = -1};
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const char *path = getenv("NOTIFY_SOCKET");
    size_t length = path ? strlen(path) : 0;
    if (!length || length >= sizeof address.sun_path)
        return;
    memcpy(address.sun_path, path, length);
    if (*path == '@')
        address.sun_path[0] = '\0';
    notify->fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connect(notify->fd, (struct sockaddr *)&address,
                (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length)) < 0)
        notify_close(notify);
    else if (number_in("WATCHDOG_PID", (uint64_t)getpid()) == (uint64_t)getpid())
        notify->watchdog = (int64_t)(number_in("WATCHDOG_USEC", 0) & UINT64_MAX >> 12) * 1000;
}

void notify_close(struct notify *notify)
{
    if (notify->fd >= 0)
        close(notify->fd);
    notify->fd = -1;
}

void notify_send(const struct notify *notify, const char *message)
{
    if (notify->fd >= 0)
        send(notify->fd, message, strlen(message), MSG_NOSIGNAL);
}

/* Pinging early, when awake anyway, saves waking for it. */
int64_t notify_alive(struct notify *notify)
{
    if (!notify->watchdog)
        return 0;
    int64_t now = clock_steady();
    if (!notify->last_ping || now >= notify->last_ping + notify->watchdog / 5) {
        notify_send(notify, "WATCHDOG=1");
        notify->last_ping = now;
    }
    return notify->last_ping + notify->watchdog / 2;
}
