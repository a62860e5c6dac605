#include "reader/metrics/formula.h"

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
    parse->at += strspn(parse->at, " \t");
    if (parse->result || *parse->at != symbol)
        return false;
    parse->at++;
    return true;
}

static struct formula *parse_sum(struct parse *parse);

static struct formula *parse_bracket(struct parse *parse)
{
    if (++parse->n_nodes > MOST_NODES)
        return fail(parse, "a shorter formula");
    struct formula *inner = parse_sum(parse);
    return take(parse, ')') ? inner : fail(parse, "')'");
}

static struct formula *parse_operand(struct parse *parse)
{
    if (take(parse, '('))
        return parse_bracket(parse);
    double number;
    const char *end = text_scan_double(parse->at, &number);
    if (end) {
        parse->at = end;
        return new_node(parse, (struct formula){.kind = FORMULA_NUMBER, .number = number});
    }
    size_t length =
        strspn(parse->at, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_");
    if (!length)
        return fail(parse, "a number, a name or '('");
    struct formula node = {.kind = FORMULA_NAME,
                           .name = arena_strndup(parse->arena, parse->at, length)};
    if (!node.name)
        parse->result = error_no_memory(parse->error);
    parse->at += length;
    if (take(parse, '(')) {
        node.kind = FORMULA_CALL;
        node.left = parse_bracket(parse);
    }
    return new_node(parse, node);
}

static struct formula *parse_product(struct parse *parse)
{
    struct formula *left = parse_operand(parse);
    for (bool times; (times = take(parse, '*')) || take(parse, '/');)
        left = new_node(parse, (struct formula){.kind = times ? FORMULA_MULTIPLY : FORMULA_DIVIDE,
                                                .left = left,
                                                .right = parse_operand(parse)});
    return left;
}

static struct formula *parse_sum(struct parse *parse)
{
    struct formula *left = parse_product(parse);
    for (bool plus; (plus = take(parse, '+')) || take(parse, '-');)
        left = new_node(parse, (struct formula){.kind = plus ? FORMULA_ADD : FORMULA_SUBTRACT,
                                                .left = left,
                                                .right = parse_product(parse)});
    return left;
}

int formula_parse(const char *text, struct arena *arena, struct formula **formula,
                  struct js_error *error)
{
    struct parse parse = {.text = text, .at = text, .arena = arena, .error = error};
    *formula = parse_sum(&parse);
    if (!take(&parse, '\0'))
        fail(&parse, "an operator or the end");
    return parse.result;
}
