//! Conjugate gradients on `S`, by whichever way is cheapest for how its levels are connected.
//!
//! A step starts as a pass over the rows. Forming `S` makes steps cheaper where few groups move, and
//! factoring it makes them few. Neither cost can be known to pay in advance, so each is spent only
//! once the steps so far have cost about as much. The total is then within a small factor of the best.

use super::factor::{Factor, Plan};
use super::system::{Compressed, System};
use super::{Lanes, add_times, lanes};
use crate::Result;
use crate::numeric::thresholds::EFFECTS_RIDGE;
use crate::runtime::{memory, threads};

/// Rough processor cycles for each value of a pass over the groups, of a product with the formed
/// matrix, of forming it, and of ordering it for its factor.
const PASS_CYCLES: usize = 8;
const PRODUCT_CYCLES: usize = 3;
const FORMING_CYCLES: usize = 8;
const ORDERING_CYCLES: usize = 200;
/// No solve goes on beyond this many steps. Its error bound then tells of it.
const MOST_STEPS: usize = 100_000;

/// The solve of one bundle of columns.
pub(super) struct Solve {
    pub solution: Vec<Lanes>,
    residual: Vec<Lanes>,
    direction: Vec<Lanes>,
    /// Room for the preconditioned residual, and then for `S` times the direction.
    room: Vec<Lanes>,
    /// The residual times the preconditioned residual of the last step, or 0 to start afresh.
    last_product: Lanes,
    /// Each lane stops once its [`scaled_squares`] are no more than this.
    goal: Lanes,
    is_done: Lanes<bool>,
}

/// Each lane's sum of squares, with each level's divided by its diagonal entry.
#[inline(always)]
pub(super) fn scaled_squares(values: &[Lanes], diagonal: &[f64]) -> Lanes {
    let mut sums = Lanes::default();
    for (value, &own) in values.iter().zip(diagonal).filter(|&(_, &own)| own > 0.0) {
        add_times(&mut sums, 1.0 / own, lanes(|lane| value[lane] * value[lane]));
    }
    sums
}

#[inline(always)]
fn products(first: &[Lanes], second: &[Lanes]) -> Lanes {
    let mut sums = Lanes::default();
    for (a, b) in first.iter().zip(second) {
        add_times(&mut sums, 1.0, lanes(|lane| a[lane] * b[lane]));
    }
    sums
}

impl Solve {
    pub fn new(right_side: Vec<Lanes>, goal: Lanes) -> Result<Self> {
        let size = right_side.len();
        Ok(Self {
            solution: memory::zeros(size)?,
            residual: right_side,
            direction: memory::zeros(size)?,
            room: memory::zeros(size)?,
            last_product: Lanes::default(),
            goal,
            is_done: lanes(|_| false),
        })
    }

    /// Notes the lanes that have met their goal, and returns whether all have.
    #[inline(always)]
    fn check(&mut self, diagonal: &[f64]) -> bool {
        let squares = scaled_squares(&self.residual, diagonal);
        self.is_done = lanes(|lane| self.is_done[lane] || squares[lane] <= self.goal[lane]);
        self.is_done == lanes(|_| true)
    }
}

pub(super) struct Conjugate<'a> {
    system: &'a System,
    matrix: Option<Compressed>,
    plan: Option<Plan>,
    factor: Option<Factor>,
    /// Whether the next way has been tried and has failed.
    is_last_way: bool,
    /// The cycles spent on steps since the way last changed.
    spent: usize,
}

impl<'a> Conjugate<'a> {
    pub fn new(system: &'a System) -> Self {
        Self { system, matrix: None, plan: None, factor: None, is_last_way: false, spent: 0 }
    }

    fn step_cycles(&self) -> usize {
        let entries = self.matrix.as_ref().map(|matrix| matrix.values.len());
        let product = entries.map_or(PASS_CYCLES * self.system.pass_work(), |n| PRODUCT_CYCLES * n);
        product + 30 * self.system.size + 8 * self.factor.as_ref().map_or(0, Factor::entries) + 100
    }

    fn upgrade_cycles(&self) -> usize {
        match (&self.matrix, &self.plan) {
            _ if self.is_last_way || self.factor.is_some() => usize::MAX,
            (None, _) => (self.system.forming_work)
                .saturating_add(4 * self.system.pass_work())
                .saturating_mul(FORMING_CYCLES),
            (Some(matrix), None) => ORDERING_CYCLES * (matrix.values.len() + self.system.size),
            // No factor with so many entries takes more work than a dense one.
            (_, Some(plan)) => ((plan.entries() as f64).powf(1.5) / 8.0) as usize,
        }
    }

    fn upgrade(&mut self) -> Result<()> {
        self.spent = 0;
        match (&self.matrix, self.plan.take()) {
            (None, _) => {
                self.matrix = self.system.form()?;
                self.is_last_way = self.matrix.is_none();
            }
            (Some(matrix), None) => {
                let plan = Plan::new(matrix, &self.system.diagonal)?;
                self.is_last_way = memory::check_matrix::<f64>(plan.entries(), 1).is_err();
                self.plan = Some(plan);
            }
            (_, Some(plan)) => {
                self.factor = plan.factor()?;
                self.is_last_way = true;
            }
        }
        Ok(())
    }

    /// Brings every solve to its goal. They share the upgrades, so that the steps taken do not
    /// depend on the number of threads.
    pub fn run(&mut self, solves: &mut [Solve]) -> Result<()> {
        let diagonal = &self.system.diagonal;
        let mut steps = 0;
        loop {
            let open =
                solves.iter_mut().map(|own| own.check(diagonal)).filter(|done| !done).count();
            if open == 0 || steps >= MOST_STEPS {
                return Ok(());
            }
            if self.spent >= self.upgrade_cycles() {
                self.upgrade()?;
                if self.factor.is_some() {
                    solves.iter_mut().for_each(|solve| solve.last_product = Lanes::default());
                }
            }
            // Two bundles take no longer than one on most machines.
            let cycles = self.step_cycles() * open.div_ceil(2);
            let count = ((self.upgrade_cycles() - self.spent) / cycles + 1).min(MOST_STEPS - steps);
            let taken = std::sync::atomic::AtomicUsize::new(0);
            threads::for_each(
                solves.iter_mut(),
                cycles * count.min(20),
                || Ok(()),
                |(), solve| {
                    for step in 1..=count {
                        if with_simd!(|_| solve.check(diagonal)) {
                            break;
                        }
                        with_simd!(|_| self.step(solve))?;
                        taken.fetch_max(step, std::sync::atomic::Ordering::Relaxed);
                        threads::check()?;
                    }
                    Ok(())
                },
            )?;
            let taken = taken.into_inner();
            steps += taken;
            self.spent = self.spent.saturating_add(taken * cycles);
        }
    }

    #[inline(always)]
    fn precondition(&self, residual: &[Lanes], out: &mut [Lanes]) -> Result<()> {
        for ((out, value), &own) in out.iter_mut().zip(residual).zip(&self.system.diagonal) {
            let factor = if self.factor.is_some() { 1.0 } else { 1.0 / own };
            *out = if own > 0.0 { value.map(|value| value * factor) } else { Lanes::default() };
        }
        self.factor.as_ref().map_or(Ok(()), |factor| factor.solve(out))
    }

    /// `S` is singular, and rounding leaves a right-hand side slightly outside its range. A tiny
    /// ridge keeps the steps from running away along such a part.
    #[inline(always)]
    fn multiply(&self, values: &[Lanes], out: &mut [Lanes]) {
        let mut diagonal_share = EFFECTS_RIDGE;
        match &self.matrix {
            None => self.system.apply(values, out),
            Some(matrix) => {
                diagonal_share += 1.0;
                for (i, out) in out.iter_mut().enumerate() {
                    let mut sum = Lanes::default();
                    matrix.row(i).for_each(|(j, entry)| add_times(&mut sum, entry, values[j]));
                    *out = sum;
                }
            }
        }
        for ((out, &value), own) in out.iter_mut().zip(values).zip(&self.system.diagonal) {
            add_times(out, diagonal_share * own, value);
        }
    }

    #[inline(always)]
    fn step(&self, solve: &mut Solve) -> Result<()> {
        let Solve { solution, residual, direction, room, last_product, is_done, .. } = solve;
        self.precondition(residual, room)?;
        let product = products(residual, room);
        let goes_on = lanes(|lane| last_product[lane] > 0.0 && !is_done[lane]);
        let kept =
            lanes(|lane| if goes_on[lane] { product[lane] / last_product[lane] } else { 0.0 });
        for (direction, new) in direction.iter_mut().zip(&*room) {
            *direction = lanes(|lane| new[lane] + kept[lane] * direction[lane]);
        }
        self.multiply(direction, room);
        let curvature = products(direction, room);
        let is_sound = lanes(|lane| curvature[lane] > 0.0 && product[lane] > 0.0);
        *is_done = lanes(|lane| is_done[lane] || !is_sound[lane]);
        let length =
            lanes(|lane| if is_done[lane] { 0.0 } else { product[lane] / curvature[lane] });
        for i in 0..solution.len() {
            solution[i] = lanes(|lane| solution[i][lane] + length[lane] * direction[i][lane]);
            residual[i] = lanes(|lane| residual[i][lane] - length[lane] * room[i][lane]);
        }
        *last_product = product;
        Ok(())
    }
}
