/* Folders and files, and which form each file has. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/text.h"
#include "probes/gputrace/parser.h"

#define UNPACK "unpack it first, since only gzip is read as it is"

/* Forms that are not read, by their first bytes or by their names. */
static const struct {
    const char *start, *ending, *what, *remedy;
} other_forms[] = {
    {"NVIDIA Tegra Profiler Report", ".nsys-rep", "a report of Nsight Systems",
     "convert it with nsys export --type sqlite"},
    {NULL, ".qdrep", "a report of Nsight Systems", "convert it with nsys export --type sqlite"},
    {NULL, ".qdstrm", "an unfinished report of Nsight Systems",
     "convert it with nsys import, and then nsys export --type sqlite"},
    {NULL, ".ncu-rep", "a report of Nsight Compute, which has no timeline",
     "record with nsys profile"},
    {NULL, ".pftrace", "a trace for Perfetto", "run rocprofv3 with --output-format rocpd or csv"},
    {NULL, ".otf2", "an OTF2 trace", "run rocprofv3 with --output-format rocpd or csv"},
    {"PK\x03\x04", ".zip", "a zip archive", UNPACK},
    {"\xfd\x37zXZ", ".xz", "compressed by xz", UNPACK},
    {"\x28\xb5\x2f\xfd", ".zst", "compressed by zstd", UNPACK},
    {NULL, ".bz2", "compressed by bzip2", UNPACK},
    {NULL, ".tar", "a tar archive", "unpack it first"},
    {NULL, ".tgz", "a tar archive", "unpack it first"},
};

/* With or without .gz after it. */
static bool has_ending(const char *name, const char *ending)
{
    size_t length = strlen(name) - (text_ends(name, ".gz") ? strlen(".gz") : 0);
    return length >= strlen(ending) && text_starts(name + length - strlen(ending), ending);
}

/* A file as it is, or as gzip held it. Its head is read first, to learn its form. */
struct input {
    gzFile file;
    char head[64];
    size_t head_size, head_used;
    bool is_damaged;
};

static ssize_t read_plain(struct input *input, char *out, size_t size)
{
    int code, got = gzread(input->file, out, size < INT_MAX ? (unsigned)size : INT_MAX);
    gzerror(input->file, &code);
    if (code == Z_OK || (code == Z_BUF_ERROR && got > 0))
        return got;
    input->is_damaged = code != Z_ERRNO && code != Z_MEM_ERROR;
    errno = input->is_damaged ? EBADMSG : code == Z_MEM_ERROR ? ENOMEM : errno;
    return -1;
}

static ssize_t read_input(void *context, char *out, size_t size)
{
    struct input *input = context;
    size_t left = input->head_size - input->head_used;
    if (!left)
        return read_plain(input, out, size);
    size = size < left ? size : left;
    memcpy(out, input->head + input->head_used, size);
    input->head_used += size;
    return (ssize_t)size;
}

/* A program's output may begin with a bracket too. */
static bool is_json(const char *head)
{
    head += text_starts(head, "\xef\xbb\xbf") ? 3 : 0;
    head += strspn(head, " \t\r\n");
    if (*head != '{' && *head != '[')
        return false;
    return head[1 + strspn(head + 1, " \t\r\n")] == (*head == '{' ? '"' : '{');
}

static int read_form(struct gpu_parser *parser, struct input *input, FILE *in, bool is_file,
                     struct js_error *error)
{
    for (size_t i = 0; i < COUNT_OF(other_forms); i++)
        if (has_ending(parser->file, other_forms[i].ending) ||
            (other_forms[i].start && text_starts(input->head, other_forms[i].start)))
            return error_set(error, ENOTSUP, "%s: this is %s; %s", parser->file,
                             other_forms[i].what, other_forms[i].remedy);
    if (text_equal(input->head, "SQLite format 3"))
        return gpu_read_sqlite(parser, is_file && gzdirect(input->file) ? NULL : in, error);
    bool is_text = has_ending(parser->file, ".txt") || has_ending(parser->file, ".csv");
    return (!is_text && is_json(input->head) ? gpu_read_json : gpu_read_lines)(parser, in, error);
}

int gpu_read_descriptor(struct gpu_trace *trace, int fd, const char *name, struct js_error *error)
{
    struct stat status;
    if (fstat(fd, &status) < 0) {
        int result = error_from_errno(error, name);
        close(fd);
        return result;
    }
    struct gpu_parser parser = {.trace = trace, .file = arena_strdup(&trace->memory, name)};
    struct input input = {.file = gzdopen(fd, "r")};
    FILE *in = fopencookie(&input, "r", (cookie_io_functions_t){.read = read_input});
    int result = parser.file && input.file && in ? 0 : error_no_memory(error);
    ssize_t got = result ? 0 : read_plain(&input, input.head, sizeof input.head - 1);
    input.head_size = got > 0 ? (size_t)got : 0;
    if (!result)
        result = got < 0 ? error_from_errno(error, name)
                         : read_form(&parser, &input, in,
                                     S_ISREG(status.st_mode) && fd != STDIN_FILENO, error);
    if (input.is_damaged)
        result = error_set(error, EBADMSG, "%s: its gzip data is damaged or cut short", name);
    gpu_record_close(trace, &parser.record);
    gpu_csv_free(parser.csv);
    if (in)
        fclose(in);
    if (input.file)
        gzclose(input.file);
    else
        close(fd);
    return trace->out_of_memory ? error_no_memory(error) : result;
}

static int read_file(struct gpu_trace *trace, const char *path, struct js_error *error)
{
    char real[PATH_MAX];
    const char *identity = realpath(path, real) ? real : path;
    if (names_find(&trace->files, identity) >= 0)
        return 0;
    int result;
    if (text_ends(path, "sysinfo.txt")) {
        trace->system_file = arena_strdup(&trace->memory, path);
        result = trace->system_file ? 0 : error_no_memory(error);
    } else {
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        result =
            fd < 0 ? error_from_errno(error, path) : gpu_read_descriptor(trace, fd, path, error);
    }
    return result < 0 || names_add(&trace->files, identity) >= 0 ? result : error_no_memory(error);
}

/* rocprof leaves each process's PID_name.txt beside the name.txt that holds them all. */
static bool is_part_of_another(const char *folder, const char *name)
{
    size_t digits = strspn(name, "0123456789");
    char whole[PATH_MAX];
    struct stat status;
    return digits && name[digits] == '_' && text_ends(name, ".txt") &&
           snprintf(whole, sizeof whole, "%s/%s", folder, name + digits + 1) < PATH_MAX &&
           stat(whole, &status) == 0 && status.st_size;
}

/* The tools can write one run in several forms, of which the first that is there is read. */
enum form {
    FORM_TEXT,
    FORM_DATABASE,
    FORM_JSON,
    FORM_OTHER,
    N_FORMS
};

static enum form form_by_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(other_forms); i++)
        if (has_ending(name, other_forms[i].ending))
            return FORM_OTHER;
    return has_ending(name, ".txt") || has_ending(name, ".csv")     ? FORM_TEXT
           : has_ending(name, ".db") || has_ending(name, ".sqlite") ? FORM_DATABASE
           : has_ending(name, ".json")                              ? FORM_JSON
                                                                    : N_FORMS;
}

struct search {
    struct gpu_trace *trace;
    enum form form;
    struct js_error refusal; /* of the last file of a form that is not read */
};

/* Such a file matters only if there is nothing else. It may be an earlier output, so it does not
 * count as an input. */
static int try_file(struct search *search, const char *path, struct js_error *error)
{
    int result = read_file(search->trace, path, error);
    if (result != -ENOTSUP)
        return result;
    search->refusal = *error;
    return 0;
}

static int read_folder(struct search *search, const char *folder, int depth,
                       struct js_error *error);

static int read_entry(struct search *search, const char *folder, const char *name, int depth,
                      struct js_error *error)
{
    char path[PATH_MAX];
    struct stat status;
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= PATH_MAX)
        return error_set(error, ENAMETOOLONG, "%s: a name in it is too long", folder);
    if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return read_folder(search, path, depth + 1, error);
    if (form_by_name(name) != search->form || is_part_of_another(folder, name))
        return 0;
    if (stat(path, &status) < 0)
        return error_from_errno(error, path);
    return S_ISREG(status.st_mode) ? try_file(search, path, error) : 0;
}

static int read_folder(struct search *search, const char *folder, int depth, struct js_error *error)
{
    if (depth > GPU_MAX_DEPTH)
        return error_set(error, ELOOP, "%s: past the limit of %d folders deep", folder,
                         GPU_MAX_DEPTH);
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, versionsort), result = 0;
    if (count < 0)
        return error_from_errno(error, folder);
    for (int i = 0; i < count; i++) {
        if (!result && entries[i]->d_name[0] != '.')
            result = read_entry(search, folder, entries[i]->d_name, depth, error);
        free(entries[i]);
    }
    free(entries);
    return result;
}

static uint64_t count_timed(const struct gpu_trace *trace)
{
    uint64_t count = trace->n_dispatch_records + trace->marks.count;
    for (size_t kind = 0; kind < COUNT_OF(trace->events); kind++)
        count += trace->events[kind].count;
    return count;
}

int gpu_read_path(struct gpu_trace *trace, const char *path, struct js_error *error)
{
    struct stat status;
    if (text_equal(path, "-"))
        return gpu_read_descriptor(trace, STDIN_FILENO, "standard input", error);
    if (stat(path, &status) < 0)
        return error_from_errno(error, path);
    if (!S_ISDIR(status.st_mode))
        return read_file(trace, path, error);
    struct search search = {.trace = trace};
    uint64_t n_timed = count_timed(trace), n_records = trace->n_records;
    int result = 0;
    for (; !result && search.form < N_FORMS && count_timed(trace) == n_timed; search.form++)
        result = read_folder(&search, path, 0, error);
    if (result < 0 || !search.refusal.code || trace->n_records > n_records)
        return result;
    *error = search.refusal;
    return -ENOTSUP;
}
