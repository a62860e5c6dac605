/* A run that was slower than its user's earlier ones. Of any other, nothing is said. */
#include "render/job/report.h"

void job_text_comparison(struct screen *screen, const struct js_comparison *comparison)
{
    if (!comparison || !js_comparison_get_info(comparison)->slower)
        return;
    screen_heading(screen, "Slower than usual");
    screen_line(screen, 2, 2, 3);
    screen_print(screen, "%s", js_comparison_get_info(comparison)->message);
    const struct js_difference *difference;
    for (size_t i = 0; (difference = js_comparison_difference(comparison, i)); i++) {
        screen_line(screen, 4, 6, 3);
        screen_print(screen, "%s", difference->message);
    }
    if (!js_comparison_difference(comparison, 0)) {
        screen_line(screen, 2, 2, 2);
        screen_print(screen, "No figure is known to differ, so it may have had more work to do.");
    }
}

void job_json_comparison(struct json *json, const struct js_comparison *comparison)
{
    const struct js_comparison_info *info = comparison ? js_comparison_get_info(comparison) : NULL;
    if (!info || !info->slower)
        return;
    json_open(json, "comparison", '{');
    json_count(json, "earlier", info->n_earlier);
    json_bool(json, "slower", info->slower);
    json_number(json, "elapsed", info->elapsed);
    json_number(json, "usual", info->usual);
    json_text(json, "message", info->message);
    json_open(json, "differences", '[');
    const struct js_difference *difference;
    for (size_t i = 0; (difference = js_comparison_difference(comparison, i)); i++) {
        json_open(json, NULL, '{');
        json_text(json, "name", difference->name);
        json_text(json, "unit", difference->unit);
        json_number(json, "value", difference->value);
        json_number(json, "usual", difference->usual);
        json_text(json, "message", difference->message);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}
