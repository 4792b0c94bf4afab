"""What the rules in workflow/rules call."""
