#include "daemon/archive.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/clock.h"
#include "lib/base/file.h"
#include "lib/base/macros.h"

/* Only files with such a name are ever removed. */
#define NAME_PATTERN "[0-9][0-9][0-9][0-9][0-9][0-9][0-9][0-9]T??????.???Z-*.%s.mcap"

static const char *absolute_variable(const char *name)
{
    const char *value = getenv(name);
    return value && value[0] == '/' ? value : NULL;
}

char *archive_folder(const char *given)
{
    const char *service = absolute_variable("STATE_DIRECTORY");
    const char *state = absolute_variable("XDG_STATE_HOME");
    const char *home = absolute_variable("HOME");
    if (given) {
        CLEANUP(free_at_exit) char *here = getcwd(NULL, 0);
        return file_resolve(here ? here : ".", given);
    }
    if (service)
        return strndup(service, strcspn(service, ":"));
    if (state)
        return file_resolve(state, "ctrld");
    return home ? file_resolve(home, ".local/state/ctrld") : NULL;
}

void archive_name(struct shelf *shelf, uint64_t time, const char *loop)
{
    char date[32];
    struct tm parts;
    time_t seconds = (time_t)(time / SECOND);
    strftime(date, sizeof date, "%Y%m%dT%H%M%S", gmtime_r(&seconds, &parts));
    snprintf(shelf->name, sizeof shelf->name, "%s.%03dZ-%s.%s.mcap", date,
             (int)(time % SECOND / MILLISECOND), loop, shelf->kind);
    for (char *slash; (slash = strchr(shelf->name, '/'));)
        *slash = '_';
}

int archive_create(const struct shelf *shelf, int *fd, struct error *error)
{
    CLEANUP(free_at_exit) char *path = file_resolve(shelf->folder, shelf->name);
    if (!path)
        return FAIL_MEMORY(error);
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0777); /* open() tells of a failure that matters */
        *slash = '/';
    }
    *fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (*fd < 0)
        return FAIL_WITH(error, -EIO, "name another folder with --flight-dir",
                         "cannot write in %s: %m", shelf->folder);
    return 0;
}

static int64_t size_of(int folder, const char *name)
{
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 ? status.st_size : 0;
}

void archive_tidy(const struct shelf *shelf, bool worth_keeping)
{
    CLEANUP(close_at_exit) int folder = open(shelf->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!worth_keeping) {
        unlinkat(folder, shelf->name, 0);
        return;
    }
    char pattern[sizeof NAME_PATTERN + 16];
    snprintf(pattern, sizeof pattern, NAME_PATTERN, shelf->kind);
    struct dirent **entries = NULL;
    int64_t total = size_of(folder, shelf->name);
    for (int i = scandirat(folder, ".", &entries, NULL, alphasort) - 1; i >= 0; i--) {
        const char *name = entries[i]->d_name;
        if (fnmatch(pattern, name, 0) == 0 && strcmp(name, shelf->name) != 0 &&
            (total += size_of(folder, name)) > shelf->most_bytes)
            unlinkat(folder, name, 0);
        free(entries[i]);
    }
    free(entries);
}
