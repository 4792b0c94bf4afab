"""What any step needs: whole-or-nothing files, locks, resources and errors."""
