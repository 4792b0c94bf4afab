rule clear_the_east:
    """The habitat that is left once the eastern half is cleared."""
    input:
        "forest.csv",
    output:
        "cleared.csv",
    shell:
        "cut -d, -f1-4 {input:q} | sed 's/$/,0,0,0,0/' > {output:q}"
