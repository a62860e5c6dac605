#include "serve/viewer.h"

#include <grp.h>
#include <pwd.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/spawn.h"
#include "base/text.h"

#define KEPT_FOR (300 * NS_PER_SECOND)
#define RETRY_AFTER (30 * NS_PER_SECOND)

enum {
    LONGEST_NAME = 255,
    SACCTMGR_TIMEOUT = 10,
    USER_ROOM = 16 << 10,
    LARGEST_GROUP = 64 << 20
};

const char *role_name(enum role role)
{
    return role == ROLE_STAFF ? "staff" : role == ROLE_COORDINATOR ? "coordinator" : "user";
}

/* ---- Slurm's coordinators ---- */

static int run_sacctmgr(const char *const *words, struct spawn_result *answer,
                        struct js_error *error)
{
    struct spawn_options options = {
        .is_supervised = true, .timeout = SACCTMGR_TIMEOUT, .largest_output = 64 << 20};
    int result = spawn_run(words, options, answer, error);
    return result < 0 || !answer->status
               ? result
               : error_set(error, EIO, "sacctmgr failed: %.*s",
                           (int)strcspn(answer->messages, "\n"), answer->messages);
}

/*     ann|bio,bio-students
 * They hold on the clusters of this Slurm's database, and an archive may have others. */
static bool add_slurm_rows(char *rows, const struct names *clusters, struct coordinators *found)
{
    bool good = true;
    for (char *accounts; good && rows && (accounts = strtok_r(NULL, "\n", &rows));) {
        const char *user = strsep(&accounts, "|");
        for (const char *account; accounts && (account = strtok_r(NULL, ",", &accounts));)
            for (size_t i = 0; good && i < clusters->list.count; i++)
                good = coordinators_add(
                    found, (struct coordinator){user, clusters->list.items[i], account});
    }
    return good;
}

static int ask_slurm(struct coordinators *found, struct js_error *error)
{
    static const char *const list_clusters[] = {"sacctmgr",       "-nP", "show", "cluster",
                                                "format=Cluster", NULL};
    static const char *const list_users[] = {
        "sacctmgr", "-nP", "show", "user", "withcoord", "format=User,Coordinators", NULL};
    struct spawn_result answer = {0};
    struct names clusters = {0};
    int result = run_sacctmgr(list_clusters, &answer, error);
    for (char *rest = answer.output.data, *name;
         !result && rest && (name = strtok_r(NULL, "\n", &rest));)
        result = names_add(&clusters, name) < 0 ? error_no_memory(error) : 0;
    if (!result)
        result = run_sacctmgr(list_users, &answer, error);
    if (!result && !add_slurm_rows(answer.output.data, &clusters, found))
        result = error_no_memory(error);
    names_free(&clusters);
    free(answer.output.data);
    return result;
}

/* One thread asks, and the others go on with the answer before. */
int slurm_roles_refresh(struct slurm_roles *roles, struct js_error *error)
{
    pthread_mutex_lock(&roles->lock);
    bool asks = !roles->is_asking && clock_steady() >= roles->expires;
    roles->is_asking |= asks;
    pthread_mutex_unlock(&roles->lock);
    if (!asks)
        return 0;
    struct coordinators found = {0};
    int result = ask_slurm(&found, error);
    if (result < 0)
        coordinators_free(&found);
    pthread_mutex_lock(&roles->lock);
    coordinators_free(&roles->coordinators);
    roles->coordinators = found;
    roles->expires = clock_steady() + (result < 0 ? RETRY_AFTER : KEPT_FOR);
    roles->is_asking = false;
    pthread_mutex_unlock(&roles->lock);
    return result == -ENOEXEC ? 0 : result; /* the site has no Slurm */
}

/* ---- A viewer ---- */

/* `entry` is NULL for a user of the web who has no login here. */
static bool is_in_group(const char *user, const struct passwd *entry, const char *name)
{
    struct group group, *found = NULL;
    char *room = NULL;
    int code = ERANGE;
    for (size_t size = USER_ROOM; code == ERANGE && size <= LARGEST_GROUP; size *= 4) {
        free(room);
        code = (room = malloc(size)) ? getgrnam_r(name, &group, room, size, &found) : ENOMEM;
    }
    bool is_member = found && entry && entry->pw_gid == group.gr_gid;
    for (size_t i = 0; found && !is_member && group.gr_mem[i]; i++)
        is_member = text_equal(group.gr_mem[i], user);
    free(room);
    if (is_member || !found || !entry)
        return is_member;

    /* A directory may be set to list no members. */
    gid_t groups[1024];
    int count = COUNT_OF(groups);
    getgrouplist(user, entry->pw_gid, groups, &count);
    for (int i = 0; i < count && i < (int)COUNT_OF(groups); i++)
        is_member |= groups[i] == group.gr_gid;
    return is_member;
}

static bool is_staff(const struct serve_config *config, const char *user,
                     const struct passwd *entry)
{
    bool is = names_find(&config->staff_users, user) >= 0;
    for (size_t i = 0; !is && i < config->staff_groups.list.count; i++)
        is = is_in_group(user, entry, config->staff_groups.list.items[i]);
    return is;
}

typedef ARRAY(const char *) account_list;

static bool add_accounts(const struct coordinators *all, const char *user, struct arena *memory,
                         account_list *accounts)
{
    for (size_t i = 0; i < all->list.count; i++) {
        struct coordinator one = all->list.items[i];
        if (text_equal(one.user, user) &&
            !((one.cluster = arena_strdup(memory, one.cluster)) &&
              (one.account = arena_strdup(memory, one.account)) &&
              ARRAY_PUSH(*accounts, one.cluster) && ARRAY_PUSH(*accounts, one.account)))
            return false;
    }
    return true;
}

const char *const *viewer_accounts(const struct serve_config *config, struct slurm_roles *roles,
                                   const char *user, struct arena *memory)
{
    account_list accounts = {0};
    pthread_mutex_lock(&roles->lock);
    bool good = add_accounts(&roles->coordinators, user, memory, &accounts);
    pthread_mutex_unlock(&roles->lock);
    good = good && add_accounts(&config->coordinators, user, memory, &accounts) &&
           ARRAY_PUSH(accounts, NULL);
    const char *const *kept =
        good ? arena_copy(memory, accounts.items, accounts.count, sizeof *kept) : NULL;
    free(accounts.items);
    return kept;
}

/* Two headers may have been joined with a comma, and a server writes "(null)" or "-" for nobody. */
static bool is_name(const char *name)
{
    return name && *name && *name != '-' && strlen(name) <= LONGEST_NAME &&
           !name[text_plain_length(name)] && !strpbrk(name, " ,()");
}

int viewer_find(const struct serve_config *config, struct slurm_roles *roles,
                const struct caller *caller, struct arena *memory, struct viewer *viewer,
                struct js_error *error)
{
    struct passwd user, *entry = NULL;
    char room[USER_ROOM];
    if (caller->is_proxy && !is_name(caller->name))
        return error_set(error, ENOKEY, "the proxy must name one user in the header %s",
                         config->user_header);
    if (caller->is_proxy)
        getpwnam_r(caller->name, &user, room, sizeof room, &entry);
    else if (getpwuid_r(caller->uid, &user, room, sizeof room, &entry) || !entry)
        return error_set(error, ENOKEY, "user id %u has no name on this host",
                         (unsigned)caller->uid);
    viewer->user = arena_strdup(memory, caller->is_proxy ? caller->name : entry->pw_name);
    if (!viewer->user || !(viewer->accounts = viewer_accounts(config, roles, viewer->user, memory)))
        return error_no_memory(error);
    viewer->role = (!caller->is_proxy && !caller->uid) || is_staff(config, viewer->user, entry)
                       ? ROLE_STAFF
                   : *viewer->accounts ? ROLE_COORDINATOR
                                       : ROLE_USER;
    return 0;
}
