#include "reader/index/folders.h"

#include <stdlib.h>

#include "base/text.h"
#include "reader/input/segments.h"
#include "record/packed/file.h"

#define DIGITS "0123456789"

static void code_file(struct coder *coder, struct known_file *file)
{
    file->name = codec_text(&coder->codec, file->name);
    CODE_NUMBER(coder, file->number);
    CODE_NUMBER(coder, file->stamp);
    CODE_NUMBER(coder, file->size);
    CODE_NUMBER(coder, file->problems_hash);
    CODE_SIGNED(coder, file->modified);
    code_flags(coder, (bool *[]){&file->is_foreign, &file->has_resume, NULL});
    code_time(coder, &file->first);
    code_instant(coder, &file->last);
    CODE_LIST(coder, file->days);
    for (size_t i = 0; i < file->days.count; i++) {
        file->days.items[i].host = codec_text(&coder->codec, file->days.items[i].host);
        CODE_SIGNED(coder, file->days.items[i].day);
    }
}

/* Writes `count` of the files, or reads new ones. */
static struct known_file **code_files(struct coder *coder, struct known_file **files, size_t *count)
{
    files = code_count(coder, files, count, sizeof(struct known_file *));
    for (size_t i = 0; i < *count; i++) {
        if (coder->codec.reading && !(files[i] = arena_alloc(coder->memory, 1, sizeof **files))) {
            coder->codec.out_of_memory = true;
            *count = 0;
            break;
        }
        code_file(coder, files[i]);
    }
    return files;
}

static void code_totals(struct coder *coder, struct name_totals *totals)
{
    CODE_NUMBER(coder, totals->hash);
    CODE_NUMBER(coder, totals->n_ours);
    CODE_NUMBER(coder, totals->bytes_ours);
}

static void code_folder(struct coder *coder, struct known_folder *folder)
{
    size_t n_skipped = folder->has_old ? folder->n_old : 0, count = folder->files.count - n_skipped;
    CODE_NUMBER(coder, folder->stamp);
    folder->first_recent = codec_text(&coder->codec, folder->first_recent);
    code_totals(coder, &folder->old);
    code_totals(coder, &folder->recent);
    CODE_NUMBER(coder, folder->n_old);
    CODE_NUMBER(coder, folder->has_old_problems);
    CODE_SIGNED(coder, folder->oldest);
    CODE_SIGNED(coder, folder->first);
    struct known_file **files =
        code_files(coder, count ? folder->files.items + n_skipped : NULL, &count);
    if (coder->codec.reading) {
        folder->files.items = files;
        folder->files.count = folder->files.capacity = count;
    }
}

struct known_folder *folders_find(struct index *index, struct known_folders *all, const char *key)
{
    ssize_t number = index_is_good(index) ? names_add(&all->keys, key) : 0;
    if (!index_note_memory(index, number >= 0) || (size_t)number < all->list.count)
        return index_is_good(index) ? all->list.items[number] : NULL;
    struct known_folder fresh = {.key = all->keys.list.items[number],
                                 .first_recent = "",
                                 .oldest = INT64_MAX,
                                 .first = INT64_MAX};
    struct known_folder *made = arena_copy(&all->memory, &fresh, 1, sizeof fresh);
    return index_note_memory(index, made && ARRAY_PUSH(all->list, made)) ? made : NULL;
}

void folders_load(struct index *index, struct known_folders *all)
{
    struct coder coder;
    if (!index_read_state(index, STATE_FOLDERS, &coder, &all->memory))
        return;
    for (size_t left = codec_count(&coder.codec, 0); left; left--) {
        struct known_folder *folder = folders_find(index, all, codec_text(&coder.codec, NULL));
        if (!folder)
            return;
        code_folder(&coder, folder);
    }
    index_note_coder(index, &coder);
}

void folders_free(struct known_folders *all)
{
    free(all->list.items);
    names_free(&all->keys);
    arena_free(&all->memory);
}

size_t folders_count_files(const struct known_folders *all)
{
    size_t count = 0;
    for (size_t i = 0; i < all->list.count; i++)
        count += all->list.items[i]->files.count +
                 (all->list.items[i]->has_old ? 0 : all->list.items[i]->n_old);
    return count;
}

void folder_load_old(struct index *index, struct known_folders *all, struct known_folder *folder)
{
    struct item item = folder->has_old || !folder->n_old
                           ? (struct item){0}
                           : index_fetch(index, ITEM_FOLDER, folder->key, 0, &all->memory);
    bool had_old = folder->has_old;
    folder->has_old = true;
    if (had_old || !folder->n_old || !index_is_good(index))
        return;
    struct coder coder;
    coder_start(&coder, index->archive, item.size ? item.data : (const uint8_t *)"", item.size,
                &all->memory);
    size_t n_old = 0, count = folder->files.count;
    struct known_file **old = code_files(&coder, NULL, &n_old),
                      **files =
                          arena_alloc(&all->memory, n_old + count + 1, sizeof(struct known_file *));
    if (!index_note_coder(index, &coder) || !index_note_memory(index, files))
        return;
    for (size_t i = 0; i < n_old + count; i++)
        files[i] = i < n_old ? old[i] : folder->files.items[i - n_old];
    folder->files.items = files;
    folder->files.count = folder->files.capacity = n_old + count;
}

const char *folder_file_key(struct index *index, struct known_folders *all,
                            const struct known_folder *folder, const char *name)
{
    const char *key =
        arena_printf(&all->memory, "%s%s%s", folder->key, *folder->key && *name ? "/" : "", name);
    return index_note_memory(index, key) ? key : "";
}

size_t own_stem_length(const struct js_archive *archive, const struct known_folder *folder,
                       const char *name)
{
    const char *host = !archive->holds_archive                ? folder->key
                       : text_starts(folder->key, "archive/") ? folder->key + strlen("archive/")
                                                              : "";
    const char *rest = name + strspn(name, DIGITS);
    if (rest > name && *rest == '-' && text_is_digit(rest[1]))
        rest += 1 + strspn(rest + 1, DIGITS);
    bool is_ours =
        *host && !strchr(host, '/') && rest > name && *rest == '.' &&
        (text_equal(rest, REC_PACKED_SUFFIX) || group_member_of(name).role != ROLE_OTHER);
    return is_ours ? (size_t)(rest + 1 - name) : 0;
}

int64_t folder_oldest(const struct js_archive *archive, const struct known_folder *folder)
{
    int64_t oldest = folder->has_old ? INT64_MAX : folder->oldest;
    for (size_t i = 0; i < folder->files.count; i++) {
        const struct known_file *file = folder->files.items[i];
        int64_t last = file->is_foreign ? 0 : file->size ? file->last.wall : file->modified;
        if (last < oldest && own_stem_length(archive, folder, file->name))
            oldest = last;
    }
    return oldest;
}

int64_t folder_first(const struct known_folder *folder)
{
    int64_t first = folder->has_old ? INT64_MAX : folder->first;
    for (size_t i = 0; i < folder->files.count; i++)
        if (folder->files.items[i]->first && folder->files.items[i]->first < first)
            first = folder->files.items[i]->first;
    return first;
}

bool folder_ends_with(const struct known_folder *folder, const struct known_file *file)
{
    size_t count = folder->files.count, length = strspn(file->name, DIGITS);
    while (count && (!text_is_digit(*folder->files.items[count - 1]->name) ||
                     folder->files.items[count - 1]->is_gone))
        count--;
    return !count || strncmp(folder->files.items[count - 1]->name, file->name, length) <= 0;
}

/* The first name of the first file that may change with no sign in its folder. */
static const char *find_first_recent(struct index *index, struct known_folders *all,
                                     const struct known_folder *folder)
{
    for (size_t i = 0; i < folder->files.count; i++) {
        struct known_file *file = folder->files.items[i];
        bool is_last = folder_ends_with(folder, file);
        if (file->has_resume && !is_last && file->modified < index->now - NS_PER_DAY) {
            item_set(
                index,
                index_item(index, ITEM_RESUME, folder_file_key(index, all, folder, file->name), 0),
                NULL, 0, false);
            file->has_resume = false;
        }
        if (!file->stamp || file->has_resume || is_last)
            return arena_strndup(&all->memory, file->name, strspn(file->name, DIGITS));
    }
    return "";
}

static void add_totals(struct name_totals *sum, struct name_totals more)
{
    sum->hash += more.hash;
    sum->n_ours += more.n_ours;
    sum->bytes_ours += more.bytes_ours;
}

static void age_names(struct index *index, struct known_folders *all, struct known_folder *folder)
{
    const char *first_recent = find_first_recent(index, all, folder);
    if (!index_note_memory(index, first_recent))
        return;
    if (strcmp(first_recent, folder->first_recent) > 0) {
        folder->first_recent = first_recent;
        folder->has_old_changes = true;
    }
    size_t n_kept = 0;
    folder->recent = (struct name_totals){0};
    for (size_t i = 0; i < folder->names.count; i++) {
        bool is_old = strcmp(folder->names.items[i].name, folder->first_recent) < 0;
        add_totals(is_old ? &folder->old : &folder->recent, folder->names.items[i].totals);
        if (!is_old)
            folder->names.items[n_kept++] = folder->names.items[i];
    }
    folder->names.count = n_kept;
}

static void store_old(struct index *index, struct known_folders *all, struct known_folder *folder)
{
    folder_load_old(index, all, folder);
    struct known_folder old = *folder;
    for (old.files.count = 0;
         old.files.count < folder->files.count &&
         strcmp(old.files.items[old.files.count]->name, folder->first_recent) < 0;)
        old.files.count++;
    folder->n_old = old.files.count;
    folder->has_old_problems = false;
    for (size_t i = 0; i < folder->n_old; i++)
        folder->has_old_problems |= old.files.items[i]->problems_hash != 0;
    folder->oldest = folder_oldest(index->archive, &old);
    folder->first = folder_first(&old);
    folder->has_old_changes = false;
    struct item *item = index_item(index, ITEM_FOLDER, folder->key, 0);
    if (!folder->n_old) {
        item_set(index, item, NULL, 0, false);
        return;
    }
    struct coder coder;
    coder_start(&coder, index->archive, NULL, 0, NULL);
    code_files(&coder, old.files.items, &old.files.count);
    item_set_coded(index, item, &coder, false);
}

void folders_store(struct index *index, struct known_folders *all)
{
    size_t count = 0;
    for (size_t i = 0; i < all->list.count && index_is_good(index); i++) {
        struct known_folder *folder = all->list.items[i];
        if (folder->is_listed)
            age_names(index, all, folder);
        if (folder->has_old_changes)
            store_old(index, all, folder);
        count += !folder->is_gone || folder->files.count;
    }
    struct coder coder;
    coder_start(&coder, index->archive, NULL, 0, NULL);
    codec_count(&coder.codec, count);
    for (size_t i = 0; i < all->list.count && index_is_good(index); i++) {
        if (all->list.items[i]->is_gone && !all->list.items[i]->files.count)
            continue;
        codec_text(&coder.codec, all->list.items[i]->key);
        code_folder(&coder, all->list.items[i]);
    }
    index_set_state(index, STATE_FOLDERS, &coder);
}
