"""The analyses stage."""
