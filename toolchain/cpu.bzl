"""For `target_compatible_with`, which leaves a target out of wildcard builds."""

ONLY_X86_64 = select({
    "//toolchain:aarch64": ["@platforms//:incompatible"],
    "//conditions:default": [],
})
