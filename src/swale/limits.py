"""The sizes past which swale refuses at once."""

MIB = 1024 * 1024

DEFINITION_BYTES = 64 * MIB
NODES = 200_000
MEMBERS = 100_000
OUTPUT_BYTES = 16 * MIB
INPUT_BYTES = 256 * MIB
NESTING = 100
TEXT_OUTPUT_BYTES = 64 * 1024
LOG_END_BYTES = 32 * MIB


def overlong_input(name: str) -> str:
    """The error for reading an output that was past `TEXT_OUTPUT_BYTES`."""
    return (
        f"upstream `{name}` printed text that was too long to keep as its output "
        f"({TEXT_OUTPUT_BYTES // 1024} KiB or more): have it print JSON, and send the rest to stderr"
    )
