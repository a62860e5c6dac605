/* rocprofv3's JSON, which can run to gigabytes. Only its outline is followed here, and jansson gets
 * one record at a time. */
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>

#include "base/text.h"
#include "probes/gputrace/layouts.h"
#include "probes/gputrace/parser.h"

#define TOP ".rocprofiler-sdk-tool[]"
#define RECORDS TOP ".buffer_records."

enum {
    LONGEST_PATH = 200,
    MOST_DEPTH = 4 /* of the lists that are read */
};

/* What a record names by a number. The file has these lists before its records. */
enum named {
    NAMED_KERNEL,
    NAMED_AGENT,
    NAMED_KIND,
    NAMED_MARKER,
    NAMED_PID,
    NAMED_OPERATION /* plus the kind's number */
};

struct walk {
    struct gpu_parser *parser;
    FILE *in;
    int next; /* the character, or EOF */
    uint64_t offset;
    struct bytes value;
    struct gpu_layouts layouts;
    const struct gpu_layout *layout; /* of the last record */
    struct lookup names;             /* (enum named, number): a text */
    uint64_t n_kinds;
    bool is_rocprof;
};

static void advance(struct walk *walk)
{
    walk->next = getc_unlocked(walk->in);
    walk->offset++;
}

static void skip_blanks(struct walk *walk)
{
    while (walk->next == ' ' || walk->next == '\n' || walk->next == '\r' || walk->next == '\t')
        advance(walk);
}

static bool accept(struct walk *walk, char mark)
{
    skip_blanks(walk);
    if (walk->next != mark)
        return false;
    advance(walk);
    return true;
}

/* Passes one value of any kind, and perhaps keeps its text. 0, -EBADMSG, -EFBIG or -ENOMEM. */
static int pass_value(struct walk *walk, bool keeps)
{
    bool in_text = false, is_escaped = false;
    size_t size = 0, depth = 0;
    skip_blanks(walk);
    for (; in_text || depth || !strchr(",:]} \n\r\t", walk->next); advance(walk)) {
        int c = walk->next;
        if (c == EOF)
            return -EBADMSG;
        if (keeps && size == GPU_MAX_LINE)
            return -EFBIG;
        if (keeps && size % 4096 == 0 && bytes_reserve(&walk->value, size + 4096) < 0)
            return -ENOMEM;
        if (keeps)
            walk->value.data[size] = (char)c;
        size++;
        depth += !in_text && (c == '{' || c == '[');
        depth -= !in_text && (c == '}' || c == ']');
        in_text ^= c == '"' && !is_escaped;
        is_escaped = in_text && c == '\\' && !is_escaped;
    }
    if (size && keeps)
        bytes_finish(&walk->value, size);
    return size ? 0 : -EBADMSG;
}

static const json_t *member_at(const json_t *value, const char *path)
{
    char keys[LONGEST_PATH], *rest = keys;
    snprintf(keys, sizeof keys, "%s", path);
    while (rest)
        value = json_object_get(value, strsep(&rest, "."));
    return value;
}

static uint64_t number_at(const json_t *record, const char *path)
{
    const json_t *value = member_at(record, path);
    double real = json_real_value(value);
    return real > 0 && real < 1e18 ? (uint64_t)real : (uint64_t)json_integer_value(value);
}

static void put_name(struct walk *walk, uint64_t list, uint64_t number, const char *name)
{
    struct gpu_trace *trace = walk->parser->trace;
    if (name)
        gpu_lookup_put(trace, &walk->names, list, number, gpu_intern(trace, name));
}

static const char *text_at(const json_t *record, const char *path)
{
    const char *text = json_string_value(member_at(record, path));
    return text && *text ? text : NULL;
}

static void take_kernel(struct walk *walk, const json_t *record)
{
    const char *name = text_at(record, "formatted_kernel_name");
    put_name(walk, NAMED_KERNEL, number_at(record, "kernel_id"),
             name ? name : text_at(record, "kernel_name"));
}

static void take_agent(struct walk *walk, const json_t *record)
{
    enum {
        GPU = 2
    };
    char number[24], label[64];
    snprintf(
        number, sizeof number, "%" PRIu64,
        number_at(record, member_at(record, "logical_node_id") ? "logical_node_id" : "node_id"));
    snprintf(label, sizeof label, "Agent %s Product_Name", number);
    if (number_at(record, "type") == GPU)
        put_name(walk, NAMED_AGENT, number_at(record, "id.handle"), number);
    if (text_at(record, "product_name"))
        gpu_add_fact(walk->parser->trace, label, text_at(record, "product_name"));
}

static void take_kind(struct walk *walk, const json_t *record)
{
    const json_t *operations = member_at(record, "operations");
    for (size_t i = 0; i < json_array_size(operations); i++)
        put_name(walk, NAMED_OPERATION + walk->n_kinds, i,
                 json_string_value(json_array_get(operations, i)));
    put_name(walk, NAMED_KIND, walk->n_kinds++, text_at(record, "kind"));
}

static void take_marker(struct walk *walk, const json_t *record)
{
    put_name(walk, NAMED_MARKER, number_at(record, "key"), text_at(record, "value"));
}

static void take_counters(struct walk *walk, const json_t *record)
{
    (void)record;
    gpu_note(walk->parser->trace,
             "dispatches have counters, which are read only from rocprofv3's CSV or database", NULL,
             0, NULL);
}

/* "" if the record has none. */
static const char *cell_of(const struct walk *walk, const json_t *record, const char *source,
                           char digits[24])
{
    static const char *const lists[] = {
        "kernel:", "agent:", "kind:", "marker:", "pid:", "operation:"};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        if (!text_starts(source, lists[i]))
            continue;
        uint64_t list = i + (i == NAMED_OPERATION ? number_at(record, "kind") : 0);
        uint64_t number = number_at(record, source + strlen(lists[i]));
        return gpu_text(walk->parser->trace, lookup_get(&walk->names, list, number));
    }
    const json_t *value = member_at(record, source);
    snprintf(digits, 24, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    return json_is_integer(value) ? digits : "";
}

/* Of several lines with one title, the first that gives a value holds. */
static int take_record(struct walk *walk, const struct gpu_layout *layout, const json_t *record)
{
    const char *titles[GPU_MAX_LAYOUT], *cells[GPU_MAX_LAYOUT];
    char digits[GPU_MAX_LAYOUT][24];
    size_t count = 0;
    for (size_t i = 0; i < layout->count; i++) {
        bool repeats = count && text_equal(titles[count - 1], layout->titles[i]);
        if (repeats && *cells[count - 1])
            continue;
        count -= repeats;
        titles[count] = layout->titles[i];
        cells[count] = cell_of(walk, record, layout->values[i], digits[count]);
        count++;
    }
    if (layout != walk->layout && !gpu_take_titles(walk->parser, titles, count))
        return -ENOMEM;
    walk->layout = layout;
    return gpu_take_cells(walk->parser, cells);
}

static const struct gpu_layout *layout_at(const struct walk *walk, const char *path)
{
    char name[LONGEST_PATH + 2], names[LONGEST_PATH];
    if (!text_starts(path, RECORDS) || !text_ends(path, "[]"))
        return NULL;
    path += strlen(RECORDS);
    snprintf(name, sizeof name, " %.*s ", (int)strlen(path) - 2, path);
    for (size_t i = 0; i < walk->layouts.list.count; i++) {
        snprintf(names, sizeof names, " %s ", walk->layouts.list.items[i].name);
        if (strstr(names, name))
            return &walk->layouts.list.items[i];
    }
    return NULL;
}

/* 1 if the value at this path is one that is wanted, and has been read. */
static int read_wanted(struct walk *walk, const char *path)
{
    static const struct {
        const char *path;
        void (*take)(struct walk *walk, const json_t *record);
    } lists[] = {{TOP ".kernel_symbols[]", take_kernel},
                 {TOP ".agents[]", take_agent},
                 {TOP ".strings.buffer_records[]", take_kind},
                 {TOP ".strings.marker_api[]", take_marker},
                 {TOP ".callback_records.counter_collection[]", take_counters}};
    const struct gpu_layout *layout = layout_at(walk, path);
    size_t list = 0;
    while (!layout && list < COUNT_OF(lists) && !text_equal(path, lists[list].path))
        list++;
    bool is_pid = text_equal(path, TOP ".metadata.pid");
    int result = list < COUNT_OF(lists) || is_pid ? pass_value(walk, true) : 1;
    if (result)
        return result < 0 ? result : 0;
    if (is_pid) {
        put_name(walk, NAMED_PID, 0, walk->value.data);
        return 1;
    }
    /* Times need all their digits. An agent's ids may be too large for jansson's integers. */
    errno = 0;
    json_t *record =
        json_loadb(walk->value.data, walk->value.size, layout ? 0 : JSON_DECODE_INT_AS_REAL, NULL);
    if (errno == ENOMEM)
        result = -ENOMEM;
    else if (!record)
        gpu_note(walk->parser->trace, "records of the JSON cannot be read", NULL, 0,
                 walk->value.data);
    else if (layout)
        result = take_record(walk, layout, record);
    else
        lists[list].take(walk, record);
    json_decref(record);
    return result < 0 ? result : 1;
}

/* `path` is spelt .a[].b, and has room for more. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is limited */
static int read_value(struct walk *walk, char *path, int depth)
{
    int result = read_wanted(walk, path);
    if (result)
        return result < 0 ? result : 0;
    if (text_equal(path, TOP)) { /* another process */
        lookup_free(&walk->names);
        walk->n_kinds = 0;
        walk->is_rocprof = true;
    }
    bool goes_in = !*path || (depth <= MOST_DEPTH && text_starts(path, ".rocprofiler-sdk-tool"));
    bool is_object = goes_in && accept(walk, '{');
    if (!is_object && !(goes_in && accept(walk, '[')))
        return pass_value(walk, false);
    size_t length = strlen(path);
    for (bool first = true; !result && !accept(walk, is_object ? '}' : ']'); first = false) {
        if (!first && !accept(walk, ','))
            return -EBADMSG;
        if (is_object && (result = pass_value(walk, true)) < 0)
            return result;
        if (is_object && (*walk->value.data != '"' || !accept(walk, ':')))
            return -EBADMSG;
        if (is_object)
            snprintf(path + length, LONGEST_PATH - length, ".%.*s", (int)walk->value.size - 2,
                     walk->value.data + 1);
        else
            snprintf(path + length, LONGEST_PATH - length, "[]");
        result = read_value(walk, path, depth + 1);
    }
    return result;
}

int gpu_read_json(struct gpu_parser *parser, FILE *in, struct js_error *error)
{
    struct walk walk = {.parser = parser, .in = in};
    char path[LONGEST_PATH] = "";
    int result = gpu_layouts_read(&walk.layouts, "json", error);
    do
        advance(&walk);
    while (walk.next != '{' && walk.next != '[' && walk.next != EOF); /* a byte order mark */
    if (!result)
        result = read_value(&walk, path, 0);
    skip_blanks(&walk);
    int cause = errno;
    free(walk.value.data);
    lookup_free(&walk.names);
    gpu_layouts_free(&walk.layouts);
    if (result == -ENOMEM)
        return error_no_memory(error);
    if (ferror(in))
        return error_set(error, cause, "%s: %s", parser->file, strerror(cause));
    if (!walk.is_rocprof)
        return error_set(error, ENOTSUP,
                         "%s: this JSON is not rocprofv3's. Open a Chrome or PyTorch trace in "
                         "Perfetto, and convert an nsys report with nsys export --type sqlite",
                         parser->file);
    if (result < 0 || walk.next != EOF)
        return error_set(error, EBADMSG, "%s: at byte %" PRIu64 ": %s", parser->file, walk.offset,
                         result == -EFBIG   ? "a record is too long"
                         : walk.next == EOF ? "it is cut short"
                                            : "this is not JSON");
    return 0;
}
