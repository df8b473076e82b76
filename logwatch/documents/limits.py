"""How large a document may be. Size and values are also counted with every alias written out."""

MAX_BYTES = 4 << 20
MAX_VALUES = 250_000
MAX_DEPTH = 64
