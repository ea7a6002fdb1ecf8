//! The families that can be asked for by name.

use super::binomial::Binomial;
use super::gamma::Gamma;
use super::huber::Huber;
use super::multinomial::Multinomial;
use super::poisson::Poisson;
use super::tweedie::Tweedie;
use super::{Form, Ties};
use crate::design::Data;
use crate::error::{Error, Result, require, require_positive};

/// The loss ℓ(y, η) of a row, whose linear predictor is `η = offset + b₀ + x·β`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(tag = "name", rename_all = "lowercase"))]
#[non_exhaustive]
pub enum Family {
    /// `(y − η)²/2`. Several columns of y make a multi-task fit, in which a column's slopes enter
    /// together.
    #[default]
    Gaussian,
    /// `log(1 + e^η) − yη`, for y from 0 to 1.
    Binomial,
    /// `e^η − yη`, for y ≥ 0.
    Poisson,
    /// `y e^−η + η`, for y > 0.
    Gamma,
    /// `e^((2−q)η)/(2−q) − y e^((1−q)η)/(1−q)`, for y ≥ 0.
    Tweedie {
        /// q, between 1 and 2.
        power: f64,
    },
    /// `r²/2` up to δ and `δ|r| − δ²/2` beyond, where `r = y − η`.
    Huber {
        /// δ
        delta: f64,
    },
    /// `log Σₖ e^ηₖ − η_y`, for classes y numbered from 0.
    Multinomial {
        /// Whether a column's slopes for all classes enter together.
        grouped: bool,
    },
    /// Minus the log partial likelihood, for y with the columns `(time, event)` or
    /// `(start, stop, event)`. There is no intercept.
    Cox {
        /// How events at the same time are treated.
        ties: Ties,
    },
}

impl Family {
    pub(crate) fn form(self) -> Box<dyn Form> {
        match self {
            // Squared error has a direct route. This form of it serves predictions and measures.
            Self::Gaussian => Box::new(Huber { delta: f64::INFINITY }),
            Self::Binomial => Box::new(Binomial),
            Self::Poisson => Box::new(Poisson),
            Self::Gamma => Box::new(Gamma),
            Self::Tweedie { power } => Box::new(Tweedie { power }),
            Self::Huber { delta } => Box::new(Huber { delta }),
            Self::Multinomial { .. } => Box::new(Multinomial),
            Self::Cox { ties } => Box::new(ties),
        }
    }

    pub(crate) fn check(self) -> Result<()> {
        match self {
            Self::Tweedie { power } => {
                require(power > 1.0 && power < 2.0, "power", power, "it must be between 1 and 2")
            }
            Self::Huber { delta } => require_positive("delta", delta),
            _ => Ok(()),
        }
    }

    /// Checks that `data` suits the family, and returns the number of linear predictors per row.
    pub(crate) fn outputs(self, data: &Data) -> Result<usize> {
        self.check()?;
        if data.rows.strata.is_some() && !self.is_cox() {
            return Err(Error::Invalid("strata are for Cox's model only".into()));
        }
        let outputs =
            if self == Self::Gaussian { data.rows.width } else { self.form().check(&data.rows)? };
        data.check_offset(outputs)?;
        Ok(outputs)
    }

    /// Overwrites linear predictors with their means, probabilities or relative risks. `links` has
    /// `rows` values for each of the `outputs` of each model.
    pub fn inverse_link(self, links: &mut [f64], rows: usize, outputs: usize) {
        let form = self.form();
        links
            .chunks_exact_mut((rows * outputs).max(1))
            .for_each(|links| form.apply_inverse_link(links, rows.max(1)));
    }

    /// Whether y is one of two classes, and the mean the probability of the second.
    pub(crate) fn is_binary(self) -> bool {
        matches!(self, Self::Binomial)
    }

    pub(crate) fn is_cox(self) -> bool {
        matches!(self, Self::Cox { .. })
    }

    /// Whether adding one number to all of a row's linear predictors changes nothing.
    pub(crate) fn is_multinomial(self) -> bool {
        matches!(self, Self::Multinomial { .. })
    }

    /// The spread of y that the family itself states, if any.
    pub(crate) fn spread(self) -> Option<f64> {
        if let Self::Huber { delta } = self { Some(delta / Huber::DELTA_PER_SPREAD) } else { None }
    }
}
