/* The verdict on one step of a counter, from one reading to the next, for the reader and the
 * dashboards alike. The rules are in docs/correction.md. It is inline for the reader's loops. */
#ifndef RECORD_COUNTER_H
#define RECORD_COUNTER_H

#include "record/record.h"

__extension__ typedef unsigned __int128 uint128;

enum {
    LONGEST_DROPOUT = 3 /* readings */
};

/* What is known to have happened during a step. The two lowest bits are left to the caller. */
enum {
    RAW_RESTARTED = 1 << 2,    /* the counter certainly started again from 0 */
    RAW_PROGRAMMED = 1 << 3,   /* it may have */
    RAW_REPROGRAMMED = 1 << 4, /* it counted another event */
};

struct counter_rules {
    unsigned width;
    double max_rate; /* raw counts a second; 0 if there is no limit */
    bool saturates, zeroed;
};

/* Up to STEP_WRAP the count is exact. With STEP_SATURATED and STEP_REPROGRAMMED it is unknown. */
enum step_verdict {
    STEP_RISE,
    STEP_WRAP,
    STEP_RESET,
    STEP_DIP,
    STEP_SATURATED,
    STEP_REPROGRAMMED,
    STEP_MAYBE_WRAP /* a wrap if a neighbouring step's rate agrees; otherwise see judge_fall */
};

struct counter_step {
    enum step_verdict verdict;
    uint64_t count;
};

static inline uint64_t counter_all_ones(const struct counter_rules *rules)
{
    return UINT64_MAX >> (64 - rules->width);
}

/* The extra second allows for whole-second time stamps, and for counters that move in ticks. */
static inline double most_possible_rise(double max_rate, int64_t elapsed)
{
    return max_rate * ((double)elapsed * 1e-9 + 1);
}

/* An impossible count is kept, and reported. */
static inline bool rise_is_possible(const struct counter_rules *rules, uint64_t count,
                                    int64_t elapsed)
{
    return !rules->max_rate || (double)count <= most_possible_rise(rules->max_rate, elapsed);
}

static inline bool is_slightly_below(uint64_t value, uint64_t earlier)
{
    return value < earlier && earlier - value <= earlier / 100;
}

/* It was a bad read if the counter is back within LONGEST_DROPOUT readings. */
static inline bool may_be_dropout(const struct counter_rules *rules, uint64_t from, uint64_t to)
{
    return to != from && (!to || to == counter_all_ones(rules) || is_slightly_below(to, from));
}

/* A fall that is no wrap. */
static inline struct counter_step judge_fall(uint64_t from, uint64_t to)
{
    return is_slightly_below(to, from) ? (struct counter_step){STEP_DIP, 0}
                                       : (struct counter_step){STEP_RESET, to};
}

static inline struct counter_step judge_step(const struct counter_rules *rules, uint64_t from,
                                             uint64_t to, int64_t elapsed, unsigned events)
{
    uint64_t all_ones = counter_all_ones(rules), wrapped = (to - from) & all_ones;
    if (events & RAW_REPROGRAMMED)
        return (struct counter_step){STEP_REPROGRAMMED, 0};
    if (rules->saturates && to == all_ones)
        return (struct counter_step){STEP_SATURATED, 0};
    if (events & RAW_RESTARTED || (to < from && events & RAW_PROGRAMMED))
        return (struct counter_step){STEP_RESET, to};
    if (to >= from)
        return (struct counter_step){STEP_RISE, to - from};
    if (rules->width < 64 && !rules->saturates && from <= all_ones &&
        rise_is_possible(rules, wrapped, elapsed))
        return (struct counter_step){wrapped <= all_ones / 2 ? STEP_WRAP : STEP_MAYBE_WRAP,
                                     wrapped};
    return judge_fall(from, to);
}

static inline bool rates_agree(double rate, double neighbour)
{
    return rate <= 2 * neighbour && neighbour <= 2 * rate;
}

/* Samples are taken often enough to see every wrap, but for gaps. */
static inline bool may_miss_wraps(const struct counter_rules *rules, int64_t elapsed,
                                  int64_t interval)
{
    return rules->width < 64 && (!interval || spacing_is_gap(elapsed, interval));
}

/* Whether the counter could have gone right round in such a step. `rate` is the neighbouring
 * steps', in counts a nanosecond, or below 0 if that is not known. */
static inline bool could_go_round(const struct counter_rules *rules, int64_t elapsed,
                                  int64_t interval, double rate)
{
    if (rate < 0 && interval)
        rate = rules->max_rate * 1e-9;
    return rate * (double)elapsed > (double)counter_all_ones(rules);
}

/* The kernel shares counters by turns: this is what one would have counted had it always run. */
static inline uint128 multiplexed_count(uint128 count, uint64_t enabled, uint64_t running)
{
    return (count * enabled + running / 2) / running;
}

#endif
