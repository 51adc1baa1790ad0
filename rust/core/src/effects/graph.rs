//! How rows connect the levels: singletons, connected components, and the effects' rank.

use super::Levels;
use super::levels::level_count;
use crate::runtime::{memory, threads};
use crate::{Result, require};

/// Marks as absent each row that is alone in a level, and then those that this leaves alone.
/// Such a row is fitted exactly, and so says nothing of the slopes. Returns their number.
pub fn drop_singletons(effects: &[&[i32]], is_present: &mut [u8]) -> Result<usize> {
    // For each level, its number of rows, and their exclusive or, which names the last one left.
    let mut tallies = Vec::new();
    let mut lonely = Vec::new();
    for codes in effects {
        require!(codes.len() == is_present.len(), "the effects differ in their number of rows");
        require!(codes.len() <= u32::MAX as usize, "effects can have at most 2³² rows");
        let mut tally = memory::zeros::<[u32; 2]>(level_count(codes))?;
        for (row, &code) in codes.iter().enumerate().filter(|&(row, _)| is_present[row] != 0) {
            require!(code >= 0, "absorb has a missing label at row {row}");
            let [count, rows] = &mut tally[code as usize];
            (*count, *rows) = (*count + 1, *rows ^ row as u32);
        }
        memory::reserve(&mut lonely, tally.len())?;
        lonely.extend(tally.iter().filter(|[count, _]| *count == 1).map(|&[_, row]| row));
        tallies.push(tally);
    }
    let mut dropped = 0;
    while let Some(row) = lonely.pop() {
        if std::mem::take(&mut is_present[row as usize]) == 0 {
            continue;
        }
        dropped += 1;
        for (codes, tally) in effects.iter().zip(&mut tallies) {
            let [count, rows] = &mut tally[codes[row as usize] as usize];
            (*count, *rows) = (*count - 1, *rows ^ row);
            lonely.extend((*count == 1).then_some(*rows));
        }
    }
    Ok(dropped)
}

/// The sets of levels of two effects that rows connect. A number can be moved from one effect to
/// the other within each set, so each takes one from the rank.
#[derive(Default)]
pub struct Components {
    /// The two effects, the earlier first.
    pub pair: [usize; 2],
    pub count: usize,
    /// For each of the two, each level's set, or -1 if it has no row.
    pub labels: [Vec<i32>; 2],
}

fn root(parents: &mut [u32], mut node: usize) -> usize {
    while parents[node] as usize != node {
        parents[node] = parents[parents[node] as usize];
        node = parents[node] as usize;
    }
    node
}

impl Components {
    fn find(levels: &Levels, pair: [usize; 2]) -> Result<Self> {
        // Only the smaller effect's levels are joined. Each of the other's follows its first row.
        let is_swapped = levels.effects[pair[0]].slots.len() < levels.effects[pair[1]].slots.len();
        let [large, small] = if is_swapped { [pair[1], pair[0]] } else { pair };
        let mut sets = levels.used(small);
        let (large, small) = (&levels.effects[large], &levels.effects[small]);
        let mut parents = memory::collect((0..small.slots.len()).map(|level| level as u32))?;
        let mut partners = memory::repeated(-1, large.slots.len())?;
        for row in levels.present() {
            if sets <= 1 {
                break;
            }
            let partner = &mut partners[large.codes[row] as usize];
            if *partner < 0 {
                *partner = small.codes[row];
            } else if *partner != small.codes[row] {
                let first = root(&mut parents, *partner as usize);
                let second = root(&mut parents, small.codes[row] as usize);
                parents[first.max(second)] = first.min(second) as u32;
                sets -= usize::from(first != second);
            }
        }
        let mut count = 0;
        let mut of_small = memory::repeated(-1, small.slots.len())?;
        for level in (0..of_small.len()).filter(|i| levels.weights[small.slots.start + i] > 0.0) {
            let first = root(&mut parents, level);
            of_small[level] = if first == level { count } else { of_small[first] };
            count += i32::from(first == level);
        }
        for (label, &weight) in partners.iter_mut().zip(&levels.weights[large.slots.clone()]) {
            *label = match weight > 0.0 {
                true if count > 1 => of_small[*label as usize],
                true => 0,
                false => -1,
            };
        }
        let labels = if is_swapped { [of_small, partners] } else { [partners, of_small] };
        Ok(Self { pair, count: count as usize, labels })
    }
}

/// The components of every pair of effects.
pub(crate) struct Graph {
    pub pairs: Vec<Components>,
    used: Vec<usize>,
}

impl Graph {
    pub fn new(levels: &Levels) -> Result<Self> {
        let count = levels.effects.len();
        let unfilled = |pair| Components { pair, ..Components::default() };
        let pairs = (0..count).flat_map(|later| (0..later).map(move |earlier| [earlier, later]));
        let mut pairs: Vec<Components> = pairs.map(unfilled).collect();
        let cycles = 8 * levels.rows * pairs.len();
        threads::for_each(
            pairs.iter_mut(),
            cycles,
            || Ok(()),
            |(), own| {
                *own = Components::find(levels, own.pair)?;
                Ok(())
            },
        )?;
        Ok(Self { pairs, used: (0..count).map(|effect| levels.used(effect)).collect() })
    }

    /// The number of parameters of the chosen effects. From the most levels to the fewest, each
    /// adds its levels less the most components that it has with any one before it. That is the
    /// rank for one effect or two, and for more it is never less than the rank.
    pub fn parameters(&self, is_chosen: impl Fn(usize) -> bool) -> u64 {
        let place = |effect: usize| (std::cmp::Reverse(self.used[effect]), effect);
        let own_share = |effect: usize| {
            let is_earlier = |&other: &usize| is_chosen(other) && place(other) < place(effect);
            let is_with_earlier =
                |own: &&Components| own.pair.contains(&effect) && own.pair.iter().any(is_earlier);
            let redundant = self.pairs.iter().filter(is_with_earlier).map(|own| own.count).max();
            (self.used[effect] - redundant.unwrap_or(0)) as u64
        };
        (0..self.used.len()).filter(|&effect| is_chosen(effect)).map(own_share).sum()
    }

    /// The parameters that a clustered covariance leaves out of its correction: all but one of
    /// those of the effects whose every level lies within one cluster.
    pub fn nested_parameters(&self, levels: &Levels, ways: &[&[i32]]) -> Result<u64> {
        let mut is_nested = vec![false; self.used.len()];
        for (effect, is_nested) in levels.effects.iter().zip(&mut is_nested) {
            for clusters in ways.iter().filter(|clusters| clusters.len() == levels.rows) {
                let mut homes = memory::repeated(-1, effect.slots.len())?;
                *is_nested |= levels.present().all(|row| {
                    let home = &mut homes[effect.codes[row] as usize];
                    let earlier = std::mem::replace(home, clusters[row]);
                    earlier < 0 || earlier == clusters[row]
                });
            }
        }
        Ok(self.parameters(|effect| is_nested[effect]).saturating_sub(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dropping_a_singleton_can_make_another() {
        let mut is_present = [1; 7];
        let effects: [&[i32]; 2] = [&[0, 0, 1, 1, 2, 2, 3], &[0, 1, 0, 1, 1, 2, 2]];
        assert_eq!(drop_singletons(&effects, &mut is_present), Ok(3));
        assert_eq!(is_present, [1, 1, 1, 1, 0, 0, 0]);
    }
}
