"""Reading field censuses and lists of species. docs/tables.md states the rules."""
