#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/config_file.h"
#include "base/log.h"
#include "base/text.h"
#include "serve/http.h"

static const char help[] =
    "usage: jobstats-serve [OPTION...]\n"
    "\n"
    "Shows each user their own jobs from an archive that they cannot read. It speaks\n"
    "HTTP on Unix sockets, and changes nothing.\n"
    "\n"
    "Options:\n"
    "      --socket PATH        where users ask (default: systemd's, or the config's)\n"
    "      --proxy-socket PATH  where a web proxy asks, naming each user in a header\n"
    "  -a, --archive PATH|URL   the archive (default: $JOBSTATS_ARCHIVE, else the\n"
    "                           config's)\n"
    "      --accounting PATH    a file or folder of accounting, or sacct; repeatable\n"
    "      --config FILE        the config file (default: $JOBSTATS_CONFIG, else\n"
    "                           " CONFIG_DEFAULT_PATH ")\n"
    "  -h, --help               print this help\n"
    "      --version            print the version\n"
    "\n"
    "Example:\n"
    "  jobstats-serve --socket /tmp/jobstats.socket -a /shared/jobstats\n"
    "\n"
    "Manual:\n"
    "  service.md\n";

static const struct option long_options[] = {
    {"socket", required_argument, NULL, 's'},  {"proxy-socket", required_argument, NULL, 'p'},
    {"archive", required_argument, NULL, 'a'}, {"accounting", required_argument, NULL, 'A'},
    {"config", required_argument, NULL, 'c'},  {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, 'v'},       {0},
};

struct command_line {
    const char *socket, *proxy_socket, *archive, *config;
    struct pairs options; /* of the archive */
};

/* 1 if there is nothing more to do. */
static int parse(struct command_line *line, int argc, char **argv, struct js_error *error)
{
    for (int option; (option = getopt_long(argc, argv, ":a:h", long_options, NULL)) >= 0;) {
        const char *word = argv[optind - 1];
        if (option == '?' || option == ':')
            return error_set(error, EINVAL, "%.*s %s", (int)strcspn(word, "="), word,
                             option == ':' ? "needs a value" : "is not an option");
        if (option == 'h' || option == 'v') {
            fputs(option == 'v' ? "jobstats-serve " PACKAGE_VERSION "\n" : help, stdout);
            return 1;
        }
        if (option != 'A')
            *(option == 's'   ? &line->socket
              : option == 'p' ? &line->proxy_socket
              : option == 'a' ? &line->archive
                              : &line->config) = optarg;
        else if (!pairs_add(&line->options, "accounting", optarg))
            return error_no_memory(error);
    }
    return optind < argc ? error_set(error, EINVAL, "it takes only options") : 0;
}

static int open_service(struct command_line *line, struct service *service, struct js_error *error)
{
    struct serve_config *config = &service->config;
    int result = serve_config_read(config, line->config, error);
    if (result < 0)
        return result;
    config->socket = line->socket ? line->socket : config->socket;
    config->proxy_socket = line->proxy_socket ? line->proxy_socket : config->proxy_socket;
    if (!pairs_add(&line->options, "config", config_file_path(line->config)) ||
        !pairs_add(&line->options, "owners", config->trust_accounting ? "any" : "proven") ||
        !pairs_add(&line->options, "service", "none") || !pairs_add(&line->options, "threads", "2"))
        return error_no_memory(error);
    result = js_archive_open_configured(line->archive, line->options.list.items, &service->archive,
                                        error);
    const char *path = result ? NULL : js_archive_path(service->archive);
    if (path && text_starts(path, "unix:"))
        return error_set(error, EINVAL, "%s: the service needs the archive itself; give -a", path);
    if (path && !strstr(path, "://") && access(path, R_OK) < 0)
        return error_from_errno(error, path);
    struct js_error cause;
    if (!result && config->slurm_coordinators && slurm_roles_refresh(&service->roles, &cause) < 0)
        log_line("Slurm's coordinators are unknown: %s", cause.message);
    return result;
}

/* Gives a descriptor that can be read once the service is told to end. */
static int prepare_process(struct js_error *error)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    /* Otherwise each thread would keep as much as its largest request ever took. */
    mallopt(M_ARENA_MAX, 4);
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 8 << 20);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGTERM);
    sigaddset(&ending, SIGINT);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    int fd = signalfd(-1, &ending, SFD_CLOEXEC);
    return fd < 0 ? error_from_errno(error, "signalfd") : fd;
}

static int run(struct command_line *line, struct js_error *error)
{
    struct service service = {.roles = {.lock = PTHREAD_MUTEX_INITIALIZER}};
    struct sockets sockets;
    int n_passed = sockets_take(&sockets, error);
    int stop = n_passed < 0 ? n_passed : prepare_process(error);
    int result = stop < 0 ? stop : open_service(line, &service, error);
    if (!result && !n_passed)
        result = sockets_make(&service.config, &sockets, error);
    if (!result)
        result = http_serve(&service, &sockets, stop, error);
    if (result < 0)
        http_refuse_waiting(&sockets);
    sockets_close(&sockets);
    js_archive_unref(service.archive);
    coordinators_free(&service.roles.coordinators);
    serve_config_free(&service.config);
    return result;
}

int main(int argc, char **argv)
{
    log_set_name("jobstats-serve");
    struct command_line line = {0};
    struct js_error error;
    int result = parse(&line, argc, argv, &error), status = result < 0 ? 2 : 0;
    if (!result && run(&line, &error) < 0)
        status = 1;
    if (status)
        log_line("%s%s", error.message, status == 2 ? "; see jobstats-serve --help" : "");
    free(line.options.list.items);
    return fflush(stdout) != 0 && !status ? 1 : status;
}
