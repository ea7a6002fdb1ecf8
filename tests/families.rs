//! The other losses, groups and several outputs through the crate, against closed forms.

use elnet_rs::{
    Data, Error, Family, Measure, Moments, Options, Path, Problem, ProblemBuilder, Runtime, Status,
    Ties,
};
use ndarray::{Array1, Array2, array};
use rand::{RngExt, SeedableRng, rngs::StdRng};

const COX: Family = Family::Cox { ties: Ties::Efron };

fn solve(builder: ProblemBuilder, data: &Data, alpha: f64, lambda: f64) -> Path {
    builder.build(data).unwrap().path(alpha, &[lambda], &Options::default()).unwrap()
}

#[track_caller]
fn assert_close(found: impl IntoIterator<Item = f64>, expected: &[f64]) {
    let found: Vec<f64> = found.into_iter().collect();
    let agree = found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-7);
    assert!(agree && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

/// One dummy, which is 0 in the first four of eight rows.
fn dummy() -> Array2<f64> {
    Array2::from_shape_fn((8, 1), |(i, _)| f64::from(i >= 4))
}

/// Three centred, orthogonal columns of variance 1.
fn orthogonal() -> Array2<f64> {
    Array2::from_shape_fn((8, 3), |(i, j)| if i >> j & 1 == 0 { 1.0 } else { -1.0 })
}

#[test]
fn without_a_penalty_each_level_gets_its_own_mean() {
    let (x, y) = (dummy(), array![0.1, 0.2, 0.3, 0.4, 0.9, 0.6, 0.7, 0.8]);
    for family in [
        Family::Binomial,
        Family::Poisson,
        Family::Gamma,
        Family::Tweedie { power: 1.3 },
        Family::Huber { delta: 1.0 },
    ] {
        let path =
            solve(Problem::builder().family(family), &Data::new(x.view(), &y).unwrap(), 1.0, 0.0);
        assert_eq!(path.status(), Status::Solved);
        assert_close(
            path.model(0).unwrap().predict(array![[0.0], [1.0]].view()).unwrap(),
            &[0.25, 0.75],
        );
    }
}

#[test]
fn a_poisson_lasso_moves_each_rate_by_its_threshold() {
    let (x, counts) = (dummy(), array![1.0, 0.0, 2.0, 1.0, 5.0, 3.0, 4.0, 8.0]);
    let exposure = array![1.0, 2.0, 3.0, 4.0, 1.0, 1.0, 2.0, 1.0];
    let data = Data::new(x.view(), &counts).unwrap().with_offset(&exposure.ln()).unwrap();
    let model =
        solve(Problem::builder().family(Family::Poisson), &data, 1.0, 0.25).model(0).unwrap();
    let rates = model.response(array![[0.0], [1.0]].view(), Some(Array2::zeros((2, 1)).view()));
    assert_close(rates.unwrap(), &[(4.0 + 2.0) / 10.0, (20.0 - 2.0) / 5.0]);
    assert!(model.predict(x.view()).unwrap_err().to_string().contains("offset"));
}

#[test]
fn multinomial_probabilities_are_the_shares_of_each_level() {
    let (x, y) = (dummy(), array![0.0, 0.0, 1.0, 2.0, 0.0, 1.0, 2.0, 2.0]);
    for grouped in [false, true] {
        let builder = Problem::builder().family(Family::Multinomial { grouped });
        let model = solve(builder, &Data::new(x.view(), &y).unwrap(), 1.0, 0.0).model(0).unwrap();
        assert_close(
            model.response(array![[0.0], [1.0]].view(), None).unwrap(),
            &[0.5, 0.25, 0.25, 0.25, 0.25, 0.5],
        );
        assert_close([(0..3).map(|k| model.coefficients().slopes(k)[0]).sum()], &[0.0]);
    }
}

#[test]
fn separation_is_reported_with_its_column() {
    let x = array![[0.3, 0.0], [0.1, 0.0], [0.2, 0.0], [0.4, 0.0], [0.5, 1.0], [0.0, 1.0]];
    let data = Data::new(x.view(), &[0.0, 1.0, 0.0, 1.0, 1.0, 1.0]).unwrap();
    let builder = Problem::builder().family(Family::Binomial);
    assert_eq!(solve(builder.clone(), &data, 1.0, 0.01).status(), Status::Solved);
    for path in [
        solve(builder.clone(), &data, 1.0, 0.0),
        solve(builder.penalty_factor(&[1.0, 0.0]), &data, 1.0, 0.01),
    ] {
        assert_eq!((path.status(), path.diverging), (Status::Diverges, vec![1]));
    }
}

#[test]
fn cox_on_three_rows() {
    // The partial likelihood is r/(2r + 1) · 1/(r + 1), which is greatest at r² = 1/2.
    let (x, y) = (array![[1.0], [0.0], [1.0]], array![[1.0, 1.0], [2.0, 1.0], [3.0, 0.0]]);
    let data = Data::with_responses(x.view(), &y).unwrap();
    let (model, r) =
        (solve(Problem::builder().family(COX), &data, 1.0, 0.0).model(0).unwrap(), 0.5f64.sqrt());
    assert_close(model.predict(x.view()).unwrap(), &[r, 1.0, r]);
    let hazards = [0.0, 1.0 / (2.0 * r + 1.0), 1.0 / (2.0 * r + 1.0) + 1.0 / (r + 1.0)];
    assert_close(
        model.survival(&[0.0], None, &[0.5, 1.0, 9.0]).unwrap(),
        &hazards.map(|h| (-h).exp()),
    );
}

#[test]
fn a_group_of_orthogonal_columns_shrinks_as_a_whole() {
    let x = orthogonal();
    let y = x.dot(&array![3.0, 0.4, 4.0]);
    let path = solve(
        Problem::builder().feature_groups(&[7, 1, 7]),
        &Data::new(x.view(), &y).unwrap(),
        0.5,
        1.0,
    );
    let kept = (1.0 - 0.5 * 2f64.sqrt() / 5.0) / (1.0 + 0.5 * 2f64.sqrt());
    assert_close(path.coefficients.slopes(0), &[3.0 * kept, 0.0, 4.0 * kept]);
}

#[test]
fn several_responses_shrink_together_from_rows_or_from_moments() {
    let x = orthogonal();
    let y = x.dot(&array![[3.0, 4.0], [0.6, 0.6], [0.0, 2.0]]) + array![10.0, 20.0];
    let data = Data::with_responses(x.view(), &y).unwrap();
    let moments = Moments::of(&data, &Runtime::default()).unwrap();
    for problem in [
        Problem::builder().build(&data).unwrap(),
        Problem::builder().build_from_moments(&moments).unwrap(),
    ] {
        let models = problem.path(1.0, &[1.0], &Options::default()).unwrap().coefficients;
        assert_close(models.intercepts().to_vec(), &[10.0, 20.0]);
        assert_close(
            models.slopes(0).into_iter().chain(models.slopes(1)),
            &[2.4, 0.0, 0.0, 3.2, 0.0, 1.0],
        );
    }
}

#[test]
fn relaxing_undoes_the_shrinkage_on_the_support() {
    let x = orthogonal();
    let problem = Problem::new(x.view(), &x.dot(&array![3.0, 0.4, -2.0])).unwrap();
    let lasso = problem.path(1.0, &[1.0], &Options::default()).unwrap().coefficients;
    let refits = problem.refit_supports(&lasso, 1e-7).unwrap();
    let halfway = lasso.towards(&refits.coefficients, 0.5).unwrap();
    assert_eq!(refits.relaxed, [true]);
    assert_close(halfway.slopes(0), &[2.5, 0.0, -1.5]);
    assert_close(problem.deviance_ratios(&halfway).unwrap(), &[1.0 - 0.66 / 13.16]);
}

#[test]
fn rank_measures_equal_a_count_of_pairs() {
    let (mut rng, n) = (StdRng::seed_from_u64(0), 60);
    let mut whole =
        |most: i32| Array1::from_shape_simple_fn(n, || f64::from(rng.random_range(0..most)));
    let (risk, start, length, event, weights) =
        (whole(9), whole(4), whole(6) + 1.0, whole(2), whole(3));
    let (stop, strata) = (&start + &length, whole(2).mapv(|label| label as usize));
    let share_in_order = |is_pair: &dyn Fn(usize, usize) -> bool| {
        let pairs =
            (0..n).flat_map(|i| (0..n).map(move |j| (i, j))).filter(|&(i, j)| is_pair(i, j));
        let terms = pairs.map(|(i, j)| {
            (
                weights[i] * weights[j],
                f64::from(risk[i] > risk[j]) + f64::from(risk[i] == risk[j]) / 2.0,
            )
        });
        let (right, all) = terms
            .fold((0.0, 0.0), |sums, (weight, score)| (sums.0 + weight * score, sums.1 + weight));
        right / all
    };
    let (x, rows) = (risk.view().insert_axis(ndarray::Axis(1)), (0..n).collect::<Vec<_>>());
    let mut model = elnet_rs::Coefficients::new(1);
    model.push(0.0, [(0, 1.0)]).unwrap();
    let score = |measure: Measure, family, data: Data| {
        measure
            .score(
                family,
                &data.with_weights(&weights).unwrap(),
                &elnet_rs::Split { train: None, test: rows.clone() },
                &model,
                &Runtime::default(),
            )
            .unwrap()
    };

    let auc = score(Measure::Auc, Family::Binomial, Data::new(x, &event).unwrap());
    assert_close(auc, &[share_in_order(&|i, j| event[i] > event[j])]);
    let y = ndarray::stack![ndarray::Axis(1), start, stop, event];
    let concordance = score(
        Measure::CIndex,
        COX,
        Data::with_responses(x, &y).unwrap().with_strata(&strata).unwrap(),
    );
    let outlives = |i: usize, j: usize| {
        start[j] < stop[i] && (stop[j] > stop[i] || stop[j] == stop[i] && event[j] == 0.0)
    };
    assert_close(
        concordance,
        &[share_in_order(&|i, j| event[i] == 1.0 && strata[i] == strata[j] && outlives(i, j))],
    );
}

#[test]
fn what_does_not_suit_a_family_is_refused_by_name() {
    let (x, y) = (dummy(), array![0.0, 1.0, 2.0, 0.0, 1.0, 0.0, 0.0, 1.0]);
    let data = Data::new(x.view(), &y).unwrap();
    let error = Problem::builder().family(Family::Binomial).build(&data).unwrap_err();
    assert!(matches!(error, Error::Value { argument: "y", row: Some(2), .. }));
    for (builder, data, cause) in [
        (Problem::builder().family(COX), data.clone(), "(time, event)"),
        (
            Problem::builder().family(Family::Poisson),
            Data::new(x.view(), &[0.0; 8]).unwrap(),
            "all zero",
        ),
        (Problem::builder().family(Family::Tweedie { power: 2.0 }), data.clone(), "power"),
        (Problem::builder().feature_groups(&[0]).lower(&[0.0]), data.clone(), "bounds"),
        (Problem::builder(), data.clone().with_strata(&[0; 8]).unwrap(), "strata"),
    ] {
        assert!(builder.build(&data).unwrap_err().to_string().contains(cause), "{cause}");
    }
}
