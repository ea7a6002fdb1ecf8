"""scikit-learn's penalised linear models, solved exactly.

They take scikit-learn's parameter names, meanings and defaults: `alpha` is λ and `l1_ratio` is α,
sample weights are normalised, and nothing is corrected, or standardised unless that is asked for.
"""

# ruff: noqa: E402
from .._extras import require

require("sklearn", "sklearn")

from ._glm import GammaRegressor, PoissonRegressor, TweedieRegressor
from ._linear import ElasticNet, Lasso, MultiTaskElasticNet
from ._linear_cv import ElasticNetCV, LassoCV, MultiTaskElasticNetCV
from ._logistic import LogisticRegression
from ._logistic_cv import LogisticRegressionCV
from ._paths import enet_path, lasso_path
from ._solving import ConvergenceWarning

__all__ = [
    "ConvergenceWarning",
    "ElasticNet",
    "ElasticNetCV",
    "GammaRegressor",
    "Lasso",
    "LassoCV",
    "LogisticRegression",
    "LogisticRegressionCV",
    "MultiTaskElasticNet",
    "MultiTaskElasticNetCV",
    "PoissonRegressor",
    "TweedieRegressor",
    "enet_path",
    "lasso_path",
]

# Pickles name a class by its module: the public one leaves the private ones free to move.
for _name in __all__:
    globals()[_name].__module__ = __name__
