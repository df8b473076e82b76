"""The pattern dialect: RE2, with look-around and back-references."""

from logwatch.patterns.pattern import Pattern, PatternError, compile_pattern

__all__ = ["Pattern", "PatternError", "compile_pattern"]
