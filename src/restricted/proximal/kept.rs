//! Steps from one Hessian, which serves every λ under way until a new one has paid for itself.

use super::Scene;
use super::iterate::Iterate;
use super::model::{Centre, Model};
use super::search::{Outcome, Search, combine};
use crate::error::Result;
use crate::linalg::kernels::max_abs;
use crate::restricted::WorkingSet;
use crate::solver::{Form, Goal, Groups, Method, Route, Solver, Stage, Steps};

/// What a step cuts the error to with a Hessian that is good enough, and with one that is of no use.
const GOOD_CONTRACTION: f64 = 0.015;
const POOR_CONTRACTION: f64 = 0.5;
/// The model is solved to this share of the error, and at best to this share of the tolerance.
const MODEL_ACCURACY: f64 = 2e-3;
const FINEST: f64 = 0.3;
/// Without a factor, each digit of a step costs as much as a new step.
const MATRIX_FREE_ACCURACY: f64 = 0.02;
/// The damping keeps a step within this many times the loss's reach, until steps begin to fail.
const LONGEST_STEP: f64 = 50.0;
const CAUTION_GROWTH: f64 = 5.0;
const CAUTION_DECAY: f64 = 2.0;
const MOST_CAUTION: f64 = 1e4;
/// Every row keeps some curvature, so that no column becomes constant.
const LEAST_DAMPING: f64 = 1e-30;
/// The most solutions that a new λ is extrapolated from.
pub const EXTRAPOLATED: usize = 4;
/// How many of their own spacings so many solutions, and two, may be extrapolated by.
const CURVED_AHEAD: f64 = 2.5;
const LINEAR_AHEAD: f64 = 8.0;

/// With this many rows per slope, a factor for each λ under way costs next to nothing.
const TALL: usize = 16;
/// How many λ keep the processor busy, by the entries of x in use: the more there are, the further
/// away is the memory that they come from.
const WINDOWS: [(usize, usize); 4] = [(1 << 16, 1), (1 << 19, 4), (1 << 22, 8), (usize::MAX, 12)];
/// A search takes about this many passes.
const PASSES: usize = 5;

/// Rough costs, in multiply-adds of a matrix product: of one with a single vector, of evaluating
/// the loss in one row, of preparing one entry for a Hessian, and of a step's bookkeeping per slope.
const VECTOR_COST: f64 = 3.0;
const ROW_COST: f64 = 80.0;
const ENTRY_COST: f64 = 30.0;
const SLOPE_COST: f64 = 500.0;

pub struct KeptHessian<'a> {
    solver: Solver,
    model: Option<Model<'a>>,
    /// The solver of each search under way, with its factor, and those that are free.
    busy: Vec<(usize, Box<dyn Method>)>,
    free: Vec<Box<dyn Method>>,
    /// Passes that a new Hessian would have saved.
    wasted: f64,
    caution: f64,
    /// That of the last step.
    route: Route,
}

impl<'a> KeptHessian<'a> {
    pub fn new(solver: Solver) -> Self {
        Self {
            solver,
            model: None,
            busy: Vec::new(),
            free: Vec::new(),
            wasted: 0.0,
            caution: 1.0,
            route: Route::NullModel,
        }
    }

    pub fn discard(&mut self) {
        (self.model, self.busy, self.free, self.wasted) = (None, Vec::new(), Vec::new(), 0.0);
    }

    pub fn adopt_terms(&mut self, set: &WorkingSet) {
        self.model.iter_mut().for_each(|model| model.adopt_terms(set));
    }

    /// Whether the last step went by conjugate gradients alone, and so left nothing worth keeping.
    fn is_matrix_free(&self) -> bool {
        self.route == Route::ActiveSet(Form::MatrixFree)
    }

    /// What a new Hessian costs, in passes of one λ.
    fn price(&self, scene: &Scene) -> f64 {
        if self.is_matrix_free() {
            return 0.0;
        }
        let (n, outputs) = (scene.surface.columns.n_rows() as f64, scene.set.outputs as f64);
        let (entries, width) =
            (scene.surface.entries(scene.set) as f64, self.window(scene).0 as f64);
        let slopes = self.model.as_ref().map_or(0, Model::len) as f64;
        let per_entry = if width * outputs > 1.0 { 1.5 } else { VECTOR_COST };
        let pass = outputs * (2.0 * per_entry * entries + ROW_COST * n)
            + 4.0 * VECTOR_COST * slopes * slopes
            + SLOPE_COST * scene.set.terms.len() as f64;
        let gram = entries / scene.set.len().max(1) as f64 * slopes * slopes * 0.75;
        let coupling = if outputs > 1.0 || scene.surface.loss.couples_rows() {
            ROW_COST * n * outputs * slopes
        } else {
            0.0
        };
        (ENTRY_COST * entries * outputs + gram + coupling + width * slopes.powi(3) / 3.0) / pass
            + 1.0
    }

    fn renew(&mut self, scene: &Scene<'_, 'a>, searches: &mut [Search], at: usize) -> Result<()> {
        self.discard();
        searches.iter_mut().for_each(Search::forget);
        let search = &mut searches[at];
        let violation = max_abs(&search.base.violations(scene.set, search.level));
        let damping = self.caution * violation / (LONGEST_STEP * scene.surface.loss.reach());
        self.model = Some(Model::new(
            scene.surface,
            scene.set,
            &search.base,
            damping.max(LEAST_DAMPING),
            self.solver,
        )?);
        self.caution = (self.caution / CAUTION_DECAY).max(1.0);
        search.wants_hessian = false;
        Ok(())
    }

    /// Gives search `k` its next trial point.
    fn step(&mut self, scene: &Scene<'_, 'a>, searches: &mut [Search], k: usize) -> Result<()> {
        let (set, goal, is_new) = (scene.set, &scene.goals[k], searches[k].steps.outer == 0);
        if let Some(guess) = goal.guess.as_ref().filter(|_| is_new) {
            searches[k].try_guess(guess.clone());
            return Ok(());
        }
        let is_precise = goal.stage == Stage::Precise;
        if self.model.is_none() || searches[k].wants_hessian || is_precise {
            self.renew(scene, searches, k)?;
        }
        let moved = match is_new {
            _ if is_precise => None,
            true => extrapolate(scene, &searches[..k], goal),
            false => searches[k].accelerated(set),
        };
        let missing = |this: &Self, search: &Search| {
            let model = this.model.as_ref().expect("it has been made");
            let missing = model.missing(
                set,
                goal.level,
                &centre(&search.base, &moved),
                scene.surface.columns.n_rows(),
            );
            (missing, model.can_grow())
        };
        let (mut new, can_grow) = missing(self, &searches[k]);
        if !new.is_empty() && !can_grow {
            self.renew(scene, searches, k)?;
            new = missing(self, &searches[k]).0;
        }
        let accuracy = if self.is_matrix_free() { MATRIX_FREE_ACCURACY } else { MODEL_ACCURACY };
        let (search, model) = (&mut searches[k], self.model.as_mut().expect("it has been made"));
        if !new.is_empty() {
            model.push(set, &new)?;
        }

        if self.busy.iter().all(|entry| entry.0 != k) {
            let make = || match set.blocks.is_empty() || goal.level.l1 == 0.0 {
                true => self.solver.method(),
                false => Box::new(Groups::new(self.solver.max_iterations())),
            };
            self.busy.push((k, self.free.pop().unwrap_or_else(make)));
        }
        let kept = &mut self.busy.iter_mut().find(|entry| entry.0 == k).expect("it has one").1;
        let mut by_qr = if !is_precise || model.has_blocks(goal.level) {
            None
        } else {
            model.by_qr(scene.objective, scene.surface, set, &search.base)?
        };
        let method: &mut dyn Method =
            if let Some(method) = &mut by_qr { method } else { &mut **kept };
        let eps = if search.is_idle() {
            0.0
        } else {
            (accuracy * search.error.min(1.0)).max(FINEST * goal.eps)
        };
        let inner = Goal { is_step: true, ..Goal::alone(goal.level, eps, goal.stage) };
        let attempt =
            model.minimise(method, set, inner, &centre(&search.base, &moved), scene.l1_max)?;
        search.steps += Steps { outer: 1, inner: attempt.steps.outer };
        (self.route, search.route, search.exact_to) =
            (attempt.route, attempt.route, attempt.exact_to);
        (search.trial, search.is_plain) = (Some(attempt.point.beta), moved.is_none());
        Ok(())
    }
}

impl<'a> KeptHessian<'a> {
    /// How many λ may be under way, and how many may join them in one pass.
    pub fn window(&self, scene: &Scene) -> (usize, usize) {
        let is_tall = scene.surface.columns.n_rows() >= TALL * scene.set.terms.len();
        let fitting = WINDOWS
            .iter()
            .find(|window| scene.surface.entries(scene.set) <= window.0)
            .map_or(1, |window| window.1);
        let width = if is_tall { fitting.div_ceil(scene.set.outputs) } else { 1 };
        (width, width.div_ceil(PASSES))
    }

    /// Gives each of the `open` searches that has none a trial point.
    pub fn propose(
        &mut self,
        scene: &Scene<'_, 'a>,
        searches: &mut [Search],
        open: &[usize],
    ) -> Result<()> {
        // A new call numbers its searches from 0 again, and takes over the solver of the last.
        let ended = self
            .busy
            .extract_if(.., |entry| !open.contains(&entry.0) || searches[entry.0].steps.outer == 0);
        self.free.extend(ended.map(|entry| entry.1));
        if self.wasted > self.price(scene) {
            let newest = open.iter().rev().find(|&&k| searches[k].is_own).unwrap_or(&open[0]);
            self.renew(scene, searches, *newest)?;
        }
        for &k in open {
            if searches[k].trial.is_none() {
                self.step(scene, searches, k)?;
            }
        }
        Ok(())
    }

    pub fn learn(&mut self, search: &mut Search, outcome: Outcome) {
        match outcome {
            Outcome::Taken(contraction) => {
                let is_poor = contraction > POOR_CONTRACTION && !search.is_solved();
                search.wants_hessian |= is_poor && search.was_slow;
                search.was_slow = is_poor;
                if search.steps.outer > 1 {
                    self.wasted +=
                        (1.0 - contraction.ln() / GOOD_CONTRACTION.ln()).clamp(0.0, 1.0).max(0.0);
                }
            }
            Outcome::Refused if search.is_plain => {
                self.caution = (self.caution * CAUTION_GROWTH).min(MOST_CAUTION);
                search.wants_hessian = true;
            }
            Outcome::Refused => self.wasted += 1.0,
        }
    }
}

fn centre<'c>(base: &'c Iterate, moved: &'c Option<(Vec<f64>, Vec<f64>)>) -> Centre<'c> {
    let (beta, gradient) =
        moved.as_ref().map_or((&base.beta, &base.gradient), |(beta, gradient)| (beta, gradient));
    Centre { start: &base.beta, beta, gradient }
}

/// The slopes and the gradient at `goal`, on the polynomial in log λ through the last few points.
/// The two agree to second order even where the path has a knot, which the model's step then finds.
fn extrapolate(scene: &Scene, earlier: &[Search], goal: &Goal) -> Option<(Vec<f64>, Vec<f64>)> {
    let solved = scene.before.iter().map(|known| (known.level, &known.iterate));
    let under_way =
        earlier.iter().filter(|search| search.is_own).map(|search| (search.level, &search.base));
    let mut points: Vec<(f64, &Iterate)> = solved
        .chain(under_way)
        .rev()
        .take(EXTRAPOLATED)
        .map(|(level, point)| (level.lambda().ln(), point))
        .collect();
    let at = goal.level.lambda().ln();
    let ahead = |k: usize| {
        Some((points[0].0 - at) / (points.get(k)?.0 - points[k - 1].0)).filter(|&ahead| ahead > 0.0)
    };
    ahead(1).filter(|&ahead| ahead <= LINEAR_AHEAD)?;
    let near =
        (1..points.len()).take_while(|&k| ahead(k).is_some_and(|ahead| ahead <= CURVED_AHEAD));
    points.truncate(1 + near.count().max(1));
    let lagrange = |k: usize| {
        let others = points.iter().enumerate().filter(|other| other.0 != k);
        others.map(|(_, other)| (at - other.0) / (points[k].0 - other.0)).product::<f64>()
    };
    Some(combine(points[0].1, (1..points.len()).map(|k| (points[k].1, lagrange(k)))))
}
