"""The pattern dialect: RE2, with look-around and back-references."""

from logwatch.patterns.pattern import Pattern, compile_pattern
from logwatch.patterns.syntax import PatternError

__all__ = ["Pattern", "PatternError", "compile_pattern"]
