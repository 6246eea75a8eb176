"""A libFuzzer target."""

load(":cc.bzl", "cc_binary", "cc_library")

def fuzzer(name, deps):
    """Declares a fuzzer from NAME.cc. Every build compiles it, but only --config=fuzz can link it.

    Args:
      name: the name of the program and of its source file.
      deps: the libraries that the source uses.
    """
    cc_library(
        name = name + "_entry",
        testonly = True,
        srcs = [name + ".cc"],
        visibility = ["//visibility:private"],
        deps = deps,
        alwayslink = True,
    )
    cc_binary(
        name = name,
        testonly = True,
        linkopts = ["-fsanitize=fuzzer"],
        tags = ["manual"],
        deps = [name + "_entry"],
    )
