//! Conjugate gradients on `S`, by whichever way is cheapest for how its levels are connected.
//!
//! A step starts as a pass over the rows. Forming `S` makes steps cheaper where few groups move, and
//! factoring it makes them few. Neither cost can be known to pay in advance, so each is spent only
//! once the steps so far have cost about as much. The total is then within a small factor of the best.

use super::factor::{Factor, Plan};
use super::system::{Compressed, System};
use super::{LANES, Lanes, add_times};
use crate::Result;
use crate::linalg::conjugate::{Matrix, Solve, divide};
use crate::runtime::{memory, threads};

/// Rough processor cycles for each value of a pass over the groups, of a product with the formed
/// matrix, of forming it, and of ordering it for its factor.
const PASS_CYCLES: usize = 8;
const PRODUCT_CYCLES: usize = 3;
const FORMING_CYCLES: usize = 8;
const ORDERING_CYCLES: usize = 200;
/// No solve goes on beyond this many steps. Its error bound then tells of it.
const MOST_STEPS: usize = 100_000;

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
    pub fn run(&mut self, solves: &mut [Solve<LANES>]) -> Result<()> {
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
                    solves.iter_mut().for_each(Solve::restart);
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
                        with_simd!(|_| solve.step(&mut &*self))?;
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
}

impl Matrix<LANES> for &Conjugate<'_> {
    #[inline(always)]
    fn diagonal(&self) -> &[f64] {
        &self.system.diagonal
    }

    #[inline(always)]
    fn multiply(&mut self, values: &[Lanes], out: &mut [Lanes]) -> Result<()> {
        match &self.matrix {
            None => self.system.apply(values, out),
            Some(matrix) => {
                for (i, out) in out.iter_mut().enumerate() {
                    let mut sum = values[i].map(|value| value * self.system.diagonal[i]);
                    matrix.row(i).for_each(|(j, entry)| add_times(&mut sum, entry, values[j]));
                    *out = sum;
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn precondition(&self, values: &[Lanes], out: &mut [Lanes]) -> Result<()> {
        let Some(factor) = &self.factor else {
            divide(values, &self.system.diagonal, out);
            return Ok(());
        };
        for ((out, &value), &own) in out.iter_mut().zip(values).zip(&self.system.diagonal) {
            *out = if own > 0.0 { value } else { Lanes::default() };
        }
        factor.solve(out)
    }
}
