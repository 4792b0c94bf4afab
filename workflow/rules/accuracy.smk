"""The accuracy stage."""
