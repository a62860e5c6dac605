#include "ship/prometheus/dial.h"

static bool is_slightly_below(uint64_t value, uint64_t earlier)
{
    return value < earlier && earlier - value <= earlier / 100;
}

static bool is_possible(const struct dial_reading *now, double elapsed, uint64_t count)
{
    return !now->max_rate || (double)count <= now->max_rate * (elapsed * 1e-9 + 1);
}

static bool is_wrap(const struct dial *dial, const struct dial_reading *now, uint64_t all_ones)
{
    uint64_t wrapped = (now->value - dial->value) & all_ones;
    double elapsed = (double)(now->time - dial->time), expected = dial->rate * elapsed;
    return now->width < 64 && !now->saturates && dial->value <= all_ones &&
           is_possible(now, elapsed, wrapped) &&
           (wrapped <= all_ones / 2 ||
            ((double)wrapped <= 2 * expected && expected <= 2 * (double)wrapped));
}

static enum dial_verdict judge(const struct dial *dial, const struct dial_reading *now,
                               uint64_t all_ones, uint64_t *count)
{
    double elapsed = (double)(now->time - dial->time);
    enum dial_verdict verdict = now->value >= dial->value                    ? DIAL_RISE
                                : is_wrap(dial, now, all_ones)               ? DIAL_WRAP
                                : is_slightly_below(now->value, dial->value) ? DIAL_DIP
                                                                             : DIAL_RESET;
    *count = verdict == DIAL_DIP     ? 0
             : verdict == DIAL_RESET ? now->value
                                     : (now->value - dial->value) & all_ones;
    bool may_hide_wrap = now->width < 64 && dial->rate * elapsed > (double)all_ones;
    /* A large fall in a narrow counter whose rate is not known yet may be either. */
    bool is_ambiguous = verdict == DIAL_RESET && now->width < 64 && !now->saturates && !dial->rate;
    return dial->event != now->event || !is_possible(now, elapsed, *count) || may_hide_wrap ||
                   is_ambiguous
               ? DIAL_UNKNOWN
               : verdict;
}

static enum dial_verdict scale(const struct dial *dial, const struct dial_reading *now,
                               enum dial_verdict verdict, double *count)
{
    bool anew =
        verdict == DIAL_RESET || now->enabled < dial->enabled || now->running < dial->running;
    uint64_t wanted = now->enabled - (anew ? 0 : dial->enabled);
    uint64_t ran = now->running - (anew ? 0 : dial->running);
    if (wanted && !ran)
        return DIAL_UNKNOWN;
    if (ran >= wanted)
        return verdict;
    *count *= (double)wanted / (double)ran;
    return DIAL_MULTIPLEXED;
}

enum dial_verdict dial_advance(struct dial *dial, const struct dial_reading *now, double *count)
{
    uint64_t all_ones = UINT64_MAX >> (64 - now->width), raw = 0;
    bool fell_oddly = dial->time && dial->event == now->event && now->value < dial->value &&
                      (!now->value || is_slightly_below(now->value, dial->value));
    *count = 0;
    if (now->value >= all_ones && dial->waited >= DIAL_PATIENCE) { /* it is stuck there */
        dial->event = ~now->event;
        return DIAL_UNKNOWN;
    }
    if (now->value >= all_ones || (fell_oddly && dial->waited < DIAL_PATIENCE)) {
        dial->waited++;
        return DIAL_DROPOUT;
    }
    enum dial_verdict verdict = dial->time ? judge(dial, now, all_ones, &raw) : DIAL_FIRST;
    bool is_sure = (verdict == DIAL_RISE || verdict == DIAL_WRAP) && now->time > dial->time;
    dial->rate = is_sure ? (double)raw / (double)(now->time - dial->time) : 0;
    *count = (double)raw;
    if (now->timed && verdict != DIAL_FIRST && verdict != DIAL_UNKNOWN)
        verdict = scale(dial, now, verdict, count);
    if (verdict == DIAL_UNKNOWN)
        *count = 0;
    *dial = (struct dial){dial->id,  now->event, now->value, now->enabled, now->running,
                          now->time, dial->rate, 0,          dial->turn};
    return verdict;
}

void dial_restart(struct dial *dial)
{
    dial->value = dial->enabled = dial->running = 0;
}
