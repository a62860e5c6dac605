#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/config_file.h"
#include "base/log.h"
#include "base/lookup.h"
#include "base/shared_library.h"
#include "base/spawn.h"
#include "base/text.h"
#include "tests/unit/harness.h"

struct path {
    char text[PATH_MAX];
};

static struct path path_in(const char *folder, const char *name)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

static void check_contents(const char *path, const char *expected)
{
    struct bytes text = {0};
    REQUIRE(file_read(path, SIZE_MAX, &text) == 0);
    CHECK_TEXT(text.data, expected);
    free(text.data);
}

static size_t count_files(const char *path)
{
    DIR *folder = opendir(path);
    REQUIRE(folder);
    size_t count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count - 2;
}

TEST(an_atomic_file_replaces_only_if_it_may_and_leaves_no_draft)
{
    const char *top = test_folder();
    int folder = open(top, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    REQUIRE(folder >= 0);
    for (int only = 0; only < 2; only++) {
        struct atomic_options options = {".draft",
                                         only,
                                         true,
                                         true,
                                         permissions_of_mode(0640),
                                         (struct timespec[]){{5, 0}, {7, 0}}};
        CHECK_NUMBER(atomic_file_write(folder, "a", "one", 3, &options), 0);
        CHECK_NUMBER(atomic_file_write(folder, "a", "two", 3, &options), -EEXIST);
        check_contents(path_in(top, "a").text, "one");
        options.never_replaces = false;
        CHECK_NUMBER(atomic_file_write(folder, "a", "three", 5, &options), 0);
        check_contents(path_in(top, "a").text, "three");
        struct stat status;
        REQUIRE(fstatat(folder, "a", &status, 0) == 0);
        CHECK_NUMBER(status.st_mode & 0777, 0640);
        CHECK_NUMBER(status.st_mtime, 7);
        CHECK_NUMBER(count_files(top), 1);
        unlinkat(folder, "a", 0);
    }
    close(folder);
}

TEST(a_draft_loses_to_a_file_that_came_meanwhile)
{
    const char *top = test_folder();
    struct path path = path_in(top, "a");
    struct atomic_options options = {".draft-", .permissions = permissions_of_mode(0600)};
    struct atomic_options careful = options;
    careful.never_replaces = true;
    struct atomic_file file;
    REQUIRE(atomic_file_open(&file, AT_FDCWD, path.text, &careful) == 0);
    CU_ASSERT(text_starts(file.draft, path_in(top, ".draft-").text));
    CU_ASSERT(fcntl(file.fd, F_GETFD) & FD_CLOEXEC);
    CHECK_NUMBER(atomic_file_close(&file), 0);
    CHECK_NUMBER(atomic_file_write(AT_FDCWD, path.text, "first", 5, &options), 0);
    CHECK_NUMBER(atomic_file_publish(&file), -EEXIST);
    atomic_file_discard(&file);
    check_contents(path.text, "first");
    CHECK_NUMBER(count_files(top), 1);
}

TEST(writing_and_entering_folders_follow_no_links)
{
    const char *top = test_folder();
    int folder = open(top, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    REQUIRE(folder >= 0);
    REQUIRE(!symlinkat("elsewhere", folder, ".draft") && !symlinkat("elsewhere", folder, "a"));
    struct atomic_options options = {".draft", true, .permissions = permissions_of_mode(0600)};
    CHECK_NUMBER(atomic_file_write(folder, "a", "one", 3, &options), 0);
    CHECK_NUMBER(count_files(top), 1);
    CHECK_NUMBER(file_enter_folders(folder, "b/c", false), -ENOENT);
    int inner = file_enter_folders(folder, "b/c", true);
    REQUIRE(inner >= 0 && !symlinkat("b", folder, "link"));
    CHECK_NUMBER(file_enter_folders(folder, "link/c", true), -ENOTDIR);
    close(inner);
    close(folder);
}

TEST(a_derived_file_shows_no_more_than_its_sources)
{
    static const struct {
        mode_t source;
        gid_t group;
        mode_t left;
    } cases[] = {{S_IFREG | 0644, 2, 0644}, {S_IFREG | 0640, 1, 0640}, {S_IFREG | 0640, 2, 0600},
                 {S_IFDIR | 0711, 2, 0644}, {S_IFDIR | 0714, 1, 0640}, {S_IFDIR | 0744, 1, 0600}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct permissions permissions = {.group = 1, .mode = 0644};
        permissions_limit(&permissions, cases[i].source, cases[i].group);
        CHECK_NUMBER(permissions.mode, cases[i].left);
    }
}

TEST(a_closed_folder_limits_only_what_is_written_outside_it)
{
    const char *top = test_folder();
    struct path closed = path_in(top, "closed"), source = path_in(top, "closed/source");
    REQUIRE(!chmod(top, 0755) && !mkdir(closed.text, 0700) && !mkdir(source.text, 0755));
    struct arena memory = {0};
    struct permissions inside, outside;
    REQUIRE(permissions_for_folder(&inside, path_in(top, "closed/new").text, &memory));
    REQUIRE(permissions_for_folder(&outside, path_in(top, "new").text, &memory));
    permissions_limit_by_folders(&inside, source.text);
    permissions_limit_by_folders(&outside, source.text);
    CHECK_NUMBER(inside.mode, 0644);
    CHECK_NUMBER(outside.mode, 0600);
    struct stat status = {.st_mode = S_IFREG | 0755};
    CHECK_NUMBER(permissions_of_copy(&status, NULL, NULL).mode, 0644);
    CHECK_NUMBER(permissions_of_copy(&status, source.text, top).mode, 0600);
    arena_free(&memory);
}

static int set_count(void *context, const char *value, struct js_error *error)
{
    return text_to_u64(value, context) ? 0 : error_set(error, EINVAL, "not a count");
}

static int take_entry(void *context, const struct ini_entry *entry, struct js_error *error)
{
    static const struct config_key keys[] = {{"count", set_count}, {0}};
    return config_set_key(entry->section, keys, context, entry->name, entry->value, error);
}

TEST(the_config_is_the_given_file_or_else_the_variables)
{
    const char *top = test_folder(), *text = "[s]\ncount = 4\ncuont = 5\n";
    struct path path = path_in(top, "conf");
    struct atomic_options options = {".draft", .permissions = permissions_of_mode(0600)};
    struct arena memory = {0};
    struct js_error error;
    uint64_t count = 0;
    setenv("JOBSTATS_CONFIG", path.text, 1);
    CHECK_NUMBER(config_file_read(NULL, take_entry, &count, &error), -ENOENT);
    REQUIRE(!atomic_file_write(AT_FDCWD, path.text, text, 14, &options));
    CHECK_NUMBER(config_file_read("/dev/null", take_entry, &count, &error), 0);
    CHECK_NUMBER(config_file_read(NULL, take_entry, &count, &error), 1);
    CHECK_NUMBER(count, 4);
    REQUIRE(!atomic_file_write(AT_FDCWD, path.text, text, strlen(text), &options));
    CHECK_NUMBER(config_file_read(NULL, take_entry, &count, &error), -EINVAL);
    CHECK_CONTAINS(error.message, "conf:3: cuont: [s] has no such key; nearest: count");
    CHECK_TEXT(config_file_folder(NULL, &memory), top);
    CHECK_TEXT(config_file_folder("/dev/null", &memory), JS_CONFIG_DIR);
    setenv("JOBSTATS_CONFIG", "", 1);
    CHECK_TEXT(config_file_path(NULL), CONFIG_DEFAULT_PATH);
    arena_free(&memory);
}

#define SHELL(script) ((const char *[]){"sh", "-c", script, NULL})

TEST(a_program_gives_its_output_messages_and_status)
{
    for (int supervised = 0; supervised < 2; supervised++) {
        struct spawn_options options = {.is_supervised = supervised, .largest_output = 4};
        struct spawn_result result = {0};
        struct js_error error;
        REQUIRE(!spawn_run(SHELL("echo out; echo err >&2; exit 3"), options, &result, &error));
        CHECK_TEXT(result.output.data, "out\n");
        CHECK_TEXT(result.messages, "err\n");
        CHECK_NUMBER(result.status, 3);
        CHECK_NUMBER(spawn_run(SHELL("kill -s KILL $$"), options, &result, &error), 0);
        CHECK_NUMBER(result.status, 128 + SIGKILL);
        CHECK_NUMBER(spawn_run(SHELL("echo too long"), options, &result, &error), -EFBIG);
        CHECK_NUMBER(spawn_run((const char *[]){"/no/such", NULL}, options, &result, &error),
                     -ENOEXEC);
        CHECK_CONTAINS(error.message, "cannot run /no/such: ");
        free(result.output.data);
    }
}

TEST(a_supervised_program_needs_no_sigchld_and_is_ended_in_time)
{
    struct spawn_options options = {.is_supervised = true};
    struct spawn_result result = {0};
    signal(SIGCHLD, SIG_IGN);
    CHECK_NUMBER(spawn_run(SHELL("exit 5"), options, &result, NULL), 0);
    CHECK_NUMBER(result.status, 5);
    signal(SIGCHLD, SIG_DFL);
    options.timeout = 1;
    CHECK_NUMBER(spawn_run(SHELL("sleep 1000"), options, &result, NULL), -ETIMEDOUT);
    free(result.output.data);
}

TEST(a_forked_child_hears_its_parent)
{
    int channel, status = 0;
    char go;
    pid_t child = spawn_fork(SOCK_STREAM, &channel);
    if (!child)
        _exit(read(channel, &go, 1) == 1 ? spawn_exec((char *[]){"/no/such", NULL}) : 1);
    REQUIRE(child > 0 && write(channel, "", 1) == 1 && waitpid(child, &status, 0) == child);
    CHECK_NUMBER(spawn_shell_status(status), 127);
    close(channel);
}

TEST(a_lookup_agrees_with_an_array)
{
    struct lookup lookup = {0};
    uint32_t numbers[40][40] = {0};
    uint64_t seed = 1;
    size_t count = 0;
    for (uint32_t step = 1; step < 30000; step++) {
        uint64_t a = test_random(&seed) % 40, b = test_random(&seed) % 40;
        REQUIRE(lookup_get(&lookup, a << 40, b) == numbers[a][b]);
        count -= numbers[a][b] != 0;
        if (test_random(&seed) % 2) {
            lookup_remove(&lookup, a << 40, b);
            numbers[a][b] = 0;
            continue;
        }
        uint32_t *place = lookup_place(&lookup, a << 40, b);
        REQUIRE(place && *place == numbers[a][b]);
        *place = numbers[a][b] = step;
        count++;
    }
    CHECK_NUMBER(lookup.entries.count, count);
    CU_ASSERT(lookup_put_pointer(&lookup, 1, 1, &seed) &&
              lookup_get_pointer(&lookup, 1, 1) == &seed);
    lookup_free(&lookup);
}

TEST(a_library_keeps_its_first_problem)
{
    struct shared_library library = shared_library_open("libm.so.6", LIBRARY_CLOSES);
    CU_ASSERT(shared_library_find(&library, "floor") && !*library.problem);
    CU_ASSERT(!shared_library_find(&library, "first") && !shared_library_find(&library, "second"));
    CHECK_CONTAINS(library.problem, "first");
    shared_library_close(&library);
    library = shared_library_open("libnone.so.0", LIBRARY_STAYS);
    CU_ASSERT(!library.handle && !shared_library_find(&library, "malloc"));
    CHECK_CONTAINS(library.problem, "libnone.so.0");
}

TEST(a_logged_line_is_named_and_harmless)
{
    struct path path = path_in(test_folder(), "log");
    FILE *stream = fopen(path.text, "we");
    REQUIRE(stream);
    log_set_name("name");
    log_to(stream);
    log_line("a\033%s", "b");
    log_to(NULL);
    log_line("dropped");
    fclose(stream);
    check_contents(path.text, "name: a\\x1bb\n");
}
