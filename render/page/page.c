#include "render/page/page.h"

#include <inttypes.h>
#include <string.h>

#include "render/format/markup.h"
#include "render/format/spell.h"
#include "render/page/assets.h"

#define OPENING "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"

enum {
    LONGEST_ID = 140
};

static void write_head(FILE *out, const char *title)
{
    fputs("<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<link rel=\"icon\" href=\"data:,\">\n<title>",
          out);
    print_markup(out, title);
    fputs("</title>\n", out);
}

static struct json open_data(FILE *out, const char *without_script)
{
    fprintf(out,
            "<body>\n<noscript>This page needs JavaScript.%s</noscript>\n"
            "<script id=\"data\" type=\"application/json\">",
            without_script);
    struct json json = {.out = out};
    json_open(&json, NULL, '{');
    json_text(&json, "version", js_version());
    return json;
}

struct json page_begin(FILE *out, const char *title)
{
    fputs(OPENING "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                  "style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:\">\n",
          out);
    write_head(out, title);
    fputs("<style>\n", out);
    page_write_style(out, PAGE_JOB);
    fputs("</style>\n", out);
    return open_data(out, " Save it, and open it in a browser.");
}

struct json portal_begin(FILE *out)
{
    fputs(OPENING, out);
    write_head(out, "jobstats");
    fputs("<link rel=\"stylesheet\" href=\"portal.css\">\n", out);
    return open_data(out, "");
}

void page_write_style(FILE *out, enum page_kind kind)
{
    fputs((const char *)page_style_css, out);
    fputs((const char *)page_job_css, out);
    if (kind == PAGE_PORTAL)
        fputs((const char *)page_portal_css, out);
}

void page_write_script(FILE *out, enum page_kind kind)
{
    /* A module comes after those that it imports. */
    static const unsigned char *const job_view[] = {
        page_canvas_js, page_timeline_js, page_picture_js, page_charts_js,
        page_heat_js,   page_roofline_js, page_steps_js,   page_tasks_js,
        page_lanes_js,  page_findings_js, page_job_js,     NULL};
    static const unsigned char *const own[][16] = {
        [PAGE_JOB] = {page_report_js},
        [PAGE_SITE] = {page_columns_js, page_table_js, page_site_js},
        [PAGE_FLAME] = {page_canvas_js, page_flame_js},
        [PAGE_PORTAL] = {page_columns_js, page_table_js, page_service_js, page_usage_js,
                         page_nodes_js, page_overviews_js, page_subjects_js, page_portal_js}};
    fputs((const char *)page_common_js, out);
    for (size_t i = 0; (kind == PAGE_JOB || kind == PAGE_PORTAL) && job_view[i]; i++)
        fputs((const char *)job_view[i], out);
    for (size_t i = 0; own[kind][i]; i++)
        fputs((const char *)own[kind][i], out);
}

void page_end(struct json *json, enum page_kind kind)
{
    json_close(json, '}');
    fprintf(json->out, "</script>\n<script type=\"module\"%s>\n",
            kind == PAGE_PORTAL ? " src=\"portal.js\"" : "");
    if (kind != PAGE_PORTAL)
        page_write_script(json->out, kind);
    fputs("</script>\n</body>\n</html>\n", json->out);
}

static bool is_plain(char c)
{
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
           strchr("_+-.", c);
}

/* FNV-1a. */
static uint64_t hash_text(const char *text)
{
    uint64_t hash = 0xcbf29ce484222325;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 0x100000001b3;
    return hash;
}

struct page_name page_name(const struct js_run_info *run)
{
    struct page_name name = {"job-"};
    const char *id = run->job;
    if (run->subject == JS_SUBJECT_HOST || run->subject == JS_SUBJECT_ARRAY) {
        snprintf(name.text, sizeof name.text, "%s-", spell_subject(run->subject));
        id = strchr(id, ':') ? strchr(id, ':') + 1 : id;
    }
    char *end = name.text + strlen(name.text);
    for (; *id && end < name.text + LONGEST_ID; id++)
        end += is_plain(*id) ? sprintf(end, "%c", *id) : sprintf(end, "~%02x", (unsigned char)*id);
    if (*id)
        end += sprintf(end, "~~%016" PRIx64, hash_text(id));
    if (run->number > 1)
        end += sprintf(end, "@%zu", run->number);
    memcpy(end, ".html", sizeof ".html");
    return name;
}
