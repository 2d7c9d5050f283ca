#include "lib/plugin/loader.h"

#include <ctype.h>
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>

#include "lib/base/suggest.h"
#include "lib/config/fields.h"

/* ctrld's own plugins lie at a fixed place relative to its programs, built or installed. */
static int find_directory(char directory[PATH_MAX], struct error *error)
{
    static const char *const places[] = {CTRLD_PLUGINS_FROM_BINDIR, "../plugins", "../../plugins"};
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        return FAIL(error, -EIO, "cannot find this program's own file: %m");
    const char *home = dirname(program);
    for (int i = 0; i < LENGTH(places); i++) {
        CLEANUP(free_at_exit) char *candidate = file_resolve(home, places[i]);
        if (candidate && realpath(candidate, directory))
            return 0;
    }
    return FAIL_WITH(error, -ENOENT, "install ctrld whole", "the plugins are missing from %s/%s",
                     home, places[0]);
}

static int refuse_name(const char *directory, const char *name, struct error *error)
{
    struct suggestion suggestion = {.typed = name};
    struct dirent **entries = NULL;
    int count = scandir(directory, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        const char *dot = strchr(entries[i]->d_name, '.');
        if (dot && strcmp(dot, ".so") == 0)
            suggestion_offer(&suggestion, entries[i]->d_name, (int)(dot - entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    error_cause(error, "no plugin '%.64s' comes with ctrld (name your own by its path)", name);
    suggestion_remedy(&suggestion, error);
    return -EINVAL;
}

static int find_path(const struct node *name, char **path, struct error *error)
{
    TRY(field_expect(name, NODE_TEXT, error));
    if (strchr(name->text, '/') || strstr(name->text, ".so"))
        return field_path(name, path, error);

    char directory[PATH_MAX];
    char file[NAME_MAX];
    TRY(find_directory(directory, error));
    snprintf(file, sizeof file, "%.64s.so", name->text);
    for (char *c = file; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    *path = file_resolve(directory, file);
    if (!*path)
        return FAIL_MEMORY(error);
    return access(*path, F_OK) == 0 ? 0 : refuse_name(directory, name->text, error);
}

static bool lies_within(size_t size, uint64_t offset, uint64_t length)
{
    return offset <= size && length <= size - offset && offset % sizeof(void *) == 0;
}

/* Checks that the file is whole, since the dynamic linker crashes on one that is still being
 * written. Also makes GNU unique symbols (C++ inline statics) weak: unique ones would be shared
 * with an earlier build of the plugin, and would keep every build loaded for good. */
static bool prepare_image(char *image, size_t size)
{
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)image;
    if (size < sizeof *header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
        !lies_within(size, header->e_shoff, header->e_shnum * sizeof(ElfW(Shdr))))
        return false;
    const ElfW(Shdr) *sections = (const ElfW(Shdr) *)(image + header->e_shoff);
    for (int i = 0; i < header->e_shnum; i++) {
        if (sections[i].sh_type != SHT_DYNSYM)
            continue;
        if (!lies_within(size, sections[i].sh_offset, sections[i].sh_size))
            return false;
        ElfW(Sym) *symbols = (ElfW(Sym) *)(image + sections[i].sh_offset);
        for (size_t j = 0; j < sections[i].sh_size / sizeof *symbols; j++)
            if (ELF64_ST_BIND(symbols[j].st_info) == STB_GNU_UNIQUE)
                symbols[j].st_info = ELF64_ST_INFO(STB_WEAK, ELF64_ST_TYPE(symbols[j].st_info));
    }
    return true;
}

static int copy_file(const struct node *name, struct plugin_file *file, struct error *error)
{
    CLEANUP(free_at_exit) char *path = NULL;
    CLEANUP(free_at_exit) char *image = NULL;
    size_t size;
    TRY(find_path(name, &path, error));
    TRY(file_read(path, PLUGIN_MAX_BYTES, &image, &size, error));
    if (!realpath(path, file->path))
        return FAIL(error, -EINVAL, "cannot open %s: %m", path);
    file_hash(image, size, file->hash);
    if (!prepare_image(image, size))
        return FAIL_WITH(error, -EINVAL, "build it with cc -shared -fPIC",
                         "%s is not a whole shared object", path);

    CLEANUP(close_at_exit) int fd = memfd_create("ctrld-plugin", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur)
        return FAIL_WITH(error, -EFBIG, "raise the limit (ulimit -f, or LimitFSIZE= in a unit)",
                         "cannot copy %s: its %zu bytes are over the limit on file size", path,
                         size);
    errno = ENOSPC; /* what a short write means */
    if (fd < 0 || write(fd, image, size) != (ssize_t)size ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
        return FAIL(error, -EIO, "cannot copy %s: %m", path);
    file->fd = take_fd(&fd);
    return 0;
}

int plugin_file_open(const struct node *block, struct plugin_file *file, struct error *error)
{
    const struct node *name;
    file->fd = -1;
    if (field_expect(block, NODE_MAP, error) < 0) {
        error_remedy(error, "write {plugin: %.64s}", block->text ? block->text : "NAME");
        return -EINVAL;
    }
    TRY(field_require(block, "plugin", "NAME", &name, error));
    int result = copy_file(name, file, error);
    if (result < 0)
        node_blame(name, error);
    return result;
}

void plugin_file_close(struct plugin_file *file)
{
    close_at_exit(&file->fd);
    file->fd = -1;
}

/* dlopen() answers a name that it knows with the library that it has, whatever the name means by
 * now. So go through other descriptors for the copy until one has a name that is new. */
static void *open_library(int fd)
{
    for (int lowest = 0;;) {
        CLEANUP(close_at_exit) int alias = fcntl(fd, F_DUPFD_CLOEXEC, lowest);
        char name[32];
        snprintf(name, sizeof name, "/proc/self/fd/%d", alias);
        void *known = dlopen(name, RTLD_NOW | RTLD_NOLOAD);
        if (!known)
            return dlopen(name, RTLD_NOW | RTLD_LOCAL);
        dlclose(known);
        lowest = alias + 1;
    }
}

static int check_entry(const struct ctrld_plugin *entry, const char *path, struct error *error)
{
    if (!entry)
        return FAIL_WITH(error, -EINVAL, "define it with CTRLD_EXPORT, as <ctrld/plugin.h> shows",
                         "%s does not export ctrld_plugin", path);
    if (entry->abi != CTRLD_ABI)
        return FAIL_WITH(error, -EINVAL, "rebuild it against this version's <ctrld/plugin.h>",
                         "%s has plugin ABI %u, and ctrld has %d", path, entry->abi, CTRLD_ABI);
    const struct ctrld_controller *controller = entry->controller;
    const struct ctrld_plant *plant = entry->plant;
    bool whole = controller ? !plant && controller->create && controller->step
                            : plant && plant->create && plant->read && plant->write;
    if (!entry->name || !whole)
        return FAIL_WITH(error, -EINVAL,
                         "give a name, and either a controller with create and step or a plant "
                         "with create, read and write",
                         "ctrld_plugin in %s is incomplete", path);
    return 0;
}

/* dlopen() also knows a library by its inode, so loading one copy twice would share its globals. */
static int duplicate_copy(int fd)
{
    int copy = memfd_create("ctrld-plugin", MFD_CLOEXEC);
    off_t offset = 0;
    if (copy >= 0 && sendfile(copy, fd, &offset, PLUGIN_MAX_BYTES) < 0) {
        close(copy);
        return -1;
    }
    return copy;
}

int plugin_load(const struct plugin_file *file, struct plugin *result, struct error *error)
{
    CLEANUP(close_at_exit) int fd = duplicate_copy(file->fd);
    if (fd < 0)
        return FAIL(error, -EIO, "cannot copy %s: %m", file->path);
    CLEANUP(plugin_unload) struct plugin plugin = {.library = open_library(fd)};
    if (!plugin.library)
        return FAIL(error, -EINVAL, "cannot load %s: %s", file->path, dlerror());
    plugin.entry = dlsym(plugin.library, "ctrld_plugin");
    TRY(check_entry(plugin.entry, file->path, error));
    *result = (struct plugin){.library = TAKE(plugin.library), .entry = plugin.entry};
    memcpy(result->hash, file->hash, sizeof result->hash);
    return 0;
}

void plugin_unload(struct plugin *plugin)
{
    if (plugin->library)
        dlclose(plugin->library);
    *plugin = (struct plugin){0};
}
