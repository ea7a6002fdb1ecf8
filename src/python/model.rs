//! Models, for their JSON, their survival curves and their inverse link.

use numpy::{IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadwriteArray1};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::convert::{Floats, Indices, Models, models_tuple, parse, signed, unsigned};
use crate::{Baseline, Family, Feature, Schema, Value};

/// The fields of a `Baseline`.
pub type BaselineParts<'py> = (
    Bound<'py, PyArray1<isize>>,
    Bound<'py, PyArray1<isize>>,
    Bound<'py, PyArray1<f64>>,
    Bound<'py, PyArray1<f64>>,
);
/// The fields of a `Schema`, with each feature as its name and levels.
type SchemaParts = (Vec<(String, Option<Vec<Value>>)>, Vec<Value>, Vec<Value>);

pub fn baseline_parts(py: Python<'_>, baseline: Baseline) -> BaselineParts<'_> {
    let [strata, step_strata] =
        [baseline.strata, baseline.step_strata].map(|labels| signed(labels).into_pyarray(py));
    (strata, step_strata, baseline.times.into_pyarray(py), baseline.log_hazards.into_pyarray(py))
}

#[pyclass(frozen, module = "elnet_rs._core")]
pub struct Model(crate::Model);

#[pymethods]
impl Model {
    #[new]
    fn new(
        family: &str,
        penalty: [f64; 2],
        models: Models,
        needs_offset: bool,
        baseline: Option<BaselineParts>,
        schema: SchemaParts,
    ) -> PyResult<Self> {
        let baseline = baseline.map(|(strata, step_strata, times, log_hazards)| {
            let [strata, step_strata] =
                [strata, step_strata].map(|labels| unsigned(&labels.readonly()));
            PyResult::Ok(Baseline {
                strata,
                step_strata,
                times: times.to_vec()?,
                log_hazards: log_hazards.to_vec()?,
            })
        });
        let model = crate::Model::new(
            parse(family)?,
            penalty,
            models.coefficients()?,
            needs_offset,
            baseline.transpose()?,
        )?;
        let features =
            schema.0.into_iter().map(|(name, levels)| Feature { name, levels }).collect();
        Ok(Self(model.with_schema(Schema { features, outcomes: schema.1, strata: schema.2 })?))
    }

    #[staticmethod]
    fn from_json(text: &str) -> PyResult<Self> {
        Ok(Self(crate::Model::from_json(text)?))
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    /// The arguments that would make this model, by name.
    fn parts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let (model, parts) = (&self.0, PyDict::new(py));
        let Schema { features, outcomes, strata } = model.schema().clone();
        let features: Vec<_> =
            features.into_iter().map(|feature| (feature.name, feature.levels)).collect();
        parts
            .set_item("family", serde_json::to_string(&model.family()).expect("it has no maps"))?;
        parts.set_item("penalty", (model.alpha(), model.lambda()))?;
        parts.set_item("models", models_tuple(py, model.coefficients().clone())?)?;
        parts.set_item("needs_offset", model.needs_offset())?;
        parts.set_item(
            "baseline",
            model.baseline().map(|baseline| baseline_parts(py, baseline.clone())),
        )?;
        parts.set_item("schema", (features, outcomes, strata))?;
        Ok(parts)
    }

    fn survival<'py>(
        &self,
        py: Python<'py>,
        links: Floats,
        strata: Option<Indices>,
        times: Floats,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (links, strata, times) =
            (links.as_slice()?, strata.as_ref().map(unsigned), times.as_slice()?);
        Ok(py.detach(|| self.0.survival(links, strata.as_deref(), times))?.into_pyarray(py))
    }
}

/// Overwrites `links`, which has `rows` values for each of the `outputs` of each model.
#[pyfunction]
pub fn inverse_link(
    py: Python,
    family: &str,
    mut links: PyReadwriteArray1<f64>,
    rows: usize,
    outputs: usize,
) -> PyResult<()> {
    let (family, links) = (parse::<Family>(family)?, links.as_slice_mut()?);
    py.detach(|| family.inverse_link(links, rows, outputs));
    Ok(())
}

/// Each of the models `origin`, moved by `share` of the way to its `target`.
#[pyfunction]
pub fn towards<'py>(
    py: Python<'py>,
    origin: Models,
    target: Models,
    share: f64,
) -> PyResult<Bound<'py, PyTuple>> {
    models_tuple(py, origin.coefficients()?.towards(&target.coefficients()?, share)?)
}
