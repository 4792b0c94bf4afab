"""The jobs that each suite is cut into. The Snakefile reads this, so it imports nothing.

Each thorough job compiles the engine for one kind of scenario, and they run side by side.
"""

GROUPS = {
    "quick": ["quick"],
    "thorough": [
        "sequential",  # it ends soon, and leaves the others that engine compiled
        "non_spatial",
        "matrix",
        "tabulated_map",
        "normal_map",
        "normal_map_edges",
        "clark_map",
        "clark_map_edges",
        "normal_plane",
        "clark_plane",
        "normal_noise",
        "clark_noise",
        "events",
        "normal_cell_sizes",
        "clark_cell_sizes",
    ],
}
