#include <inttypes.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/text.h"
#include "probes/stacks/stacks.h"

enum {
    LARGEST_FILE = 1 << 30
};

static int write_stack(void *out, const char *const *frames, size_t n_frames, uint64_t count)
{
    for (size_t i = 0; i < n_frames; i++) {
        fputs(frames[i], out);
        putc(i + 1 < n_frames ? ';' : ' ', out);
    }
    fprintf(out, "%" PRIu64 "\n", count);
    return 0;
}

int stacks_write(FILE *out, const struct stacks *stacks, struct js_error *error)
{
    return stacks_each(stacks, write_stack, out) < 0 ? error_no_memory(error) : 0;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static int parse_line(struct stacks *stacks, const char *line, size_t length,
                      struct js_error *error)
{
    while (length && is_blank(line[length - 1]))
        length--;
    size_t start = length;
    while (start && text_is_digit(line[start - 1]))
        start--;
    char digits[24];
    uint64_t count;
    bool has_count = start > 1 && start < length && is_blank(line[start - 1]);
    if (!length || (*line == '#' && !has_count))
        return 0;
    snprintf(digits, sizeof digits, "%.*s", (int)(length - start), line + start);
    if (!has_count || length - start >= sizeof digits || !text_to_u64(digits, &count))
        return error_set(error, EINVAL, "expected a stack and a whole count, as in main;solve 42");
    return stacks_add_folded(stacks, line, start - 1, count, error);
}

int stacks_parse(struct stacks *stacks, const char *file, const char *text, struct js_error *error)
{
    if (text_starts(text, "\xef\xbb\xbf"))
        text += 3;
    for (size_t line = 1; *text; line++) {
        struct js_error cause;
        size_t length = strcspn(text, "\r\n");
        int result = parse_line(stacks, text, length, &cause);
        if (result < 0)
            return error_set(error, -result, "%s:%zu: %s", file, line, cause.message);
        text += length;
        text += *text == '\r';
        text += *text == '\n';
    }
    return 0;
}

int stacks_read(struct stacks *stacks, const char *path, struct js_error *error)
{
    struct bytes text = {0};
    int result = file_read_text(path, LARGEST_FILE, &text, error);
    if (!result)
        result = stacks_parse(stacks, path, text.data, error);
    free(text.data);
    return result;
}
