"""Elastic net regression, solved exactly and certified at every λ."""

from ._chosen import ChosenLambda
from ._core import __version__
from ._cv import elnet_cv
from ._cv_result import ElnetCV
from ._deployed import Model
from ._families import Cox, Family, Huber, Multinomial, Tweedie
from ._fit import elnet, lars_path
from ._lars_result import LarsPath
from ._options import Options, en_options_aug_lars, en_options_auto, en_options_dal
from ._results import ElnetFit
from ._stability import stability
from ._stability_result import Stability
from ._warnings import ConvergenceWarning, CorrectionWarning, GridWarning

__all__ = [
    "ChosenLambda",
    "ConvergenceWarning",
    "CorrectionWarning",
    "Cox",
    "ElnetCV",
    "ElnetFit",
    "Family",
    "GridWarning",
    "Huber",
    "LarsPath",
    "Model",
    "Multinomial",
    "Options",
    "Stability",
    "Tweedie",
    "__version__",
    "elnet",
    "elnet_cv",
    "en_options_aug_lars",
    "en_options_auto",
    "en_options_dal",
    "lars_path",
    "stability",
]

# Pickles name a class by its module: the public one leaves the private ones free to move.
for _class in (
    *(ChosenLambda, ElnetCV, ElnetFit, LarsPath, Model, Options, Stability),
    *(Family, Cox, Huber, Multinomial, Tweedie),
):
    _class.__module__ = __name__
