"""Repository rules that keep the build free of downloads."""

# Flags of every compilation. Precompiled headers must be built with the same flags.
_COMPILE_FLAGS = [
    "-DNDEBUG",  # In every mode: the prebuilt Abseil has no absl::Mutex::Dtor().
    "-DPROTOBUF_USE_DLLS",
    "-fPIC",
    "-fstack-protector-strong",
    "-fno-omit-frame-pointer",
    "-fno-semantic-interposition",  # Allows inlining in position-independent code.
    "-fno-math-errno",  # With the next flag, allows loops with sqrt and branches to vectorize.
    "-fno-trapping-math",
    "-ffp-contract=off",  # Scores must not depend on whether the CPU has fused multiply-add.
    "-fopenmp-simd",
    "-ffunction-sections",
    "-fdata-sections",
    "-pthread",
    "-std=c++23",
]

# Copies the header and precompiles it, under a name derived from its content and flags, so that
# every clone compiles with the same command line and shares Bazel's disk cache. Prints the copy's
# path.
_PRECOMPILE = """
set -e
prefix="$1" header="$2" extension="$3"
shift 3
copy="$prefix/precompiled/$(echo "$@" | cat - "$header" | sha256sum | cut -c1-12).h"
mkdir -p "$prefix/precompiled"
exec 9>"$copy.flock"
flock 9
if [[ ! -e "$copy.$extension" ]]; then
  cp "$header" "$copy"
  "$@" -c -x c++-header "$copy" -o "$copy.partial"
  mv "$copy.partial" "$copy.$extension"
fi
printf %s "$copy"
"""

def _precompile_header(ctx, prefix, compiler, extension, flags):
    header = ctx.path(ctx.attr._precompiled)
    ctx.watch(header)
    command = ["%s/bin/%s" % (prefix, compiler)] + _COMPILE_FLAGS + flags
    result = ctx.execute(["bash", "-c", _PRECOMPILE, "-", prefix, header, extension] + command)
    if result.return_code != 0:
        fail(result.stderr)
    return result.stdout

def _get_precompiled_header_flags(ctx, prefix):
    clang_header = _precompile_header(ctx, prefix, "clang", "pch", ["-O2", "-fpch-instantiate-templates"])
    flags = {"clang": ["-include-pch", clang_header + ".pch"]}
    for name, level in [("gcc", "-O2"), ("gcc_test", "-O0")]:
        header = _precompile_header(ctx, prefix, "g++", "gch", [level])
        flags[name] = [level, "-Winvalid-pch", "-include", header]
    return flags

def _conda_prefix_impl(ctx):
    prefix = ctx.getenv("DEPS_PREFIX")
    if not prefix:
        fail("DEPS_PREFIX is not set: run Bazel through ./dev")
    absl_link_flags = [
        "-l" + library.basename[len("lib"):-len(".so")]
        for library in ctx.path(prefix + "/lib").readdir()
        if library.basename.startswith("libabsl_") and library.basename.endswith(".so")
    ]
    ctx.symlink(prefix + "/bin", "bin")
    ctx.symlink(ctx.getenv("TOOLS_PREFIX") + "/bin", "tools")
    ctx.file(
        "precompiled_headers.bzl",
        "PRECOMPILED_HEADER_FLAGS = %r\n" % _get_precompiled_header_flags(ctx, prefix),
        executable = False,
    )
    ctx.template("BUILD.bazel", ctx.attr._template, {
        "%{absl}": " ".join(sorted(absl_link_flags)),
        "%{compile_flags}": " ".join(_COMPILE_FLAGS),
        "%{prefix}": prefix,
    }, executable = False)

conda_prefix = repository_rule(
    doc = "Exposes $DEPS_PREFIX as GCC and Clang toolchains and one target for each library.",
    implementation = _conda_prefix_impl,
    attrs = {
        "_precompiled": attr.label(default = "//bazel:precompiled.h"),
        "_template": attr.label(default = "//bazel:deps.BUILD.tpl"),
    },
)
