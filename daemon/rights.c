#include "daemon/rights.h"

#include <grp.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/macros.h"

int rights_add_directory(struct rights *rights, const char *path, struct error *error)
{
    CLEANUP(free_at_exit) char *real = realpath(path, NULL);
    struct stat status;
    if (!real || stat(real, &status) < 0)
        return FAIL(error, -EINVAL, "--plugin-dir %s: %m", path);
    if (!S_ISDIR(status.st_mode) || strchr(real, '\n'))
        return FAIL(error, -EINVAL, "--plugin-dir %s is not a directory with a plain name", path);
    char *longer;
    if (asprintf(&longer, "%s\n%s%s", rights->directories ? rights->directories : "", real,
                 real[1] ? "/" : "") < 0)
        return FAIL_MEMORY(error);
    free(rights->directories);
    rights->directories = longer;
    return 0;
}

int rights_find_groups(struct rights *rights, struct error *error)
{
    static const char *const usual[] = {[RIGHT_WATCH] = "ctrld-watch",
                                        [RIGHT_COMMAND] = "ctrld-command",
                                        [RIGHT_LOAD] = "ctrld-load"};
    for (int right = RIGHT_WATCH; right < RIGHT_ALL; right++) {
        const char *named = rights->groups[right].name;
        const struct group *group = getgrnam(named ? named : usual[right]);
        if (named && !group)
            return FAIL(error, -EINVAL, "there is no group '%s'", named);
        rights->groups[right].name = named ? named : usual[right];
        rights->groups[right].exists = group;
        rights->groups[right].id = group ? group->gr_gid : 0;
    }
    return 0;
}

bool rights_are_shared(const struct rights *rights)
{
    for (int right = RIGHT_WATCH; right < RIGHT_ALL; right++)
        if (rights->groups[right].exists)
            return true;
    return false;
}

static bool is_member(int socket, const struct ucred *peer, gid_t group)
{
    if (peer->gid == group)
        return true;
    socklen_t size = 0; /* the first call only finds it */
    getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    CLEANUP(free_at_exit) gid_t *groups = size ? malloc(size) : NULL;
    if (!groups || getsockopt(socket, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
        return false;
    for (size_t i = 0; i < size / sizeof *groups; i++)
        if (groups[i] == group)
            return true;
    return false;
}

enum right rights_of_peer(const struct rights *rights, int socket, const struct ucred *peer)
{
    if (peer->uid == 0 || peer->uid == geteuid())
        return RIGHT_ALL;
    for (int right = RIGHT_LOAD; right > RIGHT_NONE; right--)
        if (rights->groups[right].exists && is_member(socket, peer, rights->groups[right].id))
            return right;
    return RIGHT_NONE;
}

int rights_check(const struct rights *rights, enum right held, enum right needed,
                 const char *request, struct error *error)
{
    if (held >= needed)
        return 0;
    const char *group = rights->groups[needed].name;
    error_cause(error, "'%s' is for members of the group '%s'", request, group);
    if (rights->groups[needed].exists)
        error_remedy(error, "have root run 'usermod -aG %s USER', then log in again", group);
    else
        error_remedy(error, "have root create that group, add you to it and restart the daemon");
    return -EACCES;
}

int rights_fence(const struct rights *rights, enum right held, char **fence, struct error *error)
{
    int length = 0;
    *fence = NULL;
    if (held == RIGHT_LOAD)
        length = asprintf(fence, "put it under a --plugin-dir of the daemon:%s",
                          rights->directories ? rights->directories : " it has none yet");
    else if (held < RIGHT_LOAD)
        length = asprintf(fence, "naming a file is for members of the group '%s'",
                          rights->groups[RIGHT_LOAD].name);
    return length < 0 ? FAIL_MEMORY(error) : 0;
}
