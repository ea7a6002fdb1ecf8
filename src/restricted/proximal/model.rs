//! A quadratic model of the loss, whose Hessian is kept from one point while the gradient moves on.
//!
//! To the solvers it looks like any least squares problem: the intercepts are eliminated, and the
//! slopes are scaled so that the Hessian has a unit diagonal. It holds only those that may move.

use std::borrow::Cow;
use std::sync::Arc;

use faer::linalg::solvers::DenseSolveCore;
use faer::{ColRef, Mat, Side};

use super::iterate::{Iterate, Surface};
use super::precise;
use crate::design::{Columns, DenseColumns, Design};
use crate::error::{Error, Result};
use crate::hessian::{Coupled, Hessian, Quadratic};
use crate::linalg::kernels::{axpy, dot};
use crate::linalg::{Matrix, PivotedCholesky, multiply};
use crate::loss::Curvature;
use crate::penalty::{Block, Blocks, Level, Term, clamp, held_to_pieces};
use crate::restricted::{Objective, WorkingSet, centre_outputs};
use crate::solver::{
    Attempt, Batch, Form, Goal, Method, Orthogonal, Point, Route, Solver, Steps, Trail,
};
use crate::storage::Pick;

const WHAT: &str = "the Hessian";
const ABSENT: usize = usize::MAX;
/// When one slope must be added, so are those whose gradient is this near to their threshold.
const NEAR_THRESHOLD: f64 = 0.85;
/// With this many rows per slope, adding slopes later would cost more than having them all.
const TALL: usize = 8;
/// A share of its trace that makes the intercepts' own Hessian definite, if rounding has not left it so.
const CORNER_DAMPING: f64 = 1e-13;

pub struct Model<'a> {
    hessian: Hessian<'a>,
    solver: Solver,
    is_coupled: bool,
    damping: f64,
    /// For each slope of the working set but the intercepts: the root of its curvature, and a
    /// column with the intercepts' regression on it.
    scales: Vec<f64>,
    means: Matrix,
    corner_inverse: Mat<f64>,
    /// The model's slopes and its gradients are in units of this.
    size: f64,
    /// The working set's number for each slope here, and the reverse.
    slopes: Vec<usize>,
    places: Vec<usize>,
    terms: Vec<Term>,
    blocks: Blocks,
}

/// Where a step starts, and a pair of slopes and gradient that the model is to pass through.
pub struct Centre<'c> {
    pub start: &'c [f64],
    pub beta: &'c [f64],
    pub gradient: &'c [f64],
}

impl<'a> Model<'a> {
    /// With the Hessian `at` a point, and `damping` more curvature in every row.
    pub fn new(
        surface: &Surface<'a>,
        set: &WorkingSet,
        at: &Iterate,
        damping: f64,
        solver: Solver,
    ) -> Result<Self> {
        let (design, columns, outputs) = (&surface.design, set.columns_of_x(), set.outputs);
        let (n, context) = (design.root_weights.len(), &design.context);
        let mut residuals = surface.fits(set, &[&at.beta])?;
        let curvature = surface.loss.curvature(&at.beta[..set.intercepts], &mut residuals, damping);

        let (mut scales, mut reweighings) = (vec![1.0; columns.len() * outputs], Vec::new());
        for (output, diagonal) in curvature.diagonal.chunks(n).enumerate() {
            let (scaling, shares, total) = design.reweigh(diagonal, columns)?;
            for (c, (new, &j)) in
                scaling.iter().zip(columns).enumerate().filter(|(_, (new, _))| new.multiplier > 0.0)
            {
                scales[c * outputs + output] =
                    total.sqrt() * (design.scaling[j].multiplier / new.multiplier);
            }
            reweighings = vec![(scaling, shares, total)];
        }
        let (use_gram, rank_bound) = (solver.use_gram(), n * outputs);
        let (hessian, mut means, corner_inverse);
        let is_coupled = curvature.is_coupled();
        if is_coupled {
            let cross;
            (cross, means, corner_inverse) =
                eliminate_intercepts(&*surface.columns, columns.len(), surface, set, &curvature)?;
            let (columns, scales, means) =
                (surface.columns.clone(), scales.clone(), Matrix::copy_of(means.view(), WHAT)?);
            let coupled =
                Coupled { columns, curvature, outputs, scales, cross, means, slopes: Vec::new() };
            let use_gram = (!solver.is_default()).then_some(true);
            hessian = Hessian::from_coupled(coupled, rank_bound, use_gram, context)?;
        } else {
            let (new_scaling, shares, total) = reweighings.swap_remove(0);
            let mut scaling = design.scaling.to_vec();
            means = Matrix::zeros(set.intercepts, scales.len(), WHAT)?;
            for (c, (&j, new)) in columns.iter().zip(new_scaling).enumerate() {
                means
                    .col_mut(c)
                    .fill(scaling[j].apply(new.origin) + new.offset * scaling[j].multiplier);
                scaling[j] = new;
            }
            let is_tall = n > TALL * columns.len() && use_gram != Some(false);
            let design = Arc::new(Design {
                scaling: Cow::Owned(scaling),
                root_weights: shares.into_iter().map(f64::sqrt).collect(),
                response: Arc::new([]),
                context: if is_tall { context.without_copies() } else { design.context.clone() },
                ..**design
            });
            corner_inverse = Mat::full(set.intercepts, set.intercepts, total.recip());
            hessian = Hessian::from_columns(design.rows()?.columns, rank_bound, use_gram, context)?;
        }
        let size = Some(at.residual / (at.curvature + damping).sqrt())
            .filter(|size| size.is_normal())
            .unwrap_or(1.0);
        let (slopes, places, terms, blocks) =
            (Vec::new(), vec![ABSENT; set.terms.len()], Vec::new(), Blocks::default());
        Ok(Self {
            hessian,
            solver,
            is_coupled,
            scales,
            means,
            corner_inverse,
            size,
            slopes,
            places,
            terms,
            blocks,
            damping,
        })
    }

    pub fn len(&self) -> usize {
        self.slopes.len()
    }

    /// The slopes that a step from `centre` needs and that are not here, with others that soon may be.
    pub fn missing(
        &self,
        set: &WorkingSet,
        level: Level,
        centre: &Centre,
        rows: usize,
    ) -> Vec<usize> {
        let is_needed = |k: usize| centre.start[k] != 0.0 || centre.beta[k] != 0.0;
        let absent = |k: &usize| self.places[*k] == ABSENT && !set.terms[*k].is_pinned();
        let may_move =
            |k: usize| is_needed(k) || centre.gradient[k].abs() >= set.terms[k].l1 * level.l1;
        if set.blocks.is_empty() && !(set.intercepts..set.terms.len()).filter(absent).any(may_move)
        {
            return Vec::new();
        }
        let singles = set
            .singles_at(level)
            .filter(|&(k, term)| self.places[k] == ABSENT && !term.is_pinned());
        let singles: Vec<(usize, Term)> = singles.collect();
        let mut nearness: Vec<(f64, &[usize])> = Vec::new();
        for (k, term) in &singles {
            let pull = if is_needed(*k) || term.l1 == 0.0 {
                f64::INFINITY
            } else {
                term.unresisted(centre.gradient[*k]) / term.l1
            };
            nearness.push((pull, std::slice::from_ref(k)));
        }
        for block @ Block { members, .. } in
            set.blocks_at(level).filter(|block| self.places[block.members[0]] == ABSENT)
        {
            nearness.push((
                if members.iter().any(|&k| is_needed(k)) {
                    f64::INFINITY
                } else {
                    block.pull(|k| centre.gradient[k])
                },
                members,
            ));
        }
        if nearness.iter().all(|entry| entry.0 <= 1.0) {
            return Vec::new();
        }
        let least = if rows > TALL * set.terms.len() { 0.0 } else { NEAR_THRESHOLD };
        let mut missing: Vec<usize> = nearness
            .iter()
            .filter(|entry| entry.0 >= least)
            .flat_map(|entry| entry.1)
            .copied()
            .collect();
        missing.sort_unstable();
        missing
    }

    /// Whether slopes can still be added: not once a root of the Gram matrix stands for the columns.
    pub fn can_grow(&self) -> bool {
        self.slopes.is_empty() || !self.solver.needs_columns()
    }

    pub fn adopt_terms(&mut self, set: &WorkingSet) {
        let scaled = |&k: &usize| {
            let (term, scale) = (set.terms[k], self.scales[k - set.intercepts]);
            Term {
                l1: (term.l1 / scale / self.size).min(f64::MAX),
                l2: (term.l2 / scale / scale).min(f64::MAX),
                lower: term.lower * (scale / self.size),
                upper: term.upper * (scale / self.size),
            }
        };
        self.terms = self.slopes.iter().map(scaled).collect();
    }

    pub fn push(&mut self, set: &WorkingSet, new: &[usize]) -> Result<()> {
        new.iter().enumerate().for_each(|(i, &k)| self.places[k] = self.slopes.len() + i);
        self.slopes.extend(new);
        self.adopt_terms(set);
        let whole = |k: &usize| {
            set.blocks
                .of(*k)
                .is_some_and(|members| members.iter().all(|&k| self.places[k] != ABSENT))
        };
        self.blocks.adopt(&set.blocks, new.iter().copied().filter(whole), |k| self.places[k]);
        let number = |&k: &usize| if self.is_coupled { k - set.intercepts } else { set.ids()[k] };
        self.hessian.push(&new.iter().map(number).collect::<Vec<_>>())?;

        let rows = self.hessian.n_rows().unwrap_or(usize::MAX);
        if let Some(gram) =
            self.hessian.gram().filter(|_| self.solver.needs_columns() && rows > self.len())
        {
            let (copy, context) =
                (Matrix::copy_of(gram.view(), WHAT)?, self.hessian.context.clone());
            let root = PivotedCholesky::new(copy, f64::EPSILON, &context)?.root()?;
            self.hessian.set_columns(Box::new(DenseColumns::fixed(root, context)));
        }
        Ok(())
    }

    /// Whether the penalty at `level` calls for the method for blocks.
    pub fn has_blocks(&self, level: Level) -> bool {
        !self.blocks.is_empty() && level.l1 > 0.0
    }

    /// The method for nearly collinear columns, if there is room for it. The model must have been
    /// made `at` the point that the step starts from.
    pub fn by_qr(
        &self,
        objective: &Objective,
        surface: &Surface,
        set: &WorkingSet,
        at: &Iterate,
    ) -> Result<Option<Orthogonal>> {
        let Some(all) = precise::root(surface, set, at, self.damping)? else { return Ok(None) };
        let mut root = Matrix::zeros(all.rows(), self.len() + 1, WHAT)?;
        axpy(self.size.recip(), all.col(all.columns() - 1), root.col_mut(self.len()));
        for (i, &k) in self.slopes.iter().enumerate() {
            let column = all.col(k - set.intercepts);
            axpy(self.scales[k - set.intercepts].recip(), column, root.col_mut(i));
            axpy(at.beta[k] / self.size, column, root.col_mut(self.len()));
        }
        let ids: Vec<usize> = self.slopes.iter().map(|&k| set.ids()[k / set.outputs]).collect();
        let rounding = objective
            .data
            .rounding(&ids)
            .into_iter()
            .map(|rounding| rounding.max(precise::NEGLIGIBLE_PIVOT));
        Ok(Some(Orthogonal { root, rounding: rounding.collect() }))
    }

    /// A shift of all the classes' slopes changes nothing, so of each unpenalised column one is held
    /// still: that of most curvature, which leaves the flattest directions along their own axes.
    fn references(&self, set: &WorkingSet, level: Level) -> Vec<usize> {
        let is_free = |term: Term| term.at(level).is_unpenalised() && term.is_unbounded();
        let firsts = self
            .slopes
            .iter()
            .filter(|&&k| set.outputs > 1 && k % set.outputs == 0 && is_free(set.terms[k]));
        let scale = |k: &usize| self.scales[k - set.intercepts];
        let stiffest = firsts
            .filter_map(|&k| (k..k + set.outputs).max_by(|a, b| scale(a).total_cmp(&scale(b))));
        stiffest.map(|k| self.places[k]).collect()
    }

    fn scaled(&self, set: &WorkingSet, beta: &[f64]) -> Vec<f64> {
        self.slopes
            .iter()
            .map(|&k| beta[k] * (self.scales[k - set.intercepts] / self.size))
            .collect()
    }

    /// The model's minimiser, on the working set, as `method` finds it for `goal`.
    pub fn minimise(
        &self,
        method: &mut dyn Method,
        set: &WorkingSet,
        goal: Goal,
        centre: &Centre,
        l1_max: f64,
    ) -> Result<Attempt> {
        let (intercepts, level) = (set.intercepts, goal.level);
        let at_intercepts = &centre.gradient[..intercepts];
        let reduced = |&k: &usize| {
            let explained: f64 =
                self.means.col(k - intercepts).iter().zip(at_intercepts).map(|(m, g)| m * g).sum();
            (centre.gradient[k] - explained) / self.scales[k - intercepts] / self.size
        };
        let gradient: Vec<f64> = self.slopes.iter().map(reduced).collect();
        let (base, through) = (self.scaled(set, centre.start), self.scaled(set, centre.beta));
        let mut terms = Cow::Borrowed(&self.terms[..]);
        let mut start = held_to_pieces(&terms, &self.blocks, level, &base, &through);
        for place in self.references(set, level) {
            (start[place], terms.to_mut()[place]) = (through[place], Term::pinned(through[place]));
        }
        let quadratic = Quadratic::through(&self.hessian, &through, &gradient);
        let mut trail = Trail::new(Point::new(quadratic, level, start)?);
        let mut batch = Batch {
            quadratic,
            unit_terms: &terms,
            blocks: &self.blocks,
            goals: &[goal],
            trail: &mut trail,
            l1_max,
        };
        let mut attempt = match self.slopes.is_empty() {
            true => Attempt::new(
                batch.trail.last.clone(),
                Steps::default(),
                Route::ActiveSet(Form::Primal),
            ),
            false => method.solve(&mut batch)?.swap_remove(0),
        };

        let mut beta = centre.start.to_vec();
        let mut shift: Vec<f64> =
            (&self.corner_inverse * ColRef::from_slice(at_intercepts)).iter().copied().collect();
        for (place, &k) in self.slopes.iter().enumerate() {
            let (found, term) = (attempt.point.beta[place], self.terms[place]);
            let Term { lower, upper, .. } = set.terms[k];
            beta[k] = match found {
                _ if found == through[place] => centre.beta[k],
                _ if found == base[place] => beta[k],
                _ if found <= term.lower => lower,
                _ if found >= term.upper => upper,
                _ => clamp(found * (self.size / self.scales[k - intercepts]), lower, upper),
            };
            let step = beta[k] - centre.beta[k];
            shift
                .iter_mut()
                .zip(self.means.col(k - intercepts))
                .for_each(|(shift, mean)| *shift -= mean * step);
        }
        (0..intercepts).for_each(|k| beta[k] = centre.beta[k] + shift[k]);
        if set.outputs > 1 {
            centre_outputs(set, level, &mut beta, false);
        }
        attempt.point = Point::without_gradient(level, beta);
        Ok(attempt)
    }
}

/// For each slope of `width` `columns`, its second derivatives with the intercepts and their
/// regression on it; and the inverse of the intercepts' own Hessian.
pub fn eliminate_intercepts(
    columns: &dyn Columns,
    width: usize,
    surface: &Surface,
    set: &WorkingSet,
    curvature: &Curvature,
) -> Result<(Matrix, Matrix, Mat<f64>)> {
    let (roots, outputs) = (&surface.design.root_weights, set.outputs);
    let mut cross = Matrix::zeros(set.intercepts, width * outputs, WHAT)?;
    let mut corner = Mat::zeros(set.intercepts, set.intercepts);
    for k in 0..set.intercepts {
        let (mut image, n) = (vec![0.0; roots.len() * outputs], roots.len());
        image[k * n..][..n].copy_from_slice(roots);
        curvature.apply(&mut image);
        image
            .chunks(n)
            .enumerate()
            .for_each(|(other, image)| corner[(other, k)] = dot(image, roots));
        let mut dots = Matrix::zeros(width, outputs, WHAT)?;
        let image = faer::MatRef::from_column_major_slice(&image, n, outputs);
        columns.dots_with_many(Pick::Run(0, width), image, dots.view_mut())?;
        (0..width * outputs)
            .for_each(|slope| cross.col_mut(slope)[k] = dots.col(slope % outputs)[slope / outputs]);
    }
    let (inverse, mut means) =
        (invert(corner)?, Matrix::zeros(set.intercepts, width * outputs, WHAT)?);
    multiply(means.view_mut(), 1.0, inverse.as_ref(), cross.view());
    Ok((cross, means, inverse))
}

/// The inverse of the intercepts' Hessian. Of several, the stiffest is held still, as in `references`.
fn invert(mut corner: Mat<f64>) -> Result<Mat<f64>> {
    let (size, trace) =
        (corner.nrows(), corner.diagonal().column_vector().sum().abs().max(f64::MIN_POSITIVE));
    if let Some(held) =
        (0..size).max_by(|&a, &b| corner[(a, a)].total_cmp(&corner[(b, b)])).filter(|_| size > 1)
    {
        corner.row_mut(held).fill(0.0);
        corner.col_mut(held).fill(0.0);
        corner[(held, held)] = f64::MAX;
    }
    let mut damping = CORNER_DAMPING;
    while damping < 1.0 / CORNER_DAMPING {
        if let Ok(factor) = corner.llt(Side::Lower) {
            return Ok(factor.inverse());
        }
        corner
            .diagonal_mut()
            .column_vector_mut()
            .iter_mut()
            .for_each(|entry| *entry += damping * trace);
        damping *= 100.0;
    }
    Err(Error::Invalid("the curvature of the loss is not finite".into()))
}
