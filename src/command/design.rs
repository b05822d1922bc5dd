//! A model's fixed columns, taken from a data frame.

use crate::estimate::Column;
use crate::grid::names_in;
use crate::{Error, ModelSpec, Result};

/// Declares as `fixed` each of `columns` that the question uses and does not itself define. Beside
/// a family and a prior, the column `N` gives the sizes.
pub fn add(
    options: &mut Vec<(String, Option<String>)>,
    expressions: &[String],
    columns: &[(String, Column)],
) -> Result<()> {
    let texts = |flag: &'static str| {
        options.iter().filter(move |(own, _)| own == flag).filter_map(|(_, text)| text.as_deref())
    };
    let Some(model) = texts("model").next() else {
        let sizes = columns.iter().find(|(name, _)| name == "N").ok_or_else(|| {
            Error::input("beside a family and a prior, `fixed` needs a column `N` of sizes")
                .cure("name that column `N`, or describe a subject with the option `model`")
        })?;
        options.push(("size".into(), Some(fixed(sizes)?)));
        return Ok(());
    };
    let lines = ModelSpec::general(model).model_line().unwrap_or_default();
    let definitions = lines.split(';').chain(texts("let")).chain(texts("search"));
    let left_sides = definitions.filter_map(|line| line.split(['~', '=', '[']).next());
    let defined: Vec<&str> = left_sides.flat_map(names_in).collect();
    let mut code: Vec<&str> = expressions.iter().map(String::as_str).chain([&*lines]).collect();
    code.extend(["let", "states", "within", "given", "control"].into_iter().flat_map(texts));
    let is_wanted = |(name, _): &&(String, Column)| {
        !defined.contains(&name.as_str()) && code.iter().any(|text| uses(text, name))
    };
    let declare = |column: &(String, Column)| Ok(format!("{} ~ {}; ", column.0, fixed(column)?));
    let design = columns.iter().filter(is_wanted).map(declare).collect::<Result<String>>()?;
    if design.is_empty() {
        let names: Vec<&str> = columns.iter().map(|(name, _)| name.as_str()).collect();
        return Err(Error::input("the model uses no column of `fixed`")
            .cure(format!("use one of `{}`, and do not declare it", names.join("`, `"))));
    }
    let model = Some(design + model);
    options.retain(|(flag, _)| flag != "model");
    options.push(("model".into(), model));
    Ok(())
}

/// Whether `name` stands in `text` as a variable: not as a function, nor as an argument's label.
fn uses(text: &str, name: &str) -> bool {
    let is_letter = |c: char| c.is_alphanumeric() || c == '_';
    let is_variable = |(at, _)| {
        let (before, after): (&str, &str) = (&text[..at], &text[at + name.len()..]);
        let next = after.trim_start();
        let is_label = next.starts_with('=') && !next.starts_with("==");
        let is_part = before.ends_with(is_letter) || after.starts_with(is_letter);
        !is_part && !is_label && !next.starts_with(['(', '['])
    };
    name.starts_with(char::is_alphabetic)
        && name.chars().all(is_letter)
        && text.match_indices(name).any(is_variable)
}

fn fixed((name, column): &(String, Column)) -> Result<String> {
    let place = format!("`fixed`, column `{name}`");
    let Column::Numbers(values) = column else {
        let error = Error::input("a column of the design holds numbers, not text");
        return Err(error.within(place).cure("code it as numbers, such as 0 and 1"));
    };
    if let Some(row) = values.iter().position(|x| !x.is_finite()) {
        let error = Error::input("a value is missing or infinite");
        return Err(error
            .within(format!("{place}, row {}", row + 1))
            .cure("fill it in, or drop its row"));
    }
    let runs = values.chunk_by(|x, y| x == y).map(|run| match run {
        [x] => (x + 0.0).to_string(),
        _ => format!("{}: {}", run.len(), run[0] + 0.0),
    });
    Ok(format!("fixed({})", runs.collect::<Vec<_>>().join(", ")))
}
