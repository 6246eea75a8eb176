load("@bazel_tools//tools/cpp:unix_cc_toolchain_config.bzl", "cc_toolchain_config")
load("@local_config_platform//:constraints.bzl", "HOST_CONSTRAINTS")

package(default_visibility = ["//visibility:public"])

PREFIX = "%{prefix}"

# For libraries that install their headers in a subdirectory.
INCLUDE_FLAGS = ["-isystem%s/include/%s" % (PREFIX, name) for name in ["GraphicsMagick", "eigen3", "openjpeg-2.5"]]

exports_files([
    "bin/clang-tidy",
    "bin/grpc_cpp_plugin",
    "bin/protoc",
    "tools/etcd",
    "tools/grpcurl",
    "tools/prometheus",
    "tools/python3",
])

# Headers need no rule: conda's compilers have PREFIX/include on their system include path,
# and PREFIX/lib on their library path and rpath. A target adds only link flags.
[
    cc_library(
        name = name,
        defines = defines,
        linkopts = libs.split(" "),
        deps = deps,
    )
    for name, libs, deps, defines in [
        ("absl", "%{absl}", [], []),
        ("benchmark_main", "-lbenchmark_main -lbenchmark", [], []),
        ("grpc++", "-lgrpc++ -lgrpc -lgpr", [":protobuf"], []),
        # --as-needed would drop it from a program that names none of its symbols.
        ("grpc++_reflection", "-Wl,--push-state,--no-as-needed,-lgrpc++_reflection,--pop-state", [":grpc++"], []),
        ("graphicsmagick", "-lGraphicsMagick", [], []),
        ("gtest_main", "-lgmock_main -lgmock -lgtest", [], []),
        ("hwy", "-lhwy", [], ["HWY_SHARED_DEFINE"]),
        ("image_codecs", "-ldeflate -lpng16 -ltiff -lturbojpeg", [], []),
        ("leptonica", "-lleptonica", [], []),
        ("openjpeg", "-lopenjp2", [], []),
        ("openssl", "-lssl -lcrypto", [], []),
        ("prometheus", "-lprometheus-cpp-pull -lprometheus-cpp-core", [], []),
        ("protobuf", "-lprotobuf -lutf8_validity", [":absl"], []),
        ("pugixml", "-lpugixml", [], []),
        ("rocksdb", "-lrocksdb", [], []),
        ("tbb", "-ltbb", [], []),
        ("zlib", "-lz", [], []),
    ]
]

# Header-only libraries.
[
    cc_library(name = name)
    for name in [
        "cli11",
        "eigen",
        "inja",
    ]
]

config_setting(
    name = "use_clang",
    define_values = {"compiler": "clang"},
)

config_setting(
    name = "instrumented_clang",
    define_values = {
        "compiler": "clang",
        "instrumented": "true",
    },
)

filegroup(name = "empty")

[
    (
        cc_toolchain_config(
            name = compiler + "_config",
            abi_libc_version = "2.28",
            abi_version = compiler,
            compile_flags = "%{compile_flags}".split(" ") + INCLUDE_FLAGS + compile_flags,
            compiler = compiler,
            cpu = "k8",
            cxx_builtin_include_directories = [PREFIX],
            dbg_compile_flags = ["-g"],
            host_system_name = "local",
            link_flags = link_flags + [
                "-fuse-ld=lld",
                "-pthread",
                "-Wl,--as-needed,--build-id,-z,relro,-z,now",
            ],
            opt_compile_flags = ["-O2"],
            opt_link_flags = ["-Wl,--gc-sections"],
            supports_start_end_lib = True,
            target_libc = "glibc",
            target_system_name = "local",
            tool_paths = {
                tool: PREFIX + "/bin/" + program
                for tool, program in {
                    "ar": "ar",
                    "cpp": "cpp",
                    "gcc": driver,
                    "ld": "ld.lld",
                    "llvm-cov": "llvm-cov",
                    "nm": "nm",
                    "objcopy": "objcopy",
                    "objdump": "objdump",
                    "strip": "strip",
                }.items()
            },
            toolchain_identifier = "conda-" + compiler,
        ),
        cc_toolchain(
            name = compiler,
            all_files = "@//bazel:prebuilt_abi.h",
            compiler_files = "@//bazel:prebuilt_abi.h",
            dwp_files = ":empty",
            linker_files = ":empty",
            objcopy_files = ":empty",
            strip_files = ":empty",
            toolchain_config = compiler + "_config",
        ),
        toolchain(
            name = compiler + "_toolchain",
            exec_compatible_with = HOST_CONSTRAINTS,
            target_compatible_with = HOST_CONSTRAINTS,
            target_settings = settings,
            toolchain = compiler,
            toolchain_type = "@bazel_tools//tools/cpp:toolchain_type",
        ),
    )
    for compiler, driver, settings, compile_flags, link_flags in [
        (
            "clang",
            "clang",
            [":use_clang"],
            ["-Wall", "-Wextra", "-Wthread-safety", "-Wno-missing-designated-field-initializers"],
            ["--driver-mode=g++"],
        ),
        (
            "gcc",
            "g++",
            [],
            # GCC applies the two disabled warnings to designated initializers and to Abseil's status
            # macros; Clang checks the other cases. The parameter defers the compiler's garbage
            # collection until it has allocated 1 GiB.
            ["-Wall", "-Wextra", "-Wno-missing-field-initializers", "-Wno-dangling-else", "--param=ggc-min-heapsize=1048576"],
            ["-B" + PREFIX + "/bin"],
        ),
    ]
]
