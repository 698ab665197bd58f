"""Why a model gets no verdict."""


class Incomparable(Exception):
    """The parallel model cannot be laid beside the plain one, so it is neither right nor wrong."""
