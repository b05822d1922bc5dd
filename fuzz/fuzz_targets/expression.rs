//! Reads a model and an expression, and evaluates it briefly. The lines are the expression, family,
//! prior, size, m and condition, and then any definitions. An empty line keeps a valid default.
//! A `~` in the family's line makes that line a general model.
#![no_main]

use latentcheck::{Claim, Effort, ModelSpec, Options, Replicates};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut lines = text.lines();
    let [expression, family, prior, size, m, given] =
        ["mu", "poisson", "gamma(2, 3)", "2", "3", "1"]
            .map(|default| lines.next().filter(|line| !line.is_empty()).unwrap_or(default));
    let subject = if family.contains('~') {
        ModelSpec::general(family)
    } else {
        ModelSpec::new(family, prior).size(size)
    };
    let spec = lines.fold(subject.m(m).given(given), ModelSpec::define);
    if let Err(error) = Claim::new(format!("({expression}) == 0"), &spec).proofread() {
        assert!(!error.to_string().is_empty());
    }
    let Some(model) = spec.build().ok().filter(|model| model.m() <= 100) else { return };
    let mut options = Options::default();
    (options.effort, options.replicates) = (Effort::Quick, Replicates::Exactly(1000));
    match model.eval(expression, &options) {
        Ok(found) => assert!(!found.value.is_nan() && found.error >= 0.0),
        Err(error) => assert!(!error.to_string().is_empty()),
    }
});
