package(
    default_testonly = True,
    default_visibility = ["//visibility:public"],
)

# What any fuzz target may use.
cc_library(
    name = "support",
    srcs = ["guarded_pages.cc"],
    hdrs = [
        "bytes.h",
        "fuzz_target.h",
        "guarded_pages.h",
    ],
    deps = [
        "//base",
        "//unwind:core",
    ],
)

cc_library(
    name = "libfuzzer_driver",
    srcs = ["libfuzzer_driver.cc"],
    tags = ["manual"],
    deps = [":support"],
    alwayslink = True,
)

cc_library(
    name = "property_driver",
    srcs = ["property_driver.cc"],
    copts = ["-O0"],
    deps = [
        ":support",
        "//third_party:gtest",
    ],
    alwayslink = True,
)
