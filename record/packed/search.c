/* Neighbours are screened on a few rows by the bit lengths that they leave; only the best few are
 * then coded in full. It is all integer arithmetic but for one division, which IEEE 754 fixes. */
#include "record/packed/search.h"

enum {
    SCREENED_ROWS = 48,
    FITTED_ROWS = 15,
    N_FINALISTS = 3,
    WEIGHT_DIGITS = 24
};

struct candidate {
    const struct neighbour *neighbour;
    int64_t weight;
    uint64_t cost;
};

/* log2, in 256ths. */
static unsigned logarithm(unsigned value)
{
    unsigned whole = bit_length(value >> 1), result = whole;
    uint64_t rest = (uint64_t)value << (30 - whole);
    for (unsigned unit = 1; unit < BIT; unit *= 2) {
        rest = rest * rest >> 30;
        result = 2 * result + (unsigned)(rest >> 31);
        rest >>= rest >> 31;
    }
    return result;
}

void symbol_costs_init(struct symbol_costs *costs)
{
    *costs = (struct symbol_costs){0};
    for (unsigned code = 1; code < N_CODES; code++) {
        uint16_t frequencies[N_CLASSES];
        code_frequencies(code, frequencies);
        for (size_t i = 0; i < N_CLASSES; i++)
            costs->of[i][code] = (uint16_t)(STATE_BITS * BIT - logarithm(frequencies[i]));
    }
}

/* It reorders the items. */
static int64_t median(int64_t *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        int64_t item = items[i];
        size_t at = i;
        for (; at && items[at - 1] > item; at--)
            items[at] = items[at - 1];
        items[at] = item;
    }
    return count ? items[count / 2] : 0;
}

static size_t stride_for(size_t count, size_t wanted)
{
    return (count + wanted - 1) / wanted;
}

/* The typical ratio of the column's rises to the neighbour's, which outliers do not move. */
static int64_t fit_weight(const struct column_search *search, const uint64_t *neighbour)
{
    int64_t ratios[FITTED_ROWS];
    size_t n_ratios = 0, stride = stride_for(search->count - 1, FITTED_ROWS);
    for (size_t i = 1; i < search->count; i += stride) {
        int64_t rise = (int64_t)(search->values[i] - search->values[i - 1]);
        int64_t other = (int64_t)(neighbour[i] - neighbour[i - 1]);
        double ratio = other ? (double)rise / (double)other : 0;
        if (other && ratio > -1e9 && ratio < 1e9)
            ratios[n_ratios++] = (int64_t)(ratio * (double)UNIT_WEIGHT);
    }
    return median(ratios, n_ratios);
}

static int64_t round_weight(int64_t weight, unsigned digits)
{
    uint64_t size = weight < 0 ? -(uint64_t)weight : (uint64_t)weight;
    unsigned length = bit_length(size), dropped = length > digits ? length - digits : 0;
    size = (size + (UINT64_C(1) << dropped >> 1)) >> dropped << dropped;
    return weight < 0 ? -(int64_t)size : (int64_t)size;
}

static unsigned weight_bits(int64_t weight)
{
    if (!weight || weight == UNIT_WEIGHT)
        return 0;
    return 6 + number_bits(zigzag((uint64_t)(weight >> __builtin_ctzll((uint64_t)weight))));
}

static inline unsigned rough_length(uint64_t residue)
{
    return 63 - (unsigned)__builtin_clzll(zigzag(residue) << 1 | 1);
}

/* About what the column would cost, judged by some of its rows. */
static struct candidate screen(const struct column_search *search,
                               const struct neighbour *neighbour, int64_t weight)
{
    const uint64_t *own = search->values, *other = neighbour ? neighbour->values : own;
    size_t stride = stride_for(search->count, SCREENED_ROWS), n_rows = 0;
    uint64_t rises = 0, bends = 0;
    for (size_t i = 2; i < search->count; i += stride, n_rows++) {
        uint64_t rise = own[i] - own[i - 1] - weighted(other[i] - other[i - 1], weight);
        uint64_t before = own[i - 1] - own[i - 2] - weighted(other[i - 1] - other[i - 2], weight);
        rises += rough_length(rise);
        bends += rough_length(rise - before);
    }
    uint64_t cost = n_rows ? (rises < bends ? rises : bends) * BIT * search->count / n_rows : 0;
    return (struct candidate){neighbour, weight,
                              cost + (neighbour ? neighbour->cost + weight_bits(weight) * BIT : 0)};
}

static void offer(struct candidate *finalists, struct candidate candidate)
{
    for (size_t i = 0; i < N_FINALISTS; i++) {
        if (candidate.cost < finalists[i].cost) {
            struct candidate displaced = finalists[i];
            finalists[i] = candidate;
            candidate = displaced;
        }
    }
}

/* Drops the digits of the weight that do not pay for themselves. */
static struct candidate shorten_weight(const struct column_search *search, struct candidate best)
{
    int64_t full = best.weight;
    for (unsigned digits = 2; weight_bits(full) && digits < WEIGHT_DIGITS; digits += 4) {
        struct candidate rounded = screen(search, best.neighbour, round_weight(full, digits));
        if (rounded.weight && rounded.cost <= best.cost)
            best = rounded;
    }
    return best;
}

/* Gives x, as model.h has it. */
static void subtract_neighbour(const struct column_search *search, struct candidate candidate,
                               struct model *model, uint64_t *x)
{
    const struct neighbour *neighbour = candidate.neighbour;
    const uint64_t *other = neighbour ? neighbour->values : search->values;
    *model = (struct model){.weight = candidate.weight};
    if (neighbour) {
        model->keys_back = neighbour->keys_back;
        model->device = neighbour->device;
    }
    model->first = search->values[0] - weighted(other[0], candidate.weight);
    uint64_t step = 0;
    x[0] = x[1] = 0;
    for (size_t i = 0; i < search->count; i++) {
        x[i] = search->values[i] - weighted(other[i], candidate.weight) - model->first;
        if (step != 1)
            step = common_divisor((int64_t)x[i] < 0 ? -x[i] : x[i], step);
    }
    model->step = step && step <= INT64_MAX ? step : 1;
    for (size_t i = 0; model->step != 1 && i < search->count; i++)
        x[i] = (uint64_t)((int64_t)x[i] / (int64_t)model->step);
}

static void find_residues(const uint64_t *x, size_t count, struct coded_column *column)
{
    unsigned order = column->model.order;
    uint64_t expected = column->model.bias;
    for (size_t i = 0; i + 1 < count; i++) {
        uint64_t item = order ? x[i + 1] - x[i] : x[i + 1];
        column->residues[i] = zigzag(item - expected);
        column->classes[i] = (uint8_t)class_of(column->residues[i]);
        expected = order == 2 ? item : expected;
    }
}

static unsigned middle_class(const uint8_t *classes, size_t count)
{
    uint16_t counts[N_CLASSES] = {0};
    for (size_t i = 0; i < count; i++)
        counts[classes[i]]++;
    unsigned class = 0;
    for (size_t seen = counts[0]; 2 * seen < count; seen += counts[class])
        class ++;
    return class;
}

static void find_symbols(const struct column_search *search, enum class_context context,
                         struct coded_column *column)
{
    unsigned level = column->model.level;
    for (size_t i = 0; i + 1 < search->count; i++) {
        unsigned expected = level;
        if (context == AGAINST_ROW_BEFORE && i)
            expected = column->classes[i - 1];
        else if (context == AGAINST_COLUMN_BEFORE)
            expected = search->classes_before[i] + level - search->level_before;
        column->symbols[i] = (column->classes[i] - expected) % N_CLASSES;
    }
}

/* Sets the context and the code, and returns what the symbols then cost. */
static uint32_t choose_code(const struct column_search *search, const struct symbol_costs *costs,
                            struct coded_column *column)
{
    uint32_t best = UINT32_MAX;
    for (enum class_context context = 0; context < N_CONTEXTS; context++) {
        uint32_t sums[N_CODES] = {0};
        find_symbols(search, context, column);
        for (size_t i = 0; i + 1 < search->count; i++)
            for (size_t code = 0; code < N_CODES; code++)
                sums[code] += costs->of[column->symbols[i]][code];
        for (unsigned code = 1; code < N_CODES; code++) {
            if (sums[code] < best) {
                best = sums[code];
                column->model.code = code;
                column->model.context = context;
            }
        }
    }
    return best;
}

/* Completes a model that has its order and a rough bias. It gives up once it costs `limit`. */
static void code_column(const struct column_search *search, const struct symbol_costs *costs,
                        const uint64_t *x, uint64_t limit, struct coded_column *column)
{
    struct model *model = &column->model;
    size_t n_residues = search->count - 1;
    find_residues(x, search->count, column);
    model->level = middle_class(column->classes, n_residues);
    unsigned shift = bias_shift(model->level);
    uint64_t digits = (uint64_t)((int64_t)(model->bias + (UINT64_C(1) << shift >> 1)) >> shift);
    if (digits << shift != model->bias) {
        model->bias = digits << shift;
        find_residues(x, search->count, column);
    }
    uint64_t bits = number_bits(zigzag(model->first)) + number_bits(model->step - 1) +
                    number_bits(zigzag(digits)) + weight_bits(model->weight);
    unsigned any = model->level;
    for (size_t i = 0; i < n_residues; i++) {
        bits += class_bits(column->classes[i]);
        any |= column->classes[i];
    }
    column->cost += bits * BIT;
    if (any && column->cost < limit)
        column->cost += 8 * BIT + choose_code(search, costs, column);
}

static uint64_t typical_item(const uint64_t *x, size_t count, unsigned order)
{
    int64_t items[FITTED_ROWS];
    size_t n_items = 0;
    for (size_t i = 1; i < count; i += stride_for(count - 1, FITTED_ROWS))
        items[n_items++] = (int64_t)(order ? x[i] - x[i - 1] : x[i]);
    return (uint64_t)median(items, n_items);
}

static void find_finalists(const struct column_search *search, struct candidate *finalists)
{
    for (size_t i = 0; i < N_FINALISTS; i++)
        finalists[i] = (struct candidate){.cost = UINT64_MAX};
    offer(finalists, screen(search, NULL, 0));
    for (size_t i = 0; i < search->n_neighbours; i++) {
        const struct neighbour *neighbour = &search->neighbours[i];
        offer(finalists, screen(search, neighbour, UNIT_WEIGHT));
        int64_t weight = round_weight(fit_weight(search, neighbour->values), WEIGHT_DIGITS);
        if (weight && weight != UNIT_WEIGHT)
            offer(finalists, screen(search, neighbour, weight));
        if (weight < 0 && weight != -UNIT_WEIGHT)
            offer(finalists, screen(search, neighbour, -UNIT_WEIGHT));
    }
}

const struct coded_column *search_column(const struct column_search *search,
                                         const struct symbol_costs *costs,
                                         struct coded_column scratch[2])
{
    struct candidate finalists[N_FINALISTS + 1];
    find_finalists(search, finalists);
    /* Screening does not see a step, which a neighbour may spoil. */
    finalists[N_FINALISTS] = (struct candidate){0};
    struct coded_column *best = &scratch[0], *trial = &scratch[1];
    best->cost = UINT64_MAX;
    bool tried_alone = false;
    for (size_t i = 0; i <= N_FINALISTS; i++) {
        const struct neighbour *neighbour = finalists[i].neighbour;
        if (!neighbour && tried_alone)
            continue;
        tried_alone |= !neighbour;
        struct model model;
        uint64_t x[PACKED_MAX_ROWS];
        subtract_neighbour(search, shorten_weight(search, finalists[i]), &model, x);
        const struct {
            unsigned order;
            uint64_t bias;
        } forms[] = {{1, 0},
                     {2, x[1]},
                     {1, typical_item(x, search->count, 1)},
                     {0, typical_item(x, search->count, 0)}};
        for (size_t j = 0; j < COUNT_OF(forms); j++) {
            if (j && forms[j].order == 1 && !forms[j].bias)
                continue;
            trial->model = model;
            trial->model.order = forms[j].order;
            trial->model.bias = forms[j].bias;
            trial->cost = neighbour ? neighbour->cost : 0;
            code_column(search, costs, x, best->cost, trial);
            if (trial->cost < best->cost) {
                struct coded_column *former = best;
                best = trial;
                trial = former;
            }
        }
    }
    if (best->model.code)
        find_symbols(search, best->model.context, best);
    return best;
}
