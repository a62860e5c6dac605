#include "reader/metrics/formula.h"

#include <strings.h>

#include "base/array.h"
#include "base/text.h"

/* Also bounds the depth of recursion, here and in whatever walks the tree. */
enum {
    MOST_NODES = 256
};

struct parse {
    const char *text, *at;
    struct arena *arena;
    struct js_error *error;
    int result, n_nodes;
};

/* Every command parses the built-in formulas, and strspn would build a table for each call. */
static size_t name_length(const char *text)
{
    const char *at = text;
    while (text_is_digit(*at) || *at == '_' || ((*at | 0x20) >= 'a' && (*at | 0x20) <= 'z'))
        at++;
    return (size_t)(at - text);
}

static void skip_spaces(struct parse *parse)
{
    while (*parse->at == ' ' || *parse->at == '\t' || *parse->at == '\r' || *parse->at == '\n')
        parse->at++;
}

static struct formula *fail(struct parse *parse, const char *expected)
{
    if (!parse->result)
        parse->result = error_set(parse->error, EINVAL, "expected %s at character %td of '%s'",
                                  expected, parse->at - parse->text + 1, parse->text);
    return NULL;
}

static struct formula *new_node(struct parse *parse, struct formula node)
{
    if (++parse->n_nodes > MOST_NODES)
        return fail(parse, "a shorter formula");
    struct formula *made = parse->result ? NULL : arena_copy(parse->arena, &node, 1, sizeof node);
    if (!made && !parse->result)
        parse->result = error_no_memory(parse->error);
    return made;
}

static bool take(struct parse *parse, char symbol)
{
    skip_spaces(parse);
    if (parse->result || *parse->at != symbol)
        return false;
    parse->at++;
    return true;
}

static bool take_word(struct parse *parse, const char *word)
{
    skip_spaces(parse);
    size_t length = strlen(word);
    if (parse->result || name_length(parse->at) != length ||
        strncasecmp(parse->at, word, length) != 0)
        return false;
    parse->at += length;
    return true;
}

/* `right` is NULL for not. */
static struct formula *join(struct parse *parse, enum formula_kind kind, struct formula *left,
                            struct formula *right)
{
    if (!left || parse->result)
        return NULL;
    bool logical = kind >= FORMULA_AND;
    if (formula_is_condition(left) != logical || (right && formula_is_condition(right) != logical))
        return fail(parse, logical ? "a comparison on each side of and, or or not"
                                   : "numbers, and not comparisons, around the operator that ends");
    return new_node(parse, (struct formula){.kind = kind, .left = left, .right = right});
}

static bool go_deeper(struct parse *parse)
{
    if (++parse->n_nodes > MOST_NODES)
        fail(parse, "a shorter formula");
    return !parse->result;
}

static struct formula *parse_or(struct parse *parse);

/* `second` is NULL unless these are a function's brackets. */
static struct formula *parse_bracket(struct parse *parse, struct formula **second)
{
    struct formula *inner = go_deeper(parse) ? parse_or(parse) : NULL;
    if (second && take(parse, ','))
        *second = parse_or(parse);
    return take(parse, ')') ? inner : fail(parse, "')'");
}

static const char *copy_text(struct parse *parse, size_t length)
{
    const char *copy = arena_strndup(parse->arena, parse->at, length);
    if (!copy)
        parse->result = error_no_memory(parse->error);
    parse->at += length;
    return copy;
}

static struct formula *parse_quoted(struct parse *parse, char quote)
{
    size_t length = strcspn(parse->at, (char[]){quote, '\0'});
    struct formula node = {.kind = FORMULA_TEXT, .name = copy_text(parse, length)};
    return take(parse, quote) ? new_node(parse, node) : fail(parse, "a closing quote");
}

/* What the unit after a number multiplies it by. A bare G could be a power of 2 or of 10. */
static double take_unit(struct parse *parse)
{
    static const struct {
        const char *name;
        double factor;
    } units[] = {{"s", 1},        {"min", 60},     {"h", 3600},     {"d", 86400},
                 {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40},
                 {"kB", 1e3},     {"MB", 1e6},     {"GB", 1e9},     {"TB", 1e12}};
    if (*parse->at == 'm' && name_length(parse->at) == 1) {
        parse->at++;
        return 60;
    }
    if (!name_length(parse->at))
        return 1;
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (take_word(parse, units[i].name))
            return units[i].factor;
    fail(parse, "a space, or a unit such as %, h, GiB or GB,");
    return 1;
}

static struct formula *parse_operand(struct parse *parse)
{
    if (take(parse, '('))
        return parse_bracket(parse, NULL);
    if (take(parse, '"') || take(parse, '\''))
        return parse_quoted(parse, parse->at[-1]);
    if (take(parse, '-')) {
        struct formula *zero = new_node(parse, (struct formula){.kind = FORMULA_NUMBER});
        return zero ? join(parse, FORMULA_SUBTRACT, zero, parse_operand(parse)) : NULL;
    }
    double number;
    const char *end = text_scan_double(parse->at, &number);
    if (end) {
        parse->at = end;
        number = *end == '%' && take(parse, '%') ? number / 100 : number * take_unit(parse);
        return new_node(parse, (struct formula){.kind = FORMULA_NUMBER, .number = number});
    }
    size_t length = name_length(parse->at);
    if (!length)
        return fail(parse, "a number, a name or '('");
    struct formula node = {.kind = FORMULA_NAME, .name = copy_text(parse, length)};
    if (take(parse, '(')) {
        node.kind = FORMULA_CALL;
        node.left = parse_bracket(parse, &node.right);
    }
    return new_node(parse, node);
}

static struct formula *parse_product(struct parse *parse)
{
    struct formula *left = parse_operand(parse);
    for (bool times; (times = take(parse, '*')) || take(parse, '/');)
        left = join(parse, times ? FORMULA_MULTIPLY : FORMULA_DIVIDE, left, parse_operand(parse));
    return left;
}

static struct formula *parse_sum(struct parse *parse)
{
    struct formula *left = parse_product(parse);
    for (bool plus; (plus = take(parse, '+')) || take(parse, '-');)
        left = join(parse, plus ? FORMULA_ADD : FORMULA_SUBTRACT, left, parse_product(parse));
    return left;
}

static struct formula *parse_comparison(struct parse *parse)
{
    static const struct {
        const char *symbol;
        enum formula_kind kind;
    } operators[] = {
        {"<=", FORMULA_LESS_OR_EQUAL}, {">=", FORMULA_GREATER_OR_EQUAL},
        {"==", FORMULA_EQUAL},         {"!=", FORMULA_UNEQUAL},
        {"<>", FORMULA_UNEQUAL},       {"<", FORMULA_LESS},
        {">", FORMULA_GREATER},        {"=", FORMULA_EQUAL},
    };
    struct formula *left = parse_sum(parse);
    skip_spaces(parse);
    for (size_t i = 0; left && i < COUNT_OF(operators); i++) {
        if (*parse->at == *operators[i].symbol && text_starts(parse->at, operators[i].symbol)) {
            parse->at += strlen(operators[i].symbol);
            return join(parse, operators[i].kind, left, parse_sum(parse));
        }
    }
    return left;
}

static struct formula *parse_not(struct parse *parse)
{
    if (!take_word(parse, "not"))
        return parse_comparison(parse);
    return go_deeper(parse) ? join(parse, FORMULA_NOT, parse_not(parse), NULL) : NULL;
}

static struct formula *parse_and(struct parse *parse)
{
    struct formula *left = parse_not(parse);
    while (take_word(parse, "and"))
        left = join(parse, FORMULA_AND, left, parse_not(parse));
    return left;
}

static struct formula *parse_or(struct parse *parse)
{
    struct formula *left = parse_and(parse);
    while (take_word(parse, "or"))
        left = join(parse, FORMULA_OR, left, parse_and(parse));
    return left;
}

bool formula_is_name(const char *text)
{
    return *text > '9' && !text[name_length(text)];
}

int formula_parse(const char *text, struct arena *arena, struct formula **formula,
                  struct js_error *error)
{
    struct parse parse = {.text = text, .at = text, .arena = arena, .error = error};
    *formula = parse_or(&parse);
    if (!take(&parse, '\0'))
        fail(&parse, "an operator or the end");
    return parse.result;
}
