//! Every form of table reads as the same numbers.

use super::labels::{self, Grouping};
use super::{Block, Data, Dense, Indices, Kind, Reader, Rows, Sparse, Table, Transposed, scan};
use crate::Error;
use crate::numeric::Units;
use crate::numeric::real::Dd;

/// The chosen rows of each column in turn.
fn loaded(table: &Table, rows: Rows) -> Vec<f64> {
    let mut values = vec![0.0; table.columns() * rows.len()];
    table.load(rows, &mut values, rows.len());
    values
}

fn table_of(rows: usize, block: Block) -> Table {
    let mut table = Table::new(rows);
    table.push(block).unwrap();
    table
}

fn column_of<T>(values: &[T], kind: Kind) -> Dense<'_> {
    let size = size_of::<T>() as isize;
    // SAFETY: the shape is the slice's own, and each caller names the kind of its values.
    unsafe { Dense::from_raw(values.as_ptr().cast(), [values.len(), 1], [size; 2], kind, false) }
}

#[test]
fn both_memory_orders_give_the_chosen_rows() {
    let value = |row: usize, column: usize| (10 * row + column) as f64;
    let by_rows: Vec<f64> = (0..9 * 6).map(|at| value(at / 6, at % 6)).collect();
    let by_columns: Vec<f64> = (0..9 * 6).map(|at| value(at % 9, at / 9)).collect();
    for matrix in [Dense::from_rows(&by_rows, 6), Dense::from_rows(&by_columns, 9).transposed()] {
        for rows in [Rows::Span { start: 2, end: 9 }, Rows::List(&[8, 0, 3, 3, 5])] {
            let count = rows.len();
            let expected = (0..6 * count).map(|at| value(rows.get(at % count), at / count));
            assert_eq!(loaded(&matrix.into(), rows), expected.collect::<Vec<_>>());
        }
    }
}

#[test]
fn a_reversed_span_is_empty() {
    let rows = Rows::Span { start: usize::MAX, end: 1 };
    assert_eq!((rows.len(), rows.chunks(4).len()), (0, 0));
    assert!(loaded(&Dense::from_rows(&[1.0, 2.0], 1).into(), rows).is_empty());
}

#[test]
#[should_panic(expected = "assertion failed")]
fn a_row_past_the_end_is_never_read() {
    loaded(&Dense::from_rows(&[1.0, 2.0], 1).into(), Rows::List(&[2]));
}

#[test]
fn a_matrix_is_viewed_only_as_its_own_type() {
    let singles = column_of(&[1.0_f32, 2.0], Kind::F32);
    assert_eq!(singles.as_faer::<f32>().unwrap()[(1, 0)], 2.0);
    assert!(singles.as_faer::<f64>().is_none());
    assert!(column_of(&[1_i32, 2], Kind::I32).as_faer::<f32>().is_none());
}

#[test]
fn a_category_is_a_dummy_for_each_level_but_the_first() {
    let table = table_of(4, Block::Category { codes: &[2, 0, 1, -1], levels: 3 });
    for rows in [Rows::first(4), Rows::List(&[0, 1, 2, 3])] {
        assert_eq!(
            format!("{:?}", loaded(&table, rows)),
            "[0.0, 0.0, 1.0, NaN, 1.0, 0.0, 0.0, NaN]"
        );
    }
}

#[test]
fn pieces_join_and_gaps_are_filled() {
    let pieces = [Dense::from_rows(&[1.0, f64::NAN], 1), Dense::from_rows(&[3.0], 1)];
    let mut table = table_of(3, Block::pieces(pieces).unwrap());
    table.set_fill(vec![7.0]).unwrap();
    assert_eq!(loaded(&table, Rows::first(3)), [1.0, 7.0, 3.0]);
}

#[test]
fn a_sparse_matrix_reads_and_transposes_as_its_dense_form() {
    let values = [5.0, 6.0, 7.0];
    let matrix = |columns| {
        let starts = Indices::Short(&[0, 2, 2, 3]);
        Sparse::new(&values, Dense::from_rows(&values, 1), Indices::Short(columns), starts, 2)
    };
    assert!(matrix(&[1, 0, 1]).is_err() && matrix(&[0, 1, 2]).is_err());
    let table = table_of(3, Block::Sparse(matrix(&[0, 1, 1]).unwrap()));
    assert_eq!(loaded(&table, Rows::first(3)), [5.0, 0.0, 0.0, 6.0, 0.0, 7.0]);
    let data = Data::new(&table, &table, None).unwrap().select(Rows::List(&[2, 0])).unwrap();
    let transposed = Transposed::new(&data).unwrap();
    assert_eq!(loaded(&transposed.table().unwrap(), Rows::first(2)), [0.0, 7.0, 5.0, 6.0]);
}

#[test]
fn the_reader_centres_long_integers_exactly_and_weighs_rows() {
    let start = 1_i64 << 60;
    let times = [start + 1, start + 2, start + 3];
    let x = Table::from(column_of(&times, Kind::I64));
    let weights = Table::from(Dense::from_rows(&[4.0, 0.0, 9.0], 1));
    let no_targets = Table::new(3);
    let units = Units::plain(1);
    let data = Data::new(&x, &no_targets, Some(&weights)).unwrap();
    let mut reader = Reader::<Dd>::new(&data, &units, 3).unwrap();
    reader.read(data.rows);
    reader.center(&[start as f64]);
    let centred = [0, 1, 2].map(|row| reader.tile.get(row, 0).hi);
    assert_eq!((centred, reader.present), ([2.0, 0.0, 9.0], 2));
}

#[test]
fn a_scan_names_the_first_bad_value_and_knows_whole_numbers() {
    let x = Table::from(Dense::from_rows(&[1.0, 2.0, 3.0, 0.5], 2));
    let y = Table::from(Dense::from_rows(&[1.5, f64::INFINITY], 1));
    let data = Data::new(&x, &y, None).unwrap();
    assert!(matches!(scan::units(&data), Err(Error::NotFinite { argument: "y", row: 1, .. })));
    assert_eq!(scan::rounding(&data).unwrap(), [0.0, f64::EPSILON, f64::EPSILON]);
}

#[test]
fn a_sample_is_spread_over_the_rows() {
    let sample: Vec<usize> = Rows::Span { start: 100, end: 1100 }.sample(10).collect();
    assert!(sample.iter().map(|row| row / 100).eq(1..=10));
}

#[test]
fn labels_are_numbered_intersected_and_grouped() {
    let mut codes = [0; 4];
    assert_eq!(labels::number(b"bbaabbcc", 2, &mut codes).unwrap(), [0, 1, 3]);
    assert_eq!(codes, [0, 1, 0, 2]);
    let cells = labels::intersect(&codes, &[5, 5, 5, -1]).unwrap();
    assert_eq!((cells.as_slice(), labels::count_used(&cells).unwrap()), (&[0, 1, 0, -1][..], 2));
    assert_eq!(Grouping::new(&codes, 3).unwrap().rows(0), [0, 2]);
}
