"""C++ rules that compile each target's source files as one translation unit.

GCC spends about ten seconds per translation unit on the templates of Protobuf, gRPC and
GoogleTest, so a unity build is several times faster. File-local names must therefore be unique
within a target.
"""

load("@deps//:precompiled_headers.bzl", "PRECOMPILED_HEADER_FLAGS")

UnitySourceInfo = provider(doc = "The inputs of a unity source file.", fields = ["sources"])

_CONCATENATE = """
output="$1"
shift
for source; do printf '#line 1 "%s"\\n' "$source" && cat "$source"; done >"$output"
"""

def _unity_source_impl(ctx):
    output = ctx.actions.declare_file(ctx.label.name + ".cc")
    ctx.actions.run_shell(
        inputs = ctx.files.srcs,
        outputs = [output],
        command = _CONCATENATE,
        arguments = [output.path] + [source.path for source in ctx.files.srcs],
        mnemonic = "UnitySource",
    )
    return [DefaultInfo(files = depset([output])), UnitySourceInfo(sources = ctx.files.srcs)]

_unity_source = rule(
    implementation = _unity_source_impl,
    attrs = {"srcs": attr.label_list(allow_files = [".cc"])},
)

def get_compile_flags(is_test = False):
    """Returns the optimization and precompiled header flags for a target of the calling package.

    Args:
      is_test: whether the target is a test. GCC compiles the code of tests without optimization.

    Returns:
      A `select` over the compiler.
    """
    if is_test:
        gcc_flags = PRECOMPILED_HEADER_FLAGS["gcc_test"]
    elif native.package_name().startswith("matcher/"):
        gcc_flags = ["-O3"]  # At -O2, GCC vectorizes only loops with a known trip count.
    else:
        gcc_flags = PRECOMPILED_HEADER_FLAGS["gcc"]
    return select({
        "@deps//:instrumented_clang": [],
        "@deps//:use_clang": PRECOMPILED_HEADER_FLAGS["clang"],
        "//conditions:default": gcc_flags,
    })

def _declare_target(native_rule, name, is_test, srcs = [], separate_srcs = [], copts = [], **kwargs):
    merged_srcs = [
        source
        for source in srcs
        if source.endswith(".cc") and source not in separate_srcs + kwargs.get("textual_hdrs", [])
    ]
    if len(merged_srcs) > 1:
        _unity_source(name = name + "_unity", srcs = merged_srcs, visibility = ["//visibility:private"])
        srcs = [source for source in srcs if source not in merged_srcs] + [name + "_unity"]
    native_rule(
        name = name,
        srcs = srcs + [source for source in separate_srcs if source not in srcs],
        copts = get_compile_flags(is_test) + copts,
        **kwargs
    )

def cc_library(name, **kwargs):
    """Declares a library.

    Args:
      name: the target's name.
      **kwargs: attributes of the native rule, and `separate_srcs`: source files to compile on
        their own, such as Highway kernels, which include themselves once per SIMD target.
    """
    _declare_target(native.cc_library, name, is_test = False, **kwargs)

def cc_binary(name, **kwargs):
    """Declares a program. Takes the same arguments as `cc_library`."""
    _declare_target(native.cc_binary, name, is_test = False, **kwargs)

def cc_test(name, **kwargs):
    """Declares a test. Takes the same arguments as `cc_library`."""
    _declare_target(native.cc_test, name, is_test = True, **kwargs)
