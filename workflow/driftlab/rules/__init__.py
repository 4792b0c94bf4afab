"""What the rules in workflow/rules call: the plan, told to Snakemake."""
