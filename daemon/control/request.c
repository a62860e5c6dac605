#include "daemon/control/request.h"

#include "base/text.h"

const char *const verb_names[N_VERBS] = {"begin",  "end",    "collect",   "mark",  "rotate",
                                         "status", "doctor", "calibrate", "borrow"};

enum verb verb_named(const char *name)
{
    enum verb verb = 0;
    while (verb < N_VERBS && !text_equal(verb_names[verb], name))
        verb++;
    return verb;
}

/* The one fact that a job's own user may set. */
static bool switches_counters(const struct request *request)
{
    const struct rec_fact *fact = request->facts;
    return request->verb == VERB_MARK && request->n_facts == 1 &&
           text_equal(fact->name, "counters") &&
           (text_equal(fact->value, "off") || text_equal(fact->value, "on"));
}

int request_check(const struct request *request, struct js_error *error)
{
    bool names_job = request->verb == VERB_BEGIN || request->verb == VERB_END;
    if (request->n_facts && !names_job && !switches_counters(request))
        return error_set(error, EINVAL,
                         "--set goes with begin and end; mark takes only counters=off or on");
    if (*request->job && !names_job && request->verb != VERB_MARK && request->verb != VERB_BORROW)
        return error_set(error, EINVAL, "--job goes with mark");
    if (request->verb == VERB_MARK && (!*request->text || strlen(request->text) > REQUEST_MAX_TEXT))
        return error_set(error, EINVAL, "a mark has from 1 to %d bytes", REQUEST_MAX_TEXT);
    int result = names_job || *request->job ? job_check_id(request->job, error) : 0;
    for (size_t i = 0; i < request->n_facts && !result; i++)
        result = job_check_fact(request->facts[i].name, request->facts[i].value, error);
    return result;
}

size_t request_encode(const struct request *request, int version, char out[REQUEST_MAX_SIZE])
{
    FILE *stream = fmemopen(out, REQUEST_MAX_SIZE, "w");
    if (!stream)
        return 0;
    struct message_writer writer = message_begin(stream, version);
    message_put_text(writer, verb_names[request->verb]);
    message_put_number(writer, (uint64_t)request->sent);
    message_put_text(writer, request->job);
    message_put_text(writer, request->likely_job);
    message_put_text(writer, request->text);
    message_put_number(writer, request->n_facts);
    for (size_t i = 0; i < request->n_facts; i++) {
        message_put_text(writer, request->facts[i].name);
        message_put_text(writer, request->facts[i].value);
    }
    long size = fflush(stream) == 0 && !ferror(stream) ? ftell(stream) : 0;
    fclose(stream);
    return size > 0 && size < REQUEST_MAX_SIZE ? (size_t)size : 0;
}

int request_decode(struct request *request, char *data, size_t size, struct js_error *error)
{
    struct message message = message_open(data, size);
    request->verb = verb_named(message_get_text(&message));
    request->sent = (int64_t)message_get_number(&message, INT64_MAX);
    request->job = message_get_text(&message);
    request->likely_job = message_get_text(&message);
    request->text = message_get_text(&message);
    request->n_facts = message_get_number(&message, REQUEST_MAX_FACTS);
    for (size_t i = 0; i < request->n_facts; i++) {
        request->facts[i].name = message_get_text(&message);
        request->facts[i].value = message_get_text(&message);
    }
    if (message.broken || request->verb == N_VERBS)
        return error_set(error, EBADMSG, REQUEST_NOT_UNDERSTOOD);
    return request_check(request, error);
}
