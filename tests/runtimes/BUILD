load("//tests/harness:rules.bzl", "process_test", "subject_program")

exports_files([
    "programs/web_app.py",
    "programs/web_app.ru",
])

subject_program(
    name = "tenants",
    deps = ["//malloc_hooks:api"],
)

process_test(
    name = "python_test",
    srcs = [
        "python_test.cc",
        "runtime_test.h",
    ],
    data = glob(["programs/*"]),
    deps = [
        "//tests/harness:why",
        "//third_party:httplib",
    ],
)

process_test(
    name = "ruby_test",
    srcs = [
        "ruby_test.cc",
        "runtime_test.h",
    ],
    data = glob(["programs/*"]),
    deps = [
        "//tests/harness:why",
        "//third_party:httplib",
    ],
)

process_test(
    name = "leads_test",
    srcs = [
        "leads_test.cc",
        "runtime_test.h",
    ],
    data = glob(["programs/*"]),
    deps = [
        "//tests/harness:why",
        "//third_party:httplib",
    ],
)

process_test(
    name = "names_test",
    srcs = [
        "labels_test.cc",
        "names_test.cc",
        "runtime_test.h",
    ],
    data = glob(["programs/*"]) + [
        ":tenants",
        "//examples:reporting_allocator.rs",
        "//malloc_hooks:heapsift.h",
    ],
    deps = ["//tests/harness:why"],
)
