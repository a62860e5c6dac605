#include <math.h>

#include "render/job/steps.h"

/* What is not known has no member. */
static void write_text(struct json *json, const char *key, const char *text)
{
    if (text)
        json_text(json, key, text);
}

static void write_number(struct json *json, const char *key, double number)
{
    if (!isnan(number))
        json_number(json, key, number);
}

static void write_period(struct json *json, int64_t start, int64_t end)
{
    if (start)
        json_time(json, "start", start);
    if (end)
        json_time(json, "end", end);
}

static void write_work(struct json *json, const struct js_work *work)
{
    write_number(json, "cpu_seconds", work->cpu_seconds);
    write_number(json, "cpu_wait_seconds", work->cpu_wait_seconds);
    write_number(json, "io_wait_seconds", work->io_wait_seconds);
    write_number(json, "processes", work->processes);
    write_number(json, "threads", work->threads);
    write_number(json, "allowed_cpus", work->cpus);
    write_number(json, "memory_peak", work->memory_peak);
    write_number(json, "read_bytes", work->read_bytes);
    write_number(json, "write_bytes", work->write_bytes);
    write_number(json, "read_calls", work->read_calls);
    write_number(json, "write_calls", work->write_calls);
}

static void write_step(struct json *json, const struct js_step *step)
{
    json_open(json, NULL, '{');
    json_text(json, "step", step->id);
    write_text(json, "name", step->name);
    write_text(json, "state", step->state);
    write_text(json, "exit_code", step->exit_code);
    write_text(json, "program", step->program);
    write_text(json, "application", step->application);
    write_period(json, step->start, step->end);
    json_bool(json, "running", step->running);
    json_bool(json, "sampled", step->sampled);
    write_number(json, "nodes", step->n_hosts ? (double)step->n_hosts : NAN);
    write_number(json, "ranks", step->n_ranks ? (double)step->n_ranks : NAN);
    write_number(json, "cpus", step->cpus);
    write_number(json, "cpu_usage", step->cpu_usage);
    write_number(json, "oom_kills", step->oom_kills);
    write_number(json, "largest_task", step->largest_task);
    write_work(json, step->work);
    json_close(json, '}');
}

static void write_rank(struct json *json, const struct js_rank *rank)
{
    json_open(json, NULL, '{');
    json_text(json, "step", rank->step);
    json_text(json, "rank", rank->rank);
    json_text(json, "host", rank->host);
    write_text(json, "program", rank->program);
    write_period(json, rank->start, rank->end);
    write_work(json, rank->work);
    json_close(json, '}');
}

static void write_program(struct json *json, const struct js_program *program)
{
    json_open(json, NULL, '{');
    json_text(json, "name", program->name);
    json_text(json, "application", program->application);
    json_bool(json, "launcher", program->launcher);
    write_work(json, program->work);
    json_close(json, '}');
}

void job_json_steps(struct json *json, const struct js_summary *summary)
{
    json_open(json, "steps", '[');
    for (size_t i = 0; js_summary_step(summary, i); i++)
        write_step(json, js_summary_step(summary, i));
    json_close(json, ']');
    json_open(json, "ranks", '[');
    for (size_t i = 0; js_summary_rank(summary, i); i++)
        write_rank(json, js_summary_rank(summary, i));
    json_close(json, ']');
    json_open(json, "programs", '[');
    for (size_t i = 0; js_summary_program(summary, i); i++)
        write_program(json, js_summary_program(summary, i));
    json_close(json, ']');
}
