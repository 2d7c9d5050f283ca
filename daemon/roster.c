#include "daemon/roster.h"

#include <dirent.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "lib/base/file.h"
#include "lib/config/yaml.h"

static int add(struct roster *roster, const char *path, struct error *error)
{
    if (roster->count == MAX_LOOPS)
        return FAIL(error, -EINVAL, "a daemon runs at most %d rigs", MAX_LOOPS);
    roster->paths[roster->count] = strdup(path);
    return roster->paths[roster->count++] ? 0 : FAIL_MEMORY(error);
}

/* Whatever is in doubt counts as a rig, so that its error is shown. */
static bool is_model(const char *path)
{
    struct error error;
    CLEANUP(node_free_at_exit) struct node *root = NULL;
    return yaml_read_file(path, &root, &error) == 0 && node_get(root, "dynamics") &&
           !node_get(root, "model") && !node_get(root, "rate");
}

static int add_entry(struct roster *roster, const char *directory, const char *name,
                     struct error *error)
{
    CLEANUP(free_at_exit) char *path = file_resolve(directory, name);
    if (!path)
        return FAIL_MEMORY(error);
    return is_model(path) ? 0 : add(roster, path, error);
}

static int is_yaml(const struct dirent *entry)
{
    return fnmatch("*.yaml", entry->d_name, FNM_PERIOD) == 0;
}

static int add_directory(struct roster *roster, const char *directory, struct error *error)
{
    CLEANUP(free_at_exit) struct dirent **entries = NULL;
    int count = scandir(directory, &entries, is_yaml, alphasort);
    if (count < 0)
        return FAIL(error, -EINVAL, "cannot read %s: %m", directory);
    int before = roster->count;
    int result = 0;
    for (int i = 0; i < count; i++) {
        if (result == 0)
            result = add_entry(roster, directory, entries[i]->d_name, error);
        free(entries[i]);
    }
    if (result == 0 && roster->count == before)
        return FAIL_WITH(error, -EINVAL, "put one there, as NAME.yaml", "there is no rig in %s",
                         directory);
    return result;
}

int roster_read(const struct options *options, struct roster *roster, struct error *error)
{
    for (int i = 0; i < options->rig_count; i++) {
        const char *path = options->rigs[i];
        struct stat status;
        bool directory = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
        TRY(directory ? add_directory(roster, path, error) : add(roster, path, error));
    }
    return 0;
}

void roster_close(struct roster *roster)
{
    while (roster->count > 0)
        free(roster->paths[--roster->count]);
}
