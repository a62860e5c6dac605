/* The lines that rocprof and roctracer write. */
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>

#include "base/text.h"
#include "probes/gputrace/arguments.h"
#include "probes/gputrace/parser.h"

enum {
    MOST_GROUPS = 12,
    LAST_MARK_OPERATION = 4
};

typedef int take_fn(struct gpu_parser *parser, char *const *group);
static take_fn take_op, take_call, take_async_copy, take_mark, take_counter, take_dispatch,
    take_start, take_agent, take_banner;

#define SPAN "^ *(\\d++):(\\d++) ++"

/* The first that fits decides. A call's correlation id follows a space, and an op's does not. */
static const struct {
    const char *pattern;
    take_fn *take;
} shapes[] = {
    {SPAN "(-?\\d++):(\\d++) (.*?[^ ]):(\\d++)(?::(\\d++))?$", take_op},
    {SPAN "(\\d++):(\\d++) ++(\\w++)(?:\\((.*?)\\)|(?<=unknown))"
          "(?: = ([^:]*?)| kernel=(.*?))?(?: ++:(\\w++))?$",
     take_call},
    {SPAN "async-copy:?(\\d++)(?::(\\d++))?$", take_async_copy},
    {"^ *(\\d++) (\\d++):(\\d++) (\\d++):(?:(\\d++):)?(?|\"(.*)\"|\"?(.*))$", take_mark},
    {"^\\s*+(\\w++(?:\\[\\d++\\])?) *+\\((-?(?:[\\d.]++(?:e[-+]?\\d++)?|nan|inf))\\)$",
     take_counter},
    {"^ *dispatch\\[(\\d++)\\],(.*?) kernel[-_]name\\(\"(.*)\"\\)"
     "(?:, time\\((\\d++), ?(\\d++), ?(\\d++), ?(\\d++)\\))?:?$",
     take_dispatch},
    {"^(\\d{10,})$", take_start},
    {"^(0x[[:xdigit:]]++) agent (cpu|gpu)$", take_agent},
    {"^(?:ROC[Tt]racer(?: \\(.*?\\))?:.*| +(?:HIP|HSA|HSA-activity|KFD|rocTX)-trace\\(.*\\))$",
     take_banner},
};

struct gpu_patterns {
    pcre2_code *codes[COUNT_OF(shapes)];
    pcre2_match_data *match;
    struct bytes groups, arguments;
};

static int read_span(struct gpu_parser *parser, char *const *group, struct gpu_event *event)
{
    *event = (struct gpu_event){GPU_NO_IDS};
    return gpu_to_number(parser->trace, group[1], &event->begin) &&
           gpu_to_number(parser->trace, group[2], &event->end);
}

/* 100:250 0:0 CopyHostToDevice:4:1983 */
static int take_op(struct gpu_parser *parser, char *const *group)
{
    struct gpu_event op;
    if (!read_span(parser, group, &op) || !gpu_to_number(parser->trace, group[6], &op.index) ||
        (group[7] && !gpu_to_id(group[7], &op.pid)))
        return 0;
    gpu_to_id(group[3], &op.device);
    gpu_to_id(group[4], &op.queue);
    op.name = gpu_intern(parser->trace, group[5]);
    gpu_add_event(parser->trace, GPU_OP, op);
    return 1;
}

static void describe_hip_call(struct gpu_parser *parser, const char *arguments, const char *kernel,
                              struct gpu_event *call)
{
    struct gpu_trace *trace = parser->trace;
    char *text = parser->trace->patterns->arguments.data, *end = arguments_rewrite(arguments, text);
    struct argument stream = arguments_find(text, "stream"), named = arguments_find(text, "kernel");
    if (!stream.value)
        stream = arguments_find(text, "hStream");
    if (kernel)
        sprintf(end, "%skernel(%s)", *text ? " " : "", kernel);
    call->detail = trace->skips_arguments ? 0 : gpu_intern(trace, text);
    if (stream.value)
        stream.value[stream.length] = '\0';
    if (named.value)
        named.value[named.length] = '\0';
    call->stream = gpu_stream(trace, call->pid, stream.value);
    call->kernel = gpu_intern(trace, kernel ? kernel : named.value);
}

/* 100:250 7:7 hipLaunchKernel(args=0x7f, stream=0) kernel=sum(int) :9
 * 100:250 7:7 hsa_signal_destroy({handle=5}) = 0 :9 */
static int take_call(struct gpu_parser *parser, char *const *group)
{
    struct gpu_trace *trace = parser->trace;
    struct gpu_event call;
    if (!read_span(parser, group, &call) || !gpu_to_id(group[3], &call.pid) ||
        !gpu_to_id(group[4], &call.tid))
        return 0;
    if (group[9] && !gpu_to_number(trace, group[9], &call.index)) {
        gpu_note(trace, "correlation ids are not numbers", parser->file, parser->line, group[9]);
        call.index = 0;
    }
    call.name = gpu_intern(trace, group[5]);
    const char *arguments = group[6] ? group[6] : "";
    bool is_hsa = text_starts(group[5], "hsa");
    if (!is_hsa) {
        describe_hip_call(parser, arguments, group[8], &call);
    } else if (!trace->skips_arguments) {
        char *text = parser->trace->patterns->arguments.data;
        sprintf(text, "(%s)%s%s", arguments, group[7] ? " = " : "", group[7] ? group[7] : "");
        call.detail = gpu_intern(trace, text);
    }
    gpu_add_event(trace, is_hsa ? GPU_HSA : GPU_HIP, call);
    return 1;
}

/* 100:250 async-copy:3:1983 */
static int take_async_copy(struct gpu_parser *parser, char *const *group)
{
    struct gpu_event copy;
    if (!read_span(parser, group, &copy) || !gpu_to_number(parser->trace, group[3], &copy.index) ||
        (group[4] && !gpu_to_id(group[4], &copy.pid)))
        return 0;
    copy.name = gpu_intern(parser->trace, "async-copy");
    copy.is_async_copy = true;
    gpu_add_event(parser->trace, GPU_COPY, copy);
    return 1;
}

/* 100 7:7 1:0:"solve" */
static int take_mark(struct gpu_parser *parser, char *const *group)
{
    struct gpu_trace *trace = parser->trace;
    struct gpu_mark mark = {.serial = (uint32_t)trace->marks.count};
    if (!gpu_to_number(trace, group[1], &mark.time) || !gpu_to_id(group[2], &mark.pid) ||
        !gpu_to_id(group[3], &mark.tid) || !gpu_to_id(group[4], &mark.operation) ||
        mark.operation > LAST_MARK_OPERATION || (group[5] && !text_to_u64(group[5], &mark.range)))
        return 0;
    mark.text = gpu_intern(trace, group[6]);
    GPU_PUSH(trace, trace->marks, mark);
    return 1;
}

/*   TCC_HIT[3] (4096) */
static int take_counter(struct gpu_parser *parser, char *const *group)
{
    if (!parser->record.is_open)
        return 0;
    int result = gpu_record_set(parser->trace, &parser->record, group[1], group[2], true);
    return result < 0 ? result : 1;
}

/* dispatch[0], gpu-id(0), grd(4096), kernel-name("sum"), time(1,2,3,4) */
static int take_dispatch(struct gpu_parser *parser, char *const *group)
{
    struct gpu_record *record = &parser->record;
    uint64_t index, times[N_GPU_TIMES] = {0};
    bool is_sound = gpu_to_number(parser->trace, group[1], &index);
    for (size_t i = 0; group[4] && i < N_GPU_TIMES; i++)
        is_sound &= gpu_to_number(parser->trace, group[4 + i], &times[i]);
    if (!is_sound)
        return 0;
    gpu_record_open(parser->trace, record, index, group[3]);
    for (size_t i = 0; group[4] && i < N_GPU_TIMES; i++) {
        record->row.times[i] = times[i];
        record->row.has_time[i] = true;
    }
    for (char *key = group[2]; *(key += strspn(key, ", "));) {
        char *open = strchr(key, '('), *close = open ? strchr(open, ')') : NULL;
        if (!close || open == key)
            return 0;
        *open = *close = '\0';
        if (gpu_record_set(parser->trace, record, key, open + 1, false) < 0)
            return -E2BIG;
        key = close + 1;
    }
    return 1;
}

static int take_start(struct gpu_parser *parser, char *const *group)
{
    uint64_t time;
    if (!text_to_u64(group[1], &time))
        return 0;
    gpu_see_time(parser->trace, time);
    return 1;
}

static int take_agent(struct gpu_parser *parser, char *const *group)
{
    char name[64];
    snprintf(name, sizeof name, "agent %s", group[1]);
    gpu_add_fact(parser->trace, name, group[2]);
    return 1;
}

/* ROCTracer (pid=1983):
 *     HIP-trace() */
static int take_banner(struct gpu_parser *parser, char *const *group)
{
    (void)parser, (void)group;
    return 1;
}

/* No group lies in another, so the line and an end for each is room enough. */
static void copy_groups(struct gpu_patterns *patterns, const char *line, int count, char **group)
{
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(patterns->match);
    char *room = patterns->groups.data;
    for (int i = 1; i < count; i++)
        if (bounds[2 * i] != PCRE2_UNSET) {
            group[i] = room;
            room = mempcpy(room, line + bounds[2 * i], bounds[2 * i + 1] - bounds[2 * i]);
            *room++ = '\0';
        }
}

int gpu_take_text(struct gpu_parser *parser, const char *line, size_t length)
{
    struct gpu_patterns *patterns = parser->trace->patterns;
    if (bytes_reserve(&patterns->groups, length + MOST_GROUPS) < 0 ||
        bytes_reserve(&patterns->arguments, 2 * length + sizeof " kernel()") < 0) {
        parser->trace->out_of_memory = true;
        return 0;
    }
    /* Counters after a damaged dispatch line do not belong to the one before. */
    if (strstr(line, "dispatch[") || strstr(line, "name(\""))
        gpu_record_close(parser->trace, &parser->record);
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        int count =
            pcre2_match(patterns->codes[i], (PCRE2_SPTR)line, length, 0, 0, patterns->match, NULL);
        if (count <= 0)
            continue;
        char *group[MOST_GROUPS] = {0};
        copy_groups(patterns, line, count, group);
        int taken = shapes[i].take(parser, group);
        if (taken <= 0 && shapes[i].take == take_dispatch)
            parser->record.is_open = false;
        return taken;
    }
    return 0;
}

struct gpu_patterns *gpu_patterns_new(void)
{
    struct gpu_patterns *patterns = calloc(1, sizeof *patterns);
    bool whole = patterns && (patterns->match = pcre2_match_data_create(MOST_GROUPS, NULL));
    for (size_t i = 0; whole && i < COUNT_OF(shapes); i++) {
        int code;
        PCRE2_SIZE offset;
        patterns->codes[i] = pcre2_compile((PCRE2_SPTR)shapes[i].pattern, PCRE2_ZERO_TERMINATED,
                                           PCRE2_DOTALL, &code, &offset, NULL);
        whole = patterns->codes[i];
        if (whole)
            pcre2_jit_compile(patterns->codes[i], PCRE2_JIT_COMPLETE); /* else it is interpreted */
    }
    if (whole)
        return patterns;
    gpu_patterns_free(patterns);
    return NULL;
}

void gpu_patterns_free(struct gpu_patterns *patterns)
{
    if (!patterns)
        return;
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        pcre2_code_free(patterns->codes[i]);
    pcre2_match_data_free(patterns->match);
    free(patterns->groups.data);
    free(patterns->arguments.data);
    free(patterns);
}
