cc_test(
    name = "check_order_test",
    size = "small",
    srcs = ["check_order_test.cc"],
    copts = ["-O0"],
    data = ["//:scripts/check-order"],
    deps = ["//tests/harness"],
)
