"""The generator, and drawing from distributions."""

# Stored pickles name these under this module.
from oarlock.ops.random.generator import GeneratorState, rand
