//! The one statement of Mittel (2017) that a claim cannot make, since it is about every statistic.

use dashu_ratio::RBig;
use latentcheck::{Method, ModelSpec};

fn rank(mut rows: Vec<Vec<RBig>>) -> usize {
    let mut rank = 0;
    while let Some(pivot) = rows.pop() {
        let Some(column) = pivot.iter().position(|x| !x.is_zero()) else { continue };
        rank += 1;
        for row in &mut rows {
            let factor = &row[column] / &pivot[column];
            row.iter_mut().zip(&pivot).for_each(|(x, p)| *x -= p * &factor);
        }
    }
    rank
}

/// No symmetric statistic of two subjects of size 3 or less has mean 0 under every law: the chances
/// of the 45 unordered samples are linearly independent over 45 two-point laws.
#[test]
fn chapter_3_unordered_binomial_data_are_complete() {
    let cells: Vec<_> = (1..=3).flat_map(|size| (0..=size).map(move |y| (y, size))).collect();
    let unordered = || (0..cells.len()).flat_map(|i| (0..=i).map(move |j| (i, j)));
    // Each cell has an atom of its own, with its size and a latent mean of (y + 1) / 5.
    let chances_at = |(y, size): &(u8, u8)| -> Vec<RBig> {
        let spec = ModelSpec::new("bernoulli", format!("point({} / 5)", y + 1)).size(size);
        let events = cells.iter().map(|(y, size)| format!("P[Y == {y} and N == {size}]"));
        let chances =
            spec.build().unwrap().eval_all(&events.collect::<Vec<_>>(), &Method::Rational.into());
        chances
            .unwrap()
            .into_iter()
            .map(|p| p.unwrap().fraction.unwrap().parse().unwrap())
            .collect()
    };
    let chances: Vec<_> = cells.iter().map(chances_at).collect();
    let row = |(i, j): (usize, usize)| {
        let mixed = |cell: usize| (&chances[i][cell] + &chances[j][cell]) / RBig::from(2);
        unordered().map(|(k, l)| mixed(k) * mixed(l)).collect()
    };
    assert_eq!(rank(unordered().map(row).collect()), 45);
}
