"""The public name of `driftlab.genealogy`'s event logs."""
