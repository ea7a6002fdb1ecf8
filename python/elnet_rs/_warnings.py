"""The warnings that a fit can raise."""


class ConvergenceWarning(UserWarning):
    """Some λ was not solved to the tolerance; its best iterate was returned."""


class CorrectionWarning(UserWarning):
    """The full Zou-Hastie correction fits the training data worse than no slopes at all."""


class GridWarning(UserWarning):
    """The cross-validated error is still falling at the end of the λ grid."""
