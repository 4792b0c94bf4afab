"""Event logs, and what is computed from them: replays, species ages and genealogies."""
