"""From a starting community to its futures: which species are lost, when and where."""
