//! Preconditioned conjugate gradients, for a right-hand side in each of `L` lanes.

use crate::Result;
use crate::numeric::thresholds::{CONJUGATE_RIDGE, HARMLESS_DRIFT};
use crate::runtime::memory;
use std::array::from_fn as lanes;

/// A symmetric matrix with no negative eigenvalue.
pub trait Matrix<const L: usize> {
    /// An unknown whose entry is 0 stays 0.
    fn diagonal(&self) -> &[f64];

    fn multiply(&mut self, values: &[[f64; L]], out: &mut [[f64; L]]) -> Result<()>;

    /// Multiplies by something near the inverse.
    #[inline(always)]
    fn precondition(&self, values: &[[f64; L]], out: &mut [[f64; L]]) -> Result<()> {
        divide(values, self.diagonal(), out);
        Ok(())
    }
}

/// Divides each value by its diagonal entry, and gives 0 where that is 0.
#[inline(always)]
pub fn divide<const L: usize>(values: &[[f64; L]], diagonal: &[f64], out: &mut [[f64; L]]) {
    for ((out, value), &own) in out.iter_mut().zip(values).zip(diagonal) {
        let factor = if own > 0.0 { 1.0 / own } else { 0.0 };
        *out = value.map(|value| value * factor);
    }
}

/// The sum of `term` over the unknowns.
#[inline(always)]
fn sum<const L: usize>(count: usize, term: impl Fn(usize) -> [f64; L]) -> [f64; L] {
    // Several sums keep each addition from waiting for the one before it.
    const SUMS: usize = 4;
    let mut sums = [[0.0; L]; SUMS];
    for block in 0..count / SUMS {
        for which in 0..SUMS {
            let own = term(block * SUMS + which);
            sums[which] = lanes(|lane| sums[which][lane] + own[lane]);
        }
    }
    for i in count / SUMS * SUMS..count {
        let own = term(i);
        sums[0] = lanes(|lane| sums[0][lane] + own[lane]);
    }
    lanes(|lane| (sums[0][lane] + sums[1][lane]) + (sums[2][lane] + sums[3][lane]))
}

/// Each lane's sum of squares, with each unknown's divided by its diagonal entry.
#[inline(always)]
pub fn scaled_squares<const L: usize>(values: &[[f64; L]], diagonal: &[f64]) -> [f64; L] {
    let values = &values[..diagonal.len()];
    sum(
        diagonal.len(),
        #[inline(always)]
        |i| {
            let factor = if diagonal[i] > 0.0 { 1.0 / diagonal[i] } else { 0.0 };
            values[i].map(|value| value * factor * value)
        },
    )
}

#[inline(always)]
pub fn products<const L: usize>(first: &[[f64; L]], second: &[[f64; L]]) -> [f64; L] {
    let second = &second[..first.len()];
    sum(
        first.len(),
        #[inline(always)]
        |i| lanes(|lane| first[i][lane] * second[i][lane]),
    )
}

pub struct Solve<const L: usize> {
    pub solution: Vec<[f64; L]>,
    pub residual: Vec<[f64; L]>,
    direction: Vec<[f64; L]>,
    /// Room for the preconditioned residual, and then for the matrix times the direction.
    room: Vec<[f64; L]>,
    /// The residual times the preconditioned residual of the last step, or 0 to start afresh.
    last_product: [f64; L],
    /// Each lane stops once its [`scaled_squares`] are no more than this.
    goal: [f64; L],
    is_done: [bool; L],
    /// What the steps would make of a unit right-hand side whose eigenvalue is 0: the sum of the
    /// reciprocal Ritz values. No eigenvalue far below its reciprocal has been solved for.
    pub reach: [f64; L],
    reach_direction: [f64; L],
}

impl<const L: usize> Solve<L> {
    pub fn new(right_side: Vec<[f64; L]>, goal: [f64; L]) -> Result<Self> {
        let size = right_side.len();
        Ok(Self {
            solution: memory::zeros(size)?,
            residual: right_side,
            direction: memory::zeros(size)?,
            room: memory::zeros(size)?,
            last_product: [0.0; L],
            goal,
            is_done: [false; L],
            reach: [0.0; L],
            reach_direction: [0.0; L],
        })
    }

    /// Forgets the earlier directions, as a new preconditioner requires.
    pub fn restart(&mut self) {
        self.last_product = [0.0; L];
    }

    /// Goes on from a solution of 0, with a residual that has been measured afresh. A lane keeps its
    /// direction, and so its pace, unless its own residual had drifted too far from that.
    pub fn resume(&mut self, measured: Vec<[f64; L]>, goal: [f64; L], diagonal: &[f64]) {
        let pairs = self.residual.as_flattened_mut().iter_mut().zip(measured.as_flattened());
        pairs.for_each(|(own, measured)| *own -= measured);
        let drift = scaled_squares(&self.residual, diagonal);
        let squares = scaled_squares(&measured, diagonal);
        for lane in (0..L).filter(|&lane| drift[lane] > HARMLESS_DRIFT * squares[lane]) {
            self.last_product[lane] = 0.0;
        }
        self.solution.fill([0.0; L]);
        self.residual = measured;
        self.goal = goal;
        self.is_done = [false; L];
    }

    /// Notes the lanes that have met their goal, and returns whether all have.
    #[inline(always)]
    pub fn check(&mut self, diagonal: &[f64]) -> bool {
        let squares = scaled_squares(&self.residual, diagonal);
        self.is_done = lanes(|lane| self.is_done[lane] || squares[lane] <= self.goal[lane]);
        self.is_done == [true; L]
    }

    #[inline(always)]
    pub fn step(&mut self, matrix: &mut impl Matrix<L>) -> Result<()> {
        let Self { solution, residual, direction, room, last_product, is_done, .. } = self;
        matrix.precondition(residual, room)?;
        let product = products(residual, room);
        // A lane that is done stands still, so that it can resume.
        let taken: [f64; L] = lanes(|lane| if is_done[lane] { 0.0 } else { 1.0 });
        let kept: [f64; L] = lanes(|lane| match last_product[lane] {
            _ if is_done[lane] => 1.0,
            0.0 => 0.0,
            last => product[lane] / last,
        });
        for (direction, new) in direction.iter_mut().zip(&*room) {
            *direction = lanes(|lane| taken[lane] * new[lane] + kept[lane] * direction[lane]);
        }
        matrix.multiply(direction, room)?;
        // The matrix may be singular, and rounding leaves a right-hand side slightly outside its
        // range. A tiny ridge keeps the steps from running away along such a part.
        for ((out, value), own) in room.iter_mut().zip(&*direction).zip(matrix.diagonal()) {
            *out = lanes(|lane| out[lane] + CONJUGATE_RIDGE * own * value[lane]);
        }
        let curvature = products(direction, room);
        *is_done = lanes(|lane| is_done[lane] || !(curvature[lane] > 0.0 && product[lane] > 0.0));
        let length: [f64; L] =
            lanes(|lane| if is_done[lane] { 0.0 } else { product[lane] / curvature[lane] });
        for (solution, direction) in solution.iter_mut().zip(&*direction) {
            *solution = lanes(|lane| solution[lane] + length[lane] * direction[lane]);
        }
        for (residual, change) in residual.iter_mut().zip(&*room) {
            *residual = lanes(|lane| residual[lane] - length[lane] * change[lane]);
        }
        *last_product =
            lanes(|lane| if taken[lane] > 0.0 { product[lane] } else { last_product[lane] });
        self.reach_direction = lanes(|lane| taken[lane] + kept[lane] * self.reach_direction[lane]);
        self.reach = lanes(|lane| self.reach[lane] + length[lane] * self.reach_direction[lane]);
        Ok(())
    }
}
