rule measure_jumps:
    """The mean squared length of a move, from the stored log."""
    input:
        events=f"{RESULTS}/experiments/plain/events.nc",
    output:
        csv=f"{RESULTS}/jumps.csv",
    script:
        "measure_jumps.py"
