"""Embeds a network's weights in the program."""

def embed_weights(name):
    """Generates NAME.weights.inc, a comma-separated list of the bytes of NAME.weights.

    `#embed` is not usable because it records a dependency path that Bazel rejects.

    Args:
      name: the stem of the weights file.
    """
    native.genrule(
        name = name,
        srcs = [name + ".weights"],
        outs = [name + ".weights.inc"],
        cmd = "od -An -v -tu1 $< | sed 's/[0-9]\\+/&,/g' >$@",
    )
