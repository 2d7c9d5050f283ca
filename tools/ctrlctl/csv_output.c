#include "tools/ctrlctl/csv_output.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

int csv_output_open(struct output *output, const char *path, const char *source,
                    struct error *error)
{
    struct stat from;
    struct stat to;
    if (stat(source, &from) == 0 && stat(path, &to) == 0 && S_ISREG(to.st_mode) &&
        from.st_dev == to.st_dev && from.st_ino == to.st_ino)
        return FAIL_WITH(error, -EINVAL, "choose another name", "%s is the file that is read",
                         path);
    const char *suffix = strrchr(basename(path), '.');
    if (suffix && strcasecmp(suffix, ".csv") != 0)
        return FAIL_WITH(error, -EINVAL, "end its name in .csv", "%s would hold CSV", path);
    signal(SIGXFSZ, SIG_IGN);
    return output_open(output, path, error);
}
