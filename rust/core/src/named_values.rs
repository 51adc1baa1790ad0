//! Values as named lists of numbers, which is how they are pickled and saved.

use crate::numeric::Units;
use crate::numeric::real::Dd;
use crate::runtime::memory;
use crate::{Error, Result, require};
use std::collections::BTreeMap;

#[derive(Default)]
pub struct NamedValues(pub BTreeMap<String, Vec<f64>>);

impl NamedValues {
    pub(crate) fn put(&mut self, name: &str, values: impl IntoIterator<Item = f64>) {
        self.0.insert(name.into(), values.into_iter().collect());
    }

    /// Stores the high parts as `name`, and the low parts as `name_low` unless all are zero.
    pub(crate) fn put_double_doubles(&mut self, name: &str, values: &[Dd]) {
        self.put(name, values.iter().map(|value| value.hi));
        if values.iter().any(|value| value.lo != 0.0) {
            self.put(&format!("{name}_low"), values.iter().map(|value| value.lo));
        }
    }

    pub(crate) fn put_units(&mut self, units: &Units) {
        self.put("exponents", units.columns.iter().chain([&units.weight]).map(|&e| e.into()));
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// A field of this length, which may hold NaN or infinity.
    pub(crate) fn any_values(&self, name: &str, length: usize) -> Result<&[f64]> {
        let values =
            self.0.get(name).ok_or_else(|| Error::Invalid(format!("{name:?} is missing")))?;
        require!(values.len() == length, "{name:?} has {} values, not {length}", values.len());
        Ok(values)
    }

    pub(crate) fn values(&self, name: &str, length: usize) -> Result<&[f64]> {
        let values = self.any_values(name, length)?;
        require!(values.iter().all(|value| value.is_finite()), "{name:?} is not finite");
        Ok(values)
    }

    pub(crate) fn number(&self, name: &str) -> Result<f64> {
        Ok(self.values(name, 1)?[0])
    }

    pub(crate) fn count(&self, name: &str, most: u64) -> Result<u64> {
        let value = self.number(name)?;
        require!(
            value.fract() == 0.0 && (0.0..=most as f64).contains(&value),
            "{name:?} is {value}"
        );
        Ok(value as u64)
    }

    /// One of `choices`, stored as its position.
    pub(crate) fn choice<T: Copy>(&self, name: &str, choices: &[T]) -> Result<T> {
        Ok(choices[self.count(name, choices.len() as u64 - 1)? as usize])
    }

    pub(crate) fn double_doubles(&self, name: &str, length: usize) -> Result<Vec<Dd>> {
        let values = self.any_double_doubles(name, length)?;
        let is_finite = |value: &Dd| value.hi.is_finite() && value.lo.is_finite();
        require!(values.iter().all(is_finite), "{name:?} is not finite");
        Ok(values)
    }

    /// A double-double field of this length, which may hold NaN or infinity.
    pub(crate) fn any_double_doubles(&self, name: &str, length: usize) -> Result<Vec<Dd>> {
        let high = self.any_values(name, length)?;
        let mut values = memory::collect(high.iter().map(|&hi| Dd::from(hi)))?;
        let low = format!("{name}_low");
        if self.has(&low) {
            let pairs = values.iter_mut().zip(self.any_values(&low, length)?);
            pairs.for_each(|(value, &lo)| value.lo = lo);
        }
        Ok(values)
    }

    pub(crate) fn units(&self, columns: usize) -> Result<Units> {
        let values = self.values("exponents", columns + 1)?;
        let sound = values.iter().all(|e| e.fract() == 0.0 && e.abs() <= 1022.0);
        require!(sound, "\"exponents\" is out of range");
        Ok(Units {
            columns: values[..columns].iter().map(|&e| e as i32).collect(),
            weight: values[columns] as i32,
        })
    }
}
