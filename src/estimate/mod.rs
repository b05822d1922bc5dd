//! Applies the estimators of both publications to data.
//!
//! | Function | Data | Estimates |
//! |---|---|---|
//! | [`mean`] | [`Subjects`] with repeated observations | the mean of their latent means |
//! | [`sum`] | [`Counts`], one for each unit | the sum of the means of the units with some count |
//! | [`species`], [`species_by_site`] | [`Counts`] of the species seen, or [`Sites`] | the number of species |
//! | [`risk`], [`cell_risk`] | a [`Table`] of records, or of cells | the risk of disclosure |
//!
//! All the data can be read from a [`Table`], which is delimited text or columns in memory.
//!
//! ```
//! use latentcheck::estimate::{Column, Layout, MeanOptions, Subjects, Table, mean};
//!
//! let column = |name: &str, values: &[f64]| (name.to_owned(), Column::Numbers(values.into()));
//! let table = Table::from_columns("litters", vec![column("n", &[4., 8.]), column("s", &[1., 6.])]);
//! let layout = Layout::Totals { subject: vec![], size: "n".into(), total: "s".into() };
//! let results = mean(&Subjects::read(table, &layout, None)?, &MeanOptions::default())?;
//! assert_eq!(results.row(None, "mu1").unwrap().value, Some(0.5));
//! # Ok::<(), latentcheck::Error>(())
//! ```

mod counts;
mod interval;
mod mean;
mod mixture;
mod results;
mod risk;
mod species;
mod sum;
mod table;

pub use counts::Counts;
pub use interval::{Interval, Level};
pub use mean::subjects::Subjects;
pub use mean::tally::Layout;
pub use mean::{MeanOptions, mean};
pub use results::{Estimates, RecordRisk, Row, SubjectMeans};
pub use risk::rates::{CellRiskOptions, Link, cell_risk};
pub use risk::{RiskOptions, risk};
pub use species::sites::{SiteColumns, Sites};
pub use species::{SpeciesOptions, species, species_by_site};
pub use sum::{SumOptions, sum};
pub use table::{Column, Decimal, Table, Texts};

use crate::lang::{Expr, Head, Scope, Var, Vars};
use crate::{Error, Result};

/// Reads an expression that data alone can evaluate, and that does not depend on `banned`.
fn typed(text: &str, definitions: &[String], banned: Vars) -> Result<Expr> {
    let of_model = |name| (name, Err(format!("`{name}` needs the model, which data do not give")));
    let mut scope = Scope { supplied: ["v", "theta"].map(of_model).into(), ..Scope::default() };
    definitions.iter().try_for_each(|line| scope.names.define(line))?;
    let expr = scope.read_without(text, banned)?;
    if expr.has(Vars::MODEL) || expr.contains(|e| *e.head() == Head::Var(Var::A)) {
        let error = Error::input("this needs the model or the latent mean, which data do not give");
        return Err(error.at(text, 0..text.len()).cure("write it in `N`, `Y`, `Ybar` and `S2`"));
    }
    Ok(expr)
}

/// The least and the greatest of `values`.
fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    let widen = |(low, high), x| (if x < low { x } else { low }, if x > high { x } else { high });
    values.fold((f64::INFINITY, f64::NEG_INFINITY), widen)
}
