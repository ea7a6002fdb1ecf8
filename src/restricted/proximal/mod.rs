//! Proximal Newton (Lee, Sun and Saunders, SIAM J. Optim. 24, 2014), for every loss but squared error.
//!
//! Each step minimises the penalty plus a quadratic model of the loss, and a line search guards it.
//! Only the gradient has to be exact, and it is the costly part, so several λ may be under way at
//! once and share each pass over x. Their steps come from one kept Hessian (`kept.rs`) or, where
//! there are too many slopes to factor, from coordinate descent with a λ in each lane (`lanes/`).

mod divergence;
mod iterate;
mod kept;
mod lanes;
mod model;
mod precise;
mod search;

use std::sync::Arc;

use divergence::Watch;
use iterate::{Iterate, Surface};
use kept::{EXTRAPOLATED, KeptHessian};
use lanes::{InLanes, MOST_DENSE_ROWS};
use search::Search;

use super::evaluation::{Assessment, Derivatives, Evaluation};
use super::{Objective, WorkingSet};
use crate::certificate::Judge;
use crate::design::Design;
use crate::error::Result;
use crate::hessian::policy::SMALL_COPY;
use crate::linalg::Matrix;
use crate::linalg::kernels::max_abs;
use crate::loss::ScaledLoss;
use crate::penalty::Level;
use crate::runtime::Context;
use crate::solver::{Attempt, Goal, Point, Solver, Stage, Trail};

/// With this many rows per column, a copy of x would be large, and reading it in place is as fast.
const TALL: usize = 4;
/// A tall x with no more columns than this is not worth screening.
const FEW_COLUMNS: usize = 100;
const NEARLY_WHOLE: f64 = 0.6;
/// The hardest λ that can be solved, those of nearly piecewise linear losses, take a few hundred steps.
const MOST_STEPS: usize = 1000;

/// What stays the same while some λ are solved.
struct Scene<'s, 'a> {
    objective: &'s Objective<'a>,
    surface: &'s Surface<'a>,
    set: &'s WorkingSet,
    goals: &'s [Goal],

    /// The solutions just before the goals, in order.
    before: &'s [Known],
    l1_max: f64,
}

/// A solution, as it was evaluated.
struct Known {
    level: Level,
    iterate: Iterate,
    /// The columns whose slopes grow without bound.
    diverging: Vec<usize>,
}

pub struct ProximalNewton<'a> {
    objective: &'a Objective<'a>,
    surface: Surface<'a>,
    max_steps: usize,
    kept: KeptHessian<'a>,
    lanes: InLanes,
    /// The latest solutions on this working set.
    known: Vec<Known>,
}

impl<'a> ProximalNewton<'a> {
    pub fn new(
        objective: &'a Objective<'a>,
        loss: &'a ScaledLoss,
        solver: Solver,
        context: &Context,
    ) -> Result<Self> {
        let design = objective.data.design(context).expect("only squared error works from moments");
        let (n, p) = design.x.shape();
        // Lanes need a copy, but have no use for one of a taller x.
        let copier = if n > MOST_DENSE_ROWS * p {
            context.with_copies_up_to(SMALL_COPY)
        } else {
            context.clone()
        };
        let columns = objective.data.design(&copier).expect("as above").rows()?.columns.into();
        Ok(Self {
            objective,
            surface: Surface { loss, design, columns },
            max_steps: solver.max_iterations().min(MOST_STEPS),
            kept: KeptHessian::new(solver),
            lanes: InLanes::new(solver),
            known: Vec::new(),
        })
    }

    pub fn push(&mut self, new: &[usize]) -> Result<()> {
        self.known.clear();
        self.kept.discard();
        Arc::get_mut(&mut self.surface.columns).expect("only a Hessian shares them").push(new)
    }

    /// Follows a change of the working set's terms, and keeps the Hessian.
    pub fn adopt_terms(&mut self, set: &WorkingSet) {
        self.kept.adopt_terms(set);
    }

    /// Whether to take all columns of x, when `len` are wanted.
    pub fn pays_to_complete(&self, len: usize) -> bool {
        let (n, p) = self.surface.design.x.shape();
        n > TALL * p && (p <= FEW_COLUMNS || len as f64 > NEARLY_WHOLE * p as f64)
    }

    pub fn wants_batches(&self) -> bool {
        self.lanes.is_wanted()
    }

    /// Solves the first of `goals`, and as many after it as can share its passes over x.
    pub fn solve(
        &mut self,
        set: &WorkingSet,
        goals: &[Goal],
        trail: &Trail,
        l1_max: f64,
    ) -> Result<Vec<Attempt>> {
        let is_routine = |goal: &&Goal| goal.stage == Stage::First && goal.level.lambda() > 0.0;
        let routine = goals.iter().take_while(is_routine).count();
        if routine > 0 && self.lanes.is_wanted() {
            let (attempts, iterates) =
                self.lanes.solve(&self.surface, set, &goals[..routine], trail, self.max_steps)?;
            if let Some(last) = attempts.last() {
                self.known.extend(goals.iter().zip(iterates).map(|(goal, iterate)| Known {
                    level: goal.level,
                    iterate,
                    diverging: Vec::new(),
                }));
                self.lanes.consider(&self.surface, set, &last.point);
                return Ok(attempts);
            }
        }
        self.recall(set, trail)?;
        let mut scene = Scene {
            objective: self.objective,
            surface: &self.surface,
            set,
            goals,
            before: &self.known,
            l1_max,
        };
        scene.goals = &goals[..if self.kept.window(&scene).0 > 1 { routine.max(1) } else { 1 }];
        let searches = scene.run(&mut self.kept, self.max_steps)?;
        let attempts = searches.into_iter().map(|(search, diverging)| {
            let Search { level, base, steps, route, exact_to, .. } = search;
            let point = Point::without_gradient(level, base.beta.clone());
            self.known.push(Known { level, iterate: base, diverging });
            Attempt { point, steps, route, exact_to }
        });
        let attempts: Vec<Attempt> = attempts.collect();
        self.lanes.consider(&self.surface, set, &attempts[attempts.len() - 1].point);
        Ok(attempts)
    }

    /// Makes the known solutions end with the `trail`.
    fn recall(&mut self, set: &WorkingSet, trail: &Trail) -> Result<()> {
        let serves = |known: &Known| known.iterate.beta == trail.last.beta;
        if let Some(last) = self.known.iter().rposition(serves) {
            self.known.truncate(last + 1);
            self.known[last].level = trail.last.level;
            return Ok(());
        }
        let points = [&trail.earlier, &trail.last];
        let points = &points[usize::from(trail.earlier.level == trail.last.level)..];
        let padded = |point: &&Point| {
            point.beta.iter().copied().chain(std::iter::repeat(0.0)).take(set.terms.len()).collect()
        };
        let iterates = self.surface.evaluate(set, points.iter().map(padded).collect())?;
        let known = points.iter().zip(iterates).map(|(point, iterate)| Known {
            level: point.level,
            iterate,
            diverging: Vec::new(),
        });
        self.known.extend(known);
        Ok(())
    }

    /// With gradients on the working set alone, unless they are wanted on `all` columns of x.
    pub fn evaluate(
        &mut self,
        set: &WorkingSet,
        betas: &[&[f64]],
        all: bool,
    ) -> Result<Evaluation<'a>> {
        let (loss, mut assessments) = (self.surface.loss, Vec::new());
        let mut gradients = Matrix::zeros(set.terms.len(), betas.len(), "the gradients")?;
        for (k, &beta) in betas.iter().enumerate() {
            let fresh;
            let (iterate, diverging) =
                match self.known.iter().rev().find(|known| known.iterate.beta == beta) {
                    Some(known) => (&known.iterate, known.diverging.clone()),
                    None => {
                        fresh = self.surface.evaluate(set, vec![beta.to_vec()])?;
                        (&fresh[0], Vec::new())
                    }
                };
            gradients.col_mut(k).copy_from_slice(&iterate.gradient);
            assessments.push(Assessment {
                explained: if loss.null_loss > 0.0 {
                    1.0 - iterate.loss.max(0.0) / loss.null_loss
                } else {
                    0.0
                },
                null_deviance: if loss.null_loss > 0.0 { 2.0 * loss.null_loss } else { 1.0 },
                imprecision: 0.0,
                curvature: iterate.curvature.min(1.0),
                judge: Judge::with_noise(iterate.noise),
                intercept_gradient: max_abs(&iterate.gradient[..set.intercepts]),
                diverging,
            });
        }
        self.known.drain(..self.known.len().saturating_sub(betas.len() + EXTRAPOLATED));
        let derivatives = match all && !set.is_whole() {
            true => {
                Derivatives::Residuals(self.surface.design.clone(), self.residuals(set, betas)?)
            }
            false => Derivatives::Gradients(gradients),
        };
        Ok(Evaluation { assessments, derivatives })
    }

    /// A column for each output of each of `betas`.
    fn residuals(&self, set: &WorkingSet, betas: &[&[f64]]) -> Result<Matrix> {
        let Design { root_weights, context, .. } = &*self.surface.design;
        let (n, outputs) = (root_weights.len(), set.outputs);
        let (mut fits, mut curvature) = (self.surface.fits(set, betas)?, vec![0.0; n * outputs]);
        for (fits, beta) in fits.chunks_mut(n * outputs).zip(betas) {
            self.surface.loss.respond(0..n, &beta[..set.intercepts], fits, &mut curvature);
            context.check()?;
        }
        Matrix::copy_of(
            faer::MatRef::from_column_major_slice(&fits, n, betas.len() * outputs),
            "the residuals",
        )
    }
}

impl<'a> Scene<'_, 'a> {
    /// The finished searches for the first goals, each with its diverging columns.
    fn run(
        &self,
        stepper: &mut KeptHessian<'a>,
        max_steps: usize,
    ) -> Result<Vec<(Search, Vec<usize>)>> {
        let (mut searches, mut open) = (Vec::<Search>::new(), Vec::<usize>::new());
        let mut watch = Watch::new(&self.goals[0]);
        while searches.len() < self.goals.len() || !open.is_empty() {
            self.surface.design.context.check()?;
            let (width, entrants) = stepper.window(self);
            let is_calm = open.iter().all(|&k| !searches[k].wants_hessian);
            let room = if is_calm { entrants.min(width.saturating_sub(open.len())) } else { 0 };
            for goal in self.goals.iter().skip(searches.len()).take(room) {
                let nearest =
                    searches.iter().rev().find(|search| search.is_own).map(|search| &search.base);
                let base = nearest.unwrap_or(&self.before[self.before.len() - 1].iterate).clone();
                open.push(searches.len());
                searches.push(Search::new(self.set, goal, base));
            }
            let mut going = Vec::new();
            for k in open {
                let search = &mut searches[k];
                if !(watch.has_ended(self, search)?
                    || search.is_stuck()
                    || search.steps.outer >= max_steps)
                {
                    going.push(k);
                }
            }
            open = going;
            if open.is_empty() {
                continue;
            }
            stepper.propose(self, &mut searches, &open)?;
            let trials =
                open.iter().map(|&k| searches[k].trial.take().expect("a trial was proposed"));
            let trials = self.surface.evaluate(self.set, trials.collect())?;
            for (&k, trial) in open.iter().zip(trials) {
                let outcome = searches[k].judge(self.set, trial);
                stepper.learn(&mut searches[k], outcome);
            }
        }
        Ok(searches
            .into_iter()
            .map(|search| (search, std::mem::take(&mut watch.diverging)))
            .collect())
    }
}
