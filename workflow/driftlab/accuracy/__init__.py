"""The accuracy stage: what a study asks of `driftkernels.mathfn`, and its result files."""
