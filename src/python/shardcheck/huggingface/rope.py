"""Keeps rotary embeddings in step with a smaller head."""

from typing import Any


def rotates_pairs(fields: dict[str, Any], head_size: int) -> bool:
    """Whether the part of such a head that is rotated is a whole number of pairs."""
    fractions = {_fraction(rope, fields) for rope in _ropes(fields) or [{}]} - {0}
    parts = [int(head_size * fraction) for fraction in fractions]
    return all(part > 0 and part % 2 == 0 for part in parts)


def shrink_rope(fields: dict[str, Any], source: dict[str, Any], before: int, after: int) -> None:
    """`fields` has its small sizes already. Its heads were of size `before`, and are `after`."""
    for rope in _ropes(fields):
        rotated = _fraction(rope, fields) * before
        if fields.get("qk_nope_head_dim") and rotated == source.get("qk_rope_head_dim") != before:
            # Latent attention states its rotary part twice.
            rope["partial_rotary_factor"] = fields["qk_rope_head_dim"] / after
        pairs = int(after * _fraction(rope, fields)) // 2
        for name in ("short_factor", "long_factor"):
            if rope.get(name):
                rope[name] = rope[name][:pairs]
        if "mrope_section" in rope:
            axes = len(rope["mrope_section"] or range(3))
            share = pairs // axes
            rope["mrope_section"] = [share] * (axes - 1) + [pairs - share * (axes - 1)]


def declare_sections(fields: dict[str, Any]) -> None:
    """For a multimodal model, whose code assumes full-size sections if the config has none."""
    for rope in _ropes(fields):
        rope.setdefault("mrope_section", None)


def _ropes(fields: dict[str, Any]) -> list[dict[str, Any]]:
    """A config has one set of parameters, or one for each type of layer."""
    parameters = fields.get("rope_parameters") or {}
    nested = [value for value in parameters.values() if isinstance(value, dict)]
    return nested or ([parameters] if parameters else [])


def _fraction(rope: dict[str, Any], fields: dict[str, Any]) -> float:
    fraction = rope.get("partial_rotary_factor", fields.get("partial_rotary_factor"))
    return 1.0 if fraction is None else float(fraction)
