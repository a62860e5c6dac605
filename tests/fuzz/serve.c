/* What a client sends to jobstats-serve, through the proxy's socket. VERSION in it stands for that
 * of the library's calls. No answer may name Zelda's job, unless the input names her. */
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "reader/api/service_wire.h"
#include "serve/http.h"
#include "tests/fuzz/ask.h"
#include "tests/fuzz/fuzz.h"

static struct service service = {.roles = {.lock = PTHREAD_MUTEX_INITIALIZER}};
static struct sockets sockets = {.fds = {-1, -1}};
static struct sockaddr_un address = {.sun_family = AF_UNIX};
static pthread_t server;
static int stop_event;

static void *serve(void *unused)
{
    struct js_error error;
    if (http_serve(&service, &sockets, stop_event, &error) < 0)
        abort();
    return unused;
}

static void stop(void)
{
    eventfd_write(stop_event, 1);
    pthread_join(server, NULL);
}

static void start(void)
{
    static const char config[] = "[serve]\nslurm_coordinators = no\nuser_rate = 1000000\n"
                                 "timeout = 5\ncoordinator = cora lab\n";
    static const char jobs[] = "JobID|User|Account|JobName|Start|End|NodeList\n"
                               "1|ann|lab|work|1700000400|1700001600|n1\n"
                               "2_1|ann|lab|work|1700002000|1700003000|n2\n"
                               "3|zelda|zoo|zsecret|1700000400|1700001600|n1\n";
    struct js_error error;
    signal(SIGPIPE, SIG_IGN);
    log_to(NULL);
    ask_write_job();
    service.archive =
        ask_open(fuzz_path("archive"), "accounting", fuzz_write("jobs", jobs, strlen(jobs)));
    if (!service.archive ||
        serve_config_read(&service.config, fuzz_write("conf", config, strlen(config)), &error) < 0)
        abort();
    snprintf(address.sun_path, sizeof address.sun_path, "%s", fuzz_path("proxy"));
    service.config.proxy_socket = address.sun_path;
    service.config.socket = fuzz_path("users");
    if (sockets_make(&service.config, &sockets, &error) < 0 || (stop_event = eventfd(0, 0)) < 0 ||
        pthread_create(&server, NULL, serve, NULL))
        abort();
    atexit(stop);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* It ends whatever request was begun, and then the connection. */
    static const char last[] = "\r\n\r\nGET / HTTP/1.0\r\n\r\n";
    if (!service.archive)
        start();
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        abort();
    const uint8_t *version = memmem(data, size, "VERSION", 7);
    size_t before = version ? (size_t)(version - data) : size;
    file_write_all(fd, data, before);
    if (version) {
        dprintf(fd, WIRE_VERSION ".%s", shapes_checksum);
        file_write_all(fd, version + 7, size - before - 7);
    }
    file_write_all(fd, last, strlen(last));

    struct bytes answer = {0};
    for (ssize_t count = 1; count > 0; answer.size += count > 0 ? (size_t)count : 0) {
        if (bytes_reserve(&answer, answer.size + 65536) < 0)
            abort();
        count = read(fd, answer.data + answer.size, 65536);
    }
    bool may_repeat = memmem(data, size, "zelda", 5) || memmem(data, size, "zsecret", 7) ||
                      memchr(data, '%', size);
    if (!may_repeat && memmem(answer.data, answer.size, "zsecret", 7))
        abort();
    free(answer.data);
    close(fd);
    return 0;
}
