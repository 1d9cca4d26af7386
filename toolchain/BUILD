# Holds in a native build and in a cross-build. Any other CPU is x86-64.
config_setting(
    name = "aarch64",
    values = {"cpu": "aarch64"},
    visibility = ["//visibility:public"],
)
