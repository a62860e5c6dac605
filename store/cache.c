/* An entry is a file named for its key's hash: the data, then a CRC-32 of the key and the data.
 * It is written in place, since the checksum exposes one that is unfinished. The file `used` counts
 * the bytes of all, and is the lock for adding and evicting. */
#include "store/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"
#include "base/names.h"
#include "base/text.h"

#define SET_PATH(path, ...) (snprintf(path, PATH_MAX, __VA_ARGS__) < PATH_MAX)
#define COUNTER "used"

enum {
    NAME_LENGTH = 16,
    BLOCK = 4096
};

struct entry {
    char name[NAME_LENGTH + 1];
    uint64_t bytes;
    struct timespec used;
};

/* Not in the home of another user, which sudo may have left in $HOME. */
static bool make_own_folder(const char *path)
{
    char parent[PATH_MAX];
    struct stat status;
    if (stat(path, &status) == 0)
        return status.st_uid == geteuid();
    if (!SET_PATH(parent, "%s", path) || stat(dirname(parent), &status) < 0 ||
        (status.st_uid != geteuid() && !(status.st_mode & S_ISVTX)))
        return false;
    return mkdir(path, 0700) == 0 || errno == EEXIST;
}

bool cache_find_folder(char folder[PATH_MAX])
{
    const char *cache = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
    char base[PATH_MAX];
    bool has_base = cache && *cache == '/'
                        ? SET_PATH(base, "%s", cache)
                        : home && *home == '/' && SET_PATH(base, "%s/.cache", home);
    if (!has_base || !SET_PATH(folder, "%s/jobstats", base))
        return false;
    make_own_folder(base);
    return make_own_folder(folder) && file_is_folder_of(folder, geteuid());
}

void cache_open(struct cache *cache, uint64_t limit)
{
    char folder[PATH_MAX], path[PATH_MAX];
    *cache = (struct cache){-1, limit};
    if (limit && cache_find_folder(folder) && SET_PATH(path, "%s/objects-1", folder) &&
        make_own_folder(path) && file_is_folder_of(path, geteuid()))
        cache->folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void cache_close(struct cache *cache)
{
    if (cache->folder >= 0)
        close(cache->folder);
    cache->folder = -1;
}

static int open_entry(const struct cache *cache, const char *key, int flags)
{
    char name[NAME_LENGTH + 1];
    snprintf(name, sizeof name, "%016" PRIx64, names_hash(key));
    return openat(cache->folder, name, flags | O_CLOEXEC | O_NOFOLLOW, 0600);
}

static uint32_t checksum(const char *key, const void *data, size_t size)
{
    return libdeflate_crc32(libdeflate_crc32(0, key, strlen(key)), data, size);
}

bool cache_get(const struct cache *cache, const char *key, void *out, size_t size)
{
    int fd = cache->folder < 0 ? -1 : open_entry(cache, key, O_RDONLY);
    if (fd < 0)
        return false;
    uint32_t stored;
    bool found = file_read_at(fd, size, &stored, sizeof stored) == 0 &&
                 file_read_at(fd, 0, out, size) == 0 && stored == checksum(key, out, size);
    if (found)
        futimens(fd, NULL);
    close(fd);
    return found;
}

static uint64_t on_disk(uint64_t size)
{
    return (size / BLOCK + 1) * BLOCK;
}

static int by_last_use(const void *left, const void *right)
{
    const struct timespec *a = &((const struct entry *)left)->used;
    const struct timespec *b = &((const struct entry *)right)->used;
    return a->tv_sec != b->tv_sec ? ORDER(a->tv_sec, b->tv_sec) : ORDER(a->tv_nsec, b->tv_nsec);
}

/* Removes what was used longest ago until `target` bytes are left. Gives how many are. */
static uint64_t evict(const struct cache *cache, uint64_t target)
{
    ARRAY(struct entry) entries = {0};
    int fd = openat(cache->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    uint64_t used = folder ? 0 : cache->limit;
    struct stat status;
    for (const struct dirent *found; folder && (found = readdir(folder));) {
        if (strlen(found->d_name) != NAME_LENGTH || fstatat(fd, found->d_name, &status, 0) < 0)
            continue;
        struct entry entry = {.bytes = on_disk((uint64_t)status.st_size), .used = status.st_mtim};
        memcpy(entry.name, found->d_name, NAME_LENGTH);
        used += entry.bytes;
        if (!ARRAY_PUSH(entries, entry) && unlinkat(fd, entry.name, 0) == 0)
            used -= entry.bytes;
    }
    ARRAY_SORT(entries, by_last_use);
    for (size_t i = 0; entries.items && i < entries.count && used > target; i++)
        if (unlinkat(fd, entries.items[i].name, 0) == 0)
            used -= entries.items[i].bytes;
    free(entries.items);
    if (folder)
        closedir(folder);
    else if (fd >= 0)
        close(fd);
    return used;
}

/* Makes the entry, at its full size so that an eviction counts it. -1 if there is no room. */
static int reserve(const struct cache *cache, const char *key, size_t size)
{
    int counter = openat(cache->folder, COUNTER, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (counter < 0)
        return -1;
    flock(counter, LOCK_EX); /* without locks, the count is mended at the next eviction */
    uint64_t used, needed = on_disk(size);
    if (file_read_at(counter, 0, &used, sizeof used) < 0 || used > cache->limit - needed)
        used = evict(cache, (cache->limit - needed) / 4 * 3);
    used += needed;
    int fd = used <= cache->limit && pwrite(counter, &used, sizeof used, 0) == sizeof used
                 ? open_entry(cache, key, O_WRONLY | O_CREAT)
                 : -1;
    if (fd >= 0 && ftruncate(fd, (off_t)size) < 0) {
        close(fd);
        fd = -1;
    }
    flock(counter, LOCK_UN); /* a child of another thread's fork may hold the descriptor */
    close(counter);
    return fd;
}

void cache_put(const struct cache *cache, const char *key, const void *data, size_t size)
{
    if (cache->folder < 0 || on_disk(size + sizeof(uint32_t)) > cache->limit / 2)
        return;
    uint32_t sum = checksum(key, data, size);
    int fd = reserve(cache, key, size + sizeof sum);
    if (fd < 0)
        return;
    if (file_write_all(fd, data, size) == 0)
        file_write_all(fd, &sum, sizeof sum);
    close(fd);
}
