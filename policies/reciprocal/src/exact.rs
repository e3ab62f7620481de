//! Linear algebra in whole numbers of any size, so that nothing is rounded on the way to a weight.

use chargebook_sdk::Decimal;
use num_bigint::BigInt;
use num_integer::Integer;

/// Divides out the greatest common factor of positive numbers.
pub fn reduce(numbers: &mut [BigInt]) {
    let Some(first) = numbers.first().cloned() else { return };
    // The library's gcd works bit by bit, which is slow unless a division has come first.
    let common = numbers.iter().fold(first, |common, number| (number % &common).gcd(&common));
    numbers.iter_mut().for_each(|number| *number /= &common);
}

/// A positive multiple of the `x` for which `matrix` times `x` is (1, 0, 0, ...), if there is one.
///
/// This is Bareiss's elimination, in which every division is exact. It swaps no rows: in each
/// column the diagonal outweighs the rest, so a pivot is zero only if the matrix is singular.
pub fn solve(mut matrix: Vec<Vec<BigInt>>) -> Option<Vec<BigInt>> {
    let size = matrix.len();
    for (index, row) in matrix.iter_mut().enumerate() {
        row.push(u8::from(index == 0).into());
    }
    let mut determinant = BigInt::from(1);
    for step in 0..size {
        let (pivot_row, below) = matrix[step..].split_first_mut()?;
        let pivot = Some(&pivot_row[step]).filter(|pivot| **pivot != BigInt::ZERO)?;
        for row in below {
            for column in step + 1..=size {
                let cross = &row[column] * pivot - &row[step] * &pivot_row[column];
                row[column] = cross / &determinant;
            }
        }
        determinant = pivot.clone();
    }
    let mut solution = vec![BigInt::ZERO; size];
    for (index, row) in matrix.iter().enumerate().rev() {
        let known: BigInt = (index + 1..size).map(|column| &row[column] * &solution[column]).sum();
        solution[index] = (&determinant * &row[size] - known) / &row[index];
    }
    Some(solution)
}

/// Weights in the proportion of the positive `parts`, with a sum of at most 10^15.
///
/// They are exact if 27 digits allow, and whole if 15 do, so that equal remainders stay equal.
pub fn weights(mut parts: Vec<BigInt>) -> Vec<Decimal> {
    reduce(&mut parts);
    let [one, most] = [Decimal::ONE, Decimal::MAX].map(|number| BigInt::from(number.scaled()));
    let sum: BigInt = parts.iter().sum();
    let (times, over) = if &sum * &one <= most {
        (one, BigInt::from(1))
    } else if sum <= most {
        (BigInt::from(1), BigInt::from(1))
    } else {
        (most, sum)
    };
    let weight = |part: BigInt| {
        let scaled = i128::try_from(part * &times / &over).ok();
        scaled.and_then(Decimal::from_scaled).unwrap_or(Decimal::MAX)
    };
    parts.into_iter().map(weight).collect()
}
