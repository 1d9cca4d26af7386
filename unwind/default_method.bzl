"""The flag that sets the default unwinding method."""

_METHODS = ["cfi", "fp", "libunwind", "libgcc", "none"]

def _default_method_flag_impl(ctx):
    method = ctx.build_setting_value
    if method not in _METHODS:
        fail("--%s must be one of: %s" % (ctx.label, ", ".join(_METHODS)))
    return [platform_common.TemplateVariableInfo({"DEFAULT_METHOD": method.capitalize()})]

default_method_flag = rule(
    implementation = _default_method_flag_impl,
    build_setting = config.string(flag = True),
)
