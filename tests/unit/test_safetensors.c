/* The safetensors reader and writer, on sound, malformed and mutated files. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glob.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/base/macros.h"
#include "lib/base/random.h"
#include "lib/formats/safetensors.h"

#define ENTRY(name, type, shape, offsets)                                                          \
    "\"" name "\":{\"dtype\":\"" type "\",\"shape\":" shape ",\"data_offsets\":" offsets "}"

static struct safetensors file;
static struct error error;

static int open_bytes(const void *bytes, size_t size)
{
    CLEANUP(close_at_exit) int fd = memfd_create("tensors", 0);
    char path[32];
    assert_int_equal(write(fd, bytes, size), size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    safetensors_close(&file);
    return safetensors_open(&file, path, &error);
}

/* With eight bytes of zeros for data. */
static int open_header(const char *header)
{
    char bytes[1024] = {0};
    uint64_t length = snprintf(bytes + 8, sizeof bytes - 16, "%s", header);
    memcpy(bytes, &length, 8);
    return open_bytes(bytes, length + 16);
}

static char *write_sample(size_t *size)
{
    const struct tensor tensors[] = {
        {"a", TENSOR_F32, 1, {3}, (float[]){1.5F, -2, 3}},
        {"b", TENSOR_F64, 2, {2, 2}, (double[]){0.1, 0.2, 0.3, 0.4}},
        {"empty", TENSOR_F64, 2, {0, 5}, ""},
        {"scalar", TENSOR_I64, 0, {0}, (int64_t[]){-7}},
        {"bytes", TENSOR_U8, 1, {3}, "abc"},
    };
    char *bytes;
    FILE *stream = open_memstream(&bytes, size);
    json_auto_t *metadata = json_pack("{s:s}", "note", "a \"b\"");
    assert_int_equal(safetensors_write(stream, metadata, tensors, LENGTH(tensors), &error), 0);
    fclose(stream);
    return bytes;
}

static void test_round_trip(void **state)
{
    (void)state;
    size_t size;
    CLEANUP(free_at_exit) char *bytes = write_sample(&size);
    const struct tensor *tensor;
    assert_int_equal(open_bytes(bytes, size), 0);
    assert_int_equal(file.count, 5);
    assert_string_equal(safetensors_text(&file, "note"), "a \"b\"");
    assert_null(safetensors_text(&file, "absent"));
    assert_int_equal(safetensors_require(&file, "a", 1, (int64_t[]){3}, &tensor, &error), 0);
    assert_true(tensor_at(tensor, 0) == 1.5 && tensor_at(tensor, 2) == 3);
    assert_int_equal(safetensors_require(&file, "b", 2, (int64_t[]){ANY_SIZE, 2}, &tensor, &error),
                     0);
    assert_true(tensor_at(tensor, 3) == 0.4 && (uintptr_t)tensor->data % 8 == 0);
    assert_int_equal(safetensors_require(&file, "scalar", 0, NULL, &tensor, &error), 0);
    assert_true(tensor_at(tensor, 0) == -7);
    assert_int_equal(safetensors_require(&file, "a", 1, (int64_t[]){4}, &tensor, &error), -EINVAL);
    assert_int_equal(safetensors_require(&file, "bytes", 1, (int64_t[]){3}, &tensor, &error),
                     -EINVAL);
    assert_int_equal(safetensors_require(&file, "c", 0, NULL, &tensor, &error), -EINVAL);
}

static void test_malformed_headers(void **state)
{
    (void)state;
    static const char *const headers[] = {
        "[]",
        "{}",
        " {" ENTRY("a", "F64", "[1]", "[0,8]") "}",
        "{" ENTRY("a", "F64", "[1]", "[0,8]") "}x",
        "{" ENTRY("a", "F63", "[1]", "[0,8]") "}",
        "{" ENTRY("a", "F64", "[2]", "[0,8]") "}",
        "{" ENTRY("a", "F64", "[2]", "[0,16]") "}",
        "{" ENTRY("a", "F64", "[2]", "[-8,8]") "}",
        "{" ENTRY("a", "F64", "[1]", "[0,8,8]") "}",
        "{" ENTRY("a", "F64", "[1.0]", "[0,8]") "}",
        "{" ENTRY("a", "F64", "[-1,-1]", "[0,8]") "}",
        "{" ENTRY("a", "F64", "[2305843009213693953]", "[0,8]") "}",
        "{" ENTRY("a", "F64", "[1,1,1,1,1,1,1,1,1]", "[0,8]") "}",
        "{" ENTRY("a", "F32", "[1]", "[4,8]") "}",
        "{" ENTRY("a", "F32", "[1]", "[0,4]") "}",
        "{" ENTRY("a", "F32", "[1]", "[0,4]") "," ENTRY("a", "F32", "[1]", "[4,8]") "}",
        "{" ENTRY("a", "F64", "[1]", "[0,8]") "," ENTRY("b", "F32", "[1]", "[4,8]") "}",
        "{" ENTRY("a", "F64", "[1]", "[0,8]") ",\"__metadata__\":{\"n\":1}}",
    };
    assert_int_equal(open_header("{" ENTRY("a", "F64", "[1]", "[0,8]") "}  "), 0);
    for (int i = 0; i < LENGTH(headers); i++)
        if (open_header(headers[i]) != -EINVAL)
            fail_msg("accepted %s", headers[i]);
}

static void test_cut_and_mutated_files_stay_in_bounds(void **state)
{
    (void)state;
    size_t size;
    CLEANUP(free_at_exit) char *bytes = write_sample(&size);
    for (size_t cut = 0; cut < size; cut++)
        assert_int_equal(open_bytes(bytes, cut), -EINVAL);
    struct random random = {1};
    int accepted = 0;
    for (int round = 0; round < 5000; round++) {
        char *place = bytes + random_below(&random, (int)size);
        char old = *place;
        *place = (char)(round % 2 ? '0' + random_below(&random, 10) : random_below(&random, 256));
        if (open_bytes(bytes, size) == 0) {
            accepted++;
            for (const struct tensor *each = file.tensors; each < file.tensors + file.count; each++)
                assert_in_range((const char *)each->data - file.bytes, 8,
                                size - tensor_bytes(each));
        }
        *place = old;
    }
    assert_in_range(accepted, 100, 4000);
}

static void test_files_from_other_writers(void **state)
{
    (void)state;
    if (!getenv("CTRLD_DATA")) {
        print_message("CTRLD_DATA does not name a folder of outside data\n");
        skip();
    }
    char pattern[4096];
    glob_t found;
    snprintf(pattern, sizeof pattern, "%s/*/*.safetensors", getenv("CTRLD_DATA"));
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        safetensors_close(&file);
        assert_int_equal(safetensors_open(&file, found.gl_pathv[i], &error), 0);
        assert_true(file.count > 0);
        for (const struct tensor *each = file.tensors; each < file.tensors + file.count; each++)
            assert_int_equal(safetensors_require(&file, each->name, each->rank, each->shape,
                                                 &(const struct tensor *){NULL}, &error),
                             0);
    }
    globfree(&found);
}

static int close_file(void **state)
{
    (void)state;
    safetensors_close(&file);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_round_trip),
        cmocka_unit_test(test_malformed_headers),
        cmocka_unit_test(test_cut_and_mutated_files_stay_in_bounds),
        cmocka_unit_test(test_files_from_other_writers),
    };
    return cmocka_run_group_tests(tests, NULL, close_file);
}
