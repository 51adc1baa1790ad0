//! The exact minimiser of `½‖y − Xβ‖² + Σ (l1ⱼ·|βⱼ| + ½·l2ⱼ·βⱼ²)`, from cross-products.
//!
//! Given which slopes are not 0, and their signs, the minimiser solves a linear system. Each round
//! moves towards that solution, and drops any slope that reaches 0 on the way. It then checks the
//! optimality condition `|xⱼᵀr| ≤ l1ⱼ` of the other features, and lets in those that break it. The
//! objective falls in every round, so no set of signs comes round again.

use super::point::{Penalty, Point, Term};
use super::products::Products;
use crate::linalg::growing_factor::{BLOCK, GrowingFactor};
use crate::numeric::real::{Dd, Real, dot, scaled, scattered};
use crate::numeric::thresholds::{
    ALPHA_ROUNDING, LARGEST_PENALTY, NOISE_MARGIN, PLAIN_REMAINDER, TRUSTED_TIE, WEAK_SIGNAL_SHARE,
};
use crate::runtime::threads;
use crate::{Error, Result};

/// What is known of each feature at the present penalty.
#[derive(Clone, Copy)]
struct Feature<T> {
    l1: T,
    l2: T,
    root_noise: f64,
    /// That of its slope, or 0 if it is not active.
    sign: f64,
    /// Whether it could not enter at this penalty, as it only ties with others.
    is_passed_over: bool,
}

pub struct ActiveSet<'a, T> {
    products: &'a Products<'a, T>,
    /// The target's column of `[X y]`.
    column: usize,
    positive: bool,
    features: Vec<Feature<T>>,
    /// The features in the factor, and their slopes.
    active: Vec<usize>,
    slopes: Vec<T>,
    factor: GrowingFactor<T>,
    /// The ridge part of the penalty that the factor holds.
    factored_l2: Option<Dd>,
    /// `Xᵀr`, `rᵀr`, and the root of the latter's error.
    gradient: Vec<T>,
    squares: T,
    root_error: f64,
    /// The size of the inverse of the active features' correlations, until they change.
    inflation: Option<f64>,
    room: Vec<T>,
}

impl<'a, T: Real> ActiveSet<'a, T> {
    /// `start` has features and their slopes in the user's units. It changes only the time taken.
    pub fn new(
        products: &'a Products<'a, T>,
        target: usize,
        positive: bool,
        start: &[(usize, Dd)],
    ) -> Self {
        let p = products.moments.features;
        let exponents = &products.moments.units.columns;
        let feature = |noise: &f64| Feature {
            l1: T::ZERO,
            l2: T::ZERO,
            root_noise: noise.sqrt(),
            sign: 0.0,
            is_passed_over: false,
        };
        let mut features: Vec<_> = products.noise[..p].iter().map(feature).collect();
        start.iter().for_each(|&(j, slope)| features[j].sign = slope.hi.signum());
        let in_units =
            |&(j, slope): &(usize, Dd)| slope.scaled(exponents[j] - exponents[p + target]);
        Self {
            products,
            column: p + target,
            positive,
            features,
            active: start.iter().map(|&(j, _)| j).collect(),
            slopes: start.iter().map(in_units).map(T::from_dd).collect(),
            factor: GrowingFactor::new(),
            factored_l2: None,
            gradient: vec![T::ZERO; p],
            squares: T::ZERO,
            root_error: products.noise[p + target].sqrt(),
            inflation: None,
            room: Vec::new(),
        }
    }

    /// The minimiser at a penalty, starting from that at the last one.
    pub fn solve(&mut self, penalty: Penalty) -> Result<Point> {
        self.set_penalty(penalty)?;
        let mut entrants = Vec::new();
        let mut is_careful = false;
        // Rounding alone can cause a cycle, and no true descent takes nearly so many rounds.
        let most_rounds = 100 + 10 * self.features.len();
        for round in 1..=most_rounds {
            self.descend()?;
            let has_stalled = entrants.iter().all(|&j: &usize| self.features[j].sign == 0.0);
            if is_careful && has_stalled {
                self.features[entrants[0]].is_passed_over = true;
            }
            is_careful = has_stalled && round > 1 && !is_careful;
            self.measure();
            self.find_entrants(&mut entrants);
            if entrants.is_empty() {
                return self.point(round, true);
            }
            if is_careful || !self.enter_together(&entrants)? {
                is_careful = true;
                entrants.truncate(1);
                self.enter_alone(entrants[0])?;
            }
        }
        self.descend()?;
        self.measure();
        self.point(most_rounds, false)
    }

    fn set_penalty(&mut self, penalty: Penalty) -> Result<()> {
        let moments = self.products.moments;
        let exponents = &moments.units.columns;
        let [l1, l2] = [penalty.l1, penalty.l2].map(|own| own * moments.weight);
        for (feature, &exponent) in self.features.iter_mut().zip(exponents) {
            let own_l1 = l1.scaled(-exponent - exponents[self.column]);
            let own_l2 = l2.scaled(-2 * exponent);
            let is_in_range = own_l1.hi < LARGEST_PENALTY && own_l2.hi < LARGEST_PENALTY;
            feature.l1 = if is_in_range { T::from_dd(own_l1) } else { T::from(LARGEST_PENALTY) };
            feature.l2 = if is_in_range { T::from_dd(own_l2) } else { T::ZERO };
            feature.is_passed_over = false;
        }
        if self.factored_l2.replace(l2) != Some(l2) {
            let earlier = self.active.drain(..).zip(self.slopes.drain(..));
            let earlier: Vec<_> = earlier
                .map(|(j, slope)| (j, std::mem::take(&mut self.features[j].sign), slope))
                .collect();
            self.factor.clear();
            self.inflation = None;
            earlier.chunks(BLOCK).try_for_each(|block| self.append(block))?;
        }
        Ok(())
    }

    fn diagonal(&self, j: usize) -> T {
        self.products.squares[j] + self.features[j].l2
    }

    /// Whether a slope must stop at 0. Without a penalty on its size, its sign is free.
    fn keeps_sign(&self, j: usize) -> bool {
        self.positive || self.features[j].l1.to_f64() > 0.0
    }

    /// By how much a feature breaks its optimality condition.
    #[inline(always)]
    fn violation(&self, j: usize) -> f64 {
        let gradient = self.gradient[j];
        let pull = if gradient.to_f64() < 0.0 && !self.positive { -gradient } else { gradient };
        (pull - self.features[j].l1).to_f64()
    }

    /// What rounding can make of a violation that is 0, for a feature with this root of noise.
    #[inline(always)]
    fn tolerance(&self, j: usize, root_noise: f64) -> f64 {
        NOISE_MARGIN * root_noise * self.root_error + ALPHA_ROUNDING * self.features[j].l1.to_f64()
    }

    fn activate(&mut self, j: usize, sign: f64, slope: T) {
        self.features[j].sign = sign;
        self.active.push(j);
        self.slopes.push(slope);
        self.inflation = None;
    }

    fn deactivate(&mut self, place: usize) {
        self.features[self.active.remove(place)].sign = 0.0;
        self.slopes.remove(place);
        self.factor.remove(place);
        self.inflation = None;
    }

    /// Moves to the minimiser for the active signs, dropping slopes that reach 0 before it.
    fn descend(&mut self) -> Result<()> {
        let mut goal = std::mem::take(&mut self.room);
        loop {
            if self.features.len() > 100 {
                threads::check()?;
            }
            let with_target = self.products.row(self.column);
            goal.clear();
            goal.extend(self.active.iter().map(|&j| {
                with_target[j].add_product(-self.features[j].l1, T::from(self.features[j].sign))
            }));
            self.factor.solve(&mut goal);
            let reach = |place: usize| {
                let j = self.active[place];
                let Feature { sign, root_noise, .. } = self.features[j];
                let (start, end) =
                    (sign * self.slopes[place].to_f64(), sign * goal[place].to_f64());
                let is_zero =
                    2.0 * end * self.diagonal(j).to_f64() <= self.tolerance(j, root_noise);
                (is_zero && self.keeps_sign(j))
                    .then(|| if start > 0.0 { start / (start - end.min(0.0)) } else { 0.0 })
            };
            let reaches: Vec<(usize, f64)> =
                (0..goal.len()).filter_map(|place| Some((place, reach(place)?))).collect();
            let Some(step) = reaches.iter().map(|&(_, reach)| reach).reduce(f64::min) else {
                self.room = std::mem::replace(&mut self.slopes, goal);
                return Ok(());
            };
            for (slope, &goal) in self.slopes.iter_mut().zip(&goal) {
                *slope = slope.add_product(T::from(step), goal - *slope);
            }
            // A step of NaN, after an overflow, drops them all.
            for &(place, _) in reaches.iter().rev().filter(|(_, reach)| !reach.gt(&step)) {
                self.deactivate(place);
            }
        }
    }

    fn measure(&mut self) {
        let Self { products, column, active, slopes, gradient, .. } = self;
        self.squares = products.residuals(*column, active, slopes, gradient);
        self.root_error = products.squares_error(*column, active, slopes).sqrt();
    }

    /// The features that break their conditions, those that would gain most first.
    fn find_entrants(&self, entrants: &mut Vec<usize>) {
        entrants.clear();
        entrants.extend((0..self.features.len()).filter(|&j| {
            let Feature { sign, root_noise, is_passed_over, .. } = self.features[j];
            sign == 0.0 && !is_passed_over && self.violation(j) > self.tolerance(j, root_noise)
        }));
        // Gains are cut to six digits or so, so that of two equal features the earlier comes first.
        let gain = |&j: &usize| self.violation(j) / self.diagonal(j).to_f64().sqrt();
        entrants.sort_by_cached_key(|j| std::cmp::Reverse(gain(j).to_bits() >> 32));
        entrants.truncate(BLOCK.max(self.active.len() / 2));
    }

    /// Lets in those that are plainly independent of the rest. Returns whether any was.
    fn enter_together(&mut self, entrants: &[usize]) -> Result<bool> {
        let before = self.active.len();
        for block in entrants.chunks(BLOCK) {
            let start = |&j: &usize| (j, self.gradient[j].to_f64().signum(), T::ZERO);
            self.append(&block.iter().map(start).collect::<smallvec::SmallVec<[_; BLOCK]>>())?;
        }
        Ok(self.active.len() > before)
    }

    /// Activates features, each with a sign and a slope, unless they are nearly dependent.
    fn append(&mut self, block: &[(usize, f64, T)]) -> Result<()> {
        let size = self.active.len();
        if size > 100 {
            threads::check()?;
        }
        let mut lanes = vec![[T::ZERO; BLOCK]; size];
        for (lane, &(j, ..)) in block.iter().enumerate() {
            let row = self.products.row(j);
            lanes.iter_mut().zip(&self.active).for_each(|(own, &other)| own[lane] = row[other]);
        }
        with_simd!(|_| self.factor.reduce_block(&mut lanes));
        let mut new_columns: Vec<Vec<T>> = Vec::new();
        for (lane, &(j, sign, slope)) in block.iter().enumerate() {
            let mut entries = Vec::new();
            let remainder = with_simd!(|_| {
                self.room.clear();
                self.room.extend(lanes.iter().map(|own| own[lane]));
                for (column, &other) in new_columns.iter().zip(&self.active[size..]) {
                    self.room.push(self.products.row(j)[other] - dot(column, &self.room));
                }
                self.factor.remainder(&self.room, self.diagonal(j), &mut entries)
            });
            let plain = PLAIN_REMAINDER * T::ROUNDOFF.sqrt() * self.diagonal(j).to_f64();
            if remainder.to_f64() > plain.max(NOISE_MARGIN * self.products.noise[j]) {
                self.factor.push(&entries, remainder)?;
                self.activate(j, sign, slope);
                new_columns.push(entries);
            }
        }
        Ok(())
    }

    /// An inactive feature's regression on the active ones.
    fn regression(&self, j: usize) -> Regression<T> {
        let mut slopes: Vec<T> = self.active.iter().map(|&i| self.products.row(j)[i]).collect();
        let mut entries = Vec::new();
        let remainder = with_simd!(|_| {
            self.factor.reduce(&mut slopes);
            let remainder = self.factor.remainder(&slopes, self.diagonal(j), &mut entries);
            slopes.copy_from_slice(&entries);
            self.factor.substitute(&mut slopes);
            remainder
        });
        let noise = self.products.squares_error(j, &self.active, &slopes);
        Regression { slopes, entries, remainder, noise }
    }

    /// Lets in a feature that may depend on the active ones. It can then take over from them with no
    /// change in the fit, and the penalty falls until one of them reaches 0 and makes room.
    fn enter_alone(&mut self, j: usize) -> Result<()> {
        let sign = self.gradient[j].to_f64().signum();
        let mut slope = T::ZERO;
        let mut found = self.regression(j);
        if self.violation(j) <= self.tolerance(j, found.noise.sqrt()) {
            return Ok(());
        }
        while found.is_dependent() {
            let reach = |(place, (&i, share)): (usize, (&usize, &T))| {
                let rate = sign * self.features[i].sign * share.to_f64();
                let is_real = rate * self.diagonal(i).to_f64() * rate > NOISE_MARGIN * found.noise;
                (rate > 0.0 && is_real && self.keeps_sign(i))
                    .then(|| (place, self.slopes[place].to_f64().abs() / rate))
            };
            let reaches = self.active.iter().zip(&found.slopes).enumerate().filter_map(reach);
            let Some((place, step)) = reaches.min_by(|a, b| a.1.total_cmp(&b.1)) else {
                return Ok(());
            };
            for (own, &share) in self.slopes.iter_mut().zip(&found.slopes) {
                *own = own.add_product(T::from(-sign * step), share);
            }
            slope = slope + T::from(sign * step);
            self.deactivate(place);
            found = self.regression(j);
        }
        self.factor.push(&found.entries, found.remainder)?;
        self.activate(j, sign, slope);
        Ok(())
    }

    /// Two steps of inverse iteration. The first measures many weak directions, and the second one.
    fn inflation(&mut self) -> f64 {
        if let Some(known) = self.inflation {
            return known;
        }
        let norms: Vec<f64> =
            self.active.iter().map(|&j| self.diagonal(j).to_f64().sqrt()).collect();
        let mut vector: Vec<f64> = self.active.iter().map(|&j| 3.5 * scattered(j + 1)).collect();
        let sizes = [(); 2].map(|()| {
            self.room.clear();
            self.room.extend(vector.iter().zip(&norms).map(|(value, norm)| T::from(value * norm)));
            self.factor.solve(&mut self.room);
            for ((value, own), norm) in vector.iter_mut().zip(&self.room).zip(&norms) {
                *value = own.to_f64() * norm;
            }
            dot(&vector, &vector).sqrt()
        });
        *self.inflation.insert(sizes[0].max(sizes[1] / sizes[0]))
    }

    /// How far the standardised slopes would move if a feature that is near its condition entered.
    /// A close tie is trusted: only an exact dependency, or the very penalty at a knot, gives one.
    fn doubt_of_zeros(&self) -> f64 {
        let mut worst = 0.0_f64;
        for (j, feature) in self.features.iter().enumerate().filter(|(_, own)| own.sign == 0.0) {
            let tolerance = self.tolerance(j, feature.root_noise);
            let violation = self.violation(j);
            let is_trusted = violation.abs().max(tolerance) <= TRUSTED_TIE * feature.l1.to_f64();
            if violation <= -tolerance || is_trusted || self.diagonal(j).to_f64() == 0.0 {
                continue;
            }
            let found = self.regression(j);
            let tolerance = self.tolerance(j, found.noise.sqrt());
            let doubt = if found.is_dependent() {
                if T::IS_DOUBLE_DOUBLE && violation <= tolerance { 0.0 } else { f64::INFINITY }
            } else {
                let spread = (self.diagonal(j).to_f64() * found.noise).sqrt() / feature.root_noise;
                (violation.abs() + tolerance / NOISE_MARGIN) * spread / found.remainder.to_f64()
            };
            worst = worst.max(doubt);
        }
        worst
    }

    /// The gap between the objective and that of the dual problem at the rescaled residuals.
    fn duality_gap(&self) -> f64 {
        let mut shrinkage = 1.0_f64;
        let (mut squares, mut penalty, mut pull) = (self.squares.to_f64().max(0.0), 0.0, 0.0);
        let mut bound = |gradient: f64, l1: f64| {
            let gradient = if self.positive { gradient } else { gradient.abs() };
            shrinkage =
                if gradient > l1 && l1 > 0.0 { shrinkage.min(l1 / gradient) } else { shrinkage };
        };
        for (&j, &slope) in self.active.iter().zip(&self.slopes) {
            let Feature { l1, l2, .. } = self.features[j];
            let gradient = self.gradient[j].add_product(-l2, slope).to_f64();
            bound(gradient, l1.to_f64());
            squares += (slope * l2 * slope).to_f64();
            penalty += (l1 * slope).to_f64().abs();
            pull += gradient * slope.to_f64();
        }
        let inactive = self.features.iter().zip(&self.gradient).filter(|(own, _)| own.sign == 0.0);
        inactive.for_each(|(feature, gradient)| bound(gradient.to_f64(), feature.l1.to_f64()));
        ((1.0 - shrinkage).powi(2) * squares / 2.0 + penalty - shrinkage * pull).max(0.0)
    }

    fn point(&mut self, rounds: usize, has_converged: bool) -> Result<Point> {
        let inflation = self.inflation();
        let Products { moments, intercept, noise, .. } = self.products;
        let exponents = &moments.units.columns;
        let mean = |j: usize| if *intercept { moments.mean[j] } else { Dd::ZERO };
        let total = self.products.squares[self.column].to_f64();
        let mut terms = Vec::with_capacity(self.active.len());
        let (mut size, mut relative_noise) = (0.0, 0.0_f64);
        for (&j, &slope) in self.active.iter().zip(&self.slopes) {
            let diagonal = self.diagonal(j).to_f64();
            size += slope.to_f64() * diagonal * slope.to_f64();
            relative_noise = relative_noise.max(noise[j] / diagonal);
            let slope = slope.to_dd().scaled(exponents[self.column] - exponents[j]);
            if !slope.hi.is_finite()
                || slope.hi.is_subnormal()
                || slope.hi == 0.0 && self.keeps_sign(j)
            {
                return Err(Error::SlopeOutOfRange { column: j });
            }
            terms.push(Term { column: j, slope, mean: mean(j).scaled(exponents[j]) });
        }
        relative_noise += T::ROUNDOFF * (self.factor.removals as f64).sqrt();
        let error = inflation * relative_noise.sqrt() * self.root_error + self.doubt_of_zeros();
        let size = size.max(WEAK_SIGNAL_SHARE * total).max(f64::MIN_POSITIVE);
        let weight = moments.weight.hi;
        let fit_error = self.root_error
            * ((inflation + 1.0) * (relative_noise + f64::EPSILON)).sqrt()
            + 4.0 * f64::EPSILON * (size + total).sqrt();
        Ok(Point {
            terms,
            target_mean: mean(self.column),
            exponent: exponents[self.column],
            variance: total / weight,
            residual_variance: self.squares.to_f64().max(0.0) / weight,
            fit_error: fit_error / weight.sqrt(),
            duality_gap: scaled(self.duality_gap() / weight, 2 * exponents[self.column]),
            error: if has_converged { error / size.sqrt() } else { f64::INFINITY },
            is_double_double: T::IS_DOUBLE_DOUBLE,
            rounds,
        })
    }
}

struct Regression<T> {
    slopes: Vec<T>,
    /// Its column of the factor.
    entries: Vec<T>,
    /// The sum of squares that is left, and that sum's error.
    remainder: T,
    noise: f64,
}

impl<T: Real> Regression<T> {
    fn is_dependent(&self) -> bool {
        self.remainder.to_f64() <= NOISE_MARGIN * self.noise
    }
}
