/* systemd's notification protocol (sd_notify(3)), which is too small to link libsystemd for. */
#ifndef DAEMON_NOTIFY_H
#define DAEMON_NOTIFY_H

#include <stdint.h>

struct notify {
    int fd;           /* -1 if nobody listens */
    int64_t watchdog; /* nanoseconds; 0 if there is none */
    int64_t last_ping;
};

void notify_open(struct notify *notify);
void notify_close(struct notify *notify);
void notify_send(const struct notify *notify, const char *message);

/* Pings the watchdog if it is due. Returns the steady time by which to call again, or 0. */
int64_t notify_alive(struct notify *notify);

#endif
