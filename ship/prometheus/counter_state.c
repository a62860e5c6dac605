#include "ship/prometheus/counter_state.h"

#include <math.h>

static enum correction_kind kind_of(const struct counter_state *state,
                                    const struct counter_sample *now, struct counter_step step,
                                    double *count)
{
    static const enum correction_kind kinds[] = {[STEP_RISE] = KIND_NONE,
                                                 [STEP_WRAP] = KIND_WRAP,
                                                 [STEP_RESET] = KIND_RESET,
                                                 [STEP_DIP] = KIND_DIP};
    int64_t elapsed = now->time - state->time;
    bool anew = step.verdict == STEP_RESET || now->enabled < state->enabled ||
                now->running < state->running;
    uint64_t wanted = now->enabled - (anew ? 0 : state->enabled);
    uint64_t ran = now->running - (anew ? 0 : state->running);
    bool is_possible = rise_is_possible(&now->rules, step.count, elapsed);
    if (step.verdict >= STEP_SATURATED || (wanted && !ran) ||
        (state->n_first_zeros && !is_possible))
        return KIND_UNKNOWN;
    *count = (double)(ran < wanted ? multiplexed_count(step.count, wanted, ran) : step.count);
    if (!is_possible || (may_miss_wraps(&now->rules, elapsed, now->interval) &&
                         could_go_round(&now->rules, elapsed, now->interval, state->rate)))
        return KIND_UNKNOWN;
    return ran < wanted ? KIND_MULTIPLEXED : kinds[step.verdict];
}

enum correction_kind counter_state_advance(struct counter_state *state,
                                           const struct counter_sample *now, double *count)
{
    unsigned events = state->time && state->event != now->event ? RAW_REPROGRAMMED : 0;
    bool may_wait = state->n_dropouts < LONGEST_DROPOUT;
    *count = NAN;
    if (now->value == UINT64_MAX ||
        (may_wait && !events && may_be_dropout(&now->rules, state->value, now->value))) {
        state->n_dropouts += may_wait;
        return KIND_DROPOUT;
    }
    struct counter_state next = {state->id,    now->event,   now->value,
                                 now->enabled, now->running, .time = now->time};
    enum correction_kind kind = KIND_FIRST;
    if (state->time) {
        int64_t elapsed = now->time - state->time;
        struct counter_step step =
            judge_step(&now->rules, state->value, now->value, elapsed, events);
        double rate = elapsed > 0 ? (double)step.count / (double)elapsed : 0;
        /* With no rate before it, only the next step could tell. */
        if (step.verdict == STEP_MAYBE_WRAP && state->rate)
            step = rates_agree(rate, state->rate) ? (struct counter_step){STEP_WRAP, step.count}
                                                  : judge_fall(state->value, now->value);
        next.rate = step.verdict <= STEP_WRAP ? rate : 0;
        kind = kind_of(state, now, step, count);
    }
    if (!now->value && (!state->time || state->n_first_zeros) &&
        state->n_first_zeros < LONGEST_DROPOUT)
        next.n_first_zeros = state->n_first_zeros + 1;
    *state = next;
    return kind;
}

void counter_state_restart(struct counter_state *state)
{
    state->value = state->enabled = state->running = state->n_first_zeros = 0;
}
