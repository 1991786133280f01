"""The largest sizes that the theory's functions take."""

MAX_ENUMERATED = 22  # Inputs of a cube whose points are all listed.
MAX_INPUTS = 100_000  # Of a closed form, which works with whole numbers of as many bits.
MAX_ENTRIES = 2**28  # Of an array that is made from sizes alone.
MAX_DRAWS = 10**9  # Steps, or sampled rows, of a training.
