"""Importing the configurations of necsim-rust."""
