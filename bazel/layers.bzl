"""The dependency order of the project's packages, which Bazel enforces through visibility."""

# A package, including its tests, may depend only on packages that precede it here.
_PACKAGES = [
    "matcher/simd",
    "matcher/print",
    "matcher/testing",
    "matcher/tools/subprocess",
    "matcher/tools/synth",
    "matcher/network",
    "matcher/mcc",
    "matcher/formats",
    "matcher/pores",
    "matcher/extract",
    "matcher/compare",
    "matcher/score",
    "matcher/sample",
    "matcher/index",
    "matcher/tools/evaluation",
    "matcher/tools/model",
    "matcher/tools/scanner",
    "matcher/tools/report",
    "matcher/tools/supervisor",
    "matcher/tools/fit",
    "matcher/tools/training",
    "matcher/tools/pore_benchmark",
    "proto",
    "storage/testing",
    "storage/file",
    "storage/encryption",
    "storage/shard",
    "storage/backup",
    "services/common/base",
    "services/common/telemetry",
    "services/common/auth",
    "services/common/rpc",
    "services/testing",
    "services/samples",
    "services/import_list",
    "services/cluster/subjects",
    "services/cluster/replication",
    "services/cluster/placement",
    "services/cluster/metadata",
    "services/cluster/routing",
    "services/worker",
    "services/coordinator",
    "services/enrollment",
    "services/admin",
    "services/api",
    "services/adapters/grpc",
    "services/server",
    "services/cluster/simulation",
    "services/cli",
    "services/integration",
    "services/compatibility",
    "load-tests/harness",
    "load-tests/benchmarks",
    "load-tests/faults",
]

def get_layer_visibility():
    """Returns the visibility labels of the packages that may depend on the calling package.

    Returns:
      A label for each later package in the dependency order, except that storage cannot see the
      matcher.
    """
    package = native.package_name()
    if package not in _PACKAGES:
        fail("package %s is missing from the dependency order in bazel/layers.bzl" % package)
    return [
        "//%s:__pkg__" % dependent
        for dependent in _PACKAGES[_PACKAGES.index(package) + 1:]
        if not (package.startswith("matcher/") and dependent.startswith("storage/"))
    ] or ["//visibility:private"]
