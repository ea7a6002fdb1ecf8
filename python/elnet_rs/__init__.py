"""Elastic net regression, solved exactly and certified at every λ."""

from ._chosen import ChosenLambda
from ._core import __version__
from ._cv import elnet_cv
from ._cv_result import ElnetCV
from ._fit import elnet, lars_path
from ._options import Options, en_options_aug_lars, en_options_auto, en_options_dal
from ._results import ElnetFit, LarsPath, Model
from ._warnings import ConvergenceWarning, CorrectionWarning, GridWarning

__all__ = [
    "ChosenLambda",
    "ConvergenceWarning",
    "CorrectionWarning",
    "ElnetCV",
    "ElnetFit",
    "GridWarning",
    "LarsPath",
    "Model",
    "Options",
    "__version__",
    "elnet",
    "elnet_cv",
    "en_options_aug_lars",
    "en_options_auto",
    "en_options_dal",
    "lars_path",
]

# Pickles name a class by its module: the public one leaves the private ones free to move.
for _class in (ChosenLambda, ElnetCV, ElnetFit, LarsPath, Model, Options):
    _class.__module__ = __name__
