/* Finds one source its name in the target, and puts it there. */
#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "reader/pack/packing.h"

enum {
    MOST_NAMESAKES = 1000
};

/* What a file in the target is to the source. */
enum relation {
    UNRELATED,
    OUTDATED, /* it came from this source when that was shorter, or it has been damaged since */
    CURRENT,
    MISSING
};

struct placing {
    const struct packing *packing;
    struct pack_item *item;
    struct bytes made, found;
    const struct bytes *output; /* NULL until it has been made */
    int folder;
    char host[REC_MAX_NAME + 1], start[24], name[48];
};

static bool is_packed(const struct pack_item *item)
{
    return item->source.format == &packed_format;
}

/* 1 if there is output, 0 if this source cannot be packed, or -ENOMEM. */
static int make_output(struct placing *placing)
{
    struct pack_item *item = placing->item;
    const struct packed_input *feed = &item->source.feed;
    if (placing->output)
        return 1;
    int result;
    if (!is_packed(item)) {
        result = packed_make(feed, &placing->made, &item->outcome, &item->remark);
    } else if ((result = packed_survey(feed->data, feed->size, &item->outcome)) >= 0 &&
               !item->outcome.n_samples) {
        result =
            error_set(&item->remark, ENODATA, "none of it can be read; `jobstats check` says why");
    } else if (result >= 0 && (result = bytes_reserve(&placing->made, feed->size)) == 0) {
        memcpy(placing->made.data, feed->data, placing->made.size = feed->size);
    }
    bool is_empty = result == -ENODATA && !item->outcome.damaged && !is_packed(item);
    if (is_empty)
        item->step.state = JS_PACK_PASSED_OVER;
    placing->output = result < 0 ? NULL : &placing->made;
    return result == -ENOMEM ? result : result >= 0;
}

static int judge_by_origin(struct placing *placing, uint64_t size, uint32_t crc, bool has_faults)
{
    struct pack_item *item = placing->item;
    const struct packed_input *feed = &item->source.feed;
    const struct bytes *found = &placing->found;
    if (size <= feed->size && crc != libdeflate_crc32(0, feed->data, size))
        return UNRELATED;
    if (size < feed->size)
        return OUTDATED;
    /* The checksum is enough to resume by, but not to remove by. */
    if (size == feed->size && !placing->packing->remove && !has_faults &&
        !item->source.problems.list.count) {
        int sound = packed_survey(found->data, found->size, &item->outcome);
        return sound < 0 ? sound : sound ? CURRENT : OUTDATED;
    }
    int likeness = packed_compare(feed, found->data, found->size, &item->outcome);
    if (likeness < 0)
        return likeness == -ENOMEM ? likeness : UNRELATED;
    return likeness != PACKED_DIFFERS ? CURRENT : size == feed->size ? OUTDATED : UNRELATED;
}

static int judge_name(struct placing *placing)
{
    const struct bytes *found = &placing->found;
    int result =
        output_read(placing->folder, placing->name, placing->packing->remove, &placing->found);
    if (result < 0)
        return result == -ENOENT ? MISSING : result == -ENOMEM ? result : UNRELATED;
    if (is_packed(placing->item))
        return has_same_bytes(found, placing->output) ? CURRENT : UNRELATED;
    struct packed_file *file;
    result = packed_open((struct packed_source){NULL, found->data, found->size},
                         (struct rec_complaints){0}, &file);
    if (result < 0)
        return result;
    uint64_t size;
    uint32_t crc;
    bool has_origin = packed_source_bytes(file, &size, &crc), has_faults = file->n_faults;
    packed_close(file);
    return has_origin ? judge_by_origin(placing, size, crc, has_faults) : UNRELATED;
}

/* 1 once it is there, 0 if the source cannot be packed, -EEXIST to look again, or -errno. */
static int put(struct placing *placing, bool replace)
{
    int result = make_output(placing);
    if (result <= 0)
        return result;
    result = output_put(placing->folder, placing->name, placing->output, placing->item->permissions,
                        replace ? &placing->found : NULL);
    if (!result && placing->packing->remove) {
        result = output_read(placing->folder, placing->name, true, &placing->found);
        if (!result && !has_same_bytes(&placing->found, placing->output))
            result = -EIO;
    }
    if (result < 0)
        return result;
    placing->item->step.state = is_packed(placing->item) ? JS_PACK_COPIED : JS_PACK_PACKED;
    placing->item->step.target_size = placing->output->size;
    return 1;
}

static int take_a_name(struct placing *placing)
{
    struct pack_item *item = placing->item;
    for (int number = 1, tries = 0; tries < MOST_NAMESAKES; tries++) {
        snprintf(placing->name, sizeof placing->name,
                 number > 1 ? "%s-%d" REC_PACKED_SUFFIX : "%s" REC_PACKED_SUFFIX, placing->start,
                 number);
        snprintf(item->target, sizeof item->target, "%s/%s/%s", placing->packing->hosts_path,
                 placing->host, placing->name);
        struct packed_outcome outcome = item->outcome;
        int relation = judge_name(placing);
        if (relation == CURRENT) {
            item->step.state = JS_PACK_PRESENT;
            item->step.target_size = placing->found.size;
            return 1;
        }
        item->outcome = outcome;
        number += relation == UNRELATED;
        int result = relation < 0            ? relation
                     : relation == UNRELATED ? -EEXIST
                                             : put(placing, relation == OUTDATED);
        if (result != -EEXIST)
            return result;
    }
    item_remark(item, "%d other sources have its host and start", MOST_NAMESAKES);
    return 0;
}

/* The name's own START stays, so that readers can pair a packed file with its live one. */
static int choose_place(struct placing *placing)
{
    struct pack_item *item = placing->item;
    struct input input;
    int result = input_open(&input, &item->source.contents, NULL);
    if (result > 0 && (result = input_next(&input)) > 0) {
        size_t digits = strspn(item->base, "0123456789");
        bool is_own = item->source.format != &tacc_format && item->base[digits] == '.';
        if ((digits == 10 || (is_own && digits)) && digits < sizeof placing->start)
            snprintf(placing->start, sizeof placing->start, "%.*s", (int)digits, item->base);
        else
            snprintf(placing->start, sizeof placing->start, "%lld",
                     (long long)(input.sample->wall / NS_PER_SECOND));
        output_host_folder(item->folder ? item->folder : input.sample->header->host, placing->host);
    }
    input_close(&input);
    if (!result) /* there are no samples, and packing says why */
        result = make_output(placing);
    return result;
}

static bool is_at_home(const struct placing *placing)
{
    struct stat status;
    return fstat(placing->folder, &status) == 0 && status.st_ino == placing->item->home.st_ino &&
           status.st_dev == placing->item->home.st_dev;
}

static int place(struct placing *placing)
{
    struct pack_item *item = placing->item;
    int result = choose_place(placing);
    if (result <= 0)
        return result;
    snprintf(item->target, sizeof item->target, "%s/%s", placing->packing->hosts_path,
             placing->host);
    if ((placing->folder = file_enter_folders(placing->packing->hosts_fd, placing->host, true)) < 0)
        return placing->folder;
    if (is_at_home(placing) && (is_packed(item) || item->is_written)) {
        item->step.state = JS_PACK_PASSED_OVER;
        if (item->is_written)
            item_remark(item, "it is still being written");
        result = 0;
    } else if (!is_packed(item) || (result = make_output(placing)) > 0) {
        result = take_a_name(placing);
    }
    close(placing->folder);
    return result;
}

static void explain_refusal(struct pack_item *item)
{
    const struct problems *problems = &item->source.problems;
    const struct js_problem *problem = problems_get(problems, problems->list.count - 1);
    if (!problem->loses_data || !item->step.source_size)
        item->step.state = JS_PACK_PASSED_OVER;
    item_remark(item, "%s", problem->cause);
}

int item_pack(const struct packing *packing, struct pack_item *item, struct loader *loader,
              struct js_error *error)
{
    struct placing placing = {.packing = packing, .item = item};
    item->step = (struct js_pack_step){.state = JS_PACK_FAILED, .source_size = loader->stored.size};
    int result = pack_source_open(&item->source, loader, item->name);
    if (!result)
        explain_refusal(item);
    if (result > 0)
        result = place(&placing);
    free(placing.made.data);
    free(placing.found.data);
    if (result > 0) {
        item->outcome.damaged |= is_packed(item) && item->source.problems.list.count;
        item->step.target = item->target;
        item->step.n_values = item->outcome.n_values;
        item->step.damaged = item->outcome.damaged || item->outcome.cut_short;
    }
    if (item->step.damaged)
        item_remark(item, "it is %s; what is sound is packed, and `jobstats check` says more",
                    item->outcome.damaged ? "damaged" : "cut short");
    problems_free(&item->source.problems);
    errno = -result;
    return result < 0 ? error_from_errno(error, *item->target ? item->target : item->name) : 0;
}

bool item_is_safe(const struct pack_item *item)
{
    return item->step.target && !item->step.damaged;
}
