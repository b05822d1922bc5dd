//! Counts of species, perhaps at several sites.

use crate::estimate::Counts;
use crate::estimate::table::{BLANK, Labels, MISSING, NumberKind, Table, is_summary};
use crate::{Error, Result};
use foldhash::HashMap;

/// Where a table keeps its counts of species.
#[derive(Clone, Debug, Default)]
pub struct SiteColumns {
    /// The column of names, whose rows are added up; by default one called `species`, if any.
    pub species: Option<String>,
    /// The column of counts. Without it, each row is one individual.
    pub count: Option<String>,
    /// The column that says how many unnamed species have each count.
    pub frequency: Option<String>,
    /// The column that names the site.
    pub by: Option<String>,
    /// Every other column holds counts: those of a site if `species` is given, else of a species.
    pub wide: bool,
    /// The columns of a wide table that do not.
    pub ignore: Vec<String>,
}

/// The counts at each site and, if species are named, at all of them together, as `pooled`.
#[derive(Clone, Debug)]
pub struct Sites(pub(super) Vec<(Option<String>, Counts)>);

impl Sites {
    /// Reads a long or a wide table.
    pub fn read(table: Table, columns: &SiteColumns) -> Result<Self> {
        let SiteColumns { species, count, frequency, by, wide, ignore } = columns;
        let (has_names, has_counts) = (species.is_some(), count.is_some());
        let is_valid = match (wide, frequency) {
            (true, _) => !has_counts && frequency.is_none() && (has_names || by.is_some()),
            (false, Some(_)) => has_counts && !has_names,
            (false, None) => has_counts || has_names,
        };
        if !is_valid {
            return Err(Error::input("these columns do not describe a table of species").cure(
                "name the counts, with their frequencies or species; or the species alone; \
                 or, in a wide table, the species or the site",
            ));
        }
        let named = [species, count, frequency, by].into_iter().flatten().chain(ignore);
        let named: Vec<&str> = named.map(String::as_str).collect();
        let literal = table.literal;
        let reader = table.reader(&named)?;
        let header = &reader.header;
        let taken: Vec<usize> = named.iter().flat_map(|name| header.matches(name)).collect();
        ignore.iter().try_for_each(|name| header.column(name).map(drop))?;
        let is_free = |at: &usize| !taken.contains(at) && !header.names[*at].is_empty();
        let is_implied =
            !wide && frequency.is_none() && header.matches("species").iter().any(is_free);
        let species = species.as_deref().or(is_implied.then_some("species"));
        let others = (0..header.names.len()).filter(|at| *wide && is_free(at));
        let others: Vec<_> =
            others.map(|at| String::from_utf8_lossy(&header.names[at]).into_owned()).collect();
        if let Some(name) = others.iter().find(|name| !literal && is_summary(name.as_bytes())) {
            let error = Error::input(format!("the column `{name}` looks like a summary of others"));
            return Err(error.cure("name it in the option `ignore`"));
        }
        if *wide && others.is_empty() {
            let error =
                Error::input("the wide table has no columns of counts").within(&reader.name);
            return Err(error.cure("give each such column a name in the header"));
        }
        let mut numbers: Vec<_> =
            count.iter().chain(&others).map(|x| (&x[..], NumberKind::Count)).collect();
        numbers.extend(frequency.as_deref().map(|name| (name, NumberKind::Whole)));
        let labels: Vec<&str> = species.into_iter().chain(by.as_deref()).collect();

        let is_named = species.is_some() || *wide;
        let are_columns_sites = *wide && species.is_some() && by.is_none();
        let mut sites = HashMap::<usize, Counts>::default();
        // By site and species, the count and whether it is open. The pool is the site `None`.
        let mut totals = HashMap::<(Option<usize>, usize), (f64, bool)>::default();
        let labels = reader.read(&labels, &numbers, |block| {
            for (row, place) in block.places.iter().enumerate() {
                let site = by.as_ref().and(block.labels.last()).map_or(0, |x| x[row].max(MISSING));
                if !is_named {
                    sites.entry(site as usize).or_default().add_row(block, row, &numbers)?;
                    continue;
                }
                let id = species.map(|_| block.labels[0][row]);
                for at in 0..numbers.len().max(1) {
                    let k = block.numbers.get(at).map_or(1.0, |column| column[row]);
                    if id == Some(BLANK) && !k.is_nan() {
                        return Err(place.error(labels[0], "the species is blank").cure(
                            "name the species on every row, or write NA to leave the row out",
                        ));
                    }
                    let site = if are_columns_sites { at } else { site as usize };
                    let is_missing = k.is_nan() || id == Some(MISSING);
                    sites.entry(site).or_default().missing += u64::from(is_missing);
                    for site in [Some(site), None].into_iter().filter(|_| !is_missing) {
                        let total =
                            totals.entry((site, id.map_or(at, |id| id as usize))).or_default();
                        *total = (total.0 + k.abs(), total.1 || k < 0.0);
                    }
                }
            }
            Ok(())
        })?;
        if !literal {
            Labels::check_headings(&others)?;
        }

        let missing = sites.values().map(|counts| counts.missing).sum();
        let mut pooled = Counts { missing, ..Counts::default() };
        for ((site, _), (k, is_open)) in totals {
            let counts = site.map_or(&mut pooled, |site| sites.entry(site).or_default());
            counts.add(k as u64, 1.0, is_open)?;
        }
        let names = match by.as_ref().and(labels.last()) {
            Some(labels) => labels.groups()?,
            None if are_columns_sites => others.iter().cloned().enumerate().collect(),
            None => return Ok(Self(sites.into_values().map(|counts| (None, counts)).collect())),
        };
        let mut pool = "pooled".to_owned();
        while names.iter().any(|(_, name)| *name == pool) {
            pool += " (all sites)";
        }
        let each =
            names.into_iter().filter_map(|(at, name)| Some((Some(name), sites.remove(&at)?)));
        Ok(Self(each.chain(is_named.then_some((Some(pool), pooled))).collect()))
    }
}
