rule count_rare:
    """The species that have few individuals, in each run."""
    input:
        community=f"{RESULTS}/experiments/meadow/community.nc",
    output:
        csv=f"{RESULTS}/rarity.csv",
    log:
        f"{LOGS}/count_rare.log",
    params:
        most=STUDY.extra["rare_up_to"],
    script:
        "count_rare.py"


rule plot_rare:
    """Rare species against speciation. Each point is a replicate."""
    input:
        csv=f"{RESULTS}/rarity.csv",
    output:
        png=f"{RESULTS}/figures/rarity.png",
    log:
        f"{LOGS}/plot_rare.log",
    params:
        settings=FIGURE_SETTINGS,
    script:
        "plot_rare.py"
