# driftlab run examples/own_kernel/study.yaml
title: How near to a plain copy does my kernel come?

benchmarks: {partition: false} # naming a built-in suite, and switching it off, leaves none of them
rules: doubling.smk
