#include "daemon/control/request.h"

#include "base/text.h"
#include "daemon/common/words.h"

const char *const verb_names[N_VERBS] = {"begin",  "end",    "collect", "mark",
                                         "rotate", "status", "doctor"};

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
    if (*request->job && !names_job && request->verb != VERB_MARK)
        return error_set(error, EINVAL, "--job goes with mark");
    if (request->verb == VERB_MARK && (!*request->text || strlen(request->text) > REQUEST_MAX_TEXT))
        return error_set(error, EINVAL, "a mark has from 1 to %d bytes", REQUEST_MAX_TEXT);
    int result = names_job || *request->job ? job_check_id(request->job, error) : 0;
    for (size_t i = 0; i < request->n_facts && !result; i++)
        result = job_check_fact(request->facts[i].name, request->facts[i].value, error);
    return result;
}

size_t request_encode(const struct request *request, char out[REQUEST_MAX_SIZE])
{
    FILE *stream = fmemopen(out, REQUEST_MAX_SIZE, "w");
    if (!stream)
        return 0;
    words_put(stream, verb_names[request->verb]);
    words_put_number(stream, (uint64_t)request->sent);
    words_put(stream, request->job);
    words_put(stream, request->likely_job);
    words_put(stream, request->text);
    words_put_number(stream, request->n_facts);
    for (size_t i = 0; i < request->n_facts; i++) {
        words_put(stream, request->facts[i].name);
        words_put(stream, request->facts[i].value);
    }
    long size = fflush(stream) == 0 && !ferror(stream) ? ftell(stream) : 0;
    fclose(stream);
    return size > 0 && size < REQUEST_MAX_SIZE ? (size_t)size : 0;
}

int request_decode(struct request *request, const char *data, size_t size, struct js_error *error)
{
    struct words words = {data, data + size, false};
    request->verb = verb_named(words_get(&words));
    request->sent = (int64_t)words_get_number(&words, INT64_MAX);
    request->job = words_get(&words);
    request->likely_job = words_get(&words);
    request->text = words_get(&words);
    request->n_facts = words_get_number(&words, REQUEST_MAX_FACTS);
    for (size_t i = 0; i < request->n_facts; i++) {
        request->facts[i].name = words_get(&words);
        request->facts[i].value = words_get(&words);
    }
    if (words.broken || request->verb == N_VERBS)
        return error_set(error, EBADMSG, "the daemon does not understand the request");
    return request_check(request, error);
}
