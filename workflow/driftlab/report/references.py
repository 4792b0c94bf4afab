"""The works that the methods cite, each by the words with which they do so."""

HUBBELL, COALESCENCE, INDEPENDENT = "Hubbell 2001", "Rosindell et al. 2008", "Tyree 2021"
LOOKDOWN, CLARK = "Donnelly and Kurtz 1996", "Clark et al. 1999"
PROTRACTED, SYNTHETIC = "Rosindell et al. 2010", "Wood 2010"

WORKS = {
    CLARK: (
        "Clark, J. S., Silman, M., Kern, R., Macklin, E. and HilleRisLambers, J. (1999). Seed dispersal "
        "near and far: patterns across temperate and tropical forests. Ecology 80, 1475–1494."
    ),
    LOOKDOWN: (
        "Donnelly, P. and Kurtz, T. G. (1996). A countable representation of the Fleming–Viot "
        "measure-valued diffusion. The Annals of Probability 24, 698–742."
    ),
    HUBBELL: (
        "Hubbell, S. P. (2001). The Unified Neutral Theory of Biodiversity and Biogeography. Princeton "
        "University Press."
    ),
    COALESCENCE: (
        "Rosindell, J., Wong, Y. and Etienne, R. S. (2008). A coalescence approach to spatial neutral "
        "ecology. Ecological Informatics 3, 259–271."
    ),
    PROTRACTED: (
        "Rosindell, J., Cornell, S. J., Hubbell, S. P. and Etienne, R. S. (2010). Protracted speciation "
        "revitalizes the neutral theory of biodiversity. Ecology Letters 13, 716–727."
    ),
    INDEPENDENT: (
        "Tyree, J. (2021). Communication-free and Parallel Simulation of Neutral Biodiversity Models. "
        "Master's thesis, Imperial College London. doi:10.48550/arXiv.2108.05815"
    ),
    SYNTHETIC: (
        "Wood, S. N. (2010). Statistical inference for noisy nonlinear ecological dynamic systems. Nature "
        "466, 1102–1104."
    ),
}


def cited_in(text: str) -> list[str]:
    return [work for words, work in WORKS.items() if words in text]
