/* The shipper's messages: a line each, made harmless for a terminal. */
#ifndef SHIP_LOG_H
#define SHIP_LOG_H

void ship_log(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* They go to standard error until this is called. */
void ship_log_to_syslog(void);

#endif
