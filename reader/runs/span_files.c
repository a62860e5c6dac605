/* Which files hold a span's samples, and how much of its time they cover. */
#include <stdlib.h>

#include "base/text.h"
#include "reader/runs/spans.h"

/* A section that lies within another is a copy. The step between two is covered unless it is a
 * gap, so it hardly matters how the samples are divided among files. */
void span_cover(struct span *span, const struct sections *sections)
{
    const struct js_host_info *host = &span->info;
    int64_t reached = host->start, interval = host->interval ? host->interval : USUAL_INTERVAL;
    span->covered = -1;
    span->n_closed_samples = 0;
    for (size_t i = 0; i < sections->list.count; i++) {
        const struct host_section *section = sections->list.items[i];
        int64_t first = section->first.wall, last = section->last.wall;
        int64_t set_back = instant_elapsed(section->first, section->last) - (last - first);
        if (set_back > NS_PER_SECOND && set_back < REC_MAX_TIME) {
            first -= set_back;
            last += set_back;
        }

        bool is_first = span->covered < 0;
        if (first > host->end || last < host->start || (!is_first && last <= reached))
            continue;
        if (first > reached && (is_first || spacing_is_gap(first - reached, interval)))
            reached = first;
        int64_t end = last < host->end ? last : host->end;
        span->covered += is_first + (end > reached ? end - reached : 0);
        span->n_closed_samples += last < host->end ? section->n_samples : 0;
        reached = last;
    }
}

static bool overlaps(const struct span *span, const struct host_section *section)
{
    return instant_order(section->first, span->last) <= 0 &&
           instant_order(section->last, span->first) >= 0;
}

static int by_first_sample(const void *left, const void *right)
{
    return section_order(*(const struct host_section *const *)left,
                         *(const struct host_section *const *)right);
}

/* Adds the sections of the span's node, under one of its names. */
static bool add_sections(const struct span *span, const struct hosts *hosts, const char *host,
                         const struct host_section *own, struct sections *all)
{
    struct sections found = {0}, of_node = {0};
    struct period period = {span->info.start, span->info.end};
    for (size_t i = 0; i < span->n_parts; i++)
        period_widen(&period, span->parts[i]->period);
    hosts->find(hosts->context, host, period, false, &found);
    for (size_t i = 0; !own && i < found.list.count; i++)
        if (overlaps(span, found.list.items[i]) &&
            text_equal(found.list.items[i]->full_name, span->info.full_name))
            own = found.list.items[i];
    bool good =
        !own || sections_of_node(&found, own, sections_find_clash(&found, period), &of_node);
    for (size_t i = 0; good && i < of_node.list.count; i++)
        good = ARRAY_PUSH(all->list, of_node.list.items[i]);
    free(found.list.items);
    free(of_node.list.items);
    return good;
}

static bool find_sections(const struct span *span, const struct hosts *hosts, struct sections *all)
{
    bool good =
        span->n_parts || add_sections(span, hosts, short_name(span->info.name).text, NULL, all);
    for (size_t i = 0; good && i < span->n_parts; i++) {
        const struct job_part *part = span->parts[i];
        size_t same = 0;
        while (!text_equal(span->parts[same]->host, part->host))
            same++;
        good = same < i || add_sections(span, hosts, part->host, part->section, all);
    }
    ARRAY_SORT(all->list, by_first_sample);
    return good;
}

/* How many of the section's samples are the span's, or more; and where to start reading them. */
static size_t place_in_section(const struct span *span, const struct host_section *section,
                               uint64_t *offset)
{
    size_t first = 0, last = section->n_samples - 1;
    *offset = section->offset;
    for (size_t i = 0; i < span->n_parts; i++) {
        const struct job_part *part = span->parts[i];
        if (part->section != section)
            continue;
        if (instant_order(part->first, span->first) <= 0 && part->first_row >= first) {
            first = part->first_row;
            *offset = part->offset;
        }
        if ((instant_order(part->last, span->last) >= 0 ||
             (part->carried && instant_order(part->last, section->last) == 0)) &&
            part->last_row < last)
            last = part->last_row;
    }
    return last >= first ? last - first + 1 : 1;
}

static bool has_problems(const struct hosts *hosts, const struct host_section *section)
{
    const struct problem_files *all = &hosts->problem_files;
    struct short_name host = short_name(section->full_name);
    for (size_t i = problem_files_find(all, host.text);
         i < all->list.count && text_equal(all->list.items[i].host, host.text); i++)
        if (all->list.items[i].id.file == section->id.file &&
            all->list.items[i].id.member == section->id.member)
            return true;
    return false;
}

bool span_find_files(struct span *span, const struct hosts *hosts, struct arena *memory)
{
    struct sections sections = {0};
    struct span_file *files = find_sections(span, hosts, &sections)
                                  ? arena_alloc(memory, sections.list.count + 1, sizeof *files)
                                  : NULL;
    const struct host_section *furthest = NULL;
    size_t n_furthest = 0;
    span->files = files;
    span->n_files = span->n_samples = 0;
    for (size_t i = 0; files && i < sections.list.count; i++) {
        const struct host_section *section = sections.list.items[i];
        if (!overlaps(span, section))
            continue;
        struct span_file *file = &files[span->n_files++];
        *file = (struct span_file){section->key,
                                   section->id.member,
                                   section->suffix,
                                   section->full_name,
                                   section->first,
                                   section->last,
                                   .first_position = section->first_position,
                                   .has_problems = has_problems(hosts, section),
                                   .file = section->id.file};
        size_t count = place_in_section(span, section, &file->offset);
        /* Files that start with one sample are copies, of which one may go further. */
        bool is_copy = furthest && instant_order(section->first, furthest->first) == 0;
        span->n_samples += !is_copy ? count : count > n_furthest ? count - n_furthest : 0;
        if (!is_copy || count > n_furthest) {
            furthest = section;
            n_furthest = count;
        }
    }
    span_cover(span, &sections);
    free(sections.list.items);
    return files;
}
